"""The steps that fill the tables from normal rows alone, and set the alarm's threshold on them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Ints
from phiq.core.model.rules import Cusum
from phiq.designer.anomaly import tables
from phiq.designer.anomaly.intervals import best_edges, guarded_range, with_quiet_interval
from phiq.designer.anomaly.validation import spread_rows, validated_mixture
from phiq.designer.problem.sample import Sample
from phiq.designer.robustness import missing
from phiq.designer.search.rounding import CensoredInterval, Rounded
from phiq.designer.steps.draft import Draft

ROUGH_ROWS = 20_000  # enough to choose the scale of the scores
# Guard margins to try, as shares of a channel's range; a wider guard would catch nothing.
GUARD_MARGINS = (0, 0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2)


def fit(draft: Draft) -> Draft:
    """Find the modes of normal running, and fill the tables from them."""
    problem, options, rows, inputs = draft.problem, draft.options, draft.training, draft.inputs
    if options.missing:
        code = missing.choose_missing_code([each.scale for each in inputs])
        rows, inputs = missing.held_below(rows, code), [missing.reserving(each, code) for each in inputs]
    fold = np.empty(problem.sample.place.max() + 1, np.int64)
    fold[problem.sample.place] = problem.folds.of_row
    whole = options.tactics.alike and not problem.folds.how.startswith("contiguous")
    modes = validated_mixture(rows.readings, fold[rows.place], options, whole)
    return fill_tables(replace(draft, inputs=inputs, training=rows, found_modes=modes))


def _between_guards(draft: Draft, channel: int, margin: float) -> tuple[int, int]:
    margin, scale = max(margin, draft.options.tactics.margins.guard), draft.inputs[channel].scale
    return guarded_range(draft.training.readings[:, channel], draft.modes.fold, scale, margin)


def wider_guards(drafts: Sequence[Draft], tests: Sequence[Sample], most: float) -> list[float]:
    """Return each channel's guard margin, widening the worst until guards catch at most `most` of the `tests` rows."""

    def caught(c: int, margin: float) -> Bools:
        ranges = (_between_guards(draft, c, margin) for draft in drafts)
        codes = (test.readings[:, c] for test in tests)
        return np.concatenate([(own < low) | (own >= high) for own, (low, high) in zip(codes, ranges, strict=True)])

    steps = np.zeros(len(tests[0].channels), np.int64)
    guarded = np.array([caught(c, 0) for c in range(len(steps))])
    while guarded.any(axis=0).mean() > most:
        if not (counts := np.where(steps + 1 < len(GUARD_MARGINS), guarded.sum(axis=1), 0)).any():
            break
        steps[worst := int(counts.argmax())] += 1
        guarded[worst] = caught(worst, GUARD_MARGINS[steps[worst]])
    return [GUARD_MARGINS[step] for step in steps]


def _intervals(draft: Draft, c: int, margin: float) -> tuple[Ints, Ints, range | None]:
    """Return a channel's edges between its guards, each interval's symbol, and any codes that are not sent."""
    options, mixture = draft.options, draft.modes.mixture
    levels = options.levels[c] - (2 if options.cells == "interval" else 1)  # the guards take the rest
    count = 2 * levels if options.cells == "free" and not options.censors else levels
    edges = best_edges(mixture, c, *_between_guards(draft, c, margin), count, options.loss.least_risk)
    for node in options.nodes:
        if node.max_send and c in node.channels:
            edges, quiet = with_quiet_interval(edges, draft.training.readings[:, c], node.max_send / len(node.channels))
            return edges, np.arange(len(edges) - 1), quiet
    return *tables.shared_symbols(mixture, c, edges, levels), None


def fill_tables(draft: Draft, guard_margins: Sequence[float] = ()) -> Draft:
    """Build the integer design and each fold's design from the modes. The alarm threshold is still rough."""
    modes, options, rows = draft.modes, draft.options, draft.training.readings
    tail_weight, margins = options.tactics.margins.tail_weight, guard_margins or [0] * len(draft.inputs)
    edges, symbols, quiet = zip(*(_intervals(draft, *each) for each in enumerate(margins)), strict=True)
    some = spread_rows(len(rows), ROUGH_ROWS)
    costs = [each.costs(rows[some[modes.fold[some] == k]]).min(axis=1) for k, each in enumerate(modes.without)]
    threshold = float(np.quantile(np.concatenate(costs), 1 - options.cap))
    threshold += tail_weight * len(edges)  # a tail costs one nat on average
    scale = tables.scale_for(modes.mixture, threshold)
    layout = tables.Layout(draft.inputs, edges, symbols, options.cells != "interval", threshold, scale, tail_weight)
    design = layout.design(modes.mixture)
    censoring = {
        c: CensoredInterval(channel.symbols[bisect_right(channel.thresholds, codes.start)], codes)
        for c, (channel, codes) in enumerate(zip(design.channels, quiet, strict=True))
        if codes
    }
    rounded = Rounded(design, list(draft.training.channels), scale, censoring)
    return replace(draft, integers=rounded, fold_designs=[layout.design(each) for each in modes.without])


def set_threshold(draft: Draft) -> Draft:
    """Set the lowest threshold at which the final decision keeps to the cap, on rows scored by their fold's design.

    A design's own rows look more usual to it than later ones will, so they can only raise the threshold.
    """
    design, trace = draft.design, draft.trace(draft.training)
    counted = np.arange(len(trace.codes)) if trace.counted is None else trace.counted
    symbols = reference.quantize(design, trace.codes)
    unseen = (own := reference.scores(design, symbols)).copy()
    for k, without in enumerate(draft.fold_designs):
        rows = counted[draft.modes.fold == k]
        unseen[rows] = reference.scores(without, symbols[rows])
    # A new row is equally likely to take any rank.
    allowed = max(int(draft.options.cap * (len(counted) + 1)) - 1, 0)

    def holds(drop: int) -> bool:
        decided = (reference.decisions(design.rule, each - drop, trace.recordings) for each in (unseen, own))
        return all(each[counted].sum() <= allowed for each in decided)

    drops = np.unique([unseen, own])
    if isinstance(design.rule, Cusum):  # higher scores would break its time between false alarms
        drops = np.r_[0, drops[drops > 0]]
    design = tables.lowered(design, int(drops[bisect_left(drops.tolist(), True, key=holds)]))
    sums = reference.Evaluator(design).sums(symbols[counted])
    # A mode is needed if it is nearest to a row that it scores as normal, or to any row if the rule adds up scores.
    if not (draft.options.hysteresis or draft.options.false_alarm_every):
        sums = sums[sums.min(axis=1) <= max(sums.min(), 0)]
    return draft.with_design(tables.with_modes(design, np.unique(sums.argmin(axis=1))))
