"""Appends rows to a log file as they are recorded."""

import csv
import errno
import io
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.files import read_bytes
from phiq.core.formats.csv_cells import as_text
from phiq.core.words import key, listing
from phiq.logs.cells import is_empty, is_reading
from phiq.logs.files.sources import read_log_text
from phiq.logs.formats.format import MAX_BYTES
from phiq.logs.formats.text import choose_reader
from phiq.logs.labels.classes import USUAL_COLUMNS
from phiq.logs.text.layout import Layout, split
from phiq.logs.text.table import pick_rows, read_tables
from phiq.logs.timing.clock import HOST_TIME, names_a_time

_TIME_AT_END = re.compile(rb"\d{10}[.,]\d{6}(?=\n)")


class Heading:
    """The columns, separator and decimal mark of a log that rows will be appended to. A new log has no columns."""

    def __init__(self, path: Path) -> None:
        self.path, self.columns, self.separator, self.mark = path, list[str](), ",", "."
        if path.suffix.lower() in (".gz", ".xlsx", ".jsonl", ".ndjson", ".json"):
            raise InputError(f"{path}: phiq records a plain table; give a name that ends in .csv")
        texts = self._read() if path.is_file() and path.stat().st_size else []
        self.timed = self.columns[-1:] == [HOST_TIME]
        if self.timed:
            self.columns.pop()
        named = [name for name in self.columns if key(name) in USUAL_COLUMNS]
        self.label = (named or texts or self.columns or ["label"])[-1]
        self.channels = [name for name in self.columns if name != self.label]

    def _read(self) -> list[str]:
        """Read the log's columns, separator and decimal mark, and return the names of the columns that hold text."""
        lines, remedy = read_log_text(self.path).split("\n"), "record to another file, and give phiq both"
        if any(line.strip() and line.encode() not in read_bytes(self.path, MAX_BYTES) for line in lines[:1]):
            raise InputError(f"{self.path}: phiq adds only to a log in UTF-8; save it as that, or {remedy}")
        if len(filled := [line for line in lines if line.strip()]) == 1:  # a header, and no row yet
            separator = max(",;\t", key=filled[0].count)
            lines = [*filled, separator.join(["0"] * len(split(filled[0], separator)))]
        layout = choose_reader(str(self.path), lines, USUAL_COLUMNS)
        if not isinstance(layout, Layout) or not all(layout.names) or len(layout.names) < 2:
            raise InputError(f"{self.path}: phiq adds only to a table with a name for each column; {remedy}")
        [sheet] = read_tables([pick_rows(str(self.path), lines, layout)], ())
        if any("another order" in note for note in sheet.notes):
            raise InputError(f"{self.path}: its columns change their order part-way; {remedy}")
        self.columns, self.separator, self.mark = sheet.names, layout.separator, layout.mark
        return [
            each.name for each in sheet.columns if not any(is_reading(c) or is_empty(c) for c in each.sample() or [""])
        ]

    def places(self, channels: Sequence[str]) -> list[int]:
        """Return the index of each of the log's columns in the list of `channels` followed by the label."""
        given = [key(name) for name in (*channels, self.label)]
        if len(set(given)) < len(given):
            raise InputError(f"{listing([*channels, self.label])}: give each column its own name, with --channels")
        if self.columns and sorted(map(key, self.columns)) != sorted(given):
            raise InputError(
                f"{self.path}: its channels are {listing(self.channels)}, not {listing(channels)}; "
                "record to another file"
            )
        return [given.index(key(name)) for name in self.columns or given]


class Appender(ExitStack):
    """Writes each row to the log as soon as it arrives, so that none is lost however the recording ends."""

    def __init__(self, heading: Heading, channels: Sequence[str]) -> None:
        super().__init__()
        self.path = path = heading.path
        self._heading, self._places = heading, heading.places(channels)
        self.timed = heading.timed or not (heading.columns or any(map(names_a_time, channels)))
        """Whether rows get the host's time. They do not if the device sends its own, or an existing log has none."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file: BinaryIO = self.enter_context(path.open("a+b", buffering=0))
            if self._file.tell() and self._file.seek(-1, 2) >= 0 and self._file.read(1) not in b"\r\n":
                self._file.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error
        self.last_time = self._last_time() if self.timed else 0.0
        """The host's time in the last row that the log already had, or 0."""
        if not heading.columns:
            names = [*channels, heading.label, HOST_TIME] if self.timed else [*channels, heading.label]
            self._write([list(map(as_text, names))])
        self._start = self._file.tell()

    def _last_time(self) -> float:
        self._file.seek(max(self._file.tell() - 64, 0))
        times = _TIME_AT_END.findall(self._file.read())
        return float(times[-1].replace(b",", b".")) if times else 0.0

    def add(self, rows: Sequence[Sequence[str]], label: str, time: float) -> None:
        """Append rows of channel readings with one label. `time` is the Unix time at which they all arrived."""
        if (mark := self._heading.mark) != ".":
            rows = [[cell.replace(".", mark) for cell in row] for row in rows]
        label, times = as_text(label), [self._spelt(time)] if self.timed else []
        self._write([[*(row[k] if k < len(row) else label for k in self._places), *times] for row in rows])

    def set_times(self, times: Floats) -> None:
        """Overwrite the times of the appended rows. No byte moves, so the log is whole even if this is cut short."""
        spelt = (self._spelt(time).encode() for time in times)
        try:
            with self.path.open("r+b") as file:
                at = file.seek(self._start)
                while block := b"".join(file.readlines(1 << 20)):
                    file.seek(at)
                    at += file.write(_TIME_AT_END.sub(lambda old: next(spelt, old[0]), block))
        except OSError as error:
            raise InputError(f"{self.path}: cannot even out its times ({error.strerror}); the rows are safe") from error

    def _spelt(self, time: float) -> str:
        return f"{time:017.6f}".replace(".", self._heading.mark)

    def _write(self, rows: Sequence[Sequence[str]]) -> None:
        csv.writer(text := io.StringIO(), delimiter=self._heading.separator, lineterminator="\n").writerows(rows)
        lines = text.getvalue().encode(errors="replace")
        size = self._file.tell()
        try:
            if self._file.write(lines) < len(lines):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(size)
            raise InputError(f"{self.path}: cannot write it ({error.strerror}); the earlier rows are safe") from error
