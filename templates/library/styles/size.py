"""The style for `--optimize size`."""

from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.templates.ctext import Array, literal
from phiq.templates.library.styles.style import Style

MOST_UNROLLED = 4  # tables; beyond this, a loop over them is shorter


def scores_of(design: Design) -> Array:
    return Array.of(
        f"{design.name}_scores", [s for t in design.fusion.tables for s in t.scores], "The tables, end to end"
    )


def scopes_of(design: Design) -> Array:
    levels = [channel.levels for channel in design.channels]
    scopes = [
        n for t in design.fusion.tables for n in (len(t.channels), *(x for c in t.channels for x in (levels[c], c)))
    ]
    purpose = "Each table's count of channels, then each one's count of symbols and its index"
    return Array.of(f"{design.name}_scopes", scopes, purpose)


class SizeStyle(Style):
    """Writes loops over tables in flash. The quantizer has a row for each interval, holding any additive score."""

    quantize_template = "library/styles/size_quantize.c.j2"

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        design = program.design
        name, channels, tables = design.name, design.channels, design.fusion.tables
        self.first = f"({literal(design.code_type.low)})" if design.code_type.low else "0"
        self.shared = any(c.symbols != tuple(range(len(c.symbols))) for c in channels)
        whole = not self.sums and not any(table.cuts for table in tables)
        additive = whole and [table.channels for table in tables] == [(c,) for c in range(len(channels))]
        scores = scores_of(design)
        self.points = scores if additive else None
        self.scores = scores if whole and not additive and len(tables) > MOST_UNROLLED else None
        self.scopes = scopes_of(design)
        self.read_from = Array.of("from", [], "", design.code_type).read("&at->from")
        rows, self.count = f"{name}_intervals", sum(len(c.symbols) for c in channels)
        self.each_interval = f"for (const interval_t *at = {rows}; at != {rows} + {self.count}; at++)"
        layout = "rows" if additive else "tables"
        self.decide_template = f"library/styles/size_decide_{layout}.c.j2"
        if self.points or self.scores:
            self.score_template = f"library/styles/size_score_{layout}.c.j2"

    def rows(self, channel: int) -> list[str]:
        each, rows = self.design.channels[channel], []
        for start, symbol in zip(("FIRST", *map(literal, each.thresholds)), each.symbols, strict=True):
            points = [literal(self.design.fusion.tables[channel].scores[symbol])] if self.points else []
            rows.append(f"{{{', '.join([start, *[str(symbol)] * self.shared, *points])}}},")
        return [" ".join(rows[k : k + 6]) for k in range(0, len(rows), 6)]

    @property
    def arrays(self) -> list[Array]:
        return [] if self.points else [self.scopes, self.scores] if self.scores else self.tables

    @property
    def decision_symbols(self) -> list[str]:
        alone = self.points and not self.stateful
        return [*super().decision_symbols[: 1 if alone else None], f"{self.design.name}_intervals"]
