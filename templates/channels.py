"""Writes the comparisons of a design's channels, and the indices of its tables, in C or in MicroPython."""

import math
from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.templates.languages import Language


class Channels:
    def __init__(self, design: Design, indices: Sequence[str], given: str, language: Language) -> None:
        """`design` has no window. `indices` has each channel's place in the array that is called `given`."""
        self.design, self.indices, self._given, self._language = design, indices, given, language

    def tree(self, channel: int, leaves: Sequence[list[str]]) -> list[str]:
        """Return lines that read a channel's code, if it matters, and run the leaf of its interval."""
        tree = self._language.tree(self.design.channels[channel].thresholds, leaves)
        read = self._language.statement.format(f"code = {self._given}[{self.indices[channel]}]")
        return tree if tree == leaves[0] else [read, *tree]

    def _setting(self, channel: int, start: str, values: Sequence[int]) -> list[str]:
        return self.tree(channel, [[self._language.statement.format(f"{start} {each}")] for each in values])

    def quantize(self) -> list[str]:
        """Return lines that store each channel's symbol in `symbols`."""
        every = enumerate(self.design.channels)
        return [line for c, each in every for line in self._setting(c, f"symbols[{self.indices[c]}] =", each.symbols)]

    def decide_alone(self) -> list[str]:
        """Return lines that decide by the only channel. They compare just the thresholds that change the decision."""
        decisions = reference.decide(self.design, np.array(self.design.channels[0].symbols)[:, None])
        return self._setting(0, "return", decisions.tolist())

    def in_interval(self, channel: int, interval: int) -> list[str]:
        """Return the conditions that all hold when a channel's code is in an interval."""
        code = f"{self._given}[{self.indices[channel]}]"
        cuts = [*map(self._language.literal, self.design.channels[channel].thresholds)]
        return [f"{code} >= {cut}" for cut in cuts[:interval][-1:]] + [f"{code} < {cut}" for cut in cuts[interval:][:1]]

    def symbols(self, array: str) -> list[str]:
        return [f"{array}[{index}]" for index in self.indices]

    def own_points(self, channel: int) -> list[int]:
        """Return what each of a channel's symbols scores in the tables that depend on no other channel."""
        own = [table.scores for table in self.design.fusion.tables if table.is_own and table.channels == (channel,)]
        return [sum(scores[z] for scores in own) for z in range(self.design.channels[channel].levels)]

    def index(self, table: Table, symbols: Sequence[str]) -> str:
        """Return the expression for where a table's entry starts, given the one for each channel's symbol."""
        shape, width, language = self.design.shape(table), self.design.fusion.width, self._language
        if table.cuts:
            return " + ".join(
                language.choice.format(test=f"{symbols[c]} >= {least}", value=stride * width)
                for c, least, stride in self.design.comparisons(table)
            )
        strides = {symbols[c]: math.prod(shape[k + 1 :]) * width for k, c in enumerate(table.channels)}
        return " + ".join(f"{z} * {language.unsigned.format(n)}" if n > 1 else z for z, n in strides.items())

    def scope(self, table: Table) -> str:
        """Say in words what selects a table's entry."""
        names = [self.design.channels[c].name for c in table.channels]
        if table.cuts:
            names = [f"{name} (from {', '.join(map(str, own))})" for name, own in zip(names, table.cuts, strict=True)]
        return ", then ".join(names)
