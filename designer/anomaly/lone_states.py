"""Finds the files that are the only record of a normal state, such as idle.csv beside fast.csv.

Held out whole, such a file would count as an anomaly, and the threshold would rise until no fault between the states
did. So its stretches are shared among the folds.
"""

from collections import Counter

import numpy as np

from phiq.core.log import Log
from phiq.designer.anomaly.validation import FAR
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.sample import Sample
from phiq.logs.files.names import file_states


def lone_states(log: Log, sample: Sample) -> dict[int, str]:
    """Return the name of each file, by its number, that no other is like in name or in readings."""
    paths, files = [*dict.fromkeys(log.paths)], log.files[sample.place]
    if len(numbers := np.unique(files)) < 2 or not paths:
        return {}
    takes = Counter(names := file_states(paths))
    if not (once := [(at, k) for at, k in enumerate(numbers.tolist()) if names[k] and takes[names[k]] == 1]):
        return {}
    readings = np.ma.masked_invalid(sample.readings)
    by_file = [readings[files == k] for k in numbers]
    means = np.ma.stack([own.mean(axis=0) for own in by_file])
    variances = np.ma.stack([own.var(axis=0) for own in by_file])
    found = {}
    for at, k in once:
        # One code is added, so that a channel that hardly moves cannot set a file apart by its rounding.
        apart = np.abs(means - means[at]) > FAR * np.sqrt((variances + variances[at]) / 2) + 1
        if apart.filled(False).any(axis=1).sum() == len(numbers) - 1:
            found[k] = names[k]
    return found


def with_lone_states_shared(folds: Folds, log: Log, sample: Sample) -> Folds:
    """Return folds that each have a stretch of every lone state."""
    if not (folds.how.startswith("whole") and (lone := lone_states(log, sample))):
        return folds
    fold, order = folds.of_row.copy(), np.argsort(sample.place)
    for k in lone:
        own = order[log.files[sample.place[order]] == k]
        fold[own] = np.arange(len(own)) * folds.total // len(own)
    return Folds(np.unique(fold, return_inverse=True)[1], f"{folds.how}, or stretches of a state that comes only once")
