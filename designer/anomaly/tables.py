"""Turns a mixture into an integer design: for each mode, a sum of how unlikely each channel's symbol is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from phiq.core.arrays import Ints
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.designer.anomaly.intervals import interval_costs, tail_costs
from phiq.designer.anomaly.mixture import Mixture

STRANGEST = 127  # the largest table entry, so that an entry takes one byte
HEADROOM = 3  # entries saturate at this many times the score that it takes to alarm
USUAL = 0.5  # nats by which a Gaussian's reading costs more than its mean does, on average


@dataclass(frozen=True)
class Layout:
    """The intervals and scale that the final design shares with each fold's, so that their scores compare."""

    inputs: Sequence[Input]
    edges: Sequence[Ints]
    """The edges of each channel's intervals between its guards."""
    symbols: Sequence[Ints]
    """The symbol of each of those intervals."""
    guards_share: bool
    """Whether a channel's two guard intervals have one symbol."""
    threshold: float
    """The cost in nats that scores 0."""
    score_scale: float
    tail_weight: float
    """The weight of the tail cost, beside the density's cost."""

    def design(self, mixture: Mixture) -> Design:
        """Build the integer design for a mixture. Each mode's entries count from 0 at its most usual symbol."""
        base, channels, tables = -np.log(mixture.shares) - self.threshold, [], []
        for c, (each, edges) in enumerate(zip(self.inputs, self.edges, strict=True)):
            costs = interval_costs(mixture, c, edges) + self.tail_weight * tail_costs(mixture, c, edges)
            base += costs.min(axis=0)
            channel, guards = self._guarded(c)
            entries = [
                *[np.full(len(base), STRANGEST)] * guards[0],
                *np.minimum((costs - costs.min(axis=0)) * self.score_scale, STRANGEST - 1),
                *[np.full(len(base), STRANGEST)] * guards[1],
            ]
            if each.scale.missing is not None:
                entries.append(np.full(len(base), USUAL * self.score_scale))
            means = [
                np.mean(entries, axis=0, where=np.array(channel.symbols)[:, None] == s) for s in range(channel.levels)
            ]
            channels.append(channel)
            tables.append(Table(channels=(c,), scores=np.rint(means).astype(int).ravel().tolist()))
        bias = np.rint(base * self.score_scale).astype(int).tolist()
        return Design(name="draft", channels=channels, fusion=Fusion(bias=bias, tables=tables, modes=len(bias) > 1))

    def _guarded(self, c: int) -> tuple[Channel, tuple[int, int]]:
        """Build a channel, and count its guard intervals below and above. At an end of its scale it has none."""
        each, edges, inner = self.inputs[c], self.edges[c], self.symbols[c].tolist()
        below, above = int(edges[0] > each.scale.low), int(edges[-1] <= each.scale.high)
        thresholds, guard = edges[1 - below : len(inner) + above].tolist(), max(inner) + 1
        symbols = [guard] * below + inner + [guard] * above if self.guards_share else [*range(len(thresholds) + 1)]
        if each.scale.missing is not None:
            thresholds, symbols = [*thresholds, each.scale.missing], [*symbols, max(symbols) + 1]
        return Channel.raw(each, thresholds, symbols), (below, above)


def scale_for(mixture: Mixture, threshold: float) -> float:
    """Return the number of score points for one nat."""
    return STRANGEST / HEADROOM / max(threshold - float(mixture.costs(mixture.means).min()), 1)


def shared_symbols(mixture: Mixture, channel: int, edges: Ints, levels: int) -> tuple[Ints, Ints]:
    """Group intervals with like costs into `levels` symbols. Returns the edges still needed, and their symbols."""
    if len(edges) - 1 <= levels:
        return edges, np.arange(len(edges) - 1)
    costs = interval_costs(mixture, channel, edges)
    symbols = cut_tree(linkage(np.log1p(costs - costs.min(axis=0)), "ward"), levels)[:, 0]
    begins = np.diff(symbols, prepend=-1) != 0
    return edges[np.r_[begins, True]], symbols[begins]


def lowered(design: Design, drop: int) -> Design:
    """Lower every score by `drop`, but keep a guard interval able to alarm whatever the other channels read."""
    bias = [each - drop for each in design.fusion.bias]
    guard = max(STRANGEST, 1 - min(bias))
    tables = [t.replace(scores=[guard if s >= STRANGEST else s for s in t.scores]) for t in design.fusion.tables]
    return design.replace(fusion=design.fusion.replace(bias=bias, tables=tables))


def guarded_ranges(design: Design) -> dict[str, tuple[int, int]]:
    """Return each channel's least and greatest code between its guard intervals."""
    ranges = {}
    for channel, table in zip(design.channels, design.fusion.tables, strict=True):
        entries = table.scores[:: design.fusion.width]
        inner = [k for k in range(len(channel.cuts) + 1) if entries[channel.symbols[k]] < STRANGEST]
        ranges[channel.name] = channel.edges[inner[0]], channel.edges[inner[-1] + 1] - 1
    return ranges


def with_modes(design: Design, kept: Ints) -> Design:
    """Return the design with only the modes in `kept`."""

    def columns(scores: Sequence[int]) -> list[int]:
        return list(np.reshape(scores, (-1, design.fusion.width))[:, kept].ravel().tolist())

    tables = [table.replace(scores=columns(table.scores)) for table in design.fusion.tables]
    return design.replace(fusion=Fusion(bias=columns(design.fusion.bias), tables=tables, modes=len(kept) > 1))
