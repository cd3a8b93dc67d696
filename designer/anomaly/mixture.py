"""Normal running as a mixture of modes. Within a mode, the channels are independent and Gaussian."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from phiq.core.arrays import Floats, Ints

ROUNDS = 40
SETTLED = 2e-3  # a fit stops when the mean cost changes by fewer nats than this
FEWEST_ROWS, LEAST_SHARE = 8, 0.003  # the least size of a mode, so that a few stray rows do not become normal
APART = 3  # two modes are apart if their means differ by this many times the sum of their spreads


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture, with a row for each mode and a column for each channel. In data, NaN is no reading."""

    shares: Floats
    means: Floats
    spreads: Floats

    @cached_property
    def groups(self) -> Ints:
        """The group of each mode. Any two groups are separated by an empty stretch of some channel."""
        gaps = np.abs(self.means[:, None] - self.means) / (self.spreads[:, None] + self.spreads)
        return np.asarray(connected_components(np.all(gaps < APART, axis=2))[1], np.int64)

    def costs(self, rows: Floats) -> Floats:
        """Return minus the log of each row's density in each mode, weighted by the mode's share."""
        centre, precision = self.shares @ self.means, 0.5 / self.spreads**2
        means, (present, x) = self.means - centre, _present(rows - centre)
        constant = means**2 * precision + np.log(np.sqrt(2 * np.pi) * self.spreads)
        squares = x**2 @ precision.T - 2 * x @ (means * precision).T
        return np.asarray(squares + present @ constant.T - np.log(self.shares))

    def memberships(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return each row's probability of each mode, and its negative log density under the whole mixture."""
        least = (costs := self.costs(rows)).min(axis=1, keepdims=True)
        total = (odds := np.exp(least - costs)).sum(axis=1, keepdims=True)
        return odds / total, (least - np.log(total))[:, 0]

    def deviations(self, rows: Floats) -> Floats:
        """Return each reading's distance from its row's likeliest mode, in that mode's standard deviations."""
        mode = self.costs(rows).argmin(axis=1)
        return np.asarray((rows - self.means[mode]) / self.spreads[mode])

    def widened(self, factors: Floats) -> Self:
        return replace(self, spreads=self.spreads * factors)


def _present(rows: Floats) -> tuple[Floats, Floats]:
    """Return a 0/1 mask of the readings that are present, and the readings with 0 in place of NaN."""
    missing = np.isnan(rows)
    return 1.0 - missing, np.where(missing, 0, rows)


def least_spreads(rows: Floats, narrowest: float) -> Floats:
    """Return the floor on a mode's spread in each channel: its rounding error, or `narrowest` of its spread."""
    steps = [np.diff(np.unique(column[~np.isnan(column)])) for column in rows.T]
    rounding = np.array([each.min() if len(each) else 1 for each in steps]) / np.sqrt(12)
    return np.asarray(np.fmax(rounding, narrowest * np.ma.masked_invalid(rows).std(axis=0).filled(0)))


def fit_mixture(rows: Floats, modes: int, least: Floats, ridge: float = 0) -> Mixture:
    """Fit at most `modes` modes by expectation-maximisation. `least` is each channel's least spread.

    `ridge` is a number of rows with the whole log's spread that each mode counts beside its own.
    """
    present, x = _present(rows)
    counts = present.sum(axis=0).clip(min=1)
    centre = x.sum(axis=0) / counts
    x = (x - centre) * present
    whole = np.maximum(np.sqrt((x**2).sum(axis=0) / counts), least)
    member, last = _divided(x / whole, modes), np.inf
    for _ in range(ROUNDS):
        sizes = member.sum(axis=0)
        member = member[:, sizes >= min(max(FEWEST_ROWS, LEAST_SHARE * len(rows)), sizes.max())]
        seen = member.T @ present
        means = member.T @ x / seen.clip(min=1e-9)
        variances = (member.T @ x**2 - seen * means**2 + ridge * whole**2) / (seen - 1 + ridge).clip(min=1)
        spreads = np.where(seen < 2, whole, np.sqrt(np.maximum(variances, least**2)))
        mixture = Mixture(member.sum(axis=0) / member.sum(), means + centre, spreads)
        member, costs = mixture.memberships(rows)
        if abs(last - (last := costs.mean())) < SETTLED:
            break
    return mixture


def _divided(x: Floats, modes: int) -> Floats:
    """Return one-hot starting memberships, by always cutting in two the cluster that gains most by it.

    Random starts would end in different modes, and so in designs that disagree on later logs.
    """
    cuts = [_best_cut(x, np.arange(len(x)))]
    while len(cuts) < modes and cuts[best := int(np.argmax([gain for gain, _ in cuts]))][0] > 1e-6:
        cuts += [_best_cut(x, half) for half in cuts.pop(best)[1]]
    return np.transpose([np.bincount(np.concatenate(halves), minlength=len(x)) for _, halves in cuts]).astype(float)


def _best_cut(x: Floats, own: Ints) -> tuple[float, list[Ints]]:
    """Cut the rows `own` across their principal axis. Return the fall in their sum of squares, and the two halves."""
    centred = x[own] - x[own].mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, below = np.argsort(along), np.arange(1, len(own) + 1)
    gains = np.cumsum(along[order]) ** 2 * len(own) / (below * (len(own) - below)).clip(min=1)
    return float(gains.max()), np.split(own[order], [gains.argmax() + 1])
