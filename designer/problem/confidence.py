"""Sets aside rows on which to test a false-alarm cap at a confidence level."""

import math

import numpy as np
from scipy import special

from phiq.core.arrays import Bools
from phiq.core.errors import InputError
from phiq.core.model.rules import Debounce
from phiq.designer.problem.options import Cap

HOLDOUT_SHARE = 0.4  # of the negative rows


def single_sample_rate(rate: float, debounce: Debounce | None) -> float:
    """Return the alarm rate of independent samples at which the debounced decision alarms at `rate`."""
    if debounce is None:
        return rate
    return float(special.betaincinv(debounce.needed, debounce.window - debounce.needed + 1, rate))


def holdout_rows(positive: Bools, cap: Cap, debounce: Debounce | None) -> Bools:
    """Return a mask of the rows to hold out: the last negative rows, or none if the cap has no confidence level."""
    negatives, chosen = np.flatnonzero(~positive), np.zeros(len(positive), dtype=bool)
    if cap.confidence:
        rate = min(cap.rate, single_sample_rate(cap.rate, debounce))
        fewest = math.ceil(math.log1p(-cap.confidence) / math.log1p(-rate))
        if len(negatives) < 1.5 * fewest:
            remedy = "lower --confidence" + ", or raise the first number of --debounce" * (rate < cap.rate)
            raise InputError(
                f"too few negative rows to show false alarms under {cap.rate:g} with {cap.confidence:g} confidence; "
                f"log at least {math.ceil(2.25 * fewest):,} of them, or {remedy}"
            )
        chosen[negatives[-max(fewest, round(HOLDOUT_SHARE * len(negatives))) :]] = True
    return chosen
