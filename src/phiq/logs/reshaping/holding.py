"""Fills the gaps in a slow sensor's column with its last reading, as a node would hold it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Ints
from phiq.core.words import key
from phiq.logs.sheet import Sheet
from phiq.logs.timing.recordings import TimedSheet, period_ms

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


def _columns_with_gaps(each: TimedSheet, labels: Collection[str]) -> dict[int, Bools]:
    """Return the columns that may need holding, each with a mask of the rows in which it has a cell."""
    sheet = each.sheet
    if sheet.rate_hz:
        return {}
    skipped = {*sheet.places(labels), *each.time_columns}
    found = {}
    for place, name in enumerate(sheet.names):
        if name in sheet.carried:
            if not (present := sheet.frame[place].notna().to_numpy()).all():
                found[place] = present
        elif place not in skipped and _often_empty(sheet, place):
            found[place] = ~np.isnan(sheet.numbers(place))
    return found


def _often_empty(sheet: Sheet, place: int) -> bool:
    if place in sheet.numeric:
        return bool(3 * np.count_nonzero(np.isnan(sheet.numeric[place])) >= len(sheet.lines))
    return bool(3 * sheet.frame[place].isna().sum() >= len(sheet.lines))


def _steps(present: Bools, starts: Bools) -> Ints:
    """Return the number of rows from each reading to the next, within recordings."""
    rows = np.flatnonzero(present)
    return np.compress(np.diff(np.cumsum(starts)[rows]) == 0, np.diff(rows))


def with_slow_sensors_held(timed: Sequence[TimedSheet], labels: Collection[str]) -> list[TimedSheet]:
    """Hold each slow sensor between its readings. A file too short to show a sensor's period uses all the files'."""
    with_gaps = [_columns_with_gaps(each, labels) for each in timed]
    steps = [
        {p: _steps(rows, each.starts) for p, rows in own.items()} for each, own in zip(timed, with_gaps, strict=True)
    ]
    by_name = defaultdict(list)
    for each, own in zip(timed, steps, strict=True):
        for place in own:
            by_name[key(each.sheet.names[place])].append(own[place])
    pooled = {name: _regular_step(np.concatenate(found)) for name, found in by_name.items()}
    held = []
    for each, columns, own in zip(timed, with_gaps, steps, strict=True):
        usual = {
            place: _regular_step(found) if len(found) >= FEWEST_STEPS else pooled[key(each.sheet.names[place])]
            for place, found in own.items()
        }
        held.append(_held(each, columns, usual, labels) if columns else each)
    return held


def _own_period(each: TimedSheet, present: Bools) -> float | None:
    """Return a sensor's period in ms from the times of its readings, or None if the clock is too coarse for that."""
    assert each.clock
    times = each.clock.times[present]
    return period_ms(times, np.cumsum(each.starts, dtype=np.int64)[present]) if np.all(np.diff(times) != 0) else None


def _held(
    each: TimedSheet, columns: dict[int, Bools], steps: dict[int, float | None], labels: Collection[str]
) -> TimedSheet:
    """Fill the gaps in `columns`, which are masks of the rows with a cell. `steps` has each one's period in rows."""
    sheet, periods = each.sheet, dict(each.own_periods_ms)
    held, rows, labelled = {}, np.arange(len(sheet.lines)), sheet.places(labels)
    for place, present in columns.items():
        name, last, step = sheet.names[place], _last_rows(present), steps[place]
        cells = sheet.frame[place]
        if step and step >= 1.5 and not np.isnan(sheet.numbers(place)).all() and place not in labelled:
            last[last < _last_rows(each.starts)] = -1
            # A sensor that never repeats a reading may be written only when it changes.
            if name not in sheet.carried or (cells[present] == cells[present].shift()).any():
                last[rows - last > LONGEST_HOLD * step] = -1
            if each.period_ms:
                periods[name] = _own_period(each, present) or float(f"{step * each.period_ms:.3g}")
        elif name not in sheet.carried:
            continue
        held[place] = pd.Series(cells.to_numpy()[last]).where(last >= 0)
    return replace(each, sheet=sheet.with_columns(held), own_periods_ms=periods)
