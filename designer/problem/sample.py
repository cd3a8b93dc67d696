"""The search's data: weighted rows of codes, and each channel's codes grouped into atoms (the finest bins)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Floats, Ints

FEW_THRESHOLDS = 15  # up to this many, comparing with each threshold is quicker than bisecting


def in_rows(weight: Floats) -> Floats:
    """Scale weights to add up to the effective number of rows, so that a few heavy rows do not count as many."""
    return np.asarray(weight * weight.sum() / (weight @ weight))


def number_cells(columns: Iterable[Ints], rows: int) -> tuple[Ints, int]:
    """Number the distinct rows of some columns of symbols. Returns each row's number, and how many."""
    key, span = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        if span > 1 << 40:
            key, span = pd.factorize(key)[0].astype(np.int64), rows
        levels = int(column.max()) + 1
        key, span = key * levels + column, span * levels
    if span <= 4 * rows:  # counting beats hashing
        numbers = (np.bincount(key) > 0).cumsum()
        return (numbers - 1).take(key), int(numbers[-1])
    number, distinct = pd.factorize(key)
    return number.astype(np.int64), len(distinct)


@dataclass(frozen=True)
class ArrayQuantizer:
    """One channel's quantizer (Q), held in arrays so that the search can change it quickly."""

    thresholds: Ints
    symbols: Ints

    @classmethod
    def of(cls, thresholds: Ints, symbols: Ints | None = None) -> Self:
        """Make a quantizer, dropping thresholds between equal symbols and renumbering the symbols from 0 in order."""
        if symbols is None:
            return cls(thresholds, np.arange(len(thresholds) + 1))
        changes = symbols[1:] != symbols[:-1]
        kept = np.concatenate([symbols[:1], symbols[1:][changes]])
        return cls(thresholds[changes], (np.bincount(kept) > 0).cumsum()[kept] - 1)

    @cached_property
    def levels(self) -> int:
        return int(self.symbols.max()) + 1

    @property
    def examples(self) -> Ints:
        """A code from each interval."""
        return np.concatenate([self.thresholds[:1] - 1, self.thresholds])

    @property
    def shares_symbols(self) -> bool:
        """Whether the symbols do other than count up with the intervals."""
        return bool(np.any(np.diff(self.symbols) != 1))

    def __call__(self, codes: Ints) -> Ints:
        if len(self.thresholds) > FEW_THRESHOLDS:
            return self.symbols[np.searchsorted(self.thresholds, codes, side="right")]
        passed: Ints = np.less_equal.outer(self.thresholds, codes).sum(axis=0, dtype=np.uint8)
        return self.symbols.take(passed)


@dataclass(frozen=True)
class Histogram:
    """A channel's distinct codes, ascending, and which of them each row has."""

    codes: Ints
    index: Ints

    @classmethod
    def of(cls, column: Ints) -> Self:
        low = column.min()
        if column.max() - low > 8 * len(column):
            return cls(*np.unique(column, return_inverse=True))
        shifted = column - low  # counting beats sorting
        seen = np.bincount(shifted) > 0
        return cls(np.flatnonzero(seen) + low, (np.cumsum(seen) - 1)[shifted])

    @cached_property
    def midpoints(self) -> Ints:
        """Every threshold worth trying: the middle of each gap between codes that occur."""
        return (self.codes[:-1] + self.codes[1:] + 1) // 2


@dataclass(frozen=True)
class Atoms:
    """A channel's bins between candidate thresholds, called atoms, and the atom that each row falls in."""

    cuts: Ints
    index: Ints

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def quantizer(self, symbols: Ints) -> ArrayQuantizer:
        """Return the quantizer that sends `symbols[k]` for atom k."""
        return ArrayQuantizer.of(self.cuts, symbols)


@dataclass(frozen=True)
class Sample:
    """Labelled rows. Weights are in rows, and carry the priors and the costs of errors."""

    codes: Ints
    classes: Ints | Bools
    weight: Floats
    missing: Bools | None = None
    """A mask of the cells with no reading in the log, if any. The codes in those cells are placeholders."""
    place: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Each row's number in its log. It is empty if rows were merged or made up."""
    numbers: Floats | None = None
    """The number to estimate for each row, if the design is an estimator. Every row is then of class 0."""
    _histograms: dict[int, Histogram] = field(default_factory=dict, init=False)
    _shares: dict[int, Floats] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def channels(self) -> range:
        return range(self.codes.shape[1])

    @property
    def target(self) -> Floats:
        """The numbers of an estimator's rows."""
        assert self.numbers is not None
        return self.numbers

    @cached_property
    def positive(self) -> Bools:
        return self.classes.astype(bool, copy=False)

    @cached_property
    def readings(self) -> Floats:
        """The codes, with NaN where there was no reading."""
        return np.where(False if self.missing is None else self.missing, np.nan, self.codes)

    @cached_property
    def class_count(self) -> int:
        return max(int(self.classes.max()) + 1, 2)

    @cached_property
    def targets(self) -> Floats:
        """+1 for each row's class and -1 for the others. With two classes, only class 1 has a column."""
        if self.numbers is not None:
            return self.numbers[:, None]
        return np.where(self.classes[:, None] == np.arange(self.class_count == 2, self.class_count), 1.0, -1.0)

    def histogram(self, channel: int) -> Histogram:
        if channel not in self._histograms:
            self._histograms[channel] = Histogram.of(self.codes[:, channel])
        return self._histograms[channel]

    def rows(self, which: Bools | Ints) -> "Sample":
        missing = None if self.missing is None else self.missing[which]
        place = self.place[which] if len(self.place) else self.place
        numbers = None if self.numbers is None else self.numbers[which]
        codes = np.asfortranarray(self.codes[which])
        return Sample(codes, self.classes[which], self.weight[which], missing, place, numbers)

    def repeated(self, copies: int) -> "Sample":
        """Return each row repeated `copies` times, with its weight divided among the copies."""
        more = self.rows(np.repeat(np.arange(len(self)), copies))
        return replace(more, weight=more.weight / copies)

    def merged(self) -> tuple["Sample", Ints | None]:
        """Merge rows with equal codes and class. Return the merged sample, and how many rows each stands for.

        If too few rows could repeat, the sample is returned as it is, with None.
        """
        codes = self.codes - self.codes.min(axis=0)
        if math.prod((codes.max(axis=0) + 1).tolist()) * self.class_count > len(self) // 4 or self.numbers is not None:
            return self, None
        cell, cells = number_cells([*codes.T, self.classes.astype(np.int64)], len(self))
        return self._one_of_each(cell, cells), np.bincount(cell)

    def distinct(self, symbols: Iterable[Ints]) -> "Sample":
        """Return one row for each combination of class and `symbols`, with the weight of all the rows like it."""
        cell, cells = number_cells([self.classes.astype(np.int64), *symbols], len(self))
        return self if cells > 0.8 * len(self) or self.numbers is not None else self._one_of_each(cell, cells)

    def _one_of_each(self, cell: Ints, cells: int) -> "Sample":
        example = np.empty(cells, dtype=np.int64)
        example[cell] = np.arange(len(self))
        return Sample(self.codes[example], self.classes[example], np.bincount(cell, self.weight).astype(np.float64))

    def thinned(self, most: int, seed: int) -> tuple["Sample", Ints]:
        """Return at most `most` rows, evenly spaced within each class, and their indices.

        A rare class keeps all that it can, and weights restore the balance.
        """
        if len(self) <= most:
            return self, np.arange(len(self))
        groups = sorted((np.flatnonzero(self.classes == k) for k in reversed(range(self.class_count))), key=len)
        room, left = most, len(self)
        weight, picks, rng = np.zeros(len(self)), [], np.random.default_rng(seed)
        for rows in filter(len, groups):  # after a trigger, class 0 may have none
            count = min(len(rows), max(room * len(rows) // left, most // (2 * len(groups))))
            room, left = room - count, left - len(rows)
            # Pick one row at random from each stretch. A fixed stride would catch a periodic signal in one phase.
            edges = np.arange(count + 1) * len(rows) // count
            picks.append(rows[rng.integers(edges[:-1], edges[1:])])
            weight[picks[-1]] = self.weight[picks[-1]] * len(rows) / count * most / len(self)
        kept = np.sort(np.concatenate(picks))
        return replace(self.rows(kept), weight=weight[kept]), kept

    def masses(self, cell: Ints, cells: int) -> Floats:
        """Return the weight in each cell, with a row for each class, given each row's cell."""
        total = np.bincount(cell + np.int64(cells) * self.classes, self.weight, self.class_count * cells)
        return total.astype(np.float64).reshape(-1, cells)

    def _share(self, channel: int) -> Floats:
        """Return the cumulative share of the weight up to each of a channel's codes, with classes counting alike."""
        if channel not in self._shares:
            masses = self.masses(self.histogram(channel).index, len(self.histogram(channel).codes))
            totals = masses.sum(axis=1)
            self._shares[channel] = np.cumsum(1 / totals[totals > 0] @ masses[totals > 0]) / np.count_nonzero(totals)
        return self._shares[channel]

    def atoms(self, channel: int, most: int, around: ArrayQuantizer | None = None, zoom: int = 0) -> Atoms:
        """Bin a channel into atoms: one for each code if there are at most `most`, or else about `most` of them.

        The cuts are the thresholds of `around`, and quantiles that count all classes alike, so that a rare class is not
        blurred. Each step of `zoom` gathers the cuts closer about the thresholds of `around`.
        """
        histogram = self.histogram(channel)
        midpoints = histogram.midpoints
        if len(midpoints) < most:
            return Atoms(midpoints, histogram.index)
        held = np.searchsorted(midpoints, around.thresholds if around else []).clip(max=len(midpoints) - 1)
        if zoom and len(held):
            side = max(most // (2 * len(held)), 4)
            stride = -(-len(midpoints) // (most * (side // 2) ** zoom))
            picks = (held[:, None] + stride * np.arange(-side, side + 1)).ravel()
        else:
            crossing = np.searchsorted(self._share(channel), np.arange(1, most) / most)
            heavy = crossing[1:][np.diff(crossing) == 0]  # a common code gets a cut on each side
            picks = np.concatenate([crossing, heavy - 1, held])
        picks = np.unique(picks.clip(0, len(midpoints) - 1))
        return Atoms(midpoints[picks], np.bincount(picks + 1, minlength=len(histogram.codes)).cumsum()[histogram.index])
