"""Rows of numbers from whatever a device prints."""

import re
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from phiq.core.errors import DeviceError
from phiq.core.files import decode
from phiq.core.logs.cells import is_empty, is_reading, number, split_unit
from phiq.core.logs.layout import split
from phiq.core.logs.printed import Columns, tokenize
from phiq.core.logs.sheet import common_unit
from phiq.core.logs.times import without_stamp
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Link
from phiq.hil.transport.session import Command

LONGEST_LINE = 1 << 16
MOST_UNSETTLED = 200  # lines
HEADER_SECONDS = 1.0


class Listener:
    """A device's lines as rows of numbers, by the reader of printed lines."""

    def __init__(self, link: Link, timeout: float) -> None:
        self.link, self.timeout = link, timeout
        self.skipped = 0
        self.calibrated = False
        self._lines: deque[str] = deque()
        self._header: list[str] = []
        """A phiq node's, which ends with its decision."""
        self._columns = Columns([])
        self._units: dict[int, str] = {}
        """Of the columns that hold numbers."""
        self._unfinished, self._cut = b"", True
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
        """Listen until the columns are as sure as they will get. False if no row came."""
        while not self._ended and self._columns.commonest < (2 if self._columns.kinds == 1 else 3):
            while len(self._lines) > MOST_UNSETTLED:
                self.skipped += bool(self._lines.popleft())
            if self._listen():
                self._learn()
        if not self._ended and not self.names and self.width != len(known):
            # A phiq node that is already running repeats its header after a greeting and a goodbye.
            with suppress(DeviceError):
                self.link.send(encode(Frame(Command.HELLO, 0, bytes(8))) + encode(Frame(Command.GOODBYE, 0, b"")))
            deadline = time.monotonic() + HEADER_SECONDS
            while not self._ended and not self._header and time.monotonic() < deadline:
                self._listen()
            self._learn()
        if self._ending and not self.width:
            raise self._ending
        return bool(self.width)

    def _learn(self) -> None:
        self._columns, self._units = Columns(list(self._lines), self._header), {}
        for line in self._lines:
            for place, cell in self._columns.cells(tokenize(line)[1]).items():
                if is_reading(cell) or is_empty(cell):
                    self._units.setdefault(place, (unit := split_unit(cell)[1]) * (unit not in ("k", "M")))
        if self._header and self._units:
            self._units = dict.fromkeys(range(len(self._header) - 1), "")

    @property
    def width(self) -> int:
        return len(self._units)

    @property
    def names(self) -> list[str] | None:
        """As the device gives them, if it does."""
        names = [self._columns.names[place] for place in sorted(self._units)]
        return names if names and all(names) else None

    @property
    def heard(self) -> str:
        return f", only {repr(self.link.last_heard)[1:]}" * bool(self.link.last_heard)

    def rows(self, deadline: float) -> Iterator[list[str]]:
        """Trouble with the link is raised only after the last row."""
        while True:
            while self._lines:
                cells = self._columns.cells(tokenize(line := self._lines.popleft())[1])
                self.skipped += not cells and line.isprintable()
                for row in self._columns.add(cells):
                    self._heard_at = time.monotonic()
                    yield [_in_unit(row[place], unit) for place, unit in sorted(self._units.items())]
            if self._ending:
                raise self._ending
            if self._ended or time.monotonic() > deadline:
                return
            self._listen()

    def _listen(self) -> bool:
        """Whether a line has ended."""
        try:
            data = self.link.read(1)  # asked for more, pyserial would lose what it had if the link broke
            if time.monotonic() - self._heard_at > self.timeout:
                raise DeviceError(
                    f"{self.link.name}: no row of numbers in {self.timeout:g} s{self.heard}; "
                    "check --baud and --timeout, or have phiq flash a capture firmware with --pins"
                )
        except DeviceError as error:
            self._ending, self._ended = error, True
            return False
        *lines, self._unfinished = re.split(rb"[\r\n\0]", self._unfinished[-LONGEST_LINE:] + data)
        for line in lines:
            self._take(without_stamp(decode(line)).strip())
            self._cut = False
        self._cut &= bool(self._unfinished)  # after a silence, a line starts afresh
        return bool(lines)

    def _take(self, line: str) -> None:
        self.calibrated |= line.startswith("# calibration") and line.endswith("in use")
        *codes, last = split(line.removesuffix(",class"), ",") or [""]
        if last == "decision" and codes and all(name.startswith("code_") for name in codes):
            self._header = [*(name.removeprefix("code_") for name in codes), last]
        elif line and not line.startswith("#") and not (self._cut and re.search(r"\d", line)):
            self._lines.append(line)  # but the port may have been opened inside a row
        if self._header:  # a class's name may follow the decision
            self._lines = deque(",".join(each.split(",")[: len(self._header)]) for each in self._lines)


def _in_unit(cell: str, unit: str) -> str:
    """The bare number, in the unit that its column began with; or nothing."""
    digits, own = split_unit(cell)
    factors = common_unit(Counter([unit, own]))[1]
    if own == unit or not is_reading(cell):
        return digits * is_reading(cell)
    return f"{number(digits, '.') * factors[own] / factors[unit]:.12g}" if {own, unit} <= factors.keys() else ""
