"""The two ways of writing a design in C. Both are exact."""

import math
from collections.abc import Sequence

from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.templates.ctext import Array, literal
from phiq.templates.library.trees import compare_tree

MOST_UNROLLED = 4  # tables; beyond this, a loop over them is shorter
STEPPING = ["step", "init", "quantize", "score", "put", "append", "finish", "widths", "missing"]


class Style:
    """What both share: γ as one array for each table."""

    def __init__(self, design: Design, macros: Sequence[str]) -> None:
        self.design = design
        self.indices = [f"{design.name.upper()}_CH_{macro}" for macro in macros]
        self.bias = literal(design.bias)
        self.tables = [
            Array.of(f"{design.name}_table{k}", table.scores, f"Scores by the symbol of {self._scope(table)}")
            for k, table in enumerate(design.tables)
        ]

    def _scope(self, table: Table) -> str:
        return ", then ".join(self.design.channels[c].name for c in table.channels)

    def lookup(self, number: int, symbols: Sequence[str]) -> str:
        """A table's entry, given an expression for each channel's symbol."""
        table, array = self.design.tables[number], self.tables[number]
        shape = self.design.shape(table)
        strides = [math.prod(shape[k + 1 :]) for k in range(len(shape))]
        terms = [symbols[c] + f" * {n}u" * (n > 1) for c, n in zip(table.channels, strides, strict=True)]
        index = " + ".join(terms)
        narrow = len(terms) > 1 and len(table.scores) <= 256  # so that an 8-bit chip works it out in one byte
        return array.read(f"&{array.name}[{f'(uint8_t)({index})' if narrow else index}]")

    @property
    def arrays(self) -> list[Array]:
        return self.tables

    @property
    def decision_symbols(self) -> list[str]:
        """The function that decides, and then all that it needs."""
        calls = STEPPING if self.design.stateful else ["decide", "quantize", "score"]
        return [f"{self.design.name}_{call}" for call in calls] + [array.name for array in self.arrays]

    @property
    def lookups(self) -> list[str]:
        symbols = [f"symbols[{index}]" for index in self.indices]
        return [self.lookup(number, symbols) for number in range(len(self.tables))]


class Fast(Style):
    """Compare trees, with thresholds and single channels' scores as immediates."""

    @property
    def decision_symbols(self) -> list[str]:
        if self.design.stateful:
            return super().decision_symbols
        joint = [array.name for array, t in zip(self.tables, self.design.tables, strict=True) if len(t.channels) > 1]
        return [f"{self.design.name}_decide", *joint]

    def symbol_tree(self, channel: int, target: str) -> list[str]:
        each = self.design.channels[channel]
        return compare_tree(each.thresholds, [f"{target} = {symbol};" for symbol in each.symbols])

    @property
    def joined(self) -> list[int]:
        """The channels whose symbols index a joint table."""
        return sorted({c for table in self.design.tables if len(table.channels) > 1 for c in table.channels})

    def joint_lookups(self, channel: int) -> list[str]:
        """Those that this channel completes. Made at once, they leave fewer symbols to hold in registers."""
        symbols, scopes = [f"z{c}" for c in range(len(self.indices))], [t.channels for t in self.design.tables]
        return [self.lookup(k, symbols) for k, scope in enumerate(scopes) if len(scope) > 1 and max(scope) == channel]

    def decide_tree(self, channel: int) -> list[str]:
        each, leaves = self.design.channels[channel], []
        own = [table.scores for table in self.design.tables if table.channels == (channel,)]
        for symbol in each.symbols:
            points = sum(scores[symbol] for scores in own)
            steps = [f"z{channel} = {symbol};"] if channel in self.joined else []
            leaves.append(" ".join(steps + [f"ADD(score, {literal(points)});"] * bool(points)))
        return compare_tree(each.thresholds, leaves)

    @property
    def verdict_tree(self) -> list[str] | None:
        """With one channel, only the thresholds that change the decision need comparing."""
        if len(self.design.channels) > 1:
            return None
        each = self.design.channels[0]
        scores = [self.design.bias + sum(table.scores[z] for table in self.design.tables) for z in each.symbols]
        return compare_tree(each.thresholds, [f"return {int(score > 0)};" for score in scores])


class Compact(Style):
    """Loops over tables in flash. Q is one row for each interval, and additive scores lie in those rows."""

    def __init__(self, design: Design, macros: Sequence[str]) -> None:
        super().__init__(design, macros)
        name, channels, tables = design.name, design.channels, design.tables
        self.first = literal(design.code_type.low)
        self.shared = any(c.symbols != tuple(range(len(c.symbols))) for c in channels)
        additive = [table.channels for table in tables] == [(c,) for c in range(len(channels))]
        scores = Array.of(f"{name}_scores", [s for table in tables for s in table.scores], "The tables, end to end")
        self.points = scores if additive else None
        self.scores = scores if not additive and len(tables) > MOST_UNROLLED else None
        scopes = [
            n for t in tables for n in (len(t.channels), *(x for c in t.channels for x in (channels[c].levels, c)))
        ]
        purpose = "Each table's count of channels, then each one's count of symbols and its index"
        self.scopes = Array.of(f"{name}_scopes", scopes, purpose)
        self.froms = Array.of("from", [], "", design.code_type)

    def rows(self, channel: int) -> list[str]:
        each, rows = self.design.channels[channel], []
        for start, symbol in zip(("FIRST", *map(literal, each.thresholds)), each.symbols, strict=True):
            points = [literal(self.design.tables[channel].scores[symbol])] if self.points else []
            rows.append(f"{{{', '.join([start, *[str(symbol)] * self.shared, *points])}}},")
        return [" ".join(rows[k : k + 6]) for k in range(0, len(rows), 6)]

    @property
    def arrays(self) -> list[Array]:
        return [] if self.points else [self.scopes, self.scores] if self.scores else self.tables

    @property
    def decision_symbols(self) -> list[str]:
        alone = self.points and not self.design.stateful
        return [*super().decision_symbols[: 1 if alone else None], f"{self.design.name}_intervals"]


class Calibrated(Style):
    """The thresholds are in the caller's state, so there is only one way to write it."""

    def __init__(self, design: Design, macros: Sequence[str]) -> None:
        super().__init__(design, macros)
        name, channels = design.name, design.channels
        thresholds = [t for c in channels for t in c.thresholds]
        self.total = len(thresholds)
        self.nominal = Array.of(f"{name}_nominal", thresholds, "The design's own thresholds", design.code_type)
        self.counts = Array.of(f"{name}_counts", [len(c.thresholds) for c in channels], "How many each channel has")
        self.symbols = Array.of(f"{name}_symbols", [z for c in channels for z in c.symbols], "Each interval's symbol")

    @property
    def arrays(self) -> list[Array]:
        return [self.nominal, self.counts, self.symbols, *self.tables]

    @property
    def decision_symbols(self) -> list[str]:
        calls = [*STEPPING, "load", "check", "get"]
        return [f"{self.design.name}_{call}" for call in calls] + [array.name for array in self.arrays]
