"""A calibration station. It flashes, measures, judges, stores, verifies and certifies one unit at a time."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from phiq.core.errors import DeviceError, InputError
from phiq.core.formats.calibration import Calibration, Run, calibrated
from phiq.core.model.design import Design
from phiq.core.words import key
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.key import KEY_FOLDER, Key
from phiq.hil.bench.flashing import flash_project
from phiq.hil.bench.judging import Judge, with_verdict
from phiq.hil.bench.options import Options
from phiq.hil.bench.procedure import Procedure
from phiq.hil.bench.rezeroing import last_calibration
from phiq.hil.bench.scpi import scpi_source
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


class Station:
    def __init__(self, project: Project, options: Options, writers: Writers, ships: bool) -> None:
        options.check(project)
        limits, self._lock = options.limits_and_lock(project, ships)
        self.project, self.options, self._writers = project, options, writers
        self.procedure = Procedure(project, options)
        self.source: Source | None = None
        self._judge = Judge(project.built_in, project.board, limits, options.valid_days)
        self._units, self._target = Units(project), Target(project, options.port, options.toolchain)
        self._key, self._loadable = Key.of(project.directory), bool(project.manifest.capacity)

    @property
    def _stores(self) -> bool:
        return self.project.has_store and (self.options.port is not None or self.project.board.emulates_store)

    @property
    def _guards_serials(self) -> bool:
        """Whether to refuse a mix-up of serial numbers. An emulator with no store is no board to mix up."""
        return not self.options.force and bool(self._stores or self.options.port)

    def calibrate(self, unit: str | None) -> Calibrated:
        """Calibrate the connected board, without flashing it."""
        with self._target.connect(any_unit=True, any_design=self._loadable) as device:
            held, reused = self._serial(device), self.procedure.reused
            asks = self.options.prompt or (lambda _: "")
            unit = self._units.name(unit or held or (reused and reused.unit) or asks("This unit's serial number: "))
            if reused and key(reused.unit) != key(unit) and not self.options.force:
                raise WrongUnit(f"those points are of unit {reused.unit}, and this is {unit}; measure it afresh")
            resumed = reused and not held and unit in (drafts := self._units.unfinished) and reused == drafts[unit][1]
            if self._guards_serials and not resumed:
                self._units.refuse_mix_up(unit, held)
            if held and key(held) != key(unit):
                logger.warning(f"this board was unit {held}, and is to be {unit}")
            return self._finish(device, unit, held, image=None, flashes=False)

    def produce(self, unit: str, flashes: bool) -> Calibrated:
        """Flash if need be, and calibrate, the next board of a line, which may be blank."""
        unit, held, image, current = self._units.name(unit), "", None, False
        if flashes and self._guards_serials and self._units.is_taken(unit):
            held, current = self._before_flashing()  # which may erase its serial number
            self._check_serial(unit, held)
        if flashes and not current:
            image = flash_project(self.project.directory, self.options.port, self.options.toolchain).elf
        own_store = self._units.path(unit, "store.bin").absolute() if self._stores else None
        self._units.folder.mkdir(exist_ok=True)
        with (
            self._target.open(store=own_store) as link,
            self._target.greet(link, any_unit=True, any_design=self._loadable) as device,
        ):
            held = self._serial(device) or held
            if self._guards_serials:
                self._check_serial(unit, held)
            return self._finish(device, unit, held, image, flashes)

    def _serial(self, device: Device) -> str:
        if self._stores:
            store.status(device)  # fail early, before anyone spends time at the bench
            return store.serial_of(device)
        if self.project.board.store != "none" and not self.project.has_store:
            logger.warning("this unit gets a build of its own; with `phiq generate --calibration` it would not")
        return device.session.identity.unit

    def _before_flashing(self) -> tuple[str, bool]:
        """Return the board's serial number, and whether it already has this design."""
        with self._target.open() as link, suppress(DeviceError), open_session(link, self._key) as session:
            said, program = session.identity, self.project.program
            if self._stores and said.design_hash == program.design.hash:
                return store.serial_of(Device(session, program)), True
            record = self._units.records.get(said.unit)
            return said.unit, bool(record and record.stored == "build" and record.design_hash == program.design.hash)
        return "", False

    def _check_serial(self, unit: str, held: str) -> None:
        if held and key(held) != key(unit):
            raise WrongUnit(f"this board is already unit {held}; connect the next one or, to rename it, give --force")
        self._units.refuse_mix_up(unit, held)

    def _locks(self, device: Device, unit: str) -> bool:
        """Return whether to lock this unit. Anything that would prevent it is raised now, before the measuring.

        If nothing says either way, a unit that was locked before is locked again.
        """
        old = self._units.records.get(unit)
        locks = bool(old and old.locked and self.project.has_lock) if self._lock is None else self._lock
        if locks and self._stores:
            locking.is_locked(device)
        if locks:
            self._key.ensure()
        return locks

    def _finish(self, device: Device, unit: str, held: str, image: Path | None, flashes: bool) -> Calibrated:
        """Measure the unit, store and verify its calibration if that passes, and file its record."""
        project, units, locks = self.project, self._units, self._locks(device, unit)
        if self.procedure.rezeroes:
            record, extra = self._rezeroed(device, unit), False
        else:
            record, extra = self._judged(unit, held, self.procedure.measure(device, self.source))
        own, verdict, draft, flags = None, None, None, units.flags(record)
        if not extra:
            image = image if self.options.port else self._target.built.elf
            record = record.replace(firmware=firmware_of(project.directory, image))
        if not record.failures and not extra:
            draft = units.archive(record, "unfinished")
            try:
                if self._stores:
                    record, verdict = self._store(device, record, locks)
                else:
                    own = _copy_for(unit, project)
                    record, verdict = self._build(device, record, own, locks, flashes)
            except DeviceError as error:
                raise DeviceError(f"{error}\nThe points are safe: to go on, give --points {draft}") from error
            record = with_verdict(record, verdict) if verdict else record
        elif locks and self._stores and not record.failures:
            locking.lock(device, self._key)
        if self._stores and project.has_lock:
            with suppress(Unsupported):
                record = record.replace(locked=locking.is_locked(device))
        record = record.replace(
            verdict="passed" if record.passed else "failed",
            due=record.due if record.passed else None,
            warnings=(*record.warnings, *flags),
        )
        if project.design.adaptation and record.stored and not extra:
            record = record.replace(warnings=(*record.warnings, _must_adapt(project.design.adaptation.doing)))
        units.file(record, self._writers.certificate(record, project.built_in), draft)
        return Calibrated(record.passed, record, units.path(unit), units.path(unit, "html"), own, flags, verdict)

    def _rezeroed(self, device: Device, unit: str) -> Calibration:
        slot = store.active_slot(device, store.status(device)) if self._stores else None
        last = last_calibration(self._units, unit, self.project.built_in, slot)
        run = self.procedure.rezero(device, self.source, last)
        return self._judge.rezeroed(unit, run, last, not self.options.replace)

    def _judged(self, unit: str, held: str, run: Run) -> tuple[Calibration, bool]:
        """Return the unit's record with this run, and whether the run is only an extra one, under other conditions."""
        reused, options = self.procedure.reused, self.options
        if reused and run.is_rezero:
            return self._judge.rezeroed(unit, run, reused, not options.replace), False
        renamed = options.force and key(held) != key(unit)
        old = None if options.replace or renamed else self._units.records.get(unit)
        if (
            not old
            or reused
            or key(run.conditions) in ("", key(old.conditions), key((old.gains_from or old).conditions))
        ):
            return self._judge.new_record(unit, run, None if options.replace else old or reused), False
        if old.design_hash != self.project.built_in.hash and not self._loadable:
            raise WrongUnit(
                f"unit {unit} was calibrated for another design, under other conditions; "
                f"first give it --points {self._units.path(unit)}, or give --replace to store this run instead"
            )
        logger.warning(f"unit {unit} keeps its first run, and this one is compared with it; --replace stores it")
        return self._judge.with_extra_run(old, unit, run), True

    def _store(self, device: Device, record: Calibration, locks: bool) -> tuple[Calibration, Verdict | None]:
        """Write a calibration to the unit's store, and verify it."""
        logger.info("Storing the calibration")
        if self._loadable or device.design.corrects_inputs:
            store.write_fits(device, record.unit, unit_fits(device.design, record))
        else:
            store.write(device, record.unit, record.channels)
        if locks:
            locking.lock(device, self._key)
        trial = Trial(self._target, Plan())
        trial.run_on(device)
        return record.replace(stored=self.project.board.store), verdict_of(trial)

    def _build(
        self, device: Device, record: Calibration, folder: Path, locks: bool, flashes: bool
    ) -> tuple[Calibration, Verdict | None]:
        """Compile a calibration into the unit's own project, and verify that on the board or else on an emulator."""
        design, toolchain = calibrated(self.project.design, record.channels), self.options.toolchain
        design = design.replace(setup=design.setup.replace(lock=locks or None))
        self._writers.project(self.project, record.unit, design, folder)
        image, verdict, ports = None, None, [self.options.port] if flashes and self.options.port else []
        if ports:
            device.session.link.close()  # the uploader needs the port
            image = flash_project(folder, ports[0], toolchain).elf
        if ports or self.project.board.emulator:
            verdict = run_checks(Devices(folder, ports, toolchain), Plan(), ResultFiles())
        return record.replace(stored="build", firmware=firmware_of(folder, image), locked=locks and flashes), verdict


def _must_adapt(doing: str) -> str:
    return (
        f"a new calibration discards the unit's site, so it begins {doing} as soon as it runs; "
        "once it is installed, give it `phiq calibrate --zero --replace`"
    )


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
    station, source = Station(project, options, writers, ships), options.source
    with scpi_source(source) if isinstance(source, str | os.PathLike) else nullcontext(source) as driver:
        station.source = driver
        yield station
