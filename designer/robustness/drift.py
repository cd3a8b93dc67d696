"""Designing for more drift than the log happened to show."""

from collections.abc import Callable

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.problem.sample import Sample

STRETCHES = 8
FEWEST_ROWS = 1500  # a short log is repeated, so that the shifts average out
SLIGHT = 0.1  # of a channel's spread


def _levels(codes: Ints, average: Callable[..., Floats] = np.median) -> Floats:
    """Each channel's level in each stretch of the rows, about its mean."""
    levels = np.array([average(part, axis=0) for part in np.array_split(codes, min(STRETCHES, len(codes)))])
    return np.asarray(levels - levels.mean(axis=0))


def drifts(sample: Sample) -> bool:
    """By means, because the median of a channel with two modes jumps about even when nothing drifts."""
    classes = (sample.codes[sample.classes == each] for each in range(sample.class_count))
    return any(np.any(_levels(own, np.mean).std(axis=0) > SLIGHT * own.std(axis=0)) for own in classes)


def drift_augmented(sample: Sample, seed: int) -> Sample:
    """The rows, each shifted at random as far as its class wanders along the log.

    Channels that wander together are shifted together, so a steady difference between them survives.
    """
    rng, copies = np.random.default_rng(seed), -(-FEWEST_ROWS // len(sample))
    more = sample.repeated(copies)
    for each in range(sample.class_count):
        levels, rows = _levels(sample.codes[sample.classes == each]), more.classes == each
        mix = rng.normal(size=(rows.sum(), len(levels))) / np.sqrt(len(levels))
        more.codes[rows] += np.rint(mix @ levels).astype(np.int64)
    return more
