"""The range in which to expect a class's rate of errors on a later stretch of log."""

import numpy as np
from scipy import special

from phiq.core.arrays import Floats, Ints
from phiq.core.log import Log

LEVEL = 0.9
UNSEEN_DRIFT = 0.03  # the spread, on the arcsine scale, of drift that no fold shows: 3 points at a rate of 50%
ALIKE = 0.1  # the correlation assumed among one run's errors, so that a run counts as ten rows at most
SERIAL = 4  # standard errors by which neighbouring readings must be alike, to show an order in time


def later_range(wrong: Floats, fold: Ints, runs: int) -> tuple[float, float]:
    """Return the range in which to expect a class's error rate on a later log.

    `wrong` is each of the class's held-out rows' chance of error, and `runs` how many unbroken runs they came in.
    The range is a prediction interval for one more fold, on the arcsine scale, which stabilises the variance.
    """
    fold = np.unique(fold, return_inverse=True)[1]  # a level near the end of a sweep is in only some of the folds
    rates, mean = np.bincount(fold, wrong) / np.bincount(fold), float(wrong.mean().clip(0, 1))
    # The scale's slope is taken at the mean. It is infinite at 0, so a fold with no errors would count for too much.
    between_folds = rates.var(ddof=1) / max(4 * mean * (1 - mean), 1e-9) if len(rates) > 1 else 0
    # Folds can agree by luck, or by sharing an event, so the mean's own variance by chance is a floor.
    by_chance = (1 + (len(wrong) / runs - 1) * ALIKE) / (4 * len(wrong))
    variance = (max(between_folds, by_chance) + UNSEEN_DRIFT**2) * (1 + 1 / len(rates))
    reach = special.stdtrit(max(len(rates) - 1, 1), (1 + LEVEL) / 2) * np.sqrt(variance)
    low, high = np.sin(np.clip(np.arcsin(np.sqrt(mean)) + np.array([-reach, reach]), 0, np.pi / 2)) ** 2
    # The next run may be wholly wrong, however well a few were decided.
    return float(low), float(max(high, (mean * runs + 1) / (runs + 1)))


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
