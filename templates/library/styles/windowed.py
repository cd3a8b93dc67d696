"""The style of a library with a window."""

from phiq.core.model.program import Program
from phiq.templates.ctext import Array
from phiq.templates.library.styles.style import STEPPING, Style
from phiq.templates.library.window import WindowCode


class WindowedStyle(Style):
    """Writes loops over tables. They run once a window, so they cost few cycles a sample, and save kilobytes."""

    quantize_template = "library/styles/windowed_quantize.c.j2"
    unrolls = loops = True

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        design, self.window = self.design, WindowCode(program.design)
        name, channels = design.name, design.channels
        thresholds = [t for c in channels for t in c.thresholds]
        self.thresholds = Array.of(f"{name}_thresholds", thresholds, "Each feature's in turn", design.code_type)
        self.counts = Array.of(f"{name}_counts", [len(c.thresholds) for c in channels], "How many each feature has")
        symbols = Array.of(f"{name}_symbols", [z for c in channels for z in c.symbols], "Each interval's symbol")
        self.symbols = symbols if any(c.symbols != tuple(range(len(c.symbols))) for c in channels) else None

    @property
    def arrays(self) -> list[Array]:
        return [*self.window.arrays, self.thresholds, self.counts, *filter(None, [self.symbols]), *self.tables]

    @property
    def decision_symbols(self) -> list[str]:
        own = ["take", "finish", "clear", "step_values", "log", "amplitude", "watch", "skip"]
        return self.with_arrays([*STEPPING, *own])
