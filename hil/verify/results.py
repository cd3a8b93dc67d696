"""Converts what a trial found to a verdict, a baseline and JUnit cases."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from phiq.core.model.setup import Budget
from phiq.hil.transport.device import UNCOUNTED, Timing
from phiq.hil.verify.baseline import Baseline
from phiq.hil.verify.junit import Case
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.vectors.comparison import EXAMPLES, Mismatch
from phiq.hil.verify.vectors.coverage import UNSEARCHED, Tally
from phiq.hil.verify.verdict import Cycles, Verdict

UNFITTED = "not calibrated"
EMULATED = "the baud rate and anything electrical, which no emulator checks"


def _timing(trial: Trial) -> Timing:
    """Return the cycle counts of all the vectors. A worst of UNCOUNTED stands for that many or more."""
    return sum((outcome.timing for outcome in trial.checker.outcomes), Timing())


def _cycles(trial: Trial) -> Cycles | None:
    every = _timing(trial)
    typical = next((each.timing for each in trial.checker.outcomes if each.source == "logs"), every)
    counted = typical.calls and every.worst < UNCOUNTED
    return Cycles(round(typical.total / typical.calls, 1), every.worst) if counted else None


def baseline_of(trial: Trial) -> Baseline:
    built = None if trial.target.port else trial.built  # there is no telling which image a port has
    cycles = _cycles(trial)
    return Baseline(
        board=trial.board,
        design_hash=trial.live.nominal.hash,
        flash_bytes=built and built.flash_bytes,
        ram_bytes=built and built.ram_bytes,
        worst_cycles=cycles and cycles.worst,
        logs=trial.plan.replayed,
    )


def _unmeasured(trial: Trial) -> tuple[list[str], list[str]]:
    """Return the parts of the budget, and those of the baseline, that cannot be measured on this device."""
    target, budget, recorded = trial.target, trial.live.nominal.setup.budget, trial.baseline
    of_budget, of_baseline, uncounted = [], [], not _timing(trial).calls
    if budget.cycles is not None and uncounted:
        of_budget.append(f"the budget for cycles, because {target.name} cannot count them")
    if target.port and budget.replace(cycles=None) != Budget():
        instead = "; the project's own build was held to them" if target.project else ""
        of_budget.append(f"the budgets for flash and RAM, on the image at the port{instead}")
    if target.port and recorded and (recorded.flash_bytes or recorded.ram_bytes):
        of_baseline.append("the baseline's flash and RAM, which cannot be measured through a port")
    if recorded and recorded.worst_cycles is not None and uncounted:
        of_baseline.append(f"the baseline's cycles, because {target.name} cannot count them")
    return of_budget, of_baseline


def verdict_of(trial: Trial) -> Verdict:
    target, device, live, findings, checker = trial.target, trial.device, trial.live, trial.findings, trial.checker
    examples = tuple(example for outcome in checker.outcomes for example in outcome.examples)[:EXAMPLES]
    answered = {each.source: each.vectors for each in checker.outcomes if each.source in trial.sources}
    sent = {source: trial.sources[source][:count] for source, count in answered.items()} | checker.values
    program, timing, compared = live.program.on_values, _timing(trial), None if trial.fault else trial.baseline
    tally, emulated = Tally(program, *sent.values()), not target.port and target.board and target.board.is_chip
    coverage = tally.coverage(sent, live.stimulus.contexts(program.design))
    gaps = [*findings.warnings, *findings.gaps, *chain(*_unmeasured(trial)), *([EMULATED] if emulated else [])]
    wired = not live.unwired and trial.plan.network_wired is not False
    too_slow = live.nominal.setup.budget.exceeded(cycles=timing.worst if timing.calls else None)
    return Verdict(
        checked="node" if wired and {"live", "network", "boot"} & set(findings.stages) else "library",
        vectors=sum(outcome.vectors for outcome in checker.outcomes),
        mismatches=trial.mismatches,
        device="port" if target.port else "emulator" if emulated else "host",
        board=device.session.identity.board if device else trial.board,
        unit=device.session.identity.unit if device else "",
        design_hash=live.nominal.hash,
        log_rows=len(sent.get("logs", ())),
        streamed_samples=sum(outcome.samples for outcome in checker.outcomes),
        resent_frames=device.session.resent if device else 0,
        resets=device.resets if device else 0,
        cycles=_cycles(trial),
        power_down=findings.power_down,
        calibration=UNFITTED if live.slot and live.slot.fits == () else str(live.stored) if live.stored else None,
        first_mismatches=examples,
        suspect=checker.suspect,
        replay=_replay(trial, examples),
        stages=tuple(findings.stages),
        live_samples=findings.played.samples,
        failures=tuple(findings.failures),
        warnings=tuple(findings.warnings),
        over_budget=(trial.built.over_budget if trial.built else ()) + too_slow,
        regressions=compared.regressions(baseline_of(trial)) if compared else (),
        faults=(trial.fault,) if trial.fault else (),
        coverage=replace(coverage, gaps=(*gaps, *coverage.gaps)),
        unreached=tally.unreached,
        unreached_by_logs=Tally(program, sent["logs"], logs=True).unreached if "logs" in sent else None,
    )


def _replay(trial: Trial, examples: Sequence[Mismatch]) -> str | None:
    """Return a command that repeats the failure, if any. A wrong packet or window has no example."""
    if not (trial.mismatches or trial.findings.failures):
        return None
    command = ["phiq", "hil", trial.place, *(["--port", trial.target.port] if trial.target.port else [])]
    if examples and not trial.live.program.stateful:
        return shlex.join([*command, f"--vector={','.join(map(str, examples[0].codes.values()))}"])
    wrong = (each.source for each in trial.checker.outcomes if each.mismatches)
    source = examples[0].source if examples else next(wrong, "live")
    logs = [word for log in trial.plan.logs for word in ("--data", str(log))] if source == "logs" else []
    return shlex.join([*command, "--only", source, "--seed", str(trial.plan.seed), *logs])


def _failures(verdict: Verdict, stage: str) -> list[str]:
    return [f"{each.part}: {each.text}" for each in verdict.failures if each.stage == stage]


def _case(name: str, failures: Sequence[str], gaps: Sequence[str] = ()) -> Case:
    if failures:
        return Case(name, "failure", failures[0], "\n".join(failures))
    return Case(name, "skipped", f"Not covered: {'; '.join(gaps)}") if gaps else Case(name)


def cases_of(trial: Trial, verdict: Verdict) -> list[Case]:
    cases = []
    for outcome in trial.checker.outcomes:
        if outcome.mismatches and verdict.suspect:
            lines = [f"Most likely at fault: {verdict.suspect.text}", f"Replay: {verdict.replay}", *outcome.examples]
            message = f"{outcome.mismatches} of {outcome.vectors} vectors mismatch"
            cases.append(Case(outcome.source, "failure", message, "\n".join(map(str, lines))))
        elif outcome.finished:
            cases.append(Case(outcome.source))
    cases += [_case(stage, _failures(verdict, stage)) for stage in verdict.stages]
    cases.append(_case("node", _failures(verdict, "node"), _why_node_is_unproven(verdict)))
    of_budget, of_baseline = _unmeasured(trial)
    if trial.live.nominal.setup.budget != Budget() and (not trial.fault or verdict.over_budget):
        cases.append(_case("budget", verdict.over_budget, of_budget))
    if trial.baseline and not trial.fault:
        cases.append(_case("baseline", verdict.regressions, of_baseline))
    skipped = [*trial.findings.gaps, *(gap for gap in verdict.coverage.gaps if gap.startswith(UNSEARCHED))]
    for gap in dict.fromkeys(skipped):
        cases.append(Case(re.split(r"[,:;.] ", gap)[0], "skipped", f"Not covered: {gap}"))
    return cases + [Case("device", "error", fault) for fault in verdict.faults]


def _why_node_is_unproven(verdict: Verdict) -> list[str]:
    """Return the reasons why this run does not show that the node works."""
    if verdict.warnings:
        return list(verdict.warnings)
    if verdict.mismatches or verdict.failures or verdict.faults:
        return ["the node, because another case did not pass"]
    return [] if verdict.checked == "node" else ["the node, because this was a check of the library"]
