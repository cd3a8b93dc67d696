"""Sends a new design to a unit without reflashing it."""

import logging
from dataclasses import dataclass

from phiq.api.hil import Verdict, verify
from phiq.api.locks import wants_lock
from phiq.core.errors import InputError, PhiqError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.provenance import refuse_useless
from phiq.firmware.project.folder import open_project, plan_holding
from phiq.firmware.project.key import Key
from phiq.firmware.project.manifest import apply
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.fitting import blurred
from phiq.hil.targets.target import Target
from phiq.hil.transport import locking, store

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
        old, again = store.active_slot(device, store.status(device)), f"--points {directory}/units/{unit}.json"
        if old and old.fits is None:
            raise InputError(
                f"unit {unit} has only thresholds, from an image that was not loadable, and a new design needs its "
                f"fit; first run `phiq calibrate` with {again}"
            )
        if unit and not old and not force:
            raise InputError(
                f"unit {unit} has no fit that this image can read; first run `phiq calibrate` with {again} or, "
                "to run it uncalibrated, add --force"
            )
        fits = old.fits if old and old.fits else ()
        if (faults := [*blurred(fitted, fits)]) and not force:
            raise PhiqError(f"unit {unit}: {faults[0]}. Design with fewer --bits or, to load it anyway, add --force")
        if lock:
            locking.lock(device, Key.of(project.directory))
        logger.info(f"Sending design {fitted.hash} to {device.name}")
        store.write_with_design(device, unit, fits)
    apply([update])
    verdict = verify(directory, port=port, toolchain=toolchain)
    return Loaded(verdict.passed, fitted.hash, previous, unit, verdict)
