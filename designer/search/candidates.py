"""The candidate designs: a few families of models, each at growing sizes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from phiq.core.arrays import Floats
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.bins import Bins
from phiq.designer.search.breakpoints import BreakpointGrowth
from phiq.designer.search.fit import Fit
from phiq.designer.search.growth import Growth, empty_model, noise_gain
from phiq.designer.search.model import Model, whole
from phiq.designer.search.moves import share_symbols
from phiq.designer.search.prices import CHANNELS, FLASH, Prices, Spending

GROWTH = 1.7  # the ratio of each size to the one before
SMALLEST_JOINT = 3
QUANTILE_LEVELS = (3, 5, 8, 16, 32)
BREAKPOINTS = (2, 3, 4, 6, 9, 16)
ROWS_A_LEVEL = 12
NEARLY_ALL = 0.75
FEW_CHANNELS = 8
SHORT_LOG = 100  # rows for each channel


Family = Literal["joint", "additive", "quantiles"]
"""A way to make models of growing size: grown with joint tables, or without; or cut at each channel's quantiles."""


class Candidate(NamedTuple):
    """A design's recipe, which means the same on every fold."""

    family: Family
    step: int | None
    """How many times the model has grown. None means for as long as it can."""
    ridge: float


CONSTANT = Candidate("additive", 0, 0)


class Grown(NamedTuple):
    model: Model
    cost: Floats
    size: float


def families(options: SearchOptions) -> list[Family]:
    """Return the families that the options allow, the likeliest to win first."""
    if len(options.levels) == 1:  # one channel's thresholds are placed exactly later, but its breakpoints are not
        return ["additive", "quantiles"] if options.target else ["additive"]
    if options.tactics.smooth and options.fusion in ("auto", "additive") and not options.budgeted:
        return ["quantiles"]
    grown: list[Family] = ["joint", "additive"] if options.order > 1 else ["additive"]
    grown = grown[::-1] if options.tactics.pooled else grown
    return grown if options.budgeted or options.fusion == "table" else [*grown, "quantiles"]


def untuned(options: SearchOptions) -> Candidate:
    """Return the candidate of a design that is not tuned: every channel with all its bits, and the weakest ridge."""
    return Candidate("joint" if options.fusion in ("pairs", "table") else "additive", None, options.ridges[0])


@dataclass
class Search:
    """Makes the candidates' models on one sample."""

    sample: Sample
    options: SearchOptions
    prices: Prices

    @cached_property
    def _bins(self) -> Bins:
        return Bins.of(self.sample, max(self.options.levels))

    @cached_property
    def sizes(self) -> list[float]:
        """The prices at which a growing model is taken: from that of one threshold to the whole budget."""
        prices = self.prices
        sizes = [float((prices.units.threshold + prices.added(()).min(axis=0)) @ prices.weights) - 1]
        largest = min(prices.limits[FLASH] - prices.base[FLASH], 1 << 16)
        largest += prices.weights[CHANNELS] * min(prices.limits[CHANNELS], len(prices.own))
        while sizes[-1] * GROWTH**1.4 < largest:
            sizes.append(sizes[-1] * GROWTH)
        return [*sizes, math.inf]

    def models(self, family: Family, sizes: list[float] | None = None) -> Iterator[Grown]:
        """Yield the family's model at each size. A size that adds nothing yields the same one again."""
        if family == "quantiles":
            yield from self._at_quantiles()
            return
        grower = Growth if self.sample.numbers is None else BreakpointGrowth
        joint = self.prices.with_joint_tables() if family == "joint" else None
        growth = grower(self.sample, self._bins, self.options, joint or self.prices, self.options.order if joint else 1)
        grown = None
        # The smallest sizes have no room for a joint table.
        for size in sizes or self.sizes[min(SMALLEST_JOINT, len(self.sizes) - 1) if family == "joint" else 0 :]:
            if growth.grow(size) or not grown:
                grown = Grown(self._as_asked(growth.model), growth.spending.total, growth.spending.size)
            yield grown

    def model(self, candidate: Candidate) -> Model:
        if candidate == CONSTANT:
            return Fit(self.sample, empty_model(self.sample, self.options)).newton(0)
        if candidate.step is None:
            return [*self.models(candidate.family, [*self.sizes[:-1:2], math.inf])][-1].model
        steps = zip(range(candidate.step), self.models(candidate.family), strict=False)
        return next((grown.model for _, grown in reversed([*steps])), None) or self.model(CONSTANT)

    def _as_asked(self, model: Model) -> Model:
        """Return a grown model with no more symbols than the options allow, and as one table if they ask for that."""
        asked = within_levels(self.sample, model, self.options)
        if self.options.fusion == "table":
            asked = asked.with_joint([whole(*sorted(asked.quantizers))])
        return model if asked is model else Fit(self.sample, asked).newton(self.options.usual_ridge)

    def _at_quantiles(self) -> Iterator[Grown]:
        """Yield additive models with thresholds at quantiles. Where scores change smoothly, no others are better."""
        rows, before = self.sample, 0.0
        if len(rows.channels) > self.prices.limits[CHANNELS]:
            return
        model, channels = empty_model(rows, self.options), self._useful_channels()
        for levels in _quantile_levels(rows):
            shape = self._cut_at_quantiles(model, channels, levels)
            spending = Spending.on(shape, self.prices, self.options)
            if spending.size == before or np.any(spending.total > self.prices.limits):
                return
            model, before = Fit(rows, shape).newton(self.options.usual_ridge), spending.size
            yield Grown(model, spending.total, spending.size)

    def _cut_at_quantiles(self, model: Model, channels: Sequence[int], levels: int) -> Model:
        most = self.options.levels
        return model.with_quantizers({c: quantiles(self.sample, c, min(levels, most[c])) for c in channels})

    def _useful_channels(self) -> Sequence[int]:
        """Return the channels that gain more than noise; or all, if the log is too short to tell which of many do."""
        rows, count = self.sample, len(self.sample.channels)
        too_short = count > FEW_CHANNELS and len(rows) < SHORT_LOG * count
        if self.options.uses_all or rows.numbers is not None or too_short:
            return rows.channels
        shape = self._cut_at_quantiles(empty_model(rows, self.options), rows.channels, QUANTILE_LEVELS[1])
        return _beyond_noise(rows, Fit(rows, shape).newton(self.options.usual_ridge))


def _quantile_levels(rows: Sample) -> list[int]:
    """Return the levels to try on each channel. A class's level needs several rows, but one point can be exact."""
    if rows.numbers is None:
        return [min(levels, max(len(rows) // ROWS_A_LEVEL, 3)) for levels in QUANTILE_LEVELS]
    # A breakpoint at nearly every point means at every point, for a fold's rows and for the whole log alike.
    return [levels if levels < NEARLY_ALL * len(rows) else len(rows) for levels in BREAKPOINTS]


def _beyond_noise(rows: Sample, model: Model) -> list[int]:
    """Return the channels whose own tables lower the risk by more than tables on noise would."""
    scores = model.score(rows.codes)

    def gain(channel: int) -> float:
        own = model.score_from(channel, rows.codes, rows.codes[:, channel])
        without, with_it = (LOGISTIC.losses(each, rows.targets) for each in (scores - own + own.mean(axis=0), scores))
        return float(2 * rows.weight @ (without - with_it))

    return [c for c in model.quantizers if gain(c) > noise_gain(rows)]


def quantiles(sample: Sample, channel: int, levels: int) -> ArrayQuantizer:
    """Return thresholds that part a channel's rows equally. For a number, the last is the highest code."""
    if sample.numbers is None:
        return ArrayQuantizer.of(sample.atoms(channel, levels).cuts)
    points = np.quantile(sample.codes[:, channel], np.linspace(0, 1, levels), method="nearest")
    return ArrayQuantizer.of(np.unique(points)[1:].astype(np.int64))


def evenly_spaced(sample: Sample, channel: int, levels: int) -> ArrayQuantizer:
    """Return the baseline's quantizer, whose thresholds divide the channel's range equally."""
    low, high = sample.codes[:, channel].min(), sample.codes[:, channel].max()
    cuts = np.unique(np.ceil(np.linspace(low, high, levels + 1)[1:-1])).astype(np.int64)
    return ArrayQuantizer.of(cuts[cuts > low])


def within_levels(rows: Sample, model: Model, options: SearchOptions) -> Model:
    """Return a fitted model's shape, with intervals sharing symbols where a channel has more than it may send."""
    over = [c for c, q in model.quantizers.items() if q.levels > options.levels[c]]
    shared = {c: share_symbols(rows, model, c, options.levels[c], LOGISTIC) for c in over}
    return model.with_quantizers({**model.quantizers, **shared}) if over else model
