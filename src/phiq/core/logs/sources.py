"""From the paths that a user gives to each log's text."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from phiq.core.errors import InputError
from phiq.core.files import StrPath, decode, read_bytes
from phiq.core.logs.edge_impulse import is_exported, refuse_cbor

MAX_BYTES = 1 << 30
MAX_WORKBOOK_BYTES = 64 << 20
SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat", ".data", ".jsonl", ".ndjson", ".xlsx")

_NOT_A_LOG = re.compile(r"[.~].*|(readme|licen[cs]e|notes?)(\..*)?", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PYTHON_BYTES = re.compile(r"\bb'(.*?)(?:\\r)?(?:\\n)?'$", re.MULTILINE)
_CHECKSUM = re.compile(r"^(\$.*)\*[0-9A-Fa-f]{2}$", re.MULTILINE)
_BROKEN_CELL = re.compile(r'(?<![^,;\t\n])"[^"\n]*(\n[^"\n]*){1,8}"(?![^,;\t\n])')


def stem(path: StrPath) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", Path(path).name)).stem


def _in_order(path: Path) -> list[tuple[str, int]]:
    """So that day2 comes before day10."""
    return [(text, int(number or 0)) for text, number in re.findall(r"(\D*)(\d{0,18})", str(path).casefold())]


def log_files(paths: Sequence[StrPath]) -> list[StrPath]:
    """A folder stands for the logs in it, and in its folders."""
    found: list[StrPath] = []
    for path in paths:
        if not Path(path).is_dir():
            found.append(path)
            continue
        inside = [
            each
            for each in Path(path).rglob("*")
            if not any(map(_NOT_A_LOG.fullmatch, each.relative_to(path).parts))
            and each.is_file()
            and (each.name.lower().removesuffix(".gz").endswith(SUFFIXES) or is_exported(each))
        ]
        if not inside:
            raise InputError(f"{path}: this folder holds no log; a log's name ends in {', '.join(SUFFIXES)} or .gz")
        found += sorted(inside, key=_in_order)
    return found


def _unzipped(path: StrPath, data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            pieces = list[bytes]()
            while (piece := file.read(1 << 24)) and len(pieces) << 24 < MAX_BYTES:
                pieces.append(piece)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: a damaged gzip file ({error}); copy it again") from error
    if piece:
        raise InputError(f"{path}: unpacked, it is over the limit of {MAX_BYTES >> 20:,} MiB; use a smaller log")
    return b"".join(pieces)


def _workbook_text(path: StrPath, data: bytes) -> str:
    """Its fullest sheet, a line to a row."""
    if len(data) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_WORKBOOK_BYTES >> 20} MiB for a workbook; save it as CSV")
    try:
        sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=object, engine="openpyxl")
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: an archive, or a workbook that is not .xlsx; save or unpack it as CSV") from error
    fullest = max(sheets.values(), key=lambda sheet: sheet.count().sum())
    return fullest.replace("\n", " ", regex=True).to_csv(header=False, index=False, lineterminator="\n")


def read_log_text(path: StrPath) -> str:
    """With a plain line feed between lines."""
    data = read_bytes(path, MAX_BYTES)
    data = _unzipped(path, data) if data.startswith(b"\x1f\x8b") else data
    refuse_cbor(str(path), data)
    text = _workbook_text(path, data) if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else decode(data)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "")
    if not text.strip():
        raise InputError(f"{path}: the file is empty; check that the logger wrote to it")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "b'" in text:  # a script printed what pyserial gave it
        text = _PYTHON_BYTES.sub(lambda line: line[1].replace("\\t", "\t"), text)
    if "$" in text:
        text = _CHECKSUM.sub(r"\1", text)
    if '"' in text:
        text = _BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
    return text.rstrip("\x1a")
