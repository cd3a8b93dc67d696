"""Finds the shift of a reference's clock at which the log's readings explain its readings best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phiq.core.arrays import Floats, Ints

MOST_READINGS, MOST_CHANNELS = 1000, 16
FEWEST_ROWS, ROWS_A_TERM = 12, 8
KEPT = 0.95  # the share of the errors that count, so that a few wild readings do not hide a lag
STEPS, HOURS = 24, 14  # lags are tried up to this many intervals either way, and in whole hours for a time zone
CLEARLY_LESS, AS_GOOD = 0.1, 0.03  # shares of the error


@dataclass(frozen=True)
class Intervals:
    """A reference's readings in time order, each with the interval that it stands for."""

    times: Floats
    values: Floats
    starts: Floats
    ends: Floats
    period: float

    @classmethod
    def around(cls, times: Floats, values: Floats) -> Self:
        """Centre an interval on each time. It reaches halfway to its neighbours, but not across a gap."""
        steps, period = np.diff(times), float(np.median(np.diff(times)))
        reach = np.r_[period, np.where(steps < 1.5 * period, steps, period), period] / 2
        early = 1e-4 * period  # so that rounding cannot put a row on a boundary into the interval before
        return cls(times, values, times - reach[:-1] - early, times + reach[1:] - early, period)

    def holding(self, times: Floats) -> Ints:
        """Return the interval that holds each time, or -1."""
        interval = np.searchsorted(self.starts, times, "right") - 1
        return np.where(times < self.ends[interval], interval, -1)


class LagTrials:
    """Fits a quick curve from the readings to the reference, with some seconds added to the reference's times."""

    def __init__(self, intervals: Intervals, times: Floats, readings: Floats) -> None:
        known = np.flatnonzero(np.isfinite(times))
        order = known[np.argsort(times[known], kind="stable")]
        self._times, self._period = times[order], intervals.period
        own = readings[order, :MOST_CHANNELS]
        own = own[:, ~np.isnan(own).all(axis=0)]
        self._totals = np.cumsum(np.pad(np.nan_to_num(own - np.nanmean(own, axis=0)), ((1, 0), (0, 0))), axis=0)
        reach = STEPS * intervals.period + 3600 * HOURS
        near = np.flatnonzero((intervals.ends > self._times[0] - reach) & (intervals.starts < self._times[-1] + reach))
        inside = np.sum((intervals.ends > self._times[0]) & (intervals.starts < self._times[-1]))
        some = near[:: inside // MOST_READINGS + 1]
        self._edges, self._values = np.array([intervals.starts[some], intervals.ends[some]]), intervals.values[some]

    def can_tell(self, shift: float) -> bool:
        return bool(np.count_nonzero(self._sizes(shift)) >= FEWEST_ROWS + self._totals.shape[1])

    def best_stamp(self) -> float:
        """Return the shift that suits the reference's times: 0 for the middle of its intervals, or else either end."""
        ratio, shift = min((self._ratio(each, 0), each) for each in (-self._period / 2, self._period / 2))
        return shift if self._is_clear(ratio, 0) else 0

    def better_than(self, shift: float) -> tuple[float, float] | None:
        """Return a shift that fits clearly better than `shift`, and the share of the error that it saves; or None."""
        steps = self._period * np.arange(-2 * STEPS, 2 * STEPS + 1) / 2
        coarse = self._best(shift + np.r_[steps, 3600.0 * np.arange(-HOURS, HOURS + 1)], shift)[0]
        lag, ratio = self._best(coarse + self._period * np.arange(-6, 7) / 12, shift, as_good=0)
        return (round(lag, 3), 1 - ratio) if self._is_clear(ratio, shift) else None

    def _is_clear(self, ratio: float, shift: float) -> bool:
        by_chance = 2 / np.sqrt(max(int(np.count_nonzero(self._sizes(shift))), 1))
        return bool(ratio < 1 - max(CLEARLY_LESS, by_chance))

    def _best(self, shifts: Floats, usual: float, as_good: float = AS_GOOD) -> tuple[float, float]:
        """Return the nearest of the best shifts, since a signal that repeats fits as well a whole cycle later."""
        ratios = np.array([self._ratio(each, usual) for each in shifts])
        best = np.argmin(np.where(ratios <= (1 + as_good) * ratios.min(), np.abs(shifts - usual), np.inf))
        return float(shifts[best]), float(ratios[best])

    def _sizes(self, shift: float) -> Ints:
        return np.diff(np.searchsorted(self._times, self._edges + shift), axis=0)[0]  # type: ignore[no-any-return]

    def _ratio(self, shift: float, usual: float) -> float:
        """Return the error with `shift` over that with `usual`, on the readings that both match. It is 1 if few do."""
        matched = self._sizes(usual) > 0
        both = np.flatnonzero(matched & (self._sizes(shift) > 0))
        if len(both) < max(FEWEST_ROWS + self._totals.shape[1], matched.sum() / 2):
            return 1
        least = 1e-6 * float(np.std(self._values[both])) + 1e-300  # any smaller error is only rounding
        return (self._error(shift, both) + least) / (self._error(usual, both) + least)

    def _error(self, shift: float, which: Ints) -> float:
        first, end = np.searchsorted(self._times, self._edges[:, which] + shift)
        means, values = (self._totals[end] - self._totals[first]) / (end - first)[:, None], self._values[which]
        means = (means - means.mean(axis=0)) / (means.std(axis=0) + 1e-300)
        degree = 3 if len(which) >= 3 * ROWS_A_TERM * means.shape[1] else 1
        terms = np.hstack([np.ones((len(which), 1)), *(means**power for power in range(1, degree + 1))])
        kept = np.arange(len(which))
        for _ in range(2):
            own = terms[kept]
            weights = np.linalg.solve(own.T @ own + 1e-9 * np.eye(own.shape[1]), own.T @ values[kept])
            errors = np.abs(values - terms @ weights)
            kept = np.argsort(errors)[: round(KEPT * len(which))]
        return float(np.sqrt(np.mean(errors[kept] ** 2)))
