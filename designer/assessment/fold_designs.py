"""The designs that were each made without one fold, kept so that another rule or cap can be tried without a search."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.designer.anomaly.tables import STRANGEST, lowered
from phiq.designer.problem.options import Cap
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule, cap_false_alarms, finish
from phiq.designer.steps.modes import fill_tables, wider_guards
from phiq.designer.steps.preparation import Problem

# Shares of the cap to aim at. A log that needs less than the last drifts, and no margin can cover that.
CAP_SHARES = (0.93, 0.86, 0.78, 0.7, 0.6, 0.5, 0.4)
GUARDS_SHARE = 0.5  # the share of an anomaly design's cap that its guards may use up

Finish = Callable[[Draft], Draft]
"""Gives a fitted draft its rule and its cap."""


def in_order(by_fold: Sequence[Floats], problem: Problem) -> Floats:
    """Join the folds' decisions, in the order of the problem's sample."""
    assert problem.folds
    joined = np.concatenate(by_fold, axis=-1)
    ordered = np.empty_like(joined)
    ordered[..., np.argsort(problem.folds.of_row, kind="stable")] = joined
    return ordered


@dataclass(frozen=True)
class FoldDesigns:
    problem: Problem
    fitted: Sequence[Mapping[str, Any]]
    """Each fold's Draft.fitted, from before its rule and its cap."""

    def with_options(self, **changes: Any) -> Self:
        return replace(self, fitted=[{**each, "options": replace(each["options"], **changes)} for each in self.fitted])

    def drafts(self) -> Iterator[Draft]:
        return (replace(Draft.without(self.problem, t), **own) for t, own in zip(self._tests, self.fitted, strict=True))

    def decisions(self, finished: Iterable[Draft]) -> Floats:
        """Return the held-out decision on each row, given each fold's finished draft."""
        unseen = map(self.problem.sample.rows, self._tests)
        return in_order([draft.decisions(rows) for draft, rows in zip(finished, unseen, strict=True)], self.problem)

    def under_cap(self, decisions: Floats) -> tuple[Finish, Floats]:
        """Find the least strict way to finish a draft with which the cap holds on the held-out rows.

        `decisions` are the held-out ones of the usual way. Returns the way and its decisions, or else the usual way
        and those, if it holds already or none does.
        """
        options, classes = self.problem.options, self.problem.sample.classes
        if not (cap := options.cap) or cap.confidence:  # a cap with a confidence level has a margin of its own
            return finish, decisions

        def holds(each: Floats) -> bool:
            return bool(options.alarm_on(each)[options.alarm_on(classes) == 0].mean() <= cap.rate)

        if holds(decisions):
            return finish, decisions
        prepare, tighten, steps = self._by_guards(cap) if options.anomaly else (add_rule, _aim_lower, len(CAP_SHARES))
        prepared = [*map(prepare, self.drafts())]
        tried = cache(lambda step: self.decisions(tighten(draft, step) for draft in prepared))
        if (step := bisect_left(range(steps), True, key=lambda step: holds(tried(step)))) == steps:
            return finish, decisions
        return lambda draft: tighten(prepare(draft), step), tried(step)

    def _by_guards(self, cap: Cap) -> tuple[Finish, Callable[[Draft, int], Draft], int]:
        """Return an anomaly design's stricter ways: wider guards on the channels that drift, and then lower scores."""
        unseen = [*map(self.problem.sample.rows, self._tests)]
        margins = wider_guards([*self.drafts()], unseen, GUARDS_SHARE * cap.rate)
        return (
            lambda draft: finish(fill_tables(draft, margins)),
            lambda draft, drop: draft.with_design(lowered(draft.design, drop)),
            STRANGEST * (len(margins) + 1),  # at the largest drop, only the guards alarm
        )

    @property
    def _tests(self) -> list[Bools]:
        assert self.problem.folds
        return self.problem.folds.tests


def _aim_lower(draft: Draft, step: int) -> Draft:
    assert draft.options.cap
    cap = Cap(CAP_SHARES[step] * draft.options.cap.rate)
    return draft.with_design(cap_false_alarms(draft.with_options(cap=cap)).design)
