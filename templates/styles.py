"""The two ways of writing a design in C. Both are exact."""

import math
from collections.abc import Sequence

from phiq.core.design import Design, Table
from phiq.templates.ctext import Array, literal
from phiq.templates.trees import compare_tree


class Style:
    """What both share: γ as one array for each table."""

    def __init__(self, design: Design, macros: Sequence[str]) -> None:
        self.design = design
        self.indices = [f"{design.name.upper()}_CH_{macro}" for macro in macros]
        self.bias = literal(design.bias)
        self.tables = [
            Array.of(f"{design.name}_table{k}", table.scores, f"Scores by the symbol of {self._scope(table)}")
            for k, table in enumerate(design.tables)
        ]

    def _scope(self, table: Table) -> str:
        return ", then ".join(self.design.channels[c].name for c in table.channels)

    def lookup(self, number: int, symbols: Sequence[str]) -> str:
        """A table's entry, given an expression for each channel's symbol."""
        table, array = self.design.tables[number], self.tables[number]
        shape = self.design.shape(table)
        strides = [math.prod(shape[k + 1 :]) for k in range(len(shape))]
        terms = [symbols[c] + f" * {n}u" * (n > 1) for c, n in zip(table.channels, strides, strict=True)]
        return array.read(f"&{array.name}[{' + '.join(terms)}]")

    @property
    def lookups(self) -> list[str]:
        symbols = [f"symbols[{index}]" for index in self.indices]
        return [self.lookup(number, symbols) for number in range(len(self.tables))]


class Fast(Style):
    """Compare trees, with thresholds and single channels' scores as immediates."""

    @property
    def arrays(self) -> list[Array]:
        return self.tables

    def symbol_tree(self, channel: int, target: str) -> list[str]:
        each = self.design.channels[channel]
        return compare_tree(each.thresholds, [f"{target} = {symbol};" for symbol in each.symbols])

    @property
    def joined(self) -> list[int]:
        """The channels whose symbols index a joint table."""
        return sorted({c for table in self.design.tables if len(table.channels) > 1 for c in table.channels})

    @property
    def joint_lookups(self) -> list[str]:
        symbols = [f"z{c}" for c in range(len(self.indices))]
        return [self.lookup(k, symbols) for k, table in enumerate(self.design.tables) if len(table.channels) > 1]

    def decide_tree(self, channel: int) -> list[str]:
        each, leaves = self.design.channels[channel], []
        own = [table.scores for table in self.design.tables if table.channels == (channel,)]
        for symbol in each.symbols:
            points = sum(scores[symbol] for scores in own)
            steps = [f"z{channel} = {symbol};"] if channel in self.joined else []
            leaves.append(" ".join(steps + [f"ADD(score, {literal(points)});"] * bool(points)))
        return compare_tree(each.thresholds, leaves)

    @property
    def verdict_tree(self) -> list[str] | None:
        """With one channel, only the thresholds that change the decision need comparing."""
        if len(self.design.channels) > 1:
            return None
        each = self.design.channels[0]
        scores = [self.design.bias + sum(table.scores[z] for table in self.design.tables) for z in each.symbols]
        return compare_tree(each.thresholds, [f"return {int(score > 0)};" for score in scores])


class Compact(Style):
    """Loops over tables in flash."""

    def __init__(self, design: Design, macros: Sequence[str]) -> None:
        super().__init__(design, macros)
        name, channels = design.name, design.channels
        self.counts = Array.of(f"{name}_counts", [len(c.thresholds) for c in channels], "Each channel's thresholds")
        self.thresholds = Array.of(
            f"{name}_thresholds",
            [t for c in channels for t in c.thresholds],
            "Ascending within each channel",
            design.code_type,
        )
        shared = any(c.symbols != tuple(range(len(c.symbols))) for c in channels)
        symbols = [z for c in channels for z in c.symbols]
        self.symbols = Array.of(f"{name}_symbols", symbols, "Each interval's symbol") if shared else None
        additive = [table.channels for table in design.tables] == [(c,) for c in range(len(channels))]
        scores = [score for table in design.tables for score in table.scores]
        self.scores = (
            Array.of(f"{name}_scores", scores, "Each symbol's score, channel by channel")
            if additive and not shared
            else None
        )

    @property
    def arrays(self) -> list[Array]:
        gamma = [self.scores] if self.scores else self.tables
        return [self.counts, self.thresholds, *filter(None, [self.symbols]), *gamma]
