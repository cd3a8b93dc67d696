"""Unpacks the files that hold a log in another format: gzip, and Excel's workbooks."""

import gzip
import io

import pandas as pd

from phiq.core.errors import InputError
from phiq.logs.formats.format import LogFile, check_unpacked_size, parsing

MAX_WORKBOOK_BYTES = 64 << 20


def unpacked(file: LogFile) -> LogFile:
    if file.data.startswith(b"\x1f\x8b"):
        file = LogFile(file.path, _from_gzip(file))
    if file.data.startswith(b"PK\x03\x04") and (file.suffix == ".xlsx" or b"xl/workbook.xml" in file.data):
        file = LogFile(file.path, _as_csv(file))
    return file


def _from_gzip(file: LogFile) -> bytes:
    content = io.BytesIO()
    with parsing(file, "gzip", "copy it again"), gzip.open(io.BytesIO(file.data)) as packed:
        while content.write(packed.read(1 << 24)):
            check_unpacked_size(file, content.tell())
    return content.getvalue()


def _as_csv(file: LogFile) -> bytes:
    """Return a workbook's fullest sheet as a text table, since its cells are typed by people as a table's are."""
    if len(file.data) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{file.path}: over the limit of {MAX_WORKBOOK_BYTES >> 20} MiB for a workbook; save it as CSV"
        )
    with parsing(file, "an .xlsx workbook", "save it again, or as CSV"):
        sheets = pd.read_excel(io.BytesIO(file.data), sheet_name=None, header=None, dtype=object, engine="openpyxl")
        fullest = max(sheets.values(), key=lambda sheet: sheet.count().sum())
    return fullest.replace("\n", " ", regex=True).to_csv(header=False, index=False, lineterminator="\n").encode()
