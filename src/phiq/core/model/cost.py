"""What a design's default C costs on the ATmega328P, predicted without a compiler."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table


class DecisionCost(NamedTuple):
    flash: int
    cycles: int
    """The cycles of the slowest decision."""
    ram: int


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
    table: Floats
    """A joint table, without its entries."""
    axis: Floats
    """A whole symbol in a joint table's index."""
    comparison: Floats
    entry: Floats
    """One entry of one-byte scores in a joint table."""


def has_byte_index(table: Table) -> bool:
    """Whether a table is over comparisons, and so small that they can add up its index in one byte."""
    return bool(table.cuts) and len(table.scores) <= 256


def split_own(design: Design, tables: Sequence[Table]) -> tuple[dict[int, Table], list[Table]]:
    """Return the tables that a loop over the channels adds, by channel and in their order, and then the others."""
    places = {t.channels[0]: k for k, t in enumerate(tables) if t.is_own and design.channels[t.channels[0]].levels > 1}
    others = [table for k, table in enumerate(tables) if places.get(table.channels[0]) != k]
    return {c: tables[k] for c, k in sorted(places.items())}, others


def unit_prices(width: int, code_size: int) -> UnitPrices:
    """Return the prices for `width` scores an entry, and codes of `code_size` bytes."""
    prices = {
        "base": (40, 40) if width == 1 else (120 + 8 * width, 80 + 30 * width),
        "channel": (2 * code_size + 4, 2 * code_size + 4),
        "threshold": (2 * code_size + 8, 0),
        "depth": (0, code_size + 4),
        "own_table": (0, 2) if width == 1 else (20, 25 + 18 * width),
        "own_entry": (2 if width == 1 else width, 0),
        "table": (18, 11) if width == 1 else (14, 20 + 18 * width),
        "axis": (8, 5),
        "comparison": (6, 3),
        "entry": (width, 0),
    }
    return UnitPrices(**{name: np.array(price, float) for name, price in prices.items()})


def decision_cost(design: Design) -> DecisionCost:
    """Return the cost of a design's tables and rule, without any window."""
    design, width = design.on_values, design.fusion.width
    prices = unit_prices(width, design.code_type.size)
    total = prices.base.copy()
    for channel in design.channels:
        count = len(channel.thresholds)
        total += prices.channel + count * prices.threshold + count.bit_length() * prices.depth
    for table in design.fusion.tables:
        entries = len(table.scores) // width
        if table.cuts:
            total += prices.table + len(design.comparisons(table)) * prices.comparison + entries * prices.entry
        elif len(table.channels) > 1:
            total += prices.table + len(table.channels) * prices.axis + entries * prices.entry
        else:
            total += prices.own_table + entries * prices.own_entry
    return DecisionCost(int(total[0]), int(total[1]), 0)
