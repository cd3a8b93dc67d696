"""The steps that fill the tables from normal rows alone. pipeline.py lists them."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.design import Design
from phiq.designer.anomaly import tables
from phiq.designer.anomaly.intervals import best_edges, guarded_range
from phiq.designer.anomaly.validation import validated_mixture
from phiq.designer.problem.sample import Sample
from phiq.designer.robustness import missing
from phiq.designer.search.rounding import Rounded
from phiq.designer.steps.draft import Draft

ROUGH_ROWS = 20_000  # enough to choose the scale of the scores


class Caution(NamedTuple):
    narrowest: float
    """A mode's least spread, as a share of its channel's."""
    margin: float
    """The least gap between the logged range and a guard interval, as a share of that range."""
    tail_weight: float


# Faults push a raw reading outward, so of two that are equally rare, the outer one is stranger.
FOR_READINGS = Caution(0.01, 0.05, 1)
# Features are steady within a recording, and move together from one to the next.
FOR_WINDOWS = Caution(0.45, 0.5, 0)


def _caution(draft: Draft) -> Caution:
    return FOR_WINDOWS if draft.options.windowed else FOR_READINGS


def reserve_missing_code(draft: Draft) -> Draft:
    code = missing.choose_missing_code([each.scale for each in draft.inputs])
    inputs = [missing.reserving(each, code) for each in draft.inputs]
    return replace(draft, inputs=inputs, training=missing.held_below(draft.training, code))


def fit_modes(draft: Draft) -> Draft:
    problem, rows = draft.problem, draft.training
    assert problem.folds and problem.sample.place is not None and rows.place is not None
    fold = np.empty(problem.sample.place.max() + 1, np.int64)
    fold[problem.sample.place] = problem.folds.of_row
    options, narrowest = draft.options, _caution(draft).narrowest
    whole = options.windowed and not problem.folds.how.startswith("contiguous")
    modes = validated_mixture(
        _readings(rows), fold[rows.place], options.tune, options.seed, narrowest, whole, options.most_modes
    )
    return replace(draft, modes=modes)


def _between_guards(draft: Draft, channel: int, margin: float) -> tuple[int, int]:
    assert draft.modes
    margin, scale = max(margin, _caution(draft).margin), draft.inputs[channel].scale
    return guarded_range(_column(draft.training, channel), draft.modes.fold, scale, margin)


def guarded(draft: Draft, rows: Sample, channel: int, margin: float) -> Bools:
    """Return a mask of the rows that would lie in one of the channel's guard intervals at `margin`."""
    (low, high), codes = _between_guards(draft, channel, margin), _column(rows, channel)
    return (codes < low) | (codes >= high)


def fill_tables(draft: Draft) -> Draft:
    """Build the integer design and each fold's design from the modes. The alarm threshold is still rough."""
    modes, options, rows = draft.modes, draft.options, _readings(draft.training)
    assert modes and options.cap
    tail_weight, margins = _caution(draft).tail_weight, draft.guard_margins or [0] * len(draft.inputs)
    edges = [
        best_edges(modes.mixture, c, *_between_guards(draft, c, margin), options.levels[c] - 1)
        for c, margin in enumerate(margins)
    ]
    some = np.random.default_rng(options.seed).permutation(len(rows))[:ROUGH_ROWS]
    costs = [each.costs(rows[some[modes.fold[some] == k]]).min(axis=1) for k, each in enumerate(modes.without)]
    threshold = float(np.quantile(np.concatenate(costs), 1 - options.cap.rate))
    threshold += tail_weight * len(edges)  # a tail costs one nat on average
    layout = tables.Layout(draft.inputs, edges, threshold, tables.scale_for(modes.mixture, threshold), tail_weight)
    rounded = Rounded(layout.design(modes.mixture), list(draft.training.channels), layout.score_scale)
    return replace(draft, integers=rounded, fold_designs=[layout.design(each) for each in modes.without])


def set_threshold(draft: Draft) -> Draft:
    """Set the lowest threshold at which the final decision keeps to the cap, on rows scored by their fold's design.

    A design's own rows look more usual to it than later ones will, so they can only raise the threshold.
    """
    assert draft.modes and draft.options.cap
    design, trace = draft.design, draft.trace(draft.training)
    counted = np.arange(len(trace.codes)) if trace.counted is None else trace.counted
    symbols = reference.quantize(design, trace.codes)
    unseen = (own := reference.scores(design, symbols)).copy()
    for k, without in enumerate(draft.fold_designs):
        rows = counted[draft.modes.fold == k]
        unseen[rows] = reference.scores(without, symbols[rows])
    # A new row is equally likely to take any rank.
    allowed = max(int(draft.options.cap.rate * (len(counted) + 1)) - 1, 0)

    def holds(drop: int) -> bool:
        decided = (reference.decisions(design.rule, each - drop, trace.recordings) for each in (unseen, own))
        return all(each[counted].sum() <= allowed for each in decided)

    drops = np.unique([unseen, own]).tolist()
    design = tables.lowered(design, drops[bisect_left(drops, True, key=holds)])
    return draft.with_design(tables.with_modes(design, _needed_modes(design, symbols[counted])))


def _needed_modes(design: Design, symbols: Ints) -> Ints:
    """Return the modes that are nearest to some row which they score as normal."""
    sums = reference.Evaluator(design).sums(symbols)
    return np.unique(sums[sums.min(axis=1) <= max(sums.min(), 0)].argmin(axis=1))


def _column(rows: Sample, channel: int) -> Floats:
    return np.where(False if rows.missing is None else rows.missing[:, channel], np.nan, rows.codes[:, channel])


def _readings(rows: Sample) -> Floats:
    return np.where(False if rows.missing is None else rows.missing, np.nan, rows.codes)
