"""Writes γ in C: an array and a lookup for each table, or one array for a loop to walk."""

from collections.abc import Callable, Sequence

import numpy as np

from phiq.core.model.cost_counts import has_byte_index, split_own
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion
from phiq.core.model.integers import narrowest
from phiq.templates.channels import Channels
from phiq.templates.ctext import Array, literal

Step = Callable[[int, int, int], str]
"""Writes the statement that adds a stride to `index` if a channel has reached a symbol, given the three."""


def unsigned(fusion: Fusion) -> Fusion:
    """Return an equal fusion in which each table that can has unsigned bytes, which an 8-bit chip adds sooner."""
    bias, tables = np.array(fusion.bias), []
    for table in fusion.tables:
        entries = np.reshape(table.scores, (-1, fusion.width))
        least = entries.min(axis=0)
        if (entries - least).max() <= 255 and not 0 <= entries.min() <= entries.max() <= 255:
            bias, entries = bias + least, entries - least
        tables.append(table.replace(scores=entries.ravel().tolist()))
    return fusion.replace(bias=bias.tolist(), tables=tables)


def is_additive(design: Design) -> bool:
    """Whether a design has one score, from just a table for each channel."""
    own, others = split_own(design, design.fusion.tables)
    return design.fusion.width == 1 and len(own) == len(design.channels) and not others


class Lookups:
    """Each table is an array, and a few statements add its entry to `score`. An entry has one score."""

    loops = False

    def __init__(self, channels: Channels) -> None:
        self._channels, self._symbols, design = channels, channels.symbols("symbols"), channels.design
        self.fusion = unsigned(design.fusion)
        self.bias = [*map(literal, self.fusion.bias)]
        self.needs_index = any(map(has_byte_index, self.fusion.tables))
        self.arrays = [
            Array.of(f"{design.name}_table{k}", table.scores, f"Scores by the symbol of {channels.scope(table)}")
            for k, table in enumerate(self.fusion.tables)
        ]

    def lookup(self, number: int, symbols: Sequence[str], step: Step) -> list[str]:
        """Return the statements that add table `number` to the score, given the C for each channel's symbol."""
        table, array = self.fusion.tables[number], self.arrays[number]
        if has_byte_index(table):
            steps = [step(*each) for each in self._channels.design.comparisons(table)]
            return ["index = 0;", *steps, f"ADD(score, {array.at('index')});"]
        index = self._channels.index(table, symbols)
        if len(table.channels) > 1 and len(table.scores) <= 256:  # so that an 8-bit chip works it out in one byte
            index = f"(uint8_t)({index})"
        return [f"ADD(score, {array.at(index)});"]

    @property
    def lines(self) -> list[str]:
        def step(channel: int, least: int, stride: int) -> str:
            return f"if ({self._symbols[channel]} >= {least}) index = (uint8_t)(index + {stride});"

        return [line for number in range(len(self.arrays)) for line in self.lookup(number, self._symbols, step)]


class TableLoop:
    """The tables lie end to end in one array: the channels' own, then others without cuts, then those with cuts."""

    loops = True

    def __init__(self, design: Design) -> None:
        fusion, name, highest = unsigned(design.fusion), design.name, [each.levels - 1 for each in design.channels]
        self.bias, self.additive = [*map(literal, fusion.bias)], is_additive(design)
        own, others = split_own(design, fusion.tables)
        whole, cut = [table for table in others if not table.cuts], [table for table in others if table.cuts]
        purpose = "The highest symbol in each channel's own table, or 0 if it has none"
        self.own = Array.of(f"{name}_own", [n if c in own else 0 for c, n in enumerate(highest)], purpose)
        self.has_own, self.has_whole, self.has_cuts = bool(own), bool(whole), bool(cut)
        layout = [n for table in whole for n in _layout([(c, highest[c]) for c in table.channels])]
        self.cuts_from = len(layout)
        """The place in the layout where the tables with cuts begin."""
        layout += [n for table in cut for n in _layout([each[:2] for each in design.comparisons(table)])]
        purpose = "For each other table, a count of terms, and then a channel and a symbol for each, the fastest first"
        self.layout = Array.of(f"{name}_layout", layout, purpose, narrowest(0, max(layout, default=0)))
        scores = [score for table in (*own.values(), *whole, *cut) for score in table.scores]
        self.entries = Array.of(f"{name}_entries", scores, "The tables' entries, end to end")
        self.arrays = [each for each, used in ((self.own, own), (self.layout, others), (self.entries, True)) if used]


def _layout(terms: Sequence[tuple[int, ...]]) -> list[int]:
    return [len(terms), *(number for term in reversed(terms) for number in term)]
