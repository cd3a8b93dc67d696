"""What a user must wire to a node that has named sensors or a button, in sentences."""

from collections.abc import Iterator

from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import (
    FORGET_MS,
    HOLD_MS,
    alarm_output,
    button_input,
    chips_on,
    fault_output,
    power_output,
    wake_pin,
)
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.wired import WiredChip


def connections(design: Design, board: Board) -> list[str]:
    """Return a sentence for each part to wire. A network's centre has none, since its nodes read the sensors."""
    button = button_input(design, board) if board.is_chip else None
    if program_of(design).source != "sensors" or not (button or any(each.sensor for each in design.inputs)):
        return []
    lines = [_chip_line(each, board) for each in chips_on(design, board)]
    for wired in wired_libraries(design):
        place = f"its data pin to {wired.sensor.pin}" if wired.sensor.pin else "as its library expects"
        lines.append(f"{wired.title}: {place}")
    if board.is_chip:
        lines += _pin_lines(design, board)
    return [f"{line[0].upper()}{line[1:]}." if line.startswith("the ") else f"{line}." for line in lines]


def _chip_line(wired: WiredChip, board: Board) -> str:
    if not board.is_chip:
        place = "emulated"
    elif board.sensors.holds(wired):
        place = "on the board already"
    elif board.pins.i2c:
        clock, data = board.pins.i2c[-2:]
        place = f"SDA to {data}, SCL to {clock}"
    else:
        place = "SDA and SCL to the pins of the core's Wire"
    used = {wired.chip.quantities[quantity] for quantity in wired.inputs.values()}
    ranges = [
        f"±{chosen.span:g} {part.unit}"
        for name, part in wired.chip.part.items()
        if name in used and (chosen := wired.range_of(name))
    ]
    return f"{wired.title}: {place}" + (f". It is set to {' and '.join(ranges)}" if ranges else "")


def _pin_lines(design: Design, board: Board) -> Iterator[str]:
    if design.setup.wake and (pin := wake_pin(board)):
        yield f"{design.setup.wake.sensor}'s interrupt pin, which is marked INT or INT1: to {pin.name}"
    yield from (f"{each.name}: to {each.pin}" for each in design.inputs if each.pin)
    outputs = {"the sensors' power": power_output(design, board), "the fault output": fault_output(design, board)}
    if program_of(design).sink == "alarm":
        outputs["the alarm"] = alarm_output(design, board)
    for purpose, output in outputs.items():
        if output and output.pin:
            yield f"{purpose}: {output.name}, active {'low' if output.low else 'high'}"
    if button := button_input(design, board):
        other_end = "the supply, with 10 kΩ from the pin to ground" if button.low else "ground"
        does = f"learn a further mode, or for {FORGET_MS // 1000} s to start afresh" if design.learn else "zero again"
        yield f"the button: from {button.name} to {other_end}. Hold it for {HOLD_MS // 1000} s to {does}"
