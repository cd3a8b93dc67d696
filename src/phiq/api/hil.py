"""Checking devices against the reference."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from phiq.api.evaluation import read_codes
from phiq.core import reference
from phiq.core.design import Design
from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, as_paths, refuse_overwrite, write_text
from phiq.firmware.pio import Toolchain
from phiq.firmware.project import DESIGN_FILE, keep_result, open_project
from phiq.hil.baseline import Replayed, load_baseline
from phiq.hil.junit import Case, junit_text
from phiq.hil.plan import Plan
from phiq.hil.target import Target
from phiq.hil.trial import Trial
from phiq.hil.verdict import Verdict as Verdict
from phiq.hil.verdict import combined


def verify(
    directory: StrPath,
    *,
    port: str | Sequence[str] | None = None,
    data: StrPath | Sequence[StrPath] = (),
    exhaustive: bool = False,
    seed: int = 0,
    only: str | None = None,
    vectors: Sequence[Sequence[int]] = (),
    baseline: StrPath | None = None,
    update_baseline: bool = False,
    junit: StrPath | None = None,
    transcript: StrPath | None = None,
    toolchain: Toolchain | None = None,
) -> Verdict:
    """Compare devices' symbols, scores and decisions with the design's, on vectors made for it and on `data`.

    With no `port`, the project is rebuilt as it stands and run on its board's emulator. Several ports run at once.
    Wrong firmware is a result, with `passed` false. Trouble with a link, where that is all, raises DeviceError.
    """
    logs = as_paths(data)
    for output in filter(None, (junit, transcript)):
        refuse_overwrite(output, [*logs, Path(directory, DESIGN_FILE), *filter(None, [baseline])])
    if junit is not None:  # or, if this run is refused or killed, CI would read the last one's pass
        write_text(junit, junit_text({"phiq": [Case("run", "error", "it did not finish")]}))
    project = open_project(directory)
    ports: list[str | None] = [port] if port is None or isinstance(port, str) else [*dict.fromkeys(port)] or [None]
    if update_baseline and baseline is None:
        raise InputError("--update-baseline needs --baseline FILE, to write it to")
    if baseline is not None and (only or len(vectors)):
        raise InputError("a baseline is for a whole run; leave out --only and --vector")
    plan = with_logs(Plan(exhaustive, seed, only, vectors, logs), project.design, labelled=baseline is not None)
    if baseline is not None and (not update_baseline or Path(baseline).exists()):
        recorded = load_baseline(baseline)  # even if only to refuse to overwrite some other file
        if not update_baseline:
            recorded.check_comparable(project.board.name, plan.replayed, baseline)
            plan = replace(plan, baseline=recorded)
    trials = {port or "": Trial(Target(project, port, toolchain), plan) for port in ports}
    verdict = _conclude(trials, junit, transcript or Path(directory, ".pio", "hil-transcript.txt"), bool(transcript))
    if plan.whole:
        keep_result(project, "hil", verdict)
    if baseline is not None and update_baseline and verdict.passed:
        trial = next(iter(trials.values()))
        trial.baseline(trial.target.built).save(baseline)
    return verdict


def with_logs(plan: Plan, design: Design, *, labelled: bool = False) -> Plan:
    """`labelled` asks for the logs' labels, if they have any."""
    if not plan.logs:
        return plan
    log, codes = read_codes(design, plan.logs, labelled=None if labelled else False)
    replayed = Replayed.of(reference.answer(design, codes, plan.seed).decision, log.positive)
    return replace(plan, log_codes=codes, replayed=replayed)


def _run_together(trials: Sequence[Trial]) -> None:
    if len(trials) == 1:
        trials[0].run()
        return
    with ThreadPoolExecutor(len(trials)) as threads:
        try:
            list(threads.map(Trial.run, trials))
        finally:
            for trial in trials:
                trial.target.cancel()


def _conclude(trials: dict[str, Trial], junit: StrPath | None, transcript: StrPath, wanted: bool) -> Verdict:
    """Run the trials and write the evidence. Unless `wanted`, the transcript is written only after a fault."""
    suites = {
        name: ".".join(filter(None, ["phiq", t.design.name, t.target.project.board.name, name * (len(trials) > 1)]))
        for name, t in trials.items()
    }
    interruption = None
    try:
        _run_together(list(trials.values()))
    except KeyboardInterrupt as error:
        interruption = error
    parts = {name: trial.verdict() for name, trial in trials.items()}
    verdict = combined(parts)
    if junit is not None:
        write_text(junit, junit_text({suites[name]: trial.cases(parts[name]) for name, trial in trials.items()}))
    lines = [*verdict.faults, *(f"{trials[name].target.name}: passed" for name, part in parts.items() if part.passed)]
    links = [trial.target.link for trial in trials.values() if trial.target.link and (wanted or trial.fault)]
    if links:
        with suppress(*() if wanted else (InputError,)):  # a read-only project must not hide the fault
            write_text(transcript, "".join(f"# {link.name}\n{link.transcript}" for link in links))
            lines.append(f"{verdict.vectors:,} vectors had been checked. The bytes on the line are in {transcript}")
    if interruption:
        interruption.add_note("\n".join(lines))
        raise interruption
    if verdict.faults and not verdict.failed:
        raise DeviceError("\n".join(lines))
    return verdict
