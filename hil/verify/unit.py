"""Checks what a unit reports of its store against the bytes that are in it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from phiq.core.formats import slots
from phiq.core.formats.calibration import UNIT_PATTERN, load_calibration
from phiq.core.formats.fits import fit_for
from phiq.firmware.project.folder import UNITS
from phiq.hil.curves import unit_fits
from phiq.hil.transport import store
from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.subject import Subject


def audit_store(subject: Subject, required: bool) -> None:
    """Check the device's store, and note the record that should be in use and the program that it makes."""
    device, project = subject.device, subject.target.project
    if not project or project.manifest.calibration:
        with suppress(*() if project else (Unsupported,)):
            subject.stored = store.status(device)
    stored, required = subject.stored, required and device.program.source == "sensors"
    if not (stored or required):
        return
    with subject.findings.stage("calibration"):
        states = stored.states if stored else ()
        data = {k: store.read_slot(device, k) for k, state in enumerate(states) if state != "blank"}
        found = {k: store.contents(device, own) for k, own in data.items()}
        good: dict[int | None, slots.Slot] = {k: slot for k, (_, slot) in found.items() if slot}
        if (active := max(good, key=lambda k: good[k].generation, default=None)) is not None:
            subject.slot, subject.program = good[active], replace(device.program, design=good[active].on(device.design))
        for k, (state, _) in found.items():
            if state != states[k]:
                raise WrongFirmware("record", f"it says that slot {k} is {states[k]}, but its bytes are {state}")
        # A node that saves its site copies its calibration too, so two slots may have the same one.
        copied = device.design.adaptation and stored and good.get(stored.calibration) == subject.slot
        if stored and stored.active != active and not copied:
            due = "none" if active is None else f"slot {active}"
            raise WrongFirmware("record", f"it is {stored}, but the record to use is {due}")
        if subject.slot:
            _check_fits(subject, subject.slot, required)
        else:
            _check_uncalibrated(subject, data.values(), required)


def _check_fits(subject: Subject, slot: slots.Slot, required: bool) -> None:
    """Check that a loadable image's record has a fit for each input. If it need not, a missing one is a warning."""
    if slot.fits is None:
        return
    unfitted = ", ".join(each.name for each in subject.nominal.inputs if not fit_for(each, slot.fits))
    if unfitted and required:
        raise WrongFirmware("record", f"it must be calibrated, but it has no fit for {unfitted}")
    if unfitted and slot.fits:
        subject.findings.warnings.append(f"the calibration of {unfitted}, whose name or scale is new to this unit")


def _check_uncalibrated(subject: Subject, written: Iterable[bytes], required: bool) -> None:
    design, stored, size = subject.nominal, subject.stored, slots.slot_size(subject.nominal)
    if (stored and "damaged" in stored.states) or any(slots.is_damaged(design, own[:size]) for own in written):
        raise WrongFirmware("record", "its only record is damaged, so it runs uncalibrated; calibrate it again")
    # A unit with a serial number and no record has its thresholds compiled in.
    if required and not subject.device.session.identity.unit:
        raise WrongFirmware("record", f"it must be calibrated, but it is {stored or 'built without --calibration'}")


def compare_with_file(subject: Subject) -> None:
    """Warn if the project's record of this unit says that it failed, or has another calibration."""
    slot, project, warnings = subject.slot, subject.target.project, subject.findings.warnings
    if not (slot and project and UNIT_PATTERN.fullmatch(slot.unit)):
        return
    if not (path := project.directory / UNITS / f"{slot.unit}.json").is_file():
        return
    if (record := load_calibration(path)).failures:
        warnings.append(f"the readings of unit {slot.unit}, which failed its last test: {record.failures[0]}")
        return
    if slot.fits is None:
        same = [(c.thresholds, c.falling) for c in record.channels] == [(c.thresholds, c.falling) for c in slot.placed]
    else:
        same = set(unit_fits(subject.program.design, record)) <= set(slot.fits)
    if not same:
        warnings.append(f"the readings of unit {slot.unit}, which holds another calibration than the one in {path}")
