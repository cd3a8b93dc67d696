"""Checks a device's own clock, which the live stage bypasses, and that it goes back to work afterwards."""

import time
from collections.abc import Callable

from phiq.hil.targets.emulator import Host, Simavr
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import prints_each_sample
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.subject import Subject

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


def check_clock(subject: Subject, player: Player) -> None:
    """Check that the board's millisecond clock runs, and at the right rate where that can be measured."""

    def clock_ms() -> int:
        player.advance(0)
        return player.clock_ms

    deadline, first = time.monotonic() + STOPPED_SECONDS, player.clock_ms
    while clock_ms() == first:
        if time.monotonic() > deadline:
            raise WrongFirmware("period", "the board's millisecond clock does not run")
    emulator, findings = subject.target.emulator, subject.findings
    if emulator and not isinstance(emulator, Host | Simavr):
        findings.gaps.append("the rate of the board's clock, which QEMU does not keep; the period is by that clock")
        return
    seconds = emulator.seconds if isinstance(emulator, Simavr) else time.monotonic
    if not (found := wrong_rate(clock_ms, seconds, EMULATOR_SECONDS if emulator else PORT_SECONDS, SLACK)):
        return
    if emulator:
        raise WrongFirmware("period", f"the board's millisecond clock {found}")
    findings.warnings.append(f"the board's clock, which {found}: that is a fault, unless the port leads to an emulator")


def check_handover(subject: Subject, player: Player) -> None:
    """Check, on an emulator, that the loop stops while a host holds it, and reads its own sensors afterwards."""
    program, design, device = subject.program, subject.program.design, subject.device
    # The codes differ, so that swapped inputs show.
    codes = [max(high - k, low) for k, (low, high) in enumerate(subject.rig.wiring.ranges)]
    if program.source == "sensors":
        player.set(codes)
        player.set([None] * len(codes))
    if judge.results(program, player.pause(program.period)):
        raise WrongFirmware("sampling", "it went on printing while phiq held it")
    began = time.monotonic()
    player.let_go()
    device.restart()
    printed, elapsed_us = device.session.link.take_lines(), 1e6 * (time.monotonic() - began)
    judge.check_header(program, printed)
    results = judge.results(program, printed)
    if isinstance(subject.target.emulator, Host) and len(results) > 2 + elapsed_us / (design.hop * design.period_us):
        raise WrongFirmware("period", f"{judge.period_due(design)}, but on its own clock it sampled sooner")
    for k in subject.rig.driven:
        given = f"after phiq let go, {design.inputs[k].name} was given code {codes[k]}"
        if results and prints_each_sample(program) and results[0].split(",")[k : k + 1] != [str(codes[k])]:
            raise WrongFirmware("sensor", f"{given}, but the node printed {results[0].strip()}")
        if (found := device.sample(k)[0]) != codes[k]:
            raise WrongFirmware("sensor", f"{given}, but it gave phiq {'no reading' if found is None else found}")
