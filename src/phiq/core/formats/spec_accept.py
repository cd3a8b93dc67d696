"""A spec's [accept] table: the limits that `phiq evaluate --spec` holds a design to."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from phiq.core.formats.spans import parse_span
from phiq.core.frozen import Frozen

_Share = Annotated[float, Field(ge=0, le=1, strict=True)]
_Amount = Annotated[float, Field(ge=0, strict=True)]


def _is_a_span(text: str) -> str:
    parse_span(text, "max_delay")
    return text


class ScenarioLimits(Frozen):
    max_miss: _Share | None = None
    max_false_alarm: _Share | None = None
    max_error: _Share | None = None
    max_false_alarms_per_day: _Amount | None = None
    min_caught: _Share | None = None
    """The least share of the events that must be caught."""
    max_lost_events: Annotated[int, Field(ge=0, strict=True)] | None = None
    """The most events that the old design catches and the new one misses."""
    max_delay: Annotated[str, BeforeValidator(str), AfterValidator(_is_a_span)] | None = None
    """The longest delay of a caught event, as a time or in rows."""
    max_rmse: _Amount | None = None

    @property
    def stated(self) -> dict[str, float | str]:
        return {key: value for key, value in self if key in ScenarioLimits.model_fields and value is not None}


class Accept(ScenarioLimits):
    same_inputs: bool = False
    tolerance: _Share | None = None
    """How much worse than the old design's a figure may be, as a share of it."""
    scenario: dict[str, ScenarioLimits] = Field(default_factory=dict)
    """Limits for single scenarios, by name. Each replaces the general limit of the same key."""
