"""The alarm pin and the sensors' power pin, watched throughout a start-up and not only after each line."""

from bisect import bisect_left
from contextlib import suppress
from itertools import pairwise

from phiq.core.errors import InputError
from phiq.firmware.boards.table import BOARDS
from phiq.firmware.boards.wiring import power_output
from phiq.hil.targets.emulator import Host, Simavr, changes
from phiq.hil.targets.rig import Wiring
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import FLOATING
from phiq.hil.verify.live.expected import prints_each_sample
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.judge import LEVELS

PRINTING_MS = 5  # the most from a change of the alarm pin to the start of its line, at the shortest periods
TICK_MS = 1  # the host's clock and its trace are read at different moments
SETTLING_SLACK = 0.02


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
    if wiring.alarm_pin is not None:
        emulator.watch(wiring.alarm_pin)
    if (power := power_pin(target)) is not None:
        emulator.watch(power)
        emulator.watch_part("adc")


class PinTrace:
    """What the emulator has traced so far. The host's port of an earlier release keeps no trace."""

    def __init__(self, target: Target, wiring: Wiring) -> None:
        emulator, self._program, self._wiring = target.emulator, target.program, wiring
        assert emulator
        self.events, self.power_pin = emulator.events(), power_pin(target)
        self._end_ms = 1000 * emulator.seconds() if isinstance(emulator, Simavr) else 0

    def _times(self, kind: str) -> list[float]:
        return [each.ms for each in self.events if each.kind == kind]

    def check_alarm_is_steady(self) -> None:
        """Check that each change of the alarm pin is followed at once by a printed line of its own."""
        alarm, began, ended = self._wiring.alarm, self._times("began"), self._times("ended")
        if not (alarm and ended and prints_each_sample(self._program)):
            return
        slack, explained = max(self._program.period / 2, PRINTING_MS), -1
        for change in changes(self.events, self._wiring.alarm_pin)[1:]:
            line = bisect_left(ended, change.ms)
            printed = began[line] if line < len(began) else self._end_ms  # the trace may stop before its line
            if line == explained or printed - change.ms > slack:
                raise WrongFirmware(
                    "alarm pin",
                    f"{change.ms:,.0f} ms after power-up, pin {alarm.name} went {LEVELS[change.level]} though "
                    "the decision had not changed; it must keep its level between samples, and during sleep",
                )
            explained = line

    def check_power(self) -> None:
        """Check that the sensors start off, settle before any reading, and go off again in each period."""
        setup, power = self._program.design.setup, changes(self.events, self.power_pin)
        if self.power_pin is None or not (self.events and setup.power_pin):
            return
        pin, on = f"pin {setup.power_pin.removeprefix('!')}", int(not setup.power_pin.startswith("!"))
        levels, switched = [each.level for each in power], [each.ms for each in power]
        if not levels or FLOATING in levels:
            raise WrongFirmware("power pin", f"{pin} is not an output throughout, so another pin may be in its place")
        if levels[0] == on:
            raise WrongFirmware("power pin", f"{pin} starts {LEVELS[on]}, which is on: look at its polarity")
        if len(levels) < 3:
            raise WrongFirmware("power pin", f"{pin} never turned the sensors {'off again' if levels[1:] else 'on'}")
        waits = [off - began for began, off in list(pairwise(switched))[1::2]]
        waits = waits if self._times("ended") else waits[:1]  # on the host, only the first is surely on its own clock
        for reading in self._times("adc"):
            if (passed := bisect_left(switched, reading)) % 2 or not passed:
                raise WrongFirmware("power pin", f"it read a sensor {reading:,.0f} ms after power-up, with {pin} off")
            waits.append(reading - switched[passed - 1])
        if min(waits) < setup.settling_ms * (1 - SETTLING_SLACK) - TICK_MS:
            raise WrongFirmware(
                "power pin",
                f"the sensors had power from {pin} for {min(waits):,.1f} ms before they were read, "
                f"but settle_ms is {setup.settling_ms:,}",
            )
