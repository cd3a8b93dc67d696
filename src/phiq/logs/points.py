"""Reads tables of calibration points. A row has a channel, a reference, and its code if that was read beforehand."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.calibration import Run
from phiq.core.words import listing
from phiq.logs.formats.known import read_sheets

logger = logging.getLogger(__name__)

MOST_ROWS = 1_000_000


class Row(NamedTuple):
    channel: str
    reference: float
    code: float | None = None
    time: str | None = None


def is_record(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".json"


def rows_of(run: Run, checks: bool = False) -> list[Row]:
    """Return a row for each code of a run's points, or of its `checks`. In format 1, rows take the run's date."""
    date = run.date if getattr(run, "format", None) == 1 else None
    return [
        Row(each.name, point.reference, code, point.time or date)
        for each in run.channels
        for point in (each.checks if checks else each.points)
        for code in point.codes
    ]


def read_points(path: StrPath) -> list[Row]:
    [sheet] = read_sheets([path], ["reference", "code"], ["channel"])
    channel, reference, code = map(sheet.find, Row._fields[:3])
    if not (channel and reference):
        raise InputError(f"{path}: it needs the columns channel and reference, and has {listing(sheet.names)}")
    if len(sheet) > MOST_ROWS:
        raise InputError(f"{path}: over the limit of {MOST_ROWS:,} rows; keep fewer samples of each point")
    for note in sheet.notes:
        logger.warning(note)
    index, names = channel.texts()
    columns = [column.numbers for column in (reference, code) if column]
    if len(gaps := np.flatnonzero(np.isnan(columns).any(axis=0))):
        raise InputError(f"{path}, line {sheet.lines[gaps[0]]}: a reference or code is not a number; correct it")
    return [Row(names[k], *numbers) for k, numbers in zip(index, np.transpose(columns).tolist(), strict=True)]
