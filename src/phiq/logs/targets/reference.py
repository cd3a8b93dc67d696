"""Joins a reference instrument's file to a log by time. Each of its readings stands for an interval of the log."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_shifted
from phiq.core.log import NO_CLASS, Log, ReferenceLines
from phiq.core.words import count, date, duration
from phiq.logs.quantities import match_names
from phiq.logs.rates.resampling import rounded_like
from phiq.logs.targets.column import Target, missing_note, target_column
from phiq.logs.targets.lag import Intervals, LagTrials
from phiq.logs.timed import read_timed


@dataclass(frozen=True)
class Reference:
    path: str
    name: str
    unit: str
    intervals: Intervals
    """Its readings, by its own clock."""
    lines: Ints
    dated: bool
    shift: float | None
    """The seconds that the user adds to its times, if any."""
    notes: tuple[str, ...]
    is_the_log: bool
    """Whether it is one of the logs, in which the target is a slow column."""
    averaged: bool


def read_reference(target: Target, logs: Collection[str]) -> Reference:
    assert target.reference
    path, shift = parse_shifted(target.reference)
    sheets = read_timed([path], (), (), [target.name])
    match_names(sheets, [target.name])
    name, values = target_column(sheets, target)
    notes: tuple[str, ...] = ()
    if not (is_the_log := os.path.realpath(sheets[0].path) in map(os.path.realpath, logs)):
        notes = (*(note for sheet in sheets for note in sheet.notes), *missing_note(path, name, values, timed=False))
    if untimed := [sheet.path for sheet in sheets if not sheet.is_timed]:
        raise _no_time(untimed[0])
    times = np.concatenate([sheet.times for sheet in sheets])
    lines = np.concatenate([np.asarray(sheet.lines) for sheet in sheets])
    by_time = pd.DataFrame({"reading": values.readings, "line": lines}, times).dropna().groupby(level=0)
    readings, lines = by_time["reading"].mean(), by_time["line"].first().to_numpy()  # in time order, and each time once
    if len(readings) < 2:
        raise InputError(f"{path}: it has too few readings of {name} to show its interval; record it for longer")
    intervals = Intervals.around(readings.index.to_numpy(), np.asarray(readings, np.float64))
    return Reference(
        path, name, values.unit, intervals, lines, sheets[0].dated, shift, notes, is_the_log, target.averaged
    )


def _no_time(path: str) -> InputError:
    return InputError(
        f"{path}: no column is a time, and --reference joins by time; add one, with a name such as time (s), "
        "or put the target in the log itself"
    )


def with_reference(log: Log, reference: Reference | None) -> Log:
    """Give each row any reference's reading for its time. If so asked, each interval's rows become their mean."""
    if not reference:
        return log
    times, intervals = log.seconds, reference.intervals
    if np.isnan(times).all():
        raise _no_time(log.paths[0])
    trials = LagTrials(intervals, times, log.readings)
    shift = trials.best_stamp() if reference.shift is None else reference.shift
    interval = intervals.holding(times - shift)
    group = _groups(interval, log.recordings if log.subjects is None else log.subjects)
    if not (matched := group >= 0).any():
        raise _no_overlap(log, reference)
    size = (
        f"matched {len(np.unique(interval[matched])):,} of the {count(len(intervals.values), 'row')} of "
        f"{reference.path} with {matched.sum():,} of the log's {count(len(times), 'row')}, "
        f"in intervals of {duration(1000 * intervals.period)}"
    )
    if reference.shift is None:
        size += f" that {'end at' if shift < 0 else 'begin at' if shift else 'are centred on'} its times"
    held = replace(
        log,
        numbers=np.where(matched, intervals.values[interval], np.nan),
        target_unit=reference.unit,
        reference=ReferenceLines(reference.path, intervals.starts + shift, reference.lines),
        classes=np.where(matched, 0, NO_CLASS).astype(np.int8),
        notes=(*log.notes, *reference.notes, size, *_lag_note(trials, shift, reference.path)),
    )
    return _averaged(held, group, intervals.period) if reference.averaged else held


def _groups(interval: Ints, devices: Ints) -> Ints:
    """Number each device's rows in each interval, in the log's order. An interval that is under half full gets -1."""
    group, inside = np.full(len(interval), -1), interval >= 0
    if inside.any():
        own = pd.factorize(devices[inside].astype(np.int64) * (interval.max() + 1) + interval[inside])[0]
        sizes = np.bincount(own)
        full = 2 * sizes >= np.median(sizes)
        group[inside] = np.where(full, np.cumsum(full) - 1, -1)[own]
    return group


def _averaged(log: Log, group: Ints, period: float) -> Log:
    """Return a log with a row for each group: its mean readings, with the line and the time of its middle row."""
    rows = np.flatnonzero(group >= 0)
    rows, sizes = rows[np.argsort(group[rows], kind="stable")], np.bincount(group[rows])
    if sizes.max() == 1:
        return log
    means = pd.DataFrame(log.readings[rows]).groupby(group[rows]).mean().to_numpy()
    columns = [rounded_like(mean, own) for mean, own in zip(means.T, log.readings.T, strict=True)]
    return replace(
        log.rows(rows[np.cumsum(sizes) - sizes + sizes // 2]),
        readings=np.array(columns).T,
        period_ms=log.period_ms and 1000 * period,
        own_periods_ms={},
        file_periods_ms={},
        unaveraged=log,
    )


def _lag_note(trials: LagTrials, shift: float, path: str) -> list[str]:
    if not trials.can_tell(shift):
        return [f"too few rows match to tell whether {path} lags the log"]
    if not (better := trials.better_than(shift)):
        return ["no constant lag would fit clearly better"]
    lag, gain = better
    offset = f"{duration(1000 * abs(lag))} {'late' if lag < 0 else 'early'}"
    return [
        f"a constant lag would fit better, with about {gain:.0%} less error, as if {path} were {offset}; "
        f"to apply it, give --reference {path}@{lag:+.10g}s"
    ]


def _no_overlap(log: Log, reference: Reference) -> InputError:
    def span(times: Floats, dated: bool) -> str:
        ends = np.nanmin(times), np.nanmax(times)
        return " to ".join(date(each) if dated else f"{each:,.10g} s" for each in ends)

    own = reference.intervals.times + (reference.shift or 0)
    apart = np.nanmin(log.seconds) - reference.intervals.times[0]
    # Clocks that are hours apart most likely differ by whole hours, and the note on lag then finds the rest.
    shift = f"{round(apart / 3600):+d}h" if log.dated and reference.dated and abs(apart) > 3300 else f"{apart:+.0f}s"
    return InputError(
        f"{reference.path}: its times do not overlap the log's rows: it runs from {span(own, reference.dated)}, and "
        f"the log from {span(log.seconds, log.dated)}; give the reference for this log or, if only the clocks differ, "
        f"the time to add to the reference's, as in --reference {reference.path}@{shift}, which starts them together"
    )
