"""Parquet tables. Columns keep their types, and a pandas index is a column if it has a name or holds times."""

import re

import pandas as pd

from phiq.core.errors import InputError
from phiq.logs.cells import name_and_unit
from phiq.logs.formats.arrays import sheet_of
from phiq.logs.formats.format import Format, LogFile, Request, check_unpacked_size, parsing
from phiq.logs.sheet import Sheet

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def _read(file: LogFile, _: Request) -> Sheet:
    import pyarrow as arrow
    from pyarrow import parquet

    with parsing(file, "Parquet"):
        source = parquet.ParquetFile(arrow.BufferReader(file.data))
        check_unpacked_size(file, 4 * source.metadata.num_rows * source.metadata.num_columns)
        table = source.read(use_threads=False).flatten()
        columns, units = {}, []
        for field, cells in zip(table.schema, table.columns, strict=True):
            if arrow.types.is_nested(field.type):
                raise InputError(f"{file.path}: column {field.name} is nested; save one reading in each cell")
            column = (cells.cast(arrow.float64()) if arrow.types.is_decimal(field.type) else cells).to_pandas()
            name, stated = field.name, field.metadata or {}
            unit = stated.get(b"unit", stated.get(b"units", b"")).decode()
            if _UNNAMED_INDEX.fullmatch(name):
                if column.dtype.kind not in "Mm":
                    continue
                name = "time"
            if column.dtype.kind == "m":
                column, unit = column / pd.Timedelta(seconds=1), "s"
            if name in columns:
                raise InputError(f"{file.path}: two columns are called {name}; rename one")
            columns[name] = column
            units.append(unit or name_and_unit(name.strip())[1])
    return sheet_of(file.path, columns, units)


def _recognises(file: LogFile) -> bool:
    """Whether the file is Parquet. A CSV header may begin PAR1 too, so a Thrift field or the footer must follow."""
    return file.data.startswith(b"PAR1\x15") or (file.data.startswith(b"PAR1") and file.data.endswith(b"\0PAR1"))


PARQUET = Format("Parquet", (".parquet", ".pq"), _recognises, _read)
