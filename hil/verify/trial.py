"""One device put through some sources of vectors."""

import logging
import shlex
from dataclasses import replace

from phiq.core.errors import DeviceError
from phiq.core.formats.calibration import UNIT_PATTERN, calibrated, load_calibration
from phiq.core.formats.slots import Slot
from phiq.core.model.design import Design
from phiq.core.model.program import Program
from phiq.core.model.setup import Budget
from phiq.firmware.project.folder import UNITS
from phiq.firmware.toolchain.build import Build
from phiq.hil.bench import store
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import UNCOUNTED, Device, Timing
from phiq.hil.verify.baseline import Baseline
from phiq.hil.verify.comparison import EXAMPLES, Checker, Mismatch
from phiq.hil.verify.coverage import Tally
from phiq.hil.verify.junit import Case
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.verdict import Cycles, Verdict

logger = logging.getLogger(__name__)


class Trial:
    def __init__(self, target: Target, plan: Plan) -> None:
        self.target, self.plan = target, plan
        self.device: Device | None = None
        self.stored: store.Stored | None = None
        self.slot: Slot | None = None
        self._built: Build | None = None
        self.fault: str | None = f"{target.name}: interrupted, so there is no verdict"
        self._prepare(target.program)

    def _prepare(self, program: Program) -> None:
        self.sources, self.contexts = self.plan.sources(program)
        self.checker = Checker(program, self.plan.seed)

    @property
    def design(self) -> Design:
        return self.checker.design

    def run(self) -> None:
        """Trouble with the link ends it, and is left in `fault`."""
        try:
            if self.plan.baseline or self.design.setup.budget.replace(cycles=None) != Budget():
                self._built = self.target.built  # for its sizes, even if the device is at a port
            with self.target.connect() as device:
                self.run_on(device)
            if self.slot:
                self._compare_with_record(self.slot)
        except DeviceError as error:
            self.fault = str(error)

    def run_on(self, device: Device) -> None:
        self.device = device
        if self.target.project.manifest.calibration:
            self.stored = store.status(device)
            if slot := store.active_slot(device, self.stored):
                self._prepare(replace(device.program, design=calibrated(device.design, slot.placed)))
                self.slot = slot
        logger.info(f"Checking {sum(map(len, self.sources.values())):,} vectors on {device.name}")
        for source, codes in self.sources.items():
            self.checker.check(device, source, codes)
        self.fault = None

    def _compare_with_record(self, slot: Slot) -> None:
        path = self.target.project.directory / UNITS / f"{slot.unit}.json"
        if UNIT_PATTERN.fullmatch(slot.unit) and path.is_file():
            filed = [(each.thresholds, each.falling) for each in load_calibration(path).channels]
            if filed != [(each.thresholds, each.falling) for each in slot.placed]:
                logger.warning(f"{self.target.name} holds another calibration than the one in {path}")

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

    def baseline(self, built: Build | None) -> Baseline:
        return Baseline(
            board=self.target.project.board.name,
            design_hash=self.target.program.design.hash,
            flash_bytes=built and built.flash_bytes,
            ram_bytes=built and built.ram_bytes,
            worst_cycles=self.cycles and self.cycles.worst,
            logs=self.plan.replayed,
        )

    def verdict(self) -> Verdict:
        target, outcomes, device, budget = self.target, self.checker.outcomes, self.device, self.design.setup.budget
        examples = tuple(example for outcome in outcomes for example in outcome.examples)[:EXAMPLES]
        sent = {outcome.source: self.sources[outcome.source][: outcome.vectors] for outcome in outcomes}
        tally, worst = Tally(self.checker.program, *sent.values()), self.cycles.worst if self.cycles else None
        if any(outcome.timing.worst == UNCOUNTED for outcome in outcomes):
            worst = UNCOUNTED  # or more
        elif budget.cycles is not None and worst is None and not self.fault:
            logger.warning(f"the budget for cycles was not checked, because {target.name} cannot count them")
        compared = self.plan.baseline if not self.fault else None
        return Verdict(
            vectors=sum(outcome.vectors for outcome in outcomes),
            mismatches=sum(outcome.mismatches for outcome in outcomes),
            device="port" if target.port else "host" if target.project.board.emulator == "host" else "emulator",
            board=device.session.identity.board if device else target.project.board.name,
            unit=device.session.identity.unit if device else "",
            design_hash=self.target.program.design.hash,
            log_rows=len(sent.get("logs", ())),
            resent_frames=device.session.resent if device else 0,
            resets=device.resets if device else 0,
            cycles=self.cycles,
            calibration=str(self.stored) if self.stored else None,
            first_mismatches=examples,
            suspect=self.checker.suspect,
            replay=self._replay(examples[0] if examples else None) if self.checker.suspect else None,
            over_budget=(self._built.over_budget if self._built else ()) + budget.exceeded(cycles=worst),
            regressions=compared.regressions(self.baseline(self._built)) if compared else (),
            faults=(self.fault,) if self.fault else (),
            coverage=tally.coverage(sent, self.contexts),
            unreached=tally.unreached,
            unreached_by_logs=Tally(self.checker.program, sent["logs"], logs=True).unreached
            if "logs" in sent
            else None,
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
        budgeted = self.design.setup.budget != Budget() and (not self.fault or verdict.over_budget)
        for name, asked, found in (
            ("budget", budgeted, verdict.over_budget),
            ("baseline", self.plan.baseline and not self.fault, verdict.regressions),
        ):
            if asked:
                cases.append(Case(name, "failure", found[0], "\n".join(found)) if found else Case(name))
        return cases + [Case("device", "error", fault) for fault in verdict.faults]

    def _replay(self, mismatch: Mismatch | None) -> str:
        """With no mismatch of a vector, it is a packet that was wrong."""
        source = mismatch.source if mismatch else "packets"
        words = [
            "phiq",
            "hil",
            str(self.target.project.directory),
            *(["--port", self.target.port] if self.target.port else []),
        ]
        if mismatch and not self.checker.program.stateful:
            return shlex.join([*words, f"--vector={','.join(map(str, mismatch.codes.values()))}"])
        logs = [word for log in self.plan.logs for word in ("--data", str(log))] * (source == "logs")
        return shlex.join([*words, "--only", source, "--seed", str(self.checker.seed), *logs])
