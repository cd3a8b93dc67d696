"""One file's rows, with a column for each sensor, in the order of their time."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Bools
from phiq.core.files import StrPath
from phiq.core.logs.long import pivoted
from phiq.core.logs.readers import read_sheet
from phiq.core.logs.recordings import in_time_order, recording_starts
from phiq.core.logs.sheet import Sheet, find_column
from phiq.core.logs.times import Clock, find_clock

MOST_TOTALS = 6  # rows such as Mean and Max, at the foot of a spreadsheet


@dataclass(frozen=True)
class TimedSheet:
    sheet: Sheet
    clock: Clock | None
    starts: Bools
    """The rows that begin a recording."""


def read_timed(
    path: StrPath, channels: Collection[str], others: Collection[str], labels: Collection[str]
) -> TimedSheet:
    """It should have the columns `channels` and `others`. No channel or label is taken for the time."""

    def clock_of(sheet: Sheet) -> Clock | None:
        spared = [place for name in (*channels, *labels) if (place := find_column(sheet.names, name)) is not None]
        clock = find_clock(sheet, spared)
        return clock if clock and 2 * np.isfinite(clock.times).sum() > len(clock.times) else None

    sheet = read_sheet(path, [*channels, *others], labels)
    if wide := pivoted(sheet, clock := clock_of(sheet), channels, labels):
        sheet, clock = wide, clock_of(wide)
    if clock and 0 < (totals := int(np.argmax(np.isfinite(clock.times[::-1])))) <= MOST_TOTALS:
        notes = [f"{path}: left out the rows from line {sheet.lines[-totals]} on, which have no time, as totals"]
        sheet = replace(sheet.rows(np.arange(len(sheet.lines) - totals)), notes=(*sheet.notes, *notes))
        clock = replace(clock, times=clock.times[:-totals])
    if clock:
        order, fault = in_time_order(clock.times)
        if fault:
            sheet, clock = sheet.rows(order), replace(clock, times=clock.times[order])
        notes = [f"{path}: its rows are {fault}, and were put in the order of their time"] * bool(fault)
        sheet = replace(sheet, notes=(*sheet.notes, *clock.notes, *notes))
    return TimedSheet(sheet, clock, recording_starts(sheet, clock.times if clock else None))
