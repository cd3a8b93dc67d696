"""Chooses features for an anomaly design, which has no faults to choose them by.

It takes repeatable features: those whose value in a window is predicted by the most similar windows of other
recordings, and lasts into the next window.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from phiq.core.arrays import Floats, Ints
from phiq.core.model.windows.features import Ratio, Statistic, WindowFeature
from phiq.core.reference.windowing import Segments
from phiq.designer.search.prices import CHANNELS, CYCLES, RAM, Prices
from phiq.designer.windows.pool import in_decibels

MOST_WINDOWS, NEIGHBOURS = 800, 5
MOST_MEANS = 3  # a tilt or an offset is a fault too, but more means would drown out the waveform's shape
# Under a cycle budget, this many mean steps come first, or nothing chosen would respond to high frequencies.
MOST_STEPS = 3
LASTING = 0.5  # the correlation with the next window at which a feature has its full worth
LEAST_WORTH = 0.1  # the worth of a feature that is all noise; at full worth, an idle input would crowd out the others
USUAL_CYCLES = 1000  # a feature that takes this many cycles a sample must be twice as good, even with no budget
OVERSPEND_PENALTY = 0.2  # weighs how far a feature takes more than an even share of what is left of the budget
LONG_TAIL = 3  # the 99th percentile of the distance from the median over the 75th; a Gaussian has 2.2
RIDGE = 0.1  # so that what little is left of a feature, once others are chosen, does not count as new


def on_offer(features: Sequence[WindowFeature]) -> list[WindowFeature]:
    """Return each input's mean, and sizes and their ratios in decibels, in which a mode is about Gaussian."""
    signals = [each.statistics[0].signals[0] for each in features]
    plain = [each for each, signal in zip(features, signals, strict=True) if signal.stride == 1 and not signal.fine]
    means = [f for f in plain if isinstance(f, Statistic) and f.kind == "mean" and f.signals[0].every == 1]
    return [*means, *in_decibels(plain), *(each for each in plain if isinstance(each, Ratio))]


def steadiest(features: Sequence[WindowFeature], values: Ints, cut: Segments, prices: Prices) -> list[WindowFeature]:
    """Greedily choose the features that repeat best for their price. `values` has a row for each window of `cut`."""
    is_mean = np.array([isinstance(each, Statistic) for each in features])
    ranks = pd.DataFrame(values).rank().to_numpy()
    left = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
    predicted, chosen = left[_neighbours(left[:, ~is_mean], cut)].mean(axis=1), list[int]()
    worth = (_lasting(left, cut) / LASTING).clip(LEAST_WORTH, 1)
    means = min(MOST_MEANS, int(is_mean.sum()), int(prices.limits[CHANNELS]) // 8)
    steps = [k for k, each in enumerate(features) if _is_full_rate_step(each)] if prices.limits[CYCLES] < np.inf else []
    if steps:
        # A few windows that lie far out in one feature set the threshold, and a budget leaves too few to outweigh it.
        usual, far = np.quantile(np.abs(values - np.median(values, axis=0)), (0.75, 0.99), axis=0)
        worth *= (far <= LONG_TAIL * usual) | is_mean | np.isin(np.arange(len(features)), steps)
    while np.isfinite(price := _price(prices, chosen)).any():
        repeats = np.sum(left * predicted, axis=0).clip(min=1e-9) / (np.sum(left**2, axis=0) + RIDGE * len(left))
        gains = repeats * worth / price
        # After the first few shapes come the means, so that a tight budget has some of each.
        wants_mean = len(chosen) >= MOST_MEANS and is_mean[chosen].sum() < means and np.isfinite(price[is_mean]).any()
        if len(chosen) < MOST_STEPS and gains[steps].any():
            gains *= np.isin(np.arange(len(gains)), steps)
        if not (gains := gains * (is_mean == wants_mean)).any():
            break
        chosen.append(int(gains.argmax()))
        if not wants_mean:
            along = left[:, chosen[-1]] / (np.linalg.norm(left[:, chosen[-1]]) + 1e-9)
            left[:, ~is_mean] -= np.outer(along, along @ left[:, ~is_mean])
            predicted[:, ~is_mean] -= np.outer(along, along @ predicted[:, ~is_mean])
    return [features[k] for k in sorted(chosen or [int(_price(prices, []).argmin())])]


def _price(prices: Prices, chosen: Sequence[int]) -> Floats:
    """Return each feature's price: 1 if it costs next to nothing, and infinite if it is chosen or over the budget."""
    more, left = prices.added(chosen), prices.limits - prices.total(chosen)
    shares = (more / np.maximum(left, 1e-9) * left[:, [CHANNELS]])[:, [CYCLES, RAM]]
    price = 1 + more[:, CYCLES] / USUAL_CYCLES + OVERSPEND_PENALTY * np.maximum(shares - 1, 0).sum(axis=1)
    return np.where(np.any(more > left, axis=1) | (more[:, CHANNELS] == 0), np.inf, price)


def _is_full_rate_step(feature: WindowFeature) -> bool:
    alone = isinstance(feature, Ratio) and not feature.under
    return alone and (own := feature.statistics[0]).kind == "steps" and own.signals[0].every == 1


def _lasting(ranks: Floats, cut: Segments) -> Floats:
    """Return each feature's correlation with itself in the recording's next window that shares no sample."""
    later = np.searchsorted(cut.starts, cut.starts + cut.length).clip(max=len(cut) - 1)
    apart = (cut.firsts[later] == cut.firsts) & (cut.starts[later] >= cut.starts + cut.length)
    products: Floats = np.sum(ranks[apart] * ranks[later[apart]], axis=0)
    return products / max(int(apart.sum()), 1)


def _neighbours(rows: Floats, cut: Segments) -> Ints:
    """Return each window's nearest neighbours, preferring other recordings, then windows that do not overlap it."""
    distances = np.sum(rows**2, axis=1) - 2 * rows @ rows.T
    together, overlapping = cut.firsts[:, None] == cut.firsts, np.abs(cut.starts[:, None] - cut.starts) < cut.length
    distances += (np.ptp(distances) + 1) * together * (1 + overlapping)
    return np.argsort(distances, axis=1, kind="stable")[:, :NEIGHBOURS]
