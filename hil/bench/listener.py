"""Parses rows of numbers from whatever a device prints."""

import gc
import re
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError

from phiq.core.arrays import Floats
from phiq.core.errors import DeviceError
from phiq.core.files import decode
from phiq.core.formats.lines import CHIP_CODES, FAULT, SETUP
from phiq.core.model.site import Learn, Zero
from phiq.firmware.boards.serial_port import READ_SECONDS
from phiq.hil.bench.arrivals import Arrivals
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Link
from phiq.hil.transport.session import GOODBYE, Command
from phiq.logs.cells import is_empty, is_reading, number, split_unit
from phiq.logs.log_setup import LogSetup
from phiq.logs.sheet import common_unit
from phiq.logs.text.layout import split
from phiq.logs.text.printed import Columns, tokenize
from phiq.logs.timing.clock import without_stamp

LONGEST_LINE = 1 << 16
MOST_UNSETTLED = 200  # lines
HEADER_SECONDS = 1.0
TIMING_SECONDS = 0.5  # the shortest time from which a period can be estimated
UNREAD_SECONDS = 0.02  # the longest to parse old lines without reading, while the port's buffer fills
MOST_FORMS = 1000

_NUMBER = re.compile(r"(?<![\w.])(-?[0-9]+(?:\.[0-9]+)?)")


class Heard(NamedTuple):
    time: float
    """A Unix time, which setting the host's clock does not move."""
    silent: float
    """The total seconds for which the port has been idle."""


class Listener:
    """Reads a device's lines as rows of numbers, with the parser that reads printed logs."""

    def __init__(self, link: Link, timeout: float, after_read: Callable[[float], None] | None = None) -> None:
        """`after_read` is given the time of each read of the port, even if nothing came."""
        self.link, self.timeout, self._after_read = link, timeout, after_read
        self.skipped = 0
        self.calibrated = self.prints_chip_codes = False
        self.setup: LogSetup | None = None
        """What phiq's logger says of itself, if that is what the device runs."""
        self._lines: deque[tuple[str, Heard]] = deque()
        self._header: list[str] = []
        """The header that a phiq node printed. Its last column is the decision."""
        self._columns = Columns([])
        self._units: dict[int, str] = {}
        """The unit of each column that holds numbers."""
        self._forms: dict[tuple[str, ...], tuple[dict[int, str], list[int]]] = {}
        """A cache of each line's cells and the column of each number, keyed by the text between the numbers."""
        self._unfinished, self._cut = b"", True
        self._epoch, self._silences = time.time() - time.perf_counter(), 0
        self._arrivals = Arrivals(self._now())
        self._heard_at = time.monotonic()
        self._ending: DeviceError | None = None
        self._ended = False

    def __enter__(self) -> "Listener":
        """Make Ctrl-C only end the listening, so that it cannot come between a row's arrival and its writing."""
        gc.freeze()  # a full collection can outlast the port's buffer
        self._main = threading.current_thread() is threading.main_thread()
        if self._main:
            self._handler = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_ended", True))
        return self

    def __exit__(self, *_: object) -> None:
        gc.unfreeze()
        if self._main:
            signal.signal(signal.SIGINT, self._handler)

    def settle(self, known: Sequence[str], ask: bool = False) -> bool:
        """Listen until the columns are known. Returns False if no row came.

        `ask` is for a device that may be phiq's logger, whose header is wanted even if the columns are known.
        """
        while not self._ended and self._columns.commonest < (2 if self._columns.kinds == 1 else 3):
            while len(self._lines) > MOST_UNSETTLED:
                self._lines.popleft()
                self.skipped += 1
            if self._listen():
                self._learn()
        if not self._ended and not self.names and (ask or self.width != len(known)):
            self._ask_for_header()
        # The port may have been opened just after a logger's set-up, or the link may have damaged that line.
        if not self._ended and self.lacks_setup and (ask or any("." in name for name in self._header)):
            self._ask_for_header()
        if self._ending and not self.width:
            raise self._ending
        return bool(self.width)

    @property
    def lacks_setup(self) -> bool:
        """Whether it printed phiq's header, with no line before that to say what its codes are."""
        return bool(self._header) and not (self.setup or self.prints_chip_codes)

    def _ask_for_header(self) -> None:
        """A phiq node that is already running repeats its header after a greeting and a goodbye."""
        with suppress(DeviceError):
            self.link.send(encode(Frame(Command.HELLO, 0, bytes(8))) + GOODBYE)
        deadline, last = time.monotonic() + HEADER_SECONDS, self._header
        while not self._ended and self._header is last and time.monotonic() < deadline:
            self._listen()
        self._learn()

    def _learn(self) -> None:
        lines = [self._without_class(line) for line, _ in islice(self._lines, 2 * MOST_UNSETTLED)]
        self._columns, self._units = Columns(lines, self._header), {}
        for line in lines:
            for place, cell in self._columns.cells(tokenize(line)[1]).items():
                if is_reading(cell) or is_empty(cell):
                    unit = split_unit(cell)[1]
                    self._units.setdefault(place, "" if unit in ("k", "M") else unit)
        if self._header and self._units:
            self._units = dict.fromkeys(range(len(self._header) - 1), "")

    @property
    def width(self) -> int:
        return len(self._units)

    @property
    def names(self) -> list[str] | None:
        """The column names that the device printed, or None if any is missing."""
        names = [self._columns.names[place] for place in sorted(self._units)]
        return names if names and all(names) else None

    def bursts(self, deadline: float) -> Iterator[tuple[list[list[str]], float]]:
        """Yield each burst of rows with its arrival time. A link error is raised only after the last row."""
        places, read_at = sorted(self._units), time.monotonic()
        while (listening := not self._ended and time.monotonic() <= deadline) or self._lines:
            if listening and (not self._lines or time.monotonic() - read_at > UNREAD_SECONDS):
                self._listen()
                read_at = time.monotonic()
            rows, heard = list[list[str]](), self._lines[0][1] if self._lines else None
            while self._lines and self._lines[0][1] is heard:
                cells = self._cells(self._without_class(self._lines.popleft()[0]))
                rows += ([row[place] for place in places] for row in self._columns.add(cells))
            if rows and heard:
                self._heard_at = time.monotonic()
                self._arrivals.add(len(rows), *heard)
                yield rows, heard.time
        if self._ending:
            raise self._ending

    def sample_times(self) -> Floats:
        """Estimate when each row so far was sampled. After a very short recording, listen on to learn the period."""
        skipped, wait = self.skipped, self._arrivals.first + TIMING_SECONDS - self._now()
        with suppress(DeviceError):
            deque(self.bursts(time.monotonic() + wait), maxlen=0)
        self.skipped = skipped
        return self._arrivals.sample_times()

    def _now(self) -> float:
        return self._epoch + time.perf_counter()

    def _cells(self, line: str) -> dict[int, str]:
        """Return a line's bare numbers, by column. The tokenizer is slow, so it sees each form of line only once."""
        parts = _NUMBER.split(line)
        form, numbers = tuple(parts[::2]), parts[1::2]
        if known := self._forms.get(form):
            return known[0] | dict(zip(known[1], numbers, strict=True))
        cells = self._columns.cells(tokenize(line)[1])
        self.skipped += not cells and line.isprintable()
        bare = {place: _in_unit(cell, self._units.get(place, "")) for place, cell in cells.items()}
        places = [place for place, cell in cells.items() if is_reading(cell)]
        printed = [split_unit(cells[place]) for place in places]
        plain = len(places) == len(numbers) and all(
            digits == own and unit == self._units.get(place, "")
            for place, own, (digits, unit) in zip(places, numbers, printed, strict=True)
        )
        if places and plain and len(self._forms) < MOST_FORMS:
            self._forms[form] = bare, places
        return bare

    def _without_class(self, line: str) -> str:
        """Drop the class name that may follow a phiq node's decision. A row needs a number as its decision."""
        if not self._header:
            return line
        cells = line.split(",")[: len(self._header)]
        return ",".join([*cells[:-1], "-1"] if cells[-1] in (Zero.doing, Learn.doing) else cells)

    def _listen(self) -> bool:
        """Read the port once, and return whether a line was completed."""
        try:
            data = self.link.read_waiting()
            if time.monotonic() - self._heard_at > self.timeout:
                raise DeviceError(
                    f"{self.link.name}: no row of numbers in {self.timeout:g} s{self.link.only_heard}; "
                    "check --baud and --timeout, or have phiq flash a logger with --sensors or --pins"
                )
        except DeviceError as error:
            self._ending, self._ended = error, True
            return False
        self._silences += not data
        heard = Heard(self._now(), self._silences * READ_SECONDS)
        if self._after_read:
            self._after_read(heard.time)
        *lines, self._unfinished = re.split(rb"[\r\n\0]", self._unfinished[-LONGEST_LINE:] + data)
        for line in lines:
            if line:
                self._take(without_stamp(line.decode() if line.isascii() else decode(line)).strip(), heard)
            self._cut = False
        self._cut &= bool(self._unfinished)  # after a silence, a line starts afresh
        return bool(lines)

    def _take(self, line: str, heard: Heard) -> None:
        self.calibrated |= line.startswith("# calibration") and line.endswith("good, in use")
        self.prints_chip_codes |= line == CHIP_CODES.strip()
        if line.startswith(SETUP):
            with suppress(ValidationError):  # the link may have damaged it
                self.setup = LogSetup.model_validate_json(line.removeprefix(SETUP))
        elif self.setup and line.startswith(FAULT):  # the rows that follow would have holes
            failed = line.removeprefix(FAULT)
            self._ending = DeviceError(f"{self.link.name}: {failed} gives no reading; check the sensor's wires")
            self._ended = True
        if self._ending:
            return
        *codes, last = split(line.removesuffix(",class"), ",") if "decision" in line else [""]
        if last == "decision" and codes[-2:] == ["estimate", "outside"]:  # an estimator's cells keep their names
            codes[-2:] = ["code_estimate", "code_outside"]
        if last == "decision" and codes and all(name.startswith("code_") for name in codes):
            self._header = [*(name.removeprefix("code_") for name in codes), last]
        elif line and not line.startswith("#") and not (self._cut and re.search(r"\d", line)):
            # A first line with digits is skipped, since the port may have been opened inside a row.
            self._lines.append((line, heard))


def _in_unit(cell: str, unit: str) -> str:
    """Return a cell's number converted to `unit`, or "" if it has none or cannot be converted."""
    digits, own = split_unit(cell)
    factors = common_unit(Counter([unit, own]))[1]
    if own == unit or not is_reading(cell):
        return digits if is_reading(cell) else ""
    return f"{number(digits, '.') * factors[own] / factors[unit]:.12g}" if {own, unit} <= factors.keys() else ""
