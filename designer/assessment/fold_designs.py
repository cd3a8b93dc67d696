"""The designs that were each made without one fold, kept so that another rule or cap can be tried without a search."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

from phiq.core.arrays import Floats
from phiq.core.model.design import Design
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule, cap_false_alarms, finish
from phiq.designer.steps.preparation import Problem

# Shares of the cap to aim at. A log that needs less than the last drifts, and no margin can cover that.
CAP_SHARES = (0.93, 0.86, 0.78, 0.7, 0.6, 0.5, 0.4)

Finish = Callable[[Draft], Draft]
"""Gives a fitted draft its rule and its cap."""


class Stricter(NamedTuple):
    """Ever stricter ways to finish a draft: `prepare` it, and then `tighten` it by one of so many `steps`."""

    prepare: Finish
    tighten: Callable[[Draft, int], Draft]
    steps: int


def _aiming_lower(designs: "FoldDesigns") -> Stricter:
    def tighten(draft: Draft, step: int) -> Draft:
        cap = CAP_SHARES[step] * designs.problem.options.cap
        return draft.with_design(cap_false_alarms(draft.with_options(cap=cap)).design)

    return Stricter(add_rule, tighten, len(CAP_SHARES))


@dataclass(frozen=True)
class FoldDesigns:
    problem: Problem
    fitted: Sequence[Mapping[str, Any]]
    """Each fold's Draft.fitted, from before its rule and its cap."""

    @property
    def unseen(self) -> list[Sample]:
        return [*map(self.problem.sample.rows, self.problem.folds.tests)]

    def with_options(self, **changes: Any) -> Self:
        return replace(self, fitted=[{**each, "options": replace(each["options"], **changes)} for each in self.fitted])

    def drafts(self) -> Iterator[Draft]:
        for test, own in zip(self.problem.folds.tests, self.fitted, strict=True):
            yield replace(Draft.without(self.problem, test), **own)

    def finished(self, way: Finish) -> list[Design]:
        return [way(draft).design for draft in self.drafts()]

    def decisions(self, finished: Iterable[Draft]) -> Floats:
        """Return the held-out decision on each row, given each fold's finished draft."""
        by_fold = [draft.decisions(rows) for draft, rows in zip(finished, self.unseen, strict=True)]
        return self.problem.folds.in_order(by_fold)

    def under_cap(
        self, decisions: Floats, usual: Finish = finish, stricter: Callable[["FoldDesigns"], Stricter] = _aiming_lower
    ) -> tuple[Finish, Floats]:
        """Make the design less sensitive, step by step, until its held-out false alarms are under the cap.

        Returns the function that finishes a draft in that way, and its held-out decisions. If `decisions` are under
        the cap already, or no step is enough, it returns `usual` and those decisions.
        """
        options, classes = self.problem.options, self.problem.sample.classes

        def holds(each: Floats) -> bool:
            return bool(options.alarm_on(each)[options.alarm_on(classes) == 0].mean() <= options.cap)

        if not options.cap or options.confidence or holds(decisions):  # a cap with a confidence has its own margin
            return usual, decisions
        prepare, tighten, steps = stricter(self)
        prepared = [*map(prepare, self.drafts())]
        tried = cache(lambda step: self.decisions(tighten(draft, step) for draft in prepared))
        if (step := bisect_left(range(steps), True, key=lambda step: holds(tried(step)))) == steps:
            return usual, decisions
        return lambda draft: tighten(prepare(draft), step), tried(step)
