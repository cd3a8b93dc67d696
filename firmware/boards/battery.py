"""An estimate of a device's mean current and battery life. Nothing here was measured on a board."""

import math
from dataclasses import dataclass

from phiq.core.logs.cells import key
from phiq.core.model.program import Program
from phiq.core.model.setup import Battery
from phiq.core.runtime.airtime import DAY_MS
from phiq.firmware.boards.table import Board

CONVERSION_MS, READ_SENSOR_MS, LOOP_MS = 0.25, 1.0, 0.2
BYTES_A_CODE = 5
# Of a deep sleep: its longest step, its shortest, and the crystal's start after each.
STEP_MS, LEAST_STEP_MS, WAKING_MS = 8000, 16, 1
TRIM_EVERY_MS = 60_000  # the sleep's clock is timed against the crystal, for one shortest step


@dataclass(frozen=True)
class Estimate:
    parts_ma: dict[str, float]
    """Each one's share of the mean current."""
    awake: float
    """The share of the time that the chip is not in its deepest sleep."""
    capacity_mah: float
    left_out: tuple[str, ...]

    @property
    def mean_ma(self) -> float:
        return sum(self.parts_ma.values())

    @property
    def life_ms(self) -> float:
        return self.capacity_mah / self.mean_ma * 3_600_000


def estimate(program: Program, board: Board, airtime_seconds: float = 0) -> Estimate | None:
    """`airtime_seconds` is a day's. None if neither phiq nor the spec has the chip's currents."""
    design, setup = program.design, program.design.setup
    battery, period, known = setup.battery or Battery(), setup.period_ms, board.currents
    deep = program.low_power and (battery.asleep_ua is not None or not board.framework)
    awake_ma = battery.awake_ma or (known and known.awake_ma)
    asleep_ua = battery.asleep_ua or (known and (known.asleep_ua if deep else 1000 * known.idle_ma))
    if not (awake_ma and asleep_ua):
        return None
    reading = sum(CONVERSION_MS if each.pin else READ_SENSOR_MS for each in design.inputs)
    printing = 0 if program.low_power else 10_000 * BYTES_A_CODE * (len(design.inputs) + 1) / board.baud
    sending = 1000 * airtime_seconds * period / DAY_MS
    busy = 1.0 if design.window else min((LOOP_MS + reading + printing + sending) / period, 1)
    waiting = 0.0
    if deep:  # what is left of a wait, below the shortest step, is spent idle
        waits = [each for each in (period - setup.settling_ms, setup.settling_ms) if each > 0]
        steps = sum(each / STEP_MS + math.log2(max(min(each, STEP_MS) / LEAST_STEP_MS, 1)) / 2 for each in waits)
        idle = sum(each if each < LEAST_STEP_MS else LEAST_STEP_MS / 2 for each in waits)
        waiting = min((idle + steps * WAKING_MS) / period + LEAST_STEP_MS / TRIM_EVERY_MS, 1 - busy)
    currents = {key(name): each for name, each in (setup.currents_ma or {}).items()}
    powered = min((setup.settling_ms + reading) / period, 1) if setup.power_pin else 1
    parts = {
        "the chip, awake": busy * awake_ma + waiting * (known.idle_ma if known else awake_ma),
        "the chip, asleep": (1 - busy - waiting) * asleep_ua / 1000,
        "the sensors": powered * sum(currents.get(key(each.name), 0) for each in design.inputs),
        "the radio": battery.radio_ma * 1000 * airtime_seconds / DAY_MS,
        "the rest of the board": battery.board_ua / 1000,
    }
    left_out = [each.name for each in design.inputs if key(each.name) not in currents]
    left_out += ["the rest of the board"] * (not battery.board_ua)
    return Estimate({k: v for k, v in parts.items() if v}, busy + waiting, battery.capacity_mah, tuple(left_out))
