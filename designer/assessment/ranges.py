"""The range in which to expect a class's rate of errors on a later stretch of log."""

import numpy as np
from scipy import special

from phiq.core.arrays import Floats, Ints
from phiq.core.log import Log

LEVEL = 0.95
ALIKE = 0.1  # the correlation assumed among one run's errors, so that a run counts as ten rows at most
SERIAL = 4  # standard errors by which neighbouring readings must be alike, to show an order in time


def later_range(wrong: Floats, fold: Ints, runs: int) -> tuple[float, float]:
    """Return the range in which to expect a class's error rate on a later log.

    `wrong` is each of the class's held-out rows' chance of error, and `runs` how many unbroken runs they came in.
    The range is a prediction interval for one more fold, on the arcsine scale, which stabilises the variance.
    Folds can agree by luck, or by sharing an event, so it is never narrower than chance among the runs would make it.
    """
    rates = np.bincount(fold, wrong) / np.bincount(fold)
    folds, tail = len(rates), (1 + LEVEL) / 2
    independent = len(wrong) / (1 + (len(wrong) / runs - 1) * ALIKE)
    between_folds = special.stdtrit(folds - 1, tail) * _angle(rates).std(ddof=1)
    by_chance = special.ndtri(tail) / (2 * np.sqrt(independent / folds))
    reach = max(between_folds, by_chance) * np.sqrt(1 + 1 / folds)
    low, high = np.sin(np.clip(_angle(wrong.mean(keepdims=True)) + np.array([-reach, reach]), 0, np.pi / 2)) ** 2
    return float(low), float(high)


def _angle(rates: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(rates.clip(0, 1))))


def is_table(log: Log) -> bool:
    """Whether the log is only a list of examples, sorted by class: one file, no time and no serial correlation."""
    classes = np.unique(log.classes)
    if log.times is not None or log.files.any() or len(log.stretches) > len(classes):
        return False
    for each in classes:
        own = log.readings[np.flatnonzero(log.classes == each)[:10_000]]
        own = np.nan_to_num(own - np.nanmean(log.readings[log.classes == each], axis=0))
        if np.any(np.sum(own[1:] * own[:-1], axis=0) > SERIAL * np.sum(own**2, axis=0) / np.sqrt(len(own))):
            return False
    return True
