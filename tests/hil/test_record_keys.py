"""Switching the label with keys, on a pseudo-terminal."""

import csv
import os
import select
import signal
import subprocess
import sys
import termios
import time
import tty

import pytest

from support import cli


class Sitting:
    """`phiq record` with a terminal and a serial port, of which the test holds the other ends."""

    def __init__(self, log):
        self.log, self.shown, self.sent = log, b"", 0
        self.keyboard, self.terminal = os.openpty()
        self.device, self.port = os.openpty()
        tty.setraw(self.port)
        self.settings = termios.tcgetattr(self.terminal)
        flags = ["--port", os.ttyname(self.port), "--label", "idle, punch,wave", "-o", log, "--timeout", "60"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "phiq", "record", *flags],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal),
            env=os.environ | {"TERM": "xterm", "COLUMNS": "80"},
        )

    def until(self, done):
        deadline = time.monotonic() + 30
        while not done():
            assert time.monotonic() < deadline, self.shown[-500:]
            if select.select([self.keyboard], [], [], 0.01)[0]:
                self.shown += os.read(self.keyboard, 1 << 16)

    def shows(self, text):
        self.until(lambda: text in self.shown)

    def press(self, keys, answer):
        self.shown = b""
        os.write(self.keyboard, keys)
        self.shows(answer)

    def send(self, rows):
        for _ in range(rows):
            self.sent += 1
            os.write(self.device, b"n:%d\n" % self.sent)

    def rows(self):
        return list(csv.reader(self.log.read_text().splitlines()))[1:] if self.log.exists() else []

    def record(self, rows):
        self.send(rows)
        self.until(lambda: [str(self.sent)] in [row[:1] for row in self.rows()])

    def ended(self):
        self.until(lambda: self.process.poll() is not None)
        assert termios.tcgetattr(self.terminal) == self.settings
        return self.process.returncode


@pytest.fixture
def sitting(tmp_path):
    made = Sitting(tmp_path / "log.csv")
    try:
        made.shows(b"Listening")
        time.sleep(0.3)  # without a silence, the first line could be the end of a row
        made.record(3)
        assert termios.tcgetattr(made.terminal) != made.settings
        yield made
    finally:
        made.process.kill()
        made.process.wait()
        for end in (made.keyboard, made.terminal, made.port):
            os.close(end)


def test_keys_switch_the_label_and_space_pauses(sitting):
    for words in (b"Recording idle", b"1=idle", b"3=wave", b"pauses", b"Ctrl-C"):
        sitting.shows(words)
    sitting.press(b"3", b"Recording wave")
    sitting.record(2)
    sitting.press(b" ", b"Paused")
    sitting.send(4)
    time.sleep(0.6)
    sitting.press(b" ", b"Recording wave")
    sitting.record(1)
    sitting.press(b"x9 2\x1b[3~", b"Recording punch")  # two keys that mean nothing, a pause, punch, and Delete
    sitting.record(2)
    sitting.press(b"\x03", b"idle 3, punch 2, wave 3")
    assert sitting.ended() == 0
    expected = {1: "idle", 2: "idle", 3: "idle", 4: "wave", 5: "wave", 10: "wave", 11: "punch", 12: "punch"}
    assert {int(n): label for n, label, _ in sitting.rows()} == expected
    times = {int(n): float(at) for n, _, at in sitting.rows()}
    assert times[10] - times[5] > 0.3


@pytest.mark.parametrize(("ending", "code"), [("cable", 3), ("kill", -signal.SIGTERM)])
def test_the_terminal_is_restored_however_the_recording_ends(sitting, ending, code):
    if ending == "cable":
        os.close(sitting.device)
    else:
        sitting.process.terminate()
    assert sitting.ended() == code
    assert len(sitting.rows()) == 3


@pytest.mark.parametrize(
    ("labels", "cause"), [("a,b", "not a terminal"), ("a,A", "the same"), (",".join("abcdefghij"), "1 to 9")]
)
def test_labels_that_keys_cannot_switch_are_refused(tmp_path, labels, cause):
    done = cli("record", "--port", "loop://", "--label", labels, "-o", tmp_path / "log.csv")
    assert done.code == 2 and cause in done.err
    assert not (tmp_path / "log.csv").exists()
