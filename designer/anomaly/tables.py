"""Turns a mixture into an integer design: for each mode, a sum of how unlikely each channel's symbol is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
            entries = list(np.rint((costs - costs.min(axis=0)) * self.score_scale).clip(max=STRANGEST - 1))
            channels.append(channel := _guarded(each, edges))
            if channel.cuts != tuple(edges[1:-1].tolist()):
                entries.append(np.full(len(base), STRANGEST))
            if each.scale.missing is not None:
                entries.append(np.full(len(base), round(USUAL * self.score_scale)))
            tables.append(Table(channels=(c,), scores=np.ravel(entries).astype(int).tolist()))
        bias = np.rint(base * self.score_scale).astype(int).tolist()
        return Design(name="draft", channels=channels, fusion=Fusion(bias=bias, tables=tables, modes=len(bias) > 1))


def scale_for(mixture: Mixture, threshold: float) -> float:
    """Return the number of score points for one nat."""
    return STRANGEST / HEADROOM / max(threshold - float(mixture.costs(mixture.means).min()), 1)


def _guarded(each: Input, edges: Ints) -> Channel:
    """Build a channel whose two guard intervals share a symbol. It is the last, but for a missing reading's."""
    inner = len(edges) - 1
    below, above = int(edges[0] > each.scale.low), int(edges[-1] <= each.scale.high)
    thresholds = edges[1 - below : inner + above].tolist()
    symbols = [*[inner] * below, *range(inner), *[inner] * above]
    if each.scale.missing is not None:
        thresholds, symbols = [*thresholds, each.scale.missing], [*symbols, max(symbols) + 1]
    return Channel.raw(each, thresholds, symbols)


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
