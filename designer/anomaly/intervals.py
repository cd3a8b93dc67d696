"""Chooses a channel's intervals for an anomaly design, and computes how unlikely each is under each mode.

A mode is taken as logistic here, with the mean and spread that were fitted. Its cost then grows with the distance and
not with its square, so one stray reading in a normal row does not outweigh a fault that moves many channels.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logsumexp

from phiq.core.arrays import Floats, Ints
from phiq.core.model.inputs import Scale
from phiq.designer.anomaly.mixture import Mixture
from phiq.designer.search.exact import Risk, best_runs

ATOMS = 96
LOGISTIC_SPREAD = np.pi / np.sqrt(3)  # the standard deviation of the standard logistic distribution


def _standard(mixture: Mixture, channel: int, codes: ArrayLike) -> Floats:
    """Return the codes on the standard logistic's scale, with a column for each mode."""
    return np.asarray(
        np.subtract.outer(codes, mixture.means[:, channel]) * LOGISTIC_SPREAD / mixture.spreads[:, channel]
    )


def guarded_range(codes: Floats, fold: Ints, scale: Scale, least_margin: float) -> tuple[int, int]:
    """Return the range low <= code < high that may be normal. The guard intervals lie beyond it.

    It is the range seen, widened by as much as any one fold went beyond all the others.
    """
    seen = [own for k in range(fold.max() + 1) if len(own := codes[(fold == k) & ~np.isnan(codes)])]
    if not seen:
        return scale.low, scale.high + 1
    lows, highs = np.sort([own.min() for own in seen]), np.sort([own.max() for own in seen])
    least = (highs[-1] - lows[0]) * max(least_margin, 2 / np.sqrt(len(codes)))  # a short log shows less of its tails
    low, high = lows[0] - max(np.ptp(lows[:2]), least), highs[-1] + max(np.ptp(highs[-2:]), least)
    # A reading of any size saturates at the end of the scale, so that code is guarded unless it was seen.
    return int(max(np.ceil(low), min(scale.low + 1, lows[0]))), int(min(high // 1, max(scale.high - 1, highs[-1]))) + 1


def best_edges(mixture: Mixture, channel: int, low: int, high: int, intervals: int, risk: Risk) -> Ints:
    """Return the edges of at most `intervals` intervals that best tell each mode from readings uniform on low..high.

    They minimise the `risk`, which is a sum over intervals, so dynamic programming is exact on the atoms.
    """
    means, spreads = mixture.means[:, channel, None], mixture.spreads[:, channel, None]
    near = np.r_[(means + 0.5 + spreads * np.linspace(-5, 5, 41)).ravel(), np.linspace(low, high, 33)]
    edges = np.unique(np.rint(near).clip(low, high)).astype(np.int64)
    edges = edges[np.unique(np.linspace(0, len(edges) - 1, ATOMS).round().astype(int))]
    normal = np.diff(expit(_standard(mixture, channel, edges - 0.5)), axis=0) * mixture.shares
    even = np.outer(np.diff(edges) / (high - low), mixture.shares)
    runs = best_runs(np.array([normal, even]), risk, intervals)
    return np.asarray(edges[np.r_[0, np.flatnonzero(np.diff(runs)) + 1, -1]])


def interval_costs(mixture: Mixture, channel: int, edges: Ints) -> Floats:
    """Return minus the log of the mean density, with a row for each interval and a column for each mode."""
    z = _standard(mixture, channel, edges - 0.5)
    # This form of expit(high) - expit(low) keeps its precision in both tails.
    masses = log_expit(z[1:]) + log_expit(-z[:-1]) + np.log(-np.expm1(z[:-1] - z[1:]))
    return np.asarray(np.log(np.diff(edges))[:, None] - masses)


def tail_costs(mixture: Mixture, channel: int, edges: Ints) -> Floats:
    """Return minus the log of the probability of a reading beyond each interval's middle, in each mode's group."""
    z = _standard(mixture, channel, (edges[1:] + edges[:-1] - 1) / 2)
    shares = (mixture.groups[:, None] == mixture.groups) * mixture.shares
    tails = logsumexp(log_expit([z, -z])[:, :, None], axis=3, b=shares / shares.sum(axis=1, keepdims=True))
    return np.asarray(-np.log(2) - tails.min(axis=0))


def with_quiet_interval(edges: Ints, codes: Floats, most_sent: float) -> tuple[Ints, range]:
    """Merge the narrowest run of intervals that leaves at most `most_sent` of the `codes` outside, or else all.

    Returns the new edges, and the codes of the merged interval.
    """
    below = np.searchsorted(np.sort(codes), edges) / len(codes)
    widths = np.where(below - below[:, None] >= 1 - most_sent, edges - edges[:, None], np.inf)
    first, last = divmod(int(widths.argmin()), len(edges)) if np.isfinite(widths).any() else (0, len(edges) - 1)
    return np.r_[edges[: first + 1], edges[last:]], range(edges[first], edges[last])
