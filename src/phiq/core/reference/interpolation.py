"""An estimator's integer arithmetic. The generated C and MicroPython give the same bits.

A curve gives its entry at the breakpoint at or below the code, plus the distance from there times the segment's slope.
A grid turns each distance into a fraction in the same way, blends along its second axis, and then along its first.
Both are exact at breakpoints. Between them, a curve is within one code of a straight line, and a grid within two if
neighbouring entries differ by at most 16,384.
"""

import numpy as np

from phiq.core.arrays import Bools, Ints
from phiq.core.model.design import Design
from phiq.core.model.maps import Axis, Map, maps_of


def _times(distance: Ints, slope: Ints) -> Ints:
    """Return distance × slope ÷ 65,536, rounded to the nearest integer, with halves going up."""
    return (distance * slope + 0x8000) >> 16


def _locate(axis: Axis, slopes: list[int], codes: Ints, missing: int | None) -> tuple[Ints, Ints]:
    """Return the entry at or below each code, and the rise from there. The rise is 0 beyond the ends."""
    points = np.array(axis.points, np.int64)
    held = codes.clip(points[0], points[-1]).astype(np.int64)
    entry = np.searchsorted(points, held, side="right") - 1
    shifts = np.array([*axis.shifts, 0])
    distance = (held - points[entry]) << 8 >> 8 - shifts[entry]
    rise = _times(distance, np.array([*slopes, 0], np.int64)[entry])
    return (entry if missing is None else entry + (codes >= missing)), rise


def _blend(low: Ints, high: Ints, fraction: Ints) -> Ints:
    return low + _times(fraction, 2 * (high - low))


def interpolate(table: Map, codes: Ints, missing: int | None) -> Ints:
    """Return a curve's or a grid's value for each row of codes."""
    if len(table.axes) == 1:
        entry, rise = _locate(table.axes[0], table.slopes, codes[:, table.axes[0].channel], missing)
        return np.asarray(table.entries[entry] + rise)
    (row, down), (column, across) = (_locate(a, a.reciprocals, codes[:, a.channel], missing) for a in table.axes)
    near, far = (
        _blend(table.entries[each, column], table.entries[each, column + (across > 0)], across)
        for each in (row, row + (down > 0))
    )
    return _blend(near, far, down)


def sums(design: Design, codes: Ints) -> Ints:
    """Return the bias plus every map's value, for each row of codes."""
    total = np.full(len(codes), design.fusion.bias[0], np.int64)
    for table in maps_of(design):
        total += interpolate(table, codes, design.no_reading)
    return total


def estimates(design: Design, codes: Ints) -> Ints:
    """Return the estimate for each row of codes, in the target's codes."""
    assert design.target
    return sums(design, codes).clip(design.target.scale.low, design.target.scale.high)


def outside(design: Design, codes: Ints) -> Bools:
    """Return whether any reading of each row lies beyond its channel's breakpoints. A missing one does not."""
    first, last = np.array([(channel.cuts[0], channel.cuts[-1]) for channel in design.channels]).T
    beyond = (codes < first) | (codes > last)
    return np.asarray((beyond if design.no_reading is None else beyond & (codes < design.no_reading)).any(axis=1))
