"""Checking devices against the reference."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from phiq.api.evaluation import read_codes
from phiq.core import reference
from phiq.core.design import Design, Ints
from phiq.core.errors import DeviceError, InputError
from phiq.core.files import StrPath, as_paths, refuse_overwrite, write_text
from phiq.firmware.pio import Toolchain
from phiq.firmware.project import DESIGN_FILE, open_project
from phiq.hil import vectors as making
from phiq.hil.baseline import Replayed, load_baseline
from phiq.hil.contexts import find_contexts
from phiq.hil.junit import Case, junit_text
from phiq.hil.trial import Target, Trial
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
    project, logs = open_project(Path(directory)), as_paths(data)
    ports: list[str | None] = [port] if port is None or isinstance(port, str) else [*dict.fromkeys(port)] or [None]
    if update_baseline and baseline is None:
        raise InputError("--update-baseline needs --baseline FILE, to write it to")
    if baseline is not None and (only or len(vectors)):
        raise InputError("a baseline is for a whole run; leave out --only and --vector")
    for output in filter(None, (junit, transcript)):
        refuse_overwrite(output, [*logs, Path(directory, DESIGN_FILE), *filter(None, [baseline])])
    first = plan(Target(project, ports[0], toolchain), logs, exhaustive, seed, only, vectors, baseline is not None)
    if baseline is not None and (not update_baseline or Path(baseline).exists()):
        recorded = load_baseline(baseline)  # even if only to refuse to overwrite some other file
        if not update_baseline:
            recorded.check_comparable(first.baseline(None), baseline)
            first.expected = recorded
    trials = {port or "": first.on(Target(project, port, toolchain)) for port in ports}
    verdict = _conclude(trials, junit, transcript or Path(directory, ".pio", "hil-transcript.txt"), bool(transcript))
    if baseline is not None and update_baseline and verdict.passed:
        trial = next(iter(trials.values()))
        trial.baseline(trial.target.built).save(baseline)
    return verdict


def plan(
    target: Target,
    logs: Sequence[StrPath] = (),
    exhaustive: bool = False,
    seed: int = 0,
    only: str | None = None,
    vectors: Sequence[Sequence[int]] = (),
    labelled: bool = False,
) -> Trial:
    """`labelled` asks for the logs' labels, if they have any."""
    design = target.design
    if only not in (None, *making.SOURCES) or (only == "logs" and not logs):
        raise InputError(f"--only takes one of {', '.join(making.SOURCES)}; and logs needs --data")
    if not 0 <= seed < 1 << 32:
        raise InputError(f"the seed is {seed}; choose one from 0 to {(1 << 32) - 1}")
    contexts = find_contexts(design)
    sources = {
        "edges": making.edges(design, contexts),
        "entries": making.entries(design, contexts),
        "scores": making.scores(design, contexts),
        "signals": making.signals(design, contexts, seed),
    }
    if exhaustive or only == "exhaustive":
        sources["exhaustive"] = making.exhaustive(design, contexts)
    replayed = None
    if logs:
        log, sources["logs"] = read_codes(design, logs, labelled=None if labelled else False)
        replayed = Replayed.of(reference.answer(design, sources["logs"], seed).decision, log.positive)
    if len(vectors):
        sources = {"given": _given(design, vectors)}
    sources = {name: codes for name, codes in sources.items() if len(codes) and (len(vectors) or only in (None, name))}
    if not sources:
        raise InputError(f"this design has no vectors of the kind {only}; leave out --only")
    return Trial(target, sources, contexts, seed, logs, replayed)


def _given(design: Design, vectors: Sequence[Sequence[int]]) -> Ints:
    kind = design.code_type
    for vector in vectors:
        if len(vector) != len(design.channels) or not kind.low <= min(vector) <= max(vector) <= kind.high:
            raise InputError(
                f"a vector is a code from {kind.low} to {kind.high} for each of "
                f"{', '.join(channel.name for channel in design.channels)}; {','.join(map(str, vector))} is not"
            )
    return np.array(vectors, dtype=np.int64)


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
    if junit is not None:  # or, if we are killed, CI would read the last run's pass
        write_text(junit, junit_text({suite: [Case("device", "error", "did not finish")] for suite in suites.values()}))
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
