"""The alarm pin and the sensors' power pin, watched throughout a start-up and not only after each line."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from phiq.core.errors import InputError
from phiq.core.model.program import Program
from phiq.firmware.boards.table import BOARDS
from phiq.firmware.boards.wiring import power_output
from phiq.hil.targets.emulator import Emulator, Event, Host, Simavr
from phiq.hil.targets.rig import Wiring
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.expected import prints_each_sample
from phiq.hil.verify.live.findings import WrongFirmware

PRINTING_MS = 5  # the most from a change of the alarm pin to the start of its line, at the shortest periods
TICK_MS = 1  # the host's clock and its trace are read at different moments
SETTLING_SLACK = 0.02


@dataclass(frozen=True)
class PinTrace:
    """What the pins did while the node was left alone."""

    alarm: Sequence[Event] = ()
    power: Sequence[Event] | None = None
    """The power pin's changes. None if there is no such pin, or if nothing can see it."""
    others: Sequence[Event] = ()
    end_ms: float = 0

    def times(self, kind: str) -> list[float]:
        return [each.ms for each in self.others if each.kind == kind]


def power_pin(target: Target) -> int | None:
    """Return the port's number for the sensors' power pin, if there is one and this emulator shows it."""
    if target.board and isinstance(target.emulator, Host | Simavr) and target.program.low_power:
        with suppress(InputError):
            power = power_output(target.program.design, BOARDS[target.board.name])
            return int(power.pin) if power and power.pin else None
    return None


def watch_pins(target: Target, wiring: Wiring, emulator: Simavr) -> None:
    """Start tracing the serial line, the alarm pin and any power pin. Call it before the chip first runs."""
    emulator.watch_part("serial")
    if wiring.pin is not None:
        emulator.watch(wiring.pin)
    if (power := power_pin(target)) is not None:
        emulator.watch(power)
        emulator.watch_part("adc")


def trace_of(target: Target, wiring: Wiring, emulator: Emulator) -> PinTrace:
    power, events = power_pin(target), emulator.events()
    if not events:  # the host's port of an earlier release keeps no trace
        return PinTrace()
    end_ms = 1000 * emulator.seconds() if isinstance(emulator, Simavr) else events[-1].ms
    alarm = emulator.changes(wiring.pin) if wiring.pin is not None and isinstance(emulator, Simavr) else []
    return PinTrace(alarm, None if power is None else emulator.changes(power), events, end_ms)


def check_alarm_is_steady(program: Program, wiring: Wiring, trace: PinTrace) -> None:
    """Check that each change of the alarm pin is followed at once by a printed line of its own."""
    began, ended = trace.times("began"), trace.times("ended")
    if not prints_each_sample(program) or not ended:
        return
    slack, explained = max(program.period / 2, PRINTING_MS), -1
    for change in trace.alarm[1:]:
        line = bisect_left(ended, change.ms)
        printed = began[line] if line < len(began) else trace.end_ms  # the trace may stop before its line
        if line == explained or printed - change.ms > slack:
            level = ("low", "high", "floating")[change.level]
            raise WrongFirmware(
                "alarm pin",
                f"{change.ms:,.0f} ms after power-up, pin {wiring.alarm} went {level} though the decision had not "
                "changed; it must keep its level between samples, and during sleep",
            )
        explained = line


def check_power(program: Program, trace: PinTrace) -> None:
    """Check that the sensors start off, are on for the settling time before any reading, and go off in each period."""
    setup = program.design.setup
    if trace.power is None or not setup.power_pin:
        return
    pin, on = f"pin {setup.power_pin.removeprefix('!')}", int(not setup.power_pin.startswith("!"))
    levels = [each.level for each in trace.power]
    if not levels or FLOATING in levels:
        raise WrongFirmware("power pin", f"{pin} is not an output throughout, so another pin may be in its place")
    if levels[0] == on:
        raise WrongFirmware("power pin", f"{pin} starts {'high' if on else 'low'}, which is on: look at its polarity")
    if len(levels) < 3:
        raise WrongFirmware("power pin", f"{pin} never turned the sensors {'on' if len(levels) < 2 else 'off again'}")
    switched = [each.ms for each in trace.power]
    least = setup.settling_ms * (1 - SETTLING_SLACK) - TICK_MS
    waits = [off - began for began, off in list(pairwise(switched))[1::2]] if trace.times("ended") else []
    waits.append(switched[2] - switched[1])  # on the host, only the first sample is sure to be on its own clock
    for reading in trace.times("adc"):
        if (passed := bisect_left(switched, reading)) % 2 or not passed:
            raise WrongFirmware("power pin", f"it read a sensor {reading:,.0f} ms after power-up, with {pin} off")
        waits.append(reading - switched[passed - 1])
    if min(waits) < least:
        raise WrongFirmware(
            "power pin",
            f"the sensors had power from {pin} for {min(waits):,.1f} ms before they were read, "
            f"but settle_ms is {setup.settling_ms:,}",
        )
