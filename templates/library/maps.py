"""Describes an estimator's maps and its number for the library's templates."""

import textwrap

from phiq.core.formats.map_bytes import map_lines
from phiq.core.model.design import Design
from phiq.core.model.estimators import MAX_ESTIMATE, decimals
from phiq.core.model.integers import IntType
from phiq.core.model.maps import WIDE_SLOPE, has_assembly, slope_size
from phiq.core.model.rules import Levels
from phiq.templates.ctext import comment


class Number:
    """The target of an estimator, and its levels."""

    def __init__(self, design: Design, loaded: bool = False) -> None:
        assert design.target and isinstance(design.rule, Levels)
        self.name, self.unit, self.scale = design.target.name, design.target.unit, design.target.scale
        self.title = f"{self.name}, in {self.unit}" if self.unit else self.name
        self.decimals = decimals(self.scale)
        self.power_of_ten = 10 ** abs(self.decimals)
        self.digits = len(str(MAX_ESTIMATE if loaded else max(-self.scale.low, self.scale.high)))
        self.levels = list(zip(design.rule.thresholds, design.rule.falling or design.rule.thresholds, strict=True))
        """Each level's rising and falling threshold, from level 1."""


class Maps:
    def __init__(self, design: Design, loaded: bool) -> None:
        """`design` has no window. If `loaded`, the C must be able to run the maps of any design."""
        self.slope_size = WIDE_SLOPE if loaded else slope_size(design)
        rows = list(map_lines(design, self.slope_size))
        self.size = sum(len(data) for data, _ in rows)
        self.lines = [line for data, meaning in rows for line in _lines(data, meaning)]
        self.has_grids = loaded or any(len(table.channels) > 1 for table in design.fusion.tables)
        self.has_assembly = has_assembly(design) and not loaded
        bits = 32 if loaded else max(design.fusion.score_type.bits, design.score_type.bits, 16)
        self.sum_type = IntType(bits, signed=True)


def _lines(data: bytes, meaning: str) -> list[str]:
    first, *rest = textwrap.wrap(" ".join(f"0x{byte:02X}," for byte in data), 108)
    return [f"{first} /* {comment(meaning)} */", *rest]
