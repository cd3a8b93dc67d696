"""Writes Q and γ as lines of MicroPython: trees of comparisons, and tables."""

import textwrap
from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.templates.entries import index_terms, scope_of

LONGEST_TUPLE = 256  # compiling a tuple takes many times its size in RAM, so a longer table is packed
_PACKED_LINE = 28


def compare_tree(thresholds: Sequence[int], leaves: Sequence[Sequence[str]]) -> list[str]:
    """Return lines that run leaves[k] when `code` lies in interval k."""
    changes = [k for k in range(len(thresholds)) if leaves[k] != leaves[k + 1]]
    if not changes:
        return list(leaves[0])
    middle = changes[len(changes) // 2]
    below = compare_tree(thresholds[:middle], leaves[: middle + 1])
    above = compare_tree(thresholds[middle + 1 :], leaves[middle + 1 :])
    if not below:
        return [f"if code >= {thresholds[middle]}:", *_indented(above)]
    lines = [f"if code < {thresholds[middle]}:", *_indented(below)]
    if above and above[0].startswith("if "):
        return [*lines, f"el{above[0]}", *above[1:]]
    return [*lines, "else:", *_indented(above)] if above else lines


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class Lookups:
    def __init__(self, design: Design, indices: Sequence[str]) -> None:
        """`design` has no window, and `indices` names each channel's place."""
        self._design, self._indices = design, indices
        self.packs = any(len(table.scores) > LONGEST_TUPLE for table in design.fusion.tables)

    def _tree(self, channel: int, leaves: Sequence[Sequence[str]], given: str = "codes") -> list[str]:
        tree = compare_tree(self._design.channels[channel].thresholds, leaves)
        return [f"code = {given}[{self._indices[channel]}]", *tree] if tree != leaves[0] else tree

    def quantize(self, given: str) -> list[str]:
        """Return lines that store in `symbols` the symbol of each value in the sequence called `given`."""
        return [
            line
            for c, channel in enumerate(self._design.channels)
            for line in self._tree(c, [[f"symbols[{self._indices[c]}] = {z}"] for z in channel.symbols], given)
        ]

    @property
    def tables(self) -> list[tuple[str, list[str]]]:
        """Return what each table is indexed by, and the lines of its literal."""
        return [(scope_of(self._design, table), self._value(table)) for table in self._design.fusion.tables]

    def _value(self, table: Table) -> list[str]:
        if len(table.scores) <= LONGEST_TUPLE:
            return ["(", *_indented(textwrap.wrap(" ".join(f"{score}," for score in table.scores), 112)), ")"]
        kind = self._design.fusion.score_type
        packed = np.array(table.scores, kind.dtype).tobytes()
        lines = [repr(packed[at : at + _PACKED_LINE]) for at in range(0, len(packed), _PACKED_LINE)]
        return [f'array("{ {8: "b", 16: "h", 32: "i"}[kind.bits] }",', *_indented(lines), ")"]

    def _entry(self, number: int, symbols: str) -> str:
        """Return the expression that reads a table. With several sums, it reads the score for sum `k`."""
        table, width = self._design.fusion.tables[number], self._design.fusion.width
        places = []
        for c, least, stride in index_terms(self._design, table, width):
            symbol = f"{symbols}[{self._indices[c]}]"
            if least:
                places.append(f"({stride} if {symbol} >= {least} else 0)")
            else:
                places.append(f"{symbol} * {stride}" if stride > 1 else symbol)
        return f"_TABLE{number}[{' + '.join([*places, 'k'] if width > 1 else places)}]"

    @property
    def entries(self) -> list[str]:
        return [self._entry(number, "symbols") for number in range(len(self._design.fusion.tables))]

    @property
    def decide(self) -> list[str]:
        """Return the body of `decide` for one sum. A channel's own points are constants in its tree."""
        design = self._design
        if len(design.channels) == 1:
            decisions = reference.decide(design, np.array(design.channels[0].symbols)[:, None])
            return self._tree(0, [[f"return {decision}"] for decision in decisions])
        joint = [number for number, table in enumerate(design.fusion.tables) if not table.is_own]
        joined = {c for number in joint for c in design.fusion.tables[number].channels}
        lines = [f"total = {design.fusion.bias[0]}"]
        for c, channel in enumerate(design.channels):
            lines += self._tree(c, [self._leaf(c, symbol, c in joined) for symbol in channel.symbols])
        lines += [f"total += {self._entry(number, '_symbols')}" for number in joint]
        return [*lines, "return 1 if total > 0 else 0"]

    def _leaf(self, channel: int, symbol: int, joined: bool) -> list[str]:
        lines = [f"_symbols[{self._indices[channel]}] = {symbol}"] if joined else []
        points = sum(
            table.scores[symbol]
            for table in self._design.fusion.tables
            if table.is_own and table.channels == (channel,)
        )
        return [*lines, f"total {'-' if points < 0 else '+'}= {abs(points)}"] if points else lines
