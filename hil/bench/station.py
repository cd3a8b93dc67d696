"""A calibration station. It flashes, measures, judges, stores, verifies and certifies one unit at a time."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from phiq.core.errors import DeviceError, InputError
from phiq.core.formats.calibration import Calibration, Run, calibrated, now
from phiq.core.model.design import Design
from phiq.core.words import key
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.key import KEY_FOLDER, Key
from phiq.hil.bench.flashing import flash_project
from phiq.hil.bench.measuring import Measurer
from phiq.hil.bench.options import Options
from phiq.hil.bench.procedure import Procedure, plan_procedure
from phiq.hil.bench.scpi import scpi_source
from phiq.hil.bench.unit_record import is_extra_run, new_record, with_extra_run, with_verdict
from phiq.hil.bench.units import Units, WrongUnit, firmware_of
from phiq.hil.curves import unit_fits
from phiq.hil.targets.rig import Source
from phiq.hil.targets.target import Target
from phiq.hil.transport import locking, store
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Unsupported, open_session
from phiq.hil.verify.devices import Devices
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import verdict_of
from phiq.hil.verify.running import ResultFiles, run_checks
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.verdict import Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibrated:
    passed: bool
    record: Calibration
    record_file: Path
    certificate: Path
    build: Path | None
    """The unit's own project, on a board with no store. `calibrate` leaves it to be flashed."""
    flags: tuple[str, ...]
    """The unit's flags in the fleet table, such as outliers."""
    hil: Verdict | None
    """HIL's verdict. None if nothing was stored, and for a per-unit build that nothing could run."""


class Writers(NamedTuple):
    """The two things that a station needs rendered. Its caller supplies them, since hil does not import templates."""

    certificate: Callable[[Calibration, Design], str]
    project: Callable[[Project, str, Design, Path], None]
    """Generates the project again in a folder, for the unit with this name and design."""


@dataclass
class Station:
    project: Project
    options: Options
    writers: Writers
    procedure: Procedure
    source: Source | None
    lock: bool | None
    """Whether to lock units. If None, only a unit whose record says that it was locked is locked again."""
    units: Units = field(init=False)
    _target: Target = field(init=False)

    def __post_init__(self) -> None:
        self.units, self._target = Units(self.project), Target(self.project, self.options.port, self.options.toolchain)

    @property
    def _stores(self) -> bool:
        return self.project.has_store and (self.options.port is not None or self.project.board.emulates_store)

    @property
    def _key(self) -> Key:
        return Key.of(self.project.directory)

    @property
    def _loadable(self) -> bool:
        return bool(self.project.manifest.capacity)

    def calibrate(self, unit: str | None) -> Calibrated:
        """Calibrate the connected board, without flashing it."""
        with self._target.connect(any_unit=True, any_design=self._loadable) as device:
            held, reused = self._serial(device), self.procedure.reused
            asks = self.options.prompt or (lambda _: "")
            unit = self.units.name(unit or held or (reused and reused.unit) or asks("This unit's serial number: "))
            if reused and key(reused.unit) != key(unit) and not self.options.force:
                raise WrongUnit(f"those points are of unit {reused.unit}, and this is {unit}; measure it afresh")
            resumed = reused and not held and unit in (drafts := self.units.unfinished) and reused == drafts[unit][1]
            if not (self.options.force or resumed) and (
                self._stores or self.options.port
            ):  # otherwise there is no board to mix up
                self.units.refuse_mix_up(unit, held)
            if held and key(held) != key(unit):
                logger.warning(f"this board was unit {held}, and is to be {unit}")
            return self._finish(
                device, unit, held, None if self.options.port else self._target.built.elf, flashes=False
            )

    def produce(self, unit: str, flashes: bool) -> Calibrated:
        """Flash if need be, and calibrate, the next board of a line, which may be blank."""
        unit, held, image, current = self.units.name(unit), "", None, False
        if (
            flashes and self.units.is_taken(unit) and not self.options.force
        ):  # ask first, since flashing may erase its name
            held, current = self._before_flashing()
            self._check_serial(unit, held)
        if not self.options.port:
            image = self._target.built.elf
        elif flashes and not current:
            image = flash_project(self.project.directory, self.options.port, self.options.toolchain).elf
        own_store = self.units.path(unit, "store.bin").absolute() if self._stores and not self.options.port else None
        self.units.folder.mkdir(exist_ok=True)
        with (
            self._target.open(store=own_store) as link,
            self._target.greet(link, any_unit=True, any_design=self._loadable) as device,
        ):
            held = self._serial(device) or held
            if not self.options.force and (self._stores or self.options.port):
                self._check_serial(unit, held)
            return self._finish(device, unit, held, image, flashes)

    def _serial(self, device: Device) -> str:
        if not self._stores:
            if self.project.board.store != "none" and not self.project.has_store:
                logger.warning("this unit gets a build of its own; with `phiq generate --calibration` it would not")
            return device.session.identity.unit
        store.status(device)  # fail early, before anyone spends time at the bench
        return store.serial_of(device)

    def _before_flashing(self) -> tuple[str, bool]:
        """Return the board's serial number, and whether it already has this design."""
        with self._target.open() as link, suppress(DeviceError), open_session(link, self._key) as session:
            said, program = session.identity, self.project.program
            if self._stores and said.design_hash == program.design.hash:
                return store.serial_of(Device(session, program)), True
            record = self.units.records.get(said.unit)
            return said.unit, bool(record and record.stored == "build" and record.design_hash == program.design.hash)
        return "", False

    def _check_serial(self, unit: str, held: str) -> None:
        if held and key(held) != key(unit):
            raise WrongUnit(f"this board is already unit {held}; connect the next one or, to rename it, give --force")
        self.units.refuse_mix_up(unit, held)

    def _locks(self, device: Device, unit: str) -> bool:
        """Return whether to lock this unit. Anything that would prevent it is raised now, before the measuring."""
        old = self.units.records.get(unit)
        locks = bool(old and old.locked and self.project.has_lock) if self.lock is None else self.lock
        if locks and self._stores:
            locking.is_locked(device)
        if locks:
            self._key.ensure()
        return locks

    def _finish(self, device: Device, unit: str, held: str, image: Path | None, flashes: bool) -> Calibrated:
        """Measure the unit, store and verify its calibration if that passes, and file its record."""
        project, locks = self.project, self._locks(device, unit)
        record, extra = self._judge(unit, held, self._measure(device))
        own, verdict, draft, flags = None, None, None, self.units.flags(record)
        if not extra:
            record = record.replace(firmware=firmware_of(project.directory, image))
        if not record.failures and not extra:
            draft = self.units.archive(record, "unfinished")
            try:
                own, verdict, image = self._store(device, record, image, flashes, locks)
            except DeviceError as error:
                raise DeviceError(f"{error}\nThe points are safe: to go on, give --points {draft}") from error
            firmware = firmware_of(own or project.directory, image)
            record = record.replace(stored="build" if own else project.board.store, firmware=firmware)
            record = with_verdict(record, verdict) if verdict else record
        elif locks and self._stores and not record.failures:
            locking.lock(device, self._key)
        if self._stores and project.has_lock:
            with suppress(Unsupported):
                record = record.replace(locked=locking.is_locked(device))
        elif own:
            record = record.replace(locked=locks and flashes)
        record = self._file(record, flags, draft)
        return Calibrated(
            record.passed, record, self.units.path(unit), self.units.path(unit, "html"), own, flags, verdict
        )

    def _measure(self, device: Device) -> Run:
        project, procedure, options = self.project, self.procedure, self.options
        has_sensors = project.is_edited("src/sensors") or any(each.sensor for each in project.design.inputs)
        measurer = Measurer(device, project.board, self.source, options.prompt, options.samples, has_sensors)
        notes = options.notes(procedure.reused)
        return Run(date=now(), method=procedure.method, channels=procedure.measure(measurer), **notes)

    def _judge(self, unit: str, held: str, run: Run) -> tuple[Calibration, bool]:
        """Return the unit's record with this run, and whether the run is only an extra one, under other conditions."""
        procedure, options = self.procedure, self.options
        renamed = options.force and key(held) != key(unit)
        old = None if options.replace or renamed else self.units.records.get(unit)
        if not (old and is_extra_run(procedure, run, old)):
            earlier = None if options.replace else old or procedure.reused
            return new_record(procedure, unit, run, earlier, options.valid_days), False
        if old.design_hash != procedure.design.hash and not self._loadable:
            raise WrongUnit(
                f"unit {unit} was calibrated for another design, under other conditions; "
                f"first give it --points {self.units.path(unit)}, or give --replace to store this run instead"
            )
        logger.warning(f"unit {unit} keeps its first run, and this one is compared with it; --replace stores it")
        return with_extra_run(procedure, unit, old, run, options.valid_days), True

    def _file(self, record: Calibration, flags: tuple[str, ...], draft: Path | None) -> Calibration:
        """Give the record its verdict, and save it with its certificate."""
        record = record.replace(verdict="passed" if record.passed else "failed", warnings=(*record.warnings, *flags))
        if not record.passed:
            record = record.replace(due=None)
        self.units.file(record, self.writers.certificate(record, self.procedure.design), draft)
        return record

    def _store(
        self, device: Device, record: Calibration, image: Path | None, flashes: bool, locks: bool
    ) -> tuple[Path | None, Verdict | None, Path | None]:
        """Store and verify a calibration. Returns the unit's own project if it needs one, the verdict and the image."""
        if self._stores:
            logger.info("Storing the calibration")
            if self._loadable:
                store.write_with_design(device, record.unit, unit_fits(device.design, record))
            elif device.design.corrects_inputs:
                store.write_fits(device, record.unit, unit_fits(device.design, record))
            else:
                store.write(device, record.unit, record.channels)
            if locks:
                locking.lock(device, self._key)
            trial = Trial(self._target, Plan())
            trial.run_on(device)
            return None, verdict_of(trial), image
        own, design = _copy_for(record.unit, self.project), calibrated(self.project.design, record.channels)
        self.writers.project(
            self.project, record.unit, design.replace(setup=design.setup.replace(lock=locks or None)), own
        )
        if not flashes:
            return own, self._verify(own, None) if self.project.board.emulator else None, None
        device.session.link.close()  # the uploader needs the port
        image = flash_project(own, self.options.port, self.options.toolchain).elf
        return own, self._verify(own, self.options.port), image

    def _verify(self, folder: Path, port: str | None) -> Verdict:
        return run_checks(Devices(folder, [port] if port else [], self.options.toolchain), Plan(), ResultFiles())


def _copy_for(unit: str, project: Project) -> Path:
    """Copy the project, with the user's own files, to a folder for this unit. Returns the folder."""
    own, top = project.directory / UNITS / unit, {UNITS, KEY_FOLDER, ".pio", ".git", "report.html"}
    try:
        shutil.copytree(
            project.directory,
            own,
            dirs_exist_ok=True,
            ignore=lambda at, _: top if Path(at) == project.directory else (),
        )
    except OSError as error:
        raise InputError(f"{own}: cannot copy the project there ({error}); check the folder") from error
    return own


@contextmanager
def open_station(project: Project, options: Options, writers: Writers, ships: bool = False) -> Iterator[Station]:
    """Check the options, and yield a station with its instruments open. `ships` is set on a production line."""
    options.check(project)
    limits, lock = options.limits_and_lock(project, ships)
    procedure = plan_procedure(project.built_in, project.board, limits, options)  # a loaded design may use fewer inputs
    source = options.source
    with scpi_source(source) if isinstance(source, str | os.PathLike) else nullcontext(source) as driver:
        yield Station(project, options, writers, procedure, driver, lock)
