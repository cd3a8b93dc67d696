"""The pins of the alarm and the sensors, checked against the board."""

from itertools import combinations, takewhile
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.model.wake import Wake
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.sensors.library import wired_libraries
from phiq.firmware.sensors.wired import WiredChip, wired_chips

UNSTATED_RANGE = 32766
DEFAULT_WIDTHS = "By default, analogRead gives 12 bits on an ESP32, 13 on an ESP32-S2 and 10 on most others"
# What messages call each digital pin, by its key in the spec. On the host, a pin's number is its place here.
OUTPUTS = {
    "alarm_pin": "the alarm's pin",
    "power_pin": "the sensors' power pin",
    "fault_pin": "the fault pin",
    "button_pin": "the button's pin",
}
HOLD_MS, FORGET_MS = 2000, 8000  # how long the button is held to adapt again, and to forget every mode
_WAKE_PINS = {"atmega328p": "PD2", "atmega2560": "PE4", "atmega1281": "PE4"}  # INT0 or INT4, as in avr_sleep.c


class Output(NamedTuple):
    name: str
    pin: str | None
    low: bool


def alarm_output(design: Design, board: Board) -> Output:
    """Return the alarm's pin, or raise InputError if nobody has said which classes raise the alarm."""
    if design.setup.alarm_guessed and (design.setup.alarm_pin or board.pins.alarm).lower() != "none":
        raise InputError(design.labels.alarm_question)
    return _output(design, board, "alarm_pin")


def power_output(design: Design, board: Board) -> Output | None:
    """Return the pin that powers the sensors, if there is one."""
    power = _output(design, board, "power_pin")
    if design.setup.power_pin and not power.pin:
        raise InputError("power_pin cannot be none; leave it out, and the sensors always have power")
    return power if power.pin else None


def fault_output(design: Design, board: Board) -> Output | None:
    """Return the pin that shows a sensor fault, if there is one."""
    fault = _output(design, board, "fault_pin")
    return fault if fault.pin else None


def button_input(design: Design, board: Board) -> Output | None:
    """Return the button's pin, if there is one. It is `low` if it rests low, because the button goes to the supply."""
    if not (button := _output(design, board, "button_pin")).pin:
        return None
    if not design.adaptation:
        raise InputError("button_pin starts zeroing or learning; design with --zero or --learn, or leave the pin out")
    if not board.button_source:
        raise InputError(f"phiq cannot read a pin on {board.name}, as button_pin needs; leave it out of the spec")
    return button


def _output(design: Design, board: Board, key: str) -> Output:
    """Resolve one of OUTPUTS, checking that no sensor and no earlier output has its pin."""
    stated = getattr(design.setup, key) or (board.pins.alarm if key == "alarm_pin" else "none")
    name, earlier = stated.removeprefix("!"), list(takewhile(lambda each: each != key, OUTPUTS))
    if name.lower() == "none":
        return Output(name, None, stated != name)
    pin = board.pins.output(name, board.name) if board.is_chip else str(len(earlier))
    wired = design.inputs if board.is_chip else ()
    users = [f"{each.name}'s pin" for each in wired if each.pin and board.pins.clash(name, each.pin, board.name)]
    users += [f"{OUTPUTS[each]} {other.name}" for each in earlier if (other := _output(design, board, each)).pin == pin]
    if users:
        raise InputError(f"{key} {name} is also {users[0]}; move one of them in the spec")
    return Output(name, pin, stated != name)


class WakePin(NamedTuple):
    name: str
    number: int


def wake_pin(board: Board) -> WakePin | None:
    """Return the pin for a chip's motion interrupt, or None if the board's port cannot sleep until one."""
    if board.framework or not (port := _WAKE_PINS.get(board.mcu)):
        return None
    number = board.pins.outputs[port]
    return WakePin(next(name for name, own in board.pins.outputs.items() if own == number), number)


def check_wake_board(board: Board) -> WakePin:
    if pin := wake_pin(board):
        return pin
    able = ", ".join(each.name for each in BOARDS.values() if wake_pin(each))
    where = "the Arduino API" if board.framework else board.name
    raise InputError(
        f"phiq cannot sleep until an interrupt on {where}, as --wake-on-motion needs; "
        f"choose --board {able}, with no --framework, or design with --every TIME"
    )


def check_wake_wiring(design: Design, board: Board, wake: Wake) -> None:
    """Raise InputError if an output has the interrupt's pin, or an axis has left the chip that wakes the node."""
    pin = check_wake_board(board)
    for key, find in (("alarm_pin", alarm_output), ("fault_pin", fault_output)):
        if (output := find(design, board)) and output.pin == str(pin.number):
            raise InputError(f"{key} {output.name} is the pin for the interrupt of {wake.sensor}; move it in the spec")
    for axis in wake.axes:
        if not (axis.sensor or "").startswith(f"{wake.sensor}."):
            raise InputError(f"{axis.name} must stay on {wake.sensor}, whose motion wakes the node; or design again")


def library_pins(design: Design, board: Board) -> list[str | None]:
    """Return the pin of each sensor that a library reads, by its name in C, or raise InputError if one is taken."""
    taken, pins = {each.pin.upper(): f"{each.name}'s pin" for each in design.inputs if each.pin}, []
    for purpose, find in {"alarm": alarm_output, "fault": fault_output, "power": power_output}.items():
        if (output := find(design, board)) and output.pin:
            taken[output.pin.upper()] = f"the {purpose} pin"
    for wired in wired_libraries(design):
        pin = wired.sensor.pin and board.pins.output(wired.sensor.pin, board.name)
        if pin and (other := taken.setdefault(pin.upper(), own := f"{wired.name}'s pin")) != own:
            raise InputError(f"{own} {wired.sensor.pin} is also {other}; move one of them in the spec")
        pins.append(pin)
    return pins


def chips_on(design: Design, board: Board) -> list[WiredChip]:
    """Return the design's sensor chips with their addresses, or raise InputError if the board cannot carry them."""
    if not (chips := wired_chips(design)):
        return []
    if not board.i2c_source:
        able = ", ".join(each.name for each in BOARDS.values() if each.i2c_source)
        raise InputError(
            f"{chips[0].name} is on I2C, and phiq has no I2C driver for {board.name}; "
            f"choose {able}, or --framework arduino"
        )
    chips = [board.sensors.placed(each, board.name) for each in chips]
    for first, second in combinations(chips, 2):
        if first.address == second.address:
            raise InputError(
                f"{first.name} and {second.name} are both at address 0x{first.address:02X}; "
                f"wire one for another address, and give that under [sensor.{second.name}]"
            )
    if board.sensors.bus and all(map(board.sensors.holds, chips)):  # the header's pins are then free
        return chips
    setup = design.setup
    pins = [(f"{each.name}'s pin", each.pin, "A") for each in design.inputs]
    pins += [(f"{each.name}'s pin", each.sensor.pin, "D") for each in wired_libraries(design)]
    pins += [(key, getattr(setup, key), "D") for key in OUTPUTS]
    for whose, pin, letter in pins:
        if pin and {name := pin.removeprefix("!").upper(), letter + name} & {*board.pins.i2c, "SDA", "SCL"}:
            raise InputError(f"{whose} {pin} is part of the I2C bus, which {chips[0].name} is on; move it in the spec")
    return chips


def adc_bits(design: Design, board: Board) -> int | None:
    """Return the width of the codes on the design's pins. If the board has a choice of widths, the design must say."""
    stated, wired, pins = design.setup.adc_bits, [sensor for sensor in design.inputs if sensor.pin], board.pins
    if not (wired and board.is_chip):
        return pins.adc_bits
    ranged = [sensor.scale.high.bit_length() for sensor in wired if sensor.scale.high < UNSTATED_RANGE]
    bits = stated or pins.adc_bits or next(iter(ranged), None)
    if not pins.adc_widths:
        if pins.adc_bits:
            _check_fixed_width(stated, wired, pins.adc_bits, board)
        return pins.adc_bits
    if bits is None:
        raise InputError(
            f"{wired[0].name}: phiq cannot tell how many bits the ADC had when this was logged, and must set "
            f"{board.name}'s to match; add adc_bits = N to the spec. {DEFAULT_WIDTHS}"
        )
    if bits not in pins.adc_widths:
        raise InputError(
            f"the design is for an ADC of {bits} bits, and {board.name} gives {', '.join(map(str, pins.adc_widths))}; "
            "design again with this ADC's `range`, `gain` and `offset` in the spec"
        )
    return bits


def _check_fixed_width(stated: int | None, wired: list[Input], bits: int, board: Board) -> None:
    """Raise InputError unless the log came from an ADC as wide as the board's."""
    if stated and stated != bits:
        raise InputError(
            f"the log's codes have {stated} bits (adc_bits), but the ADC of {board.name} has {bits}; record on this "
            f"board, or design again with no adc_bits, and with gain = {2 ** (bits - stated):g} and "
            f"range = [0, {(1 << bits) - 1}] for each channel"
        )
    highest = max((each.logged[1] for each in wired if each.logged and each.scale.high >= UNSTATED_RANGE), default=None)
    # ADCs come in even widths, so codes that reach past a quarter of this one's range show that it was as wide.
    if stated or highest is None or 1 << bits - 2 <= highest < 1 << bits:
        return
    raise InputError(
        f"the log's highest code is {highest:,}, and the ADC of {board.name} gives 0..{(1 << bits) - 1}, so it may "
        f"have been logged with another width; add adc_bits = N to the spec, with the bits of the ADC that logged it"
    )


def _check_codes(sensor: Input, cuts: tuple[int, ...], board: Board, top: int) -> None:
    """Raise InputError if the design expects other codes of a sensor than the 0..`top` that the ADC gives."""
    scale = sensor.scale
    if scale.high < UNSTATED_RANGE and (scale.low, scale.high) != (0, top):
        fault = f"its range is {scale.low}..{scale.high}"
    elif outside := [t for t in cuts if not 0 < t <= top]:
        fault = f"it has a threshold at {outside[0]}"
    elif sensor.logged and sensor.logged[0] < -top // 64:  # a filter or a simulation may stray a little below 0
        fault = f"its log goes down to {sensor.logged[0]}"
    else:
        return
    raise InputError(
        f"{sensor.name}: {fault}, but pin {sensor.pin} of {board.name} gives codes 0..{top}; "
        "design again with this ADC's `range`, `gain` and `offset` in the spec"
    )


def adc_inputs(design: Design, board: Board) -> dict[str, str]:
    """Return the ADC input of each sensor that has a pin, keyed by the sensor's name."""
    users: dict[str, str] = {}
    for sensor in design.inputs:
        if not sensor.pin:
            continue
        number = board.pins.input(sensor.pin, board.name) if board.is_chip else str(len(users))
        if (other := users.setdefault(number, sensor.name)) != sensor.name:
            raise InputError(f"{sensor.name}'s pin {sensor.pin} is also {other}'s; move one of them in the spec")
        if bits := adc_bits(design, board):
            _check_codes(sensor, design.required_codes(sensor), board, (1 << bits) - 1)
    return {name: number for number, name in users.items()}
