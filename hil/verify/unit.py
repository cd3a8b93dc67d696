"""Checks what a unit reports of its store against the bytes that are in it."""

from collections.abc import Iterable, Mapping

from phiq.core.formats import slots
from phiq.core.formats.calibration import Calibration
from phiq.core.formats.fits import fit_for
from phiq.core.model.design import Design
from phiq.hil.curves import unit_fits
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Unsupported
from phiq.hil.verify.live.findings import Findings, WrongFirmware


def _status(target: Target, device: Device) -> store.Stored | None:
    if target.project:
        return store.status(device) if target.project.manifest.calibration else None
    try:
        return store.status(device)
    except Unsupported:
        return None


def is_filed(slot: slots.Slot, record: Calibration, design: Design) -> bool:
    """Return whether the slot holds the same calibration as the project's record of the unit."""
    if slot.fits is None:
        return [(c.thresholds, c.falling) for c in record.channels] == [(c.thresholds, c.falling) for c in slot.placed]
    return set(unit_fits(design, record)) <= set(slot.fits)


def audit_store(
    target: Target, device: Device, findings: Findings, required: bool
) -> tuple[store.Stored | None, slots.Slot | None]:
    """Check the device's store. Returns what the device says of it, and the record that should be in use."""
    design, stored, newest = device.design, _status(target, device), None
    required &= device.program.source == "sensors"
    if not (stored or required):
        return None, None
    with findings.stage("calibration"):
        states = stored.states if stored else ()
        data = {k: store.read_slot(device, k) for k, state in enumerate(states) if state != "blank"}
        found = {k: store.contents(device, own) for k, own in data.items()}
        good = {k: slot for k, (_, slot) in found.items() if slot}
        active = max(good, key=lambda k: good[k].generation, default=None)
        newest = None if active is None else good[active]
        if stored:
            _check_report(stored, {k: state for k, (state, _) in found.items()}, active)
        if newest:
            findings.warnings += _check_fits(design, newest, required)
        else:
            _check_uncalibrated(device, stored, data.values(), required)
    return stored, newest


def _check_report(stored: store.Stored, states: Mapping[int, str], active: int | None) -> None:
    """Check what the device says of its slots against the `states` of their bytes, and the slot that is `active`."""
    for k, state in states.items():
        if state != stored.states[k]:
            raise WrongFirmware("record", f"it says that slot {k} is {stored.states[k]}, but its bytes are {state}")
    if stored.active != active:
        due = "none" if active is None else f"slot {active}"
        raise WrongFirmware("record", f"it is {stored}, but the record to use is {due}")


def _check_fits(design: Design, slot: slots.Slot, required: bool) -> list[str]:
    """Check that a loadable image's record has a fit for each input. Returns a warning if it need not, and has not."""
    if slot.fits is None:
        return []
    unfitted = ", ".join(each.name for each in design.inputs if not fit_for(each, slot.fits))
    if unfitted and required:
        raise WrongFirmware("record", f"it must be calibrated, but it has no fit for {unfitted}")
    return [f"the calibration of {unfitted}, whose name or scale is new to this unit"] if unfitted and slot.fits else []


def _check_uncalibrated(device: Device, stored: store.Stored | None, written: Iterable[bytes], required: bool) -> None:
    design, size = device.design, slots.slot_size(device.design)
    if (stored and "damaged" in stored.states) or any(slots.is_damaged(design, own[:size]) for own in written):
        raise WrongFirmware("record", "its only record is damaged, so it runs uncalibrated; calibrate it again")
    # A unit with a serial number and no record has its thresholds compiled in.
    if required and not device.session.identity.unit:
        raise WrongFirmware("record", f"it must be calibrated, but it is {stored or 'built without --calibration'}")
