"""The schedule stage: a low-power node with a window, left alone on simavr to sleep and to wake."""

import logging
import math
from itertools import pairwise

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.formats import lines
from phiq.core.model.wake import Wake, still_samples
from phiq.core.reference.schedule import moves
from phiq.core.reference.windowing import Stream, stream
from phiq.core.words import duration
from phiq.firmware.sensors.motion import LOOK_MS, registers_asleep, waking_ms
from phiq.hil.targets.rig import rig_for
from phiq.hil.targets.target import Target
from phiq.hil.verify.live import judge, pins
from phiq.hil.verify.live.boot import ASLEEP_MS, JITTER_MS, LONGEST_MS, PERIOD_SLACK, START_UP_MS
from phiq.hil.verify.live.expected import Due, estimate_of
from phiq.hil.verify.live.findings import Findings, WrongFirmware
from phiq.hil.verify.live.own_clock import OwnClock
from phiq.hil.verify.live.windows import live_wave

logger = logging.getLogger(__name__)

LONGEST_WINDOW_MS = 12_000
FALLING_ASLEEP_MS = 10  # from its last line to its chips' sleep, besides the time that one takes to settle
TRIM_MS = 25  # a node that is timing its watchdog does not wake for this long
LEAST_DOWN, SLEEP_OVERHEAD_MS = 0.95, 60  # the power-down due is this share of idle time, less this overhead
UNSEEN = "its schedule: when it wakes, that it and its chips sleep between, and its pins meanwhile"
REAL_MOTION = "whether a real chip wakes it at that threshold; the emulated one is made from the same description"


def check_schedule(target: Target, seed: int, findings: Findings) -> None:
    """Run the schedule stage, or note why it cannot run. Call it while nothing else has the target open."""
    rig, design, board = rig_for(target), target.program.design, target.board
    assert design.window
    if target.port or not board or board.emulator != "simavr":
        reason = "That is watched only on an emulated AVR"
    elif len(rig.driven) < len(design.inputs):
        reason = "Not every input can be driven from outside"
    elif design.window.length * design.period_us > 1000 * LONGEST_WINDOW_MS:
        reason = "Its window is too long to emulate"
    elif (design.setup.every_ms or 0) > (LONGEST_MS / 2 if board.framework else ASLEEP_MS):
        reason = "Its sleep is too long to emulate"
    else:
        logger.info(f"Leaving {target.name} to sleep and wake")
        with findings.stage("schedule"), target.open(adc={}):
            stage = _Motion(target, seed) if design.setup.wake else _Bursts(target, seed)
            findings.power_down = stage.check()
            findings.gaps += stage.gaps
        return
    findings.gaps.append(f"{UNSEEN}. {reason}")


class _Stage:
    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.design, self.gaps = target, target.program.design, list[str]()
        self.node = OwnClock(target, rig := rig_for(target))
        assert self.design.window and target.board
        self.wiring, self.length = rig.wiring, self.design.window.length
        self.deep, self.listen_ms = not target.board.framework, 3 * target.board.listen_ms
        self.window_ms, self.waking_ms = self.length * self.design.period_us / 1000, waking_ms(self.design)
        wave = live_wave(self.design, self.wiring, None, seed)
        self.windows = np.split(wave[: len(wave) // self.length * self.length], len(wave) // self.length)
        self.raises = self.design.setup.alarms(self.design.labels)
        self._was_alarmed = False
        pins.watch_pins(target, self.wiring, self.node.emulator)

    def check_line(self, text: str, due: Stream, number: int) -> int:
        """Check the line of window `number`, counting from 0, and return its decision."""
        line, place = judge.parse_line(self.design, text), f"in window {number + 1:,}"
        judge.check_features(self.design, line, due.values[number].tolist(), place)
        judge.check_missed(line, 0, place)
        judge.check_decision(line, decision := int(due.answers.decision[number]), place)
        judge.check_estimate(self.design, line, estimate_of(due.answers[number : number + 1]), place)
        return decision

    def check_pins(self, due: Due, when: str) -> None:
        judge.check_pins(self.design, self.wiring, due, self.node.rig.pins(), when)

    def check_decided(self, decision: int, when: str) -> None:
        self.check_pins(Due(decision, self.raises[decision]), when)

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
        if self.wiring.pin is not None and node.emulator.changes(self.wiring.pin)[-1].ms > began:
            raise WrongFirmware("alarm pin", f"{when} pin {self.wiring.alarm} did not keep its level during sleep")
        due = min(ms, began + ms - self.listen_ms)
        if self.deep and node.down - down < LEAST_DOWN * due - SLEEP_OVERHEAD_MS:
            spent = f"spent only {node.down - down:,.0f} of {ms:,.0f} ms in power-down"
            raise WrongFirmware("sleep", f"{when} it {spent}: look at phiq_port_sleep")
        return (node.down - down) / max(node.now - began, 1)

    def check_faults(self, within_ms: float, input: int, what: str) -> None:
        if not self.node.wait_for(lines.FAULT, within_ms):
            raise WrongFirmware("fault", f"when {what}, the node reported no fault within {duration(within_ms)}")
        self.check_pins(Due(None, self.design.setup.fault_alarms or self._was_alarmed, input), f"when {what}")


class _Bursts(_Stage):
    def check(self) -> float | None:
        node, every = self.node, self.design.setup.every_ms or 0
        count = max(len(self.windows), math.ceil(self.listen_ms / every) + 2)
        count = count if self.deep else min(count, LONGEST_MS // every + 1)
        played, marks = list[Ints](), list[tuple[float, float]]()
        for number in range(count):
            played.append(node.play(self.windows[number % len(self.windows)]))
            if not (found := node.window(every * (1 + PERIOD_SLACK) + START_UP_MS)):
                raise WrongFirmware("period", f"it should take a window every {duration(every)}, but took no more")
            marks.append((found[0], node.down))
            self._check_time([began for began, _ in marks], every)
            decision = self.check_line(found[1], stream(self.design, np.vstack(played)), number)
            node.run(FALLING_ASLEEP_MS)
            self.check_decided(decision, when := f"after burst {number + 1}")
            self.check_chips_sleep()
            spare = every * (1 - PERIOD_SLACK) - self.waking_ms - self.window_ms - (node.now - found[0]) - JITTER_MS
            self.check_sleeps(max(spare, 0), when)
            self._was_alarmed = self.raises[decision]
        pins.check_power(self.target.program, pins.trace_of(self.target, self.wiring, node.emulator))
        if self.wiring.chips and self.deep:
            self._check_unplugged(every)
        (began, down), (ended, later) = marks[-2:]
        return (later - down) / (ended - began) if self.deep else None

    def _check_time(self, times: list[float], every: int) -> None:
        for before, after in list(pairwise(times))[-1:]:
            if abs(after - before - every) > PERIOD_SLACK * every + JITTER_MS:
                raise WrongFirmware(
                    "period", f"it should take a window every {every:,} ms, but two were {after - before:,.0f} ms apart"
                )

    def _check_unplugged(self, every: int) -> None:
        node, wired = self.node, self.wiring.chips[0]
        node.bus.unplugged.add(wired.address)
        self.check_faults(every * (1 + PERIOD_SLACK), min(wired.inputs), what := f"{wired.title} was unplugged")
        node.run(2 * self.window_ms * (1 + PERIOD_SLACK) + JITTER_MS + FALLING_ASLEEP_MS)
        self.check_sleeps(max(every / 2 - self.waking_ms - 2 * self.window_ms, 0), f"once {what},")
        node.bus.chips[wired.address].reset()
        node.bus.unplugged.clear()
        if not node.window(2 * every + START_UP_MS):
            raise WrongFirmware("fault", f"after {what} and then worked again, the node took no window")


class _Motion(_Stage):
    def check(self) -> float:
        node, wake, detector = self.node, self.design.setup.wake, self.node.bus.detector
        assert wake and detector
        self.wake, self.detector = wake, detector
        self.wired = next(each for each in self.wiring.chips if each.name == wake.sensor)
        self.burst_ms = 1.3 * self.window_ms + 2 * self.waking_ms + 500
        node.play(self._still(wake))
        self._check_falls_asleep(START_UP_MS + self.burst_ms, "after power-up")
        self._move(wake.steps - 0.5)
        node.run(max(self.listen_ms - node.now, 0))
        share = self.check_sleeps(2.5 * LOOK_MS, "with less motion than its threshold,")
        self._check_wakes()
        self._check_failures()
        self.gaps.append(REAL_MOTION)
        return share

    def _still(self, wake: Wake) -> Ints:
        """Return one still window, and then the most motion at which the node must still fall asleep."""
        rows = np.tile([sum(ends) // 2 for ends in self.wiring.ranges], (self.length + still_samples(self.length), 1))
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
        self.check_decided(0, f"{when}, asleep")

    def _moving_wave(self) -> Ints:
        """Return windows that each keep the node awake, up to the first that raises the alarm."""
        for window in self.windows:
            if not moves(self.wake, window[: still_samples(self.length), : len(self.wake.axes)]):
                window[1, 0] = window[0, 0] + (self.wake.threshold + 1) * (1 if window[0, 0] < 0 else -1)
        wave = np.clip(np.vstack(self.windows), *np.transpose(self.wiring.ranges))
        alarms = np.flatnonzero(np.array(self.raises)[stream(self.design, wave).answers.decision][1:])
        return np.asarray(wave[: (2 + alarms[0]) * self.length if len(alarms) else None])

    def _check_wakes(self) -> None:
        node, wave = self.node, self._moving_wave()
        due = stream(self.design, node.play(np.vstack([wave, self._still(self.wake)[self.length :]])))
        self._move(self.wake.steps + 0.5)
        moved, expected = node.now, self.waking_ms + self.window_ms - self.design.period_us / 1000
        for number, decision in enumerate(due.answers.decision.tolist()):
            if not (found := node.window(self.burst_ms)):
                raise self._missing_window(number)
            slack = PERIOD_SLACK * expected + JITTER_MS
            if not number and not -slack <= found[0] - moved - expected <= slack + TRIM_MS:
                late = f"should end {expected:,.0f} ms after the interrupt, but ended after {found[0] - moved:,.0f}"
                raise WrongFirmware("period", f"its first window {late}")
            self.check_line(found[1], due, number)
            if still_samples(self.length) * self.design.period_us > 1000 * (node.now - found[0] + 1):
                self.check_decided(decision, f"after window {number + 1} of motion")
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
        self.detector.chip.reset()
        node.bus.unplugged.clear()
        self._check_falls_asleep(within + self.burst_ms, f"after {title} was plugged in again,")

        for level, what in ((True, "the interrupt wire was missing"), (False, "the interrupt wire was shorted")):
            self.detector.wire = level
            self._move(2 * self.wake.steps if level else 0)
            self.check_faults(within, 0, what)
            self.check_sleeps(LOOK_MS / 4, f"once {what},")
            self.detector.wire = None
            self._move(2 * self.wake.steps)
            self._check_falls_asleep(within + self.burst_ms, f"after {what} and then worked again,")
