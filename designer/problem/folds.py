"""Splitting a log for validation. Neighbouring rows are alike, so folds are contiguous, never shuffled."""

from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Bools, Ints

FOLDS = 5
FEWEST_FOLDS = 3  # one to report on, one to tune on, one to fit on
FAIR_SHARE = 0.25  # of the mean fold. Folds count alike, so a scrap of a file must not be one


class Folds(NamedTuple):
    of_row: Ints
    how: str

    @property
    def total(self) -> int:
        return int(self.of_row.max()) + 1


def assign_folds(classes: Ints | Bools, files: Ints) -> Folds | None:
    """None if a class has too few rows."""
    if (by_file := _whole_files(classes, files)) is not None:
        return Folds(by_file, "whole files")
    sizes = np.bincount(classes, minlength=2)
    count = min(FOLDS, int(sizes[sizes > 0].min()))
    if count < FEWEST_FOLDS:
        return None
    fold = np.empty(len(classes), dtype=np.int64)
    for each, size in enumerate(sizes):
        fold[classes == each] = np.arange(size) * count // size
    return Folds(fold, "contiguous stretches" + " of each class" * bool(sizes.all()))


def is_sorted(codes: Ints, classes: Ints | Bools) -> bool:
    """Whether the rows are a table of counts or a sweep, in which a stretch says nothing of the rest."""
    for own in (codes[np.flatnonzero(classes == each)[:100_000]] for each in range(int(classes.max()) + 1)):
        steps = np.diff(own, axis=0)
        runs = 1 + np.count_nonzero(steps.any(axis=1))
        swept = np.all((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
        if not swept and (2 * runs > len(own) or runs > len(np.unique(own, axis=0))):
            return False
    return True


def _whole_files(classes: Ints | Bools, files: Ints) -> Ints | None:
    """Deal files to folds, most rows of the rarest class first, if every fold can have a fair share of each class."""
    kinds = max(int(classes.max()) + 1, 2)
    sizes = np.bincount(kinds * files + classes, minlength=kinds * (files.max() + 1)).reshape(-1, kinds)
    sizes = sizes[:, np.argsort(sizes.sum(axis=0), kind="stable")]
    for count in range(FOLDS, FEWEST_FOLDS - 1, -1):
        held, fold = np.zeros((count, kinds), dtype=np.int64), np.empty(len(sizes), dtype=np.int64)
        for file in np.lexsort(-sizes.T[::-1]):
            fold[file] = held[:, np.argmax(sizes[file] > 0)].argmin()
            held[fold[file]] += sizes[file]
        if np.all(held >= FAIR_SHARE * held.mean(axis=0)):
            return fold[files]
    return None
