"""Zeroing and learning, as a node does them on one stream of samples. firmware/site/ is the same in C."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.integers import IntType
from phiq.core.model.site import UNLIKE_SHARE, Learn, Mode, Site, Zero
from phiq.core.reference.evaluator import Answers, Evaluator, answer, decisions, quantize

STATUSES = ("as logged", "ready", "taking", "unsteady", "stuck")  # in the order of the C's values


class Refusal(NamedTuple):
    """Why a stretch was not taken."""

    status: Literal["unsteady", "stuck"]
    channel: int | None
    """None if it was all the channels together that moved too far."""


@dataclass(frozen=True)
class Taking:
    """The outcome of watching stretches until one passes."""

    rows: int
    """How many rows went by before the node was ready, or all of them if it never was."""
    site: Site | None
    refusals: tuple[Refusal, ...]
    """One for each stretch that failed."""


def take(design: Design, values: Ints, earlier: Site | None = None) -> Taking:
    """Zero or learn on the first stretch that passes its checks. `earlier` has any modes to keep beside the new one.

    `values` are the inputs' codes for zeroing, and the channels' values for learning.
    """
    assert design.adaptation
    length, refusals = design.adaptation.length, list[Refusal]()
    for end in range(length, len(values) + 1, length):
        if isinstance(found := _taken(design, values[end - length : end], earlier or Site()), Site):
            return Taking(end, found, tuple(refusals))
        refusals.append(found)
    return Taking(len(values), None, tuple(refusals))


def _taken(design: Design, stretch: Ints, earlier: Site) -> Site | Refusal:
    assert design.adaptation
    lows, highs, unlike = stretch.min(axis=0).tolist(), stretch.max(axis=0).tolist(), earlier.unlike
    peak, highest = 0, design.watched_type.high
    if design.learn and (peak := max(peak_distance(design.learn, stretch), design.learn.least)) > design.learn.most:
        return Refusal("unsteady", None)
    baselines = tuple(mean_of(stretch).tolist())
    for c, own in enumerate(design.zero.channels if design.zero else ()):
        if not own.floor <= baselines[c] <= own.ceiling:
            return Refusal("stuck", c)
    for c, (each, low, high) in enumerate(zip(design.adaptation.channels, lows, highs, strict=True)):
        if low == high and (low < each.stuck_below or low == highest):
            return Refusal("stuck", c)
        wide = high - low > each.widest // UNLIKE_SHARE
        if high - low > each.widest or (design.learn and wide and _keeps_to_one_side(stretch[:, c])):
            return Refusal("unsteady", c)
        if unlike is None and (wide or not each.low <= (low + high) // 2 <= each.high):
            unlike = c
    if design.learn:
        mode = Mode(tuple(lows), tuple(highs), design.learn.threshold(peak))
        return Site(modes=(*earlier.modes, mode), unlike=unlike)
    return Site(baselines=baselines, unlike=unlike)


def _keeps_to_one_side(values: Ints) -> bool:
    """Whether a stretch's second half is always nearer the same end of the range so far, as after an early fault."""
    lower = values - np.minimum.accumulate(values) < np.maximum.accumulate(values) - values
    return len(np.unique(lower[len(values) // 2 :])) == 1


def mean_of(stretch: Ints) -> Ints:
    """Return each column's mean, with halves rounded up."""
    return np.asarray((stretch.sum(axis=0) + len(stretch) // 2) // len(stretch))


def _symbols_so_far(learn: Learn, stretch: Ints) -> Ints:
    """Return each row's symbols by the ranges of the rows before it. The first row is its own range."""
    before = np.vstack([stretch[:1], stretch[:-1]])
    return learn.symbols(stretch, np.minimum.accumulate(before), np.maximum.accumulate(before))


def peak_distance(learn: Learn, stretch: Ints) -> int:
    """Return the greatest distance in a stretch's second half. No row is in the ranges that it is measured by."""
    return int(learn.points(_symbols_so_far(learn, stretch)[len(stretch) // 2 :]).sum(axis=1).max())


def zeroed(zero: Zero, kind: IntType, codes: Ints, baselines: Ints) -> Ints:
    """Return codes as they would have been at the log's quiet level. They saturate at the ends of their type."""
    found = codes + ([each.level for each in zero.channels] - baselines)
    for c, each in enumerate(zero.channels):
        if each.ratio:
            under = max(int(baselines[c]), 1)
            scaled = (
                codes[:, c].clip(min=0).astype(np.uint64) * np.uint64(each.level) + np.uint64(under // 2)
            ) // under
            found[:, c] = np.minimum(scaled, kind.high)
    return np.asarray(found.clip(kind.low, kind.high))


def at_site(design: Design, site: Site, codes: Ints) -> Ints:
    """Return one recording's codes as a zeroed node's later stages get them, while any tracker follows drift."""
    zero, kind = design.zero, design.code_type
    assert zero
    baselines = first = np.array(site.baselines, np.int64)
    if not zero.track:
        return zeroed(zero, kind, codes, baselines)
    found, evaluator, at, quiet = np.empty_like(codes), Evaluator(design), 0, 0
    reach = np.array([each.reach for each in zero.channels])
    while at < len(codes):
        rows = slice(at, at := at + zero.track - quiet)  # The baseline cannot move before these have passed.
        found[rows] = zeroed(zero, kind, codes[rows], baselines)
        others = np.flatnonzero(evaluator.run(quantize(design, found[rows])).decision != zero.quiet)
        quiet = len(found[rows]) - 1 - int(others[-1]) if len(others) else 0
        if not len(others) and at <= len(codes):
            step = np.trunc((mean_of(codes[at - zero.length : at]) - baselines) / 2).astype(np.int64)
            baselines = (baselines + step).clip(first - reach, first + reach)
    return found


def learnt_answers(design: Design, site: Site, values: Ints, recordings: Ints | None = None) -> Answers:
    """Run a design that has learnt these modes. The score is the least, over modes, of the distance past its limit."""
    assert design.learn
    symbols, scores = np.zeros_like(values), np.full(len(values), np.iinfo(np.int64).max)
    for mode in site.modes:
        own = design.learn.symbols(values, np.array(mode.low), np.array(mode.high))
        nearer = (score := design.learn.points(own).sum(axis=1) - mode.threshold) < scores
        symbols[nearer], scores[nearer] = own[nearer], score[nearer]
    return Answers(symbols, scores[:, None], decisions(design.rule, scores[:, None], recordings))


def answers_at(design: Design, site: Site, values: Ints) -> Answers:
    """Run a design that has no window, or is `on_values`, on one recording at a site that it is ready for."""
    if design.learn:
        return learnt_answers(design, site, values)
    return answer(design.replace(fits=None), at_site(design, site, values))


def not_ready(design: Design, rows: int) -> Answers:
    """Return blank answers whose decision is no class's number, which is how a node says that it is not ready."""
    symbols, scores = (np.zeros((rows, width), np.int64) for width in (len(design.channels), design.classes - 1))
    return Answers(symbols, scores, np.full(rows, design.classes))


def answers_while_taking(design: Design, values: Ints) -> Answers:
    """Return what a node that has just been reset gives until it is ready. Learning shows each row's distance."""
    answers = not_ready(design, len(values))
    if learn := design.learn:
        for at in range(0, len(values), learn.length):
            answers.symbols[at : at + learn.length] = _symbols_so_far(learn, values[at : at + learn.length])
        answers.scores[:, 0] = learn.points(answers.symbols).sum(axis=1)
    return answers
