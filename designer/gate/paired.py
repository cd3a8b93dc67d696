"""A paired test of two designs' errors. Neighbouring rows err together, so it counts blocks of rows, and not rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import reduce
from statistics import NormalDist
from typing import Self

import numpy as np

from phiq.core.arrays import Floats, Ints

BLOCKS = 20
# The risk, over all of a gate's tests, of failing a design that is as good as the old one. It is under 1 in 20,
# because a burst of errors can reach from one block into the next.
FALSE_FAILURES = 1 / 30
FEWEST_SHARES = 4  # so that seven blocks must be worse, which one burst of errors seldom covers


@dataclass(frozen=True)
class Tally:
    """One design's errors of one kind, in each block."""

    errors: Floats
    counts: Floats
    """How many decisions or events each block has."""

    @classmethod
    def of(cls, errors: Floats, rows: Ints, starts: Ints) -> Self:
        """Add up errors that fall at `rows`, in blocks that begin at `starts`."""
        block = (np.searchsorted(starts, rows, "right") - 1).clip(0)
        return cls(*(np.bincount(block, weights, len(starts)).astype(float) for weights in (errors, None)))

    @classmethod
    def each(cls, errors: Floats) -> Self:
        """Make each error a block of its own."""
        return cls(np.asarray(errors, float), np.ones(len(errors)))

    @classmethod
    def joined(cls, tallies: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*map(astuple, tallies), strict=True)))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> float:
        return float(self.errors.sum() / self.total)


def block_starts(rows: Ints, stretches: Ints, shortest: int = 1) -> Ints:
    """Cut `rows` into about BLOCKS equal blocks of at least `shortest`, and return the first row of each.

    A cut moves to the start of a stretch of one label if that is within half a block, so that an event stays whole.
    """
    blocks = min(BLOCKS, max(len(rows) // shortest, 1))
    cuts, natural = np.arange(blocks) * len(rows) // blocks, np.r_[0, np.searchsorted(rows, stretches), len(rows)]
    after = np.searchsorted(natural, cuts).clip(1)
    nearest = natural[np.where(cuts - natural[after - 1] <= natural[after] - cuts, after - 1, after)]
    moved = np.where(2 * blocks * np.abs(nearest - cuts) <= len(rows), nearest, cuts)
    return np.asarray(rows[np.unique(moved.clip(max=len(rows) - 1))])


class SignFlips:
    """An exact permutation test: if the designs were equally good, each block's difference would have a random sign.

    It tries every choice of signs, so more than BLOCKS differences are first added up with their neighbours.
    """

    def __init__(self, new: Tally, old: Tally) -> None:
        parts, self.rounding = new.errors / new.total - old.errors / old.total, 1e-12 * (new.mean + old.mean)
        parts = parts[np.abs(parts) > self.rounding]
        if len(parts) > BLOCKS:
            parts = np.add.reduceat(parts, np.arange(BLOCKS) * len(parts) // BLOCKS)
        self.parts, self.rise = parts, float(parts.sum())

    def chance(self, rise: float) -> float:
        """Return how often luck alone would make the new design's mean error look greater by `rise`, or more."""
        # Flipping some signs lowers the total by twice their sum. Each half's subset sums are listed, and then paired.
        halves = np.array_split(self.parts, 2)
        first, second = (reduce(lambda sums, each: np.r_[sums, sums + each], own, np.zeros(1)) for own in halves)
        most = (self.rise - rise) / 2 + self.rounding
        return float(np.searchsorted(np.sort(first), most - second, "right").sum() / 2 ** len(self.parts))

    def times_longer(self, level: float) -> int:
        """Return how many times as much log would make a real rise of this size fail at `level`, 4 times in 5."""
        needed = NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(0.8)
        return max(math.ceil(needed**2 * (self.parts @ self.parts) / self.rise**2), 2)


def level_for(tests: Sequence[tuple[SignFlips, float]]) -> float:
    """Return the p-value at which a test fails, sharing FALSE_FAILURES among tests that each allow some rise.

    A test takes no share if too few blocks differ for it to fail, as in Tarone's form of Bonferroni's rule. It takes
    less than a share if luck would seldom carry it past the rise that it allows.
    """
    least = np.array([0.5 ** len(test.parts) for test, _ in tests])
    most = np.array([test.chance(allowed) for test, allowed in tests])
    levels = (FALSE_FAILURES / shares for shares in itertools.count(FEWEST_SHARES))
    return next(level for level in levels if most[least <= level].clip(max=level).sum() <= FALSE_FAILURES + 1e-12)
