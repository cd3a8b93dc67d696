"""Baselines, several ports, remote rigs and the pytest plugin."""

import json
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import serial
from serial.rfc2217 import PortManager

import phiq
from phiq.core.model.rules import Debounce
from phiq.hil.verify.baseline import Baseline, Replayed
from support import cli, wired_design, write_log


def test_a_baseline_fails_a_later_run_that_is_worse_and_shows_how(tmp_path):
    heat, out, baseline = np.arange(590, 610), tmp_path / "out", tmp_path / "base.json"
    log = write_log(tmp_path / "log.csv", heat=heat, smoke=500, label=(heat >= 600) * 1)

    def hil(*more):
        return cli("hil", out, "--data", log, "--baseline", baseline, "--junit", tmp_path / "j.xml", *more)

    phiq.generate(design := wired_design(), out, board="uno")
    assert "--update-baseline" in hil().err
    assert (hil("--update-baseline").code, hil().code) == (0, 0)
    moved = design.channels[0].with_quantizer(thresholds=[603, 900], symbols=[0, 1, 0])
    phiq.generate(design.replace(channels=[moved, design.channels[1]]), out, board="uno")
    done = hil()
    assert done.code == 1 and " 0 mismatches" in done.out
    assert "REGRESSION: error rose from 0.000% to 15.000%" in done.out and "flash_bytes" not in done.out
    # Had the same design given this run, its costs and every decision would count too.
    baseline.write_text(baseline.read_text().replace(design.hash, phiq.load_design(out / "design.json").hash))
    done = hil()
    for words in (
        "flash_bytes rose",
        "worst_cycles rose",
        "0.000% to 15.000%",
        "3 of 20 decisions changed, at rows 11",
    ):
        assert words in done.out
        assert words in ElementTree.parse(tmp_path / "j.xml").find(".//testcase[@name='baseline']/failure").text
    assert cli("hil", out, "--baseline", baseline).code == 2
    before = log.read_bytes()
    assert cli("hil", out, "--baseline", log, "--update-baseline").code == 2 and log.read_bytes() == before


def test_several_ports_run_at_once_and_each_has_its_own_verdict(project, rig, tmp_path, monkeypatch):
    folder, design, program = project
    meeting = threading.Barrier(2, timeout=5)

    def meet():
        first = [meeting.wait]
        return lambda data: (first and first.pop()(), data)[1]

    done = cli("hil", folder, "--port", rig(program, meet()), "--port", rig(program, meet()), "--json")
    result = json.loads(done.out)
    assert (done.code, [part["vectors"] * 2 for part in result["parts"].values()]) == (0, [result["vectors"]] * 2)

    monkeypatch.setattr("phiq.firmware.boards.serial_port.OPEN_SECONDS", 0.1)
    dead = ["--port", tmp_path / "ttyUSB9", "--junit", tmp_path / "j.xml"]
    assert cli("hil", folder, "--port", rig(program), *dead).code == 3
    source = phiq.generate(design, tmp_path / "bad").library / "mote.c"
    source.write_text(source.read_text().replace("score > 0", "score <= 0"))
    assert cli("hil", folder, "--port", rig(program), "--port", rig(phiq.build(tmp_path / "bad").elf), *dead).code == 1
    suites = ElementTree.parse(tmp_path / "j.xml").iter("testsuite")
    assert [(s.get("failures") != "0", s.get("errors")) for s in suites] == [(False, "0"), (True, "0"), (False, "1")]


def test_a_rig_is_reached_by_rfc2217(project, rig):
    def serve(server, port):
        with suppress(OSError), server.accept()[0] as peer, port:
            manager = PortManager(port, SimpleNamespace(write=peer.sendall))
            threading.Thread(target=back, args=(peer, port, manager), daemon=True).start()
            while data := peer.recv(4096):
                port.write(b"".join(manager.filter(data)))

    def back(peer, port, manager):
        with suppress(OSError, AttributeError, TypeError):  # what pyserial raises once the port is closed
            while True:
                peer.sendall(b"".join(manager.escape(port.read(4096))))

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = serial.serial_for_url(rig(project[2]), timeout=0.005)
        threading.Thread(target=serve, args=(server, port), daemon=True).start()
        assert phiq.verify(project[0], port=f"rfc2217://127.0.0.1:{server.getsockname()[1]}").passed


@pytest.mark.parametrize("where", ["found", "boards", "port"])
def test_one_pytest_test_runs_anywhere(pytester, rig, where):
    phiq.generate(wired_design(rule=Debounce(needed=2, window=3)), pytester.path / "out")
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_it_takes_two_samples(mote, again):
            assert [mote.ask(heat=700, smoke=400).decision for _ in range(2)] == [0, 1]

        def test_wrong(mote):
            assert mote.verify().passed and mote.ask(heat=0, smoke=0).decision
        """
    )
    options = {"found": [], "boards": ["--phiq-board=uno", "--phiq-board=microbit"]}.get(where)
    if options is None:
        options = ["--phiq-project=out", f"--phiq-port={rig(phiq.build(pytester.path / 'out').elf)}"]
    runs = 2 if where == "boards" else 1
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=2 * runs, failed=runs)


def test_a_port_or_project_that_is_a_path_does_not_become_the_root_directory(pytester, bench):
    phiq.generate(wired_design(), pytester.path / "out", board="uno")
    pytester.makeini("[pytest]\naddopts = --phiq-project out")
    pytester.makepyfile(
        f"""
        def test_fire(mote, pytestconfig):
            assert str(pytestconfig.rootpath) == {str(pytester.path)!r} and mote.ask(heat=900, smoke=800).decision
        """
    )
    port = bench(phiq.build(pytester.path / "out").elf).port
    pytester.runpytest_subprocess("--phiq-port", port).assert_outcomes(passed=1, warnings=0)


def test_a_new_design_is_held_to_the_figures_of_a_baseline_and_not_to_its_decisions_or_size():
    truth = (np.arange(1000) < 20) * 1

    def run(design_hash, wrong, flash=100):
        decision = truth ^ np.isin(np.arange(1000), wrong)
        return Baseline(board="uno", design_hash=design_hash, flash_bytes=flash, logs=Replayed.of(decision, truth))

    old, better = run("old", range(100, 141)), range(500, 512)
    assert old.regressions(run("new", better, flash=900)) == ()
    assert "53 of 1,000 decisions changed" in old.regressions(run("old", better))[0]
    assert old.regressions(run("new", range(100, 160)))[0] == "error rose from 4.100% to 6.000%"
    assert [each[:19] for each in old.regressions(run("never alarms", range(20)))] == ["balanced error rose"]


def test_a_figure_that_is_deleted_from_a_baseline_is_no_longer_checked(tmp_path):
    heat, out, baseline = np.arange(590, 610), tmp_path / "out", tmp_path / "base.json"
    log = write_log(tmp_path / "log.csv", heat=heat, smoke=500, label=(heat >= 600) * 1)
    phiq.generate(design := wired_design(), out)
    phiq.verify(out, data=log, baseline=baseline, update_baseline=True, live=False)
    phiq.generate(
        design.replace(channels=[design.channels[0].with_quantizer(thresholds=[603]), design.channels[1]]), out
    )
    kept = {key: value for key, value in json.loads(baseline.read_text()).items() if key in ("board", "logs")}
    for key, left in (("rows", ["error", "3"]), ("labels", ["error", "3"]), ("runs", ["error"]), ("error", [])):
        del kept["logs"][key]
        baseline.write_text(json.dumps(kept))
        found = phiq.verify(out, data=log, baseline=baseline, live=False).regressions
        assert [each.split()[0] for each in found] == left
