"""Locked units, as their users meet them."""

import json
import shutil
import subprocess
import time

import pytest
import serial

import phiq
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.session import Command
from production import POINTS, Line
from support import ROOT, cli, random_network, wired_design

STORED = ROOT / "tests" / "stored"
CODES = "channel,reference,code\nheat,200,210\nheat,800,810\nsmoke,200,200\nsmoke,800,800\n"


@pytest.fixture
def points(tmp_path):
    (path := tmp_path / "points.csv").write_text(CODES)
    return path


def needs_its_key(out, project=None):
    """Whether the project's emulated unit is refused once the key is gone."""
    key = (project or out) / "key" / "phiq.key"
    hidden = key.rename(key.with_name("hidden"))
    done = cli("hil", out, "--only", "edges")
    hidden.rename(key)
    return done.code == 3 and f"is locked, and there is no {key}" in done.err


def test_a_line_locks_what_it_ships_and_keeps_the_key_out_of_git(tmp_path):
    line = Line(tmp_path)
    options = {"points": POINTS, "source": line.source, "samples": 2}
    assert all(each.result.passed for each in phiq.line(line.out, ["A"], **options))
    phiq.line(line.out, ["C"], lock=False, **options)
    assert [unit.locked for unit in phiq.fleet(line.out)] == [True, False]
    key = line.out / "key" / "phiq.key"
    assert key.stat().st_mode & 0o777 == 0o600
    subprocess.run("git init -q . && git add -A", shell=True, cwd=line.out, check=True)
    assert subprocess.check_output(["git", "ls-files", "key"], cwd=line.out, text=True) == "key/.gitignore\n"
    secret = bytes.fromhex(key.read_text())
    others = [path.read_bytes() for path in line.out.rglob("*") if path.is_file() and path != key]
    assert not any(secret[:8] in data or secret[:8].hex().encode() in data for data in others)
    shutil.copy(line.out / "units" / "A.store.bin", line.out / "store.bin")
    assert needs_its_key(line.out) and phiq.verify(line.out, require_calibration=True).passed
    key.write_text("0" * 64)
    assert "unit A is locked with another key" in cli("monitor", line.out, "--rows", 1).err
    key.unlink()
    with pytest.raises(phiq.InputError, match="has a key, but it is not here"):
        phiq.line(line.out, ["D"], **options)


@pytest.mark.parametrize(("board", "pins"), [("uno", ("A0", "A1")), ("microbit", ("P0", "P1"))])
def test_a_locked_unit_serves_its_project_and_alarms_through_a_greeting(tmp_path, points, board, pins):
    out, design = tmp_path / "out", wired_design(*pins, setup=Setup(period_ms=20))
    phiq.generate(design, out, board=board, calibration=True, loadable=board == "uno")
    assert "passed, and is locked" in cli("calibrate", out, "--unit", "A", "--points", points, "--lock").out
    assert needs_its_key(out)
    with phiq.emulate(out, readings={"heat": 900, "smoke": 800}) as node:
        with serial.Serial(node.port, timeout=10) as port:
            port.write(encode(Frame(Command.HELLO, 0, bytes(8))))
            assert port.read_until(f"{board}".encode()).endswith(board.encode())
            assert port.read_until(b"900,800,1\r\n").endswith(b"900,800,1\r\n")
        time.sleep(0.5)
        assert next(phiq.monitor(out, port=node.port)).codes == {"heat": 900, "smoke": 800}
        with pytest.raises(phiq.DeviceError, match="locked; give the folder"):
            phiq.verify(out / "design.json", port=node.port)
    with phiq.connect(out) as mote:
        mote.cut_power()
        mote.set(heat=900, smoke=800)
        assert mote.advance(0.02) == ["900,800,1"]


def test_a_unit_that_locks_itself_in_a_silence_is_unlocked_again(tmp_path):
    phiq.generate(wired_design(setup=Setup(lock=True)), tmp_path)
    agent = tmp_path / "lib" / "phiq_agent" / "phiq_agent.c"
    agent.write_text(agent.read_text().replace("SESSION_MS = 30000", "SESSION_MS = 500"))
    with (target := Target(open_project(tmp_path), None, None)).connect(adc={0: 7}) as device:
        time.sleep(0.6)
        device.session.link.send(b"\0")  # which wakes its loop
        assert device.session.is_refused() and device.sample(0) == [7]
    sent = b"".join(bytes.fromhex(line[12:83]) for line in str(target.transcript).splitlines() if line[10] == ">")
    assert bytes([Command.UNLOCK]) in sent and all(len(frame) < 25 for frame in sent.split(b"\0"))


@pytest.mark.parametrize("kind", ["plain", "low power", "window", "network"])
def test_a_project_with_lock_locks_any_kind_of_node_when_it_is_checked(tmp_path, kind):
    design = {"window": phiq.load_design(STORED / "2" / "window.json"), "network": random_network(1)}.get(
        kind, wired_design()
    )
    design = design.replace(setup=design.setup.replace(lock=True, low_power=kind == "low power" or None))
    nodes = phiq.generate(design, tmp_path, board="uno" if kind == "low power" else "host", force=True).nodes
    assert phiq.verify(tmp_path).passed and phiq.verify(tmp_path).passed
    assert needs_its_key(tmp_path) and all(needs_its_key(node, tmp_path) for node in nodes.values())


def test_flash_locks_the_unit_of_a_project_with_lock(tmp_path, bench):
    phiq.generate(wired_design(), tmp_path / "old", board="uno")
    phiq.generate(wired_design(setup=Setup(lock=True)), out := tmp_path / "out", board="uno")
    board = bench(phiq.build(tmp_path / "old").elf)
    board.await_upload()
    assert cli("flash", out, "--port", board.port).code == 0
    board("reset")
    with pytest.raises(phiq.DeviceError, match="locked; give the folder"):
        phiq.verify(out / "design.json", port=board.port, only="edges")
    assert phiq.verify(out, port=board.port, only="edges").passed


def test_what_cannot_be_locked_is_refused_by_name(tmp_path, points):
    with pytest.raises(phiq.InputError, match="--lock needs a store"):
        phiq.generate(wired_design(None, None, setup=Setup(lock=True)), tmp_path / "a", board="hifive1")
    old = shutil.copytree(STORED / "1" / "project", tmp_path / "old")
    done = cli("line", old, "--units", "A")
    assert done.code == 2 and "cannot be locked" in done.err and "--no-lock" in done.err
    phiq.generate(wired_design(setup=Setup(lock=False)), tmp_path / "b", calibration=True)
    (spec := tmp_path / "s.toml").write_text("lock = true")
    assert "cannot be locked" in cli("calibrate", tmp_path / "b", "--points", points, "--spec", spec).err


@pytest.mark.parametrize("command", ["calibrate", "line"])
def test_a_calibration_that_is_cut_off_is_unfinished_and_keeps_its_serial(tmp_path, monkeypatch, command):
    def interrupt(*_):
        raise KeyboardInterrupt

    def run(unit):
        if command == "calibrate":
            return line.calibrate(unit, samples=2)
        (produced,) = phiq.line(line.out, [unit], points=POINTS, source=line.source, samples=2)
        if produced.trouble:
            raise phiq.InputError(produced.trouble)
        return produced.result

    line = Line(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("phiq.hil.bench.station.Trial.run_on", interrupt)
        run("SN1")
    done = cli("fleet", line.out, "--json")
    assert (done.code, [(u["unit"], u["verdict"]) for u in json.loads(done.out)["units"]]) == (
        1,
        [("SN1", "unfinished")],
    )
    assert "UNFINISHED" in cli("fleet", line.out).out
    store = line.out / ("store.bin" if command == "calibrate" else "units/SN1.store.bin")
    first_board = store.rename(tmp_path / "first")
    with pytest.raises(phiq.InputError, match="SN1 already has an unfinished record"):
        run("sn1")
    first_board.replace(store)
    assert run("SN1").passed and cli("fleet", line.out).code == 0


def test_a_useless_design_is_neither_loaded_nor_shipped_without_force(tmp_path):
    design = phiq.load_design(STORED / "2" / "loadable" / "built-in.json")
    phiq.generate(design, out := tmp_path / "out", loadable=True)
    phiq.save_design(design.replace(made=design.made.replace(verdict="useless")), bad := tmp_path / "bad.json")
    done = cli("load", out, bad)
    assert (done.code, "useless" in done.err, (out / "store.bin").exists()) == (1, True, False)
    assert cli("load", out, bad, "--force", "--lock").code == 0 and needs_its_key(out)
    done = cli("line", out, "--units", "A")
    assert done.code == 1 and "useless" in done.err
    assert phiq.load(out, design).passed
