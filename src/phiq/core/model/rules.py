"""Rules: from each sample's scores to a class.

`run` takes a row of scores for each sample, and the memory that the last call returned. None starts afresh.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Floats, Ints
from phiq.core.frozen import Frozen

MAX_MARGIN = 1 << 22
MAX_HOLD = 65_535
MAX_VOTES = 32
MAX_SUM = (1 << 29) - 1


class Constant(NamedTuple):
    """A rule's constant as a device takes it, from generated code or a loaded record, and the range that it allows."""

    value: int
    low: int
    high: int


def _votes(needed: int, window: int) -> dict[str, Constant]:
    return {"needed": Constant(needed, 1, MAX_VOTES), "earlier": Constant(window - 1, 0, MAX_VOTES - 1)}


def winner(scores: Ints | Floats) -> Ints:
    """Return each row's highest-scoring class. Columns are classes from 1, class 0 scores 0, and ties go lower."""
    best, top = np.zeros(len(scores), dtype=np.int64), np.zeros(1, scores.dtype)
    for number, column in enumerate(scores.T, 1):
        best[column > top], top = number, np.maximum(top, column)
    return best


def shown_score(scores: Ints, decisions: Ints) -> Ints:
    """Return the score that users see for each row: class 1's or, of many classes, the decided one's.

    A decision that is no class, as that of a node that is not ready, then scores 0.
    """
    if scores.shape[1] == 1:
        return scores[:, 0]
    decided = decisions[:, None] == np.arange(1, scores.shape[1] + 1)
    return np.asarray((scores * decided).sum(axis=1))


def listed_scores(scores: Ints) -> Ints:
    """Return a column for each of many classes, from class 0. Two classes have none, as one score says it all."""
    return np.pad(scores, ((0, 0), (1, 0))) if scores.shape[1] > 1 else scores[:, :0]


def evidence(scores: Ints) -> Ints:
    """Return each row's lead: the fewest points that its winner could lose and no longer win.

    A tie goes to the lower class, so with two classes the scores 0 and 1 both have a lead of 1.
    """
    if scores.shape[1] == 1:
        return np.maximum(scores[:, 0], 1 - scores[:, 0])
    every, best = np.pad(scores, ((0, 0), (1, 0))), winner(scores)[:, None]
    classes = np.arange(every.shape[1])
    leads = every.max(axis=1, keepdims=True) - every + (classes > best)
    return np.asarray(leads.min(axis=1, where=classes != best, initial=np.iinfo(np.int64).max))


class Argmax(Frozen):
    """Decide the highest-scoring class of each sample, with no memory."""

    name: ClassVar[str] = "argmax"

    @property
    def constants(self) -> dict[str, Constant]:
        return _votes(1, 1)

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        return winner(scores), None


class Debounce(Frozen):
    """Decide 1 when at least `needed` of the last `window` samples would.

    With more than two classes, there is no default class, so the decision stays until another has `needed` votes.
    """

    name: ClassVar[str] = "debounce"
    needed: int = Field(ge=1)
    window: int = Field(ge=2, le=MAX_VOTES)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.needed > self.window:
            raise ValueError(f"cannot need {self.needed} of only {self.window} samples")
        return self

    @property
    def constants(self) -> dict[str, Constant]:
        return _votes(self.needed, self.window)

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        if scores.shape[1] > 1:
            return self._run_many(winner(scores), *(memory or (np.zeros(self.window, np.int64), 0)))
        votes = np.concatenate([np.zeros(self.window, np.int64) if memory is None else memory, winner(scores)])
        total = np.cumsum(votes)
        return (total[self.window :] - total[: -self.window] >= self.needed).astype(np.int64), votes[-self.window :]

    def _run_many(self, own: Ints, earlier: Ints, decision: int) -> tuple[Ints, Any]:
        votes = np.concatenate([earlier, own])
        enough = sum(votes[self.window - age : len(votes) - age] == own for age in range(self.window))
        latest = np.maximum.accumulate(np.r_[0, np.where(enough >= self.needed, np.arange(1, len(own) + 1), 0)])
        decisions = np.r_[decision, own][latest]
        return decisions[1:], (votes[-self.window :], decisions[-1])


class Hysteresis(Frozen):
    """The decision moves to a class once an unbroken run of samples won by it has more evidence than a margin.

    It starts at 0, and after each change it lasts at least `hold` samples. The margins are on a run's sum because a
    design with few thresholds has no scores near 0, which margins on single scores would need.
    """

    name: ClassVar[str] = "hysteresis"
    rise: int = Field(default=0, ge=0, le=MAX_MARGIN)
    """The margin for a move to any class but 0."""
    fall: int = Field(default=0, ge=0, le=MAX_MARGIN)
    """The margin for a move to class 0."""
    hold: int = Field(default=1, ge=1, le=MAX_HOLD)

    @property
    def constants(self) -> dict[str, Constant]:
        rise, fall = (Constant(margin + 1, 1, MAX_MARGIN + 1) for margin in (self.rise, self.fall))
        return {"to_rise": rise, "to_fall": fall, "held": Constant(self.hold - 1, 0, MAX_HOLD - 1)}

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        if not (count := len(scores)):
            return np.zeros(0, np.int64), memory
        decision, last_vote, carried, free = memory or (0, 0, 0, 0)
        votes, weights = winner(scores), evidence(scores)
        total = np.cumsum(weights)
        starts = votes != np.concatenate([[last_vote], votes[:-1]])
        sums = total - np.maximum.accumulate(np.where(starts, total - weights, -carried))
        enough = np.flatnonzero(sums > np.where(votes, self.rise, self.fall))
        if self.hold == 1:
            changes = enough[np.diff(votes[enough], prepend=decision) != 0]
        else:
            changes, free = self._held(enough, votes[enough], decision, free)
        decisions = np.repeat(np.r_[decision, votes[changes]], np.diff(changes, prepend=0, append=count))
        return decisions, (int(decisions[-1]), int(votes[-1]), int(sums[-1]), max(free - count, 0))

    def _held(self, rows: Ints, votes: Ints, decision: int, free: int) -> tuple[Ints, int]:
        """Return the `rows` that change the decision despite the hold, and the next row at which it may change."""
        against = {each: np.flatnonzero(votes != each) for each in {decision, *np.unique(votes).tolist()}}
        due, changes = {each: rows[places].tolist() for each, places in against.items()}, []
        while (at := bisect_left(due[decision], free)) < len(due[decision]):
            changes.append(due[decision][at])
            decision, free = int(votes[against[decision][at]]), changes[-1] + self.hold
        return np.array(changes, np.int64), free


class Cusum(Frozen):
    """A sum of score − offset, held within 0..limit. The decision goes to 1 at the limit, and back to 0 at 0."""

    name: ClassVar[str] = "cusum"
    offset: int = Field(ge=-MAX_SUM, le=MAX_SUM)
    limit: int = Field(ge=1, le=MAX_SUM)

    @property
    def constants(self) -> dict[str, Constant]:
        return {"offset": Constant(self.offset, -MAX_SUM, MAX_SUM), "limit": Constant(self.limit, 1, MAX_SUM)}

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        (total, alarm), limit, decisions = memory or (0, 0), self.limit, []
        for step in (scores[:, 0] - self.offset).tolist():
            if (total := total + step) >= limit:
                total, alarm = limit, 1
            elif total <= 0:
                total = alarm = 0
            decisions.append(alarm)
        return np.array(decisions, dtype=np.int64), (total, alarm)


class Levels(Frozen):
    """Count the thresholds that the score reaches: an estimator's level, or the symbol for a node's summary.

    An estimator with no thresholds only hands its number out, and always decides 0.
    """

    name: ClassVar[str] = "levels"
    thresholds: tuple[int, ...] = Field(default=(), max_length=254)
    falling: tuple[int, ...] | None = Field(default=None, min_length=1)
    """If given, a threshold that was reached counts until the score is below its falling one. The level starts at 0."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(low >= high for low, high in pairwise(self.thresholds)):
            raise ValueError("the levels' thresholds must rise")
        if self.falling and not (
            len(self.falling) == len(self.thresholds)
            and all(low < high for low, high in pairwise(self.falling))
            and all(map(int.__le__, self.falling, self.thresholds))
        ):
            raise ValueError("each level needs a falling threshold, at or below its own and above the one before")
        return self

    @property
    def constants(self) -> dict[str, Constant]:
        found = {}
        for k, pair in enumerate(zip(self.thresholds, self.falling or self.thresholds, strict=True), 1):
            for name, value in zip(("rising", "falling"), pair, strict=True):
                found[f"{name}{k}"] = Constant(value, -(1 << 31) + 1, (1 << 31) - 1)
        return found

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        score = scores[:, 0]
        if self.falling is None:
            return np.searchsorted(np.array(self.thresholds, np.int64), score, side="right"), None
        levels, rows = np.zeros(len(score), np.int64), np.arange(1, len(score) + 1)
        for k, (rise, fall) in enumerate(zip(self.thresholds, self.falling, strict=True)):
            latest = np.maximum.accumulate(np.where((score >= rise) | (score < fall), rows, 0))
            levels += np.r_[(memory or 0) > k, score >= rise][latest]
        return levels, int(levels[-1]) if len(levels) else memory


Rule = Argmax | Debounce | Hysteresis | Cusum | Levels
