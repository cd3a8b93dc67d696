"""Brings recordings at different rates to one. It is always a lower one, since no filter restores what was lost."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log, run_starts
from phiq.core.model.setup import same_period
from phiq.core.words import count, rate
from phiq.logs.rates.filtering import at_lower_rates
from phiq.logs.rates.sampling import thinned
from phiq.logs.timing.recordings import TIMED_ROWS, is_steady, period_ms

MOST_SLOWER = 20  # times; beyond that, a clock was more likely misread
LOST_ROW = 1.6  # periods from one row to the next
FINEST = 500  # the largest denominator in a ratio of rates
MOST_DECIMALS = 9


def _recordings(log: Log) -> list[slice]:
    starts = run_starts(log.recordings, log.recordings).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(log.recordings)], strict=True)]


def _period(log: Log, rows: slice) -> float:
    """Return a recording's period, which is its file's unless its own times clearly show another."""
    assert log.period_ms
    if not (usual := log.file_periods_ms.get(log.paths[log.recordings[rows.start]])):
        return log.period_ms
    if log.times is None or len(times := log.times[rows]) < TIMED_ROWS:
        return usual
    if same_period(1000 * (times[-1] - times[0]) / (len(times) - 1), usual):
        return usual
    own = period_ms(times, log.recordings[rows])
    return own if own and not same_period(own, usual) and is_steady(times, own) else usual


def at_one_rate(log: Log, filtered: bool, period: float | None = None) -> Log:
    """Resample every recording to `period`, or to the slowest one's period if that is longer or none is given.

    A window's signal is `filtered`, so that nothing aliases. A rule sees single readings, so those are only picked.
    """
    if not (log.period_ms and log.paths):
        return log
    spans = _recordings(log)
    periods = [_period(log, rows) for rows in spans]
    slowest, fastest = max(periods), min(periods)
    if period is None and slowest > MOST_SLOWER * fastest:
        slow, fast = (log.place(spans[periods.index(each)].start) for each in (slowest, fastest))
        raise InputError(
            f"{fast} is at {rate(fastest)}, but {slow} is at {rate(slowest)}, which is too far apart to bring to one "
            "rate; check the unit of their times, or leave one out"
        )
    target = period if period and (period > slowest or same_period(slowest, period)) else slowest
    steps = [1.0 if same_period(own, target) else target / own for own in periods]
    if max(steps) == 1:
        return log
    others = sorted({own for own, step in zip(periods, steps, strict=True) if step > 1})
    note = (
        f"{'filtered' if filtered else 'thinned'} {count(sum(step > 1 for step in steps), 'recording')} "
        f"from {' or '.join(map(rate, others[:4]))} to {rate(target)}, "
        f"the {'slowest recording' if target != period else 'design'}'s rate"
    )
    if filtered:
        resampled = _filtered(log, spans, periods, steps)
    else:
        resampled = thinned(log, np.repeat(steps, [rows.stop - rows.start for rows in spans]))[0]
    return replace(
        resampled, period_ms=target, file_periods_ms={}, resampled_from_ms=tuple(others), notes=(*log.notes, note)
    )


def _slots(log: Log, rows: slice, period: float) -> Ints:
    """Return each row's index in an unbroken run of samples, skipping indices where rows were lost or left out."""
    if log.times is None or not is_steady(log.times[rows], period):
        return np.arange(rows.stop - rows.start)
    steps = np.nan_to_num(np.diff(log.times[rows]) * 1000 / period, nan=1)
    return np.asarray(np.r_[0, np.cumsum(np.where(steps > LOST_ROW, np.rint(steps), 1))], np.int64)


class _Plan(NamedTuple):
    """How one recording is resampled."""

    rows: slice
    ratio: Fraction
    """The number of old samples for each new one."""
    slots: Ints
    kept: Ints
    """The new samples that do not fall where rows were lost."""
    nearest: Ints
    """The old row nearest to each kept sample, counting from the recording's first."""


def _plan(log: Log, rows: slice, period: float, step: float) -> _Plan:
    ratio, slots = Fraction(step).limit_denominator(FINEST), _slots(log, rows, period)
    places = np.arange(slots[-1] * ratio.denominator // ratio.numerator + 1) * float(ratio)
    nearest = np.searchsorted((slots[1:] + slots[:-1]) / 2, places)
    kept = np.flatnonzero(np.abs(slots[nearest] - places) <= 0.5)
    return _Plan(rows, ratio, slots, kept, nearest[kept])


def _unbroken(readings: Floats, plan: _Plan) -> Floats:
    """Return a recording's readings, with the missing ones interpolated linearly."""
    known = ~np.isnan(own := readings[plan.rows])
    return np.interp(np.arange(plan.slots[-1] + 1), plan.slots[known], own[known]) if known.any() else own[:0]


def _channel(readings: Floats, picked: Floats, plans: list[_Plan]) -> Floats:
    """Filter and resample one channel. `picked` has its nearest old readings, which a two-valued channel keeps."""
    known = readings[~np.isnan(readings)]
    if len(np.unique(known)) <= 2:  # a switch has no states between its two
        return picked
    signals = at_lower_rates([_unbroken(readings, plan) for plan in plans], [plan.ratio for plan in plans])
    parts = [
        signal[plan.kept] if len(signal) else readings[plan.rows][plan.nearest]
        for signal, plan in zip(signals, plans, strict=True)
    ]
    return np.where(np.isnan(picked), np.nan, rounded_like(np.concatenate(parts).clip(known.min(), known.max()), known))


def rounded_like(new: Floats, readings: Floats) -> Floats:
    """Round computed readings to the decimals that the sensor gives, so that ADC codes stay whole."""
    alike = (k for k in range(MOST_DECIMALS) if np.array_equal(readings.round(k), readings, equal_nan=True))
    return new if (decimals := next(alike, None)) is None else new.round(decimals)


def _filtered(log: Log, spans: list[slice], periods: list[float], steps: list[float]) -> Log:
    """Filter and resample a log. Each new row has the label and the line of the nearest old one."""
    plans = [_plan(log, *each) for each in zip(spans, periods, steps, strict=True)]
    picked = log.rows(np.concatenate([plan.rows.start + plan.nearest for plan in plans]))
    table = picked.readings.copy(order="F")
    for k, name in enumerate(log.names):
        if name not in log.own_periods_ms:
            table[:, k] = _channel(log.readings[:, k], table[:, k], plans)
    if picked.times is None:
        return replace(picked, readings=table)
    shifts = [
        (plan.kept * float(plan.ratio) - plan.slots[plan.nearest]) * period / 1000
        for plan, period in zip(plans, periods, strict=True)
    ]
    return replace(picked, readings=table, times=picked.times + np.concatenate(shifts))
