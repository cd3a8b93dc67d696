"""The [sleep] and [motion] tables of a chip's description. docs/sensors.md gives their format."""

from typing import Annotated

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.sensors import SensorName
from phiq.core.model.wake import Compared

_Byte = Annotated[int, Field(ge=0, le=0xFF)]
_Writes = tuple[tuple[_Byte, _Byte], ...]


class SleepMode(Frozen):
    writes: tuple[tuple[_Byte, Annotated[int, Field(ge=0, le=0xFFFF)]], ...] = Field(min_length=1)
    """The writes that power the chip down. Starting the chip again undoes them."""
    current_ua: float | None = Field(default=None, ge=0)


class MotionMode(Frozen):
    """A low-power mode in which the chip pulls its interrupt pin low at motion, until its status is read."""

    part: SensorName
    prepare: _Writes
    """The first writes. Then the threshold is written, the chip settles, `zero_at` is read, and `arm` is written."""
    threshold_at: _Byte
    step: float = Field(gt=0)
    """The change, in the part's unit, that each count of the threshold stands for."""
    most_steps: int = Field(ge=1, le=0xFF)
    settle_ms: int = Field(default=0, ge=0, le=250)
    zero_at: _Byte | None = None
    """Reading this register takes gravity out of the chip's filter."""
    arm: _Writes = Field(min_length=1)
    status_at: _Byte
    status_mask: int = Field(ge=1, le=0xFF)
    wake: _Writes = ()
    """The writes that leave this mode, as far as the chip's `start` does not."""
    compares: Compared
    hz: float = Field(gt=0)
    current_ua: float = Field(ge=0)
