"""Sets aside rows on which to test a false-alarm cap at a confidence level."""

import math

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Ints
from phiq.core.errors import InputError
from phiq.core.model.rules import Debounce
from phiq.designer.problem.options import SearchOptions

HOLDOUT_SHARE = 0.4  # of the negative rows


def single_sample_rate(rate: float, debounce: Debounce | None) -> float:
    """Return the alarm rate of independent samples at which the debounced decision alarms at `rate`."""
    if debounce is None:
        return rate
    return float(special.betaincinv(debounce.needed, debounce.window - debounce.needed + 1, rate))


def holdout_rows(quiet: Bools, subjects: Ints | None, options: SearchOptions, overlap: int) -> Bools:
    """Return a mask of the rows to hold out: the last of the `quiet` rows, or all the rows of the last subjects.

    `overlap` is how many rows share a sample, and so count as one.
    """
    if not options.confidence:
        return np.zeros(len(quiet), bool)
    cap, negatives = options.cap, np.flatnonzero(quiet)
    rate = min(cap, single_sample_rate(cap, options.debounce))
    fewest = overlap * fewest_rows(rate, options.confidence)
    if len(negatives) < 1.5 * fewest:
        remedy = ", or raise the first number of --debounce" if rate < cap else ""
        raise too_few_rows(options, math.ceil(2.25 * fewest), remedy)
    count = max(fewest, round(HOLDOUT_SHARE * len(negatives)))
    if subjects is not None:
        return np.asarray(subjects >= np.sort(subjects[negatives])[-count])
    return np.asarray(quiet & (np.arange(len(quiet)) >= negatives[-count]))


def fewest_rows(rate: float, confidence: float) -> int:
    """Return how many independent rows with no alarm show that the true rate is under `rate`."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-rate))


def too_few_rows(options: SearchOptions, needed: int, remedy: str = "") -> InputError:
    return InputError(
        f"too few negative rows to show false alarms under {options.cap:g} with {options.confidence:g} confidence; "
        f"log at least {needed:,} of them, or lower --confidence{remedy}"
    )
