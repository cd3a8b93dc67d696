"""The calibration stage on an emulator, which is powered up with each kind of record in a scratch store."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.hil.targets.rig import rig_for
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.verify.live.boot import check_boot
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.node import play_rows
from phiq.hil.verify.live.player import Player
from phiq.hil.verify.live.store_cases import StoreCase, loading_cases, store_cases
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.vectors.comparison import Checker

logger = logging.getLogger(__name__)

BOOT_MS = 100
LOADED_SIGNALS, LOADED_SAMPLES = 200, 24


def _adapts_at_once(design: Design) -> bool:
    """Return whether the node could be ready within a second of power-up."""
    samples = design.adaptation.length * (design.hop if design.learn else 1) if design.adaptation else math.inf
    return samples * design.period_us < 1e6


def check_records(subject: Subject) -> None:
    """Power up an emulator with each kind of calibration record, or note why that cannot be done."""
    target, gaps = subject.target, subject.findings.gaps
    if target.port:
        gaps.append("power-up with other calibration records, which is tried only on an emulator")
    elif _adapts_at_once(subject.nominal):
        gaps.append("power-up with other calibration records, since the node could save a site over them at once")
    elif target.board and target.board.emulates_store:
        _try_records(subject)
    elif target.project and target.project.has_store:
        gaps.append("the calibration store, because QEMU cannot write this chip's flash")


def _try_records(subject: Subject) -> None:
    logger.info(f"Powering up {subject.target.name} with each kind of record")
    target, findings = subject.target.as_flashed(), subject.findings
    design, wiring = target.program.design, rig_for(target).wiring
    cases = list(store_cases(design, wiring, subject.image))
    if subject.image:
        cases += loading_cases(design, wiring, subject.image, findings.gaps)
    with findings.stage("calibration"), TemporaryDirectory(prefix="phiq-") as scratch:
        for case, following in zip(cases, [*cases[1:], None], strict=True):
            unit = Subject(target, subject.stimulus)
            unit.nominal, unit.playable = case.design or design, subject.playable
            unit.program = replace(unit.program, design=case.slot.on(unit.nominal) if case.slot else unit.nominal)
            try:
                with unit.power_up(Path(scratch, "store"), BOOT_MS, any_design=case.design is not None):
                    _check_case(unit, case, plays="live" in findings.stages)
                    for slot, data in following.writes.items() if following else ():
                        if not store.write_slot(unit.device, slot, data):
                            raise WrongFirmware("record", f"what was written to slot {slot} did not read back")
            except WrongFirmware as wrong:
                raise WrongFirmware(wrong.part, f"with {case.title}, {wrong.text}") from None


def _check_case(unit: Subject, case: StoreCase, plays: bool) -> None:
    if case.design:
        unit.device = Device(unit.device.session, program_of(case.design), any_design=True)
    identity, unit.stored = unit.device.session.identity, store.status(unit.device)
    if unit.stored != case.stored:
        raise WrongFirmware("record", f"it is {unit.stored}, but should be {case.stored}")
    if identity.unit != (due := case.slot.unit if case.slot else ""):
        raise WrongFirmware("record", f"it gives its serial number as {identity.unit!r}, not {due!r}")
    if identity.design_hash != (due := unit.nominal.hash):
        raise WrongFirmware("record", f"it runs design {identity.design_hash}, and not {due}, which is in its store")
    _check_vectors(unit, loaded=case.design is not None)
    check_boot(unit)
    for failure in unit.findings.failures:
        raise WrongFirmware(failure.part, failure.text)
    if plays and case.writes:
        _, rows, waits = unit.stimulus.live(unit.program, unit.nominal, unit.rig)
        play_rows(
            unit, Player(unit.target, unit.device, unit.rig), rows[:LOADED_SAMPLES] if case.design else rows, waits
        )


def _check_vectors(unit: Subject, loaded: bool) -> None:
    """Check the device with vectors: edges for a calibration, which moves only thresholds, and more if `loaded`."""
    design, checker = unit.program.design, Checker(unit.program, unit.stimulus.seed)
    sources = unit.stimulus.vectors(design, ["edges", "entries", "scores", "changes"] if loaded else ["edges"])
    if loaded and design.remembers:
        sources["signals"] = unit.stimulus.vectors(design, ["signals"])["signals"][:LOADED_SIGNALS]
    for source, codes in sources.items():
        checker.check(unit.device, source, codes)
    if design.fits and (waves := unit.stimulus.waves(design)):  # Only whole windows pass through the correction.
        checker.check_waves(unit.device, "waves", waves[:1])
    if suspect := checker.suspect:
        wrong = "correct its codes rightly" if design.corrects_inputs else "use the right thresholds"
        raise WrongFirmware("record", f"it does not {'run that design rightly' if loaded else wrong}: {suspect.text}")
