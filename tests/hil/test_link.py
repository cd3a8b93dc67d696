"""A bad link is mended or exits 3. It is never a mismatch, and never a pass."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

import phiq
from phiq.core.model.rules import Argmax, Debounce
from phiq.hil.transport import link, session
from phiq.hil.transport.frames import Decoder, Frame, encode
from support import cli, random_design, wired_design, write_log


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(session, "GREETING_SECONDS", 0.7)
    monkeypatch.setattr(session, "REPLY_SECONDS", 0.5)
    monkeypatch.setattr("phiq.firmware.boards.serial_port.OPEN_SECONDS", 0.1)


@pytest.fixture
def terminal():
    """A port with nothing behind it."""
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


@pytest.fixture
def log(project, tmp_path):
    rng = np.random.default_rng(0)
    return write_log(tmp_path / "log.csv", **{c.name: rng.integers(0, 65536, 9000) for c in project[1].channels})


def after(count, before, then):
    """Alters a stream one way for its first `count` bytes or so, and then another."""

    def alter(data):
        nonlocal count
        count -= len(data)
        return before(data) if count >= 0 else then(data)

    return alter


def nothing(_):
    return b""


def noisy(seed):
    """Flips, drops or repeats one byte in a thousand."""
    rng = random.Random(seed)

    def damage(byte):
        return rng.choice([[byte ^ 1 << rng.randrange(8)], [], [byte, byte]]) if rng.random() < 0.001 else [byte]

    return lambda data: bytes(out for byte in data for out in damage(byte))


frames = st.builds(Frame, st.integers(0, 255), st.integers(0, 65535), st.binary(max_size=600))


@given(st.lists(st.tuples(st.binary(), frames)), st.integers(1, 100))
def test_frames_are_found_among_noise_however_the_stream_is_split(parts, step):
    stream, decoder = b"".join(noise + encode(frame) for noise, frame in parts), Decoder()
    found = [frame for at in range(0, len(stream), step) for frame in decoder.feed(stream[at : at + step])]
    assert found == [frame for _, frame in parts]


@given(frames, st.data())
def test_no_damage_to_one_byte_yields_another_frame(frame, data):
    wire = encode(frame)
    at = data.draw(st.integers(0, len(wire) - 1))
    damaged = wire[:at] + data.draw(st.binary(max_size=2)) + wire[at + 1 :]
    assert Decoder().feed(damaged + wire) in ([frame], [frame, frame])


def test_damage_both_ways_is_mended_and_counted(project, rig, log):
    verdict = phiq.verify(project[0], port=rig(project[2], noisy(1), noisy(2)), data=[log])
    assert (verdict.mismatches, verdict.log_rows, verdict.device) == (0, 9000, "port")
    assert verdict.resent_frames > 50


def test_a_board_that_boots_late_and_prints_between_frames(project, rig):
    deaf = after(40, nothing, bytes)
    chatty = after(0, bytes, lambda data: data.replace(b"\0\0", b"\0boot \xff\0\xe2 t=21.5\r\n\0"))
    assert phiq.verify(project[0], port=rig(project[2], deaf, chatty)).mismatches == 0


def test_no_more_is_in_flight_than_the_device_can_hold(project, rig, log):
    sizes, answered, behind = [], [], []
    requests, replies = Decoder(), Decoder()

    def down(data):
        sizes.extend(len(encode(frame)) for frame in requests.feed(data) if frame.type == 3)
        behind.append(sum(sizes[len(answered) + 1 :]))
        return data

    def up(data):
        answered.extend(frame for frame in replies.feed(data) if frame.type == 0x83)
        return data

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "RESEND_SECONDS", 5)
        phiq.verify(project[0], port=rig(project[2], down, up), data=[log])
    assert 400 < max(behind) <= 512


def rewrite(change):
    decoder = Decoder()
    return lambda data: b"".join(encode(change(frame)) for frame in decoder.feed(data))


def greeting(offset, new):
    def change(frame):
        payload = frame.payload[:offset] + new + frame.payload[offset + len(new) :]
        return frame._replace(payload=payload) if frame.type == 0x81 else frame

    return rewrite(change)


def test_a_device_with_state_gets_one_request_at_a_time(project, rig):
    decoder, bursts = Decoder(), []

    def down(data):
        bursts.append({frame.sequence for frame in decoder.feed(data) if frame.type == 3})
        return data

    assert phiq.verify(project[0], port=rig(project[2], down, greeting(15, b"\x01"))).mismatches == 0
    assert max(map(len, bursts)) == 1


RESET = encode(Frame(2, 0, b""))  # a goodbye leaves the agent as a reset does


@pytest.mark.parametrize("stateful", [False, True])
def test_a_reset_in_mid_run_is_survived_and_counted(rig, tmp_path, stateful):
    phiq.generate(wired_design(rule=Debounce(needed=2, window=9) if stateful else Argmax()), tmp_path)
    rng, pending = np.random.default_rng(0), [RESET]
    log = write_log(tmp_path / "log.csv", heat=rng.integers(0, 1024, 12000), smoke=rng.integers(0, 1024, 12000))
    once = after(45_000, bytes, lambda data: (pending.pop() if pending else b"") + data)
    verdict = phiq.verify(tmp_path, port=rig(phiq.build(tmp_path).elf, once), data=log)
    assert (verdict.passed, verdict.resets, verdict.log_rows) == (True, 1, 12000)


def test_a_real_reset_and_a_port_that_comes_back(tmp_path, bench, monkeypatch):
    phiq.generate(wired_design(), tmp_path, board="uno")
    board, read, turns = bench(phiq.build(tmp_path).elf), serial.Serial.read, iter(range(10**9))

    def faulty(port, size):
        if (turn := next(turns)) == 20:
            board("reset")
        elif turn == 70:
            raise serial.SerialException("device disconnected")
        return read(port, size)

    monkeypatch.setattr(serial.Serial, "read", faulty)
    verdict = phiq.verify(tmp_path, port=board.port, exhaustive=True)
    assert verdict.passed and verdict.resets >= 1 and next(turns) > 70


def test_damage_hides_no_planted_mismatch(project, rig, log):
    """The decision is flipped in one answer of each seventh reply, before the line damages it."""
    requests, decoder, asked = {}, Decoder(), Decoder()

    def down(data):
        requests.update({frame.sequence: frame.payload for frame in asked.feed(data)})
        return data

    def plant(frame):
        if frame.type == 0x83 and requests[frame.sequence][0] % 7 == 0:
            planted.add(requests[frame.sequence])
            return frame._replace(payload=frame.payload[:-1] + bytes([frame.payload[-1] ^ 1]))
        return frame

    planted, damage = set(), (noisy(3), noisy(4))
    up = lambda data: damage[1](b"".join(encode(plant(frame)) for frame in decoder.feed(data)))  # noqa: E731
    verdict = phiq.verify(project[0], port=rig(project[2], lambda d: damage[0](down(d)), up), data=log, only="logs")
    assert verdict.mismatches == len(planted) > 20


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_pass_and_no_emulator(tmp_path, signal_number):
    phiq.generate(random_design(4), tmp_path, board="stm32f100")
    command = [sys.executable, "-m", "phiq", "hil", tmp_path, "--exhaustive", "--junit", tmp_path / "j.xml"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as run:
        next(line for line in run.stderr if line.startswith("Checking"))
        run.send_signal(signal_number)
        said = run.stderr.read()
    if signal_number == signal.SIGINT:
        assert run.returncode == 3 and "interrupted" in said and "hil-transcript.txt" in said
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("errors") == "1"
    deadline = time.monotonic() + 5
    while any(f"{tmp_path}/.pio".encode() in line for line in command_lines()):
        assert time.monotonic() < deadline


def command_lines():
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield (process / "cmdline").read_bytes()


FAULTS = {
    "stopped answering": lambda: {"up": after(3000, bytes, nothing)},
    "only other bytes": lambda: {"up": lambda _: b"Hello, world\r\n"},
    "speaks protocol 9": lambda: {"up": greeting(0, b"\x09")},
    "no answer": lambda: {"up": greeting(1, b"old!")},
    "being reset": lambda: {"down": after(3000, bytes, lambda data: RESET + data)},
    "stopped answering in": lambda: {"up": after(3000, bytes, lambda _: os.urandom(50_000))},
    "not this design's": lambda: {"up": rewrite(lambda f: f._replace(payload=b"") if f.type == 0x83 else f)},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_exits_3_and_is_an_error_in_junit(project, rig, log, impatient, tmp_path, message):
    port = rig(project[2], **FAULTS[message]())
    done = cli("hil", project[0], "--port", port, "--data", log, "--junit", tmp_path / "j.xml", "--json")
    assert done.code == 3
    assert message in json.loads(done.out)["failure"]
    assert " > 00 " in (project[0] / ".pio" / "hil-transcript.txt").read_text()
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("1", "0")


def test_another_design_must_be_flashed_again(project, rig, tmp_path):
    phiq.generate(random_design(5), tmp_path)
    done = cli("hil", tmp_path, "--port", rig(project[2]))
    assert done.code == 3
    assert project[1].hash in done.err and "flash it again" in done.err


def test_dead_missing_busy_and_echoing_ports(project, impatient, terminal, tmp_path):
    def refusal(port, code=3):
        done = cli("hil", project[0], "--port", port)
        assert (done.code, done.out) == (code, "")
        return done.err

    assert "no answer" in refusal(terminal)
    assert "no answer" in refusal("loop://")
    assert "no such port" in refusal(tmp_path / "ttyACM9")
    assert "not a port" in refusal("nonsense://x", 2)
    with serial.Serial(terminal, exclusive=True):
        assert "busy" in refusal(terminal)


def test_a_port_that_comes_back_late_is_waited_for(terminal, tmp_path):
    path = tmp_path / "ttyACM0"
    threading.Thread(target=lambda: (time.sleep(0.3), path.symlink_to(terminal))).start()
    with link.open_link(str(path), 115200) as opened:
        assert opened.name == str(path)
