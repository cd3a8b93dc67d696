"""Rules: from each sample's scores to a class.

`run` takes a row of scores for each sample, and the memory that the last call returned. None starts afresh.
"""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Floats, Ints
from phiq.core.frozen import Frozen


def winner(scores: Ints | Floats) -> Ints:
    """The class with the highest score, given a column for each from 1. Class 0 scores 0; a tie goes to the lower."""
    best, top = np.zeros(len(scores), dtype=np.int64), np.zeros(1, scores.dtype)
    for number, column in enumerate(scores.T, 1):
        best[column > top], top = number, np.maximum(top, column)
    return best


class Argmax(Frozen):
    """Each sample's winner."""

    name: ClassVar[str] = "argmax"

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        return winner(scores), None


class Debounce(Frozen):
    """Decide 1 when at least `needed` of the last `window` samples would."""

    name: ClassVar[str] = "debounce"
    needed: int = Field(ge=1)
    window: int = Field(ge=2, le=32)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.needed > self.window:
            raise ValueError(f"cannot need {self.needed} of only {self.window} samples")
        return self

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        votes = np.concatenate([np.zeros(self.window, np.int64) if memory is None else memory, winner(scores)])
        total = np.cumsum(votes)
        return (total[self.window :] - total[: -self.window] >= self.needed).astype(np.int64), votes[-self.window :]


class Cusum(Frozen):
    """A sum of score − offset, held within 0..limit. The decision goes to 1 at the limit, and back to 0 at 0."""

    name: ClassVar[str] = "cusum"
    offset: int = Field(gt=-(1 << 29), lt=1 << 29)
    limit: int = Field(ge=1, lt=1 << 29)

    def run(self, scores: Ints, memory: Any = None) -> tuple[Ints, Any]:
        (total, alarm), limit, decisions = memory or (0, 0), self.limit, []
        for step in (scores[:, 0] - self.offset).tolist():
            if (total := total + step) >= limit:
                total, alarm = limit, 1
            elif total <= 0:
                total = alarm = 0
            decisions.append(alarm)
        return np.array(decisions, dtype=np.int64), (total, alarm)


Rule = Argmax | Debounce | Cusum
