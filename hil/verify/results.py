"""Converts what a trial found to a verdict, a baseline and JUnit cases."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from phiq.core.arrays import Ints
from phiq.core.model.setup import Budget
from phiq.hil.transport.device import UNCOUNTED, Timing
from phiq.hil.verify.baseline import Baseline
from phiq.hil.verify.junit import Case
from phiq.hil.verify.live import gaps
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.vectors.comparison import EXAMPLES, Mismatch
from phiq.hil.verify.vectors.coverage import UNSEARCHED, Tally
from phiq.hil.verify.verdict import Cycles, Verdict

UNFITTED = "not calibrated"


def _ran_node(trial: Trial) -> bool:
    """Return whether the device was seen to run with its own sensors, or as the centre of nodes that have them."""
    unwired = trial.sensors.unwired or trial.plan.network_wired is False
    return not unwired and bool({"live", "network", "boot"} & set(trial.live.findings.stages))


def _cycles(trial: Trial) -> Cycles | None:
    timings = {outcome.source: outcome.timing for outcome in trial.checker.outcomes}
    every = sum(timings.values(), Timing())
    typical = timings.get("logs", every)
    return (
        Cycles(round(typical.total / typical.calls, 1), every.worst)
        if typical.calls and every.worst < UNCOUNTED
        else None
    )


def baseline_of(trial: Trial) -> Baseline:
    built = None if trial.target.port else trial.built  # there is no telling which image a port has
    cycles = _cycles(trial)
    return Baseline(
        board=trial.board,
        design_hash=trial.target.program.design.hash,
        flash_bytes=built and built.flash_bytes,
        ram_bytes=built and built.ram_bytes,
        worst_cycles=cycles and cycles.worst,
        logs=trial.plan.replayed,
    )


def _worst_cycles(trial: Trial) -> int | None:
    if any(outcome.timing.worst == UNCOUNTED for outcome in trial.checker.outcomes):
        return UNCOUNTED  # or more
    return cycles.worst if (cycles := _cycles(trial)) else None


def _unmeasured(trial: Trial) -> dict[str, list[str]]:
    """Return the parts of the budget and of the baseline that cannot be measured on this device."""
    target, budget, recorded = trial.target, trial.design.setup.budget, trial.plan.baseline
    found: dict[str, list[str]] = {"budget": [], "baseline": []}
    if budget.cycles is not None and _worst_cycles(trial) is None:
        found["budget"].append(f"the budget for cycles, because {target.name} cannot count them")
    if target.port and budget.replace(cycles=None) != Budget():
        instead = "; the project's own build was held to them" if target.project else ""
        found["budget"].append(f"the budgets for flash and RAM, on the image at the port{instead}")
    if target.port and recorded and (recorded.flash_bytes or recorded.ram_bytes):
        found["baseline"].append("the baseline's flash and RAM, which cannot be measured through a port")
    if recorded and recorded.worst_cycles is not None and _worst_cycles(trial) is None:
        found["baseline"].append(f"the baseline's cycles, because {target.name} cannot count them")
    return found


def _gaps(trial: Trial) -> list[str]:
    target, findings = trial.target, trial.live.findings
    found = [*findings.warnings, *findings.gaps, *(gap for own in _unmeasured(trial).values() for gap in own)]
    if target.board and target.board.is_chip and not target.port:
        found.append(gaps.EMULATED)
    return found


def _sent(trial: Trial) -> dict[str, Ints]:
    """Return the vectors of each kind that the device answered. Those of a waveform are its windows' values."""
    done = (each for each in trial.checker.outcomes if each.source in trial.sources)
    return {each.source: trial.sources[each.source][: each.vectors] for each in done} | trial.checker.values


def _calibration(trial: Trial) -> str | None:
    if trial.slot and trial.slot.fits == ():
        return UNFITTED
    return str(trial.stored) if trial.stored else None


def verdict_of(trial: Trial) -> Verdict:
    target, outcomes, device, budget = trial.target, trial.checker.outcomes, trial.device, trial.design.setup.budget
    examples = tuple(example for outcome in outcomes for example in outcome.examples)[:EXAMPLES]
    sent, program = _sent(trial), trial.checker.program.on_values
    tally, worst = Tally(program, *sent.values()), _worst_cycles(trial)
    compared = trial.plan.baseline if not trial.fault else None
    findings, suspect = trial.live.findings, trial.checker.suspect
    coverage = tally.coverage(sent, trial.plan.contexts(trial.design))
    return Verdict(
        checked="node" if _ran_node(trial) else "library",
        vectors=sum(outcome.vectors for outcome in outcomes),
        mismatches=trial.mismatches,
        device="port" if target.port else "emulator" if target.board and target.board.is_chip else "host",
        board=device.session.identity.board if device else trial.board,
        unit=device.session.identity.unit if device else "",
        design_hash=trial.target.program.design.hash,
        log_rows=len(sent.get("logs", ())),
        streamed_samples=sum(outcome.samples for outcome in outcomes),
        resent_frames=device.session.resent if device else 0,
        resets=device.resets if device else 0,
        cycles=_cycles(trial),
        power_down=findings.power_down,
        calibration=_calibration(trial),
        first_mismatches=examples,
        suspect=suspect,
        replay=_replay(trial, examples),
        stages=tuple(findings.stages),
        live_samples=trial.live.played.samples,
        failures=tuple(findings.failures),
        warnings=tuple(findings.warnings),
        over_budget=(trial.built.over_budget if trial.built else ()) + budget.exceeded(cycles=worst),
        regressions=compared.regressions(baseline_of(trial)) if compared else (),
        faults=(trial.fault,) if trial.fault else (),
        coverage=replace(coverage, gaps=(*_gaps(trial), *coverage.gaps)),
        unreached=tally.unreached,
        unreached_by_logs=Tally(program, sent["logs"], logs=True).unreached if "logs" in sent else None,
    )


def _replay(trial: Trial, examples: Sequence[Mismatch]) -> str | None:
    """Return a command that repeats the failure, if any. A wrong packet or window has no example."""
    if not trial.mismatches:
        failed = trial.live.findings.failures
        return _command(trial, "--only", "live", "--seed", str(trial.plan.seed)) if failed else None
    mismatch = examples[0] if examples else None
    source = mismatch.source if mismatch else next(each.source for each in trial.checker.outcomes if each.mismatches)
    if mismatch and not trial.checker.program.stateful:
        return _command(trial, f"--vector={','.join(map(str, mismatch.codes.values()))}")
    logs = [word for log in trial.plan.logs for word in ("--data", str(log))] if source == "logs" else []
    return _command(trial, "--only", source, "--seed", str(trial.checker.seed), *logs)


def _command(trial: Trial, *options: str) -> str:
    return shlex.join(
        ["phiq", "hil", trial.place, *(["--port", trial.target.port] if trial.target.port else []), *options]
    )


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
    cases.append(_case("node", _failures(verdict, "node"), _why_node_is_unproven(trial, verdict)))
    budgeted = trial.design.setup.budget != Budget() and (not trial.fault or verdict.over_budget)
    unmeasured = _unmeasured(trial)
    if budgeted:
        cases.append(_case("budget", verdict.over_budget, unmeasured["budget"]))
    if trial.plan.baseline and not trial.fault:
        cases.append(_case("baseline", verdict.regressions, unmeasured["baseline"]))
    skipped = [*trial.live.findings.gaps, *(gap for gap in verdict.coverage.gaps if gap.startswith(UNSEARCHED))]
    for gap in dict.fromkeys(skipped):
        cases.append(Case(re.split(r"[,:;.] ", gap)[0], "skipped", f"Not covered: {gap}"))
    return cases + [Case("device", "error", fault) for fault in verdict.faults]


def _why_node_is_unproven(trial: Trial, verdict: Verdict) -> list[str]:
    """Return the reasons why this run does not show that the node works."""
    if verdict.warnings:
        return list(verdict.warnings)
    if verdict.mismatches or verdict.failures or verdict.faults:
        return ["the node, because another case did not pass"]
    return [] if _ran_node(trial) else ["the node, because this was a check of the library"]
