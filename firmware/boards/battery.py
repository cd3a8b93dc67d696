"""An estimate of a device's mean current and battery life. Nothing here was measured on a board."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.setup import DAY_MS, Battery
from phiq.core.words import key
from phiq.firmware.boards.table import Board
from phiq.firmware.sensors.motion import waking_ms
from phiq.firmware.sensors.wired import WiredChip, wired_chips

CONVERSION_MS, READ_SENSOR_MS, LOOP_MS = 0.25, 1.0, 0.2
BYTES_A_CODE = 5
# A deep sleep is made of timer steps. These are the longest, the shortest, and the crystal's start-up after each.
STEP_MS, LEAST_STEP_MS, WAKING_MS = 8000, 16, 1
TRIM_EVERY_MS = 60_000  # the sleep's clock is timed against the crystal, for one shortest step


@dataclass(frozen=True)
class Estimate:
    parts_ma: dict[str, float]
    """The mean current of each part of the device, by its name."""
    awake: float
    """The share of the time that the chip is not in its deepest sleep."""
    capacity_mah: float
    left_out: tuple[str, ...]
    """The parts whose current is not known, and so is not counted."""
    moving: float | None = None
    """The share of the time that motion keeps the node awake, as in its log, if it wakes on motion."""
    still_life_ms: float | None = None
    """The battery life of such a node if nothing ever moves it."""

    @property
    def mean_ma(self) -> float:
        return sum(self.parts_ma.values())

    @property
    def life_ms(self) -> float:
        return self.capacity_mah / self.mean_ma * 3_600_000


class _DutyCycle(NamedTuple):
    """The shares of the time that a node spends in each state."""

    busy: float
    waiting: float
    """The share in which the chip only idles, because the wait is too short for a deep sleep."""
    sensing: float
    """The share in which the sensors are on, if the node switches them."""


def estimate(program: Program, board: Board, airtime_seconds: float = 0) -> Estimate | None:
    """Estimate a device's current, or return None if neither phiq nor the spec has the chip's currents.

    `airtime_seconds` is the time for which its radio sends each day.
    """
    design = program.design
    still = _estimate(program, board, airtime_seconds, 0)
    if not (still and program.scheduled and design.setup.wake):
        return still
    moving = design.made.sleep.awake if design.made and design.made.sleep else 0
    return replace(
        _estimate(program, board, airtime_seconds, moving) or still, moving=moving, still_life_ms=still.life_ms
    )


def _estimate(program: Program, board: Board, airtime_seconds: float, moving: float) -> Estimate | None:
    """Estimate the current of a device that motion keeps awake for the share `moving` of the time."""
    design, setup = program.design, program.design.setup
    battery, known = setup.battery or Battery(), board.currents
    deep = program.low_power and (battery.asleep_ua is not None or not board.framework)
    awake_ma = battery.awake_ma or (known and known.awake_ma)
    asleep_ua = battery.asleep_ua or (known and (known.asleep_ua if deep else 1000 * known.idle_ma))
    if not (awake_ma and asleep_ua):
        return None
    shares = _burst_duty(design, moving) if program.scheduled else _continuous_duty(program, board, airtime_seconds)
    busy, waiting = shares.busy, min(shares.waiting, 1 - shares.busy) if deep else 0
    sensors, left_out = _sensors_ma(program, min(shares.sensing, 1))
    parts = {
        "the chip, awake": busy * awake_ma + waiting * (known.idle_ma if known else awake_ma),
        "the chip, asleep": (1 - busy - waiting) * asleep_ua / 1000,
        **sensors,
        "the radio": battery.radio_ma * 1000 * airtime_seconds / DAY_MS,
        "the rest of the board": battery.board_ua / 1000,
    }
    if not battery.board_ua:
        left_out.append("the rest of the board")
    return Estimate({k: v for k, v in parts.items() if v}, busy + waiting, battery.capacity_mah, tuple(left_out))


def _continuous_duty(program: Program, board: Board, airtime_seconds: float) -> _DutyCycle:
    """Return the duty cycle of a node that samples once in every period."""
    design, setup, period = program.design, program.design.setup, program.design.setup.period_ms
    reading = sum(CONVERSION_MS if each.pin else READ_SENSOR_MS for each in design.inputs)
    printing = 0 if program.low_power else 10_000 * BYTES_A_CODE * (len(design.inputs) + 1) / board.baud
    sending = 1000 * airtime_seconds * period / DAY_MS
    busy = 1.0 if design.window else min((LOOP_MS + reading + printing + sending) / period, 1)
    measuring = sum(each.chip.measure_ms / each.every for each in wired_chips(design))
    starting = waking_ms(design) if setup.power_pin else measuring
    return _DutyCycle(busy, _idle_share(period, setup.settling_ms, starting), (starting + reading) / period)


def _burst_duty(design: Design, moving: float) -> _DutyCycle:
    """Return the duty cycle of a node that sleeps between windows, until a timer or motion wakes it."""
    if not (every := design.setup.every_ms):
        polling = (WAKING_MS + READ_SENSOR_MS) / STEP_MS + LEAST_STEP_MS / TRIM_EVERY_MS
        return _DutyCycle(moving, (1 - moving) * polling, moving)
    sampling, starting = design.span * design.period_us / 1000, waking_ms(design)
    return _DutyCycle(
        sampling / every, _idle_share(every, design.setup.settling_ms, starting), (starting + sampling) / every
    )


def _idle_share(period: float, settling: float, starting: float) -> float:
    """Return the share of a period spent idle: while chips start, and in waits too short for a deep sleep."""
    waits = [each for each in (period - settling, settling) if each > 0]
    steps = sum(each / STEP_MS + math.log2(max(min(each, STEP_MS) / LEAST_STEP_MS, 1)) / 2 for each in waits)
    idle = sum(each if each < LEAST_STEP_MS else LEAST_STEP_MS / 2 for each in waits) + starting - settling
    return (idle + steps * WAKING_MS) / period + LEAST_STEP_MS / TRIM_EVERY_MS


def _sensors_ma(program: Program, sensing: float) -> tuple[dict[str, float], list[str]]:
    """Return the sensors' mean currents by name, and the names of those with no figure. The spec's figures win."""
    design, setup = program.design, program.design.setup
    currents = {key(name): each for name, each in (setup.currents_ma or {}).items()}
    stated = {k: currents[key(each.name)] for k, each in enumerate(design.inputs) if key(each.name) in currents}
    parts, left_out, chips = {}, [], wired_chips(design)
    for wired in chips:
        own = [stated.pop(k) for k in wired.inputs if k in stated]
        running = sum(own) if own else _running_ma(wired, bool(setup.power_pin))
        if (resting := _resting_ma(program, wired, running)) is None:
            left_out.append(f"{wired.name} asleep")
        parts[wired.name] = sensing * running + (1 - sensing) * (resting or 0)
    parts["the sensors"] = (sensing if setup.power_pin else 1) * sum(stated.values())
    on_chips = {k for wired in chips for k in wired.inputs}
    return parts, left_out + [each.name for k, each in enumerate(design.inputs) if k not in {*stated, *on_chips}]


def _running_ma(wired: WiredChip, switched: bool) -> float:
    """Return a chip's mean current while it is sampled. A `switched` chip has power only while it measures."""
    chip = wired.chip
    if chip.measure and not switched:
        measuring = min(1000 * chip.measure_ms / (wired.every * wired.period_us), 1)
        return measuring * chip.current_ma + (1 - measuring) * chip.idle_ua / 1000
    return (wired.rate and wired.rate.current_ma) or chip.current_ma


def _resting_ma(program: Program, wired: WiredChip, running: float) -> float | None:
    """Return a chip's current while the node is not sampling, or None if that is not known."""
    chip, setup = wired.chip, program.design.setup
    if setup.power_pin:
        return 0
    if not program.scheduled:
        return running
    if setup.wake and setup.wake.sensor == wired.name and chip.motion:
        return chip.motion.current_ua / 1000
    resting_ua = chip.sleep.current_ua if chip.sleep else chip.idle_ua
    return None if resting_ua is None else resting_ua / 1000
