"""Makes an anomaly design less sensitive until its false-alarm cap holds on the held-out folds.

The guards of drifting channels move outward, and then the threshold rises, in the final design as in the folds'.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.model.design import Design
from phiq.designer.anomaly import tables
from phiq.designer.assessment.fold_designs import in_order
from phiq.designer.problem.sample import Sample
from phiq.designer.steps import modes as steps
from phiq.designer.steps.draft import Draft

# Guard margins to try, as shares of a channel's range; a wider guard would catch nothing.
MARGINS = (0, 0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2)
GUARDS_SHARE = 0.5  # the share of the cap that the guards may use up


class Allowed(NamedTuple):
    draft: Draft
    alarms: Floats
    """The held-out decision on each row."""
    before: Floats
    """The held-out decision on each row, before the allowance for drift."""
    fold_designs: Sequence[Design]


def with_allowance(final: Draft, folds: Sequence[Draft], finish: Callable[[Draft], Draft]) -> Allowed:
    """Finish the drafts, widening guards and raising the threshold if held-out false alarms exceed the cap.

    Each draft has its modes, and `finish` makes a design of them. A cap that cannot be held is left broken.
    """
    problem, cap = final.problem, final.options.cap
    assert problem.folds and cap
    tests = [problem.sample.rows(problem.folds.of_row == k) for k in range(len(folds))]

    def alarms(drafts: Sequence[Draft], drop: int) -> Floats:
        each = zip(drafts, tests, strict=True)
        return in_order([draft.trace(test).alarms(tables.lowered(draft.design, drop)) for draft, test in each], problem)

    finished = [finish(each) for each in folds]
    before, plain = alarms(finished, 0), [each.design for each in finished]
    if before.mean() > cap.rate:
        margins = _margins(folds, tests, GUARDS_SHARE * cap.rate)
        finished = [finish(replace(each, guard_margins=margins)) for each in folds] if any(margins) else finished
        drops = range(tables.STRANGEST * (len(margins) + 1))  # at the largest drop, only the guards alarm
        drop = bisect_left(drops, True, key=lambda drop: bool(alarms(finished, drop).mean() <= cap.rate))
        if drop < len(drops):
            final = finish(replace(final, guard_margins=margins))
            lowered = [tables.lowered(each.design, drop) for each in (final, *finished)]
            return Allowed(final.with_design(lowered[0]), alarms(finished, drop), before, lowered[1:])
    return Allowed(finish(final), before, before, plain)


def _margins(folds: Sequence[Draft], tests: Sequence[Sample], most: float) -> tuple[float, ...]:
    """Return each channel's guard margin, widening the worst until guards catch at most `most` of held-out rows."""

    def caught(channel: int, margin: float) -> Bools:
        return np.concatenate([steps.guarded(*each, channel, margin) for each in zip(folds, tests, strict=True)])

    levels = np.zeros(len(tests[0].channels), np.int64)
    guarded = np.array([caught(c, 0) for c in range(len(levels))])
    while guarded.any(axis=0).mean() > most and (counts := guarded.sum(axis=1) * (levels + 1 < len(MARGINS))).any():
        levels[worst := int(counts.argmax())] += 1
        guarded[worst] = caught(worst, MARGINS[levels[worst]])
    return tuple(MARGINS[level] for level in levels)
