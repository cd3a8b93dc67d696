"""The arrays of Q, for a loop to search."""

from phiq.core.model.design import Design
from phiq.templates.ctext import Array


class Thresholds:
    def __init__(self, design: Design, loops: bool) -> None:
        """`design` has no window. Unless it `loops`, the C has trees of comparisons, and no arrays."""
        name, channels, self.loops = design.name, design.channels, loops
        values, counts = [t for c in channels for t in c.thresholds], [len(c.thresholds) for c in channels]
        self.values = Array.of(f"{name}_thresholds", values, "Each channel's thresholds in turn", design.code_type)
        self.counts = Array.of(f"{name}_counts", counts, "The number of thresholds that each channel has")
        self.symbols = None
        """The symbol of each interval, unless that is always the interval's own number."""
        if any(c.symbols != tuple(range(len(c.symbols))) for c in channels):
            symbols = [z for c in channels for z in c.symbols]
            self.symbols = Array.of(f"{name}_symbols", symbols, "The symbol of each interval")
        self.arrays = [each for each in (self.values, self.counts, self.symbols) if each and loops]
