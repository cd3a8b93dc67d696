"""The style of a library with calibration."""

from phiq.core.model.program import Program
from phiq.templates.ctext import Array
from phiq.templates.library.styles.style import STEPPING, Style


class StoredStyle(Style):
    """The thresholds are in the caller's state, so there is only one way to write it."""

    quantize_template = "library/styles/stored_quantize.c.j2"

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        design = program.design
        name, channels = design.name, design.channels
        thresholds = [t for c in channels for t in c.thresholds]
        self.total = len(thresholds)
        self.nominal = Array.of(f"{name}_nominal", thresholds, "The design's own thresholds", design.code_type)
        self.counts = Array.of(f"{name}_counts", [len(c.thresholds) for c in channels], "How many each channel has")
        self.symbols = Array.of(f"{name}_symbols", [z for c in channels for z in c.symbols], "Each interval's symbol")

    def in_interval(self, channel: int, interval: int) -> list[str]:
        return [f"intervals[{self.indices[channel]}] == {interval}"]

    @property
    def arrays(self) -> list[Array]:
        return [self.nominal, self.counts, self.symbols, *self.tables]

    @property
    def decision_symbols(self) -> list[str]:
        return self.with_arrays([*STEPPING, "load", "check", "get", "sealed"])
