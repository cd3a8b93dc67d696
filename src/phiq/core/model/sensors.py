"""A named sensor, as a spec's [sensor.NAME] table gives it and a design keeps it."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from phiq.core.frozen import Frozen

NO_SENSOR = "none"
_NAME = r"[a-z][a-z0-9_]{0,31}"


def _plain(text: object) -> object:
    """MPU-6050 and mpu6050 are one name."""
    return text.strip().lower().replace("-", "") if isinstance(text, str) else text


def _as_address(value: object) -> object:
    return int(value, 0) if isinstance(value, str) else value


SensorName = Annotated[str, Field(pattern=f"^{_NAME}$"), BeforeValidator(_plain)]
Quantity = Annotated[str, Field(pattern=rf"^{_NAME}(\.{_NAME})?$"), BeforeValidator(_plain)]
"""A sensor's name and what it measures, as in mpu6050.ax."""


class Sensor(Frozen):
    chip: SensorName | None = None
    """The kind of chip, if the sensor's own name is not that."""
    description: str | None = None
    """The text of the user's own file for that chip."""
    address: Annotated[int, Field(ge=0x08, le=0x77), BeforeValidator(_as_address)] | None = None
    period_ms: int | None = Field(default=None, ge=1)
    """From one reading to the next, if that is longer than the node's period."""
    rate_hz: float | None = Field(default=None, gt=0)
    """The sampling rate that the chip's own rate and filter are set for, if that is not the node's."""
    settings: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Keys that depend on the chip, such as accel_range. A spec writes them beside the others."""

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        own = {key: value for key, value in given.items() if key in cls.model_fields}
        others = {key: value for key, value in given.items() if key not in cls.model_fields}
        return own | {"settings": {**own.get("settings", {}), **others}}

    def over(self, other: "Sensor | None") -> "Sensor":
        """This one, with whatever it leaves unsaid taken from the other."""
        if other is None:
            return self
        stated = {key: value for key, value in self if value is not None}
        return other.replace(**stated | {"settings": other.settings | self.settings})
