"""Writes γ in MicroPython: the tables, and the quickest `decide` for one sum."""

import textwrap

import numpy as np

from phiq.core.model.fusion import Table
from phiq.templates.channels import Channels
from phiq.templates.languages import indented

LONGEST_TUPLE = 256  # compiling a tuple takes many times its size in RAM, so a longer table is packed
_PACKED_LINE = 28


class Lookups:
    def __init__(self, channels: Channels) -> None:
        self._channels, self._fusion = channels, channels.design.fusion
        self.packs = any(len(table.scores) > LONGEST_TUPLE for table in self._fusion.tables)

    def literal(self, table: Table) -> list[str]:
        if len(table.scores) <= LONGEST_TUPLE:
            return ["(", *indented(textwrap.wrap(" ".join(f"{score}," for score in table.scores), 112)), ")"]
        kind = self._fusion.score_type
        packed = np.array(table.scores, kind.dtype).tobytes()
        lines = [repr(packed[at : at + _PACKED_LINE]) for at in range(0, len(packed), _PACKED_LINE)]
        return [f'array("{ {8: "b", 16: "h", 32: "i"}[kind.bits] }",', *indented(lines), ")"]

    def addition(self, number: int, symbols: str) -> str:
        """Return the statement that adds a table's score to `total`. With several sums, it is the one for sum `k`."""
        index = self._channels.index(self._fusion.tables[number], self._channels.symbols(symbols))
        return f"total += _TABLE{number}[{index}{' + k' if self._fusion.width > 1 else ''}]"

    def decide(self) -> list[str]:
        """Return the body of `decide` for one sum. A channel's own points are constants in its tree."""
        channels = self._channels
        if len(channels.indices) == 1:
            return channels.decide_alone()
        joint = {number: table for number, table in enumerate(self._fusion.tables) if not table.is_own}
        lines = [f"total = {self._fusion.bias[0]}"]
        for c, symbol in enumerate(channels.symbols("_symbols")):
            leaves = [[f"total += {points}"] if points else [] for points in channels.own_points(c)]
            if any(c in table.channels for table in joint.values()):
                leaves = [[f"{symbol} = {z}", *leaf] for z, leaf in enumerate(leaves)]
            lines += channels.tree(c, [leaves[z] for z in channels.design.channels[c].symbols])
        return [*lines, *(self.addition(number, "_symbols") for number in joint), "return 1 if total > 0 else 0"]
