"""The site stage's checks, in order. Only an emulator's scratch store is ever written."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.live.boot import boots_unready, check_boot
from phiq.hil.verify.live.findings import NoVerdict, WrongFirmware
from phiq.hil.verify.live.playing import repeat_if_unsure
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.site.library import Library
from phiq.hil.verify.site.node import RunningNode
from phiq.hil.verify.site.stored import read_slots

logger = logging.getLogger(__name__)

BOOT_MS = 100
BLANK = b"\xff" * (1 << 17)  # as large as any store


def check_library(subject: Subject) -> None:
    """Check the library's zeroing or learning, and that it decides by any site that the unit has stored."""
    if not (adaptation := subject.nominal.adaptation):
        return
    logger.info(f"Checking {adaptation.doing} on {subject.device.name}")
    with subject.findings.stage("site"):
        library = Library(subject)
        try:
            library.check_stretches()
        except Unsupported:
            raise NoVerdict(f"{adaptation.doing}, because this firmware does not serve the SITE request") from None
        if not subject.target.project:
            subject.findings.gaps.append("the unit's stored site, whose layout only its project gives")
        elif site := subject.device.retrying(lambda: read_slots(subject)).site:
            subject.site = site
            library.check_loaded(site)


def check_at_port(subject: Subject) -> None:
    """Check that a real node runs as its stored site says, or says that it has none."""
    if subject.nominal.adaptation and subject.target.port and subject.target.project and subject.playable:
        with subject.findings.stage("site"):
            if not subject.rig.exact:
                raise NoVerdict("the running node at its own site, since a source cannot set exact codes")
            repeat_if_unsure(subject, lambda: RunningNode(subject).check_as_stored(subject.site))


def check_on_scratch(subject: Subject) -> None:
    """Power up an emulator with a blank store, make it adapt and save, and power it up again."""
    target, findings = subject.target, subject.findings
    if not (adaptation := subject.nominal.adaptation):
        return
    if subject.nominal.setup.button_pin:
        findings.gaps.append(f"the button ({subject.nominal.setup.button_pin}), which nothing here presses")
    if target.port or not subject.playable:
        modes = ", and learning a further mode" if subject.nominal.learn else ""
        findings.gaps.append(
            f"the running node as its {adaptation.doing} ends or fails, with its notes and pins; saving a site, and "
            f"using it after a reset{modes}. Those would write the unit's store, so only an emulator tries them"
        )
        return
    logger.info(f"Making {target.name} adapt to a site")
    unit, keeps = Subject(target.as_flashed(), subject.stimulus), target.store is not None
    with findings.stage("site"), TemporaryDirectory(prefix="phiq-") as scratch:
        store = Path(scratch, "store") if keeps else None
        if store:
            store.write_bytes(BLANK)
        with unit.power_up(store, BOOT_MS):
            if keeps:
                Library(unit).check_saving()
            RunningNode(unit, keeps).check_adapting()
            unit.site = read_slots(unit).site if keeps else None
        findings.gaps += unit.findings.gaps
        if store and unit.site:
            _check_after_reset(unit, store)
        elif target.board and target.board.store != "none":
            findings.gaps.append("saving a site, and using it after a reset, because this emulator has kept none")


def _check_after_reset(unit: Subject, store: Path) -> None:
    with unit.power_up(store, BOOT_MS):
        try:
            if boots_unready(unit):
                raise WrongFirmware("record", "it was not ready")
            check_boot(unit)
            for failure in unit.findings.failures:
                raise WrongFirmware(failure.part, failure.text)
            RunningNode(unit).check_as_stored(unit.site)
        except WrongFirmware as wrong:
            raise WrongFirmware(wrong.part, f"after a reset with its site stored, {wrong.text}") from None
