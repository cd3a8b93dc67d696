"""A trial: every check of one device, from the vectors to the live stages."""

import logging
from dataclasses import replace

from phiq.core.errors import DeviceError
from phiq.core.formats.calibration import UNIT_PATTERN, load_calibration
from phiq.core.formats.slots import Slot
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.setup import Budget
from phiq.firmware.boards.routes import Route
from phiq.firmware.project.folder import UNITS
from phiq.firmware.toolchain.build import Build
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.verify.header import wrong_constants
from phiq.hil.verify.live import gaps
from phiq.hil.verify.live.centre import Run
from phiq.hil.verify.live.findings import Failure
from phiq.hil.verify.live.node import Played
from phiq.hil.verify.live.stages import LiveOptions, LiveStages
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.sensors import Sensors, check_sensors
from phiq.hil.verify.unit import audit_store, is_filed
from phiq.hil.verify.vectors.comparison import Checker

logger = logging.getLogger(__name__)


class Trial:
    def __init__(self, target: Target, plan: Plan, place: str = "") -> None:
        """`place` is the folder or file to name in the replay command. By default it is the project's folder."""
        self.target, self.plan = target, plan
        self.place = place or str(target.project and target.project.directory)
        self.live = LiveStages(target, plan.live or LiveOptions(), plan.stimulus)
        self.device: Device | None = None
        self.stored: store.Stored | None = None
        self.slot: Slot | None = None
        self.built: Build | None = None
        self.sensors = Sensors()
        self.fault: str | None = f"{target.name}: interrupted, so there is no verdict"
        self._prepare(target.program)

    def _prepare(self, program: Program) -> None:
        self.sources, self.checker = self.plan.sources(program), Checker(program, self.plan.seed)

    @property
    def design(self) -> Design:
        return self.checker.program.design

    @property
    def runs(self) -> list[Run]:
        """The packets that a node really sent."""
        return [run for run in (self.live.played.packets, *self.checker.runs) if run]

    def run(self) -> None:
        """Connect to the device, and run every check. A link error ends the trial, and is left in `fault`."""
        target = self.target
        try:
            budgeted = self.design.setup.budget.replace(cycles=None) != Budget()
            if target.project and (budgeted or not target.port):
                self.built = target.built
            with self.live.connect() if self.plan.watches and not target.route else target.connect() as device:
                self._check(device)
            if self.plan.watches and not self.mismatches:
                self.live.check_schedule()
            if self.stored and self.plan.watches:
                self._check_records()
            if self.slot:
                self._compare_with_record(self.slot)
            self.fault = None
        except DeviceError as error:
            self.fault = str(error)

    def _check_records(self) -> None:
        """Power up an emulator with each kind of calibration record, or note why that cannot be done."""
        target, findings = self.target, self.live.findings
        if target.port:
            findings.gaps.append("power-up with other calibration records, which is tried only on an emulator")
        elif target.board and target.board.emulates_store:
            # Without a record in use, an earlier failure would be blamed on the records.
            if self.slot or not (self.mismatches or findings.failures):
                self.live.check_records()
        elif target.project and target.project.has_store:
            findings.gaps.append("the calibration store, because QEMU cannot write this chip's flash")

    def run_on(self, device: Device) -> None:
        """Run the checks that are possible on a device that is already connected."""
        self._check(device)
        self.fault = None

    @property
    def mismatches(self) -> int:
        return sum(outcome.mismatches for outcome in self.checker.outcomes)

    def _check(self, device: Device) -> None:
        self.device, findings = device, self.live.findings
        self.stored, self.slot = audit_store(self.target, device, findings, self.plan.require_calibration)
        if self.slot:
            self._prepare(replace(device.program, design=self.slot.on(device.design)))
        waveforms = self.plan.waveforms(self.design)
        if self.sources:
            waves = ", and then waveforms," if waveforms else ""
            logger.info(f"Checking {sum(map(len, self.sources.values())):,} vectors{waves} on {device.name}")
        for source, codes in self.sources.items():
            self.checker.check(device, source, codes)
        for source, recordings in waveforms.items():
            self.checker.check_waves(device, source, recordings)
        if self.target.route:
            self._check_route(self.target.route, device)
            return
        if (self.plan.whole or self.plan.watches) and not self.mismatches:
            self._check_node(device)
        if self.plan.watches and not (self.mismatches or findings.failures):
            self.live.run(device, self.checker.program, self.stored, answering=not self.sensors.doubt)
        else:
            findings.gaps.append(gaps.whole_loop(device.program))

    def _check_route(self, route: Route, device: Device) -> None:
        """Run the framework's own live stage, if it has one, and note what is not covered."""
        findings = self.live.findings
        if route.live and self.plan.watches and not self.mismatches:
            self.live.played = Played(samples=route.live(self.target, device, self.plan, findings))
        elif route.live:
            findings.gaps.append(
                f"the path from {route.title}'s sensors to the decision, as the live stage did not run"
            )
        findings.gaps += [*route.gaps, *(() if self.target.port else route.emulated_gaps)]

    def _check_node(self, device: Device) -> None:
        """Check what neither the vectors nor fed codes reach: the header's constants, and the node's own sensors."""
        findings, project = self.live.findings, self.target.project
        if project:
            findings.failures += [Failure("node", "header", text) for text in wrong_constants(project)]
        self.sensors = check_sensors(self.target, device, bool(self.plan.network_wired))
        if self.sensors.failure:
            findings.failures.append(self.sensors.failure)
        if self.sensors.doubt:
            findings.warnings.append(self.sensors.doubt)

    def _compare_with_record(self, slot: Slot) -> None:
        """Warn if the project's record of this unit says that it failed, or has another calibration."""
        if self.target.project and UNIT_PATTERN.fullmatch(slot.unit):
            path = self.target.project.directory / UNITS / f"{slot.unit}.json"
            record, doubts = load_calibration(path) if path.is_file() else None, self.live.findings.warnings
            if record and record.failures:
                doubts.append(f"the readings of unit {slot.unit}, which failed its last test: {record.failures[0]}")
            elif record and not is_filed(slot, record, self.design):
                doubts.append(
                    f"the readings of unit {slot.unit}, which holds another calibration than the one in {path}"
                )

    @property
    def board(self) -> str:
        """The name of the project's board, or else the one that the device reports."""
        return (
            self.target.board.name if self.target.board else self.device.session.identity.board if self.device else ""
        )
