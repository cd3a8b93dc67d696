"""Describes the sensors that Arduino libraries read, for the templates."""

from dataclasses import dataclass

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import library_pins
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
    found = []
    for wired, pin in zip(libraries, library_pins(design, board), strict=True):
        readings = {}
        for k, quantity in wired.inputs.items():
            as_bits = is_logger and wired.logged_as(quantity) == FLOAT_BITS
            converted = None if as_bits else _converted(*wired.conversion(quantity, design.inputs[k].unit))
            readings[k] = wired.reading_of(quantity).call, converted
        found.append(LibraryCode(wired, pin, readings))
    return found


def _converted(gain: float, offset: float) -> str:
    scaled = "value" if gain == 1 else f"value * {gain:.12g}"
    return f"{scaled} + {offset:.12g}" if offset else scaled
