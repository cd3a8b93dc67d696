"""What a design's default C costs on the ATmega328P, predicted without a compiler.

The prices are the least, by linear programming, that put none of 800 random designs under what avr-gcc 5.4 builds at
-Os and simavr runs, with a little to spare. Each is in part a margin for the compiler's choices, so one price alone
says little.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.cost_counts import count_parts, rule_bytes
from phiq.core.model.design import Design
from phiq.core.model.map_cost import ASSEMBLY, map_cost
from phiq.core.model.program import program_of
from phiq.core.model.site_cost import site_cost

# The bytes and cycles of each thing that `cost_counts.py` counts.
PRICES = {
    "byte": (1, 0),
    # A tree of comparisons, and what its leaves do in NAME_decide or NAME_quantize.
    "tree": (-4.4, 1),
    "tree byte": (2, 2.4),
    "far tree": (1.1, 0),
    "interrupted tree": (1, 0.5),
    "threshold": (3.5, 0),
    "threshold byte": (2.2, 0),
    "crowded threshold": (3.9, 0.1),
    "load of 2": (2.8, 0),
    "load of 4": (8.3, 0),
    "cycle passed": (0, 1),
    "decide": (18.6, 9.6),
    "variable": (1.9, 1.4),
    "variable leaf": (2.2, 0),
    "points": (9, 5.4),
    "points leaf": (1.2, 0),
    "addition byte": (1.9, 0.7),
    "addition byte leaf": (2.4, 0),
    "saved register": (9.2, 4.6),
    "spilled": (5.9, 2.2),
    "spilled use": (9.1, 2.4),
    "symbol tree": (10.9, 10.1),
    "symbol leaf": (2.6, 0),
    # Unrolled lookups.
    "table": (7, 0.2),
    "comparison": (5, 2.5),
    "whole table": (0, 0),
    "axis": (14.5, 3.2),
    "stored table": (12.6, 4.6),
    "stored comparison": (7.9, 3.7),
    "stored whole table": (14.5, 5.6),
    "stored axis": (7.2, 4),
    "wide entry": (7.6, 6.8),
    "added byte": (3, 3.4),
    # The binary search.
    "search": (64, 20.4),
    "search byte": (35.5, 13.5),
    "searched channel": (0, 28.2),
    "step passed": (0, 8.8),
    "step byte passed": (0, 8),
    # The loops over tables.
    "sums": (119.2, 0),
    "sums alone": (59.7, 35.3),
    "sum": (0, 26.8),
    "sum byte": (6.1, 0),
    "score byte": (33.1, 0),
    "modes": (31.2, -22),
    "own loop": (8, 23.6),
    "cuts loop": (72, 25.4),
    "axes loop": (78.6, 0),
    "wide loop": (13, 0),
    "shared addition": (67.5, 0),
    "unrolled addition": (-37.1, 3.8),
    "looped channel": (0, 9.7),
    "looped own table": (0, 30.3),
    "looped table": (0, 29.3),
    "looped mixture": (0, 6.7),
    "looped comparison": (0, 35.2),
    "looped axis": (0, 57),
    "score passed": (0, 4),
    "score byte passed": (0, 9.3),
    "wide score passed": (0, 6.3),
    "unrolled addition passed": (0, -16.7),
    # NAME_init, NAME_step and the rule.
    "step": (41.3, 34.8),
    "step byte": (12.3, 0),
    "debounce": (13.2, 1),
    "debounce byte": (12, 0),
    "shift passed": (0, 1.9),
    "many debounce": (43.1, 0),
    "vote passed": (0, 12.1),
    "hold byte": (22.6, 8.9),
    "margin byte": (44.1, 18.4),
    "many margin byte": (44, 0),
    "rival passed": (0, 15.5),
    "cusum": (77.2, 36.8),
    # These three are estimates, and were not fitted.
    "map": (24, 8),
    "mapped channel": (0, 14),
    "dither": (70, 105),
}
ERRATIC = 1.15  # for the cycles of a NAME_decide of a rare kind, whose registers the compiler assigns less predictably


class DecisionCost(NamedTuple):
    flash: int
    cycles: int
    """The cycles of the slowest decision."""
    ram: int
    """The bytes of NAME_state_t, if the design needs one."""


class UnitPrices(NamedTuple):
    """A linear approximation of the cost, for a search to steer by. Each field is [bytes, cycles]."""

    base: Floats
    channel: Floats
    """Using another channel at all."""
    threshold: Floats
    depth: Floats
    """One more level in a channel's tree of comparisons."""
    own_table: Floats
    """A channel's own table, without its entries."""
    own_entry: Floats
    joint: Floats
    """Having any joint table at all."""
    table: Floats
    """A joint table, without its entries."""
    axis: Floats
    """A whole symbol in a joint table's index."""
    comparison: Floats
    entry: Floats
    """One entry of one-byte scores in a joint table."""


def _price(counts: Mapping[str, float]) -> Floats:
    return sum((count * np.array(PRICES[name], float) for name, count in counts.items()), np.zeros(2))


def decision_cost(design: Design) -> DecisionCost:
    """Return the cost of a design's thresholds, tables and rule. A window's features are not counted.

    Give a design with its window, which changes the form of the rest. For a whole network, this is the centre's cost.
    """
    design = program_of(design).design
    if design.target:
        flash, cycles = map_cost(design.on_values)
        return DecisionCost(math.ceil(flash), math.ceil(cycles), design.score_type.size + 2)
    if design.adaptation:
        return _with_site(design)
    counts = count_parts(design)
    flash, cycles = _price(counts)
    if counts["decide"] and (counts["whole table"] or design.code_type.size == 4 or design.fusion.score_type.size == 1):
        cycles *= ERRATIC
    classes = design.fusion.classes
    state = len(design.channels) + (classes if classes > 2 else 1) * design.fusion.score_type.size + rule_bytes(design)
    return DecisionCost(math.ceil(flash), math.ceil(cycles), state if counts["step"] else 0)


def _with_site(design: Design) -> DecisionCost:
    """Return the cost of a design that zeroes or learns. Learnt ranges take the place of thresholds and tables."""
    site, plain = site_cost(design), design.replace(zero=None, learn=None)
    if design.learn:
        first = plain.channels[0].with_quantizer(thresholds=(), symbols=(0,))
        plain = plain.replace(channels=[first], fusion=plain.fusion.replace(tables=()))
    own = decision_cost(plain)
    state = len(design.channels) + (design.classes if design.classes > 2 else 1) * design.score_type.size
    return DecisionCost(own.flash + site.flash, own.cycles + site.worst_cycles, state + rule_bytes(design) + site.ram)


def unit_prices(
    width: int, code_size: int, *, windowed: bool = False, remembers: bool = False, interpolated: bool = False
) -> UnitPrices:
    """Return the prices for `width` scores an entry and codes of `code_size` bytes, with sums of two bytes.

    A window, or a rule that `remembers`, changes the form of the C. The rule's own cost is not counted.
    If `interpolated`, the prices are an estimator's, and the other arguments but `code_size` do not matter.
    """
    if interpolated:
        return _map_units(code_size)
    stepped = windowed or remembers
    parts = _table_loop_units(width, stepped) if width > 1 else _lookup_units(stepped)
    quantizer = _search_units(code_size) if windowed or width > 1 else _tree_units(code_size, stepped)
    prices = UnitPrices(*(_price(parts.get(key, {})) + _price(quantizer.get(key, {})) for key in UnitPrices._fields))
    base = prices.base + _price({"step": 1, "step byte": 2}) if stepped else prices.base
    return prices._replace(base=base, threshold=prices.threshold * [1, 0])


def _map_units(code_size: int) -> UnitPrices:
    """A threshold is a breakpoint of a channel's own curve, and a comparison is one of a grid's axis."""
    none, axis = np.zeros(2), np.array([0.0, ASSEMBLY.axis_cycles - ASSEMBLY.search_cycles])
    point = np.array([code_size + 5, ASSEMBLY.search_cycles / 2])
    return UnitPrices(
        base=np.array([ASSEMBLY.base_bytes, ASSEMBLY.base_cycles], float),
        channel=axis,
        threshold=point,
        depth=none,
        own_table=none,
        own_entry=none,
        joint=none,
        table=np.array([ASSEMBLY.grid_bytes + 4, ASSEMBLY.grid_cycles], float),
        axis=axis,
        comparison=point,
        entry=np.array([2.0, 0]),
    )


def _tree_units(size: int, stepped: bool) -> dict[str, dict[str, float]]:
    leaf, loads = "symbol leaf" if stepped else "variable leaf", {f"load of {size}": 0.4} if size > 1 else {}
    own = {"symbol tree": 1} if stepped else {"variable": 1, "saved register": 0.5}
    return {
        "channel": {"tree": 1, "tree byte": size, leaf: 1, **own},
        "threshold": {"threshold": 1, "threshold byte": size, leaf: 1, **loads},
        "depth": {"cycle passed": 1.6 * size + 1.4},
    }


def _search_units(size: int) -> dict[str, dict[str, float]]:
    return {
        "base": {"search": 1, "search byte": size},
        "channel": {"searched channel": 1, "byte": 1},
        "threshold": {"byte": size},
        "depth": {"step passed": 1, "step byte passed": size},
    }


def _lookup_units(stepped: bool) -> dict[str, dict[str, float]]:
    kind = "stored " if stepped else ""
    return {
        "base": {} if stepped else {"decide": 1},
        "own_table": {"stored whole table": 1, "added byte": 2} if stepped else {"points": 1},
        "own_entry": {"byte": 1} if stepped else {"points leaf": 1},
        "table": {f"{kind}table": 1, "added byte": 2},
        "axis": {f"{kind}axis": 1},
        "comparison": {f"{kind}comparison": 1},
        "entry": {"byte": 1},
    }


def _table_loop_units(width: int, stepped: bool) -> dict[str, dict[str, float]]:
    added = {"score passed": width, "score byte passed": 2 * width}
    loops = {"sums": 1, "own loop": 1, "sums alone": not stepped}
    return {
        "base": {**loops, "sum": width, "sum byte": 2 * width, "score byte": 2},
        "channel": {"looped channel": 1, "byte": 1},
        "own_table": {"looped own table": 1, **added},
        "own_entry": {"byte": width},
        "joint": {"cuts loop": 1, "shared addition": 1},
        "table": {"looped table": 1, "byte": 1, **added},
        "axis": {"looped axis": 1, "byte": 2},
        "comparison": {"looped comparison": 1, "byte": 2},
        "entry": {"byte": width},
    }
