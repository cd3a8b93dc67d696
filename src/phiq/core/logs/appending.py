"""Adding rows to a log as they come."""

import csv
import errno
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from phiq.core.errors import InputError
from phiq.core.logs.cells import key, listing
from phiq.core.sheets import csv_cell


def existing_columns(path: Path) -> list[str]:
    """The header of a log that is to be added to, if there is one."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return next(csv.reader([file.readline(1 << 16).strip()]), [])
    except FileNotFoundError:
        return []
    except (OSError, csv.Error) as error:
        raise InputError(
            f"{path}: cannot add to it ({getattr(error, 'strerror', error)}); choose another file"
        ) from error


class Appender(ExitStack):
    """Each row goes to the file in one write, so that whatever ends the recording loses none."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        super().__init__()
        self.path, old = path, existing_columns(path)
        if old and [key(name.lstrip("'")) for name in old] != [key(name.lstrip("'")) for name in columns]:
            raise InputError(f"{path}: its columns are {listing(old)}, not {listing(columns)}; record to another file")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file: BinaryIO = self.enter_context(path.open("a+b", buffering=0))
            if self._file.tell() and self._file.seek(-1, 2) >= 0 and self._file.read(1) not in b"\r\n":
                self._file.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from error
        if not old:
            self.add(columns)

    def add(self, cells: Sequence[str]) -> None:
        line, size = (
            ",".join(cell and csv_cell(cell) for cell in cells).encode(errors="replace") + b"\n",
            self._file.tell(),
        )
        try:
            if self._file.write(line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(size)
            raise InputError(f"{self.path}: cannot write it ({error.strerror}); the earlier rows are safe") from error
