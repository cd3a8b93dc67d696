"""A chip as one device uses it: its address, ranges and period, and the quantities that are read from it."""

import math
from dataclasses import dataclass
from functools import cached_property

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input, Scale
from phiq.firmware.sensors.description import Chip, Part, Range, Rate, chip_of
from phiq.firmware.sensors.library import is_library
from phiq.firmware.sensors.named import RATE_SLACK, NamedSensor
from phiq.logs.units import conversion, same_unit

LONGEST_WAIT = 0.25  # the share of a period for which the loop may wait on one chip


@dataclass(frozen=True)
class WiredChip(NamedSensor):
    @cached_property
    def chip(self) -> Chip:
        chip = chip_of(self.name, self.sensor)
        if self.sensor.pin:
            raise InputError(f"[sensor.{self.name}]: the {chip.title} is on the I2C bus; leave pin out")
        return chip

    @property
    def address(self) -> int:
        return self.sensor.address or self.chip.addresses[0]

    @property
    def title(self) -> str:
        named = f"{self.name}, " if self.sensor.chip else ""
        return f"{named}the {self.chip.title} at 0x{self.address:02X}"

    @property
    def settings(self) -> dict[str, float]:
        return self.chip.settings | self.sensor.settings

    def part_of(self, quantity: str) -> Part:
        return self.chip.part[self._look_up(quantity, self.chip.quantities, self.chip.title)]

    def range_of(self, part: str) -> Range | None:
        span = self.settings.get(f"{part}_range")
        return next((each for each in self.chip.part[part].ranges if each.span == span), None)

    def scale(self, quantity: str, unit: str | None = None) -> Scale:
        """Return the Scale from a reading in `unit`, or else in the chip's own unit, to the driver's code."""
        part = self.part_of(quantity)
        chosen, (low, high) = self.range_of(self.chip.quantities[quantity]), part.limits
        counts = (chosen.counts if chosen else part.counts or 1) * (self.settings[part.times] if part.times else 1)
        if found := (1.0, 0.0) if unit in (None, part.unit) else conversion(unit or "", part.unit):
            return Scale(gain=found[0] * counts, offset=(found[1] - part.zero) * counts, low=low, high=high)
        is_raw = self.chip.kind == "registers" and not part.shift
        if is_raw and same_unit(unit or "", "counts"):
            return Scale(low=low, high=high)
        raise self._unit_error(quantity, part.unit, unit, or_counts=is_raw)

    def limits(self, quantity: str, unit: str) -> list[float]:
        """Return the least and the greatest reading that the chip can give, in `unit`."""
        scale = self.scale(quantity, unit)
        return sorted(map(scale.reading, (scale.low, scale.high)))

    def beside(self, faster: bool) -> "WiredChip":
        """Return the chip at its usual period, if it is slow to measure and a `faster` sensor sets the node's."""
        if self.sensor.period_ms or not (self.chip.measure and faster):
            return self
        return self.set_up(period_ms=self.chip.period_ms)

    def samples_for(self, ms: int) -> int:
        """Return the samples that pass while the chip needs `ms`, or 0 if the loop can afford to wait for it."""
        return 0 if 1000 * ms <= LONGEST_WAIT * self.period_us else math.ceil(1000 * (ms + 1) / self.period_us)

    @property
    def every(self) -> int:
        """The node's samples from one reading of this chip to the next."""
        return self._samples_between(1 + self.samples_for(self.chip.measure_ms))

    @property
    def rate(self) -> Rate | None:
        """The chip's slowest rate that keeps up with the node, if it has a choice of rates."""
        hz, rates = self.sensor.rate_hz or 1e6 / (self.every * self.period_us), self.chip.rates
        able = [rate for rate in rates if rate.hz * (1 + RATE_SLACK) >= hz]
        if rates and not able:
            raise InputError(
                f"the {self.chip.title} gives at most {max(each.hz for each in rates):g} readings a second, "
                f"and {self.name} would be read {hz:,.6g} times; log more slowly, or choose another chip"
            )
        return min(able, key=lambda rate: rate.hz, default=None)

    @property
    def writes(self) -> dict[int, int]:
        """Each register that the driver sets, in order, with its value."""
        values = dict(self.chip.start)
        for name, part in self.chip.part.items():
            if (chosen := self.range_of(name)) and part.range_at is not None:
                values[part.range_at] |= chosen.bits
        for at, bits in self.rate.bits if self.rate else ():
            values[at] |= bits
        return values


def wired_chips(design: Design) -> list[WiredChip]:
    """Return the chips that the design reads. Those that the loop must wait for come last, so as to delay no other."""
    chips = [each for each in WiredChip.all_in(design) if not is_library(each.name, each.sensor)]
    for chip in chips:
        for k, quantity in chip.inputs.items():
            _check_scale(design.inputs[k], chip, quantity)
    return sorted(chips, key=lambda each: each.chip.measure_ms)


def _check_scale(input: Input, chip: WiredChip, quantity: str) -> None:
    """Raise InputError if the input's thresholds were made for other codes than the chip gives in its range."""
    due, own = chip.scale(quantity, input.unit or None), input.scale
    close = math.isclose(own.gain, due.gain) and math.isclose(own.offset, due.offset, abs_tol=1e-6)
    high = due.high if own.missing is None else min(due.high, own.missing - 1)
    if not (close and (own.low, own.high) == (due.low, high)):
        raise InputError(
            f"{input.name}: the design was not made for the codes of {input.sensor} with this range; "
            "design again with this spec"
        )
