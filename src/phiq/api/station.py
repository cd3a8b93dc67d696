"""One unit's way through a calibration station: flash, measure, judge, store, verify and certify."""

import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from phiq.api.firmware import flash, write
from phiq.api.hil import Verdict, verify
from phiq.core.errors import DeviceError, InputError
from phiq.core.formats.calibration import Calibration, Run, calibrated, now
from phiq.core.words import key
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.key import KEY_FOLDER, Key
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.measuring import Measurer, Prompt
from phiq.hil.bench.procedure import Procedure
from phiq.hil.bench.units import Units, WrongUnit, firmware_of
from phiq.hil.curves import unit_fits
from phiq.hil.targets.rig import Source
from phiq.hil.targets.target import Target
from phiq.hil.transport import locking, store
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import Unsupported, open_session
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import verdict_of
from phiq.hil.verify.trial import Trial
from phiq.templates.node.node import DRIFT_FILE
from phiq.templates.options import CodeOptions
from phiq.templates.render import render

logger = logging.getLogger(__name__)

HIL = "HIL: "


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


@dataclass
class Station:
    project: Project
    port: str | None
    toolchain: Toolchain | None
    procedure: Procedure
    source: Source | None
    prompt: Prompt | None
    samples: int
    notes: dict[str, str]
    """The reference, conditions, operator and station, for the record."""
    valid_days: int
    force: bool
    replace: bool
    lock: bool | None
    """Whether to lock units. If None, only a unit whose record says that it was locked is locked again."""
    units: Units = field(init=False)
    _target: Target = field(init=False)

    def __post_init__(self) -> None:
        self.units, self._target = Units(self.project), Target(self.project, self.port, self.toolchain)

    @property
    def _stores(self) -> bool:
        return self.project.has_store and (self.port is not None or self.project.board.emulates_store)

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
            asks = self.prompt or (lambda _: "")
            unit = self.units.name(unit or held or (reused and reused.unit) or asks("This unit's serial number: "))
            if reused and key(reused.unit) != key(unit) and not self.force:
                raise WrongUnit(f"those points are of unit {reused.unit}, and this is {unit}; measure it afresh")
            resumed = reused and not held and unit in (drafts := self.units.unfinished) and reused == drafts[unit][1]
            if not (self.force or resumed) and (self._stores or self.port):  # otherwise there is no board to mix up
                self.units.refuse_mix_up(unit, held)
            if held and key(held) != key(unit):
                logger.warning(f"this board was unit {held}, and is to be {unit}")
            return self._finish(device, unit, held, None if self.port else self._target.built.elf, flashes=False)

    def produce(self, unit: str, flashes: bool) -> Calibrated:
        """Flash if need be, and calibrate, the next board of a line, which may be blank."""
        unit, held, image, current = self.units.name(unit), "", None, False
        if flashes and self.units.is_taken(unit) and not self.force:  # ask first, since flashing may erase its name
            held, current = self._before_flashing()
            self._check_serial(unit, held)
        if not self.port:
            image = self._target.built.elf
        elif flashes and not current:
            image = flash(self.project.directory, self.port, toolchain=self.toolchain).elf
        own_store = self.units.path(unit, "store.bin").absolute() if self._stores and not self.port else None
        self.units.folder.mkdir(exist_ok=True)
        with (
            self._target.open(store=own_store) as link,
            self._target.greet(link, any_unit=True, any_design=self._loadable) as device,
        ):
            held = self._serial(device) or held
            if not self.force and (self._stores or self.port):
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
        project, procedure = self.project, self.procedure
        locks = self._locks(device, unit)
        has_sensors = project.is_edited("src/sensors") or any(each.sensor for each in project.design.inputs)
        measurer = Measurer(device, project.board, self.source, self.prompt, self.samples, has_sensors)
        run = Run(date=now(), method=procedure.method, channels=procedure.measure(measurer), **self.notes)
        another = self.force and key(held) != key(unit)
        record, further = self._record(unit, run, None if self.replace or another else self.units.records.get(unit))
        own, verdict, draft, flags = None, None, None, self.units.flags(record)
        if not further:
            record = record.replace(firmware=firmware_of(project.directory, image))
        if not record.failures and not further:
            draft = self.units.set_apart(record, "unfinished")
            try:
                own, verdict, image = self._store(device, record, image, flashes, locks)
            except DeviceError as error:
                raise DeviceError(f"{error}\nThe points are safe: to go on, give --points {draft}") from error
            record = record.replace(
                stored="build" if own else project.board.store,
                firmware=firmware_of(own or project.directory, image),
                **_checked(verdict, record),
            )
        elif locks and self._stores and not record.failures:
            locking.lock(device, self._key)
        if self._stores and project.has_lock:
            with suppress(Unsupported):
                record = record.replace(locked=locking.is_locked(device))
        elif own:
            record = record.replace(locked=locks and flashes)
        record = record.replace(verdict="passed" if record.passed else "failed", warnings=(*record.warnings, *flags))
        if not record.passed:
            record = record.replace(due=None)
        self.units.file(record, render("report/certificate.html.j2", record=record, design=procedure.design), draft)
        files = self.units.path(unit), self.units.path(unit, "html")
        return Calibrated(record.passed, record, *files, own, flags, verdict)

    def _record(self, unit: str, run: Run, old: Calibration | None) -> tuple[Calibration, bool]:
        """Judge a run. Returns the unit's record, and whether the run is only an extra one, under other conditions."""
        design, procedure = self.procedure.design, self.procedure
        earlier, conditions = None if self.replace else old or procedure.reused, key(run.conditions)
        others = [each for each in earlier.other_runs if key(each.conditions) != conditions] if earlier else []
        further = bool(old and conditions and conditions != key(old.conditions) and not procedure.reused)
        if further and old and old.design_hash != design.hash and not self._loadable:
            raise WrongUnit(
                f"unit {unit} was calibrated for another design, under other conditions; "
                f"first give it --points {self.units.path(unit)}, or give --replace to store this run instead"
            )
        if further and old:
            logger.warning(f"unit {unit} keeps its first run, and this one is compared with it; --replace stores it")
            kept = old.model_dump(include={"stored", "checked_on", "vectors", "mismatches", "firmware", "locked"})
            run, others = Run(**{name: getattr(old, name) for name in Run.model_fields}), [*others, run]
            kept["failures"] = [each for each in old.failures if each.startswith(HIL)]
            kept["warnings"] = [each for each in old.warnings if each.startswith(HIL)]
        else:
            kept = {}
        run = procedure.judge(run)
        others = [procedure.judge(each, run) for each in others]
        found = {"failures": [*kept.get("failures", ())], "warnings": [*kept.get("warnings", ())]}
        for each in (run, *others):
            under = f"under {each.conditions}: " * (each is not run)
            found["failures"] += [under + text for fit in each.channels for text in fit.failures]
            found["warnings"] += [f"{under}{fit.name}: {text}" for fit in each.channels for text in fit.warnings]
        if further and not (kept["stored"] or found["failures"]):
            found["failures"] = ["its first run failed, and was never stored; repeat that"]
        measured = min([run.date, *(point.time for fit in run.channels for point in fit.points if point.time)])
        due = date.fromisoformat(measured[:10]) + timedelta(self.valid_days)
        identity = {"unit": unit, "design": design.name, "design_hash": design.hash, "board": self.project.board.name}
        fields = dict(run) | kept | found | identity | {"other_runs": others, "due": due.isoformat()}
        return Calibration(**fields), further

    def _store(
        self, device: Device, record: Calibration, image: Path | None, flashes: bool, locks: bool
    ) -> tuple[Path | None, Verdict | None, Path | None]:
        """Store and verify a calibration. Returns the unit's own project if it needs one, the verdict and the image."""
        if self._stores:
            logger.info("Storing the thresholds")
            if self._loadable:
                store.write_with_design(device, record.unit, unit_fits(device.design, record))
            else:
                store.write(device, record.unit, record.channels)
            if locks:
                locking.lock(device, self._key)
            trial = Trial(self._target, Plan())
            trial.run_on(device)
            return None, verdict_of(trial), image
        own = _build_for(record, self.project, locks)
        if not flashes:
            return own, verify(own, toolchain=self.toolchain) if self.project.board.emulator else None, None
        device.session.link.close()  # the uploader needs the port
        image = flash(own, self.port, toolchain=self.toolchain).elf
        return own, verify(own, port=self.port, toolchain=self.toolchain), image


def _checked(verdict: Verdict | None, record: Calibration) -> dict[str, object]:
    if verdict is None:
        return {}
    wrong = [f"{verdict.mismatches:,} of {verdict.vectors:,} vectors mismatched"] * bool(verdict.mismatches)
    wrong += [*(each.text for each in verdict.failures), *verdict.over_budget, *verdict.faults]
    return {
        "checked_on": verdict.device,
        "vectors": verdict.vectors,
        "mismatches": verdict.mismatches,
        "failures": [HIL + text for text in wrong],
        "warnings": [*record.warnings, *(HIL + text for text in verdict.warnings)],
    }


def _build_for(record: Calibration, project: Project, locks: bool) -> Path:
    """Copy the project, with the user's own files, and generate it with this unit's thresholds. Returns the folder."""
    own, top = project.directory / UNITS / record.unit, {UNITS, KEY_FOLDER, ".pio", ".git", "report.html"}
    try:
        shutil.copytree(
            project.directory,
            own,
            dirs_exist_ok=True,
            ignore=lambda at, _: top if Path(at) == project.directory else (),
        )
    except OSError as error:
        raise InputError(f"{own}: cannot copy the project there ({error}); check the folder") from error
    options = CodeOptions(project.manifest.optimize, unit=record.unit, drift=DRIFT_FILE in project.manifest.files)
    design = calibrated(project.design, record.channels)
    write(design.replace(setup=design.setup.replace(lock=locks or None)), own, project.board, options)
    return own
