"""Puts firmware or a design on a unit, and locks the unit if that is wanted."""

import logging

from phiq.core.errors import DeviceError, InputError, PhiqError
from phiq.core.files import StrPath
from phiq.firmware.project.folder import Project, open_project
from phiq.firmware.project.key import Key
from phiq.firmware.toolchain.build import Build, upload
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.fitting import unresolved
from phiq.hil.targets.target import Target
from phiq.hil.transport import locking, store
from phiq.hil.transport.device import Device

logger = logging.getLogger(__name__)


def wants_lock(project: Project, asked: bool | None, default: bool | None = None) -> bool | None:
    """Return whether to lock: `asked`, else the project's setting, else `default`. Refuses what cannot be done."""
    generated, board = project.built_in.setup.lock, project.board
    if asked is False and generated:
        raise InputError(f"{project.directory}: it was generated with --lock; generate it again without, or lock it")
    wanted = next((each for each in (asked, generated) if each is not None), default)
    way_out = "give --no-lock to ship open units" if default else "leave out --lock"
    if wanted and board.store == "none":
        raise InputError(f"phiq has no store for a key on {board.name}; choose another board, or {way_out}")
    if wanted and project.has_store and not project.has_lock:
        raise InputError(
            f"{project.directory}: its firmware cannot be locked; `phiq generate` it again with --lock, or {way_out}"
        )
    return wanted


def flash_project(directory: StrPath, port: str | None, toolchain: Toolchain | None) -> Build:
    """Build a project and write it to the board. One that was generated with --lock is then locked."""
    if (project := open_project(directory, "flash")).built_in.hash != project.design.hash:
        logger.warning(f"the image has design {project.built_in.hash}; `phiq load` or `calibrate` sends the project's")
    built = upload(project, port, toolchain)
    if project.built_in.setup.lock and project.board.is_chip:
        if port is None:
            raise DeviceError(f"it is flashed, but not yet locked; run `phiq hil {project.directory} --port PORT`")
        with Target(project, port, None).connect(any_design=bool(project.manifest.capacity)):  # connecting locks it
            logger.info("Locking it")
    return built


def send_design(project: Project, device: Device, unit: str, lock: bool, force: bool) -> None:
    """Store `device.design` on a loadable unit, with the calibration that it has. Refuses one that does not suit."""
    old, again = store.active_slot(device, store.status(device)), f"--points {project.directory}/units/{unit}.json"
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
    if (faults := unresolved(device.design, fits)) and not force:
        raise PhiqError(f"unit {unit}: {faults[0]}. Design with fewer --bits or, to load it anyway, add --force")
    if lock:
        locking.lock(device, Key.of(project.directory))
    logger.info(f"Sending design {device.design.hash} to {device.name}")
    store.write_fits(device, unit, fits)
