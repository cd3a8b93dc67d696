"""One device put through some sources of vectors."""

import logging
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from phiq.core.design import Design, Ints
from phiq.core.errors import DeviceError
from phiq.core.files import StrPath
from phiq.firmware.build import Build, build
from phiq.firmware.pio import Toolchain
from phiq.firmware.project import Project
from phiq.hil.baseline import Baseline, Replayed
from phiq.hil.check import EXAMPLES, Checker, Mismatch
from phiq.hil.contexts import Contexts
from phiq.hil.coverage import Tally
from phiq.hil.device import UNCOUNTED, Device, Timing
from phiq.hil.junit import Case
from phiq.hil.link import Link, open_link
from phiq.hil.session import REFLASH, open_session
from phiq.hil.verdict import Cycles, Verdict
from phiq.hil.virtual import check_emulated, device_command, start_device

logger = logging.getLogger(__name__)


class Target:
    """A project's firmware: on the board at `port`, or else rebuilt and run on its emulator."""

    def __init__(self, project: Project, port: str | None, toolchain: Toolchain | None) -> None:
        self.project, self.port, self._toolchain = project, port, toolchain
        board = project.board
        self.name = port or ("the host process" if board.emulator == "host" else f"the emulated {board.name}")
        self.design = project.design
        self.link: Link | None = None
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """From another thread, end whatever is using it."""
        self._cancelled.set()

    @cached_property
    def built(self) -> Build:
        return build(self.project, self._toolchain)

    @contextmanager
    def connect(self) -> Iterator[Device]:
        board = self.project.board
        remedy = REFLASH if self.port else f"run `phiq generate` again on {self.project.directory}"
        with self._open() as self.link:
            self.link.cancelled = self._cancelled
            with open_session(self.link) as session:
                if (said := session.identity.board) != board.name:
                    logger.warning(f"the project is for {board.name}, but {self.name} says it is {said}")
                yield Device(session, self.design, remedy)

    def _open(self) -> AbstractContextManager[Link]:
        board = self.project.board
        if self.port is not None:
            return open_link(self.port, board.baud)
        check_emulated(board)
        return start_device(device_command(board, self.built.elf), board.baud, self.name)


class Trial:
    def __init__(
        self,
        target: Target,
        sources: Mapping[str, Ints],
        contexts: Contexts,
        seed: int,
        logs: Sequence[StrPath],
        replayed: Replayed | None,
        expected: Baseline | None = None,
    ) -> None:
        self.target, self.sources, self.contexts = target, sources, contexts
        self.logs, self.replayed, self.expected = logs, replayed, expected
        self.checker = Checker(target.design, seed)
        self.device: Device | None = None
        self.fault: str | None = f"{target.name}: interrupted, so there is no verdict"

    def on(self, target: Target) -> "Trial":
        return Trial(target, self.sources, self.contexts, self.checker.seed, self.logs, self.replayed, self.expected)

    @property
    def design(self) -> Design:
        return self.checker.design

    def run(self) -> None:
        """Trouble with the link ends it, and is left in `fault`."""
        try:
            if self.expected:
                _ = self.target.built  # for its sizes
            with self.target.connect() as device:
                self.run_on(device)
        except DeviceError as error:
            self.fault = str(error)

    def run_on(self, device: Device) -> None:
        self.device = device
        logger.info(f"Checking {sum(map(len, self.sources.values())):,} vectors on {device.name}")
        for source, codes in self.sources.items():
            self.checker.check(device, source, codes)
        self.fault = None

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
            design_hash=self.design.hash,
            flash_bytes=built and built.flash_bytes,
            ram_bytes=built and built.ram_bytes,
            worst_cycles=self.cycles and self.cycles.worst,
            logs=self.replayed,
        )

    def verdict(self) -> Verdict:
        target, outcomes, device, budget = self.target, self.checker.outcomes, self.device, self.design.setup.budget
        examples = tuple(example for outcome in outcomes for example in outcome.examples)[:EXAMPLES]
        sent = {outcome.source: self.sources[outcome.source][: outcome.vectors] for outcome in outcomes}
        tally, worst = Tally(self.design, *sent.values()), self.cycles.worst if self.cycles else None
        if any(outcome.timing.worst == UNCOUNTED for outcome in outcomes):
            worst = UNCOUNTED  # or more
        elif budget.cycles is not None and worst is None and not self.fault:
            logger.warning(f"the budget for cycles was not checked, for {target.name} cannot count them")
        compared = self.expected if not self.fault else None
        return Verdict(
            vectors=sum(outcome.vectors for outcome in outcomes),
            mismatches=sum(outcome.mismatches for outcome in outcomes),
            device="port" if target.port else "host" if target.project.board.emulator == "host" else "emulator",
            board=device.session.identity.board if device else target.project.board.name,
            unit=device.session.identity.unit if device else "",
            design_hash=self.design.hash,
            log_rows=len(sent.get("logs", ())),
            resent_frames=device.session.resent if device else 0,
            resets=device.resets if device else 0,
            cycles=self.cycles,
            first_mismatches=examples,
            suspect=self.checker.suspect,
            replay=self._replay(examples[0]) if examples else None,
            over_budget=budget.exceeded(cycles=worst),
            regressions=compared.regressions(self.baseline(target.built)) if compared else (),
            faults=(self.fault,) if self.fault else (),
            coverage=tally.coverage(sent, self.contexts),
            unreached=tally.unreached,
            unreached_by_logs=Tally(self.design, sent["logs"]).unreached if "logs" in sent else None,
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
        budgeted = self.design.setup.budget.cycles is not None and (verdict.cycles or verdict.over_budget)
        for name, asked, found in (
            ("budget", budgeted, verdict.over_budget),
            ("baseline", self.expected and not self.fault, verdict.regressions),
        ):
            if asked:
                cases.append(Case(name, "failure", found[0], "\n".join(found)) if found else Case(name))
        return cases + [Case("device", "error", fault) for fault in verdict.faults]

    def _replay(self, mismatch: Mismatch) -> str:
        words = [
            "phiq",
            "hil",
            str(self.target.project.directory),
            *(["--port", self.target.port] if self.target.port else []),
        ]
        if not self.design.stateful:
            return shlex.join([*words, f"--vector={','.join(map(str, mismatch.codes.values()))}"])
        logs = [word for log in self.logs for word in ("--data", str(log))] * (mismatch.source == "logs")
        return shlex.join([*words, "--only", mismatch.source, "--seed", str(self.checker.seed), *logs])
