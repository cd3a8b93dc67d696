"""The base class of the styles."""

from collections.abc import Sequence

from phiq.core.model.fusion import Table
from phiq.core.model.program import Program
from phiq.templates.ctext import Array, literal
from phiq.templates.entries import c_index, scope_of
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.styles.sums import Sums

STEPPING = ["step", "init", "quantize", "score", "put", "append", "close", "widths", "missing", "levels"]


class Style:
    """Writes each score table as an array. A style names the template of each C function that it writes."""

    quantize_template: str
    score_template = "library/styles/score_lookups.c.j2"
    decide_template: str
    unrolls = False
    """Whether the style unrolls loops, which spends flash to save cycles."""
    loops = False
    """Whether the style loops over the tables even if it `unrolls`."""

    def __init__(self, program: Program) -> None:
        design = self.design = program.design.on_values
        self.stateful = program.stateful
        self.indices = [str(c) if program.design.window else each.index for c, each in enumerate(named_inputs(design))]
        self.bias = literal(design.fusion.bias[0])
        self.sums = Sums(design, self.indices, self.unrolls, self.loops) if design.fusion.width > 1 else None
        if self.sums:
            self.score_template = "library/styles/score_modes.c.j2"
            self.decide_template = "library/styles/size_decide_tables.c.j2"
        self.tables = (
            self.sums.arrays
            if self.sums
            else [
                Array.of(f"{design.name}_table{k}", table.scores, f"Scores by the symbol of {self._scope(table)}")
                for k, table in enumerate(design.fusion.tables)
            ]
        )

    def _scope(self, table: Table) -> str:
        return scope_of(self.design, table)

    def in_interval(self, channel: int, interval: int) -> list[str]:
        """Return the C conditions, inside NAME_step, that all hold when a channel's code is in an interval."""
        thresholds, code = self.design.channels[channel].thresholds, f"codes[{self.indices[channel]}]"
        lower, upper = thresholds[:interval][-1:], thresholds[interval:][:1]
        return [f"{code} >= {literal(t)}" for t in lower] + [f"{code} < {literal(t)}" for t in upper]

    def lookup(self, number: int, symbols: Sequence[str]) -> str:
        """Return the C expression that reads table `number`, given an expression for each channel's symbol."""
        table, array = self.design.fusion.tables[number], self.tables[number]
        index = c_index(self.design, table, symbols)
        narrow = len(table.channels) > 1 and len(table.scores) <= 256  # so that an 8-bit chip works it out in one byte
        return array.at(f"(uint8_t)({index})" if narrow else index)

    @property
    def arrays(self) -> list[Array]:
        return self.tables

    @property
    def decision_symbols(self) -> list[str]:
        """The linker symbols of the function that decides, and then of the functions and arrays that it needs."""
        calls = STEPPING if self.stateful else ["decide", "quantize", "score"]
        return self.with_arrays(calls)

    def with_arrays(self, calls: Sequence[str]) -> list[str]:
        calls = [*calls, *(["scores", "sums", "add", "winner"] if self.sums else [])]
        return [f"{self.design.name}_{call}" for call in calls] + [array.name for array in self.arrays]

    @property
    def lookups(self) -> list[str]:
        symbols = [f"symbols[{index}]" for index in self.indices]
        return [self.lookup(number, symbols) for number in range(len(self.tables))]
