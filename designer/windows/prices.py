"""What each feature adds to a design's cycles and RAM, given those that it has already."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from phiq.core.arrays import Bools, Floats
from phiq.core.model.windows.cost import CostModel
from phiq.core.model.windows.features import WindowFeature
from phiq.core.model.windows.terms import with_sources

USUAL_CYCLES = 1000  # a feature that takes this many cycles a sample must gain twice as much, even with no budget


class Prices:
    """The costs of a pool's features, by index. Each cost is cycles, bytes and a count of features."""

    def __init__(
        self,
        features: Sequence[WindowFeature],
        cost_model: CostModel,
        cycles: int | None,
        ram: int | None,
        most: int,
        devices: Sequence[Sequence[int]],
    ) -> None:
        """`devices` lists the features that each device would compute. The limits apply to each device."""
        self.devices = devices
        needs = [with_sources(each.totals) for each in features]
        terms = {term: k for k, term in enumerate(dict.fromkeys(term for own in needs for term in own))}
        places = [terms[term] for own in needs for term in own]
        self._needs = sparse.csr_array((np.ones(len(places)), places, np.cumsum([0, *map(len, needs)])))
        self._terms = np.array([(cost.cycles, cost.ram, 0) for cost in map(cost_model.of_term, terms)])
        self._own = np.array([(cost.cycles, cost.ram, 1) for cost in map(cost_model.of_channel, features)])
        names = list(dict.fromkeys(own.name for each in features for own in each.inputs))
        self._inputs = np.array([np.isin(names, [own.name for own in each.inputs]) for each in features])
        self._base = np.array([cost_model.base.cycles, cost_model.base.ram, 0])
        self.limits = np.array([cycles or math.inf, ram or math.inf, most])

    def _used(self, chosen: Collection[int]) -> Bools:
        used = np.zeros(len(self._terms), bool)
        for each in chosen:
            used[self._needs.indices[self._needs.indptr[each] : self._needs.indptr[each + 1]]] = True
        return used

    def total(self, chosen: Collection[int]) -> Floats:
        """Return a row for each feature: the total cost of the `chosen` features on that feature's device."""
        totals = np.empty_like(self._own)
        for device in self.devices:
            own = [each for each in chosen if each in device]
            totals[list(device)] = self._base + self._used(own) @ self._terms + self._own[own].sum(axis=0)
        return totals

    def added(self, chosen: Collection[int]) -> Floats:
        """Return a row for each feature: the cost of adding it to the `chosen` features."""
        return np.asarray(self._needs @ (self._terms * ~self._used(chosen)[:, None]) + self._own)

    def need_another_input(self, chosen: Collection[int]) -> Bools:
        return np.asarray(np.any(self._inputs > self._inputs[list(chosen)].any(axis=0), axis=1))

    def of_adding(self, chosen: Collection[int], thrift: float) -> Floats:
        """Return each feature's price: 1 if it costs next to nothing, and infinite if chosen already or over budget.

        `thrift` weighs the penalty on a feature that takes more than an even share of the remaining budget.
        """
        more, left = self.added(chosen), self.limits - self.total(chosen)
        shares = more / np.maximum(left, 1e-9) * left[:, 2:]
        prices = 1 + more[:, 0] / USUAL_CYCLES + thrift * np.maximum(shares[:, :2] - 1, 0).sum(axis=1)
        prices[np.any(more > left, axis=1)] = np.inf
        prices[list(chosen)] = np.inf
        return np.asarray(prices)
