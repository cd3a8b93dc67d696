"""MicroPython's Unix port, behind a terminal that acts as a board's console does."""

import os
import re
import select
import shutil
import signal
import subprocess
import threading
import time
import tty
from pathlib import Path


class Board:
    """Ctrl-C interrupts a program unless that has turned it off. After a soft reset, main.py runs only if the REPL
    was not raw. The Unix port exits at one, so it is started again."""

    def __init__(self, files):
        self.files, self.mains = files, 0
        files.mkdir()
        self._tool, self._raw, self._reset, self._closing = shutil.which("micropython"), False, False, False
        self._ends = (self._line, host), (self._console, self._device) = os.openpty(), os.openpty()
        for end in (host, self._device):
            tty.setraw(end)
        os.set_blocking(self._line, False)
        self.port, self._thread = os.ttyname(host), threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        for end in (*self._ends[0], *self._ends[1]):
            os.close(end)

    def run_main(self, text):
        (self.files / "main.py").write_text(text)
        self._reset = True
        self.await_main(1)

    def await_main(self, starts):
        deadline = time.monotonic() + 10
        while self.mains < starts:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def _run(self):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._device)
        while not self._closing:
            self._reset, main = False, not self._raw and (self.files / "main.py").exists()
            command = [self._tool, "-i", "main.py"] if main else [self._tool]
            with subprocess.Popen(command, cwd=self.files, env={"HOME": str(self.files.parent)}, **streams) as process:
                self._relay(process, main)
                process.kill()

    def _relay(self, process, main):
        while not (self._closing or self._reset):
            ended = process.poll() is not None
            ready = select.select([self._console] if ended else [self._line, self._console], [], [], 0.01)[0]
            if ended and not ready:
                return
            if self._console in ready:
                said = os.read(self._console, 4096)
                self.mains, main = self.mains + main, False
                self._raw = b"raw REPL" in said or (self._raw and b"MicroPython " not in said)
                if select.select([], [self._line], [], 0)[1]:  # what nobody reads is lost
                    os.write(self._line, said)
            if self._line in ready:
                if b"\3" in (heard := os.read(self._line, 4096)) and _takes_interrupts(process):
                    process.send_signal(signal.SIGINT)
                    heard = heard.replace(b"\3", b"")
                os.write(self._console, heard)


def _takes_interrupts(process):
    """The Unix port has a handler for SIGINT just when a board's console would take a 3 for Ctrl-C."""
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(caught, 16) >> signal.SIGINT - 1 & 1
