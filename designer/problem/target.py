"""Chooses the scale of a target, and checks its range."""

import math

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.estimators import MAX_DECIMALS, MAX_ESTIMATE
from phiq.core.model.inputs import Input, Scale

MOST_CODES = 20_000  # across the logged range, so that a table's entries fit in 16 bits
FINEST_CODES = 64_000  # as many as one table can span; they may need wider sums, so only a precise sensor gets them
MARGIN = 0.25  # an estimate may go this share of the logged range beyond either end
FEWEST_ROWS = 2


def _line_error(log: Log) -> float:
    """Return the RMSE of a straight line through some of the log's rows."""
    assert log.numbers is not None
    some = slice(None, None, len(log.numbers) // 1000 + 1)
    readings, numbers = np.nan_to_num(log.readings[some]), log.numbers[some] - log.numbers[some].mean()
    readings = readings - readings.mean(axis=0)
    return float(np.std(numbers - readings @ np.linalg.lstsq(readings, numbers, rcond=None)[0]))


def target_of(log: Log, spec: Spec) -> Input:
    """Return the target with its scale. Refuse one that does not vary, or never crosses one of the spec's levels."""
    assert log.numbers is not None
    numbers, name = log.numbers[log.counted], log.labels.column
    if len(numbers) < FEWEST_ROWS or not np.ptp(numbers):
        raise InputError(f"the target {name} is constant in the rows that can be used; record it over a wider range")
    low, high = float(numbers.min()), float(numbers.max())
    for level in spec.levels:
        if not low < level <= high:
            raise InputError(
                f"levels has {level:.12g}, but {name} only runs from {low:.12g} to {high:.12g} in this log, and an "
                "estimate stays near that range; log both sides of each level"
            )
    step = 10.0 ** math.ceil(math.log10((high - low) / MOST_CODES))
    most = (FINEST_CODES if _line_error(log.labelled()) < step else MOST_CODES) / (high - low)
    low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
    most = min(most, (MAX_ESTIMATE - 1) / max(-low, high))
    if abs(power := math.floor(math.log10(most))) > MAX_DECIMALS:
        raise InputError(f"the target {name} is too {'small' if power > 0 else 'large'} to scale; use another unit")
    gain = float(f"1e{power}")
    scale = Scale(gain=gain, low=math.floor(low * gain), high=math.ceil(high * gain))
    return Input(name=name, unit=log.target_unit, scale=scale)
