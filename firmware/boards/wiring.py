"""The pins of the alarm and the sensors, checked against the board."""

from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.firmware.boards.table import Board

UNSTATED_RANGE = 32766


class Alarm(NamedTuple):
    name: str
    pin: str | None
    low: bool


def alarm_output(design: Design, board: Board) -> Alarm:
    stated = design.setup.alarm_pin or board.pins.alarm
    name = stated.removeprefix("!")
    absent = name.lower() == "none"
    taken: dict[str, str] = {}
    for sensor in (sensor for sensor in design.inputs if sensor.pin and board.is_chip):
        assert sensor.pin
        other = taken.setdefault(board.pins.input(sensor.pin, board.name), sensor.name)
        if other != sensor.name or (not absent and board.pins.clash(name, sensor.pin, board.name)):
            rival = f"the alarm's pin {name}" if other == sensor.name else f"{other}'s"
            raise InputError(f"{sensor.name}'s pin {sensor.pin} is also {rival}; move one of them in the spec")
    pin = None if absent else board.pins.output(name, board.name) if board.is_chip else "0"
    return Alarm(name, pin, stated != name)


def _adc_input(sensor: Input, cuts: tuple[int, ...], place: int, board: Board) -> str:
    """The ADC input of a sensor, if that ADC's codes are the ones that the design expects."""
    assert sensor.pin
    if not board.is_chip:
        return str(place)
    number, scale, bits = board.pins.input(sensor.pin, board.name), sensor.scale, board.pins.adc_bits
    top = (1 << bits) - 1 if bits else max(scale.high, 1023)
    if scale.high < UNSTATED_RANGE and (scale.low, scale.high) != (0, top):
        fault = f"its range is {scale.low}..{scale.high}"
    elif strays := [t for t in cuts if not 0 < t <= top]:
        fault = f"it has a threshold at {strays[0]}"
    else:
        return number
    raise InputError(
        f"{sensor.name}: {fault}, but pin {sensor.pin} of {board.name} gives codes 0..{top}; "
        "design again with this ADC's `range`, `gain` and `offset` in the spec"
    )


def adc_inputs(design: Design, board: Board) -> dict[str, str]:
    """By the name of each sensor that has a pin."""
    wired = [(sensor, channel) for sensor, channel in zip(design.inputs, design.channels, strict=True) if sensor.pin]
    return {
        sensor.name: _adc_input(sensor, channel.cuts, place, board) for place, (sensor, channel) in enumerate(wired)
    }
