"""Dynamic programmes that split a row of atoms into runs at least cost. Each is exact."""

from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.losses.builtin import CellRisk

BLOCK = 1 << 15  # cell risks computed at once; this many stay in the processor's cache


def _runs(starts: Sequence[Ints], atoms: int) -> Ints:
    """Backtrack to find each atom's run. starts[k][j] is the start of run k + 1 if that run ends before atom j."""
    run, end = np.zeros(atoms, dtype=np.int64), atoms
    for start in reversed(starts):
        end = start[end]
        run[end:] += 1
    return run


def _fewest(costs: Sequence[float]) -> int:
    """Return the best number of cuts, given the cost of each number. A cut must gain more than rounding error."""
    return int(np.argmin(np.array(costs) + 1e-12 * abs(costs[0]) * np.arange(len(costs))))


def cut_by_cell_risk(plus: Floats, minus: Floats, risk: CellRisk, runs: int) -> Ints:
    """Split the atoms into at most `runs` runs of least total `risk`, and return each atom's run.

    The masses have a row for each atom and a column for each context (what the other channels send).
    """
    atoms, contexts = plus.shape
    runs = min(runs, atoms)
    m, n = (np.vstack([np.zeros(contexts), np.cumsum(mass, axis=0)]) for mass in (plus, minus))
    best = np.full((runs, atoms + 1), np.inf)
    starts = np.zeros((runs, atoms + 1), dtype=np.int64)
    step = max(BLOCK // (atoms * contexts), 1)
    for first in range(1, atoms + 1, step):
        ends = np.arange(first, min(first + step, atoms + 1))
        last = ends[-1]
        cost = risk(np.abs(m[ends, None] - m[:last]), np.abs(n[ends, None] - n[:last])).sum(axis=2)
        cost[ends[:, None] <= np.arange(last)] = np.inf
        best[0, ends] = cost[:, 0]
        for k in range(1, runs):
            total = best[k - 1, :last] + cost
            starts[k, ends] = total.argmin(axis=1)
            best[k, ends] = total[np.arange(len(ends)), starts[k, ends]]
    return _runs(list(starts[1 : _fewest(best[:, -1].tolist()) + 1]), atoms)


class ScoredRuns:
    """The best partitions when `cost[atom, choice]` adds up along a run, and each run takes one choice."""

    def __init__(self, cost: Floats, fee: Floats, runs: int) -> None:
        """`fee[choice]` is paid once by each run."""
        self._cost, self._fee = cost, fee
        self._before = np.vstack([np.zeros(cost.shape[1]), np.cumsum(cost, axis=0)])
        after = self._before + fee
        self._best = [after.min(axis=1)]
        for _ in range(1, min(runs, len(cost))):
            entry = np.minimum.accumulate(self._best[-1][:, None] - self._before, axis=0)
            self._best.append((entry + after).min(axis=1))
        self.costs = [float(best[-1]) for best in self._best]
        """The least cost with 0, 1, 2... cuts."""

    def cut(self, most: int) -> tuple[Ints, Floats]:
        """Return each atom's run in the best split into at most `most` runs, and each run's cost for each choice."""
        ends = [len(self._cost)]
        for best in reversed(self._best[: _fewest(self.costs[:most])]):
            last = (self._before[ends[-1]] + self._fee - self._before[: ends[-1] + 1]).min(axis=1)
            ends.append(int((best[: ends[-1] + 1] + last).argmin()))
        edges = np.array(sorted({0, *ends}))
        return np.arange(len(edges) - 1).repeat(edges[1:] - edges[:-1]), np.add.reduceat(self._cost, edges[:-1], axis=0)


def cut_in_order(cost: Floats) -> Ints:
    """Return each atom's choice at the least total `cost[atom, choice]`, when choices may only rise."""
    atoms, choices = cost.shape
    before = np.vstack([np.zeros(choices), np.cumsum(cost, axis=0)])
    places, starts = np.arange(atoms + 1), []
    best = np.where(places, np.inf, 0)  # the least cost of the first j atoms by the choices so far
    for choice in range(choices):
        entry = best - before[:, choice]
        lowest = np.minimum.accumulate(entry)
        start = np.maximum.accumulate(np.where(entry == lowest, places, 0))
        using = lowest + before[:, choice]
        starts.append(np.where(using < best, start, places))
        best = np.minimum(using, best)
    return _runs(starts[1:], atoms)
