"""Finds contexts for a design with several sums of scores, for which dynamic programming would be too large.

They are picked from every combination of intervals or, if there are too many, from rows that have been improved one
channel at a time. The device reports each sum that can show, so the contexts matter for the choice among the sums.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.rules import winner
from phiq.core.reference.evaluator import Evaluator
from phiq.hil.verify.vectors.contexts import MOST_OPTIONS, PER_THRESHOLD, WORK, Contexts, spread, sums_of

RESTARTS, SWEEPS, MOST_ROWS = 8, 3, 8192
FREE = -1
Cost = Callable[[Ints], Ints]
"""Maps each row's sums to the cost to minimise."""


def _sums(design: Design, rows: Ints) -> Ints:
    return sums_of(design, design.fusion, dict(enumerate(rows.T)))


def _class_scores(design: Design, sums: Ints) -> Ints:
    """Convert sums to a score for every class, including class 0's score of zero."""
    return np.column_stack([np.zeros(len(sums), np.int64), sums.min(axis=1) if design.fusion.modes else sums])


def _lead(scores: Ints, column: Ints) -> Ints:
    """Return, for each row, how far the score in `column` exceeds the best of the others."""
    own = np.arange(scores.shape[1]) == column[:, None]
    return np.asarray(scores[own] - np.where(own, scores.min(), scores).max(axis=1))


def _in_each_interval(design: Design, rows: Ints, sums: Ints, c: int) -> Ints:
    """Return, for each interval of channel c, the sums that the rows would have with c moved to it."""
    tables = [table for table in design.fusion.tables if c in table.channels]
    fusion, read = (
        design.fusion.model_copy(update={"tables": tables}),
        {k: rows[:, k] for t in tables for k in t.channels},
    )
    intervals = range(len(design.channels[c].symbols))
    parts = np.array([sums_of(design, fusion, read | {c: np.full(len(rows), k)}) for k in intervals])
    return np.asarray(sums - parts[rows[:, c], np.arange(len(rows))] + parts)


def _improved(design: Design, rows: Ints, fixed: Ints, cost: Cost) -> Ints:
    """Lower each row's cost by coordinate descent. `fixed` has the channel that each row must keep, or FREE."""
    sums = _sums(design, rows)
    for c in [*range(len(design.channels))] * SWEEPS:
        options = _in_each_interval(design, rows, sums, c)
        rows[:, c] = np.where(fixed == c, rows[:, c], np.argmin([cost(each) for each in options], axis=0))
        sums = options[rows[:, c], np.arange(len(rows))]
    return rows


def _searched(design: Design, counts: list[int]) -> Ints:
    """Search for rows where each class leads, where the best two are level or 1 apart, and where each mode is least."""
    rng, fusion = np.random.RandomState(0), design.fusion
    intervals = np.array([(c, k) for c, count in enumerate(counts) for k in range(count)])
    most = min(MOST_ROWS, 4 * WORK // (len(intervals) * fusion.width) + fusion.classes)

    def drawn(times: int) -> tuple[Ints, Ints, Ints]:
        """Return random rows that put each channel in each interval, with each row's fixed channel and repeat."""
        turn, which = np.divmod(rng.permutation(times * len(intervals))[:most], len(intervals))
        rows, (channel, interval) = rng.randint(0, counts, (len(turn), len(counts))), intervals[which].T
        rows[np.arange(len(rows)), channel] = interval
        return rows, channel, turn

    def apart(sums: Ints) -> Ints:
        scores = _class_scores(design, sums)
        return _lead(scores, scores.argmax(axis=1))

    goal = np.arange(RESTARTS * fusion.classes) % fusion.classes
    free, starts = np.full(len(goal), FREE), rng.randint(0, counts, (len(goal), len(counts)))
    leading = _improved(design, starts, free, lambda sums: -_lead(_class_scores(design, sums), goal))
    found = [leading, _improved(design, leading.copy(), free, apart)]
    rows, fixed, turn = drawn(2 * RESTARTS)
    found.append(_improved(design, rows, fixed, lambda sums: np.abs(apart(sums) - turn % 2)))
    if fusion.modes:
        rows, fixed, mode = drawn(fusion.width)
        found.append(_improved(design, rows, fixed, lambda sums: -_lead(-sums, mode)))
    return np.vstack(found)


def _least_of_each(kind: Ints, cost: Ints) -> Ints:
    """Return the index of the cheapest row of each kind."""
    order = np.argsort(cost, kind="stable")
    return order[np.unique(kind[order], return_index=True)[1]]


def _flips(design: Design, rows: Ints, sums: Ints, c: int) -> dict[tuple[int, int], Ints]:
    """Return, for each threshold of channel c, rows moved to just below it where crossing it changes the class."""
    winners = [winner(_class_scores(design, each)[:, 1:]) for each in _in_each_interval(design, rows, sums, c)]
    found = {}
    for k in range(len(winners) - 1):
        good = np.flatnonzero(winners[k] != winners[k + 1])
        found[c, k] = rows[good[spread(len(good), PER_THRESHOLD)]]
        found[c, k][:, c] = k
    return found


def _by_mode(design: Design, rows: Ints, sums: Ints) -> Iterator[Ints]:
    for mode in range(design.fusion.width):
        lead = _lead(-sums, np.full(len(rows), mode))
        near = np.flatnonzero(lead >= 0)
        symbols = np.column_stack(
            [np.take(c.symbols, own) for c, own in zip(design.channels, rows[near].T, strict=True)]
        )
        for entry in Evaluator(design).entries(symbols).T:
            yield rows[near[_least_of_each(entry, -lead[near])]]


def search_contexts(design: Design) -> Contexts:
    counts, classes = [len(channel.symbols) for channel in design.channels], design.fusion.classes
    exact = math.prod(counts) <= min(MOST_OPTIONS, 2 * WORK // (max(counts) * design.fusion.width))
    rows = np.indices(counts).reshape(len(counts), -1).T if exact else _searched(design, counts)
    scores = _class_scores(design, sums := _sums(design, rows))
    first, second = np.argsort(-scores, axis=1, kind="stable").T[:2]
    lead = _lead(scores, first)
    # For each winner and runner-up: a tie, and the narrowest win.
    boundary = _least_of_each((first * classes + second) * 2 + (lead > 0), lead)
    extremes = [int(_lead(scores, np.full(len(rows), k)).argmax()) for k in range(classes)]
    flips = {place: own for c in range(len(counts)) for place, own in _flips(design, rows, sums, c).items()}
    by_mode = list(_by_mode(design, rows, sums)) if design.fusion.modes else []
    return Contexts(flips, rows[boundary], rows[extremes], exact, by_mode)
