"""Merges the streams of one recording into one sheet, with a row for each sample of the fastest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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
from phiq.logs.timing.clock import Clock, filled, names_a_time
from phiq.logs.timing.recordings import TimedSheet

SLOWER = 1.25  # a stream is slow if its period is over this many times the fastest stream's


class Stream(NamedTuple):
    name: str
    prefixed: bool
    """Whether the stream's name goes before its columns' names, because another stream has the same columns."""
    timed: TimedSheet


def own_columns(each: TimedSheet) -> list[int]:
    """The columns that are not a time, a counter or an ID."""
    return [
        place
        for place, name in enumerate(each.sheet.names)
        if place not in each.time_columns and not named_as_bookkeeping(name) and not names_a_time(name)
    ]


def _times(each: TimedSheet) -> Floats:
    """Return each row's time, with gaps filled, and with rows that share one tick of a coarse clock spread over it."""
    assert each.clock
    times = pd.Series(filled(each.clock.times))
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


def _lead(streams: Sequence[Stream]) -> Stream:
    """Return the fastest stream, or the first of several that are about as fast."""
    steps = [_usual_step(_times(each.timed)) for each in streams]
    return next(each for each, step in zip(streams, steps, strict=True) if step <= 1.05 * min(steps))


def _check_zones(lead: TimedSheet, other: TimedSheet) -> None:
    """Refuse a stream that both begins and ends the same hours from `lead`: its clock is in another time zone."""
    if not (lead.dated and other.period_ms):
        return
    shifts, slack = _times(other)[[0, -1]] - _times(lead)[[0, -1]], max(2 * other.period_ms / 1000, 60)
    hours = round(shifts[0] / 1800) / 2
    if slack <= 600 and 1 <= abs(hours) <= 14 and np.all(np.abs(shifts - 3600 * hours) <= slack):
        raise InputError(
            f"{other.sheet.path} begins and ends {abs(hours):g} h {'after' if hours > 0 else 'before'} "
            f"{lead.sheet.path}, so their clocks seem to be in different time zones; write the zone after each "
            "time, as in 10:15:00+01:00. If the clocks do agree, cut both files to the time that they share"
        )


class _Column(NamedTuple):
    name: str
    cells: "pd.Series[Any]"
    unit: str
    period_ms: float | None
    is_own: bool = True
    """False for a time, a counter or an ID."""


def _columns(stream: Stream, lead: TimedSheet) -> Iterator[_Column]:
    """Yield a stream's columns at the rows of the `lead` stream, which alone keeps its times and counters."""
    each, sheet, places = stream.timed, stream.timed.sheet, own_columns(stream.timed)
    if each is not lead:
        _check_zones(lead, each)
        own, times = _times(each), _times(lead)
        gap_starts = np.r_[-np.inf, times[np.flatnonzero(lead.starts)[1:] - 1]][np.cumsum(lead.starts) - 1]
        states = np.searchsorted(own, times, "right") - 1  # a label stands until it changes
        readings = _reading_rows(own, times, gap_starts)
        slow_ms = each.period_ms if _is_slow(own, _usual_step(times)) else None
    for place in range(len(sheet.names)) if each is lead else places:
        given, text = sheet.names[place], _is_text(sheet, place)
        name = f"{stream.name}.{given}" if stream.prefixed and place in places and not text else given
        period = each.own_periods_ms.get(given)
        if each is lead:
            yield _Column(name, sheet.frame[place].reset_index(drop=True), sheet.units[place], period, place in places)
        elif text:  # row -1 picks the empty cell that is appended here and below
            index, cells = sheet.texts(place)
            picked = np.array([*cells, None], object)[np.append(index, -1)[states]]
            yield _Column(name, pd.Series(picked, dtype=object), "", period)
        else:
            picked = np.append(sheet.numbers(place), np.nan)[readings]
            yield _Column(name, pd.Series(picked), sheet.unit(place), period or slow_ms)


def _check_rising(path: str, streams: Sequence[Stream]) -> None:
    for _, _, each in streams:
        if np.any(np.diff(times := _times(each)) < -GAP * _usual_step(times)):
            raise InputError(f"{each.sheet.path}: its clock restarts, so it cannot be joined to {path}; split it there")


def merged(path: str, streams: Sequence[Stream]) -> TimedSheet:
    """Merge the streams by time into one sheet, with the rows of the fastest.

    Every stream must have a clock, unless it is the only one. Streams with one name fill the same columns.
    """
    lead = streams[0].timed
    if len(streams) > 1:
        lead = _lead(streams).timed
        _check_rising(path, streams)
    columns, units, spelt, periods = {}, dict[str, str](), dict[str, str](), dict[str, float]()
    for stream in streams:
        for given, cells, unit, period, is_own in _columns(stream, lead):
            name = spelt.setdefault(key(given), given)
            if stream.timed is lead or name not in columns:
                columns[name] = cells
            elif not isinstance(columns[name].dtype, pd.CategoricalDtype):  # the lead's label wins
                columns[name] = cells.combine_first(columns[name])
            if units.setdefault(name, unit) != unit and is_own:
                file = stream.timed.sheet.path
                raise InputError(f"{file}: {name} is in {unit or 'no unit'}, unlike in the files beside it")
            if period:
                periods[name] = period
    names, frame = tuple(columns), pd.DataFrame(dict(enumerate(columns.values())))
    notes = tuple(note for each in streams for note in each.timed.sheet.notes)
    sheet = replace(lead.sheet, path=path, names=names, units=tuple(units.values()), frame=frame, notes=notes)
    clock = lead.clock
    if type(clock) is Clock:
        clock = replace(clock, places=tuple(names.index(spelt[key(lead.sheet.names[p])]) for p in clock.places))
    files = tuple((each.name, each.timed.sheet.path) for each in streams)
    return TimedSheet(sheet, clock, lead.starts, periods, files)
