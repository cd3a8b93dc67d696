"""One device put through some sources of vectors."""

import logging
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from phiq.core.errors import DeviceError
from phiq.core.formats.calibration import UNIT_PATTERN, calibrated, load_calibration
from phiq.core.formats.slots import Slot
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.setup import Budget
from phiq.firmware.project.folder import UNITS
from phiq.firmware.routes import Route
from phiq.firmware.toolchain.build import Build
from phiq.hil.bench import store
from phiq.hil.live import gaps
from phiq.hil.live.centre import Run
from phiq.hil.live.findings import Failure
from phiq.hil.live.node import Played
from phiq.hil.live.stages import LiveOptions, LiveStages
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import UNCOUNTED, Device, Timing
from phiq.hil.verify.baseline import Baseline
from phiq.hil.verify.comparison import EXAMPLES, Checker, Mismatch
from phiq.hil.verify.coverage import UNSEARCHED, Tally
from phiq.hil.verify.header import wrong_constants
from phiq.hil.verify.junit import Case
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.sensors import Sensors, check_sensors
from phiq.hil.verify.unit import audit_store, is_filed
from phiq.hil.verify.verdict import Cycles, Verdict

logger = logging.getLogger(__name__)

UNFITTED = "not calibrated"


def _failures(verdict: Verdict, stage: str) -> list[str]:
    return [f"{each.part}: {each.text}" for each in verdict.failures if each.stage == stage]


def _case(name: str, failures: Sequence[str], gaps: Sequence[str] = ()) -> Case:
    if failures:
        return Case(name, "failure", failures[0], "\n".join(failures))
    return Case(name, "skipped", f"Not covered: {'; '.join(gaps)}") if gaps else Case(name)


class Trial:
    def __init__(self, target: Target, plan: Plan, place: str = "") -> None:
        """`place` is the folder or file to name in a command that repeats it. By default it is the project's."""
        self.target, self.plan = target, plan
        self._place = place or str(target.project and target.project.directory)
        self.live = LiveStages(target, plan.live or LiveOptions(), plan.contexts, plan.seed, plan.log_codes)
        self.device: Device | None = None
        self.stored: store.Stored | None = None
        self.slot: Slot | None = None
        self._built: Build | None = None
        self._sensors = Sensors()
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
        """Trouble with the link ends it, and is left in `fault`."""
        target, findings = self.target, self.live.findings
        try:
            budgeted = self.design.setup.budget.replace(cycles=None) != Budget()
            if target.project and (budgeted or not target.port):
                self._built = target.built
            with self.live.connect() if self.plan.watches and not target.route else target.connect() as device:
                self._check(device)
            if self.plan.watches and not self._mismatches:
                self.live.check_schedule()
            if self.stored and self.plan.watches and not target.port and target.board and target.board.emulates_store:
                if self.slot or not (self._mismatches or findings.failures):  # or they would take the blame
                    self.live.check_records()
            elif self.stored and self.plan.watches and target.port:
                findings.gaps.append("power-up with other calibration records, which is tried only on an emulator")
            elif self.stored and self.plan.watches and target.project and target.project.has_store:
                findings.gaps.append("the calibration store, because QEMU cannot write this chip's flash")
            if self.slot:
                self._compare_with_record(self.slot)
            self.fault = None
        except DeviceError as error:
            self.fault = str(error)

    def run_on(self, device: Device) -> None:
        """As far as it can go on a device that is already connected."""
        self._check(device)
        self.fault = None

    @property
    def _mismatches(self) -> int:
        return sum(outcome.mismatches for outcome in self.checker.outcomes)

    def _check(self, device: Device) -> None:
        self.device, findings = device, self.live.findings
        self.stored, self.slot = audit_store(self.target, device, findings, self.plan.require_calibration)
        if self.slot:
            self._prepare(replace(device.program, design=calibrated(device.design, self.slot.placed)))
        if self.sources:
            waves = ", and then waveforms," * bool(self.design.window)
            logger.info(f"Checking {sum(map(len, self.sources.values())):,} vectors{waves} on {device.name}")
        for source, codes in self.sources.items():
            self.checker.check(device, source, codes)
        for source, recordings in self.plan.waveforms(self.design).items():
            self.checker.check_waves(device, source, recordings)
        if self.target.route:
            self._check_route(self.target.route, device)
            return
        if (self.plan.whole or self.plan.watches) and not self._mismatches:
            self._check_node(device)
        if self.plan.watches and not (self._mismatches or findings.failures):
            self.live.run(device, self.checker.program, self.stored, answering=not self._sensors.doubt)
        else:
            findings.gaps.append(gaps.whole_loop(device.program))

    def _check_route(self, route: Route, device: Device) -> None:
        """A route has its own loop, and so its own live stage, if any."""
        findings = self.live.findings
        if route.live and self.plan.watches and not self._mismatches:
            self.live.played = Played(samples=route.live(self.target, device, self.plan, findings))
        elif route.live:
            findings.gaps.append(
                f"the path from {route.title}'s sensors to the decision, as the live stage did not run"
            )
        findings.gaps += [*route.gaps, *(() if self.target.port else route.emulated_gaps)]

    def _check_node(self, device: Device) -> None:
        """What neither the vectors nor fed codes reach: the header's constants, and the node's own sensors."""
        findings, project = self.live.findings, self.target.project
        if project:
            findings.failures += [Failure("node", "header", text) for text in wrong_constants(project)]
        self._sensors = check_sensors(self.target, device, bool(self.plan.network_wired))
        if self._sensors.failure:
            findings.failures.append(self._sensors.failure)
        if self._sensors.doubt:
            findings.warnings.append(self._sensors.doubt)

    @property
    def _ran_node(self) -> bool:
        """Whether it was seen to run with sensors of its own, or as the centre of nodes that have them."""
        unwired = self._sensors.unwired or self.plan.network_wired is False
        return not unwired and bool({"live", "network", "boot"} & set(self.live.findings.stages))

    def _compare_with_record(self, slot: Slot) -> None:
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
        """The project's, or else the device's own word."""
        return (
            self.target.board.name if self.target.board else self.device.session.identity.board if self.device else ""
        )

    @property
    def cycles(self) -> Cycles | None:
        timings = {outcome.source: outcome.timing for outcome in self.checker.outcomes}
        every = sum(timings.values(), Timing())
        typical = timings.get("logs", every)
        return (
            Cycles(round(typical.total / typical.calls, 1), every.worst)
            if typical.calls and every.worst < UNCOUNTED
            else None
        )

    def baseline(self) -> Baseline:
        built = None if self.target.port else self._built  # there is no telling which image a port has
        return Baseline(
            board=self.board,
            design_hash=self.target.program.design.hash,
            flash_bytes=built and built.flash_bytes,
            ram_bytes=built and built.ram_bytes,
            worst_cycles=self.cycles and self.cycles.worst,
            logs=self.plan.replayed,
        )

    @property
    def _worst_cycles(self) -> int | None:
        if any(outcome.timing.worst == UNCOUNTED for outcome in self.checker.outcomes):
            return UNCOUNTED  # or more
        return self.cycles.worst if self.cycles else None

    def _unmeasured(self) -> dict[str, list[str]]:
        """The parts of the budget and of the baseline that this device cannot be held to."""
        target, budget, recorded = self.target, self.design.setup.budget, self.plan.baseline
        found: dict[str, list[str]] = {"budget": [], "baseline": []}
        if budget.cycles is not None and self._worst_cycles is None:
            found["budget"].append(f"the budget for cycles, because {target.name} cannot count them")
        if target.port and budget.replace(cycles=None) != Budget():
            instead = "; the project's own build was held to them" * bool(target.project)
            found["budget"].append(f"the budgets for flash and RAM, on the image at the port{instead}")
        if target.port and recorded and (recorded.flash_bytes or recorded.ram_bytes):
            found["baseline"].append("the baseline's flash and RAM, which cannot be measured through a port")
        if recorded and recorded.worst_cycles is not None and self._worst_cycles is None:
            found["baseline"].append(f"the baseline's cycles, because {target.name} cannot count them")
        return found

    def _gaps(self) -> list[str]:
        target, findings = self.target, self.live.findings
        found = [*findings.warnings, *findings.gaps, *(gap for own in self._unmeasured().values() for gap in own)]
        if target.board and target.board.is_chip and not target.port:
            found.append(gaps.EMULATED)
        return found

    def verdict(self) -> Verdict:
        target, outcomes, device, budget = self.target, self.checker.outcomes, self.device, self.design.setup.budget
        examples = tuple(example for outcome in outcomes for example in outcome.examples)[:EXAMPLES]
        sent = {
            each.source: self.sources[each.source][: each.vectors] for each in outcomes if each.source in self.sources
        }
        sent, program = sent | self.checker.values, self.checker.program.on_values
        tally, worst = Tally(program, *sent.values()), self._worst_cycles
        compared = self.plan.baseline if not self.fault else None
        findings, suspect = self.live.findings, self.checker.suspect
        coverage = tally.coverage(sent, self.plan.contexts(self.design))
        replay = self._replay(examples[0] if examples else None) if suspect else None
        return Verdict(
            checked="node" if self._ran_node else "library",
            vectors=sum(outcome.vectors for outcome in outcomes),
            mismatches=self._mismatches,
            device="port" if target.port else "emulator" if target.board and target.board.is_chip else "host",
            board=device.session.identity.board if device else self.board,
            unit=device.session.identity.unit if device else "",
            design_hash=self.target.program.design.hash,
            log_rows=len(sent.get("logs", ())),
            streamed_samples=sum(outcome.samples for outcome in outcomes),
            resent_frames=device.session.resent if device else 0,
            resets=device.resets if device else 0,
            cycles=self.cycles,
            power_down=findings.power_down,
            calibration=UNFITTED if self.slot and self.slot.fits == () else str(self.stored) if self.stored else None,
            first_mismatches=examples,
            suspect=suspect,
            replay=replay
            or (self._command("--only", "live", "--seed", str(self.plan.seed)) if findings.failures else None),
            stages=tuple(findings.stages),
            live_samples=self.live.played.samples,
            failures=tuple(findings.failures),
            warnings=tuple(findings.warnings),
            over_budget=(self._built.over_budget if self._built else ()) + budget.exceeded(cycles=worst),
            regressions=compared.regressions(self.baseline()) if compared else (),
            faults=(self.fault,) if self.fault else (),
            coverage=replace(coverage, gaps=(*self._gaps(), *coverage.gaps)),
            unreached=tally.unreached,
            unreached_by_logs=Tally(program, sent["logs"], logs=True).unreached if "logs" in sent else None,
        )

    def cases(self, verdict: Verdict) -> list[Case]:
        cases = []
        for outcome in self.checker.outcomes:
            if outcome.mismatches and verdict.suspect:
                lines = [
                    f"Most likely at fault: {verdict.suspect.text}",
                    f"Replay: {verdict.replay}",
                    *outcome.examples,
                ]
                message = f"{outcome.mismatches} of {outcome.vectors} vectors mismatch"
                cases.append(Case(outcome.source, "failure", message, "\n".join(map(str, lines))))
            elif outcome.finished:
                cases.append(Case(outcome.source))
        for stage in verdict.stages:
            cases.append(_case(stage, _failures(verdict, stage)))
        cases.append(_case("node", _failures(verdict, "node"), self._doubts(verdict)))
        budgeted = self.design.setup.budget != Budget() and (not self.fault or verdict.over_budget)
        unmeasured = self._unmeasured()
        if budgeted:
            cases.append(_case("budget", verdict.over_budget, unmeasured["budget"]))
        if self.plan.baseline and not self.fault:
            cases.append(_case("baseline", verdict.regressions, unmeasured["baseline"]))
        skipped = [*self.live.findings.gaps, *(gap for gap in verdict.coverage.gaps if gap.startswith(UNSEARCHED))]
        for gap in dict.fromkeys(skipped):
            cases.append(Case(re.split(r"[,:;.] ", gap)[0], "skipped", f"Not covered: {gap}"))
        return cases + [Case("device", "error", fault) for fault in verdict.faults]

    def _doubts(self, verdict: Verdict) -> list[str]:
        """Why this run does not show that the node works."""
        if verdict.warnings:
            return list(verdict.warnings)
        if verdict.mismatches or verdict.failures or verdict.faults:
            return ["the node, because another case did not pass"]
        return [] if self._ran_node else ["the node, because this was a check of the library"]

    def _replay(self, mismatch: Mismatch | None) -> str:
        """With no mismatch of a vector, it is a packet or a window that was wrong."""
        source = mismatch.source if mismatch else next(each.source for each in self.checker.outcomes if each.mismatches)
        if mismatch and not self.checker.program.stateful:
            return self._command(f"--vector={','.join(map(str, mismatch.codes.values()))}")
        logs = [word for log in self.plan.logs for word in ("--data", str(log))] * (source == "logs")
        return self._command("--only", source, "--seed", str(self.checker.seed), *logs)

    def _command(self, *options: str) -> str:
        return shlex.join(
            ["phiq", "hil", self._place, *(["--port", self.target.port] if self.target.port else []), *options]
        )
