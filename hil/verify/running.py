"""Running trials, and leaving evidence of them however they end."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, write_text
from phiq.hil.verify.junit import junit_text
from phiq.hil.verify.results import cases_of, verdict_of
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.verdict import Verdict, combined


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


def run_trials(trials: dict[str, Trial], junit: StrPath | None, transcript: StrPath, wanted: bool) -> Verdict:
    """Run the trials and write the evidence. Unless `wanted`, the transcript is written only after a fault."""
    interruption = None
    try:
        _run_together(list(trials.values()))
    except KeyboardInterrupt as error:
        interruption = error
    parts = {name: verdict_of(trial) for name, trial in trials.items()}
    verdict = combined(parts)
    suites = {
        name: ".".join(filter(None, ["phiq", t.design.name, t.board, name * (len(trials) > 1)]))
        for name, t in trials.items()
    }
    if junit is not None:
        write_text(junit, junit_text({suites[name]: cases_of(trial, parts[name]) for name, trial in trials.items()}))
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
