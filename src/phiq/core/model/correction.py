"""A unit's correction: from its own codes to the design's. firmware/loader/correction.c is the same in C.

Moving thresholds cannot calibrate an estimator or a window's features, so those designs correct each code instead.
"""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.inputs import Scale

if TYPE_CHECKING:
    from phiq.core.model.design import Design

FINE = 16  # knots are in sixteenths of a code
SPARE_SEGMENTS = 8  # A unit has room for a segment for each input, and this many more for piecewise fits.
Knots = tuple[tuple[int, int], ...]
"""Pairs of the design's code, rising, and the unit's code. With none, the input is left as it is."""


def gain_shift(design: "Design") -> int:
    """Return the number of fractional bits in a segment's gain."""
    return 24 if design.code_type.bits == 32 else 16


def divided(over: int, under: int) -> int:
    """Divide as C does, toward 0."""
    return abs(over) // abs(under) * (1 if (over < 0) == (under < 0) else -1)


def gains(knots: Knots, shift: int) -> list[int] | None:
    """Return each segment's gain, or None unless every one is nonzero and fits 32 bits."""
    found = [divided(x1 - x0 << shift, y1 - y0) if y1 != y0 else 0 for (x0, y0), (x1, y1) in pairwise(knots)]
    return found if all(0 < abs(gain) < 1 << 31 for gain in found) else None


def _corrected(codes: Ints, scale: Scale, knots: Knots, shift: int) -> Ints:
    held, total = codes.clip(scale.low, scale.high), np.zeros(len(codes), np.int64)
    passed = np.ones(len(codes), bool)
    for k, ((x, y), gain) in enumerate(zip(knots, gains(knots, shift) or (), strict=False)):
        if k:
            passed &= FINE * held >= y if gain > 0 else FINE * held <= y
        offset = divided((x << shift) - y * gain, FINE) + (1 << shift - 1)
        total = np.where(passed, held * gain + offset, total)
    found = (total >> shift).clip(scale.low, scale.high)
    return found if scale.missing is None else np.where(codes >= scale.missing, codes, found)


def corrected(design: "Design", codes: Ints) -> Ints:
    """Return a unit's rows of codes as the design's. A design with no `fits` takes them as they are."""
    if not design.fits:
        return codes
    found = codes.astype(np.int64)
    for own, sensor, knots in zip(found.T, design.inputs, design.fits, strict=True):
        if knots:
            own[:] = _corrected(own, sensor.scale, knots, gain_shift(design))
    return found
