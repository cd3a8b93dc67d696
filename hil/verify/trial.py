"""A trial: every check of one device, from the vectors to the live stages."""

import logging

from phiq.core.errors import DeviceError
from phiq.core.model.setup import Budget
from phiq.firmware.boards.routes import Route
from phiq.firmware.toolchain.build import Build
from phiq.hil.targets.rig import rig_for
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.verify.baseline import Baseline
from phiq.hil.verify.header import wrong_constants
from phiq.hil.verify.live import gaps
from phiq.hil.verify.live.findings import Failure
from phiq.hil.verify.live.records import check_records
from phiq.hil.verify.live.stages import AFTERWARDS, WHILE_CONNECTED
from phiq.hil.verify.live.stimulus import Run
from phiq.hil.verify.live.subject import Subject
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.sensors import check_sensors
from phiq.hil.verify.site import stage as site
from phiq.hil.verify.unit import audit_store, compare_with_file
from phiq.hil.verify.vectors.comparison import Checker

logger = logging.getLogger(__name__)


class Trial:
    def __init__(self, target: Target, plan: Plan, place: str = "") -> None:
        """`place` is the folder or file to name in the replay command. By default it is the project's folder."""
        self.target, self.plan = target, plan
        self.place = place or str(target.project and target.project.directory)
        self.live = Subject(target, plan.stimulus)
        self.findings = self.live.findings
        self.device: Device | None = None
        self.built: Build | None = None
        self.baseline: Baseline | None = None
        self.fault: str | None = f"{target.name}: interrupted, so there is no verdict"
        self._prepare()

    def _prepare(self) -> None:
        self.sources, self._waveforms = self.plan.vectors_for(self.live.program)
        self.checker = Checker(self.live.program, self.plan.seed)

    @property
    def mismatches(self) -> int:
        return sum(outcome.mismatches for outcome in self.checker.outcomes)

    @property
    def runs(self) -> list[Run]:
        """The packets that a node really sent."""
        return [run for run in (self.findings.played.packets, *self.checker.runs) if run]

    @property
    def board(self) -> str:
        """The name of the project's board, or else the one that the device reports."""
        if self.target.board:
            return self.target.board.name
        return self.device.session.identity.board if self.device else ""

    def run(self) -> None:
        """Connect to the device, and run every check. A link error ends the trial, and is left in `fault`."""
        target, live, watches = self.target, self.live, self.plan.watches
        try:
            budgeted = live.nominal.setup.budget.replace(cycles=None) != Budget()
            if target.project and (budgeted or not target.port):
                self.built = target.built
            with live.power_up() if watches and not (target.port or target.route) else target.connect() as device:
                self._check(device)
            if watches and not self.mismatches:
                live.run([*AFTERWARDS, site.check_on_scratch])
            # Without a record in use, an earlier failure would be blamed on the records.
            if watches and live.stored and (live.slot or not (self.mismatches or self.findings.failures)):
                check_records(live)
            compare_with_file(live)
            self.fault = None
        except DeviceError as error:
            self.fault = str(error)

    def run_on(self, device: Device) -> None:
        """Run the checks that are possible on a device that is already connected."""
        self._check(device)
        self.fault = None

    def _check(self, device: Device) -> None:
        target, plan, live, findings = self.target, self.plan, self.live, self.findings
        self.device = live.device = device
        audit_store(live, plan.require_calibration)
        if live.slot:
            self._prepare()
        self._check_vectors(device)
        if target.route:
            self._check_route(target.route, device)
            return
        if (plan.whole or plan.watches) and not self.mismatches:
            if target.project:
                findings.failures += [Failure("node", "header", text) for text in wrong_constants(target.project)]
            check_sensors(live, bool(plan.network_wired))
            live.run([site.check_library])
        if plan.watches and not (self.mismatches or findings.failures):
            live.rig = rig_for(target, device.session.identity.board, plan.source, plan.read_pin)
            live.run([*WHILE_CONNECTED, site.check_at_port])
        else:
            findings.gaps.append(gaps.whole_loop(device.program))

    def _check_vectors(self, device: Device) -> None:
        if self.sources:
            waves = ", and then waveforms," if self._waveforms else ""
            logger.info(f"Checking {sum(map(len, self.sources.values())):,} vectors{waves} on {device.name}")
        for source, codes in self.sources.items():
            self.checker.check(device, source, codes)
        for source, recordings in self._waveforms.items():
            self.checker.check_waves(device, source, recordings)

    def _check_route(self, route: Route, device: Device) -> None:
        """Run the framework's own live stage, if it has one, and note what is not covered."""
        found = self.findings
        if route.live and self.plan.watches and not self.mismatches:
            found.played.samples = route.live(self.target, device, self.plan, found)
        elif route.live:
            found.gaps.append(f"the path from {route.title}'s sensors to the decision, as the live stage did not run")
        found.gaps += [*route.gaps, *(() if self.target.port else route.emulated_gaps)]
