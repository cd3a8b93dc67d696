"""Runs the checks of each device, and writes the result files however the run ends."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, is_stream, write_text
from phiq.core.model.network import CENTRE
from phiq.core.outputs import has_content, refuse_overwrite
from phiq.firmware.core_dir import cache_dir
from phiq.firmware.project.folder import keep_result
from phiq.hil.verify.baseline import Baseline, load_baseline
from phiq.hil.verify.devices import Devices
from phiq.hil.verify.junit import begin_junit, junit_text
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import baseline_of, cases_of, verdict_of
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.verdict import Verdict, combined


@dataclass(frozen=True)
class ResultFiles:
    """The files that the user asked a run to write, or to compare with."""

    junit: StrPath | None = None
    transcript: StrPath | None = None
    baseline: StrPath | None = None
    update_baseline: bool = False

    def begin(self, logs: Sequence[StrPath]) -> None:
        """Refuse names that would destroy other files, and mark the JUnit file as unfinished."""
        named = (self.junit, self.transcript, self.baseline)
        paths = [os.path.realpath(each) for each in named if each and not is_stream(each)]
        if len(set(paths)) < len(paths):
            raise InputError("--junit, --transcript and --baseline cannot share a file; give each its own name")
        if self.transcript is not None:
            refuse_overwrite(self.transcript, "transcript", logs)
        begin_junit(self.junit, "run", logs)
        if self.update_baseline and self.baseline is None:
            raise InputError("--update-baseline needs --baseline FILE, to write it to")

    def recorded(self) -> Baseline | None:
        """Return the baseline to compare with, if any."""
        if self.baseline is None or (self.update_baseline and not has_content(self.baseline)):
            return None
        found = load_baseline(self.baseline)  # even when updating, so that some other file is not overwritten
        return None if self.update_baseline else found


def run_checks(devices: Devices, plan: Plan, files: ResultFiles) -> Verdict:
    """Check every device, write the result files, and return the verdict on them all."""
    recorded, trials = files.recorded(), devices.trials(plan)
    if recorded and files.baseline:
        for name, trial in trials.items():
            node = name if devices.nodes and name != CENTRE else None
            trial.baseline = recorded.comparable_part(node, trial.board, trial.plan.replayed, files.baseline)
    if files.update_baseline and devices.nodes and len(trials) <= len(devices.nodes):
        raise InputError("a network's baseline is of all its devices; give a port for each, or none")
    folder = Path(devices.place, ".pio") if devices.project else cache_dir()
    verdict = _run_trials(trials, files, folder / "hil-transcript.txt")
    if devices.project and plan.whole:
        keep_result(devices.project, "hil", verdict)
    if files.baseline is not None and files.update_baseline and verdict.passed:
        each = {name: baseline_of(trial) for name, trial in trials.items()}
        lead = each.pop(CENTRE) if devices.nodes else next(iter(each.values()))
        lead.replace(parts=each if devices.nodes else None).save(files.baseline)
    return verdict


def _run_together(trials: Sequence[Trial]) -> None:
    if len(trials) == 1:
        trials[0].run()
        return
    with ThreadPoolExecutor(len(trials) if trials[0].target.port else os.cpu_count()) as threads:
        try:
            for source in ("sensors", "packets"):  # a centre is sent what its nodes have sent
                list(threads.map(Trial.run, [trial for trial in trials if trial.target.program.source == source]))
        finally:
            for trial in trials:
                trial.target.cancel()


def _run_trials(trials: dict[str, Trial], files: ResultFiles, usual_transcript: Path) -> Verdict:
    """Run the trials, and write the JUnit file and the transcript. An unasked transcript is only for a link fault."""
    interruption = None
    try:
        _run_together(list(trials.values()))
    except KeyboardInterrupt as error:
        interruption = error
    parts = {name: verdict_of(trial) for name, trial in trials.items()}
    verdict = combined(parts)
    if files.junit is not None:
        suites = {}
        for name, trial in trials.items():
            words = ["phiq", trial.live.nominal.name, trial.board, name if len(trials) > 1 else ""]
            suites[".".join(filter(None, words))] = cases_of(trial, parts[name])
        write_text(files.junit, junit_text(suites))
    transcript, wanted = files.transcript or usual_transcript, bool(files.transcript)
    lines = [*verdict.faults, *(f"{trials[name].target.name}: passed" for name, part in parts.items() if part.passed)]
    heard = [trial.target for trial in trials.values() if trial.target.transcript and (wanted or trial.fault)]
    if heard:
        with suppress(*() if wanted else (InputError,)):  # a read-only project must not hide the fault
            write_text(transcript, "".join(f"# {target.name}\n{target.transcript}" for target in heard))
            lines.append(f"{verdict.vectors:,} vectors had been checked. The bytes on the line are in {transcript}")
    if interruption:
        interruption.add_note("\n".join(lines))
        raise interruption
    if verdict.faults and not verdict.failed:
        raise DeviceError("\n".join(lines))
    return verdict
