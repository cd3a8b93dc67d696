"""The site that a unit should be using, by the bytes in its slots, and the record that it should save."""

from typing import NamedTuple

from phiq.core.formats import site_record
from phiq.core.model.site import Site
from phiq.hil.transport import store
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.subject import Subject

GENERATION_AT = 1  # in a calibration, and in a site


class Slots(NamedTuple):
    records: list[bytes]
    active: int | None
    site: Site | None


def _is_calibrated(subject: Subject) -> bool:
    assert subject.target.project
    return subject.target.project.manifest.calibration


def read_slots(subject: Subject) -> Slots:
    """Restart the unit and read its slots. It must use the newer site, unless a calibration has come since."""
    device, design, calibrated = subject.device, subject.nominal, _is_calibrated(subject)
    device.restart()
    records = [store.read_slot(device, k, site_record.record_size(design, calibrated)) for k in (0, 1)]
    active, at = store.status(device).active, site_record.start_of(design, calibrated) + GENERATION_AT
    sites = {k: site for k, own in enumerate(records) if (site := site_record.read(design, own, calibrated))}
    if subject.slot:
        sites = {k: site for k, site in sites.items() if records[k][GENERATION_AT] == subject.slot.generation % 256}
    if not sites:
        return Slots(records, active, None)
    due = min(sites) if len(sites) == 1 else int((records[1][at] - records[0][at]) % 256 < 128)
    if active != due:
        using = "no slot" if active is None else f"slot {active}"
        raise WrongFirmware("record", f"its site is in slot {due}, but it uses {using}")
    return Slots(records, active, sites[due])


def check_saved(subject: Subject, before: Slots, site: Site | None) -> Slots:
    """Check that an uncalibrated unit has saved this site beside its last one, or nothing, and return its slots."""
    design, calibrated, after, due = subject.nominal, _is_calibrated(subject), read_slots(subject), [*before.records]
    at = site_record.start_of(design, calibrated)
    if site:
        generation = 0 if before.active is None else before.records[before.active][at + GENERATION_AT]
        due[before.active == 0] = site_record.pack(design, site, generation + 1, bytes(at))
    for k, (found, right) in enumerate(zip(after.records, due, strict=True)):
        if found != right:
            place = next(n for n in range(len(right)) if found[n] != right[n])
            shown = (each[place : place + 8].hex(" ") for each in (found, right))
            did = f"after {'it saved its site' if site else 'it had nothing to save'}, slot {k}"
            raise WrongFirmware("record", f"{did} has {', and not '.join(shown)}, from byte {place}")
    return after
