"""Excel workbooks. Their cells are typed by people, so the fullest sheet is read as a text table."""

import io

import pandas as pd

from phiq.core.errors import InputError
from phiq.logs.formats.format import Container, LogFile, parsing

MAX_BYTES = 64 << 20


def _recognises(file: LogFile) -> bool:
    return file.data.startswith(b"PK\x03\x04") and (file.suffix == ".xlsx" or b"xl/workbook.xml" in file.data)


def _as_csv(file: LogFile) -> bytes:
    if len(file.data) > MAX_BYTES:
        raise InputError(f"{file.path}: over the limit of {MAX_BYTES >> 20} MiB for a workbook; save it as CSV")
    with parsing(file, "an .xlsx workbook", "save it again, or as CSV"):
        sheets = pd.read_excel(io.BytesIO(file.data), sheet_name=None, header=None, dtype=object, engine="openpyxl")
        fullest = max(sheets.values(), key=lambda sheet: sheet.count().sum())
    return fullest.replace("\n", " ", regex=True).to_csv(header=False, index=False, lineterminator="\n").encode()


XLSX = Container("Excel .xlsx", (".xlsx",), _recognises, _as_csv)
