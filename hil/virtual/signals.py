"""Converts between a user's terms and a node's: readings to codes, and a pin's level to an alarm."""

import math
from collections.abc import Mapping
from numbers import Real

from phiq.core.errors import DeviceError, InputError
from phiq.core.model.design import Design
from phiq.core.words import listing
from phiq.hil.targets.rig import Wiring
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import FLOATING
from phiq.logs.sheet import find_column

Readings = Mapping[str, float | None]
"""Readings by channel name, in the log's units. None is a sensor that has failed."""
Codes = dict[int, int | None]
"""Codes by input number."""


def middle_codes(design: Design, wiring: Wiring) -> list[int]:
    """Return each sensor's starting code: the middle of its ADC range, or else of its thresholds.

    Off the ADC, the range is only a C type's, so the thresholds say more.
    """
    cuts = {each.name: design.required_codes(each) for each in design.inputs if not each.pin}
    spans = (cuts.get(each.name) or (each.scale.low, each.scale.high) for each in design.inputs)
    return [wiring.within(k, (span[0] + span[-1] + 1) // 2) for k, span in enumerate(spans)]


def find_input(design: Design, name: str) -> int | None:
    """Find an input by its column's name, with or without the unit, or by its sensor's quantity, such as mpu6050.ax."""
    if (k := find_column([each.name for each in design.inputs], name)) is not None:
        return k
    return next((k for k, each in enumerate(design.inputs) if each.sensor == name.strip().lower()), None)


def codes_for(design: Design, wiring: Wiring, readings: Readings) -> Codes:
    """Convert readings to codes. A channel that the design left out is ignored, so that scripts survive a redesign."""
    names, codes = [each.name for each in design.inputs], Codes()
    for name, reading in readings.items():
        if reading is not None and (not isinstance(reading, Real) or math.isinf(reading)):
            raise InputError(f"{name} cannot be set to {reading!r}; give a finite number, or None for a failed sensor")
        if (k := find_input(design, name)) is not None:
            failed = reading is None or math.isnan(reading)
            codes[k] = None if failed else wiring.within(k, int(design.inputs[k].scale.codes(reading or 0)))
        elif find_column(design.made.unused if design.made else (), name) is None:
            raise InputError(f"there is no channel {name}; the design has {listing(names)}")
    return codes


def fault_at(target: Target, wiring: Wiring, level: int | None) -> bool:
    """Return whether this level of the fault pin means a fault."""
    if not (wiring.fault and wiring.watches):
        raise InputError(f"{target.name}: there is no fault pin; give `fault_pin` in the spec, or look at `alarm`")
    return _is_high(target, wiring.fault.name, level) != wiring.fault.low


def alarm_at(target: Target, wiring: Wiring, level: int | None) -> bool:
    """Return whether this level of the alarm pin means an alarm."""
    if wiring.alarm is None or target.program.sink != "alarm":
        raise InputError(f"{target.name}: this node has no alarm pin; read its serial output")
    return _is_high(target, wiring.alarm.name, level) != wiring.alarm.low


def _is_high(target: Target, pin: str, level: int | None) -> bool:
    if level is None:
        raise InputError(f"phiq cannot see pin {pin} of {target.name}; look at what it prints instead")
    if level == FLOATING:
        raise DeviceError(f"{target.name}: pin {pin} is not an output; check it with `phiq hil`")
    return bool(level)
