"""Checks the rate of a device's own clock, which the live stage bypasses."""

import time
from collections.abc import Callable

from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.targets.target import Target
from phiq.hil.verify.live.findings import Findings, WrongFirmware
from phiq.hil.verify.live.player import Player

SLACK = 0.03
SPANS = {True: 0.3, False: 0.03}  # seconds, at a port and on an emulator
STOPPED_SECONDS = 3.0


def _rate(player: Player, seconds: Callable[[], float], span: float) -> tuple[float, float]:
    """Return bounds on the device clock's rate, relative to `seconds`. A slow reply only widens them."""
    before, _, after, first = seconds(), player.advance(0), seconds(), player.clock_ms
    while (begin := seconds()) < after + span:
        time.sleep(0.005)
    player.advance(0)
    ticks, end = (player.clock_ms - first) % (1 << 16), seconds()
    return max(ticks - 2, 0) / (1000 * (end - before)), (ticks + 2) / (1000 * (begin - after))


def check_clock(target: Target, player: Player, findings: Findings) -> None:
    deadline, first = time.monotonic() + STOPPED_SECONDS, player.clock_ms
    while player.clock_ms == first:
        if time.monotonic() > deadline:
            raise WrongFirmware("period", "the board's millisecond clock does not run")
        player.advance(0)
    emulator = target.emulator
    if emulator and not isinstance(emulator, Host | Simavr):
        findings.gaps.append("the rate of the board's clock, which QEMU does not keep; the period is by that clock")
        return
    low, high = _rate(player, emulator.seconds if isinstance(emulator, Simavr) else time.monotonic, SPANS[not emulator])
    if low <= 1 + SLACK and high >= 1 - SLACK:
        return
    found = f"ran at {(low + high) / 2:.2g} times its right rate"
    if emulator:
        raise WrongFirmware("period", f"the board's millisecond clock {found}")
    findings.warnings.append(f"the board's clock, which {found}: that is a fault, unless the port leads to an emulator")
