"""Describes how a table is indexed, for C and for MicroPython."""

import math

from phiq.core.model.design import Design
from phiq.core.model.fusion import Table


def index_terms(design: Design, table: Table, width: int = 1) -> list[tuple[int, int | None, int]]:
    """List the (channel, symbol, stride) whose terms add up to the place of an entry of `width` scores.

    A term is the stride if the channel has reached the symbol. With no symbol, it is the channel's times the stride.
    """
    if table.cuts:
        return [(c, symbol, stride * width) for c, symbol, stride in design.comparisons(table)]
    shape = design.shape(table)
    return [(c, None, math.prod(shape[k + 1 :]) * width) for k, c in enumerate(table.channels)]


def scope_of(design: Design, table: Table) -> str:
    """Say in words what selects a table's entry."""
    names = [design.channels[c].name for c in table.channels]
    if table.cuts:
        names = [f"{name} (from {', '.join(map(str, own))})" for name, own in zip(names, table.cuts, strict=True)]
    return ", then ".join(names)
