"""The checks of a running device, in order.

A check is a function of a Subject, in a module of its own. It returns at once if it does not apply to the device.
Otherwise it works within `findings.stage`, raises WrongFirmware at a fault, and adds what it cannot see to the gaps.
"""

import math

from phiq.core.model.design import Design
from phiq.hil.verify.live import boot, bus, centre, node, records, schedule
from phiq.hil.verify.live.subject import Subject

WHILE_CONNECTED = (bus.check_bus, node.check_live, centre.check_network, boot.check_boot)
AFTERWARDS = (schedule.check_schedule,)
"""The checks that power up an emulator for themselves."""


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
        records.check_records(subject)
    elif target.project and target.project.has_store:
        gaps.append("the calibration store, because QEMU cannot write this chip's flash")
