"""Lists the log formats. A file is read by the first format that recognises it."""

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_bytes
from phiq.logs.formats import (
    bosch,
    gzipped,
    impulse,
    json_lines,
    matlab,
    numpy_files,
    parquet,
    text,
    unreadable,
    wav,
    workbook,
)
from phiq.logs.formats.format import MAX_BYTES, Container, Format, LogFile

FORMATS: tuple[Format | Container, ...] = (
    gzipped.GZIP,
    wav.WAV,
    parquet.PARQUET,
    numpy_files.NUMPY,
    matlab.MATLAB,
    impulse.CBOR,
    workbook.XLSX,
    impulse.JSON,
    bosch.RAW_DATA,
    json_lines.JSON_LINES,
    text.TEXT,
)
SUFFIXES = tuple(sorted({suffix for each in FORMATS for suffix in each.suffixes} - {".json"}))


def open_log(path: StrPath) -> tuple[Format, LogFile]:
    """Return a file's format and its unpacked content."""
    file = LogFile(str(path), read_bytes(path, MAX_BYTES))
    for each in FORMATS:
        if each.recognises(file):
            if isinstance(each, Format):
                return each, file
            file = LogFile(file.path, each.unpack(file))
    kind, remedy = unreadable.kind_of(file) or unreadable.BINARY
    names = ", ".join(each.name for each in reversed(FORMATS))
    raise InputError(f"{path}: this is {kind}, which phiq does not read; {remedy}. It reads {names}")
