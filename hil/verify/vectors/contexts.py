"""Finds contexts: choices of an interval for every channel that put the score where a test needs it.

Channels that share a table form a group, and the groups' scores add. So each group's options are listed, and the sums
that all the other groups can make are found by dynamic programming.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion
from phiq.core.model.rules import Levels
from phiq.core.reference.evaluator import Evaluator

MOST_OPTIONS = 1 << 17  # of one group; beyond this they are sampled
WORK = 1 << 22
PER_THRESHOLD = 3


@dataclass(frozen=True)
class Contexts:
    """The contexts found for a design. Each row of each array has an interval for every channel."""

    flips: dict[tuple[int, int], Ints]
    """By channel and threshold: contexts in which crossing it changes the decision, if any were found."""
    boundary: Ints
    """For each interval, the contexts whose scores are nearest to the decision boundary, on either side."""
    extremes: Ints
    """For each class, the context where it leads by most. With two classes: the lowest score and the highest."""
    exact: bool
    """Whether every context was considered, so that what was not found does not exist."""
    by_mode: Sequence[Ints] = ()
    """For each mode and table, contexts in which that mode's sum is the score, one for each entry that has any."""


def spread(count: int, most: int) -> Ints:
    """Return at most `most` indexes, spread evenly over `count` items, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most), dtype=np.int64)


def sums_of(design: Design, fusion: Fusion, intervals: Mapping[int, Ints]) -> Ints:
    """Return the sums of some of a design's tables, given the intervals of just the channels that those read."""
    symbols = np.zeros((len(next(iter(intervals.values()))), len(design.channels)), np.int64, order="F")
    for c, own in intervals.items():
        symbols[:, c] = np.take(design.channels[c].symbols, own)
    return Evaluator(design.model_copy(update={"fusion": fusion})).sums(symbols)


@dataclass(frozen=True)
class _Group:
    design: Design
    channels: list[int]
    options: Ints
    whole: bool

    @cached_property
    def own(self) -> Ints:
        return self.scores(self.options)

    def scores(self, options: Ints) -> Ints:
        fusion = Fusion(bias=(0,), tables=[t for t in self.design.fusion.tables if t.channels[0] in self.channels])
        return sums_of(self.design, fusion, dict(zip(self.channels, options.T, strict=True)))[:, 0]


@dataclass(frozen=True)
class _Sums:
    """The sums that the bias and some groups can make, ascending, and the way back to the options behind each."""

    values: Ints
    whole: bool = True
    step: "tuple[_Sums, Ints, _Group, Ints] | None" = None

    def plus(self, group: _Group, aim: float, most: int) -> "_Sums":
        """Add a group's scores to these sums. If there are too many, keep the `most` nearest `aim`, and both ends."""
        own, option = np.unique(group.own, return_index=True)
        some = spread(len(own), max(WORK // len(self.values), 2))
        values, origin = np.unique(self.values[:, None] + own[some], return_index=True)
        kept = np.union1d(np.argsort(np.abs(values - aim), kind="stable")[:most], [0, len(values) - 1])
        before, chosen = np.divmod(origin[kept], len(some))
        whole = self.whole and group.whole and len(some) == len(own) and len(kept) == len(values)
        return _Sums(values[kept], whole, (self, before, group, option[some][chosen]))

    def fill(self, rows: Ints, which: Ints) -> None:
        """Set the intervals of these groups' channels in `rows`, so that they make values[which]."""
        sums = self
        while sums.step:
            sums, before, group, option = sums.step
            rows[:, group.channels], which = group.options[option[which]], before[which]


def _groups(design: Design) -> list[_Group]:
    members = [{c} for c in range(len(design.channels))]
    for table in design.fusion.tables:
        touched = [each for each in members if not each.isdisjoint(table.channels)]
        members = [each for each in members if each not in touched] + [set[int]().union(*touched)]
    groups, rng = [], np.random.RandomState(0)  # the one generator whose stream numpy never changes
    for channels in sorted(map(sorted, members)):
        counts = [len(design.channels[c].symbols) for c in channels]
        if whole := math.prod(counts) <= MOST_OPTIONS:
            options = np.arange(math.prod(counts))[:, None] // np.cumprod([1, *counts[:-1]]) % counts
        else:
            options = rng.randint(0, counts, (min(MOST_OPTIONS, WORK // len(counts)), len(counts)), dtype=np.int64)
        groups.append(_Group(design, channels, options, whole))
    return groups


def _each_with_the_rest(sums: _Sums, groups: list[_Group], most: int) -> Iterator[tuple[_Group, _Sums]]:
    """Yield each group with the sums that all the others can make. Halving keeps the work below quadratic."""
    if len(groups) == 1:
        yield groups[0], sums
        return
    halves = groups[: len(groups) // 2], groups[len(groups) // 2 :]
    for mine, others in (halves, halves[::-1]):
        rest, to_come = sums, sum(group.own.mean() for group in groups)
        for group in others:
            to_come -= group.own.mean()
            rest = rest.plus(group, -to_come, most)
        yield from _each_with_the_rest(rest, mine, most)


def _rows(group: _Group, rest: _Sums, options: Ints, which: Ints) -> Ints:
    rows = np.zeros((len(options), len(group.design.channels)), dtype=np.int64)
    rows[:, group.channels] = group.options[options]
    rest.fill(rows, which)
    return rows


def _flips(group: _Group, rest: _Sums, under: Ints, column: int) -> Ints:
    """Return contexts in which crossing a threshold changes the decision. `under` are the options just below it."""
    over = group.options[under]
    over[:, column] += 1
    low, high = np.sort([group.own[under], group.scores(over)], axis=0)
    which = np.searchsorted(rest.values, -high, side="right").clip(max=len(rest.values) - 1)
    good = np.flatnonzero((low + rest.values[which] <= 0) & (high + rest.values[which] > 0))
    good = good[spread(len(good), PER_THRESHOLD)]
    return _rows(group, rest, under[good], which[good])


def _nearest(group: _Group, rest: _Sums, inside: Ints, boundary: int = 0) -> Iterator[Ints]:
    """Yield the contexts, among the `inside` options, that score nearest to the boundary on each side."""
    own = group.own[inside] - boundary
    above = np.searchsorted(rest.values, -own, side="right")
    for which in (above - 1, above):
        if len(real := np.flatnonzero((which >= 0) & (which < len(rest.values)))):
            best = real[[np.abs(own[real] + rest.values[which[real]]).argmin()]]
            yield _rows(group, rest, inside[best], which[best])


def find_contexts(design: Design) -> Contexts:
    groups, flips, exact = _groups(design), {}, True
    boundary: list[Ints] = []
    most = WORK // (len(groups) * len(groups).bit_length())
    # A node that sends a summary has a boundary below each of its thresholds. Contexts are for the middle one.
    cuts = [t - 1 for t in design.rule.thresholds] if isinstance(design.rule, Levels) else []
    middle = cuts[len(cuts) // 2] if cuts else 0
    for group, rest in _each_with_the_rest(_Sums(np.array([design.fusion.bias[0] - middle])), groups, most):
        exact &= group.whole and rest.whole
        for column, c in enumerate(group.channels):
            for k in range(len(design.channels[c].symbols)):
                inside = np.flatnonzero(group.options[:, column] == k)
                boundary += _nearest(group, rest, inside)
                if k < len(design.channels[c].thresholds):
                    flips[c, k] = _flips(group, rest, inside, column)
    for cut in cuts:
        boundary += _nearest(group, rest, np.arange(len(group.options)), cut - middle)
    ends = np.array([group.own.argmin(), group.own.argmax()]), np.array([0, len(rest.values) - 1])
    return Contexts(flips, np.unique(np.vstack(boundary), axis=0), _rows(group, rest, *ends), exact)
