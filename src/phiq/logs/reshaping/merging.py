"""Merges the streams of one recording into one sheet, with a row for each sample of the fastest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import GAP
from phiq.core.words import key
from phiq.logs.cells import is_reading
from phiq.logs.columns import named_as_bookkeeping
from phiq.logs.reshaping.holding import JITTER, LONGEST_HOLD, REGULAR
from phiq.logs.sheet import Column, Sheet
from phiq.logs.timing.clock import filled, names_a_time

SLOWER = 1.25  # a stream is slow if its period is over this many times the fastest stream's


class Stream(NamedTuple):
    name: str
    prefixed: bool
    """Whether the stream's name goes before its columns' names, because another stream has the same columns."""
    sheet: Sheet


def own_columns(sheet: Sheet) -> list[Column]:
    """The columns that are not a time, a counter or an ID."""
    others = (column for column in sheet.columns if column not in sheet.time_columns)
    return [column for column in others if not named_as_bookkeeping(column.name) and not names_a_time(column.name)]


def _times(sheet: Sheet) -> Floats:
    """Return each row's time, with gaps filled, and with rows that share one tick of a coarse clock spread over it."""
    times = pd.Series(filled(sheet.times))
    if sheet.period_ms and (times.diff() == 0).mean() > 0.1:
        times += times.groupby(times).cumcount() * sheet.period_ms / 1000
    return np.asarray(times, np.float64)


def _usual_step(times: Floats) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else np.inf


def _is_slow(times: Floats, fastest: float) -> bool:
    steps, usual = np.diff(times), _usual_step(times)
    if not len(steps) or usual <= SLOWER * fastest:
        return False
    return bool(np.mean(np.abs(steps - usual) <= JITTER * usual) >= REGULAR)


def _reading_rows(own: Floats, times: Floats, gap_starts: Floats) -> Ints:
    """Return the row of a sensor's stream that gives the reading at each of `times`, or -1.

    `own` has the stream's times. `gap_starts` has, for each of `times`, when the recording before it ended.
    """
    step, fastest = _usual_step(own), _usual_step(times)
    if step <= SLOWER * fastest:
        rows = np.searchsorted((own[1:] + own[:-1]) / 2, times)
        reach = np.where((times < own[0]) | (times > own[-1]), 1, LONGEST_HOLD) * step
    else:
        rows = np.searchsorted(own, times + fastest / 2, "right") - 1
        usual = np.quantile(np.diff(own), 0.9) if len(own) > 1 else np.inf
        reach = np.full(len(times), LONGEST_HOLD * step if _is_slow(own, fastest) else GAP * usual)
    return np.where((np.abs(times - own[rows]) <= reach) & (own[rows] > gap_starts), rows, -1)


def _is_text(column: Column) -> bool:
    """Whether a column holds text. A label column does, even if its labels are numbers."""
    if column.is_numeric:
        return False
    cells = column.sample()
    return isinstance(column.cells.dtype, pd.CategoricalDtype) or 2 * sum(map(is_reading, cells)) < len(cells)


def _lead(path: str, sheets: Sequence[Sheet]) -> Sheet:
    """Return the fastest stream, or the first of several that are about as fast. No stream's clock may restart."""
    steps = []
    for sheet in sheets:
        steps.append(_usual_step(times := _times(sheet)))
        if np.any(np.diff(times) < -GAP * steps[-1]):
            raise InputError(f"{sheet.path}: its clock restarts, so it cannot be joined to {path}; split it there")
    return next(sheet for sheet, step in zip(sheets, steps, strict=True) if step <= 1.05 * min(steps))


def _check_zones(lead: Sheet, other: Sheet) -> None:
    """Refuse a stream that both begins and ends the same hours from `lead`: its clock is in another time zone."""
    if not (lead.dated and other.period_ms):
        return
    shifts, slack = _times(other)[[0, -1]] - _times(lead)[[0, -1]], max(2 * other.period_ms / 1000, 60)
    hours = round(shifts[0] / 1800) / 2
    if slack <= 600 and 1 <= abs(hours) <= 14 and np.all(np.abs(shifts - 3600 * hours) <= slack):
        raise InputError(
            f"{other.path} begins and ends {abs(hours):g} h {'after' if hours > 0 else 'before'} "
            f"{lead.path}, so their clocks seem to be in different time zones; write the zone after each "
            "time, as in 10:15:00+01:00. If the clocks do agree, cut both files to the time that they share"
        )


def _at_rows_of(lead: Sheet, sheet: Sheet) -> Iterator[Column]:
    """Yield each of a sheet's own columns, as it stands at the rows of the `lead` stream."""
    _check_zones(lead, sheet)
    own, times = _times(sheet), _times(lead)
    gap_starts = np.r_[-np.inf, times[np.flatnonzero(lead.starts)[1:] - 1]][np.cumsum(lead.starts) - 1]
    states = np.searchsorted(own, times, "right") - 1  # a label stands until it changes
    readings = _reading_rows(own, times, gap_starts)
    slow_ms = sheet.period_ms if _is_slow(own, _usual_step(times)) else None
    for column in own_columns(sheet):
        if _is_text(column):  # row -1 picks the empty cell that is appended here and below
            index, cells = column.texts()
            picked = pd.Series(np.array([*cells, None], object)[np.append(index, -1)[states]], dtype=object)
            yield replace(lead.new_column(column.name, picked), period_ms=column.period_ms)
        else:
            moved = lead.new_column(column.name, np.append(column.numbers, np.nan)[readings], column.unit)
            yield replace(moved, period_ms=column.period_ms or slow_ms)


def merged(path: str, streams: Sequence[Stream]) -> Sheet:
    """Merge the streams by time into one sheet, with the rows of the fastest, which alone keeps its times and counters.

    Every stream must have a clock, unless it is the only one. Streams with one name fill the same columns.
    """
    lead = _lead(path, [each.sheet for each in streams]) if len(streams) > 1 else streams[0].sheet
    columns: dict[str, Column] = {}
    for name, prefixed, sheet in streams:
        own = {column.name for column in own_columns(sheet)}
        clashing = {column.name for column in own_columns(sheet) if prefixed and not _is_text(column)}
        for column in sheet.columns if sheet is lead else _at_rows_of(lead, sheet):
            new = replace(column, cells=column.cells.reset_index(drop=True))
            if column.name in clashing:
                new.name = f"{name}.{column.name}"
            old = columns.setdefault(key(new.name), new)
            if old.stated_unit != new.stated_unit and column.name in own:
                unit = new.stated_unit or "no unit"
                raise InputError(f"{sheet.path}: {old.name} is in {unit}, unlike in the files beside it")
            if sheet is lead:
                old.fill(new.cells)
            elif old is not new and not isinstance(old.cells.dtype, pd.CategoricalDtype):  # the lead's label wins
                old.fill(new.cells.combine_first(old.cells))
            old.period_ms = new.period_ms or old.period_ms
    return replace(
        lead,
        path=path,
        columns=list(columns.values()),
        notes=[note for each in streams for note in each.sheet.notes],
        clock=lead.clock and replace(lead.clock, columns=tuple(columns[key(each.name)] for each in lead.time_columns)),
        streams=tuple((each.name, each.sheet.path) for each in streams),
    )
