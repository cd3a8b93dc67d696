"""Puts levels on an estimate, with hysteresis to suit its noise."""

import math
from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Levels

WIDEST, NARROWEST = 2.0, 0.5  # the margin on each side of a level, in standard deviations of the noise
OF_GAP = 0.4  # the widest margin, as a share of the gap to the next level or to the end of the log's range


def _step_noise(values: Floats) -> float:
    """Return the standard deviation of white noise that would move `values` as much from row to row."""
    steps = np.abs(np.diff(values))
    return float(np.minimum(steps, 3 * np.quantile(steps, 0.95)).mean()) * math.sqrt(math.pi) / 2 if len(steps) else 0


def noise_margin(design: Design, estimates: Floats, numbers: Floats, unaveraged: Log | None) -> float:
    """Return the margin in the target's unit, given the estimates and their targets in the order logged.

    A wide margin only delays a signal that moves faster than its noise, so such a signal gets a narrow one.
    """
    assert design.target
    if unaveraged:  # the node sees single readings, and the reference is too slow to show the signal's own steps
        answers = reference.answer(design, unaveraged.codes(design)[0])
        return WIDEST * _step_noise(answers.estimate / design.target.scale.gain)
    moves = _step_noise(estimates)
    noise = min(moves, _step_noise(estimates - numbers))
    return noise * max(WIDEST * (noise / moves) ** 2, NARROWEST) if moves else 0


def with_levels(design: Design, levels: Sequence[float], margin: float, numbers: Floats) -> Design:
    """Return the design with a rule that rises at `margin` above each level, and falls at as much below it."""
    assert design.target
    scale, name = design.target.scale, design.target.name
    codes = np.ceil(np.round(np.array(levels) * scale.gain, 6)).astype(np.int64)
    if np.any(np.diff(codes) == 0):
        raise InputError(f"two levels are closer than {1 / scale.gain:g}, the step of the estimate; leave one out")
    gaps = np.diff(np.r_[numbers.min() * scale.gain, codes, numbers.max() * scale.gain]).clip(min=0)
    margins = np.minimum(math.ceil(margin * scale.gain), OF_GAP * np.minimum(gaps[:-1], gaps[1:])).astype(np.int64)
    rule = Levels(thresholds=(codes + margins).tolist(), falling=(codes - margins).tolist())
    return design.replace(rule=rule, labels=Labels.of_levels(name, levels))
