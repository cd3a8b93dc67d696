"""Fits a trigger that every class's events set off, and rest does not."""

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.windows.window import Motion, Trigger
from phiq.designer.search.columns import Columns

OF_PEAK = 0.3  # the trigger's step is at least this share of a usual event's largest step...
OVER_REST = 2  # ...and this many times the largest step at rest
WATCHED = 2  # the most inputs watched for each class
BLOCK, CALMEST = 8, 0.1  # rest is taken to be the calmest share of the log's blocks of BLOCK samples


def steps_of(log: Log, codes: Ints) -> Ints:
    steps = np.abs(np.diff(codes, axis=0, prepend=codes[:1]))
    steps[1:][np.diff(log.recordings) != 0] = 0
    return steps


def resting_steps(steps: Ints) -> Floats:
    """Estimate the largest step that noise alone makes on each input."""
    blocks = np.maximum.reduceat(steps, np.arange(0, max(len(steps) - BLOCK + 1, 1), BLOCK))
    return np.asarray(np.maximum(2 * np.quantile(blocks, CALMEST, axis=0), 1))


def fit_trigger(readings: Columns, length: int) -> Trigger:
    log, inputs = readings.log, readings.inputs
    steps, firsts = steps_of(log, readings.codes()), log.stretches
    peaks, classes, rest = np.maximum.reduceat(steps, firsts), log.classes[firsts], resting_steps(steps)
    least = np.full(len(inputs), np.inf)
    for each in np.unique(classes[classes >= min(classes.max(), 1)]):
        usual = np.median(peaks[classes == each], axis=0)
        clear = [c for c in np.argsort(-usual / rest, kind="stable")[:WATCHED] if usual[c] > OVER_REST * rest[c]]
        least[clear] = np.minimum(least, np.maximum(OF_PEAK * usual, OVER_REST * rest))[clear]
    if np.isinf(least).all():
        raise InputError(
            "trigger found no event that stands out from rest, since no input ever changes much faster than it does "
            "at its calmest; record each event with some rest around it, or leave out --trigger"
        )
    motions = [
        Motion(input=each, step=np.ceil(step)) for each, step in zip(inputs, least, strict=True) if step < np.inf
    ]
    return Trigger(motions=motions, quiet=quiet_after(length))


def quiet_after(length: int) -> int:
    """Return how many still samples arm the trigger again, after a window of `length` samples."""
    return max(length // 4, 1)
