"""The steps that a node's live stage and a centre's network stage share."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.live import gaps
from phiq.hil.verify.live.clock import check_clock, check_handover
from phiq.hil.verify.live.findings import NoVerdict, Played, WrongFirmware
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.subject import Subject

logger = logging.getLogger(__name__)

PORT_SECONDS, SOURCE_SECONDS = 10.0, 60.0
MOST_ATTEMPTS = 5


class Play(NamedTuple):
    """How to play into one kind of device: a warm-up, the run that is judged, and what that leaves unchecked."""

    warm_up: Callable[[Player], object]
    run: Callable[[Player, float], Played]
    gaps: list[str]


def play(subject: Subject, stage: str, prepare: Callable[[Subject], Play]) -> None:
    """Run a stage that plays into the device's loop."""
    logger.info(f"Playing signals into {subject.device.name}")
    try:
        with subject.findings.stage(stage):
            repeat_if_unsure(subject, lambda: _attempt(subject, prepare))
    except Unsupported:
        subject.playable = False
        subject.findings.gaps.append(gaps.not_playable(subject))


def _attempt(subject: Subject, prepare: Callable[[Subject], Play]) -> None:
    target, device, rig, findings = subject.target, subject.device, subject.rig, subject.findings
    device.restart()
    player = Player(target, device, rig)  # first, since it finds out whether the firmware has a fault state
    warm_up, run, unchecked = prepare(subject)
    if target.port:
        findings.played = run(player, PORT_SECONDS if rig.exact else SOURCE_SECONDS)
    else:
        warm_up(player)
        device.restart()
        findings.played = run(player := Player(target, device, rig, checks_report=True), math.inf)
    check_clock(subject, player)
    if not target.port:
        check_handover(subject, player)
    findings.gaps += [*unchecked, *gaps.of_output(subject)]


def repeat_if_unsure(subject: Subject, attempt: Callable[[], None]) -> None:
    """Run `attempt`. Text has no checksum, so at a port a fault counts only if it comes again just the same."""
    device, faults = subject.device, list[WrongFirmware]()
    while len(faults) < MOST_ATTEMPTS:
        try:
            return device.retrying(attempt)
        except WrongFirmware as wrong:
            faults.append(wrong)
            convincing = 3 if device.session.resent else 2
            if not subject.target.port or [each.text for each in faults].count(wrong.text) >= convincing:
                raise
    if not device.session.resent:  # the link has lost no frame, so noise in the readings is what differed
        raise faults[0]
    raise NoVerdict("the running firmware, because the link kept damaging the text that it prints")
