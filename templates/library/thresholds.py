"""Writes Q in C: a tree of comparisons for each channel, or arrays of thresholds for one loop to search."""

from collections.abc import Sequence

from phiq.core.model.design import Design
from phiq.templates.ctext import Array, literal
from phiq.templates.library.trees import channel_trees


class Thresholds:
    def __init__(self, design: Design, indices: Sequence[str], loops: bool) -> None:
        """`design` has no window, and `indices` has the C for each channel's place in an array."""
        self._design, self._indices, self.loops = design, indices, loops
        name, channels = design.name, design.channels
        values, counts = [t for c in channels for t in c.thresholds], [len(c.thresholds) for c in channels]
        self.values = Array.of(f"{name}_thresholds", values, "Each channel's thresholds in turn", design.code_type)
        self.counts = Array.of(f"{name}_counts", counts, "The number of thresholds that each channel has")
        self.symbols = None
        """The symbol of each interval, unless that is always the interval's own number."""
        if any(c.symbols != tuple(range(len(c.symbols))) for c in channels):
            symbols = [z for c in channels for z in c.symbols]
            self.symbols = Array.of(f"{name}_symbols", symbols, "The symbol of each interval")

    @property
    def arrays(self) -> list[Array]:
        return [each for each in (self.values, self.counts, self.symbols) if each and self.loops]

    @property
    def trees(self) -> list[str]:
        """Return the lines of a function that stores each channel's symbol."""
        rows = zip(self._design.channels, self._indices, strict=True)
        leaves = [[f"symbols[{index}] = {z};" for z in each.symbols] for each, index in rows]
        declaration, trees = channel_trees(self._design, self._indices, leaves)
        return [declaration, *(line for tree in trees for line in tree)]

    def in_interval(self, channel: int, interval: int) -> list[str]:
        """Return the C conditions that all hold when a channel's code is in an interval."""
        thresholds, code = self._design.channels[channel].thresholds, f"codes[{self._indices[channel]}]"
        lower, upper = thresholds[:interval][-1:], thresholds[interval:][:1]
        return [f"{code} >= {literal(t)}" for t in lower] + [f"{code} < {literal(t)}" for t in upper]
