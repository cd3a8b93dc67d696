"""A named sensor, as a spec's [sensor.NAME] table gives it and a design keeps it."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from phiq.core.frozen import Frozen
from phiq.core.model.pins import Pin

NO_SENSOR = "none"
_NAME = r"[a-z][a-z0-9_]{0,31}"


def _plain(text: object) -> object:
    """Normalise a sensor's name, so that MPU-6050 and mpu6050 are the same."""
    return text.strip().lower().replace("-", "") if isinstance(text, str) else text


def _as_address(value: object) -> object:
    address = int(value, 0) if isinstance(value, str) else value
    if isinstance(address, int) and 0x78 <= address < 0xF0:
        raise ValueError(f"give it in 7 bits, without the read or write bit: 0x{address >> 1:X} for 0x{address:X}")
    return address


SensorName = Annotated[str, Field(pattern=f"^{_NAME}$"), BeforeValidator(_plain)]
Quantity = Annotated[str, Field(pattern=rf"^{_NAME}(\.{_NAME})?$"), BeforeValidator(_plain)]
"""A sensor's name and what it measures, as in mpu6050.ax."""


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _library(text: str) -> str:
    """Check that a library stays one value in platformio.ini, which has comments and ${...} of its own."""
    if not re.fullmatch(r"\w[\w .,/\\@^~<>=!+:#*()-]{0,499}", text := text.strip()) or " #" in text:
        raise ValueError("give it as one entry of PlatformIO's lib_deps, such as adafruit/DHT sensor library@^1.4")
    return text


def _header(text: str) -> str:
    if not (found := re.fullmatch(r'(?:#\s*include\s*)?[<"]?((?:[\w+-][\w.+-]*/)*[\w.+-]+)[>"]?', text.strip())):
        raise ValueError("give the name of a header, such as DHT.h")
    return found[1]


def _statements(text: str) -> str:
    """Strip the last semicolon from C++ statements, since the template adds it. Refuse empty text."""
    if not (text := text.strip().rstrip("; \t\r\n")):
        raise ValueError("it has no C++; leave it out")
    return text


def _as_reading(value: object) -> object:
    return {"call": value} if isinstance(value, str) else value


def _as_readings(value: object) -> object:
    """Name a lone reading "value", so that a sensor with one quantity need not name it."""
    return {"value": value} if isinstance(value, str) or (isinstance(value, dict) and "call" in value) else value


def _unit(text: str) -> str:
    """Check that a unit can be part of a column's name in a CSV file."""
    if not re.fullmatch(r'[^\x00-\x1f,"()\[\]]{0,32}', text):
        raise ValueError("give at most 32 characters on one line, with no comma, quote or bracket")
    return text


Unit = Annotated[str, AfterValidator(_unit)]
Cpp = Annotated[str, Field(max_length=1 << 13), AfterValidator(_statements)]


class Reading(Frozen):
    call: Cpp
    unit: Unit = ""
    range: tuple[float, float] | None = None
    """The least and the greatest value that the call can give."""


Readings = dict[SensorName, Annotated[Reading, BeforeValidator(_as_reading)]]


class Calls(Frozen):
    """An Arduino library, and the C++ that reads a sensor with it."""

    library: Annotated[tuple[Annotated[str, AfterValidator(_library)], ...], BeforeValidator(_as_list)] | None = None
    include: Annotated[tuple[Annotated[str, AfterValidator(_header)], ...], BeforeValidator(_as_list)] | None = None
    declare: Cpp | None = None
    start: Cpp | None = None
    measure: Cpp | None = None
    """C++ that runs once per reading, before the calls in `read`."""
    read: Annotated[Readings, BeforeValidator(_as_readings)] | None = None

    @property
    def calls(self) -> dict[str, Any]:
        """Return the fields of Calls that are set, by name."""
        return {key: value for key in Calls.model_fields if (value := getattr(self, key)) is not None}

    @property
    def uses_pin(self) -> bool:
        texts = [self.declare, self.start, self.measure, *(each.call for each in (self.read or {}).values())]
        return any(re.search(r"\bPIN\b", text) for text in texts if text)


class Sensor(Calls):
    chip: SensorName | None = None
    """The kind of chip, if the sensor's own name is not that."""
    description: str | None = None
    """The text of the user's own file for that chip."""
    address: Annotated[int, Field(ge=0x08, le=0x77), BeforeValidator(_as_address)] | None = None
    pin: Pin | None = None
    """What PIN stands for in a library's calls."""
    period_ms: int | None = Field(default=None, ge=1)
    """The time from one reading to the next, if that is longer than the node's period."""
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

    def without_calls(self) -> "Sensor":
        return self.replace(**dict.fromkeys(self.calls))

    def over(self, other: "Sensor | None") -> "Sensor":
        """Return this sensor, with its unset fields and settings taken from `other`."""
        if other is None:
            return self
        stated = {key: value for key, value in self if value is not None}
        return other.replace(**stated | {"settings": other.settings | self.settings})
