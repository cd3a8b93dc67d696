"""Tells the few values that a reference got wildly wrong from an estimator's own errors."""

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import Log
from phiq.core.model.inputs import Scale
from phiq.core.words import count, listing

FEWEST_ROWS = 20
FEW = 0.02  # the share of the rows that may be wild
GAP = 5  # the least ratio of a wild error to the largest of the others
IMPOSSIBLE = 10  # no sensor's error explains a target that is so many of the estimate's ranges away from it
SHOWN = 5


def wild_targets(estimates: Floats, numbers: Floats, readings: Floats | Ints, scale: Scale) -> Bools:
    """Return a mask of the rows whose target is wild. The rows are in the order logged.

    A wild row's error is far beyond all the others, and nothing about the row suggests that the estimate is at fault.
    """
    errors = estimates - numbers
    if not (far := _far_beyond_the_rest(np.abs(errors), 1 / scale.gain)).any():
        return far
    # If the target agrees with the rows on both sides of it, then it was the sensor that jumped.
    around = np.pad(numbers, 1, "reflect")
    suspect = np.maximum(np.abs(numbers - around[:-2]), np.abs(numbers - around[2:])) < np.abs(errors) / 2
    suspect |= np.r_[far[1:], False] | np.r_[False, far[:-1]]  # a run of rows is an event
    for own in readings.T:  # at an end of a range, the maps may be what is wrong
        suspect |= (own < own[~far].min()) | (own > own[~far].max())
    suspect |= (estimates == estimates.min()) | (estimates == estimates.max())
    # Like errors at neighbouring estimates are a feature of the curve that the maps lack.
    order = np.argsort(estimates, kind="stable")
    alike = np.abs(np.diff(errors[order])) < np.abs(errors[order][1:] + errors[order][:-1]) / 2
    suspect[order] |= np.r_[alike, False] | np.r_[False, alike]
    return np.asarray(far & (~suspect | (np.abs(errors) * scale.gain > IMPOSSIBLE * (scale.high - scale.low))))


def _far_beyond_the_rest(sizes: Floats, step: float) -> Bools:
    """Return a mask of the few sizes above a wide gap. The heavier the others' tail is, the wider the gap must be."""
    if len(sizes) < FEWEST_ROWS:
        return np.zeros(len(sizes), bool)
    largest = np.sort(sizes.clip(min=step))[::-1][: max(int(FEW * len(sizes)), 1) + 1]
    tails = largest[1:] / max(np.quantile(sizes, 0.9), step)
    gaps = np.flatnonzero(largest[:-1] > largest[1:] * np.maximum(GAP, tails**2))
    return sizes >= (largest[gaps[-1]] if len(gaps) else np.inf)


def wild_note(log: Log, rows: Ints) -> str:
    """Say which of the log's rows the figures leave out, and where their targets were read."""
    assert log.numbers is not None
    each = [f"{log.numbers[row]:.10g} ({log.target_place(row)})" for row in rows]
    found = f"{count(len(rows), 'wild value')} of {log.labels.column}, far from what the sensors show"
    return f"the figures leave out {found}: {listing(each, SHOWN)}"
