"""What a device samples, and how its readings become integer codes."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from phiq.core.arrays import Floats, Ints
from phiq.core.frozen import Frozen
from phiq.core.model.integers import narrowest
from phiq.core.model.pins import Pin
from phiq.core.model.sensors import Quantity

FAULT_SAMPLES = 3  # An input that is bad for this many samples is in fault.


class Scale(Frozen):
    """The map from a reading to a code: code = round(reading * gain + offset), clipped to low..high."""

    gain: float = 1.0
    offset: float = 0.0
    low: int
    high: int
    missing: int | None = None
    """The code that stands for no reading, if there is one. It is above `high`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gain == 0:
            raise ValueError("gain must not be 0")
        if self.low >= self.high:
            raise ValueError(f"the code range {self.low}..{self.high} is empty")
        if self.missing is not None and self.missing <= self.high:
            raise ValueError("the code for no reading must be above the range")
        narrowest(self.low, self.ceiling)
        return self

    @property
    def ceiling(self) -> int:
        """The highest code, counting the one for a missing reading."""
        return self.high if self.missing is None else self.missing

    def unclipped(self, readings: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            exact = np.array(readings, dtype=np.float64)
            exact *= self.gain
            exact += self.offset
            return np.rint(exact, out=exact)

    def codes(self, readings: ArrayLike) -> Ints:
        """Convert readings to codes. NaN gets the code for a missing reading."""
        return np.nan_to_num(np.clip(self.unclipped(readings), self.low, self.high), nan=self.ceiling).astype(np.int64)

    def reading(self, code: float) -> float:
        return (code - self.offset) / self.gain

    def show(self, code: float) -> str:
        """Format the reading that a code stands for, to a tenth of a code."""
        if self.missing is not None and code >= self.missing:
            return "none"
        return self.rounded(self.reading(code))

    def rounded(self, reading: float) -> str:
        """Format a reading with enough decimals to show a tenth of a code."""
        return f"{round(reading, math.ceil(math.log10(abs(self.gain))) + 1) + 0.0:.12g}"


class Input(Frozen):
    """One sensor: a column of the log, and on the device what is sampled and calibrated."""

    name: str
    unit: str = ""
    scale: Scale
    pin: Pin | None = None
    """The ADC pin that gives its codes, if one does."""
    sensor: Quantity | None = None
    """The named sensor that gives its codes, if one does."""
    logged: tuple[int, int] | None = None
    """The least and greatest code in the design's log. None in older designs."""

    @property
    def source(self) -> str | None:
        """Return the input's pin or sensor. With neither, the user's read_sensor gives its codes."""
        return self.pin or self.sensor
