"""What an estimator's NAME_init and NAME_step cost on the ATmega328P. NAME_estimate alone takes a little less.

The prices were read from what avr-gcc 5.4 builds at -Os and simavr runs, and rounded up.
"""

from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.design import Design
from phiq.core.model.maps import has_assembly, maps_of, slope_size


class MapPrices(NamedTuple):
    base_bytes: int
    grid_bytes: int
    """The code that blends, which all grids share."""
    base_cycles: int
    axis_cycles: int
    search_cycles: int
    """A step of the search for a segment, which passes up to half of an axis's segments."""
    grid_cycles: int


ASSEMBLY = MapPrices(385, 122, 128, 127, 13, 232)
_NARROW, _WIDE = MapPrices(560, 370, 160, 225, 24, 560), MapPrices(830, 380, 190, 335, 45, 960)
LEVEL, WIDE_SUM, MISSING = np.array([26, 13]), np.array([50, 30]), np.array([12, 0])
WIDE_SUM_CYCLES, SHIFT_CYCLES = 5, 26


def map_cost(design: Design) -> Floats:
    """Return the bytes and the most cycles of an estimator's maps and levels. `design` has no window."""
    size, maps, missing = design.code_type.size, maps_of(design), design.no_reading is not None
    prices = ASSEMBLY if has_assembly(design) else _WIDE if size == 4 else _NARROW
    wide, slope = max(design.fusion.score_type.size, design.score_type.size) == 4, slope_size(design)
    flash, cycles = 1 + prices.base_bytes, prices.base_cycles
    for axis in (axis for each in maps for axis in each.axes):
        segments = len(axis.widths)
        flash += 3 + segments * slope + (segments + 1) * (size + 2) + 2 * missing
        cycles += prices.axis_cycles + prices.search_cycles * ((segments - 1) // 2) + WIDE_SUM_CYCLES * wide
        cycles += SHIFT_CYCLES * max(-min(axis.shifts), 0)
    if grids := [each for each in maps if len(each.axes) == 2]:
        flash += prices.grid_bytes + sum(4 + 2 * each.entries.size for each in grids)
        cycles += prices.grid_cycles * len(grids)
    levels = LEVEL * (len(design.rule.constants) // 2) * max(design.score_type.size // 2, 1)
    return np.asarray(np.array([flash, cycles], float) + levels + WIDE_SUM * wide + MISSING * missing)
