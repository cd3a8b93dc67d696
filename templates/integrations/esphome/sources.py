"""A design's inputs as an ESPHome component names, converts and times them."""

import re
from dataclasses import dataclass
from functools import cached_property

from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.wired import wired_chips
from phiq.logs.units import conversion, same_unit
from phiq.templates.library.names import input_macros

# Units as ESPHome's drivers and Home Assistant spell them. The component cannot convert any others.
UNITS = """
    °C °F K % %RH ppm ppb Pa hPa kPa mbar bar psi mmHg inHg lx V mV µV kV A mA µA W mW kW Wh kWh J kJ MJ VA kVA
    Ω kΩ Hz kHz RPM m/s² G g mg kg lb oz °/s rad/s ° rad µT nT mT gauss m cm mm µm km in ft mi m/s km/h mph ft/s
    mm/h L mL m³ gal L/s L/min L/h m³/h g/m³ mg/m³ µg/m³ µS/cm mS/cm W/m² s ms min h N
"""


@dataclass(frozen=True)
class Source:
    input: Input
    key: str
    """The input's name under `inputs` in the YAML."""
    period_ms: int
    """The time from one of the input's readings to the next, in the log."""

    @property
    def id(self) -> str:
        """Return the id of the input's sensor in the example YAML."""
        return f"input_{self.key}"

    @cached_property
    def units(self) -> dict[str, tuple[float, float]]:
        """Return the gain and offset from each convertible unit to the log's. Raw counts may have no unit."""
        if not (unit := self.input.unit):
            return {}
        found = {each: factors for each in UNITS.split() if (factors := conversion(each, unit))}
        if self.input.sensor and "m/s²" in found and re.fullmatch(r".*\.a[xyz]", self.input.sensor):
            found = {each: found[each] for each in found if conversion(each, "m/s²")}  # g is then no gram or gauss
        return found | dict.fromkeys([unit, ""] if same_unit(unit, "counts") else [unit], (1.0, 0.0))

    @property
    def logged_range(self) -> str:
        """Return the range of the input's readings in the log as text, or nothing if the design lacks it."""
        return " to ".join(f"{end:g}" for end in sorted(map(self.input.scale.reading, self.input.logged or ())))

    @property
    def other_unit(self) -> str:
        """Return a unit that would need converting to the log's, if there is one."""
        return next((unit for unit, factors in self.units.items() if factors != (1, 0)), self.input.unit)


def sources_of(design: Design) -> list[Source]:
    read, period_ms = design.made and design.made.read, design.period_us / 1000
    slower = {each.name: each.period_ms for each in read.channels} if read else {}
    every = {k: chip.every for chip in wired_chips(design) for k in chip.inputs}
    every |= {k: library.every for library in wired_libraries(design) for k in library.inputs}
    return [
        Source(each, macro.lower(), round(max(period_ms * every.get(k, 1), slower.get(each.name) or 0)))
        for k, (each, macro) in enumerate(zip(design.inputs, input_macros(design), strict=True))
    ]
