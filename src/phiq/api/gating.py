"""Holds a new design to an old one and to [accept], and writes the result where a team looks for it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, is_stream, write_text
from phiq.core.formats.spec_accept import Accept
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.gate import Gate, Scenario, Timeline
from phiq.core.outputs import refuse_overwrite
from phiq.core.words import twins
from phiq.designer.gate.comparable import check_comparable
from phiq.designer.gate.judging import judge, measure
from phiq.designer.gate.limits import check_usable
from phiq.designer.gate.runs import Reading
from phiq.hil.verify.junit import Case, begin_junit, junit_text
from phiq.templates.report.gate import render_markdown, render_page
from phiq.wording import gate as words

_HTML, _MARKDOWN = (".html", ".htm"), (".md", ".markdown", "")


@dataclass(frozen=True)
class GateFiles:
    outputs: Sequence[StrPath]
    junit: StrPath | None

    def begin(self, inputs: Sequence[StrPath]) -> None:
        """Refuse names that would destroy other files, and mark the JUnit file as unfinished."""
        named = [str(each) for each in (*self.outputs, self.junit) if each is not None]
        if len({*map(os.path.realpath, named)}) < len(named):
            raise InputError("--output and --junit cannot share a file; give each its own name")
        begin_junit(self.junit, "gate", inputs)
        for path in self.outputs:
            if Path(path).suffix.lower() not in (*_HTML, *_MARKDOWN) and not is_stream(path):
                raise InputError(f"{path}: the output is Markdown or a page, so end its name in .md or .html")
            refuse_overwrite(path, "report" if _is_page(path) else "summary", inputs)

    def write(self, gate: Gate, timelines: Sequence[Timeline]) -> None:
        for path in self.outputs:
            write_text(path, render_page(gate, timelines) if _is_page(path) else render_markdown(gate))
        if self.junit is not None:
            suites = {f"phiq.gate.{each.name}": [*_cases(gate, each)] for each in gate.judged}
            write_text(self.junit, junit_text({"phiq.gate": [*_general_cases(gate)]} | suites))


def _is_page(path: StrPath) -> bool:
    return Path(path).suffix.lower() in _HTML


def run_gate(
    new: Design,
    old: Design | None,
    logs: Sequence[StrPath],
    accept: Accept,
    files: GateFiles,
    read: Callable[[Design, StrPath], tuple[Log, Ints]],
) -> Gate:
    """Judge each of `logs`, a file or a folder, as a scenario. `read` reads one for a design."""
    names = [os.fspath(each) for each in dict.fromkeys(logs)]
    if not names:
        raise InputError("no log was given; name at least one")
    if pair := twins(names, os.path.realpath):
        raise InputError(f"{pair} are the same scenario; give it once")
    check_usable(accept, names, old is not None)
    if old:
        check_comparable(new, old)
    designs = [new, old] if old else [new]
    measured = [measure(name, [Reading(each, *read(each, name)) for each in designs], accept) for name in names]
    gate = judge(new, old, measured, accept)
    files.write(gate, [each.timeline for each in measured])
    return gate


def _general_cases(gate: Gate) -> Iterator[Case]:
    if gate.only_trained:
        yield Case("unseen scenario", "failure", words.ONLY_TRAINED)
    elif any(each.trained is None for each in gate.scenarios):
        yield Case("unseen scenario", "skipped", words.NO_RECORD)
    else:
        yield Case("unseen scenario")
    if gate.rewiring is not None:
        yield Case("same_inputs", "failure" if gate.rewiring else None, "; ".join(gate.rewiring))


def _cases(gate: Gate, scenario: Scenario) -> Iterator[Case]:
    """Yield a case for each figure and limit. What is undecided, or passes on training data, is skipped."""
    details = "\n".join([words.title(scenario), *(f"Lost: {words.lost_line(each)}" for each in scenario.lost_events)])

    def case(name: str, failed: bool, message: str, measured: bool = True) -> Case:
        if failed:
            return Case(name, "failure", message, details)
        if scenario.trained:
            return Case(name, "skipped", f"the design was trained on this scenario; {message}")
        return Case(name) if measured else Case(name, "skipped", message)

    for change in scenario.figures if gate.old else ():
        yield case(change.figure, change.outcome == "worse", words.change_line(gate, change), not change.times_longer)
    for check in scenario.limits:
        yield case(check.key, not check.passed, words.limit_line(gate, check), check.value is not None)
