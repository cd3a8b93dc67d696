"""Rows of numbers from whatever a device prints."""

import csv
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from phiq.core.errors import DeviceError
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Link
from phiq.hil.transport.session import Command

LONGEST_LINE = 1 << 16
HEADER_SECONDS = 1.0
# A number, or nothing; or a name, a number and perhaps a unit.
_CELL = re.compile(r"(?:([^:=]{1,40})[:=] *)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|)(?(1) ?[^\d\s:=]{0,6})")


class _Line(NamedTuple):
    names: tuple[str, ...]
    """Each is empty unless the line names that cell."""
    cells: list[str]


class Listener:
    """A device's lines as rows of cells. Once it has heard a header, `names` has the columns."""

    def __init__(self, link: Link, timeout: float) -> None:
        self.link, self.timeout = link, timeout
        self.names: list[str] | None = None
        self.skipped = 0
        self.calibrated = False
        self._usual: tuple[str, ...] = ()
        self._waiting: deque[_Line] = deque()
        self._unfinished, self._cut = b"", True
        self._decides = False
        self._proposed: list[str] = []
        self._heard_at = time.monotonic()
        self._ending: DeviceError | None = None
        self._ended = False

    def __enter__(self) -> "Listener":
        """Ctrl-C then only ends the listening, so it cannot come between a row's arrival and its writing."""
        self._main = threading.current_thread() is threading.main_thread()
        if self._main:
            self._handler = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_ended", True))
        return self

    def __exit__(self, *_: object) -> None:
        if self._main:
            signal.signal(signal.SIGINT, self._handler)

    def settle(self, known: Sequence[str]) -> bool:
        """Listen until the rows' width and names are as sure as they will get. False if no row came."""
        while not self._ended and (len(self._waiting) < 2 or self._waiting[-1].names != self._waiting[-2].names):
            self._listen()
        if self._waiting:
            self._usual = self._waiting[-1].names
            self.names = list(self._usual) if all(self._usual) else self.names
        if not self._ended and self.names is None and self.width != len(known):
            # A phiq node that is already running repeats its header after a greeting and a goodbye.
            with suppress(DeviceError):
                self.link.send(encode(Frame(Command.HELLO, 0, bytes(8))) + encode(Frame(Command.GOODBYE, 0, b"")))
            deadline = time.monotonic() + HEADER_SECONDS
            while not self._ended and self.names is None and time.monotonic() < deadline:
                self._listen()
        if self._ending and not self._waiting:
            raise self._ending
        return bool(self._waiting)

    @property
    def width(self) -> int:
        """A last cell that is empty is only a trailing comma."""
        return len(self.names) if self.names else len(self._usual) - (not self._waiting[-1].cells[-1])

    @property
    def heard(self) -> str:
        return f", only {repr(self.link.last_heard)[1:]}" * bool(self.link.last_heard)

    def rows(self, width: int, deadline: float) -> Iterator[list[str]]:
        """Without a phiq node's decision. Trouble with the link is raised only after the last row."""
        while True:
            while self._waiting:
                names, row = self._waiting.popleft()
                if names == self._usual and (self._decides or not any(row[width:])) and len(row) >= width:
                    self._heard_at = time.monotonic()
                    yield row[:width]
                else:
                    self.skipped += 1
            if self._ending:
                raise self._ending
            if self._ended or time.monotonic() > deadline:
                return
            self._listen()

    def _listen(self) -> None:
        try:
            data = self.link.read(1)  # asked for more, pyserial would lose what it had if the link broke
            if time.monotonic() - self._heard_at > self.timeout:
                raise DeviceError(
                    f"{self.link.name}: no row of numbers in {self.timeout:g} s{self.heard}; "
                    "check --baud and --timeout, or have phiq flash a capture firmware with --pins"
                )
        except DeviceError as error:
            self._ending, self._ended = error, True
            return
        *lines, self._unfinished = re.split(rb"[\r\n\0]", self._unfinished[-LONGEST_LINE:] + data)
        for line in lines:
            self._take(line.decode(errors="replace").strip())
            self._cut = False
        self._cut &= bool(self._unfinished)  # after a silence, a line starts afresh

    def _take(self, line: str) -> None:
        self.calibrated |= line.startswith("# calibration") and line.endswith("in use")
        if not line or line.startswith("#"):
            return
        separator = next((mark for mark in ";,\t" if mark in line), " ")
        text = re.sub(r"(?<=\d),(?=\d)", ".", line) if separator == ";" else line
        cells = (
            re.split(r"(?<![:= ]) +", text) if separator == " " else [cell.strip() for cell in text.split(separator)]
        )
        parts = [part for cell in cells if (part := _CELL.fullmatch(cell))]
        if len(parts) == len(cells) and any(part[2] for part in parts):
            if not self._cut:  # the port may have been opened in mid-line
                self._waiting.append(
                    _Line(tuple((part[1] or "").strip() for part in parts), [part[2] for part in parts])
                )
                if not self.names and len(self._proposed) == len(parts):
                    self.names = self._proposed
            return
        names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
        if names[-1] == "decision" and all(name.startswith("code_") for name in names[:-1]) and names[:-1]:
            self.names, self._decides = [name.removeprefix("code_") for name in names[:-1]], True
        elif not self.names and not self._waiting and not parts and separator != " " and line.isprintable():
            self._proposed = names
        else:
            self.skipped += line.isprintable()
