"""A paired test of two designs' errors. Neighbouring rows err together, so it counts blocks of rows, and not rows."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from phiq.core.arrays import Floats, Ints

BLOCKS = 20
# The risk, over all of a gate's tests, of failing a design that is as good as the old one. It is half of 1 in 20,
# because a burst of errors can reach from one block into the next.
FALSE_FAILURES = 0.025
FEWEST_SHARES = 3  # so that seven blocks must be worse, which one burst of errors seldom covers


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


def _differences(old: Tally, new: Tally) -> tuple[Floats, float]:
    """Return each block's part in the difference of the means, leaving out zeros, and the size of a rounding error."""
    differences = new.errors / new.total - old.errors / old.total
    rounding = 1e-12 * (abs(old.mean) + abs(new.mean))
    return differences[np.abs(differences) > rounding], rounding


def level_for(tests: Sequence[Sequence[Tally]]) -> float:
    """Return the p-value at which a test fails, sharing FALSE_FAILURES among these pairs of tallies.

    A test in which too few blocks differ cannot fail, and takes no share. This is Tarone's form of Bonferroni's rule.
    """
    least = np.array([0.5 ** min(len(_differences(*pair)[0]), BLOCKS) for pair in tests])
    shares = FEWEST_SHARES
    while np.sum(least <= FALSE_FAILURES / shares) > shares:
        shares += 1
    return FALSE_FAILURES / shares


def chance(old: Tally, new: Tally) -> float:
    """Return how often the new design would look this much worse if each block's difference had a random sign.

    This is an exact permutation test, which assumes nothing of the differences' sizes. It tries every choice of signs,
    so more than BLOCKS differences are first added up with their neighbours.
    """
    differences, rounding = _differences(old, new)
    if len(differences) > BLOCKS:
        differences = np.add.reduceat(differences, np.arange(BLOCKS) * len(differences) // BLOCKS)
    # Flipping some signs gives a total at least as bad just when those differences add up to 0 or less.
    first, second = (_subset_sums(half) for half in np.array_split(differences, 2))
    return float(np.searchsorted(np.sort(first), rounding - second, "right").sum() / 2 ** len(differences))


def _subset_sums(values: Floats) -> Floats:
    sums = np.zeros(1)
    for each in values:
        sums = np.r_[sums, sums + each]
    return sums
