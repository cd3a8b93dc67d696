"""Designing for more drift than the log happened to show."""

import numpy as np

from phiq.designer.sample import Sample

STRETCHES = 8
FEWEST_ROWS = 3000  # a short log is repeated, so that the shifts average out
SLIGHT = 0.1  # of a channel's spread


def shaken(sample: Sample, seed: int) -> Sample | None:
    """The rows, each shifted at random as far as its class wanders along the log. None if it hardly does.

    Channels that wander together are shifted together, so a steady difference between them survives.
    """
    rng, copies = np.random.default_rng(seed), -(-FEWEST_ROWS // len(sample))
    codes, positive = np.repeat(sample.codes, copies, axis=0), np.repeat(sample.positive, copies)
    wanders = False
    for side in (False, True):
        own, rows = sample.codes[sample.positive == side], positive == side
        levels = np.array([np.median(part, axis=0) for part in np.array_split(own, min(STRETCHES, len(own)))])
        levels -= levels.mean(axis=0)
        wanders |= bool(np.any(levels.std(axis=0) > SLIGHT * own.std(axis=0)))
        mix = rng.normal(size=(rows.sum(), len(levels))) / np.sqrt(len(levels))
        codes[rows] += np.rint(mix @ levels).astype(np.int64)
    return Sample(np.asfortranarray(codes), positive, np.repeat(sample.weight, copies) / copies) if wanders else None
