"""Which samples make each window."""

from collections.abc import Mapping
from typing import Final, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Bools, Ints
from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input

SHORTEST, LONGEST, LONGEST_HOP = 4, 16_384, 65_535
MOST_OPEN = 16
FASTEST_HZ = 100_000
NO_VALUE: Final = 65_535


class Motion(Frozen):
    """An input moves when its code differs from the one before by at least `step`."""

    input: Input
    step: int = Field(ge=1, lt=1 << 32)


class Trigger(Frozen):
    """A window begins at a sample that moves. The next can begin only after `quiet` samples in a row that do not.

    The first sample of all, and the first after a window, have none before them, and so do not move.
    """

    motions: tuple[Motion, ...] = Field(min_length=1)
    quiet: int = Field(ge=1, le=LONGEST)

    def moves(self, codes: Mapping[str, Ints]) -> Bools:
        columns = [(codes[each.input.name], each.step) for each in self.motions]
        return np.asarray(np.any([np.abs(np.diff(own, prepend=own[:1])) >= step for own, step in columns], axis=0))

    def starts(self, moves: Bools, length: int) -> Ints:
        moving, found, at = np.flatnonzero(moves), list[int](), 0
        after_quiet = np.flatnonzero(np.diff(moving) > self.quiet) + 1
        while at < len(moving):
            found.append(int(moving[at]))
            at = int(np.searchsorted(moving, found[-1] + length + 1))
            if at < len(moving) and moving[at] < found[-1] + length + self.quiet:
                at = int(np.r_[after_quiet[np.searchsorted(after_quiet, at + 1) :][:1], len(moving)][0])
        return np.array(found, np.int64)


class Window(Frozen):
    """A window begins every `hop` samples, or else at a trigger. Its features see its own samples and no others."""

    length: int = Field(ge=SHORTEST, le=LONGEST)
    hop: int = Field(ge=1, le=LONGEST_HOP)
    trigger: Trigger | None = None
    rate_hz: float | None = Field(default=None, gt=0, le=FASTEST_HZ)
    """Samples a second, if known. It affects no decision."""
    missing: Literal[65_535] | None = None
    """In a network: NO_VALUE, which every feature has in a window that lacked a reading."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.open > MOST_OPEN:
            raise ValueError(f"at most {MOST_OPEN} windows may be open at once")
        if self.trigger and self.hop != self.length:
            raise ValueError("a triggered window has no hop of its own")
        return self

    @property
    def open(self) -> int:
        """Return the most windows that are open at once."""
        return -(-self.length // self.hop)

    @property
    def motions(self) -> tuple[Motion, ...]:
        return self.trigger.motions if self.trigger else ()

    def starts(self, codes: Mapping[str, Ints]) -> Ints:
        """Return the sample at which each window begins in one recording, whether or not the window ends in it."""
        if self.trigger:
            return self.trigger.starts(self.trigger.moves(codes), self.length)
        return np.arange(0, len(next(iter(codes.values()))), self.hop)
