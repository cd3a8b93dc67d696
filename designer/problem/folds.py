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


def assign_folds(positive: Bools, files: Ints) -> Folds | None:
    """None if a class has too few rows."""
    if (by_file := _whole_files(positive, files)) is not None:
        return Folds(by_file, "whole files")
    sizes = np.bincount(positive, minlength=2)
    count = min(FOLDS, int(sizes[sizes > 0].min()))
    if count < FEWEST_FOLDS:
        return None
    fold = np.empty(len(positive), dtype=np.int64)
    for rows, size in zip((~positive, positive), sizes, strict=True):
        fold[rows] = np.arange(size) * count // size
    return Folds(fold, "contiguous stretches" + " of each class" * bool(sizes.all()))


def is_sorted(codes: Ints, positive: Bools) -> bool:
    """Whether the rows are a table of counts or a sweep, in which a stretch says nothing of the rest."""
    for own in (codes[np.flatnonzero(rows)[:100_000]] for rows in (positive, ~positive)):
        steps = np.diff(own, axis=0)
        runs = 1 + np.count_nonzero(steps.any(axis=1))
        swept = np.all((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
        if not swept and (2 * runs > len(own) or runs > len(np.unique(own, axis=0))):
            return False
    return True


def _whole_files(positive: Bools, files: Ints) -> Ints | None:
    """Deal files to folds, most rows of the rarer class first, if every fold can have a fair share of each class."""
    sizes = np.bincount(2 * files + positive, minlength=2 * (files.max() + 1)).reshape(-1, 2)
    rare = int(sizes.sum(axis=0).argmin())
    for count in range(FOLDS, FEWEST_FOLDS - 1, -1):
        held, fold = np.zeros((count, 2), dtype=np.int64), np.empty(len(sizes), dtype=np.int64)
        for file in np.lexsort((-sizes[:, 1 - rare], -sizes[:, rare])):
            fold[file] = held[:, rare if sizes[file, rare] else 1 - rare].argmin()
            held[fold[file]] += sizes[file]
        if np.all(held >= FAIR_SHARE * held.mean(axis=0)):
            return fold[files]
    return None
