"""Coordinate descent for additive and pair tables: improves one channel's quantizer at a time, the rest fixed."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import combinations

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.partition import ScoredRuns, cut_in_order
from phiq.designer.search.quantizers import coarse_to_fine
from phiq.designer.search.scores import INTERACTION_RIDGE, Model, Scope, ScoreFitter, looked_up

OFFSET_BINS = 65
SCORE_CHOICES = 49
PAIRED_CHANNELS = 16
PAIRS = 10
PAIR_FEE = 2  # the gain a pair needs beyond that of noise, since the best of many pairs is taken


@cache
def _grid(loss: Objective) -> tuple[Floats, Floats]:
    """Return the grid of scores that a cell may take, and each score's loss for every class and binned offset."""
    scores = np.sinh(np.linspace(-2, 2, SCORE_CHOICES)) / np.sinh(2) * loss.reach * 5 / 8  # finest near 0
    total = np.linspace(-loss.reach, loss.reach, OFFSET_BINS)[:, None] + scores
    return scores, np.vstack([loss.phi(-total), loss.phi(total)])


def atom_costs(sample: Sample, atoms: Atoms, offset: Floats, loss: Objective) -> tuple[Floats, Floats]:
    """Return the grid of scores, and each atom's loss at each. `offset` is each row's score without this channel."""
    scores, losses = _grid(loss)
    place = (offset * ((OFFSET_BINS - 1) / (2 * loss.reach)) + OFFSET_BINS / 2).clip(0, OFFSET_BINS - 1)
    cell = (2 * atoms.index + sample.positive) * OFFSET_BINS + place.astype(np.int64)
    return scores, np.bincount(cell, sample.weight, len(atoms) * len(losses)).reshape(len(atoms), -1) @ losses


class ChannelChoices:
    """A channel's best additive table for each number of intervals, given each row's score without it.

    With those offsets binned and the scores on a grid, thresholds and scores are found together, for any loss.
    """

    def __init__(
        self,
        sample: Sample,
        atoms: Atoms,
        offset: Floats,
        loss: Objective,
        ridge: float,
        levels: int,
        intervals: int,
    ) -> None:
        self._scores, costs = atom_costs(sample, atoms, offset, loss)
        self._atoms, self._levels, self._fee = atoms, levels, ridge / 2 * self._scores**2
        self._runs = ScoredRuns(costs, self._fee, intervals)

    def costs(self, intervals: int) -> list[float]:
        """Return the least objective with 0, 1, 2... thresholds."""
        costs = self._runs.costs[:intervals]
        return costs[: self._levels] + [self.best(k + 1)[2] for k in range(self._levels, len(costs))]

    def best(self, intervals: int) -> tuple[ArrayQuantizer, Floats, float]:
        """Return the best quantizer with at most `intervals` intervals, its scores and its objective.

        If there are more intervals than symbols, intervals with similar scores share a symbol.
        """
        symbol, cost = self._runs.cut(intervals)
        if len(cost) > self._levels:
            order = np.argsort(cost.argmin(axis=1), kind="stable")
            shared, cost = ScoredRuns(cost[order], self._fee, self._levels).cut(self._levels)
            symbol = shared[np.argsort(order)][symbol]
        total = cost + self._fee
        return (
            self._atoms.quantizer(symbol),
            self._scores[total.argmin(axis=1)],
            float(total.min(axis=1).sum()),
        )


class JointSearch:
    """A model being improved on one sample, with each row's symbols and score kept up to date."""

    score: Floats
    fitter: ScoreFitter
    """The fitter of the last refit."""

    def __init__(self, sample: Sample, model: Model, loss: Objective, ridge: float) -> None:
        self.sample, self.loss, self.ridge = sample, loss, ridge
        self._adopt(model)

    @property
    def model(self) -> Model:
        return Model(dict(self.quantizers), dict(self.tables), self.bias)

    def refit(self) -> None:
        """Refit the scores with the thresholds fixed, dropping the channels that have no thresholds left."""
        used = {c: q for c, q in self.quantizers.items() if q.levels > 1}
        scopes = dict.fromkeys(tuple(c for c in scope if c in used) for scope in self.tables)
        self.fitter = ScoreFitter(self.sample, used, [s for s in scopes if len(s) > 1], self.loss, self.symbols)
        self._adopt(self.fitter.newton(self.ridge, self.model, 0.01), {c: self.symbols[c] for c in used})

    def choices(self, channel: int, atoms: Atoms, levels: int, intervals: int) -> ChannelChoices:
        return ChannelChoices(self.sample, atoms, self.without(channel), self.loss, self.ridge, levels, intervals)

    def put(self, channel: int, quantizer: ArrayQuantizer, scores: Floats) -> None:
        """Set the quantizer and scores of a channel that is in no joint table."""
        offset = self.without(channel)
        self.quantizers[channel], self.tables[channel,] = quantizer, scores
        self.symbols[channel] = quantizer(self.sample.codes[:, channel])
        self.score = offset + scores[self.symbols[channel]]

    def shift(self, channel: int, most: int, atoms: Atoms | None = None, *, pinned: bool = False) -> None:
        """Move a channel's thresholds with all scores held.

        It tries `atoms` if given, and otherwise every code, by zooming in from `most` atoms.
        If `pinned`, the highest code keeps the last interval to itself.
        """
        old, mine = self.quantizers[channel], [scope for scope in self.tables if channel in scope]
        share = np.zeros((old.levels, len(self.sample)))
        for scope in mine:
            table = np.moveaxis(self.tables[scope], scope.index(channel), 0)
            rest = tuple(self.symbols[c] for c in scope if c != channel)
            share += table.reshape(len(table), -1).take(np.ravel_multi_index(rest, table.shape[1:]) if rest else [0], 1)
        rows = np.arange(len(self.sample))
        share += self.score - share[self.symbols[channel], rows]
        losses = [self.sample.weight * self.loss.phi(self.sample.sign * score) for score in share]

        def step(over: Atoms) -> ArrayQuantizer:
            cost = np.column_stack([np.bincount(over.index, each, len(over)) for each in losses])
            if pinned:
                cost[:-1, -1] = cost[-1, :-1] = cost.sum() + 1
            symbols = old.symbols[cut_in_order(cost[:, old.symbols].astype(np.float64))]
            changes = symbols[1:] != symbols[:-1]
            return ArrayQuantizer(over.cuts[changes], np.append(symbols[0], symbols[1:][changes]))

        new = step(atoms) if atoms else coarse_to_fine(self.sample, channel, most, step, old)
        self.score = share[new(self.sample.codes[:, channel]), rows]
        for scope in mine:
            self.tables[scope] = self.tables[scope].take(np.unique(new.symbols), axis=scope.index(channel))
        self.quantizers[channel] = ArrayQuantizer.of(new.thresholds, new.symbols)
        self.symbols[channel] = self.quantizers[channel](self.sample.codes[:, channel])

    def add_pairs(self, most: int, allowed: Callable[[Scope], bool] = bool) -> bool:
        """Add two-channel tables, best first, until there are `most` or none beats chance. True if any was added."""
        added = False
        strongest = sorted(self.quantizers, key=lambda c: -np.ptp(self.tables[c,]))[:PAIRED_CHANNELS]
        pairs: list[Scope] = [p for p in combinations(sorted(strongest), 2) if p not in self.tables and allowed(p)]
        while pairs and len(self.model.interactions) < most:
            residual, hessian = self.residual_and_hessian()
            offers = {pair: self._pair_table(pair, residual, hessian) for pair in pairs}
            best, *pairs = sorted(pairs, key=lambda pair: -offers[pair][0])[: 2 * most + 4]
            if offers[best][0] <= 0:
                break
            self.tables[best], added = offers[best][1], True
            self.score = self.score + self.tables[best][self.symbols[best[0]], self.symbols[best[1]]]
        if added:
            self.refit()
        return added

    def polish(
        self, atoms: Callable[[int], Atoms], levels: Mapping[int, int], intervals: Mapping[int, int], sweeps: int
    ) -> None:
        """Alternately improve the thresholds and refit the scores, up to `sweeps` times, while the objective falls."""
        best, value = self.model, np.inf
        for _ in range(sweeps):
            joined = {c for scope in self.model.interactions for c in scope}
            for c in list(self.quantizers):
                if c in joined:
                    self.shift(c, 0, atoms=atoms(c))
                else:
                    self.put(c, *self.choices(c, atoms(c), levels[c], intervals[c]).best(intervals[c])[:2])
            self.refit()
            if sweeps == 1:
                break
            lower = self.fitter.objective(self.model, self.ridge)
            if lower > value:
                self._adopt(best)
                self.refit()
            if lower > value - 1e-3 * abs(lower):
                break
            best, value = self.model, lower

    def residual_and_hessian(self) -> tuple[Floats, Floats]:
        """Return the residual (negative gradient) and the Hessian of each row's weighted loss in its score."""
        slope, curvature = self.loss.slopes(self.sample.sign * self.score)
        return -self.sample.weight * self.sample.sign * slope, self.sample.weight * curvature

    def _pair_table(self, pair: Scope, residual: Floats, hessian: Floats) -> tuple[float, Floats]:
        """Return what one Newton step on a new table for `pair` gains beyond noise, and the table after that step."""
        rows, columns = (self.quantizers[c].levels for c in pair)
        cell = self.symbols[pair[0]] * columns + self.symbols[pair[1]]
        cell_residual, cell_hessian = (np.bincount(cell, each, rows * columns) for each in (residual, hessian))
        damped = cell_hessian + self.ridge * INTERACTION_RIDGE + 1e-9
        gain = float(np.sum((cell_residual**2 - cell_hessian) / damped)) - PAIR_FEE
        return gain, (cell_residual / damped).reshape(rows, columns)

    def without(self, channel: int) -> Floats:
        """Return each row's score less the part from the channel's own table."""
        return self.score - self.tables[channel,][self.symbols[channel]] if channel in self.symbols else self.score

    def _adopt(self, model: Model, symbols: dict[int, Ints] | None = None) -> None:
        self.quantizers, self.tables, self.bias = dict(model.quantizers), dict(model.tables), model.bias
        self.symbols: dict[int, Ints] = symbols or model.symbols(self.sample.codes)
        self.score = np.full(len(self.sample), model.bias)
        for scope, table in model.tables.items():
            self.score += looked_up(table, scope, self.symbols)
