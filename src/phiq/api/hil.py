"""Checking devices against the reference."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phiq.api.evaluation import read_codes
from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths, is_stream, write_text
from phiq.core.formats.design_file import load_design
from phiq.core.model.design import Design
from phiq.core.model.network import CENTRE
from phiq.core.model.program import node_programs, program_of
from phiq.core.outputs import has_content, refuse_overwrite
from phiq.core.reference.windowing import per_decision
from phiq.firmware.core_dir import cache_dir
from phiq.firmware.project.folder import keep_result, open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.targets.rig import ReadPin, Source
from phiq.hil.targets.target import Target
from phiq.hil.verify.baseline import Replayed, load_baseline
from phiq.hil.verify.junit import Case, junit_text
from phiq.hil.verify.live.stages import LiveOptions
from phiq.hil.verify.plan import Plan
from phiq.hil.verify.results import baseline_of
from phiq.hil.verify.running import run_trials
from phiq.hil.verify.sensor_code import is_unwired
from phiq.hil.verify.trial import Trial
from phiq.hil.verify.verdict import Verdict as Verdict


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
    live: bool = True,
    source: Source | None = None,
    read_pin: ReadPin | None = None,
    require_calibration: bool = False,
    baud: int | None = None,
) -> Verdict:
    """Check devices against their design: on vectors made for it and on `data`, and then as they run.

    With no `port`, the project is rebuilt as it stands and run on its board's emulator. Several ports run at once.
    In a network, a port is NAME=URL, for a node or the centre. With a port, `directory` may be just a design's file.
    On a rig, `source(channel, reading)` sets the analogue inputs, and `read_pin()` gives the alarm pin's level.
    Wrong firmware is a result, with `passed` false. Trouble with a link, where that is all, raises DeviceError.
    """
    logs, ports, file = as_paths(data), [port] if isinstance(port, str) else list(port or ()), Path(directory).is_file()
    outputs = [os.path.realpath(each) for each in (junit, transcript, baseline) if each and not is_stream(each)]
    if len(set(outputs)) < len(outputs):
        raise InputError("--junit, --transcript and --baseline cannot share a file; give each its own name")
    if transcript is not None:
        refuse_overwrite(transcript, "transcript", logs)
    if junit is not None:
        refuse_overwrite(junit, "JUnit file", logs)
    if junit is not None and not is_stream(junit):
        # If this run is refused or killed, CI must not read the last one's pass.
        write_text(junit, junit_text({"phiq": [Case("run", "error", "it did not finish")]}))
    project = None if file else open_project(directory)
    design = project.design if project else load_design(directory)
    if project and project.route:
        project.route.refuse(
            {"--source": source or read_pin, "--require-calibration": require_calibration, "--toolchain": toolchain}
        )
        if only == "live" and not project.route.live:
            raise InputError(f"{directory}: a project for {project.route.title} has no live stage; leave out --only")
    nodes = node_programs(design)
    if file and not ports:
        raise InputError(f"{directory}: a design has no firmware to emulate; give a --port, or a project's folder")
    if (source or read_pin) and (len(ports) != 1 or not live):
        raise InputError("--source drives one board in the live stage; give one --port, and leave out --no-live")
    if update_baseline and baseline is None:
        raise InputError("--update-baseline needs --baseline FILE, to write it to")
    if baseline is not None and (only or len(vectors)):
        raise InputError("a baseline is for a whole run; leave out --only and --vector")
    trials: dict[str, Trial] = {}
    options = LiveOptions(source, read_pin, design if nodes else None, lambda: {n: t.runs for n, t in trials.items()})
    plan = Plan(exhaustive, seed, only, vectors, logs, live=options if live else None)
    plan = with_logs(replace(plan, require_calibration=require_calibration), design, labelled=baseline is not None)
    if project and nodes:
        plan = replace(plan, network_wired=not all(is_unwired(open_project(each)) for each in project.nodes.values()))
    recorded = None
    if baseline is not None and (not update_baseline or has_content(baseline)):
        recorded = load_baseline(baseline)  # even when updating, so that some other file is not overwritten
    for name, (node, url) in _places(list(nodes), ports, plan).items():
        if project:
            target = Target(open_project(project.nodes[node]) if node else project, url, toolchain, baud)
        else:
            target = Target(nodes[node] if node else program_of(design), url, toolchain, baud)
        own_plan = _share(plan, design, node) if nodes else plan
        if recorded and baseline and not update_baseline:
            if not (kept := (recorded.parts or {}).get(node) if node else recorded):
                raise InputError(f"{baseline}: it has no node {node}; record it again with --update-baseline")
            kept.check_comparable(target.board.name if target.board else kept.board, own_plan.replayed, baseline)
            own_plan = replace(own_plan, baseline=kept)
        trials[name] = Trial(target, own_plan, "" if project else str(directory))
    if update_baseline and nodes and len(trials) <= len(nodes):
        raise InputError("a network's baseline is of all its devices; give a port for each, or none")
    folder = Path(directory, ".pio") if project else cache_dir()
    verdict = run_trials(trials, junit, transcript or folder / "hil-transcript.txt", bool(transcript))
    if project and plan.whole:
        keep_result(project, "hil", verdict)
    if baseline is not None and update_baseline and verdict.passed:
        each = {name: baseline_of(trial) for name, trial in trials.items()}
        lead = each.pop(CENTRE) if nodes else next(iter(each.values()))
        lead.replace(parts=each if nodes else None).save(baseline)
    return verdict


def _places(names: list[str], ports: list[str], plan: Plan) -> dict[str, tuple[str | None, str | None]]:
    """Map each trial's name to its node and its port. The node is None for the project's own firmware."""
    if not names:
        return {port: (None, port) for port in ports} or {"": (None, None)}
    if not ports:
        nodes = names if not len(plan.vectors) and plan.only != "entries" else []
        centre = {CENTRE: (None, None)} if plan.only != "packets" else {}
        return {**centre, **{name: (name, None) for name in nodes}}
    places: dict[str, tuple[str | None, str | None]] = {}
    for port in ports:
        name, url = found.groups() if (found := re.fullmatch(r"([\w-]+)=(.+)", port)) else (CENTRE, port)
        if name in places or name not in (CENTRE, *names):
            raise InputError(f"--port {port}: give NAME=URL, once each for any of {', '.join([CENTRE, *names])}")
        places[name] = None if name == CENTRE else name, url
    return places


def _share(plan: Plan, design: Design, name: str | None) -> Plan:
    """Return one network device's plan: a node gets its own columns of the logs, and the centre the symbols."""
    if plan.log_codes is None:
        return replace(plan)
    if name is None:
        assert plan.log_values is not None
        return replace(plan, log_codes=reference.answer(design.on_values, plan.log_values, plan.seed).symbols)
    columns = [design.inputs.index(each) for each in node_programs(design)[name].design.inputs]
    return replace(plan, log_codes=plan.log_codes[:, columns], replayed=None)


def with_logs(plan: Plan, design: Design, *, labelled: bool = False) -> Plan:
    """Read the plan's logs, and return it with their codes and decisions. `labelled` also reads any labels."""
    if not plan.logs:
        return plan
    log, codes = read_codes(design, plan.logs, labelled=None if labelled else False, step="Making vectors of the rows")
    decided, rows, values = per_decision(design, log, codes)
    kept, truth = (rows.counted, rows.classes[rows.counted]) if rows.counted.any() else (slice(None), None)
    replayed = Replayed.of(reference.answer(decided, values[kept], plan.seed).decision, truth)
    codes = codes if design.window else codes[kept]
    return replace(plan, log_codes=codes, log_values=values[kept], log_recordings=log.recordings, replayed=replayed)
