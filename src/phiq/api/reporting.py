"""A design, its logs and its project's last results, as one page."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from phiq.api.evaluation import measure, read_joined
from phiq.api.firmware import wiring_of
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths, write_text
from phiq.core.formats.design_file import DESIGN_FILE, as_design
from phiq.core.formats.spans import reference_file
from phiq.core.model.design import Design
from phiq.core.outputs import refuse_overwrite
from phiq.core.reference import evaluator, schedule, scoring
from phiq.core.reference.site_logs import replay
from phiq.core.reference.windowing import per_decision
from phiq.core.words import listing
from phiq.designer.assessment.verdict import judged, with_later_log
from phiq.firmware.boards.battery import Estimate, estimate
from phiq.firmware.project.folder import Project, last_result, open_project
from phiq.logs.fingerprint import was_trained_on
from phiq.templates.report.report import Evidence, render_report
from phiq.templates.report.waveforms import class_examples
from phiq.wording.airtime import daily_traffic


def _batteries(project: Project) -> dict[str, Estimate | None]:
    """Estimate each node's battery life, by name. A centre needs a supply, and the host has no battery."""
    traffic = daily_traffic(project.design) if project.design.network else {}
    devices = {name: open_project(folder) for name, folder in project.nodes.items()}
    devices = devices or {next(iter(traffic), project.board.name): project}
    return {
        name: estimate(each.program, each.board, traffic[name][0].airtime_seconds if traffic else 0)
        for name, each in devices.items()
        if each.board.is_chip
    }


def _device(path: Path) -> dict[str, Any]:
    """Return what the project around a design file knows of its device. The design need not be in a project."""
    with suppress(InputError):
        project = open_project(path.parent)
        if path.name == DESIGN_FILE and project.manifest.design_hash == project.design.hash:
            board = project.route.title if project.route else project.board.name
            results = {step: last_result(project, step) for step in ("build", "hil")}
            return results | {"board": board, "batteries": _batteries(project), "wiring": wiring_of(project)}
    return {}


def _evidence(design: Design, paths: Sequence[StrPath], label: StrPath | None, reference: StrPath | None) -> Evidence:
    truth = {"label": label and str(label), "reference": reference and str(reference)}
    log, codes = read_joined(design, paths, labelled=True, step="Writing the report", **truth)
    trained = was_trained_on(design, log)
    result, log, notes = measure(design, log, codes)
    name = listing([Path(path).name for path in paths], 6)
    examples = {} if design.target else class_examples(design, log, codes)
    if design.adaptation:
        log, codes, answers, *_ = replay(design, log, codes)
        answers, codes = answers[np.flatnonzero(log.counted)], codes[log.counted]
        alarms = answers.decision.astype(float)
        return Evidence(name, log.labelled(), codes, alarms, result, examples, trained, notes, answers.score)
    scheduled = schedule.outputs(design, log, codes).astype(float) if design.scheduled else None
    decided, log, codes = per_decision(design, log, codes)
    log = scoring.at_levels(log, design.labels, scoring.levels_of(design)) if design.target else log
    alarms = evaluator.alarms(decided, codes, log.recordings) if scheduled is None else scheduled
    return Evidence(name, log.labelled(), codes[log.counted], alarms[log.counted], result, examples, trained, notes)


def report(
    design: Design | StrPath,
    logs: StrPath | Sequence[StrPath] = (),
    output: StrPath = "report.html",
    *,
    label: StrPath | None = None,
    reference: StrPath | None = None,
) -> Path:
    """Write one self-contained HTML page. Given a project, or the design in one, it has the last build and HIL too.

    `label` and `reference` are as for `evaluate`.
    """
    paths, evidence = as_paths(logs), None
    device: dict[str, Any] = dict.fromkeys(("board", "build", "hil", "batteries", "wiring"))
    if not isinstance(design, Design):
        design = Path(design, DESIGN_FILE) if Path(design).is_dir() else Path(design)
        device |= _device(design)
    refuse_overwrite(output, "report", [*paths, *reference_file(reference)])
    design = as_design(design)
    if design.made and not design.made.verdict:
        design = judged(design)
    if (label or reference) and not paths:
        says = "--label says where a log's labels are" if label else "--reference says where a log's target is"
        raise InputError(f"{says}; give the log too, or leave it out")
    if paths:
        evidence = _evidence(design, paths, label, reference)
        design = with_later_log(design, evidence.result, evidence.name)
    write_text(output, render_report(design, evidence, device))
    return Path(output)
