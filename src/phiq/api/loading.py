"""Sends a new design to a unit without reflashing it."""

import logging
from dataclasses import dataclass

from phiq.api.hil import Verdict, verify
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.provenance import refuse_useless
from phiq.firmware.project.folder import open_project, plan_holding
from phiq.firmware.project.manifest import apply
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.flashing import send_design, wants_lock
from phiq.hil.targets.target import Target
from phiq.hil.transport import store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    passed: bool
    design_hash: str
    previous_hash: str
    """The hash of the design that the unit ran before."""
    unit: str
    hil: Verdict


def load(
    directory: StrPath,
    design: Design | StrPath,
    *,
    port: str | None = None,
    toolchain: Toolchain | None = None,
    lock: bool | None = None,
    force: bool = False,
) -> Loaded:
    """Send a design to a unit of a loadable project, and check it by HIL. The unit keeps its calibration.

    With no `port`, the unit is the project's emulator. The project then holds its units to this design.
    `lock` locks the unit too. `force` sends a design that is useless, or that this unit's sensors cannot follow.
    """
    project = open_project(directory, "load")
    fitted = project.fit_to_image(design := as_design(design))
    refuse_useless(design.made, force)
    lock = wants_lock(project, lock)
    if port is None and not project.board.emulates_store:
        raise InputError(f"{directory}: no emulator can write the store of {project.board.name}; give a --port")
    update = plan_holding(project, fitted)
    with Target(project.holding(fitted), port, toolchain).connect(any_design=True) as device:
        previous, unit = device.session.identity.design_hash, store.serial_of(device)
        send_design(project, device, unit, bool(lock), force)
    apply([update])
    verdict = verify(directory, port=port, toolchain=toolchain)
    return Loaded(verdict.passed, fitted.hash, previous, unit, verdict)
