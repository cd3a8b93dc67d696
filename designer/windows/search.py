"""Choosing features by what each gains for its price, with their thresholds and scores."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.designer.classes.scores import ClassFitter, log_chances, multinomial_risk, one_hot
from phiq.designer.classes.thresholds import DAMPING, ROUGH
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.scores import Model
from phiq.designer.windows.prices import Prices

SHORTLIST, COARSE_ATOMS = 24, 8  # the SHORTLIST features that gain most on coarse quantiles have their best cuts sought
RIDGE = 1.0
LEAST_GAIN = 0.01  # the share of the objective that a new feature must gain
SETTLED = 0.07  # a loss per row of a tenth of a coin toss's; below it, another sensor is not worth having
THRIFT, SECOND_THRIFT = 0.05, 0.2
TIGHT = 0.85  # a design that spends less than this share of its budget was not limited by it


class FeatureSearch:
    """An additive model that gains and loses whole features."""

    def __init__(self, sample: Sample, levels: int, prices: Prices, ridge: float, least_gain: float) -> None:
        self.sample, self.levels, self.prices, self.ridge, self.least_gain = sample, levels, prices, ridge, least_gain
        self._masses = sample.class_masses(np.arange(len(sample)), len(sample))
        self._atoms, count = max(32, 2 * levels), len(sample.channels)
        self._cuts, self._atom = _atoms(sample, self._atoms)
        coarse = self._atom.T // (self._atoms // COARSE_ATOMS) + np.arange(count) * COARSE_ATOMS
        self._by_coarse = one_hot(coarse, count * COARSE_ATOMS).astype(np.float32).T
        self._take(Model())

    def _take(self, model: Model) -> None:
        """Refit the model's scores, and make it the search's present model."""
        self.model = ClassFitter(self.sample, model.quantizers).newton(self.ridge, model, ROUGH)
        self._scores = self.model.score(self.sample.codes)
        steps = sum(float(np.sum(np.diff(t, axis=0) ** 2)) for scope, t in self.model.tables.items() if scope)
        self.objective = multinomial_risk(self._scores, self.sample) + self.ridge / 2 * steps

    def fill(self, thrift: float = THRIFT, barred: Collection[int] = ()) -> None:
        """Add features for as long as one fits, and gains enough."""
        while True:
            before = self.model, self._scores, self.objective
            if not self._add(thrift, barred):
                return
            if self.least_gain and self.objective > before[2] * (1 - self.least_gain) and before[0].quantizers:
                self.model, self._scores, self.objective = before
                return

    def exchange(self, sources: Sequence[Hashable]) -> None:
        """Try doing without each chosen feature, since under a tight budget the first choices crowd out the rest.

        `sources` says of each feature what it is made from. That cost is shared, and is only saved if they all go.
        """
        if np.all(self.prices.total(self.model.quantizers)[:, :2] < TIGHT * self.prices.limits[:2]):
            return
        for source in dict.fromkeys(sources[c] for c in self.model.quantizers):
            self._try_without([c for c, own in enumerate(sources) if own == source], SECOND_THRIFT)
        for channel in list(self.model.quantizers):
            self._try_without([channel], THRIFT)

    def fill_every_device(self) -> None:
        """Add its best feature to each device that has none."""
        for device in self.prices.devices:
            if self.model.quantizers.keys().isdisjoint(device):
                self.least_gain = 0
                self._add(THRIFT, set(self.sample.channels) - set(device))

    def _try_without(self, channels: Collection[int], thrift: float) -> None:
        before = self.model, self._scores, self.objective
        self._take(Model({c: q for c, q in self.model.quantizers.items() if c not in channels}, self.model.tables))
        self.fill(thrift, channels)
        if self.objective > before[2] * (1 - ROUGH):
            self.model, self._scores, self.objective = before

    def _add(self, thrift: float, barred: Collection[int]) -> bool:
        """Add the feature that gains most for its price. False if none fits the budget or has a useful cut."""
        prices, atoms = self.prices.of_adding(self.model.quantizers, thrift), self._atoms
        prices[list(barred)] = np.inf
        if self.least_gain and self.objective < SETTLED * self.sample.weight.sum():
            prices[self.prices.need_another_input(self.model.quantizers)] = np.inf
        if np.isinf(prices).all():
            return False
        chances = np.exp(log_chances(self._scores))
        weighted = self.sample.weight[:, None] * chances
        rows = np.hstack([self._masses - weighted, weighted * (1 - chances)]).astype(np.float32)
        some = np.flatnonzero(np.isfinite(prices))
        if len(some) > SHORTLIST:
            rough = _gain((self._by_coarse @ rows).reshape(len(prices), COARSE_ATOMS, -1)).sum(axis=1) / prices
            some = np.argsort(-rough, kind="stable")[:SHORTLIST]
        by_atom = one_hot(self._atom[some].T + np.arange(len(some)) * atoms, len(some) * atoms).T
        edges, gains = _best_edges((by_atom @ rows).reshape(len(some), atoms, -1), self.levels - 1)
        best = int(np.argmax(gains / prices[some]))
        channel = int(some[best])
        cuts = np.unique(self._cuts[channel, edges[best]])
        if not len(cuts := cuts[cuts <= self.sample.codes[:, channel].max()]) or np.isinf(prices[channel]):
            return False
        self._take(Model({**self.model.quantizers, channel: ArrayQuantizer.of(cuts)}, self.model.tables))
        return True


def _atoms(sample: Sample, atoms: int) -> tuple[Ints, Ints]:
    """Return each feature's cuts at class-balanced quantiles, each in the middle of its gap, and each row's atom."""
    balanced = sample.weight / np.bincount(sample.classes, sample.weight)[sample.classes.astype(np.int64)]
    cuts, atom = np.empty((len(sample.channels), atoms - 1), np.int64), np.empty(sample.codes.shape[::-1], np.int64)
    for c, values in enumerate(sample.codes.T):
        order = np.argsort(values.astype(np.uint16), kind="stable")
        ranked, share = values[order], np.cumsum(balanced[order])
        below = ranked[np.searchsorted(share, share[-1] * np.arange(1, atoms) / atoms)]
        ends = np.searchsorted(ranked, below, side="right")
        cuts[c] = (below + np.maximum(ranked.take(ends, mode="clip"), below + 1) + 1) // 2
        atom[c, order] = np.bincount(ends, minlength=len(ranked) + 1).cumsum()[:-1]
    return cuts, atom


def _gain(sums: Floats) -> Floats:
    """Return twice a Newton step's gain in a cell. `sums` has each class's residual, then the Hessian's diagonal."""
    residual, hessian = sums[..., : sums.shape[-1] // 2], sums[..., sums.shape[-1] // 2 :]
    return np.asarray(np.einsum("...k,...k", residual, residual / (hessian + DAMPING)))


def _best_edges(sums: Floats, most: int) -> tuple[Bools, Floats]:
    """Choose up to `most` cuts of each feature greedily. Return a mask of those cuts, and each feature's gain."""
    below, atoms = np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))), sums.shape[1]
    places, rows = np.arange(atoms + 1), np.arange(len(sums))
    edge, gains = np.tile((places == 0) | (places == atoms), (len(sums), 1)), np.zeros(len(sums))
    for _ in range(most):
        low = below[rows[:, None], np.maximum.accumulate(np.where(edge, places, 0), axis=1)]
        high = below[rows[:, None], np.minimum.accumulate(np.where(edge, places, atoms)[:, ::-1], axis=1)[:, ::-1]]
        left, right, whole = _gain(np.stack([below - low, high - below, high - low]))
        more = np.where(edge | (left == 0) | (right == 0), -np.inf, left + right - whole)
        best = more.argmax(axis=1)
        edge[rows, best] |= (found := np.isfinite(more[rows, best]))
        gains += np.where(found, more[rows, best], 0)
    return edge[:, 1:-1], gains
