"""HIL on a MicroPython module: on the Unix port, and through a console that stands in for a board's."""

import json
import random
import re

import numpy as np
import pytest
from cobs import cobs
from micropython_board import Board
from micropython_designs import DESIGNS, micropython

import phiq
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.micropython import agent_source
from phiq.hil.targets.target import Target
from phiq.hil.transport import raw_repl
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.session import Command, Unsupported
from support import ROOT, cli, write_log


def project(folder, kind):
    return phiq.generate(DESIGNS[kind](), folder, framework="micropython").library


def plant(module, pattern, change):
    text, changes = re.subn(pattern, change, module.read_text(), count=1, flags=re.DOTALL)
    assert changes
    module.write_text(text)


@pytest.mark.parametrize(
    "kind", ["table", "missing in 32 bits", "dither", "debounced classes", "classes", "modes", "hops", "wide codes"]
)
def test_it_passes_as_a_check_of_the_library(kind, tmp_path):
    project(tmp_path, kind)
    verdict = phiq.verify(tmp_path, seed=2**32 - 1)
    assert (verdict.passed, verdict.checked, verdict.board) == (True, "library", "micropython")
    assert verdict.vectors > 20
    assert any("main.py" in gap for gap in verdict.coverage.gaps)


@pytest.mark.parametrize(
    ("kind", "pattern", "change", "blamed"),
    [
        ("missing", r"(def quantize.*?code < )400", r"\g<1>401", "3v3"),
        ("missing", r"(def decide.*?code < )400", r"\g<1>399", ""),
        ("trigger", r"\(b >> 1\)", "(b >> 2)", "energy"),
        ("wide codes", r"\], 9\):", "], 10):", "window"),
    ],
)
def test_a_planted_fault_fails_it(kind, pattern, change, blamed, tmp_path):
    plant(project(tmp_path, kind), pattern, change)
    done = cli("hil", tmp_path, "--json")
    assert done.code == 1
    assert blamed in json.loads(done.out)["suspect"]["text"]


def test_a_module_that_cannot_run_is_trouble_and_no_verdict(tmp_path):
    plant(module := project(tmp_path, "missing"), "HASH =", "HASH = =")
    assert (done := cli("hil", tmp_path)).code == 3 and "SyntaxError" in done.err
    plant(module, "HASH = =", "HASH = unknown +")
    assert (done := cli("hil", tmp_path)).code == 3 and "NameError" in done.err


def test_a_run_that_would_check_nothing_is_refused(tmp_path):
    project(tmp_path, "missing")
    assert (done := cli("hil", tmp_path, "--only", "live")).code == 2 and "no live stage" in done.err


def test_a_board_is_refused_as_needless(tmp_path):
    with pytest.raises(phiq.InputError, match="same code for every board; leave out --board"):
        phiq.generate(DESIGNS["missing"](), tmp_path, framework="micropython", board="pico")


def test_the_agent_codes_frames_as_the_host_does(tmp_path):
    rng = random.Random(0)
    bodies = [b"", b"\0", b"\1" * 253, b"\1" * 254, b"\1" * 254 + b"\0", b"\1" * 600, rng.randbytes(900)]
    script = f"""
import agent
print([(bytes(agent.encode(body)), agent.decode(wire)) for body, wire in {[(b, cobs.encode(b)) for b in bodies]}])
"""
    for body, (wire, decoded) in zip(bodies, eval(micropython(ROOT / "firmware/micropython", script)), strict=True):
        assert (wire[0], cobs.decode(wire[1:-1]), wire[-1], decoded) == (0, body, 0, body)


def test_the_agent_runs_nothing_twice_or_out_of_turn_or_damaged(tmp_path):
    project(tmp_path, "dither")
    with Target(open_project(tmp_path), None, None).connect() as device:
        link, vector = device.session.link, bytes(2 * len(device.design.inputs)) * 20

        def replies(*frames):
            link.send(b"".join(frames) + encode(Frame(Command.HELLO, 9, bytes(8))))
            heard = []
            for _ in range(200):
                if (heard := heard + link.receive(0)) and heard[-1].sequence == 9:
                    break
            device.restart()
            return heard[:-1]

        first, second, third = (encode(Frame(Command.VECTORS, k, vector)) for k in (1, 2, 3))
        one, two = replies(first, second)
        assert replies(first, first, third, second[:-2] + b"\1\0", b"\7" * 999, second) == [one, one, two]
        with pytest.raises(Unsupported):
            device.session.request(Command.PLAY)
        with pytest.raises(phiq.DeviceError, match="reason 03"):
            device.session.request(Command.VECTORS, b"\0")


@pytest.fixture
def board(tmp_path):
    with Board(tmp_path / "board") as each:
        yield each


def test_a_board_is_taken_from_its_main_checked_and_given_back(board, tmp_path):
    module = project(folder := tmp_path / "project", "dither")
    board.run_main("import time\nwhile True:\n    print('>>> OK'); time.sleep(0.01)")
    assert (done := cli("hil", folder, "--port", board.port)).code == 3 and "phiq flash" in " ".join(done.err.split())
    board.await_main(2)
    assert cli("flash", folder, "--port", board.port).code == 0
    board.await_main(3)
    assert (board.files / "mote.py").read_bytes() == module.read_bytes()
    verdict = phiq.verify(folder, port=board.port, seed=0x0D0A_0403)  # each greeting has Ctrl-C and line ends in it
    assert (verdict.passed, verdict.checked, verdict.device) == (True, "library", "port")
    board.await_main(4)
    assert sorted(each.name for each in board.files.iterdir()) == ["main.py", "mote.py"]


def test_it_is_the_boards_own_module_that_is_checked(board, tmp_path):
    (board.files / "mote.py").write_text(project(folder := tmp_path / "project", "missing").read_text())
    plant(board.files / "mote.py", r"(def quantize.*?code < )400", r"\g<1>401")
    assert cli("hil", folder, "--port", board.port).code == 1
    (board.files / "mote.py").write_text(project(tmp_path / "other", "hops").read_text())
    assert (done := cli("hil", folder, "--port", board.port)).code == 3 and "holds design" in done.err


def test_the_console_would_stop_an_agent_that_left_ctrl_c_on(board, tmp_path, monkeypatch):
    (board.files / "mote.py").write_text(project(folder := tmp_path / "project", "missing").read_text())
    source = agent_source(open_project(folder), 1000).replace("micropython.kbd_intr(-1)", "pass")
    monkeypatch.setattr("phiq.hil.integrations.micropython.agent_source", lambda *_: source)
    monkeypatch.setattr("phiq.hil.transport.session.GREETING_SECONDS", 0.5)
    assert cli("hil", folder, "--port", board.port, "--seed", 0x0303).code == 3


def test_a_killed_runs_agent_is_sent_away(board, tmp_path):
    (board.files / "mote.py").write_text(project(folder := tmp_path / "project", "missing").read_text())
    board.run_main(agent_source(open_project(folder), -1))
    assert phiq.verify(folder, port=board.port).passed


def test_flash_keeps_a_file_of_the_users_own(board, tmp_path):
    project(tmp_path / "project", "missing")
    (board.files / "mote.py").write_text("mine = 1\n")
    assert (done := cli("flash", tmp_path / "project", "--port", board.port)).code == 2 and "not phiq's" in done.err
    assert (board.files / "mote.py").read_text() == "mine = 1\n"


def test_a_port_with_no_micropython_is_named(tmp_path, monkeypatch):
    project(tmp_path, "missing")
    monkeypatch.setattr(raw_repl, "GREETING_SECONDS", 0.1)
    assert (done := cli("hil", tmp_path, "--port", "loop://")).code == 3 and "no MicroPython prompt" in done.err


def test_a_board_needs_no_micropython_on_this_computer(board, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write_log(log := tmp_path / "log.csv", heat=[10, 20, 80, 90] * 30, state=["calm", "calm", "fire", "fire"] * 30)
    words = ["run", log, "--label", "state", "--positive", "fire", "--framework", "micropython", "-o", tmp_path / "out"]
    assert (done := cli(*words)).code == 3 and "conda" in done.err
    assert (done := cli(*words, "--port", board.port)).code == 0, done.err
    assert [need.found for need in phiq.doctor().needs if need.name == "micropython"] == [False]


# A Pico whose two sensors are low, then high. Its program is stopped at the second sleep.
PICO = """
import sys
class machine:
    level = 100 << 6
    class ADC:
        def __init__(self, pin): pass
        def read_u16(self): return machine.level
    class Pin:
        OUT = 1
        def __init__(self, name, mode): pass
        def value(self, level): print(level)
class time:
    def sleep_ms(ms):
        if machine.level > 100 << 6: sys.exit()
        machine.level = 700 << 6
sys.modules["machine"], sys.modules["time"] = machine, time
import main
"""


def test_the_docs_take_a_log_to_a_pico(board, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, fire = np.random.default_rng(0), np.arange(400) // 20 % 3 == 2
    heat, smoke = (np.rint(rng.normal(base + 130 * fire, 60)).astype(int) for base in (400, 250))
    write_log("log.csv", heat=heat, smoke=smoke, state=np.where(fire, "fire", "calm"))
    section = (ROOT / "docs/platforms.md").read_text().partition("\n## MicroPython\n")[2]
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", section, re.S | re.M))
    for line in (blocks["sh"] + blocks["console"]).replace("/dev/ttyACM1", board.port).splitlines():
        assert (done := cli(*line.split()[1:])).code == 0, done.err
    (board.files / "main.py").write_text(blocks["python"])
    assert micropython(board.files, PICO).split() == ["0", "1"]
