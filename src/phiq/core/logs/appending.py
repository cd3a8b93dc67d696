"""Adding rows to a log as they come."""

import csv
import errno
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from phiq.core.errors import InputError
from phiq.core.formats.csv_cells import csv_cell
from phiq.core.logs.cells import is_empty, is_number, key, listing
from phiq.core.logs.labels import USUAL_COLUMNS


def _plain(name: str) -> str:
    return key(name.lstrip("'"))


class Heading:
    """The columns of a log that is to be added to. It has none if it does not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path, self.columns, row = path, list[str](), list[str]()
        try:
            with suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                self.columns, row = (next(csv.reader([file.readline(1 << 16).strip()]), []) for _ in range(2))
        except (OSError, csv.Error) as error:
            raise InputError(f"{path}: cannot add to it ({error}); choose another file") from error
        if len(self.columns) == 1 or (self.columns and all(map(is_number, self.columns[:-1]))):
            raise InputError(
                f"{path}: phiq adds only to a log with a header, separated by commas; record to another file"
            )
        named = [name for name in self.columns if key(name) in USUAL_COLUMNS]
        texts = [name for name, cell in zip(self.columns, row, strict=False) if not (is_number(cell) or is_empty(cell))]
        self.label = (named or texts or self.columns or ["label"])[-1]
        self.channels = [name for name in self.columns if name != self.label]

    def places(self, channels: Sequence[str]) -> list[int]:
        """For each of the log's columns, its place among these channels and then the label."""
        given = [_plain(name) for name in (*channels, self.label)]
        if len(set(given)) < len(given):
            raise InputError(f"{listing([*channels, self.label])}: give each column its own name, with --channels")
        if self.columns and sorted(map(_plain, self.columns)) != sorted(given):
            raise InputError(
                f"{self.path}: its channels are {listing(self.channels)}, not {listing(channels)}; "
                "record to another file"
            )
        return [given.index(_plain(name)) for name in self.columns or given]


class Appender(ExitStack):
    """Each row goes to the file in one write, so that whatever ends the recording loses none."""

    def __init__(self, heading: Heading, channels: Sequence[str]) -> None:
        super().__init__()
        self.path = path = heading.path
        self._places = heading.places(channels)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file: BinaryIO = self.enter_context(path.open("a+b", buffering=0))
            if self._file.tell() and self._file.seek(-1, 2) >= 0 and self._file.read(1) not in b"\r\n":
                self._file.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error
        if not heading.columns:
            self.add([*channels, heading.label])

    def add(self, cells: Sequence[str]) -> None:
        """The channels' cells, and then the label."""
        line = ",".join(cells[k] and csv_cell(cells[k]) for k in self._places).encode(errors="replace") + b"\n"
        size = self._file.tell()
        try:
            if self._file.write(line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(size)
            raise InputError(f"{self.path}: cannot write it ({error.strerror}); the earlier rows are safe") from error
