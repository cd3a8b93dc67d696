"""The boot stage: an emulated device from power-up, before any byte is sent to it.

On simavr it runs on its own timer, so this also measures the period, in the chip's cycles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.firmware.sensors.library import library_inputs
from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.transport.store import Stored
from phiq.hil.verify.live import judge, pins
from phiq.hil.verify.live.expected import packets_due, prints_each_sample, window_size
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.low_power import Changes, hold_alarm
from phiq.hil.verify.live.own_clock import OwnClock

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


def _power_down(node: OwnClock, after_ms: float) -> float:
    """Run for `after_ms`, then measure the share of time in power-down over whole periods.

    The span is long enough for the sleep clock to be trimmed, unless the node seldom sleeps.
    """
    period, start = node.program.period, node.now + after_ms
    node.run(after_ms)
    began, down = node.now, node.down
    node.run(start + period * min(math.ceil(LONGEST_MS / period), 200) - began)
    return (node.down - down) / (node.now - began)


@dataclass
class Boot:
    """Records a device's start-up. It is judged after the greeting, which names the design and the calibration."""

    target: Target
    rig: Rig
    rows: Sequence[Row]
    """The codes to give the node: the next row after each line that it prints, and then the last throughout."""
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
        """Run simavr before the greeting, for up to `longest_ms` of the chip's time, and record what it does."""
        emulator, program, board = self.target.emulator, self.target.program, self.target.board
        if not isinstance(emulator, Simavr):
            return
        assert board
        node, in_full = OwnClock(self.target, self.rig), longest_ms == LONGEST_MS
        deep = in_full and program.low_power and not (board.framework or program.scheduled)
        span = ASLEEP_MS if deep and program.sink == "alarm" else longest_ms
        pins.watch_pins(self.target, self.rig.wiring, emulator)
        self._watch_results(node, span)
        if deep and self.started and 2 * program.period <= ASLEEP_MS:
            self.power_down = _power_down(node, 2 * board.listen_ms + program.design.setup.settling_ms)
        if self.changes and self.seen and in_full:
            self.held_alarm = hold_alarm(node, self.rows, board.listen_ms, span)
        self.trace = pins.trace_of(self.target, self.rig.wiring, emulator)
        if program.low_power:  # Opening a real board's port resets it too, so that it hears the greeting.
            emulator.reset()

    def _watch_results(self, node: OwnClock, span: int) -> None:
        program, header = node.program, "".join(lines.header(node.program))
        now = next((began for began, line in node.lines_until(START_UP_MS) if line == header), None)
        self.printed = [line for _, line in node.printed]
        if now is None or program.source == "packets" or program.scheduled:  # the schedule stage watches the last
            return
        if program.low_power and program.sink == "alarm":
            self.changes = Changes()
            self.changes.watch(node, self.rows, int(now) + START_UP_MS, span)
            self.seen, self.times = list(self.changes.seen.values()), list(self.changes.times.values())
            self.overdue = not self.seen
            return
        due, interval, wanted, span = self._pace(now, span)
        while len(self.seen) < wanted and due <= span:
            if not (found := next(node.results_until(min(due + 11 * interval, span) + START_UP_MS), None)):
                self.overdue = True
                return
            self.times.append(found[0])
            self.seen.append(judge.Seen(found[1], self.rig.pins()))
            due = found[0] + interval
            if len(self.seen) < min(wanted, len(self.rows)):
                node.hold(self.rows[len(self.seen)])

    def _pace(self, now: float, span: int) -> tuple[float, int, int, int]:
        """Return when the first result is due, the ms between results, how many to wait for, and until when."""
        design = self.target.program.design
        window, network, period = design.window, design.network, design.decision_ms
        due = now + (window.length * design.period_us / 1000 if window else 0)
        if network:
            interval = period * (network.heartbeat if network.nodes[0].quiet else network.batch)
            due += period * (network.batch - 1)
            if window:  # it hardly sleeps, so its time is slow to emulate
                span = min(span, SAMPLING_MS)
            return due, interval, 0 if window and due + interval > span else 2, span
        if window:
            silent = window.trigger or len(self.rig.driven) < len(design.inputs)
            return due, period, 0 if silent else WINDOWS, span
        return due, period, min(max(min(USUAL_MS, span) // period, 3), len(self.rows), MOST_LINES), span

    def collect(self) -> None:
        """Collect the start-up of an emulator that cannot be stopped, after the greeting. Each sample had row 0."""
        emulator, program = self.target.emulator, self.target.program
        assert emulator
        printed = emulator.link.take_lines()
        if isinstance(emulator, Simavr):
            return
        self.trace = pins.trace_of(self.target, self.rig.wiring, emulator)
        self.printed, self.rows = printed, self.rows[:1]
        # A greeting that had to be repeated may have let it start again.
        starts = [k for k, line in enumerate(printed) if line == "".join(lines.header(program))]
        found = judge.results(program, printed[: starts[1]] if starts[1:] else printed)
        self.seen = [judge.Seen(line) for line in found[: 1 if program.low_power else MOST_LINES]]
        if isinstance(emulator, Host) and prints_each_sample(program):
            self.overdue = self.started and not found  # it samples before it first listens

    def check(self, program: Program, nominal: Design, stored: Stored | None, edited: set[str]) -> list[str]:
        """Check the recorded start-up, and return what could not be checked.

        `edited` has those of "sensors" and "radio" that are the user's own code.
        """
        judge.check_header(program, self.printed)
        if stored:
            said = "".join(line for line in self.printed if line.startswith("# calibration"))
            if not said or said.replace(stored.announced, ""):  # it may have started more than once
                raise WrongFirmware("record", f"at power-up it said {said!r}, and not {stored.announced!r}")
        gaps = self._check_results(program, nominal, edited) if program.source == "sensors" else []
        if program.scheduled:
            return gaps
        pins.check_alarm_is_steady(program, self.rig.wiring, self.trace)
        pins.check_power(program, self.trace)
        if self.changes and self.rig.wiring.alarm and not self.held_alarm:
            gaps.append(UNSEEN_ALARM)
        if pins.power_pin(self.target) is not None and self.trace.power is None:
            gaps.append(UNSEEN_POWER)
        return gaps

    def _check_results(self, program: Program, nominal: Design, edited: set[str]) -> list[str]:
        unknown = set(range(len(nominal.inputs))) - self.rig.driven
        by_hand = "sensors" in edited and any(not each.source for each in nominal.inputs)
        waiting = by_hand or bool(library_inputs(nominal))  # either may wait for a sensor that the emulator lacks
        unpredictable = waiting or any(nominal.inputs[k].pin for k in unknown)
        if self.power_down == 0 and program.period >= 1000 and not waiting:
            raise WrongFirmware("sampling", "it never entered power-down: look at phiq_port_sleep")
        if self.changes:
            return [UNSEEN_CHANGES] if unpredictable else self._check_changes(self.changes, program, unknown)
        if program.sink == "alarm":
            samples = self._check_lines(program.design, nominal, unknown)
        elif "radio" in edited or unpredictable:
            return [UNTIMED_PACKETS]
        else:
            samples = self._check_packets(program, unknown)
        if not (fault := self._mistimed(samples, nominal.period_us / 1000)):
            return []
        if waiting and not self.answering:
            return [f"the period with your read_sensor in the loop. With no sensor to answer it, {fault.text}"]
        raise fault

    def _check_changes(self, changes: Changes, program: Program, unknown: set[int]) -> list[str]:
        if fault := self._mistimed(list(changes.seen), program.period):
            raise fault
        changes.check(program.design, self.rig, unknown)
        return [UNSEEN_CHANGES] if len(self.seen) < 2 else []

    def _check_lines(self, design: Design, nominal: Design, unknown: set[int]) -> list[int]:
        """Check the lines of a node that drives an alarm, and return the sample at which each was due."""
        length, hop = window_size(design)
        samples = [length - 1 + number * hop for number in range(len(self.seen))]
        rows = [*self.rows, *[self.rows[-1]] * (length + hop * len(samples))]
        if not (design.window and design.window.trigger):  # steady inputs do not say when a trigger fires
            seen, missed = dict(zip(samples, self.seen, strict=True)), 0 if self.times else None
            judge.check_mote(design, nominal, self.rig, rows, seen, unknown=unknown, missed=missed)
        return samples

    def _check_packets(self, program: Program, unknown: set[int]) -> list[int]:
        """Check the packets of a network's node, and return the sample at which each was due."""
        network, (length, hop) = program.design.network, window_size(program.design)
        assert network
        if not self.seen:
            return []
        row = [None if k in unknown else code for k, code in enumerate(self.rows[0])]
        due = packets_due(program, [row] * (length + (2 * network.batch + network.heartbeat) * hop), self.rig.wiring)
        for (sample, packet), seen in zip(due.items(), self.seen, strict=False):
            judge.check_packet(sample, seen.line or "", packet)
        return list(due)[: len(self.seen)]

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
        printing = 10_000 * len(self.seen[-1].line or "") / (self.target.board.baud if self.target.board else 1)
        hint = ""
        if 2 * printing > period:
            hint = f"; printing a line takes {printing:.1f} ms, so raise period_ms or the baud rate"
        return WrongFirmware(
            "period", f"the period should be {period:,.10g} ms, but it is {taken / periods:,.1f} ms{hint}"
        )
