"""Lists the log formats, and reads each file with the first of them that recognises it."""

from collections.abc import Collection, Iterable
from itertools import groupby

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_bytes
from phiq.core.words import key
from phiq.logs.formats import bosch, impulse, json_lines, matlab, numpy_files, parquet, text, unreadable, wav
from phiq.logs.formats.containers import unpacked
from phiq.logs.formats.format import MAX_BYTES, Format, LogFile, Request
from phiq.logs.sheet import Sheet
from phiq.logs.text.table import Rows, read_tables

FORMATS = (
    wav.WAV,
    parquet.PARQUET,
    numpy_files.NUMPY,
    matlab.MATLAB,
    impulse.CBOR,
    impulse.JSON,
    bosch.RAW_DATA,
    json_lines.JSON_LINES,
    text.TEXT,
)
SUFFIXES = tuple(sorted({suffix for each in FORMATS for suffix in each.suffixes} - {".json"} | {".xlsx"}))


def open_log(path: StrPath) -> tuple[Format, LogFile]:
    """Return a file's format and its unpacked content."""
    file = unpacked(LogFile(str(path), read_bytes(path, MAX_BYTES)))
    for each in FORMATS:
        if each.recognises(file):
            return each, file
    kind, remedy = unreadable.kind_of(file) or unreadable.BINARY
    names = ", ".join(each.name for each in reversed(FORMATS))
    raise InputError(f"{path}: this is {kind}, which phiq does not read; {remedy}. It reads {names}, Excel .xlsx, gzip")


def read_sheets(
    paths: Iterable[StrPath], wanted: Collection[str], labels: Collection[str], window: int | None = None
) -> list[Sheet]:
    """Return a Sheet for each file.

    `wanted` names columns that the files should have, and `labels` those that may be the label. `window` is the number
    of samples in a window, which a file with one on each line needs.
    """
    request = Request({*map(key, wanted)}, {*map(key, labels)}, window)
    files = (kind.read(file, request) for kind, file in map(open_log, paths))
    sheets: list[Sheet] = []
    for _, run in groupby(files, lambda each: isinstance(each, Rows) and id(each.layout)):
        alike = list(run)
        tables = [each for each in alike if isinstance(each, Rows)]
        sheets += read_tables(tables, labels) if tables else [each for each in alike if isinstance(each, Sheet)]
    return sheets
