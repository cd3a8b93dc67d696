"""Writes the index of a table's entry, for C and for MicroPython."""

from collections.abc import Sequence
from itertools import groupby

from phiq.core.model.design import Design
from phiq.core.model.fusion import Table


def index_terms(design: Design, table: Table, width: int = 1) -> list[tuple[int, int | None, int]]:
    """List the (channel, symbol, stride) whose terms add up to the place of an entry of `width` scores.

    A term is the stride if the channel has reached the symbol. With no symbol, it is the channel's times the stride.
    """
    terms: list[tuple[int, int | None, int]] = []
    for c, group in groupby(design.comparisons(table), lambda each: each[0]):
        own = [(c, symbol, stride * width) for _, symbol, stride in group]
        terms += [(c, None, own[0][2])] if len(own) == design.channels[c].levels - 1 else own
    return terms


def c_index(design: Design, table: Table, symbols: Sequence[str], width: int = 1) -> str:
    def term(c: int, least: int | None, stride: int) -> str:
        if least:
            return f"({symbols[c]} >= {least} ? {stride}u : 0u)"
        return f"{symbols[c]} * {stride}u" if stride > 1 else symbols[c]

    return " + ".join(term(*each) for each in index_terms(design, table, width)) or "0"


def scope_of(design: Design, table: Table) -> str:
    """Say in words what selects a table's entry."""
    names = [design.channels[c].name for c in table.channels]
    if table.cuts:
        names = [f"{name} (from {', '.join(map(str, own))})" for name, own in zip(names, table.cuts, strict=True)]
    return ", then ".join(names)


def is_own(table: Table) -> bool:
    """Whether a table has an entry for each symbol of a single channel."""
    return len(table.channels) == 1 and not table.cuts
