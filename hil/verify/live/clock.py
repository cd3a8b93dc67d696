"""Checks the rate of a device's own clock, which the live stage bypasses."""

import time
from collections.abc import Callable

from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.targets.target import Target
from phiq.hil.verify.live.findings import Findings, WrongFirmware
from phiq.hil.verify.live.player import Player

SLACK = 0.03
PORT_SECONDS, EMULATOR_SECONDS = 0.3, 0.03  # how long the clock is timed for
STOPPED_SECONDS = 3.0


def wrong_rate(clock_ms: Callable[[], int], seconds: Callable[[], float], span: float, slack: float) -> str | None:
    """Time a device's clock against `seconds`, for at least `span` of them. If it is wrong, return words that say so.

    Only 16 bits of the clock are used. A slow reply widens the bounds on its rate, and so cannot make it fail.
    """
    before, first, after = seconds(), clock_ms(), seconds()
    while (begin := seconds()) < after + span:
        time.sleep(0.005)
    ticks, end = (clock_ms() - first) % (1 << 16), seconds()
    low, high = max(ticks - 2, 0) / (1000 * (end - before)), (ticks + 2) / (1000 * (begin - after))
    return None if low <= 1 + slack and high >= 1 - slack else f"ran at {(low + high) / 2:.2g} times its right rate"


def check_clock(target: Target, player: Player, findings: Findings) -> None:
    """Check that the board's millisecond clock runs, and at the right rate where that can be measured."""

    def clock_ms() -> int:
        player.advance(0)
        return player.clock_ms

    deadline, first = time.monotonic() + STOPPED_SECONDS, player.clock_ms
    while clock_ms() == first:
        if time.monotonic() > deadline:
            raise WrongFirmware("period", "the board's millisecond clock does not run")
    emulator = target.emulator
    if emulator and not isinstance(emulator, Host | Simavr):
        findings.gaps.append("the rate of the board's clock, which QEMU does not keep; the period is by that clock")
        return
    seconds = emulator.seconds if isinstance(emulator, Simavr) else time.monotonic
    if not (found := wrong_rate(clock_ms, seconds, EMULATOR_SECONDS if emulator else PORT_SECONDS, SLACK)):
        return
    if emulator:
        raise WrongFirmware("period", f"the board's millisecond clock {found}")
    findings.warnings.append(f"the board's clock, which {found}: that is a fault, unless the port leads to an emulator")
