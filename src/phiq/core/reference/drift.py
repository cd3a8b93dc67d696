"""Measuring the distribution of a design's log, and the histograms that later readings are compared by."""

from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.inputs import Scale
from phiq.core.model.spread import ChannelSpread, Spread
from phiq.core.reference.windowing import per_decision

BINS, QUANTILES = 16, 17
RECENT, STRETCH = 500, 250  # rows
MOST_STRETCHES = 400
MARGIN = 0.1  # of the logged range; a reading further out than this has left it


@dataclass(frozen=True)
class Tally:
    """A histogram of one channel's readings and how much they change, as a node counts them."""

    bounds: Floats
    """The boundaries between the bins."""
    counts: Ints
    mean_step: float
    still: int
    """The readings since the last change."""
    last: float

    @classmethod
    def of(cls, codes: Ints, edges: Ints) -> "Tally":
        steps, counts = np.abs(np.diff(codes)), np.bincount(np.searchsorted(edges, codes, "right"), minlength=BINS)
        still = len(steps) - 1 - int(np.max(np.flatnonzero(steps), initial=-1))
        return cls(_bounds(edges), counts, steps.sum() / max(len(steps), 1), still, codes[-1] if len(codes) else 0)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def below(self) -> Floats:
        """Return the share of the readings below each bound."""
        return np.cumsum(self.counts)[:-1] / max(self.rows, 1)


def _bounds(edges: Ints) -> Floats:
    return edges.astype(np.float64) - 0.5


def shares_below(spread: ChannelSpread, bounds: Floats) -> Floats:
    """Return the share of the logged readings below each bound, with a row per bound and a column per class."""
    return np.transpose([np.interp(bounds, own, np.linspace(0, 1, len(own))) for own in spread.quantiles])


def _edges(spread: ChannelSpread | None, scale: Scale) -> Ints:
    """Return the bin edges. Every class gets as many, however rare, and the outer two enclose the logged range."""
    if spread is None:
        return np.full(BINS - 1, scale.low)
    (low, high), inner = spread.range, np.quantile(np.concatenate(spread.quantiles), np.linspace(0, 1, BINS - 1)[1:-1])
    margin = MARGIN * (high - low) + 1
    return np.ceil([low - margin, *inner, high + margin]).clip(scale.low, scale.high).astype(np.int64)


def remembered(design: Design) -> Spread:
    """Return the spread that the design stored of its log, or raise InputError if it has none."""
    spread = design.made and design.made.spread
    if not spread or len(spread.channels) != len(design.channels):
        raise InputError(f"design {design.hash} does not say how its log was spread; run `phiq design` on that again")
    return spread


def edges_of(design: Design) -> list[Ints]:
    """Return the edges of each channel's histogram bins."""
    return [_edges(own, each.scale) for own, each in zip(remembered(design).channels, design.channels, strict=True)]


def _stretches(values: Ints, length: int) -> Ints:
    """Return evenly spaced stretches of `length` values, one per row."""
    length = min(length, len(values))
    starts = np.linspace(0, len(values) - length, min(2 * len(values) // length, MOST_STRETCHES)).astype(np.int64)
    return values[starts[:, None] + np.arange(length)]  # type: ignore[no-any-return]


def _channel_spread(codes: Ints, classes: Ints, count: int, scale: Scale) -> ChannelSpread | None:
    present = codes <= scale.high
    codes, classes = codes[present], classes[present]
    if min(map(len, by_class := [codes[classes == k] for k in range(count)])) < 2:
        return None
    quantiles = [np.quantile(own, np.linspace(0, 1, QUANTILES), method="nearest").tolist() for own in by_class]
    stretches = [each for own in by_class for each in _stretches(own, STRETCH)]  # so that an event is not a step
    steps = [float(np.abs(np.diff(each)).mean()) for each in stretches]
    rests = [int(each[0]) for each, step in zip(stretches, steps, strict=True) if not step]
    spread = ChannelSpread(
        quantiles=quantiles,
        least_step=min(filter(None, steps), default=0),
        rests=(min(rests), max(rests)) if rests else None,
        longest_rest=max(int(np.diff(np.flatnonzero(np.r_[1, np.diff(own), 1])).max()) for own in (codes, *by_class)),
        wander=0,
    )
    edges, strays = _edges(spread, scale), []
    expected = shares_below(spread, _bounds(edges))
    for own, kinds in zip(_stretches(codes, RECENT), _stretches(classes, RECENT), strict=True):
        due = expected @ np.bincount(kinds, minlength=count) / len(own)
        strays.append(np.abs(Tally.of(own, edges).below - due).max() - len(own) ** -0.5)
    return spread.replace(wander=round(max(0, *strays), 2))


def final_decisions(design: Design, log: Log, samples: Ints) -> Ints:
    """Return the decisions, after the rule, for each sample or window of the log."""
    decided, log, values = per_decision(design, log, samples)
    return reference.answer(decided, values, 0, log.recordings).decision


def spread_of(design: Design, sampled: Log) -> Spread | None:
    """Measure each channel's distribution in the log. Return None if no row has a class."""
    sensed, log, codes = per_decision(design.unsummarised, sampled, samples := sampled.codes(design)[0])
    _, classes, rows = np.unique(log.classes[log.counted], return_inverse=True, return_counts=True)
    if not len(rows):
        return None
    each = zip(codes[log.counted].T, sensed.channels, strict=True)
    decisions = np.bincount(final_decisions(design, sampled, samples)[log.counted], minlength=design.classes)
    channels = [_channel_spread(own, classes, len(rows), c.scale) for own, c in each]
    return Spread(rows=rows.tolist(), channels=channels, decisions=decisions.tolist())
