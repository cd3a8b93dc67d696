"""Describes the sensors that Arduino libraries read, for the templates."""

from dataclasses import dataclass

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import alarm_output, fault_output, power_output
from phiq.firmware.sensors.library import FLOAT_BITS, WiredLibrary, wired_libraries


@dataclass(frozen=True)
class LibraryCode:
    wired: WiredLibrary
    pin: str | None
    readings: dict[int, tuple[str, str | None]]
    """By the input's number: its call, and the C that turns that call's `value` into the log's unit.

    The second is None where a logger prints the float's bits.
    """


def library_code(design: Design, board: Board, is_logger: bool) -> list[LibraryCode]:
    if not (libraries := wired_libraries(design)):
        return []
    if not board.framework:
        raise InputError(
            f"{libraries[0].name} is read by an Arduino library, which phiq's own port for {board.name} cannot use; "
            "add --framework arduino, with a --board that has an Arduino core"
        )
    taken, found = _taken_pins(design, board), []
    for wired in libraries:
        pin = wired.sensor.pin and board.pins.output(wired.sensor.pin, board.name)
        if pin and (other := taken.setdefault(pin.upper(), own := f"{wired.name}'s pin")) != own:
            raise InputError(f"{own} {wired.sensor.pin} is also {other}; move one of them in the spec")
        readings = {}
        for k, quantity in wired.inputs.items():
            as_bits = is_logger and wired.logged_as(quantity) == FLOAT_BITS
            converted = None if as_bits else _converted(*wired.conversion(quantity, design.inputs[k].unit))
            readings[k] = wired.reading_of(quantity).call, converted
        found.append(LibraryCode(wired, pin, readings))
    return found


def _taken_pins(design: Design, board: Board) -> dict[str, str]:
    """Return what each of the node's pins is used for, by the pin's name in C."""
    outputs = {"alarm": alarm_output, "fault": fault_output, "power": power_output}
    taken = {each.pin.upper(): f"{each.name}'s pin" for each in design.inputs if each.pin}
    for purpose, find in outputs.items():
        if (output := find(design, board)) and output.pin:
            taken[output.pin.upper()] = f"the {purpose} pin"
    return taken


def _converted(gain: float, offset: float) -> str:
    scaled = "value" if gain == 1 else f"value * {gain:.12g}"
    return f"{scaled} + {offset:.12g}" if offset else scaled
