"""Records an emulated device from power-up, before any byte is sent to it. On simavr it runs on its own timer."""

import math
from collections.abc import Sequence

from phiq.core.formats import lines
from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.targets.rig import Rig, Row
from phiq.hil.targets.target import Target
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import prints_each_sample
from phiq.hil.verify.live.own_clock import OwnClock
from phiq.hil.verify.live.pins import PinTrace, watch_pins
from phiq.hil.verify.live.rows import most_alarming

START_UP_MS = 5000
USUAL_MS, LONGEST_MS = 24_000, 130_000  # in the chip's own time
SAMPLING_MS = 10_000
ASLEEP_MS = 3_600_000  # time in power-down costs the emulator little
MOST_LINES, WINDOWS = 40, 4
MOST_CHANGES = 12  # few enough samples that a period within its slack never drifts by half a period
MOST_TO_ALARM = 200  # samples
ASLEEP_WITH_ALARM_MS = 65_000  # over two of the longest sleeps
SHORTEST_PERIOD_MS = 20  # below this, there is no time to set the inputs between one line and the next sample


class StartUp:
    """A record that is judged after the greeting, since that names the design and the calibration."""

    trace: PinTrace

    def __init__(self, target: Target, rig: Rig, rows: Sequence[Row]) -> None:
        """The node is given the next of `rows` after each result, and then the last throughout."""
        self.target, self.rig, self._header = target, rig, "".join(lines.header(target.program))
        # A chip that is not read in every sample keeps its first readings.
        self.rows = [[rows[0][k] if k in rig.slow else code for k, code in enumerate(row)] for row in rows]
        for k in rig.driven - rig.wiring.adc.keys():
            rig.set(k, rows[0][k] or 0)
        self.first_codes = {input: rows[0][k] or 0 for k, input in rig.wiring.adc.items() if k in rig.driven}
        self.printed: list[str] = []
        self.seen: dict[int, judge.Seen] = {}
        """The results, by the sample at which a node that drives an alarm would print them."""
        self.overdue = False
        self.by_clock: Sequence[Row] = ()
        """The rows that were set one a period, for a low-power mote, which prints only changes."""
        self.power_down: float | None = None
        """The share of its time that a low-power node spends in power-down, once it has stopped listening."""
        self.held_alarm = False
        """Whether a low-power mote was seen to sleep with its alarm on."""

    @property
    def started(self) -> bool:
        return self._header in self.printed

    @property
    def times(self) -> list[float]:
        return [each.ms for each in self.seen.values() if each.ms is not None]

    def watch(self, longest_ms: int) -> None:
        """Run simavr before the greeting, for up to `longest_ms` of the chip's time, and record what it does."""
        emulator, program, board = self.target.emulator, self.target.program, self.target.board
        if not (board and isinstance(emulator, Simavr)):
            return
        node, in_full = OwnClock(self.target, self.rig), longest_ms == LONGEST_MS
        deep = in_full and program.low_power and not (board.framework or program.scheduled)
        span = ASLEEP_MS if deep and program.sink == "alarm" else longest_ms
        watch_pins(self.target, self.rig.wiring, emulator)
        now = next((began for began, line in node.lines_until(START_UP_MS) if line == self._header), None)
        self.printed = [line for _, line in node.printed]
        if now is not None and program.source == "sensors" and not program.scheduled:  # the schedule stage watches that
            watch = self._watch_changes if program.low_power and program.sink == "alarm" else self._watch_results
            watch(node, now, span)
        if deep and self.started and 2 * program.period <= ASLEEP_MS:
            self.power_down = _power_down(node, 2 * board.listen_ms + program.design.setup.settling_ms)
        if self.by_clock and self.seen and in_full:
            self.held_alarm = _hold_alarm(node, self.rows, board.listen_ms, span)
        self.trace = PinTrace(self.target, self.rig.wiring)
        if program.low_power:  # Opening a real board's port resets it too, so that it hears the greeting.
            emulator.reset()

    def _watch_changes(self, node: OwnClock, now: float, span: int) -> None:
        period = node.program.period
        self.by_clock = self.rows[: min(span // period + 1, MOST_CHANGES) if period >= SHORTEST_PERIOD_MS else 1]
        node.hold(self.rows[0])
        if not (first := next(node.results_until(now + START_UP_MS), None)):
            self.overdue = True
            return
        self.seen[0] = judge.Seen(first[1], self.rig.pins(), ms=first[0])
        for sample, row in enumerate(self.by_clock if len(self.by_clock) > 1 else ()):
            node.hold(row)
            for began, line in node.results_until(first[0] + (sample + 0.5) * period):
                self.seen[sample] = judge.Seen(line, self.rig.pins(), ms=began)

    def _watch_results(self, node: OwnClock, now: float, span: int) -> None:
        due, interval, wanted, span = self._pace(now, span)
        while len(self.seen) < wanted and due <= span:
            if not (found := next(node.results_until(min(due + 11 * interval, span) + START_UP_MS), None)):
                self.overdue = True
                return
            self._add(judge.Seen(found[1], self.rig.pins(), ms=found[0]))
            due = found[0] + interval
            if len(self.seen) < min(wanted, len(self.rows)):
                node.hold(self.rows[len(self.seen)])

    def _pace(self, now: float, span: int) -> tuple[float, int, int, int]:
        """Return when the first result is due, the ms between results, how many to wait for, and until when."""
        design = self.target.program.design
        window, network, period = design.window, design.network, design.decision_ms
        due = now + (design.span * design.period_us / 1000 if window else 0)
        if network:
            interval = period * (network.heartbeat if network.nodes[0].quiet else network.batch)
            due += period * (network.batch - 1)
            if window:  # it hardly sleeps, so its time is slow to emulate
                span = min(span, SAMPLING_MS)
            return due, interval, 0 if window and due + interval > span else 2, span
        if window:
            silent = design.trigger or len(self.rig.driven) < len(design.inputs)
            return due, period, 0 if silent else WINDOWS, span
        return due, period, min(max(min(USUAL_MS, span) // period, 3), len(self.rows), MOST_LINES), span

    def _add(self, result: judge.Seen) -> None:
        design = self.target.program.design
        self.seen[design.span - 1 + len(self.seen) * design.hop] = result

    def collect(self) -> None:
        """Collect the start-up of an emulator that cannot be stopped, after the greeting. Each sample had row 0."""
        emulator, program = self.target.emulator, self.target.program
        assert emulator
        printed = emulator.link.take_lines()
        if isinstance(emulator, Simavr):
            return
        self.trace, self.printed, self.rows = PinTrace(self.target, self.rig.wiring), printed, self.rows[:1]
        # A greeting that had to be repeated may have let it start again.
        starts = [k for k, line in enumerate(printed) if line == self._header]
        found = judge.results(program, printed[: starts[1]] if starts[1:] else printed)
        for line in found[: 1 if program.low_power else MOST_LINES]:
            self._add(judge.Seen(line))
        if isinstance(emulator, Host) and prints_each_sample(program):
            self.overdue = self.started and not found  # it samples before it first listens


def _power_down(node: OwnClock, after_ms: float) -> float:
    """Run for `after_ms`, then measure the share of time in power-down over whole periods.

    The span is long enough for the sleep clock to be trimmed, unless the node seldom sleeps.
    """
    period, start = node.program.period, node.now + after_ms
    node.run(after_ms)
    began, down = node.now, node.down
    node.run(start + period * min(math.ceil(LONGEST_MS / period), 200) - began)
    return (node.down - down) / (node.now - began)


def _hold_alarm(node: OwnClock, rows: Sequence[Row], listen_ms: int, span: int) -> bool:
    """Raise the alarm within `span` ms, and leave the node to sleep with it on. Returns whether that could be done."""
    design, period, rig = node.program.design, node.program.period, node.rig
    alarm = rig.wiring.alarm
    if len(rig.driven) < len(design.inputs) or not (alarm and alarm.pin):
        return False
    node.hold(most_alarming(design, rows))
    printed = node.lines_until(node.now + min((MOST_TO_ALARM + 1) * period, span))
    while rig.pins().alarm == alarm.low:
        if next(printed, None) is None:
            return False
    node.run(max(2 * listen_ms - node.now, 0) + min(max(3 * period, 200), ASLEEP_WITH_ALARM_MS))
    return True
