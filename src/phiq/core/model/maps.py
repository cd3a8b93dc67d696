"""An estimator's tables as a device holds them: curves and grids that are interpolated between breakpoints.

The arithmetic is in reference/interpolation.py. Every division that it needs is done here, ahead of time.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.integers import IntType

if TYPE_CHECKING:
    from phiq.core.model.design import Design

ENTRY = IntType(16, signed=True)
WIDE_SLOPE = 4  # bytes
WHOLE = 1 << 15  # The fraction of a segment that is all of it.


def shift_of(width: int) -> int:
    """Return how far to shift a distance along a segment to the left, so that the width is from 256 to 65,536.

    A slope then needs only three bytes, and a distance two, whatever the codes' type.
    """
    return 8 if width <= 256 else min(16 - width.bit_length(), 0)


def slope_of(rise: int, width: int) -> int:
    """Return a segment's rise for each 65,536 of shifted distance, to the nearest integer."""
    if width == 1:  # No code lies inside the segment.
        return 0
    return ((rise << 33 - shift_of(width)) // (width << 16) + 1) >> 1


@dataclass(frozen=True)
class Axis:
    """The breakpoints of one channel that a table uses."""

    channel: int
    points: tuple[int, ...]

    @property
    def widths(self) -> list[int]:
        return [high - low for low, high in pairwise(self.points)]

    @property
    def shifts(self) -> list[int]:
        return [*map(shift_of, self.widths)]

    @property
    def reciprocals(self) -> list[int]:
        """Return each segment's slope that turns a distance into a fraction of WHOLE."""
        return [slope_of(WHOLE, width) for width in self.widths]


@dataclass(frozen=True)
class Map:
    """A curve over one axis, or a grid over two. If readings can be missing, each axis has a last entry for that."""

    axes: tuple[Axis, ...]
    entries: Ints

    @property
    def slopes(self) -> list[int]:
        """Return the slope of each of a curve's segments."""
        (axis,) = self.axes
        return list(map(slope_of, np.diff(self.entries[: len(axis.points)]).tolist(), axis.widths))


def maps_of(design: "Design") -> list[Map]:
    """Return an estimator's curves, then its grids. Every channel is in one, so that its range is checked."""
    maps = []
    for table in design.fusion.tables:
        axes = tuple(map(Axis, table.channels, design.breakpoints(table)))
        maps.append(Map(axes, np.array(table.scores, np.int64).reshape(design.shape(table))))
    used = {c for table in design.fusion.tables for c in table.channels}
    for c, channel in enumerate(design.channels):
        if c not in used:
            flat = np.zeros(2 + (design.no_reading is not None), np.int64)
            maps.append(Map((Axis(c, (channel.cuts[0], channel.cuts[-1])),), flat))
    grids = [each for each in maps if len(each.axes) == 2]
    curves = [each for each in maps if len(each.axes) == 1 and not _merge(each, grids)]
    return curves + grids


def _merge(curve: Map, grids: list[Map]) -> bool:
    """Add a curve to the entries of a grid that has its axis, which saves a lookup. Return whether one took it."""
    for grid in grids:
        if curve.axes[0] in grid.axes:
            total = grid.entries + np.expand_dims(curve.entries, 1 - grid.axes.index(curve.axes[0]))
            if ENTRY.low <= total.min() and total.max() <= ENTRY.high:
                grid.entries[:] = total
                return True
    return False


def slope_size(design: "Design") -> int:
    """Return the bytes that each of a design's slopes needs."""
    curves = (each for each in maps_of(design) if len(each.axes) == 1)
    return WIDE_SLOPE if any(not -(1 << 23) <= slope < 1 << 23 for each in curves for slope in each.slopes) else 3


def has_assembly(design: "Design") -> bool:
    """Whether the C has a quicker form for AVR, which it does for the usual sizes of codes and slopes."""
    return design.code_type.bits == 16 and slope_size(design) < WIDE_SLOPE
