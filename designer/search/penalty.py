"""The penalty on a model's scores, for a ridge of 1. It is a quadratic form.

A channel's own scores are held near a straight line in its readings, and a joint table's near 0.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.search.model import Model, whole

LONE = 1.0  # the weight on an own score that has no neighbours
WHOLE = 4  # a joint table over whole symbols has many entries for its rows, so it is held nearer 0
USUAL_TABLES = 10  # so many joint tables double the weight on each one's scores, since they share the work


class Penalty:
    def __init__(self, model: Model, starts: Ints, columns: Mapping[int, Ints], weight: Floats) -> None:
        """`starts` has each table's first entry. `columns` and `weight` describe the rows that are fitted."""
        entries, own, prior = starts[-1], starts[1 : len(model.quantizers) + 2], model.prior
        self._slope = prior.slope
        self._ridges = np.full((entries, 1), prior.joint * (1 + len(model.joint) / USUAL_TABLES))
        self._ridges[0], self._ridges[1 : own[-1]] = 0, LONE
        for scope, start, end in zip(model.joint, starts[len(own) :], starts[len(own) + 1 :], strict=False):
            if model.origins is None and all(axis.thresholds is None for axis in scope):
                self._ridges[start:end] *= WHOLE
        self._steps, self._rises = np.zeros((2, entries - 1, 1))
        for start, (channel, quantizer) in zip(own, sorted(model.quantizers.items()), strict=False):
            levels = quantizer.levels - (model.missing is not None)
            if levels > 1 and not quantizer.shares_symbols:  # only then are neighbouring symbols neighbouring readings
                shares = np.zeros(quantizer.levels)
                for entry, part in model.lookups(whole(channel), columns, len(weight)):
                    shares += np.bincount(entry, weight if part is None else weight * part, len(shares))
                self._ridges[start : start + levels] = prior.level / levels
                self._steps[start : start + levels - 1] = prior.step * levels
                self._rises[start : start + levels - 1, 0] = _rises(_middles(model, channel, levels), shares[:levels])
        self._firsts = np.r_[0, own[1:-1]]
        self._owner = np.searchsorted(self._firsts, np.arange(entries - 1), "right") - 1
        self.diagonal = self._ridges + np.r_[self._steps, [[0]]] + np.r_[[[0]], self._steps]
        self._spreads = self._by_channel(self._steps * self._rises**2) + prior.slope

    def _by_channel(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._firsts) if len(values) else values

    def gradient(self, x: Floats) -> Floats:
        """Return the gradient of half the penalty, with each line at its best slope."""
        steps = x[1:] - x[:-1]
        slopes = self._by_channel(self._steps * self._rises * steps) / self._spreads
        gradient, bends = self._ridges * x, self._steps * (steps - self._rises * slopes[self._owner])
        gradient[1:] += bends
        gradient[:-1] -= bends
        return gradient

    def conic(self, cp: Any, x: Any) -> Any:
        """Return the penalty in cvxpy's atoms, with the slopes as further variables."""
        penalty = cp.sum_squares(cp.multiply(np.sqrt(self._ridges), x))
        if not len(self._steps):
            return penalty
        slopes = cp.Variable((len(self._firsts), x.shape[1]))
        bends = x[1:] - x[:-1] - cp.multiply(self._rises, slopes[self._owner])
        return penalty + cp.sum_squares(cp.multiply(np.sqrt(self._steps), bends)) + self._slope * cp.sum_squares(slopes)


def _middles(model: Model, channel: int, levels: int) -> Floats:
    """Return the code that each of a channel's scores stands for: its breakpoint, or the middle of its interval."""
    if model.origins is not None:
        return model.breakpoints(channel).astype(np.float64)
    if levels < 3:  # one threshold says nothing of a slope
        return np.zeros(levels)
    thresholds = model.quantizers[channel].thresholds[: levels - 1]
    edges = np.concatenate([[2 * thresholds[0] - thresholds[1]], thresholds, [2 * thresholds[-1] - thresholds[-2]]])
    return np.asarray((edges[1:] + edges[:-1]) / 2)


def _rises(middles: Floats, shares: Floats) -> Floats:
    """Return the distances between `middles`, in standard deviations of the readings."""
    shares = (shares + 1e-9) / (shares + 1e-9).sum()
    spread = float(shares @ (middles - shares @ middles) ** 2) ** 0.5
    return np.asarray((middles[1:] - middles[:-1]) / max(spread, 1e-3 * float(middles[-1] - middles[0]), 1e-9))
