"""What every named sensor of a device has, whether it is a described chip or is read through a library."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Self, TypeVar

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.sensors import Sensor
from phiq.core.words import duration

MOST_SAMPLES = 0xFFFF  # The firmware counts the samples between readings in 16 bits.
RATE_SLACK = 0.02  # A log's clock is about this exact.
Value = TypeVar("Value")


@dataclass(frozen=True)
class NamedSensor:
    name: str
    sensor: Sensor
    period_us: int
    """The node's sampling period."""
    inputs: Mapping[int, str] = field(default_factory=dict)
    """The quantity that each input on this sensor reads, keyed by the input's index in the design."""

    @classmethod
    def all_in(cls, design: Design) -> list[Self]:
        """Return every sensor that the design reads, of whichever kind."""
        inputs: dict[str, dict[int, str]] = {}
        for k, each in enumerate(design.inputs):
            if each.sensor:
                name, _, quantity = each.sensor.partition(".")
                inputs.setdefault(name, {})[k] = quantity
        stated = design.setup.sensors or {}
        return [cls(name, stated.get(name, Sensor()), design.period_us, own) for name, own in inputs.items()]

    def set_up(self, **changes: object) -> Self:
        """Return the sensor with some of its settings changed."""
        return replace(self, sensor=self.sensor.replace(**changes))

    def _samples_between(self, least: int) -> int:
        """Return the node's samples from one reading to the next: those of the stated period, or else `least`."""
        every = max(round(1000 * (self.sensor.period_ms or 0) / self.period_us), least, 1)
        if every > MOST_SAMPLES:
            longest = duration(MOST_SAMPLES * self.period_us / 1000)
            raise InputError(f"[sensor.{self.name}]: period_ms is too long for this node; make it {longest} or less")
        return every

    def _look_up(self, quantity: str, known: Mapping[str, Value], title: str) -> Value:
        if quantity not in known:
            asked = f"{self.name}.{quantity}" if quantity else f"{self.name} alone"
            choices = ", ".join(f"{self.name}.{each}" for each in known)
            raise InputError(f"{asked} is not a quantity of the {title}; choose from {choices}")
        return known[quantity]

    def _unit_error(self, quantity: str, own: str, logged: str | None, or_counts: bool = False) -> InputError:
        trouble = f"phiq cannot convert {logged} to that" if logged else "the log does not say its unit"
        return InputError(
            f"{self.name}.{quantity} is in {own}, and {trouble}; "
            f'give the channel its quantity and its unit in the log, such as unit = "{own}"'
            + (', or "counts" for the raw numbers' if or_counts else "")
        )


def shipped_texts(folder: str) -> dict[str, str]:
    """Return the text of each file in chips/ or libraries/, by the sensor's name."""
    found = sorted(files("phiq.firmware.sensors").joinpath(folder).iterdir(), key=lambda each: each.name)
    return {each.name.removesuffix(".toml"): each.read_text("utf-8") for each in found}
