"""Choosing how each column's readings become integer codes."""

import math
from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import Log
from phiq.core.model.inputs import Scale
from phiq.core.model.integers import IntType, narrowest
from phiq.designer.problem.wild import far_out

INT16, INT32, UINT32 = IntType(16, True), IntType(32, True), IntType(32, False)
HEADROOM = 2
FEWEST_CODES = 32


def _fixed_point(readings: Floats, kind: IntType) -> Scale:
    """Return the scale whose gain is the largest power of ten that leaves headroom in `kind`.

    The very highest readings saturate, so that the rest keep their resolution.
    """
    size = np.abs(readings)
    typical = float(np.quantile(size, 0.999)) or float(size.max())
    power = math.floor(math.log10(kind.high / HEADROOM) - math.log10(typical))
    return Scale(gain=float(f"1e{min(power, 300)}"), low=kind.low, high=kind.high)


def _fractional(readings: Floats) -> Scale:
    """Choose a scale for fractional readings: 16 bits, or 32 if the usual readings would span too few codes.

    If even 32 bits are too few, the scale fits the usual readings, and outliers saturate.
    """
    usual = readings[~far_out(readings)]
    enough = min(FEWEST_CODES, len(np.unique(usual[:100_000])) - 1)
    scales = (_fixed_point(readings, kind) for kind in (INT16, INT32))
    return next((each for each in scales if np.ptp(each.codes(usual)) >= enough), None) or _fixed_point(usual, INT32)


def choose_scales(log: Log, specs: Sequence[ChannelSpec] = ()) -> list[Scale]:
    """Choose a scale for each channel. Whole numbers are raw codes, and stated scales are kept as they are."""
    scales = {name: each.scale for name, each in zip(log.names, specs, strict=False) if each.scale} | dict(log.scales)
    raw = {}
    for name, readings in zip(log.names, log.readings.T, strict=True):
        if name in scales:
            continue
        low, high = float(readings.min()), float(readings.max())
        fits = low >= INT32.low and high <= (INT32 if low < 0 else UINT32).high
        if fits and np.array_equal(readings, np.rint(readings)):
            raw[name] = int(low), int(high)
        else:
            scales[name] = _fractional(readings)
    # All channels share one C type, so raw codes go signed beside a signed channel.
    signed = any(s.low < 0 for s in scales.values()) or any(low < 0 for low, _ in raw.values())
    for name, (low, high) in raw.items():
        if signed and high > INT32.high:
            scales[name] = _fixed_point(log.readings[:, log.names.index(name)], INT32)
            continue
        # Unsigned counts past half of int16 may well come from a sensor that reaches 65535.
        top = min(high * HEADROOM, INT32.high) if signed and low >= 0 else high
        kind = narrowest(low, max(top, INT16.high), signed=signed)
        scales[name] = Scale(low=kind.low, high=kind.high)
    return [scales[name] for name in log.names]
