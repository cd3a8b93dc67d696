"""Finds thresholds that many classes share: exactly for one channel, and by adding and moving them for several."""

import numpy as np
from scipy.special import xlogy

from phiq.core.arrays import Floats
from phiq.designer.classes.scores import BIAS, ClassFitter, ClassModel, log_chances, one_hot
from phiq.designer.losses.builtin import TINY
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.partition import cut_by_cell_risk, cut_in_order
from phiq.designer.search.quantizers import ZOOM_ATOMS, coarse_to_fine
from phiq.designer.search.scores import Model

NEW_CHANNEL = 0.5  # the price of using another sensor, in thresholds
DAMPING = 5.0  # added to the Hessian, in rows. Without it, a few confident errors promise more gain than there is
SHORT_LOG = 1000  # rows
ROUGH = 3e-3  # the tolerance of fits that are only compared


def class_share(own: Floats, others: Floats) -> Floats:
    """Return one class's term of a cell's least multinomial risk."""
    return np.asarray(-xlogy(own, own / (own + others + TINY)))


def best_alone(sample: Sample, channel: int, levels: int, most: int) -> ArrayQuantizer:
    """Return a channel's best quantizer with at most `levels` intervals. It is exact for up to `most` codes."""

    def step(atoms: Atoms) -> ArrayQuantizer:
        masses = sample.class_masses(atoms.index, len(atoms))
        return atoms.quantizer(
            cut_by_cell_risk(masses, masses.sum(axis=1, keepdims=True) - masses, class_share, levels)
        )

    return coarse_to_fine(sample, channel, most, step)


class ClassSearch:
    """An additive model that gains and moves thresholds, and every row's scores under it."""

    def __init__(self, sample: Sample, options: SearchOptions, ridge: float, start: Model) -> None:
        self.sample, self.options, self.ridge = sample, options, ridge
        self.quantizers, self.tables = dict(start.quantizers), dict(start.tables)
        self._masses = sample.class_masses(np.arange(len(sample)), len(sample))
        self.atoms = [sample.atoms(c, max(ZOOM_ATOMS, 2 * options.levels[c])) for c in sample.channels]
        self._width = max(map(len, self.atoms))
        places = np.stack([atoms.index + c * self._width for c, atoms in enumerate(self.atoms)], axis=1)
        self._by_atom = one_hot(places, len(self.atoms) * self._width).T
        self._row = min(sample.weight.sum() / SHORT_LOG, 1)  # a short log needs proportionally less evidence
        self.refit()

    @property
    def model(self) -> ClassModel:
        return ClassModel(dict(self.quantizers), dict(self.tables))

    @property
    def size(self) -> int:
        return sum(len(q.thresholds) for q in self.quantizers.values())

    def refit(self) -> None:
        self.tables = dict(ClassFitter(self.sample, self.quantizers).newton(self.ridge, self.model, ROUGH).tables)
        self._scores = self.model.score(self.sample.codes)

    def grow(self, size: int, least_gain: float) -> bool:
        """Grow to `size` thresholds, while the budget allows and each gains enough. False if none was added."""
        before = self.size
        for _ in range(size - before):
            if not self._add_threshold(least_gain):
                break
        if grown := self.size > before:
            self.refit()
            for channel in list(self.quantizers):
                self.shift(channel, self.atoms[channel])
            self.refit()
        return grown

    def shift(self, channel: int, atoms: Atoms) -> ArrayQuantizer:
        """Move a channel's thresholds to the best cuts among `atoms`, with all scores fixed."""
        table, others = self.tables[channel,], self._scores - self._own(channel)
        sums = np.exp(log_chances(others)) @ np.exp(table - table.max()).T
        totals = np.log(sums + TINY) * self.sample.weight[:, None]
        cost = np.stack([np.bincount(atoms.index, column, len(atoms)) for column in totals.T], axis=1)
        symbols = cut_in_order(cost - self.sample.class_masses(atoms.index, len(atoms)) @ table.T)
        if symbols[0] < symbols[-1]:
            self.quantizers[channel], self.tables[channel,] = atoms.quantizer(symbols), table[np.unique(symbols)]
            self._scores = others + self._own(channel)
        return self.quantizers[channel]

    def _own(self, channel: int) -> Floats:
        """Return each row's scores from the channel's table alone."""
        return self.tables[channel,].take(self.quantizers[channel](self.sample.codes[:, channel]), axis=0)

    def _prices(self) -> Floats:
        """Return each channel's price for one more threshold: higher for a new bit, and infinite if it is full."""
        levels, options = {c: q.levels for c, q in self.quantizers.items()}, self.options
        prices, budgeted = np.full(len(self.atoms), np.inf), options.budgeted
        for c in self.sample.channels:
            now = levels.get(c, 1)
            if now < options.levels[c] and (not budgeted or options.affords({**levels, c: now + 1})):
                prices[c] = 1 + NEW_CHANNEL * (now == 1) + (budgeted and now.bit_count() == 1)
        return prices

    def _add_threshold(self, least_gain: float) -> bool:
        """Split the interval where a Newton step gains most for its price. False if no split gains enough."""
        chances = np.exp(log_chances(self._scores))
        weighted, width = self.sample.weight[:, None] * chances, self._width
        sums = self._by_atom @ np.hstack([self._masses - weighted, weighted * (1 - chances)])
        below = np.zeros((len(self.atoms), width + 1, sums.shape[1]))
        below[:, 1:] = sums.reshape(len(self.atoms), width, -1).cumsum(axis=1)
        places = np.arange(width + 1)
        edge = (places == 0) | (places >= np.array([[len(atoms)] for atoms in self.atoms]))
        for c, q in self.quantizers.items():
            edge[c, np.searchsorted(self.atoms[c].cuts, q.thresholds) + 1] = True
        rows = np.arange(len(self.atoms))[:, None]
        low = below[rows, np.maximum.accumulate(np.where(edge, places, 0), axis=1)]
        high = below[rows, np.minimum.accumulate(np.where(edge, places, width)[:, ::-1], axis=1)[:, ::-1]]
        residual, hessian = np.split(np.stack([below - low, high - below, high - low]), 2, axis=-1)
        steps = residual / (hessian + DAMPING * self._row)
        left, right, whole = np.einsum("...k,...k", residual, steps)
        gains = np.where(edge, 0, left + right - whole) / self._prices()[:, None]
        channel, place = divmod(int(gains.argmax()), width + 1)
        if gains[channel, place] <= least_gain * self._row + 1e-6:
            return False
        self._split(channel, int(self.atoms[channel].cuts[place - 1]), steps[:2, channel, place])
        return True

    def _split(self, channel: int, threshold: int, steps: Floats) -> None:
        if channel not in self.quantizers:
            self.quantizers[channel] = ArrayQuantizer.of(np.empty(0, np.int64))
            self.tables[channel,] = np.zeros((1, len(self.tables[BIAS])))
        others, old, table = self._scores - self._own(channel), self.quantizers[channel], self.tables[channel,]
        at = int(np.searchsorted(old.thresholds, threshold))
        self.quantizers[channel] = ArrayQuantizer.of(np.insert(old.thresholds, at, threshold))
        self.tables[channel,] = np.vstack([table[:at], table[at] + steps.clip(-2, 2), table[at + 1 :]])
        self._scores = others + self._own(channel)
