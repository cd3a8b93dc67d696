"""A sensor that an Arduino library reads. Its calls come from the user's spec, or from a file in libraries/."""

import math
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property

from pydantic import Field

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Scale
from phiq.core.model.sensors import Calls, Reading, Sensor, SensorName
from phiq.core.words import duration
from phiq.firmware.sensors.named import RATE_SLACK, NamedSensor, shipped_texts
from phiq.logs.units import conversion

FLOAT_BITS = Scale(low=-(1 << 31), high=(1 << 31) - 1)


class Library(Calls):
    title: str = ""
    also: tuple[SensorName, ...] = ()
    """Other names for the sensor."""
    shortest_ms: int = 0
    """The sensor gives a new reading no more often than this."""
    busy_ms: float = 0
    """How long a reading keeps the loop waiting."""
    counts: dict[SensorName, float] = Field(default_factory=dict)
    """The number of codes for one unit, for each quantity that the library makes from a signed 16-bit number."""


@cache
def shipped_libraries() -> dict[str, Library]:
    """Return the libraries that phiq describes, keyed by the names of their files."""
    return {name: Library(**tomllib.loads(text)) for name, text in shipped_texts("libraries").items()}


def find_library(name: str) -> Library | None:
    return next((each for own, each in shipped_libraries().items() if name in (own, *each.also)), None)


def is_library(name: str, sensor: Sensor) -> bool:
    return bool(sensor.calls or (not sensor.description and find_library(sensor.chip or name)))


@dataclass(frozen=True)
class WiredLibrary(NamedSensor):
    """A library's sensor as one device uses it."""

    @cached_property
    def library(self) -> Library:
        """The library's calls, in which the spec's keys override those that phiq ships. Bad keys raise InputError."""
        sensor, table = self.sensor, f"[sensor.{self.name}]"
        shipped = find_library(sensor.chip or self.name)
        library = (shipped or Library()).replace(**sensor.calls)
        keys = [*Calls.model_fields, "pin", "period_ms"]
        given = [*sensor.settings, *(key for key, value in sensor if value and key != "settings")]
        if unknown := [key for key in given if key not in keys and not (shipped and key == "chip")]:
            raise InputError(f"{table}: a library's sensor has no {unknown[0]}; its keys are {', '.join(keys)}")
        if lacking := [key for key in ("library", "include", "read") if not getattr(library, key)]:
            raise InputError(f"{table} has no {lacking[0]}, which a library's sensor needs; see docs/sensors.md")
        if library.uses_pin and not sensor.pin:
            raise InputError(
                f'{table}: phiq cannot know which pin it is on; give that in a --spec, as in pin = "D2", '
                f"or record with --sensors {self.name}=D2"
            )
        if sensor.pin and not library.uses_pin:
            raise InputError(f"{table}: none of its calls uses PIN; leave pin out")
        if sensor.period_ms and sensor.period_ms < library.shortest_ms:
            shortest = duration(library.shortest_ms)
            raise InputError(f"{table}: the {library.title} gives a reading only every {shortest}; raise period_ms")
        return library

    @property
    def title(self) -> str:
        return f"{self.name}, the {self.library.title}" if self.library.title else self.name

    @property
    def quantities(self) -> dict[str, Reading]:
        return self.library.read or {}

    def reading_of(self, quantity: str) -> Reading:
        """Return how a quantity is read. Its name may be empty if the sensor has only one."""
        if not quantity and len(self.quantities) == 1:
            return next(iter(self.quantities.values()))
        return self._look_up(quantity, self.quantities, self.library.title or "sensor")

    def conversion(self, quantity: str, unit: str | None) -> tuple[float, float]:
        """Return the gain and the offset that convert what a quantity's call gives to `unit`."""
        own = self.reading_of(quantity).unit
        if own in ("", unit):
            return 1, 0
        if found := unit and conversion(own, unit):
            return found
        raise self._unit_error(quantity, own, unit)

    def limits(self, quantity: str, unit: str) -> list[float]:
        """Return the least and the greatest reading that the sensor can give, in `unit`."""
        gain, offset = self.conversion(quantity, unit)
        return sorted(gain * end + offset for end in self.reading_of(quantity).range or (-math.inf, math.inf))

    def logged_as(self, quantity: str) -> Scale:
        """Return the scale in which a logger prints a quantity: the sensor's codes if known, or a float's bits."""
        counts = None if self.sensor.calls else self.library.counts.get(quantity)
        return Scale(gain=counts, low=-0x8000, high=0x7FFF) if counts else FLOAT_BITS

    @property
    def every(self) -> int:
        """The node's samples from one reading of this sensor to the next."""
        least = math.ceil(1000 * self.library.shortest_ms / self.period_us / (1 + RATE_SLACK))
        return self._samples_between(least)


def wired_libraries(design: Design) -> list[WiredLibrary]:
    return [each for each in WiredLibrary.all_in(design) if is_library(each.name, each.sensor)]


def library_inputs(design: Design) -> list[int]:
    """Return the indices of the design's inputs that a library reads."""
    return [k for wired in wired_libraries(design) for k in wired.inputs]
