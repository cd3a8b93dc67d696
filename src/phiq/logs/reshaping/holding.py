"""Fills the gaps in a slow sensor's column with its last reading, as a node would hold it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Ints
from phiq.core.words import key
from phiq.logs.sheet import Column, Sheet
from phiq.logs.timing.recordings import period_ms

LONGEST_HOLD = 2.5  # the longest hold, in the sensor's own periods, so that one reading may be lost
FEWEST_STEPS = 4  # the fewest steps between readings that show them to be regular
REGULAR = 0.85  # the share of steps that must be near the usual one
JITTER = 0.2


def _regular_step(steps: Ints) -> float | None:
    """Return the usual number of rows from one reading to the next, or None if the steps are irregular or few."""
    if len(steps) < FEWEST_STEPS:
        return None
    usual = float(steps[steps <= 1.5 * np.median(steps)].mean())
    return usual if np.mean(np.abs(steps - usual) < max(JITTER * usual, 1)) >= REGULAR else None


def _last_rows(present: Bools) -> Ints:
    """For each row, the last one up to it that is `present`, or -1."""
    return np.maximum.accumulate(np.where(present, np.arange(len(present)), -1))


def _gaps(sheets: Sequence[Sheet], labels: Collection[str]) -> Iterator[tuple[Sheet, Column, Bools, Ints]]:
    """Yield each column that may need holding, a mask of its filled rows, and the steps between those in recordings."""
    for sheet in (sheet for sheet in sheets if not sheet.rate_hz):
        skipped = {*sheet.named(labels), *sheet.time_columns}
        for column in sheet.columns:
            empty = np.asarray(pd.isna(column.cells.array))
            if column.carried and empty.any():
                present = ~empty
            elif column not in skipped and 3 * empty.sum() >= len(sheet):
                present = ~np.isnan(column.numbers)
            else:
                continue
            within = np.diff(_recordings(sheet)[present]) == 0
            yield sheet, column, present, np.diff(np.flatnonzero(present))[within]


def _recordings(sheet: Sheet) -> Ints:
    return np.cumsum(sheet.starts, dtype=np.int64)


def hold_slow_sensors(sheets: Sequence[Sheet], labels: Collection[str]) -> None:
    """Hold each slow sensor between its readings. A file too short to show a sensor's period uses all the files'."""
    gaps, by_name = list(_gaps(sheets, labels)), defaultdict(list)
    for _, column, _, steps in gaps:
        by_name[key(column.name)].append(steps)
    pooled = {name: _regular_step(np.concatenate(steps)) for name, steps in by_name.items()}
    for sheet, column, present, steps in gaps:
        step = _regular_step(steps) if len(steps) >= FEWEST_STEPS else pooled[key(column.name)]
        last, cells = _last_rows(present), column.cells
        if step and step >= 1.5 and not np.isnan(column.numbers).all() and column not in sheet.named(labels):
            last[last < _last_rows(sheet.starts)] = -1
            # A sensor that never repeats a reading may be written only when it changes.
            if not column.carried or (cells[present] == cells[present].shift()).any():
                last[np.arange(len(sheet)) - last > LONGEST_HOLD * step] = -1
            if sheet.period_ms:
                column.period_ms = _own_period(sheet, present) or float(f"{step * sheet.period_ms:.3g}")
        elif not column.carried:
            continue
        column.fill(pd.Series(cells.to_numpy()[last]).where(last >= 0))


def _own_period(sheet: Sheet, present: Bools) -> float | None:
    """Return a sensor's period in ms from the times of its readings, or None if the clock is too coarse for that."""
    times = sheet.times[present]
    return period_ms(times, _recordings(sheet)[present]) if np.all(np.diff(times) != 0) else None
