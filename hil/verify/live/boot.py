"""The boot stage: an emulated device from power-up, before any byte is sent to it.

On simavr it runs on its own timer, so this also measures the period, in the chip's cycles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.windows.window import Window
from phiq.core.reference.windowing import stream
from phiq.firmware.sensors.library import library_inputs
from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.transport.store import Stored
from phiq.hil.verify.live import judge, pins
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.low_power import Changes, hold_alarm
from phiq.hil.verify.live.node import check_header
from phiq.hil.verify.live.windows import check_line

START_UP_MS = 5000
USUAL_MS, LONGEST_MS = 24_000, 130_000  # in the chip's own time
SAMPLING_MS = 10_000
ASLEEP_MS = 3_600_000  # time in power-down costs the emulator little
MOST_LINES, WINDOWS = 40, 4
UNSEEN_CHANGES = "the period while it sleeps, and that it prints each change, because no decision was seen to change"
UNTIMED_PACKETS = "its packets and their period on its own timer, with your sensors or your radio in the loop"
UNSEEN_ALARM = "that the alarm pin stays on during sleep, because nothing here could raise it on the node's own timer"
UNSEEN_POWER = "the sensors' power pin and their settling time, of which this firmware keeps no trace"
PERIOD_SLACK, JITTER_MS = 0.02, 8


@dataclass
class Boot:
    """Records a device's start-up. It is judged after the greeting, which names the design and the calibration."""

    target: Target
    rig: Rig
    rows: Sequence[Row]
    printed: list[str] = field(default_factory=list)
    seen: list[judge.Seen] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    """When each line in `seen` began, in ms, where that can be known."""
    overdue: bool = False
    changes: Changes | None = None
    power_down: float | None = None
    """The share of its time that a low-power node spends in power-down, once it has stopped listening."""
    trace: pins.PinTrace = field(default_factory=pins.PinTrace)
    held_alarm: bool = False
    """Whether a low-power mote was seen to sleep with its alarm on."""
    answering: bool = False
    """Whether read_sensor gives its readings even here, so that it cannot be waiting for a sensor."""

    def __post_init__(self) -> None:
        """Give the chips their first readings before power-up. One that is not read in every sample keeps them."""
        self.rows = [
            [self.rows[0][k] if k in self.rig.slow else code for k, code in enumerate(row)] for row in self.rows
        ]
        for k in self.rig.driven - self.rig.wiring.adc.keys():
            self.rig.set(k, self.rows[0][k] or 0)

    @property
    def first_codes(self) -> dict[int, int]:
        """The first code of each driven ADC input, by the input's number."""
        return {input: self.rows[0][k] or 0 for k, input in self.rig.wiring.adc.items() if k in self.rig.driven}

    @property
    def started(self) -> bool:
        return "".join(lines.header(self.target.program)) in self.printed

    def watch(self, longest_ms: int) -> None:
        """Run simavr before the greeting. A mote gets a new row after each line; a network's node keeps the first."""
        emulator, program, board = self.target.emulator, self.target.program, self.target.board
        if not isinstance(emulator, Simavr):
            return
        assert board
        deep = program.low_power and not (board.framework or program.scheduled) and longest_ms == LONGEST_MS
        pins.watch_pins(self.target, self.rig.wiring, emulator)
        self._watch(emulator, span := ASLEEP_MS if deep and program.sink == "alarm" else longest_ms)
        if deep and self.started and 2 * program.period <= ASLEEP_MS:
            self._time_sleep(
                emulator, 1000 * emulator.seconds() + 2 * board.listen_ms + program.design.setup.settling_ms
            )
        if self.changes and self.seen and longest_ms == LONGEST_MS:
            self.held_alarm = hold_alarm(emulator, program, self.rig, self.rows, board.listen_ms, span)
        self.trace = pins.trace_of(self.target, self.rig.wiring, emulator)
        if program.low_power:  # Opening a real board's port resets it too, so that it hears the greeting.
            emulator.reset()

    def _time_sleep(self, emulator: Simavr, start: float) -> None:
        """Measure the share of time in power-down, over whole periods.

        The span is long enough for the sleep clock to be trimmed, unless the node seldom sleeps.
        """
        period, marks = self.target.program.period, []
        for until in (start, start + period * min(math.ceil(LONGEST_MS / period), 200)):
            while emulator.next_line(until) is not None:
                emulator.link.await_line()
            marks.append((emulator.seconds_down(), emulator.seconds()))
        self.power_down = (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])

    def _watch(self, emulator: Simavr, longest_ms: int) -> None:
        program = self.target.program
        now: float | None = 0.0
        while not self.started and (now := emulator.next_line(START_UP_MS)) is not None:
            self.printed += emulator.link.await_line()
        if now is None or program.source == "packets":
            return
        network, period = program.design.network, program.design.decision_ms
        if program.scheduled:  # the schedule stage watches it
            return
        if program.low_power and program.sink == "alarm":
            self.changes = Changes()
            self.changes.watch(emulator, program, self.rig, self.rows, int(now) + START_UP_MS, longest_ms)
            self.seen, self.times = list(self.changes.seen.values()), list(self.changes.times.values())
            self.overdue = not self.seen
            return
        if (window := program.design.window) and not network:
            self._watch_windows(emulator, window, now, longest_ms)
            return
        interval = period * (1 if not network else network.heartbeat if network.nodes[0].quiet else network.batch)
        wanted = 2 if network else min(max(min(USUAL_MS, longest_ms) // interval, 3), len(self.rows), MOST_LINES)
        due = now + (period * (network.batch - 1) if network else 0)
        if window:  # it hardly sleeps, so its time is slow to emulate
            due, longest_ms = due + window.length * program.period / 1000, min(longest_ms, SAMPLING_MS)
            wanted *= due + interval <= longest_ms
        while len(self.seen) < wanted and due <= longest_ms:
            if (now := emulator.next_line(min(due + 11 * interval, longest_ms) + START_UP_MS)) is None:
                self.overdue = True
                return
            for line in judge.results(program, emulator.link.await_line()):
                self.seen.append(judge.Seen(line, self.rig.level()))
                self.times.append(now)
                due = now + interval
                for k in self.rig.driven if not network and len(self.seen) < wanted else ():
                    self.rig.set(k, self.rows[len(self.seen)][k] or 0)

    def _watch_windows(self, emulator: Simavr, window: Window, now: float, longest_ms: int) -> None:
        program, period = self.target.program, self.target.program.period / 1000
        if window.trigger or len(self.rig.driven) < len(program.design.inputs):  # then it has nothing to print
            return
        due = now + window.length * period
        while len(self.seen) < WINDOWS and due <= longest_ms:
            if (began := emulator.next_line(int(2 * due) + START_UP_MS)) is None:
                self.overdue = True
                return
            for line in judge.results(program, emulator.link.await_line()):
                self.seen.append(judge.Seen(line))
                self.times.append(began)
            due += window.hop * period

    def collect(self) -> None:
        """Collect the start-up of an emulator that cannot be stopped, after the greeting. Each sample had row 0."""
        emulator, program = self.target.emulator, self.target.program
        assert emulator
        printed = emulator.link.take_lines()
        if isinstance(emulator, Simavr):
            return
        self.trace = pins.trace_of(self.target, self.rig.wiring, emulator)
        self.printed, self.rows = printed, [self.rows[0]] * MOST_LINES if self.rows else []
        # A greeting that had to be repeated may have let it start again.
        starts = [k for k, line in enumerate(printed) if line == "".join(lines.header(program))]
        found = judge.results(program, printed[: starts[1]] if starts[1:] else printed)
        self.seen = [judge.Seen(line) for line in found[: 1 if program.low_power else MOST_LINES]]
        if isinstance(emulator, Host) and not (program.networked or program.design.window):
            self.overdue = self.started and not found  # it samples before it first listens

    def check(self, program: Program, nominal: Design, stored: Stored | None, edited: set[str]) -> list[str]:
        """Check the recorded start-up, and return what could not be checked.

        `edited` has those of "sensors" and "radio" that are the user's own code.
        """
        gaps = self._check_output(program, nominal, stored, edited)
        if program.scheduled:
            return gaps
        pins.check_alarm_is_steady(program, self.rig.wiring, self.trace)
        pins.check_power(program, self.trace)
        if self.changes and self.rig.wiring.alarm and not self.held_alarm:
            gaps.append(UNSEEN_ALARM)
        if pins.power_pin(self.target) is not None and self.trace.power is None:
            gaps.append(UNSEEN_POWER)
        return gaps

    def _check_output(self, program: Program, nominal: Design, stored: Stored | None, edited: set[str]) -> list[str]:
        check_header(program, self.printed)
        if stored:
            said = "".join(line for line in self.printed if line.startswith("# calibration"))
            due = stored.announced
            if not said or said.replace(due, ""):  # it may have started more than once
                raise WrongFirmware("record", f"at power-up it said {said!r}, and not {due!r}")
        if program.source == "packets":
            return []
        unknown = set(range(len(nominal.inputs))) - self.rig.driven
        by_hand = "sensors" in edited and any(not each.source for each in nominal.inputs)
        waiting = by_hand or bool(library_inputs(nominal))  # either may wait for a sensor that the emulator lacks
        if self.power_down == 0 and program.period >= 1000 and not waiting:
            raise WrongFirmware("sampling", "it never entered power-down: look at phiq_port_sleep")
        if self.changes:
            if waiting or any(nominal.inputs[k].pin for k in unknown):
                return [UNSEEN_CHANGES]
            if fault := self._mistimed(list(self.changes.seen), program.period):
                raise fault
            self.changes.check(program.design, self.rig, unknown)
            return [UNSEEN_CHANGES] * (len(self.seen) < 2)
        if (window := nominal.window) and program.sink == "alarm":
            samples = [number * window.hop for number in range(len(self.seen))]
            due_lines = stream(
                nominal, np.tile(np.array(self.rows[0], np.int64), (window.length + max(samples, default=0), 1))
            )
            for number, each in enumerate(self.seen if not (unknown or window.trigger) else ()):
                check_line(nominal, each.line, due_lines, number, 0 if self.times else None)
        elif program.sink == "alarm":
            judge.check_mote(program.design, nominal, self.rig, self.rows, self.seen, unknown)
            samples = list(range(len(self.seen)))
        elif "radio" in edited or waiting or any(nominal.inputs[k].pin for k in unknown):
            return [UNTIMED_PACKETS]  # there is no telling what it should send, or where
        else:
            assert nominal.network
            row = [None if k in unknown else code for k, code in enumerate(self.rows[0])]
            periods = (2 * nominal.network.batch + nominal.network.heartbeat) * bool(self.seen)
            rows = [row] * (window.length + periods * window.hop if window else periods)
            due_packets = judge.packets_due(program, rows, self.rig.wiring)
            for (sample, packet), seen in zip(due_packets.items(), self.seen, strict=False):
                judge.check_packet(sample, seen.line, packet)
            samples = list(due_packets)[: len(self.seen)]
        if not (fault := self._mistimed(samples, nominal.period_us / 1000)):
            return []
        if waiting and not self.answering:
            return [f"the period with your read_sensor in the loop. With no sensor to answer it, {fault.text}"]
        raise fault

    def _mistimed(self, samples: Sequence[int], period: float) -> WrongFirmware | None:
        if self.overdue and not self.seen:
            return WrongFirmware("sampling", "it printed nothing after its header: look at whether the loop samples")
        if self.overdue:
            return WrongFirmware("period", f"the period should be {period:,.10g} ms, but the next line was far later")
        if len(self.times) < 2:
            return None
        periods, taken = samples[len(self.times) - 1] - samples[0], self.times[-1] - self.times[0]
        if abs(taken - periods * period) <= PERIOD_SLACK * periods * period + JITTER_MS:
            return None
        printing = 10_000 * len(self.seen[-1].line) / (self.target.board.baud if self.target.board else 1)
        hint = f"; printing a line takes {printing:.1f} ms, so raise period_ms or the baud rate" * (
            2 * printing > period
        )
        return WrongFirmware(
            "period", f"the period should be {period:,.10g} ms, but it is {taken / periods:,.1f} ms{hint}"
        )
