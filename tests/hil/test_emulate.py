"""The virtual bench, and the `mote` fixture's control of a running node."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pandas as pd
import pytest
import serial

import phiq
from phiq.core.model.rules import Debounce
from phiq.core.model.setup import Setup
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.session import Command
from support import cli, random_network, wired_design, write_log

PINS = {"host": "A0", "uno": "A0", "microbit": "P0"}


def generate(folder, board="host", period_ms=20, alarm_pin=None, **more):
    """`heat` is on a pin, and `smoke` comes from read_sensor."""
    design = wired_design(PINS[board], None, setup=Setup(period_ms=period_ms, alarm_pin=alarm_pin), **more)
    phiq.generate(design, folder, board=board, calibration=True)
    sensors, reads = folder / "src" / "sensors.c", "(void)code; if (channel == 1) { *code = 300; return true; }"
    sensors.write_text(sensors.read_text().replace("(void)code;", reads))
    return folder


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def watch(folder, port):
    sample = next(islice(phiq.monitor(folder, port=port), 1))
    return [*sample.codes.values(), sample.answer and sample.answer.decision]


@contextmanager
def command(*words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = [sys.executable, "-m", "phiq", "emulate", *map(str, words)]
    with subprocess.Popen(words, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("board", PINS)
def test_the_bench_commands_work_against_it_and_its_store_lasts(tmp_path, board):
    out, log = generate(tmp_path / "out", board), tmp_path / "log.csv"
    with phiq.emulate(out) as node:
        assert watch(out, node.port) == [512, 300, 0]
        node.set(heat=700, Smoke=400)
        phiq.record(node.port, "fire", log, rows=3)
        assert pd.read_csv(log, index_col="host_time").to_numpy().tolist() == [[700, 400, "fire"]] * 3
        if board == "microbit":
            with pytest.raises(phiq.InputError, match="cannot see pin P8"):
                _ = node.alarm
        else:
            soon(lambda: node.alarm)
        assert phiq.verify(out, port=node.port).passed
        assert watch(out, node.port) == [700, 400, 1]
        node.set(heat=None)
        assert watch(out, node.port) == [None, 400, None]

        def reads_high(channel, reference):
            node.set({channel: reference + 150})

        points = {"heat": [200, 800], "smoke": [100, 700]}
        assert phiq.calibrate(out, port=node.port, unit="A", points=points, source=reads_high, samples=2).hil.passed
    with phiq.emulate(out, readings={"heat": 749, "smoke": 450}) as node:
        assert watch(out, node.port) == [749, 450, 0]
        node.set(heat=750)
        assert watch(out, node.port) == [750, 450, 1]
    with phiq.connect(out) as mote:
        mote.set(heat=749, smoke=450)
        mote.cut_power()
        assert mote.advance(0.02) == ["749,450,0"]


def test_a_prompted_calibration(tmp_path):
    steps = iter([("heat", 200), ("heat", 800), None, ("smoke", 100), ("smoke", 700), None])

    def person(_):
        if step := next(steps):
            node.set({step[0]: step[1] - 50})
        return str(step[1]) if step else ""

    with phiq.emulate(generate(tmp_path)) as node:
        done = phiq.calibrate(tmp_path, port=node.port, unit="A", prompt=person, samples=2)
    assert [channel.thresholds for channel in done.record.channels] == [(550,), (250,)]


@pytest.mark.parametrize("board", ["host", "uno"])
def test_a_log_is_played_in_order_and_loops(tmp_path, board):
    log = write_log(tmp_path / "log.csv", heat=[100, 101, 102], smoke=[10, 11, 12])
    with phiq.emulate(generate(tmp_path / "out", board, 200), data=log) as node, serial.Serial(node.port) as port:
        port.timeout = 20
        lines = [port.readline() for _ in range(12)][1:]
        lines = lines[lines.index(b"# fed\r\n") :]
        notes, lines = lines[:10:2], lines[1:10:2]
        assert notes == [b"# fed\r\n"] * 5
        first = int(lines[0][2:3])
        assert lines == [b"10%d,1%d,0\r\n" % (k % 3, k % 3) for k in range(first, first + 5)]
        node.set(smoke=None)
        port.reset_input_buffer()
        assert next(line for line in port if not line.startswith(b"#")).endswith(b",,\r\n")


def test_it_outlives_a_client_that_never_reads_and_one_that_dies_in_a_session(tmp_path):
    with phiq.emulate(generate(tmp_path, period_ms=1)) as node:
        with serial.Serial(node.port, write_timeout=20) as deaf:
            hello = encode(Frame(Command.HELLO, 0, bytes(8)))
            deaf.write(hello * 5000 + hello[:5])  # the replies overfill the port
            node.set(heat=900)
        soon(lambda: node.alarm)
        assert watch(tmp_path, node.port) == [900, 300, 1]
    with pytest.raises(phiq.InputError, match="stopped"):
        node.set(heat=1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_is_set_by_typing_and_from_outside_and_ends_cleanly(tmp_path, ending):
    generate(tmp_path, alarm_pin="!5")
    with command(tmp_path, "--set", "heat=100") as process:
        port = process.stdout.readline().strip()
        assert (process.stdout.readline(), watch(tmp_path, port)) == ("alarm off\n", [100, 300, 0])
        process.stdin.write("heat=hot\nheat=650 smoke=300")
        process.stdin.close()
        assert process.stdout.readline() == "alarm on\n"
        assert json.loads(cli("emulate", tmp_path, "--set", "smoke=20", "--json").out) == {"port": port}
        assert (watch(tmp_path, port), process.stdout.readline()) == ([650, 20, 0], "alarm off\n")
        refused = cli("emulate", tmp_path, "--set", "heta=1")
        assert refused.code == 2 and "no channel heta" in refused.err
        with pytest.raises(phiq.InputError, match=f"already being emulated, at {port}"), phiq.emulate(tmp_path):
            pass
        children = subprocess.check_output(["pgrep", "-P", str(process.pid)], text=True).split()
        os.killpg(process.pid, ending)
        assert process.wait(20) == 0
        assert "heat cannot be set to 'hot'" in process.stderr.read()
    assert children and not [child for child in children if Path("/proc", child).exists()]


def test_it_starts_again_after_a_kill_and_reports_a_firmware_that_stops(tmp_path):
    with command(generate(tmp_path), "--json") as process:
        assert list(json.loads(process.stdout.readline())) == ["port"]
    sensors = tmp_path / "src" / "sensors.c"
    crash = "(void)code; static int calls; if (++calls > 5) { __builtin_trap(); }"
    sensors.write_text(sensors.read_text().replace("(void)code;", crash))
    main = tmp_path / "src" / "main.c"
    main.write_text(main.read_text().replace("phiq_live_feeds(channel) ?", "false ?"))
    with command(tmp_path, "--set", "heat=1") as process:
        assert process.wait(60) == 3
        assert "the firmware stopped" in process.stderr.read()


def test_a_network_is_emulated_a_node_at_a_time(tmp_path):
    design = random_network(1, batch=2, setup=Setup(period_ms=20))
    nodes = phiq.generate(design, tmp_path).nodes
    with pytest.raises(phiq.InputError, match="give a node's folder"), phiq.emulate(tmp_path):
        pass
    with phiq.emulate(nodes["a"]) as node, serial.Serial(node.port, timeout=20) as port:
        assert [port.readline() for _ in range(2)][1].startswith(b"$")
        with pytest.raises(phiq.InputError, match="no alarm pin"):
            _ = node.alarm


@pytest.mark.parametrize(("board", "alarm_pin"), [("host", None), ("uno", "!D7"), ("microbit", "!P8")])
def test_a_mote_is_set_stepped_and_power_cycled(tmp_path, board, alarm_pin):
    generate(tmp_path, board, 60_000, alarm_pin, rule=Debounce(needed=2, window=3))
    with phiq.connect(tmp_path) as mote:
        mote.set(heat=900, smoke=400)
        assert (mote.alarm, mote.advance(60), mote.advance(59.999), mote.alarm) == (False, ["900,400,0"], [], False)
        assert (mote.advance(0.001), mote.alarm) == (["900,400,1"], True)
        mote.set(heat=None)
        assert (mote.advance(120), mote.alarm) == ([",400,"] * 2, True)
        mote.set(heat=700)
        mote.cut_power()
        assert (mote.alarm, mote.advance(120), mote.alarm) == (False, ["700,400,0", "700,400,1"], True)
        assert (mote.ask(heat=0, smoke=0).decision, mote.alarm, mote.advance(60)) == (0, True, ["700,400,0"])
        assert mote.verify().passed and mote.advance(120)[1] == "700,400,1"
        mote.reset()
        assert (mote.alarm, mote.advance(60)) == (False, ["512,300,0"])


@pytest.mark.parametrize(("board", "pin"), [("host", "D7"), ("uno", "!D8")])
def test_the_fault_pin_can_be_read(tmp_path, board, pin):
    phiq.generate(wired_design(setup=Setup(period_ms=20, fault_pin=pin)), tmp_path, board=board)
    with phiq.connect(tmp_path) as mote:
        assert not mote.fault
        mote.set(heat=None)
        for seconds, fault in ((0.04, False), (0.02, True)):
            mote.advance(seconds)
            assert (mote.fault, mote.alarm) == (fault, False)
        mote.set(heat=100)
        mote.advance(0.02)
        assert not mote.fault
    with phiq.emulate(tmp_path) as node:
        assert not node.fault
        node.set(smoke=None)
        soon(lambda: node.fault)


def test_firmware_for_another_board_gets_no_verdict(tmp_path):
    phiq.generate(wired_design(), tmp_path / "uno", board="uno")
    phiq.generate(wired_design(), tmp_path / "host")
    with phiq.emulate(tmp_path / "host") as node:
        with pytest.raises(phiq.InputError, match="no fault pin"):
            _ = node.fault
        done = cli("hil", tmp_path / "uno", "--port", node.port, "--no-live")
    assert done.code == 3 and "its firmware is for host, and the project for uno" in done.out + done.err


def test_a_motes_alarm_is_the_pin_and_not_the_decision(tmp_path):
    main = generate(tmp_path) / "src" / "main.c"
    assert "SET_ALARM(fault.alarm" in main.read_text()
    main.write_text(main.read_text().replace("SET_ALARM(fault.alarm", "SET_ALARM(!fault.alarm"))
    with phiq.emulate(tmp_path) as node, phiq.connect(tmp_path, port=node.port) as mote:
        mote.set(heat=900)
        assert (mote.advance(0.02), mote.alarm) == (["900,300,1"], False)
        for wrong in (mote.cut_power, lambda: mote.advance(-1), lambda: mote.set(heat="hot"), lambda: mote.set(a=1)):
            with pytest.raises(phiq.InputError):
                wrong()
