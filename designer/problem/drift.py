"""Designing for more drift than the log happened to show."""

from collections.abc import Callable

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.problem.sample import Sample

STRETCHES = 8
FEWEST_ROWS = 1500  # a short log is repeated, so that the shifts average out
SLIGHT = 0.1  # a channel drifts if its level varies by more than this share of its standard deviation
BY_CHANCE = 2  # and by more than so many times what independent rows would give


def _levels(codes: Ints, average: Callable[..., Floats] = np.median) -> Floats:
    """Return each channel's average in each stretch of the rows, less the mean of those averages."""
    levels = np.array([average(part, axis=0) for part in np.array_split(codes, min(STRETCHES, len(codes)))])
    return np.asarray(levels - levels.mean(axis=0))


def drifts(sample: Sample) -> bool:
    """Whether any channel drifts within a class. It uses means, as a bimodal channel's median jumps without drift."""
    classes = (sample.codes[sample.classes == each] for each in range(sample.class_count))
    return any(
        np.any(
            _levels(own, np.mean).std(axis=0) > max(SLIGHT, BY_CHANCE * np.sqrt(STRETCHES / len(own))) * own.std(axis=0)
        )
        for own in filter(len, classes)
    )


def drift_augmented(sample: Sample, seed: int) -> Sample:
    """Return the rows, each shifted at random by about as much as its class drifts along the log.

    Channels that drift together are shifted together, so a steady difference between them survives.
    """
    rng, copies = np.random.default_rng(seed), -(-FEWEST_ROWS // len(sample))
    more = sample.repeated(copies)
    for each in range(sample.class_count):
        levels, rows = _levels(sample.codes[sample.classes == each]), more.classes == each
        mix = rng.normal(size=(rows.sum(), len(levels))) / np.sqrt(len(levels))
        more.codes[rows] += np.rint(mix @ levels).astype(np.int64)
    return more
