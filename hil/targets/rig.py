"""How a device is wired, and what can drive its inputs and read its pin from outside."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import DeviceError, InputError
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.firmware.boards.rails import Rails, watched_rails
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.boards.wiring import Output, adc_inputs, alarm_output, fault_output
from phiq.firmware.sensors.wired import WiredChip, wired_chips
from phiq.hil.targets.target import Target

Row = Sequence[int | None]
"""A code for each input, or None for no reading."""
Source = Callable[[str, float], float | None]
"""Sets a channel's input to a reference. It may return the value that it really reached."""
ReadPin = Callable[[], object]
FAULT_FILE = "src/phiq_fault.h"


def rails(sensor: Input, board: Board) -> tuple[int, int]:
    """Return the lowest and highest codes that an input can give on this board."""
    bits = board.pins.adc_bits if sensor.pin else None
    return (0, (1 << bits) - 1) if bits else (sensor.scale.low, sensor.scale.high)


def drive(source: Source, name: str, reference: float) -> float:
    """Set a channel's source to a reference, and return the value that the source reached."""
    try:
        reached = source(name, reference)
        reached = None if isinstance(reached, bool) else reached
        if reached is not None and not math.isfinite(reached):
            raise ValueError(f"it returned {reached}")
    except Exception as error:
        raise DeviceError(f"the source failed to set {name} to {reference:g} ({error!r}); fix it") from error
    return reference if reached is None else float(reached)


class Pins(NamedTuple):
    """The levels of the alarm pin and the fault pin: 0, 1 or FLOATING, or None if nothing can see that pin."""

    alarm: int | None = None
    fault: int | None = None


@dataclass(frozen=True)
class Wiring:
    alarm: Output | None
    """The alarm pin, if there is one. Its `pin` is the port's number, or None where phiq does not know that."""
    adc: dict[int, int]
    """The port's number of each input that is on the ADC, where phiq knows it."""
    ranges: tuple[tuple[int, int], ...]
    """The codes that each input can give."""
    rails: tuple[Rails, ...]
    fault: Output | None
    """The fault pin, in the same form."""
    watches: bool
    """Whether the firmware has a fault state. That of earlier releases has none."""
    chips: tuple[WiredChip, ...] = ()

    @property
    def alarm_pin(self) -> int | None:
        return int(self.alarm.pin) if self.alarm and self.alarm.pin else None

    @property
    def fault_pin(self) -> int | None:
        return int(self.fault.pin) if self.watches and self.fault and self.fault.pin else None

    @property
    def middles(self) -> list[int]:
        return [sum(ends) // 2 for ends in self.ranges]

    def within(self, input: int, code: int) -> int:
        """Return the nearest code that this input can give."""
        return min(max(code, self.ranges[input][0]), self.ranges[input][1])

    def clip(self, codes: Ints) -> Ints:
        return np.array(np.clip(codes, *np.transpose(self.ranges)))


def wiring_of(target: Target, board_name: str) -> Wiring:
    """Work out a device's wiring from the design and the board's table, and never from the firmware."""
    design, board = target.program.design, target.board or BOARDS.get(board_name)
    ranges = []
    for each in design.inputs:
        low, high = rails(each, board) if board else (each.scale.low, each.scale.high)
        if each.pin:
            low, high = max(low, 0), min(high, 0xFFFF)
        if design.learn and each in design.watched:  # Its thresholds stand for its ranges only within the scale.
            low, high = max(low, each.scale.low), min(high, each.scale.high)
        elif not each.source:
            low, high = design.code_type.low, design.code_type.high
        ranges.append((low, high))
    stated = design.setup.alarm_pin or (board.pins.alarm if board else "default")
    name, pin, adc = stated.removeprefix("!"), None, {}
    named = design.setup.fault_pin or "none"
    fault = None if named.lower() == "none" else Output(named.removeprefix("!"), None, named.startswith("!"))
    if board and board.emulator:  # an Arduino core's names for these pins are those of phiq's own port
        bare, names = BOARDS[board.name], [each.name for each in design.inputs]
        usual = design.replace(setup=design.setup.replace(alarm_pin=None)) if name == "LED_BUILTIN" else design
        with suppress(InputError):
            pin = alarm_output(usual, bare).pin
        with suppress(InputError):
            fault = fault_output(usual, bare)
        with suppress(InputError):
            adc = {names.index(sensor): int(input) for sensor, input in adc_inputs(design, bare).items()}
    alarm = None if name.lower() == "none" else Output(name, pin, stated != name)
    watches = bool(target.project and FAULT_FILE in target.project.manifest.files)
    watched, chips = tuple(watched_rails(design, board)), tuple(wired_chips(design))
    return Wiring(alarm, adc, tuple(ranges), watched, fault, watches, chips)


class Rig:
    """The base class of rigs. It drives nothing, so every code is fed in and the pin is read back from the chip."""

    exact = True
    """Whether a driven input gives just the code that was asked for."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.driven: frozenset[int] = frozenset()
        self.slow: frozenset[int] = frozenset()
        """The driven inputs that the node does not read in every sample."""

    def set(self, input: int, code: int) -> None:
        raise NotImplementedError

    def pins(self) -> Pins:
        """Return the levels that can be seen from outside the chip."""
        return Pins()


class EmulatorRig(Rig):
    def __init__(self, wiring: Wiring, target: Target) -> None:
        super().__init__(wiring)
        self._target, chip = target, target.board and target.board.is_chip
        # Debian's simavr takes no voltage on the Mega's upper inputs.
        if target.emulator is None or target.emulator.takes_adc:
            self.driven = frozenset(k for k, input in wiring.adc.items() if input < 8 or not chip)
        self._chips = {k: wired for wired in wiring.chips for k in wired.inputs}
        self.driven |= self._chips.keys()
        self.slow = frozenset(k for k, wired in self._chips.items() if wired.every > 1)

    def set(self, input: int, code: int) -> None:
        if input in self._chips:
            assert self._target.bus
            self._target.bus.set(self._chips[input], input, code)
        else:
            assert self._target.emulator
            self._target.emulator.set_adc(self.wiring.adc[input], code)

    def pins(self) -> Pins:
        emulator, wiring = self._target.emulator, self.wiring
        assert emulator
        return Pins(*(None if pin is None else emulator.level(pin) for pin in (wiring.alarm_pin, wiring.fault_pin)))


class SourceRig(Rig):
    """A rig made of the user's own functions, which take readings in the log's units."""

    exact = False

    def __init__(self, wiring: Wiring, design: Design, source: Source | None, read_pin: ReadPin | None) -> None:
        super().__init__(wiring)
        self._inputs, self._source, self._read_pin = design.inputs, source, read_pin
        self.driven = frozenset(k for k, each in enumerate(self._inputs) if each.pin and source)

    def set(self, input: int, code: int) -> None:
        assert self._source
        drive(self._source, self._inputs[input].name, self._inputs[input].scale.reading(code))

    def pins(self) -> Pins:
        try:
            return Pins(int(bool(self._read_pin()))) if self._read_pin else Pins()
        except Exception as error:
            raise DeviceError(f"read_pin failed ({error!r}); fix the function") from error


def rig_for(target: Target, board_name: str = "", source: Source | None = None, read_pin: ReadPin | None = None) -> Rig:
    """Choose the rig for a target. `board_name` is what the device reports, and counts only with no project."""
    wiring = wiring_of(target, board_name)
    if source or read_pin:
        return SourceRig(wiring, target.program.design, source, read_pin)
    has_pins = not target.port and target.board and target.board.emulator in ("host", "simavr")
    return EmulatorRig(wiring, target) if has_pins else Rig(wiring)
