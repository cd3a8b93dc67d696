"""What each part of a design costs, and what a budget leaves room for.

A cost is an array with an amount of each of RESOURCES. Cycles are for a sample.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from phiq.core.arrays import Floats, Ints
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_limits import BOTH_FORMS, Limit
from phiq.core.model.channels import MAX_THRESHOLDS
from phiq.core.model.cost import UnitPrices, unit_prices
from phiq.core.model.design import MAX_CHANNELS
from phiq.core.model.windows.cost import PACKING_BYTES, PACKING_FLASH, Packing
from phiq.designer.problem.options import SearchOptions
from phiq.designer.search.model import Model

RESOURCES = ("flash", "cycles", "ram", "channels", "slot", "record")
FLASH, CYCLES, RAM, CHANNELS = range(4)
BYTES_A_CYCLE = 0.2  # what a cycle is worth if cycles have no limit
BIT = 3  # the price of a bit, in thresholds, if bits have a limit
CODE_BYTES = 2
CROWDING = 0.2  # each leaf of a tree of comparisons sets a byte for every eight of them that tables use
USUAL_FLASH, USUAL_WINDOW_FLASH = 4096, 16384  # an eighth of an Uno's; or half, for a window and its features
AMPLE = {"flash": USUAL_WINDOW_FLASH, "ram": 1024}  # a board that leaves this much has no say in the search
MEAN_CYCLES_MARGIN = 1.05  # the built mean cycles of a window's sample can be so many times those predicted
UNLIMITED = Spec(tune=False)


def cost(rest: float = 0, /, **amounts: float) -> Floats:
    """Return a cost with the given amounts, and `rest` of the other resources."""
    return np.array([amounts.get(name, rest) for name in RESOURCES], float)


RULE = cost(flash=40, cycles=15, ram=6, record=12)  # about what a rule with memory adds


def weight_against(limit: Limit, spec: Spec, width: int) -> float:
    """Return how much of a limit each predicted byte or cycle takes, in a design with `width` scores an entry."""
    if spec.window:
        return MEAN_CYCLES_MARGIN if limit.resource == "cycles" and not limit.slowest else 1
    in_one_form = width > 1 or spec.remembers or spec.nodes or spec.room.store
    return BOTH_FORMS if limit.whole and limit.resource == "flash" and not in_one_form else 1


def _states_flash(spec: Spec) -> bool:
    return any(each.resource == "flash" for each in spec.stated_limits)


def limits_of(spec: Spec, width: int, usual_flash: int = USUAL_FLASH) -> Floats:
    """Return the limits that the search steers by. Only the tuner has a limit on flash that nobody gave."""
    most: dict[str, float] = {"channels": MAX_CHANNELS}
    if spec.tune and not spec.features and not _states_flash(spec):
        most["flash"] = usual_flash
    of_device = [each for each in spec.room.limits if each.left < AMPLE.get(each.resource, math.inf)]
    for each in (*spec.stated_limits, *of_device):
        left = each.left / weight_against(each, spec, width)
        left = math.floor(left) if each.resource == "cycles" else left  # a design's cycles are rounded up
        most[each.resource] = min(max(left, 1), most.get(each.resource, math.inf))
    return cost(math.inf, **most)


def unit_costs(width: int, decisions: float = 1, **form: bool) -> UnitPrices:
    """Return the costs of thresholds and tables with `width` scores an entry, at so many `decisions` a sample.

    `form` has the keywords of `unit_prices` that say which form the C takes.
    """
    others = {
        "base": cost(slot=32, record=10 + 2 * width),
        "channel": cost(channels=1, slot=1, record=3, ram=form.get("remembers", 0)),
        "threshold": cost(slot=CODE_BYTES, record=CODE_BYTES + 1),
        "own_table": cost(record=3),
        "own_entry": cost(record=width),
        "table": cost(record=2),
        "comparison": cost(record=3),
        "entry": cost(record=width),
    }
    units = unit_prices(width, CODE_BYTES, **form)._asdict().items()
    return UnitPrices(*(cost(flash=own[0], cycles=own[1] * decisions) + others.get(name, 0) for name, own in units))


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

    least: Floats = field(default_factory=cost)
    """The cost of the smallest design. No limit is set below it, so that there is always a design to price exactly."""
    stated: bool = False
    """Whether the user set the limit on flash, and so would rather spend it than save it."""
    crowding: float = 0
    """The bytes for each pair of a channel's thresholds, if joint tables compare with them."""

    @classmethod
    def of_readings(cls, classes: int, columns: int, spec: Spec = UNLIMITED) -> "Prices":
        """Return the prices of columns that need no working out, within the spec's limits."""
        remembers = bool(spec.remembers or spec.nodes)
        units = unit_costs(classes - 1, remembers=remembers, interpolated=bool(spec.target))
        own = units.channel + units.own_table + units.own_entry
        if spec.allows_missing:
            own = own + units.threshold + units.own_entry
        base, limits = units.base + RULE if remembers else units.base, limits_of(spec, classes - 1)
        if spec.nodes:  # the nodes share the work, and the finished design is checked on each
            packing = Packing(spec.payload_bytes, 0, each_channel=True)
            base = base + cost(flash=PACKING_FLASH, cycles=packing.cycles, ram=PACKING_BYTES + spec.payload_bytes)
            limits[:CHANNELS] = (base + len(spec.nodes) * (limits - base))[:CHANNELS]
        needs, terms = sparse.csr_array((columns, 0)), np.zeros((0, len(RESOURCES)))
        prices = cls(units, base, np.tile(own, (columns, 1)), needs, terms, limits, [range(columns)])
        prices = replace(prices, stated=_states_flash(spec), crowding=CROWDING if classes == 2 and not remembers else 0)
        return prices.at_least(base + max(len(spec.nodes), 1) * (own + prices.of_first_threshold))

    @property
    def of_first_threshold(self) -> Floats:
        return self.units.threshold + self.units.own_entry + self.units.depth

    def at_least(self, least: Floats) -> "Prices":
        """Return the prices with limits that leave room for a design that costs `least`."""
        return replace(self, least=least + 1e-6, limits=np.maximum(self.limits, least + 1e-6))

    def with_joint_tables(self) -> "Prices | None":
        """Return the prices with the code for joint tables paid for, or None if the limits have no room for it."""
        fits = np.all(self.least + self.units.joint <= self.limits)
        return replace(self, base=self.base + self.units.joint) if fits else None

    def within(self, **limits: float) -> "Prices":
        """Return the prices with the limits on some of RESOURCES lowered."""
        return replace(self, limits=np.minimum(self.limits, cost(math.inf, **limits)).clip(min=self.least))

    @cached_property
    def weights(self) -> Floats:
        """What one of each resource is worth in bytes. Equal shares of two limits are worth the same."""
        room = np.maximum(self.limits - self.base, 1)
        weights = cost()
        weights[: CHANNELS + 1] = np.nan_to_num(min(room[FLASH], USUAL_WINDOW_FLASH) / room[: CHANNELS + 1])
        return np.maximum(weights, cost(flash=1, cycles=BYTES_A_CYCLE))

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

    def __init__(self, prices: Prices, options: SearchOptions, joint: bool = False) -> None:
        self.prices, self.options, units = prices, options, prices.units
        self.intervals, self._tables = np.ones(len(options.levels), np.int64), cost()
        # The cost of a channel's thresholds and its own entries, by its number of intervals.
        self._of_intervals = np.outer(_BITS, units.depth)
        self._of_intervals += np.outer(np.arange(len(_BITS)), units.threshold + units.own_entry)
        if joint:
            self._of_intervals[:, FLASH] += prices.crowding * (np.arange(len(_BITS)) - 4).clip(min=0) ** 2
        self._levels = np.array(options.levels)
        self._room = options.intervals(self._levels)
        self._count_columns()
        self._count_bits()

    @classmethod
    def on(cls, model: Model, prices: Prices, options: SearchOptions) -> "Spending":
        spending = cls(prices, options)
        for channel, quantizer in model.quantizers.items():
            spending.add_thresholds(channel, quantizer.levels - 1)
        for scope in model.joint:
            spending.add_table(model.shape(scope))
        return spending

    def add_thresholds(self, column: int, more: int = 1) -> None:
        now, self.intervals = self.intervals[column], self.intervals.copy()
        self.intervals[column] += more
        self._tables = self._tables + (self._of_intervals[now + more] - self._of_intervals[now])
        if now == 1 and more:
            self._count_columns()
        self._count_bits()

    def add_table(self, shape: Sequence[int]) -> None:
        self._tables = self._tables + self.prices.of_table([levels + self.options.missing for levels in shape])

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
        costs = self._of_intervals[now + more] + (self._added[columns] - self._of_intervals[now] + extra)
        price = costs @ self.prices.weights
        if self.options.budgeted:
            bits = [_BITS[np.minimum(each, self._levels[columns])] for each in (now, now + more)]
            price += BIT * self.prices.units.threshold[FLASH] * (bits[1] - bits[0])
        fits = (costs <= self._left[columns] - self._tables).all(axis=-1) & (now + more <= self._room[columns])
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
