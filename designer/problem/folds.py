"""Splitting a log for validation. Neighbouring rows are alike, so folds are contiguous, never shuffled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError

FOLDS = 5
FEWEST_FOLDS = 3  # one to report on, one to tune on, one to fit on
FAIR_SHARE = 0.25  # the least size of a fold, as a share of the mean, since all folds count alike
MOST_BEYOND = 0.01  # the share of the rows whose target may lie beyond all those of the other folds
NO_FOLD = -1
END_CHANNELS = 4  # the most channels whose ends are never held out
SHORT_LOG = 1000  # in more rows than this, and no sweep, the ends weigh too little to matter


class Folds(NamedTuple):
    of_row: Ints
    """Each row's fold, or NO_FOLD if every fold's design is made with it."""
    how: str
    interleaved: bool = False

    @classmethod
    def none(cls, rows: int) -> "Folds":
        return cls(np.full(rows, NO_FOLD), "")

    @property
    def total(self) -> int:
        return int(self.of_row.max()) + 1

    @property
    def tests(self) -> list[Bools]:
        """A mask of each fold's rows."""
        return [self.of_row == k for k in range(self.total)]

    def in_order(self, by_fold: Sequence[Floats]) -> Floats:
        """Join the folds' answers along their last axis, in the order of the rows."""
        joined = np.concatenate(by_fold, axis=-1)
        ordered = np.empty_like(joined)
        ordered[..., np.argsort(self.of_row, kind="stable")] = joined
        return ordered


def assign_folds(
    classes: Ints | Bools, files: Ints, subjects: Ints | None = None, recordings: Ints | None = None
) -> Folds:
    """Assign each row to a fold. There are none if a class has too few rows.

    Subjects are always kept whole, and files are if that gives fair folds. Give `recordings` for windows, which are so
    alike within one that even two folds of whole files or recordings are better than stretches.
    """
    if subjects is not None:
        return Folds(_whole_subjects(classes, subjects), "subjects")
    fewest = FEWEST_FOLDS if recordings is None else 2
    for groups, how in ((files, "whole files"), (recordings, "whole recordings")):
        if groups is not None and (fold := _whole_groups(classes, groups, FAIR_SHARE, fewest)) is not None:
            return Folds(fold, how)
    sizes = np.bincount(classes, minlength=2)
    count = min(FOLDS, int(sizes[sizes > 0].min()))
    if count < FEWEST_FOLDS:
        return Folds.none(len(classes))
    fold = np.empty(len(classes), dtype=np.int64)
    for each, size in enumerate(sizes):
        fold[classes == each] = np.arange(size) * count // size
    return Folds(fold, "contiguous stretches of each class" if sizes.all() else "contiguous stretches")


def whole_sites(classes: Ints | Bools, sites: Ints) -> Folds | None:
    """Return folds that each leave out whole sites, or None unless at least two folds can have every class."""
    fold = _whole_groups(classes, sites, 0, fewest=2)
    return None if fold is None else Folds(fold, "whole sites")


def spanning(folds: Folds, numbers: Floats) -> Folds:
    """Return folds that each leave the target's range to the others, which a fifth of a sweep does not.

    If need be, they are of ever shorter stretches, dealt out in turn.
    """
    rows, stretches = len(numbers), FOLDS
    while stretches < rows and _beyond_the_others(folds, numbers) > max(MOST_BEYOND * rows, 3):
        stretches = min(FOLDS * stretches, rows)
        how = f"{stretches:,} stretches dealt in turn, since the log sweeps the target's range"
        folds = Folds(np.arange(rows) * stretches // rows % FOLDS, how, interleaved=True)
    return folds


def keeping_ends(folds: Folds, codes: Ints, numbers: Floats) -> Folds:
    """Return folds that never hold out the ends of a channel's range, or none if too few rows are left.

    A map stays level beyond its ends, so a design made without an end would err there as the final one does not.
    """
    lines = codes - codes.mean(axis=0)
    closeness = np.abs((numbers - numbers.mean()) @ lines) / np.linalg.norm(lines, axis=0).clip(min=1e-9)
    fold = folds.of_row.copy()
    for own in codes.T[np.argsort(-closeness, kind="stable")[: np.clip(len(fold) // 6, 1, END_CHANNELS)]]:
        for rows in (np.flatnonzero(own == end) for end in (own.min(), own.max())):
            if not np.ptp(fold[rows]):
                fold[rows[0]] = NO_FOLD
    left, fold[fold != NO_FOLD] = np.unique(fold[fold != NO_FOLD], return_inverse=True)
    return folds._replace(of_row=fold) if len(left) > 1 else Folds.none(len(fold))


def _beyond_the_others(folds: Folds, numbers: Floats) -> int:
    """Count the rows whose target is outside the range of the other folds, by more than their noise could put it."""
    slack = MOST_BEYOND * np.ptp(numbers)
    ranges = ((numbers[test], numbers[~test].min() - slack, numbers[~test].max() + slack) for test in folds.tests)
    return sum(int(np.sum((own < low) | (own > high))) for own, low, high in ranges)


def is_sorted(codes: Ints, classes: Ints | Bools) -> bool:
    """Whether the rows are sorted, as in a table of counts or a sweep, so that no stretch is typical."""
    for own in (codes[np.flatnonzero(classes == each)[:100_000]] for each in range(int(classes.max()) + 1)):
        steps = np.diff(own, axis=0)
        runs = 1 + np.count_nonzero(steps.any(axis=1))
        swept = np.all((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
        if not swept and (2 * runs > len(own) or runs > len(np.unique(own, axis=0))):
            return False
    return True


def _whole_subjects(classes: Ints | Bools, subjects: Ints) -> Ints:
    for share in (FAIR_SHARE, 0):
        if (fold := _whole_groups(classes, subjects, share)) is not None:
            return fold
    fewest = min(len(np.unique(subjects[classes == each])) for each in np.unique(classes))
    raise InputError(
        f"the subjects do not make {FEWEST_FOLDS} folds that each have every class (one class comes from only {fewest} "
        f"of the {len(np.unique(subjects))}); record each class from more subjects, or leave out --subject"
    )


def _whole_groups(classes: Ints | Bools, groups: Ints, share: float, fewest: int = FEWEST_FOLDS) -> Ints | None:
    """Assign whole groups to folds, starting with those that have most rows of the rarest class.

    Returns each row's fold, or None unless every fold gets `share` of the mean fold's rows of each class.
    """
    kinds, groups = max(int(classes.max()) + 1, 2), groups.astype(np.int64, copy=False)
    sizes = np.bincount(kinds * groups + classes, minlength=kinds * (groups.max() + 1)).reshape(-1, kinds)
    sizes = sizes[:, np.argsort(sizes.sum(axis=0), kind="stable")]
    for count in range(FOLDS, fewest - 1, -1):
        held, fold = np.zeros((count, kinds), dtype=np.int64), np.empty(len(sizes), dtype=np.int64)
        for group in np.lexsort(-sizes.T[::-1]):
            fold[group] = held[:, np.argmax(sizes[group] > 0)].argmin()
            held[fold[group]] += sizes[group]
        if np.all(held >= np.maximum(share * held.mean(axis=0), held.any(axis=0))):
            return fold[groups]
    return None
