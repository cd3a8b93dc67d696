"""Defines what the module of a log format provides, and what it is given."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import decode
from phiq.logs.sheet import Sheet
from phiq.logs.text.layout import CachedLayout
from phiq.logs.text.table import Rows

MAX_BYTES = 1 << 30
HEAD_BYTES = 4096

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PYTHON_BYTES = re.compile(r"\bb'(.*?)(?:\\r)?(?:\\n)?'$", re.MULTILINE)
_CHECKSUM = re.compile(r"^(\$.*)\*[0-9A-Fa-f]{2}$", re.MULTILINE)
_BROKEN_CELL = re.compile(r'(?<![^,;\t\n])"[^"\n]*(\n[^"\n]*){1,8}"(?![^,;\t\n])')


@dataclass(frozen=True)
class LogFile:
    path: str
    data: bytes

    @property
    def suffix(self) -> str:
        return Path(self.path.lower().removesuffix(".gz")).suffix

    @cached_property
    def head(self) -> str:
        """The start of the file as text, without leading blanks."""
        return decode(self.data[:HEAD_BYTES]).lstrip()

    @cached_property
    def lines(self) -> list[str]:
        """The file as text, without what terminals and scripts add to a device's output."""
        text = decode(self.data).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "")
        if not text.strip():
            raise InputError(f"{self.path}: the file is empty; check that the logger wrote to it")
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        if "b'" in text:  # a script printed what pyserial gave it
            text = _PYTHON_BYTES.sub(lambda line: line[1].replace("\\t", "\t"), text)
        if "$" in text:
            text = _CHECKSUM.sub(r"\1", text)
        if '"' in text:
            text = _BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
        return text.rstrip("\x1a").split("\n")


@dataclass
class Request:
    """The user's options that affect how a log is read. One request serves all the files that are read together."""

    columns: Collection[str] = ()
    """The keys of the columns that were named, other than labels."""
    labels: Collection[str] = ()
    """The keys of the columns that may be the label."""
    window: int | None = None
    """The samples in a window, if that is known before the logs are read."""
    last_layout: CachedLayout | None = None
    """The layout of the last text table, which the next file is likely to share."""


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    """A folder's files with these suffixes are logs. A `.json` file must also be recognised by its first 4 KiB."""
    recognises: Callable[[LogFile], bool]
    read: Callable[[LogFile, Request], Sheet | Rows]
    is_text: bool = False


@contextmanager
def parsing(file: LogFile, kind: str, remedy: str = "copy or save it again") -> Iterator[None]:
    """Turn whatever a library raises for a damaged file into one error. No parser here limits itself to a few types."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:160].rstrip(". ") or type(error).__name__
        raise InputError(f"{file.path}: cannot read it as {kind} ({cause}); {remedy}") from error


def check_unpacked_size(file: LogFile, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{file.path}: unpacked, it is over the limit of {MAX_BYTES >> 20:,} MiB; use a smaller log")
