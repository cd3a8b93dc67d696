"""The style of a library with calibration."""

from phiq.core.model.program import Program
from phiq.templates.ctext import Array
from phiq.templates.library.styles.size import MOST_UNROLLED, scopes_of, scores_of
from phiq.templates.library.styles.style import STEPPING, Style


class StoredStyle(Style):
    """Writes C that keeps the thresholds in the caller's state. If `small`, it saves flash at the cost of cycles."""

    quantize_template = "library/styles/stored_quantize.c.j2"

    def __init__(self, program: Program, small: bool) -> None:
        super().__init__(program)
        design = program.design
        name, channels = design.name, design.channels
        thresholds = [t for c in channels for t in c.thresholds]
        self.total = len(thresholds)
        self.nominal = Array.of(f"{name}_nominal", thresholds, "The design's own thresholds", design.code_type)
        self.counts = Array.of(f"{name}_counts", [len(c.thresholds) for c in channels], "How many each channel has")
        self.symbols = Array.of(f"{name}_symbols", [z for c in channels for z in c.symbols], "Each interval's symbol")
        self.maps_symbols = not small or any(c.symbols != tuple(range(len(c.symbols))) for c in channels)
        if (
            small
            and not self.sums
            and not any(t.cuts for t in design.fusion.tables)
            and len(design.fusion.tables) > MOST_UNROLLED
        ):
            self.score_template = "library/styles/size_score_tables.c.j2"
            self.scopes, self.scores = scopes_of(design), scores_of(design)
            self.tables = [self.scopes, self.scores]

    def in_interval(self, channel: int, interval: int) -> list[str]:
        return [f"intervals[{self.indices[channel]}] == {interval}"]

    @property
    def arrays(self) -> list[Array]:
        symbols = [self.symbols] if self.maps_symbols else []
        return [self.nominal, self.counts, *symbols, *self.tables]

    @property
    def decision_symbols(self) -> list[str]:
        return self.with_arrays([*STEPPING, "load", "check", "get", "sealed"])
