"""Merges the streams of one recording into one sheet, with a row for each sample of the fastest."""

from collections.abc import Sequence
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
from phiq.logs.sheet import Sheet
from phiq.logs.timing.clock import Clock, names_a_time
from phiq.logs.timing.recordings import TimedSheet

SLOWER = 1.25  # a stream is slow if its period is over this many times the fastest stream's


class Stream(NamedTuple):
    name: str
    prefixed: bool
    """Whether the stream's name goes before its columns' names, because another stream has the same columns."""
    timed: TimedSheet


def own_columns(each: TimedSheet) -> list[int]:
    """The columns that are not a time, a counter or an ID."""
    clock = each.clock.places if each.clock else ()
    return [
        place
        for place, name in enumerate(each.sheet.names)
        if place not in clock and not named_as_bookkeeping(name) and not names_a_time(name)
    ]


def _times(each: TimedSheet) -> Floats:
    """Return each row's time, with gaps filled, and with rows that share one tick of a coarse clock spread over it."""
    assert each.clock
    times = pd.Series(each.clock.times).ffill().bfill()
    if each.period_ms and (times.diff() == 0).mean() > 0.1:
        times += times.groupby(times).cumcount() * each.period_ms / 1000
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


def _is_text(sheet: Sheet, place: int) -> bool:
    """Whether a column holds text. A label column does, even if its labels are numbers."""
    if place in sheet.numeric:
        return False
    cells = sheet.sample(place)
    return isinstance(sheet.frame[place].dtype, pd.CategoricalDtype) or 2 * sum(map(is_reading, cells)) < len(cells)


def _at(sheet: Sheet, place: int, rows: Ints) -> tuple["pd.Series[float] | pd.Series[str]", str]:
    """Return a column's cells in `rows`, where -1 gives an empty cell, and the column's unit."""
    if _is_text(sheet, place):
        index, cells = sheet.texts(place)
        return pd.Series(np.array([*cells, None], object)[np.append(index, -1)[rows]], dtype=object), ""
    return pd.Series(np.append(sheet.numbers(place), np.nan)[rows]), sheet.unit(place)


def _lead(streams: Sequence[Stream]) -> Stream:
    """Return the fastest stream, or the first of several that are about as fast."""
    steps = [_usual_step(_times(each.timed)) for each in streams]
    return next(each for each, step in zip(streams, steps, strict=True) if step <= 1.05 * min(steps))


def _check_zones(lead: TimedSheet, other: TimedSheet) -> None:
    """Refuse a stream that both begins and ends the same hours from `lead`: its clock is in another time zone."""
    if not (lead.clock and lead.clock.dated and other.period_ms) or other is lead:
        return
    shifts, slack = _times(other)[[0, -1]] - _times(lead)[[0, -1]], max(2 * other.period_ms / 1000, 60)
    hours = round(shifts[0] / 1800) / 2
    if slack <= 600 and 1 <= abs(hours) <= 14 and np.all(np.abs(shifts - 3600 * hours) <= slack):
        raise InputError(
            f"{other.sheet.path} begins and ends {abs(hours):g} h {'after' if hours > 0 else 'before'} "
            f"{lead.sheet.path}, so their clocks seem to be in different time zones; write the zone after each "
            "time, as in 10:15:00+01:00. If the clocks do agree, cut both files to the time that they share"
        )


def merged(path: str, streams: Sequence[Stream]) -> TimedSheet:
    """Merge the streams by time into one sheet, with the rows of the fastest.

    Every stream must have a clock, unless it is the only one. Streams with one name fill the same columns.
    """
    lead = (_lead(streams) if len(streams) > 1 else streams[0]).timed
    times = _times(lead) if len(streams) > 1 else np.zeros(len(lead.starts))
    gap_starts = np.r_[-np.inf, times[np.flatnonzero(lead.starts)[1:] - 1]][np.cumsum(lead.starts) - 1]
    columns, units, spelt, periods = {}, dict[str, str](), dict[str, str](), dict[str, float]()
    for stream, prefixed, each in streams:
        sheet, places = each.sheet, own_columns(each)
        own = times if each is lead else _times(each)
        if len(streams) > 1 and np.any(np.diff(own) < -GAP * _usual_step(own)):
            raise InputError(f"{sheet.path}: its clock restarts, so it cannot be joined to {path}; split it there")
        _check_zones(lead, each)
        states = np.searchsorted(own, times, "right") - 1  # a label stands until it changes
        readings = states if each is lead else _reading_rows(own, times, gap_starts)
        slow = each is not lead and each.period_ms and _is_slow(own, _usual_step(times))
        for place in range(len(sheet.names)) if each is lead else places:
            given, text = sheet.names[place], _is_text(sheet, place)
            name = f"{stream}.{given}" if prefixed and place in places and not text else given
            name = spelt.setdefault(key(name), name)
            if each is lead:
                cells, unit = sheet.frame[place].reset_index(drop=True), sheet.units[place]
            else:
                cells, unit = _at(sheet, place, states if text else readings)
            if each is lead or name not in columns:
                columns[name] = cells
            elif not isinstance(columns[name].dtype, pd.CategoricalDtype):  # the lead's label wins
                columns[name] = cells.combine_first(columns[name])
            if units.setdefault(name, unit) != unit and place in places:
                raise InputError(f"{sheet.path}: {name} is in {unit or 'no unit'}, unlike in the files beside it")
            if period := each.own_periods_ms.get(given) or (slow and not text and each.period_ms):
                periods[name] = period
    names = tuple(columns)
    sheet = replace(
        lead.sheet,
        path=path,
        names=names,
        units=tuple(units.values()),
        frame=pd.DataFrame(dict(enumerate(columns.values()))),
        notes=tuple(note for each in streams for note in each.timed.sheet.notes),
    )
    clock = lead.clock
    if type(clock) is Clock:
        clock = replace(clock, places=tuple(names.index(spelt[key(lead.sheet.names[p])]) for p in clock.places))
    files = tuple((each.name, each.timed.sheet.path) for each in streams)
    return TimedSheet(sheet, clock, lead.starts, periods, files)
