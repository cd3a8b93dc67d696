"""Lays out score tables with several integers an entry: a score for each of many classes, or each normal mode.

The code that decides goes through NAME_sums and keeps no copy of a score, so HIL sees each one.
"""

from collections.abc import Sequence

from phiq.core.model.design import Design
from phiq.templates.ctext import Array, literal
from phiq.templates.entries import c_index

MOST_UNROLLED = 8  # sums; more would not stay in an 8-bit chip's registers


class Sums:
    def __init__(self, design: Design, indices: Sequence[str], unrolls: bool, loops: bool) -> None:
        """Lay out the design's tables in one array. `indices` has each channel's index in `symbols`, as C."""
        self.width = width = design.fusion.width
        additive = [table.channels for table in design.fusion.tables] == [(c,) for c in range(len(design.channels))]
        levels = Array.of(f"{design.name}_highest", [c.levels - 1 for c in design.channels], "Each table's last symbol")
        self.highest = levels if loops and additive and not any(t.cuts for t in design.fusion.tables) else None
        self.unrolled = unrolls and (width <= MOST_UNROLLED or bool(self.highest))
        self.bias = [*map(literal, design.fusion.bias)]
        scores = [score for table in design.fusion.tables for score in table.scores]
        self.entries = Array.of(
            f"{design.name}_entries", scores, f"The tables end to end, with {width} scores an entry"
        )
        self.arrays = [self.entries] * bool(scores) + [levels] * bool(self.highest)
        self.addresses, start = list[str](), 0
        """The C address of the entry that the symbols select in each table."""
        for table in design.fusion.tables:
            index = c_index(design, table, [f"symbols[{each}]" for each in indices], width)
            self.addresses.append(f"&{self.entries.name}[{f'{start}u + ' if start else ''}{index}]")
            start += len(table.scores)
