"""What every named sensor of a device has, whether it is a described chip or is read through a library."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.sensors import Sensor
from phiq.core.words import duration

MOST_SAMPLES = 0xFFFF  # The firmware counts the samples between readings in 16 bits.
RATE_SLACK = 0.02  # A log's clock is about this exact.


@dataclass(frozen=True)
class NamedSensor:
    name: str
    sensor: Sensor
    period_us: int
    """The node's sampling period."""
    inputs: Mapping[int, str] = field(default_factory=dict)
    """The quantity that each input on this sensor reads, keyed by the input's index in the design."""

    @property
    def shortest_ms(self) -> int:
        """The shortest time between readings that the sensor allows, or 0 if none is stated."""
        return 0

    @property
    def measures_on_demand(self) -> bool:
        """Whether each reading must be started by a write, and then waited for."""
        return False

    def set_up(self, **changes: object) -> Self:
        """Return the sensor with some of its settings changed."""
        return replace(self, sensor=self.sensor.replace(**changes))

    def samples_between(self, least: int) -> int:
        """Return the node's samples from one reading to the next: those of the stated period, or else `least`."""
        every = max(round(1000 * (self.sensor.period_ms or 0) / self.period_us), least, 1)
        if every > MOST_SAMPLES:
            longest = duration(MOST_SAMPLES * self.period_us / 1000)
            raise InputError(f"[sensor.{self.name}]: period_ms is too long for this node; make it {longest} or less")
        return every


def named_sensors(design: Design) -> list[tuple[str, Sensor, dict[int, str]]]:
    """Return the name, the set-up and the inputs of each sensor that the design reads."""
    inputs: dict[str, dict[int, str]] = {}
    for k, each in enumerate(design.inputs):
        if each.sensor:
            name, _, quantity = each.sensor.partition(".")
            inputs.setdefault(name, {})[k] = quantity
    stated = design.setup.sensors or {}
    return [(name, stated.get(name, Sensor()), own) for name, own in inputs.items()]
