"""The schedule stage: a low-power node with a window, left alone on simavr to sleep and to wake."""

import logging
import math

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.wake import Wake, still_samples
from phiq.core.reference.schedule import moves
from phiq.core.reference.windowing import Stream, stream
from phiq.core.words import duration
from phiq.firmware.sensors.motion import LOOK_MS, registers_asleep, waking_ms
from phiq.hil.targets.emulator import changes
from phiq.hil.targets.rig import rig_for
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import Due, Forecast
from phiq.hil.verify.live.findings import NoVerdict, WrongFirmware
from phiq.hil.verify.live.own_clock import PERIOD_SLACK, OwnClock, slack_ms
from phiq.hil.verify.live.pins import PinTrace, watch_pins
from phiq.hil.verify.live.start_up import ASLEEP_MS, LONGEST_MS, START_UP_MS
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.live.windows import live_wave

logger = logging.getLogger(__name__)

LONGEST_WINDOW_MS = 12_000
FALLING_ASLEEP_MS = 10  # from its last line to its chips' sleep, besides the time that one takes to settle
TRIM_MS = 25  # a node that is timing its watchdog does not wake for this long
LEAST_DOWN, SLEEP_OVERHEAD_MS = 0.95, 60  # the power-down due is this share of idle time, less this overhead
UNSEEN = "its schedule: when it wakes, that it and its chips sleep between, and its pins meanwhile"
REAL_MOTION = "whether a real chip wakes it at that threshold; the emulated one is made from the same description"


def check_schedule(subject: Subject) -> None:
    target, design, board, findings = subject.target, subject.nominal, subject.target.board, subject.findings
    if not subject.program.scheduled:
        return
    with findings.stage("schedule"):
        if target.port or not board or board.emulator != "simavr":
            raise NoVerdict(f"{UNSEEN}. That is watched only on an emulated AVR")
        if len(rig_for(target).driven) < len(design.inputs):
            raise NoVerdict(f"{UNSEEN}. Not every input can be driven from outside")
        if design.span * design.period_us > 1000 * LONGEST_WINDOW_MS:
            raise NoVerdict(f"{UNSEEN}. Its window is too long to emulate")
        if (design.setup.every_ms or 0) > (LONGEST_MS / 2 if board.framework else ASLEEP_MS):
            raise NoVerdict(f"{UNSEEN}. Its sleep is too long to emulate")
        logger.info(f"Leaving {target.name} to sleep and wake")
        with target.open(adc={}):
            findings.power_down = (_Motion if design.setup.wake else _Bursts)(subject).check()
        if design.setup.wake:
            findings.gaps.append(REAL_MOTION)


class _Stage:
    def __init__(self, subject: Subject) -> None:
        self.target, self.design, board = subject.target, subject.nominal, subject.target.board
        assert board
        self.node = OwnClock(self.target, rig := rig_for(self.target))
        self.wiring, self.length = rig.wiring, self.design.span
        self.deep, self.listen_ms = not board.framework, 3 * board.listen_ms
        self.window_ms, self.waking_ms = self.length * self.design.period_us / 1000, waking_ms(self.design)
        wave = live_wave(self.design, self.wiring, None, subject.stimulus.seed)
        self.windows = np.split(wave[: len(wave) // self.length * self.length], len(wave) // self.length)
        watch_pins(self.target, self.wiring, self.node.emulator)

    def check_line(self, text: str, played: Stream, number: int) -> Due:
        """Check the line of window `number`, counting from 0, and return what the pins should then show."""
        line, when = judge.parse_line(self.design, text), f"in window {number + 1:,}"
        answer = played.answers[number : number + 1]
        due = Forecast.of_window(self.design, played.values[number].tolist(), answer, int(answer.decision[0]))
        judge.check_missed(line, 0, when)
        judge.check_line(self.design, line, due, when)
        return due.due

    def check_pins(self, due: Due, when: str) -> None:
        judge.check_pins(self.design, self.wiring, due, self.node.rig.pins(), when)

    def check_chips_sleep(self) -> None:
        wake = self.design.setup.wake
        for wired in self.wiring.chips if not self.design.setup.power_pin else ():
            held, mode = self.node.bus.chips[wired.address].registers, wired.chip.motion
            for at, value in registers_asleep(wired, wake).items():
                if (found := held.get(at, 0)) == value:
                    continue
                wrong = f"register 0x{at:02X} is 0x{found:02X}, not 0x{value:02X}"
                if wake and wake.sensor == wired.name and mode and at == mode.threshold_at:
                    raise WrongFirmware("threshold", f"{wired.title} has the wrong threshold for motion: {wrong}")
                due = "in its motion mode" if wake and wake.sensor == wired.name else "powered down"
                raise WrongFirmware("sleep", f"while the node sleeps, {wired.title} is not {due}: {wrong}")

    def check_sleeps(self, ms: float, when: str) -> float:
        """Check that for `ms` the node prints and reads nothing, and keeps its pins. Returns its power-down share."""
        node, chips = self.node, self.node.bus.chips.values()
        began, down, counts = node.now, node.down, [chip.count for chip in chips]
        if (printed := node.run(ms)) or counts != [chip.count for chip in chips]:
            did = f"printed {printed[0]!r}" if printed else "went on sampling"
            raise WrongFirmware("sleep", f"{when} it should sleep for {duration(ms)}, but it {did}")
        alarm = self.wiring.alarm
        if alarm and alarm.pin and changes(node.emulator.events(), int(alarm.pin))[-1].ms > began:
            raise WrongFirmware("alarm pin", f"{when} pin {alarm.name} did not keep its level during sleep")
        due = min(ms, began + ms - self.listen_ms)
        if self.deep and node.down - down < LEAST_DOWN * due - SLEEP_OVERHEAD_MS:
            spent = f"spent only {node.down - down:,.0f} of {ms:,.0f} ms in power-down"
            raise WrongFirmware("sleep", f"{when} it {spent}: look at phiq_port_sleep")
        return (node.down - down) / max(node.now - began, 1)

    def check_faults(self, within_ms: float, input: int, what: str, alarmed: bool = False) -> None:
        if not self.node.wait_for(lines.FAULT, within_ms):
            raise WrongFirmware("fault", f"when {what}, the node reported no fault within {duration(within_ms)}")
        self.check_pins(Due(None, self.design.setup.fault_alarms or alarmed, input), f"when {what}")


class _Bursts(_Stage):
    def check(self) -> float | None:
        node, every = self.node, self.design.setup.every_ms or 0
        count = max(len(self.windows), math.ceil(self.listen_ms / every) + 2)
        count = count if self.deep else min(count, LONGEST_MS // every + 1)
        played, marks, should = list[Ints](), list[tuple[float, float]](), f"it should take a window every {every:,} ms"
        for number in range(count):
            played.append(node.play(self.windows[number % len(self.windows)]))
            if not (found := node.window(every + slack_ms(every) + START_UP_MS)):
                raise WrongFirmware("period", f"{should}, but took no more")
            if marks and abs((apart := found[0] - marks[-1][0]) - every) > slack_ms(every):
                raise WrongFirmware("period", f"{should}, but two were {apart:,.0f} ms apart")
            marks.append((found[0], node.down))
            due = self.check_line(found[1], stream(self.design, np.vstack(played)), number)
            node.run(FALLING_ASLEEP_MS)
            self.check_pins(due, when := f"after burst {number + 1}")
            self.check_chips_sleep()
            spare = every - slack_ms(every) - self.waking_ms - self.window_ms - (node.now - found[0])
            self.check_sleeps(max(spare, 0), when)
        PinTrace(self.target, self.wiring).check_power()
        if self.wiring.chips and self.deep:
            self._check_unplugged(every, due.alarm)
        (began, down), (ended, later) = marks[-2:]
        return (later - down) / (ended - began) if self.deep else None

    def _check_unplugged(self, every: int, alarmed: bool) -> None:
        node, wired = self.node, self.wiring.chips[0]
        node.bus.unplugged.add(wired.address)
        self.check_faults(
            every * (1 + PERIOD_SLACK), min(wired.inputs), what := f"{wired.title} was unplugged", alarmed
        )
        node.run(2 * self.window_ms + slack_ms(2 * self.window_ms) + FALLING_ASLEEP_MS)
        self.check_sleeps(max(every / 2 - self.waking_ms - 2 * self.window_ms, 0), f"once {what},")
        node.bus.plug_in(wired.address)
        if not node.window(2 * every + START_UP_MS):
            raise WrongFirmware("fault", f"after {what} and then worked again, the node took no window")


class _Motion(_Stage):
    def check(self) -> float:
        node, wake, detector = self.node, self.design.setup.wake, self.node.bus.detector
        assert wake and detector
        self.wake, self.detector = wake, detector
        self.wired = next(each for each in self.wiring.chips if each.name == wake.sensor)
        self.raises = self.design.setup.alarms(self.design.labels)
        self.burst_ms = 1.3 * self.window_ms + 2 * self.waking_ms + 500
        node.play(self._still(wake))
        self._check_falls_asleep(START_UP_MS + self.burst_ms, "after power-up")
        self._move(wake.steps - 0.5)
        node.run(max(self.listen_ms - node.now, 0))
        share = self.check_sleeps(2.5 * LOOK_MS, "with less motion than its threshold,")
        self._check_wakes()
        self._check_failures()
        return share

    def _still(self, wake: Wake) -> Ints:
        """Return one still window, and then the most motion at which the node must still fall asleep."""
        rows = np.tile(self.wiring.middles, (self.length + still_samples(self.length), 1))
        rows[self.length + 1, 0] = min(rows[0, 0] + wake.threshold, self.wiring.ranges[0][1])
        return rows

    def _move(self, steps: float) -> None:
        self.detector.chip.readings[self.wired.inputs[0]] += steps * self.detector.mode.step
        self.node.sense()

    def _check_falls_asleep(self, within_ms: float, when: str) -> None:
        if not self.node.wait_for(lines.ASLEEP, within_ms):
            raise WrongFirmware("sleep", f"{when} nothing moved, but the node did not go to sleep")
        self.node.run(FALLING_ASLEEP_MS + self.detector.mode.settle_ms)
        self.check_chips_sleep()
        if self.detector.latched:
            raise WrongFirmware("interrupt", f"{when} the interrupt of {self.wired.title} was never released")
        self.check_pins(Due(0, self.raises[0]), f"{when}, asleep")

    def _moving_wave(self) -> Ints:
        """Return windows that each keep the node awake, up to the first that raises the alarm."""
        for window in self.windows:
            if not moves(self.wake, window[: still_samples(self.length), : len(self.wake.axes)]):
                window[1, 0] = window[0, 0] + (self.wake.threshold + 1) * (1 if window[0, 0] < 0 else -1)
        wave = self.wiring.clip(np.vstack(self.windows))
        alarms = np.flatnonzero(np.array(self.raises)[stream(self.design, wave).answers.decision][1:])
        return np.asarray(wave[: (2 + alarms[0]) * self.length if len(alarms) else None])

    def _check_wakes(self) -> None:
        node, wave = self.node, self._moving_wave()
        played = stream(self.design, node.play(np.vstack([wave, self._still(self.wake)[self.length :]])))
        self._move(self.wake.steps + 0.5)
        moved, expected = node.now, self.waking_ms + self.window_ms - self.design.period_us / 1000
        for number in range(len(played.ends)):
            if not (found := node.window(self.burst_ms)):
                raise self._missing_window(number)
            slack = slack_ms(expected)
            if not number and not -slack <= found[0] - moved - expected <= slack + TRIM_MS:
                late = f"should end {expected:,.0f} ms after the interrupt, but ended after {found[0] - moved:,.0f}"
                raise WrongFirmware("period", f"its first window {late}")
            due = self.check_line(found[1], played, number)
            if still_samples(self.length) * self.design.period_us > 1000 * (node.now - found[0] + 1):
                self.check_pins(due, f"after window {number + 1} of motion")
        self._check_falls_asleep(0.5 * self.window_ms + 100, "after the motion,")
        self.check_sleeps(LOOK_MS, "after the motion,")

    def _missing_window(self, windows: int) -> WrongFirmware:
        if windows:
            return WrongFirmware("sleep", f"the motion went on, but the node stopped after window {windows}")
        if not self.detector.latched and any(line == lines.NO_INTERRUPT for _, line in self.node.printed):
            return WrongFirmware("interrupt", f"{self.wired.title} found motion, but the node took that for a fault")
        if any(line == lines.NO_INTERRUPT for _, line in self.node.printed):
            return WrongFirmware("interrupt", f"the node never released the interrupt of {self.wired.title}")
        return WrongFirmware("interrupt", f"{self.wired.title} pulled its interrupt low, but the node did not wake")

    def _check_failures(self) -> None:
        node, title, within = self.node, self.wired.title, LOOK_MS + TRIM_MS
        self.detector.chip.reset()
        self.check_faults(within, 0, f"{title} reset itself while the node slept")
        self._check_falls_asleep(self.burst_ms, f"after {title} reset itself,")

        node.bus.unplugged.add(self.wired.address)
        self.check_faults(within, 0, f"{title} was unplugged while the node slept")
        node.run(2 * self.window_ms * (1 + PERIOD_SLACK) + self.waking_ms + 100)
        self.check_sleeps(LOOK_MS / 4, f"once {title} was unplugged,")
        node.bus.plug_in(self.wired.address)
        self._check_falls_asleep(within + self.burst_ms, f"after {title} was plugged in again,")

        for level, what in ((True, "the interrupt wire was missing"), (False, "the interrupt wire was shorted")):
            self.detector.wire = level
            self._move(2 * self.wake.steps if level else 0)
            self.check_faults(within, 0, what)
            self.check_sleeps(LOOK_MS / 4, f"once {what},")
            self.detector.wire = None
            self._move(2 * self.wake.steps)
            self._check_falls_asleep(within + self.burst_ms, f"after {what} and then worked again,")
