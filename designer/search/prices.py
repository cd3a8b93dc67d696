"""What each part of a design costs, and what a budget leaves room for.

A cost is an array of flash bytes, cycles a sample, RAM bytes and a count of channels.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from phiq.core.arrays import Floats, Ints
from phiq.core.formats.spec import Spec
from phiq.core.model.channels import MAX_THRESHOLDS
from phiq.core.model.cost import UnitPrices, unit_prices
from phiq.core.model.design import MAX_CHANNELS
from phiq.designer.problem.options import SearchOptions

FLASH, CYCLES, RAM, CHANNELS = range(4)
BYTES_A_CYCLE = 0.2  # what a cycle is worth if cycles have no limit
BIT = 3  # the price of a bit, in thresholds, if bits have a limit
CODE_BYTES = 2
UNLIMITED = np.array([math.inf, math.inf, math.inf, MAX_CHANNELS])
USUAL_FLASH = 8192  # a quarter of an Uno's; a design with a window may take as much again for its features


def limits_of(spec: Spec) -> Floats:
    """Return the limits on a design's cost. Only the tuner has a limit on flash that the user did not give."""
    flash = USUAL_FLASH * (2 if spec.window else 1) if spec.tune and not spec.features else math.inf
    return np.array([flash, spec.max_cycles or math.inf, spec.max_ram or math.inf, MAX_CHANNELS])


def as_costs(units: UnitPrices, decisions: float) -> UnitPrices:
    """Return unit prices as costs, if there are so many `decisions` a sample."""
    return UnitPrices(*(np.array([flash, cycles * decisions, 0, 0]) for flash, cycles in units))


@dataclass(frozen=True)
class Prices:
    """The cost of using each column, of thresholds and tables, and the limits on the total."""

    units: UnitPrices
    """The prices of thresholds and tables, as costs."""
    base: Floats
    own: Floats
    """A row for each column: what using it costs, without the terms that it needs."""
    needs: sparse.csr_array
    """Which terms each column needs. A term, such as a window's running sum, is paid for once."""
    terms: Floats
    limits: Floats
    devices: Sequence[Sequence[int]]
    """The columns of each device that must have one. The limits apply to each device."""

    @classmethod
    def of_readings(cls, classes: int, columns: int, limits: Floats = UNLIMITED) -> "Prices":
        """Return the prices of columns that need no working out."""
        units = as_costs(unit_prices(classes - 1, CODE_BYTES), 1)
        own = np.tile(units.channel + units.own_table + units.own_entry + np.eye(4)[CHANNELS], (columns, 1))
        return cls(units, units.base, own, sparse.csr_array((columns, 0)), np.zeros((0, 4)), limits, [range(columns)])

    def within(self, **limits: float) -> "Prices":
        """Return the prices with some limits lowered: `flash`, `cycles` or `channels`."""
        lower = [limits.get(name, math.inf) for name in ("flash", "cycles", "ram", "channels")]
        return replace(self, limits=np.minimum(self.limits, lower))

    @cached_property
    def weights(self) -> Floats:
        """What one of each resource is worth in bytes. Equal shares of two limits are worth the same."""
        room = np.maximum(self.limits - self.base, 1)
        weights = np.zeros(4)
        weights[:CHANNELS] = np.nan_to_num(min(room[FLASH], USUAL_FLASH) / room[:CHANNELS])
        return np.maximum(weights, [1, BYTES_A_CYCLE, 0, 0])

    def _used(self, chosen: Collection[int]) -> Floats:
        """Return 1 for each term that the `chosen` columns need, and 0 for the others."""
        used, (starts, terms) = np.zeros(len(self.terms)), (self.needs.indptr, self.needs.indices)
        for each in chosen if len(terms) else ():
            used[terms[starts[each] : starts[each + 1]]] = 1
        return used

    def total(self, chosen: Collection[int]) -> Floats:
        """Return a row for each column: the total cost of the `chosen` columns on that column's device."""
        totals = np.empty_like(self.own)
        for device in self.devices:
            own = sorted(set(chosen).intersection(device))
            totals[list(device)] = self.base + self._used(own) @ self.terms + self.own[own].sum(axis=0)
        return totals

    def added(self, chosen: Collection[int]) -> Floats:
        """Return a row for each column: the cost of adding it to the `chosen` ones."""
        added: Floats = self.needs @ (self.terms * (1 - self._used(chosen))[:, None]) + self.own
        added[list(chosen)] = 0
        return added

    def of_table(self, shape: Sequence[int]) -> Floats:
        """Return the cost of a joint table with so many entries along each axis."""
        comparisons = sum(shape) - len(shape)
        return self.units.table + comparisons * self.units.comparison + math.prod(shape) * self.units.entry


_BITS = np.array([max(levels - 1, 0).bit_length() for levels in range(2 * MAX_THRESHOLDS)])


class Spending:
    """What a growing model has spent, and the price of more thresholds on each column."""

    def __init__(self, prices: Prices, options: SearchOptions) -> None:
        self.prices, self.options, units = prices, options, prices.units
        self.intervals, self._tables = np.ones(len(options.levels), np.int64), np.zeros(4)
        # The cost of a channel's thresholds and its own entries, by its number of intervals.
        self._of_intervals = np.outer(_BITS, units.depth)
        self._of_intervals += np.outer(np.arange(len(_BITS)), units.threshold + units.own_entry)
        self._levels = np.array(options.levels)
        self._room = options.intervals(self._levels)
        self._count_columns()
        self._count_bits()

    def add_thresholds(self, column: int, more: int = 1) -> None:
        now, self.intervals = self.intervals[column], self.intervals.copy()
        self.intervals[column] += more
        self.add(self._of_intervals[now + more] - self._of_intervals[now])
        if now == 1 and more:
            self._count_columns()
        self._count_bits()

    def add(self, cost: Floats) -> None:
        self._tables = self._tables + cost

    @property
    def total(self) -> Floats:
        """The cost of the model on its fullest device."""
        return np.asarray(self._fullest + self._tables)

    @property
    def size(self) -> float:
        """The model's cost beyond the base, as one number."""
        return float((self.total - self.prices.base) @ self.prices.weights)

    def price(self, columns: Ints, more: Ints | int, extra: Floats | float = 0) -> Floats:
        """Return the price in bytes of `more` thresholds on each of `columns`, and of `extra`; or inf, over a limit.

        Given a column of counts as `more`, the result has a row for each.
        """
        now = self.intervals[columns]
        cost = self._of_intervals[now + more] + (self._added[columns] - self._of_intervals[now] + extra)
        price = cost @ self.prices.weights
        if self.options.budgeted:
            bits = [_BITS[np.minimum(each, self._levels[columns])] for each in (now, now + more)]
            price += BIT * self.prices.units.threshold[FLASH] * (bits[1] - bits[0])
        fits = (cost <= self._left[columns] - self._tables).all(axis=-1) & (now + more <= self._room[columns])
        return np.where(fits, price, np.inf)

    def _count_columns(self) -> None:
        chosen = np.flatnonzero(self.intervals > 1).tolist()
        totals, self._added = self.prices.total(chosen), self.prices.added(chosen)
        self._left, self._fullest = self.prices.limits - totals, totals.max(axis=0)

    def _count_bits(self) -> None:
        """Work out the most intervals that each column may have, within the limits on bits."""
        if self.options.bit_limits:
            bits, spare = _BITS[np.minimum(self.intervals, self._levels)], np.full(len(self._levels), 8)
            for columns, most in self.options.bit_limits:
                spare[columns] = np.minimum(spare[columns], most - bits[columns].sum())
            afforded = 1 << (bits + spare).clip(0, 8)
            self._room = np.where(afforded < self._levels, afforded, self.options.intervals(self._levels))
