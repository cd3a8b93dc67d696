"""The designs that were each made without one fold, kept so that another rule or cap can be tried without a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phiq.core.arrays import Floats
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem

TIGHTENINGS = 3
AIM = 0.95  # aim at this share of the cap, so that one tightening is usually enough
TIGHTEST = 0.4  # the least share of the cap; a log that needs less drifts, and no margin can cover that

Changes = Mapping[str, Any]
"""New values for some of the SearchOptions."""


def in_order(by_fold: Sequence[Floats], problem: Problem) -> Floats:
    """Join the folds' decisions, in the order of the problem's sample."""
    assert problem.folds
    joined = np.concatenate(by_fold, axis=-1)
    ordered = np.empty_like(joined)
    ordered[..., np.argsort(problem.folds.of_row, kind="stable")] = joined
    return ordered


def with_options(draft: Draft, changes: Changes) -> Draft:
    return replace(draft, options=replace(draft.options, **changes))


@dataclass(frozen=True)
class FoldDesigns:
    problem: Problem
    fitted: Sequence[Mapping[str, Any]]
    """Each fold's Draft.fitted, from before its rule and its cap."""
    finish: Callable[[Draft], Draft]
    """Runs the steps that add the rule and the cap."""

    def alarms(self, changes: Changes) -> Floats:
        """Return the held-out decision on each row, with the designs finished under the changed options."""
        found = [draft.trace(unseen).alarms(draft.design) for draft, unseen in self.finished(changes)]
        return in_order(found, self.problem)

    def finished(self, changes: Changes) -> Iterator[tuple[Draft, Sample]]:
        """Yield each fold's draft, finished under the changed options, with the rows that it was made without."""
        problem = self.problem
        assert problem.folds
        for k, fitted in enumerate(self.fitted):
            test = problem.folds.of_row == k
            training = problem.sample.rows(~test)
            draft = replace(Draft.start(problem, training, training, None), **fitted)
            yield self.finish(with_options(draft, changes)), problem.sample.rows(test)

    def under_cap(self, changes: Changes, alarms: Floats) -> tuple[Changes, Floats]:
        """Tighten the cap on the training rows until it holds on the held-out rows, if a little will do that.

        `alarms` are the held-out decisions under `changes`. Returns the new changes and alarms, or the given ones if
        tightening is needless or fails.
        """
        options: SearchOptions = replace(self.problem.options, **changes)
        if not (cap := options.cap) or cap.confidence:  # a cap with a confidence level has a margin of its own
            return changes, alarms
        negative, share = ~self.problem.sample.positive, 1.0
        tighter, tried = changes, alarms
        for attempt in range(1, TIGHTENINGS + 1):
            if (rate := tried[negative].mean()) <= cap.rate or share == TIGHTEST:
                break
            share = max(share * AIM ** (attempt**2) * cap.rate / rate, TIGHTEST)
            tighter = {**changes, "cap": replace(cap, rate=share * cap.rate)}
            tried = self.alarms(tighter)
        return (tighter, tried) if tried[negative].mean() <= cap.rate else (changes, alarms)
