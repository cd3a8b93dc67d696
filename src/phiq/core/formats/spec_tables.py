"""A spec's [channel.NAME] and [nodes.NAME] tables."""

from typing import Any, Self

from pydantic import AliasChoices, Field, ValidationError, field_validator, model_validator

from phiq.core.errors import InputError, first_fault
from phiq.core.formats.spec_values import Bits, Names, Noise, Numbers, Rate
from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.pins import Pin
from phiq.core.model.sensors import NO_SENSOR, Quantity
from phiq.core.model.setup import Current


class ChannelSpec(Frozen):
    """What a log cannot say about one channel. Its ADC's transfer is code = reading * gain + offset."""

    unit: str | None = None
    bits: Bits | None = None
    gain: float | None = None
    offset: float | None = None
    noise: Noise | None = None
    range: tuple[int, int] | None = None
    pin: Pin | None = None
    sensor: Quantity | None = None
    """A named sensor's quantity, such as mpu6050.ax; or "none", for a column that only looks like one."""
    cost: float = Field(default=0, ge=0, le=1e9)
    """The percentage points of error that the channel must save in order to be kept."""
    current_ma: Current | None = None
    missing_values: Numbers | None = None
    positive: Any = None
    """With no log, the positive class's scipy distribution, or a table of its name and parameters."""
    negative: Any = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.range is None and (self.gain, self.offset) != (None, None):
            raise ValueError("a gain or offset needs the codes' range too, such as range = [0, 1023]")
        if self.pin and self.sensor not in (None, NO_SENSOR):
            raise ValueError("it has both a pin and a sensor; keep the one that gives its readings")
        if (self.positive is None) != (self.negative is None):
            raise ValueError("give a distribution for both classes, `positive` and `negative`")
        try:
            _ = self.scale
        except ValidationError as error:
            raise ValueError(first_fault(error)) from None
        return self

    @property
    def scale(self) -> Scale | None:
        if self.range is None:
            return None
        gain = 1 if self.gain is None else self.gain
        return Scale(gain=gain, offset=self.offset or 0, low=self.range[0], high=self.range[1])

    def wire(self, channel: Input, whole: bool = True) -> Input:
        """Return the input with this spec's sensor or pin. `whole` is whether its readings are whole numbers."""
        if self.sensor:
            channel = channel.replace(pin=None, sensor=None if self.sensor == NO_SENSOR else self.sensor)
        if self.pin is None:
            return channel
        if self.scale not in (None, channel.scale.replace(missing=None)):
            raise InputError(f"[channel.{channel.name}]: the design has another gain, offset or range; design again")
        if self.gain is None and (channel.unit or not whole or channel.scale.gain != 1):
            raise InputError(
                f"[channel.{channel.name}]: pin {self.pin} gives raw ADC codes, but the log is in "
                f"{channel.unit or 'other units'}; design with the ADC's transfer, code = reading * gain + offset, "
                "as `gain`, `offset` and `range`; or leave out `pin`, and read the sensor in src/sensors.c"
            )
        return channel.replace(pin=self.pin, sensor=None)


class NodeSpec(Frozen):
    """One node of a network: its channels, its board and how much it may send."""

    channels: Names = Field(min_length=1)
    """The channels' names, or patterns such as "S1_*"."""
    board: str | None = None
    total_bits: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("total_bits", "bits"))
    send_bits: Bits | None = None
    """If given, the node sends one symbol of this many bits, for its score of its own channels."""
    max_send: Rate | None = None

    @field_validator("send_bits", mode="before")
    @classmethod
    def _is_a_count(cls, bits: object) -> object:
        if isinstance(bits, bool) or (isinstance(bits, int) and not 1 <= bits <= 6):
            raise ValueError("give from 1 to 6 bits, or leave it out to send a symbol for each channel")
        return bits

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.send_bits and self.total_bits and self.send_bits > self.total_bits:
            raise ValueError("send_bits is more than total_bits, which limits both its channels and what it sends")
        return self
