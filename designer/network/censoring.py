"""One channel's thresholds when one of its intervals is censored (not sent), and the rest must be rare."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.arrays import Floats


@dataclass(frozen=True)
class CensoredPartition:
    edges: list[int]
    """Interval k runs from atom edges[k] up to atom edges[k + 1]."""
    censored: int
    risk: float
    randomised: tuple[int, float] | None = None
    """A second interval that is censored at random, and the probability that it is."""


class Censor:
    """Every choice of the censored run of atoms, each with the best intervals on either side of it.

    A run's risk is `risk` of the sum of its atoms' `statistics`, and `sending` is what each atom costs if it is sent.
    """

    def __init__(
        self, statistics: Floats, risk: Callable[[Floats], Floats], sending: Floats, levels: int, fee: float
    ) -> None:
        self._sums, self._risk = np.vstack([0 * statistics[0], np.cumsum(statistics, axis=0)]), risk
        self._sent = np.r_[0, np.cumsum(sending)]
        runs = risk(np.abs(self._sums[None] - self._sums[:, None])) + fee
        runs[np.tril_indices(len(runs))] = np.inf
        self._left, self._right = (self._partitions(each, levels) for each in (runs, runs[::-1, ::-1].T))
        sides = np.array([self._left[0][k][:, None] + self._right[0][levels - 1 - k][::-1] for k in range(levels)])
        self._runs_on_left, self._levels = sides.argmin(axis=0), levels
        self._total = runs + sides.min(axis=0)
        self._rate = self._sent[-1] - (self._sent[None] - self._sent[:, None])

    @staticmethod
    def _partitions(runs: Floats, levels: int) -> tuple[list[Floats], list[list[int]]]:
        """For each count of runs, return the least risk of the first i atoms, and where their last run starts."""
        costs, starts = [np.r_[0, np.full(len(runs) - 1, np.inf)]], [[0] * len(runs)]
        for _ in range(levels - 1):
            total = costs[-1][:, None] + runs
            costs.append(np.r_[0, total.min(axis=0)[1:]])
            starts.append(total.argmin(axis=0).tolist())
        return costs, starts

    def _design(self, place: int) -> CensoredPartition:
        (low, high), last = divmod(place, len(self._total)), len(self._total) - 1
        count, sides = int(self._runs_on_left[low, high]), []
        for starts, end, runs in ((self._left[1], low, count), (self._right[1], last - high, self._levels - 1 - count)):
            sides.append(edges := [end])
            while edges[-1]:
                edges.append(starts[runs + 1 - len(edges)][edges[-1]])
        return CensoredPartition(
            [*sides[0][::-1], *(last - edge for edge in sides[1])], len(sides[0]) - 1, float(self._total[low, high])
        )

    def best(self, cap: float) -> CensoredPartition:
        """Return the partition of least risk whose send rate is at most `cap`."""
        return self._design(int(np.where(self._rate <= max(cap, 0) + 1e-12, self._total, np.inf).argmin()))

    def bound(self, cap: float) -> tuple[float, float, CensoredPartition]:
        """Solve the linear programme over mixtures of partitions, whose value is a lower bound on the risk.

        Returns that value, the dual price of sending, and the partition in the mixture that sends most.
        """
        import cvxpy as cp

        order = np.lexsort((self._total.ravel(), self._rate.ravel()))
        order = order[np.isfinite(self._total.ravel()[order])]
        risks = self._total.ravel()[order]
        order = order[np.r_[True, risks[1:] < np.minimum.accumulate(risks)[:-1]]]  # only the Pareto front can be mixed
        share = cp.Variable(len(order), nonneg=True)
        budget = self._rate.ravel()[order] @ share <= max(cap, 0) + 1e-12
        problem = cp.Problem(cp.Minimize(self._total.ravel()[order] @ share), [cp.sum(share) == 1, budget])
        problem.solve(solver=cp.SCIPY, scipy_options={"method": "highs-ds"})
        return float(problem.value), float(budget.dual_value), self._design(int(order[share.value > 1e-9][-1]))

    def thinned(self, over_cap: CensoredPartition, cap: float) -> CensoredPartition:
        """Return `over_cap` with one more interval censored often enough to meet the cap, or `best(cap)` if better."""
        sums, sent = np.diff(self._sums[over_cap.edges], axis=0), np.diff(self._sent[over_cap.edges])
        excess, found = sent.sum() - sent[over_cap.censored] - cap, [self.best(cap)]
        for k in range(len(sums)):
            if k != over_cap.censored and 0 < excess < sent[k]:
                chance, own = excess / sent[k], sums[[k, over_cap.censored]]
                change = self._risk(own + np.outer([-chance, chance], sums[k])).sum() - self._risk(own).sum()
                found.append(replace(over_cap, risk=over_cap.risk + float(change), randomised=(k, float(chance))))
        return min(found, key=lambda each: each.risk)
