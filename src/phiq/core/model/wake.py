"""A sensor chip's motion interrupt, as a node that sleeps until motion sets it up."""

from typing import Literal

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input
from phiq.core.model.sensors import SensorName

Compared = Literal["reference", "previous"]
"""A chip compares each reading with the one that it had when the node fell asleep, or with the one before."""


class Wake(Frozen):
    sensor: SensorName
    axes: tuple[Input, ...] = Field(min_length=1)
    """The chip's axes that the log has. The node reads them, whether or not a feature does."""
    steps: int = Field(ge=1, le=0xFF)
    """The threshold, as the chip's register holds it."""
    step_codes: float = Field(gt=0)
    compares: Compared
    period_ms: float = Field(gt=0)
    """How often the chip looks for motion."""
    start_ms: float = Field(ge=0)
    """The time from the interrupt to the node's first sample."""

    @property
    def threshold(self) -> int:
        """Return the threshold in codes. An axis has moved when its code changes by more than this."""
        return round(self.steps * self.step_codes)


def still_samples(length: int) -> int:
    """Return how many still samples at the start of a window make the node drop the window and sleep."""
    return max(length // 4, 2)
