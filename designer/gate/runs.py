"""Runs designs over one scenario, and places all their decisions on the rows of one log.

Each design reads the scenario as `evaluate` does, with its own inputs and at its own rate. The reading with most rows
is the common time base, and its labels say where the events are.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import NO_CLASS, Log, run_starts
from phiq.core.model.design import Design
from phiq.core.reference import scoring
from phiq.core.reference.windowing import per_decision, untriggered
from phiq.designer.gate.comparable import class_numbers, refusal
from phiq.logs.joining import Joined


class Reading(NamedTuple):
    """A scenario, as one design reads it."""

    design: Design
    log: Log
    codes: Ints


@dataclass(frozen=True)
class Run:
    """A design's labelled decisions. Classes are numbered as the new design's are."""

    firsts: Ints
    lasts: Ints
    """The first and last row of the time base that each decision was made from."""
    truth: Ints
    decisions: Ints
    wrong: Floats
    """Each decision's chance of being wrong."""
    squares: Floats | None
    """Each estimate's squared error."""
    per_day: float | None
    """The separate false alarms to expect in a day."""

    @property
    def middles(self) -> Ints:
        return (self.firsts + self.lasts) // 2

    def only(self, kept: Bools) -> "Run":
        """Return the run with just these of its decisions."""
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        return Run(**{name: own[kept] if np.ndim(own) else own for name, own in columns.items()})

    @cached_property
    def step(self) -> int:
        """The usual number of rows from one decision to the next."""
        steps = np.sort(np.diff(np.unique(self.lasts)))
        return int(steps[len(steps) // 2]) if len(steps) else 1

    @cached_property
    def span(self) -> int:
        """The rows that one decision stands for."""
        return max(int(np.max(self.lasts - self.firsts)) + 1, self.step)


@dataclass(frozen=True)
class Base:
    """The common time base, with the new design's class numbers."""

    log: Log
    alarming: tuple[bool, ...]

    @cached_property
    def events(self) -> tuple[Ints, Ints]:
        """The first and the last row of each event. As in `count_events`, unlabelled rows do not end one."""
        rows = np.flatnonzero(self.log.counted)
        starts = run_starts(self.log.classes[rows], self.log.recordings[rows])
        firsts, lasts = rows[starts], rows[np.r_[starts[1:], len(rows)] - 1]
        is_event = self.is_event[firsts]
        return firsts[is_event], lasts[is_event]

    @property
    def is_event(self) -> Bools:
        return np.asarray(np.array([*self.alarming, False])[self.log.classes])

    def delays(self, run: Run) -> Floats:
        """Return the rows from each event's start until a decision on it is right, or NaN if none is."""
        firsts, lasts = self.events
        found = np.full(len(firsts), np.nan)
        for k in np.intersect1d(self.log.classes[firsts], run.decisions):
            own, right = np.flatnonzero(self.log.classes[firsts] == k), np.flatnonzero(run.decisions == k)
            right = right[np.argsort(run.lasts[right], kind="stable")]
            next_right = right[np.searchsorted(run.lasts[right], firsts[own]).clip(max=len(right) - 1)]
            caught = (run.lasts[next_right] >= firsts[own]) & (run.firsts[next_right] <= lasts[own])
            found[own[caught]] = (run.lasts[next_right] - firsts[own])[caught]
        return found


def on_one_base(readings: list[Reading]) -> tuple[Base, list[Run]]:
    """Return the time base and each design's run. The new design comes first."""
    new = readings[0].design
    logs = [_with_classes(each, new) for each in readings]
    base = max(logs, key=lambda each: len(each.classes))
    if len({each.unaveraged is None for each in logs}) > 1:
        raise refusal("only one has a window, so only the other's readings are averaged over the reference's intervals")
    runs = []
    for reading, log in zip(readings, logs, strict=True):
        rows = _rows_in(base, log)
        if not new.target:
            _check_labels(base.classes[rows], log.classes, base)
        runs.append(_run(reading, rows, class_numbers(reading.design, new)))
    alarming = new.setup.alarms(new.labels)
    return Base(base, alarming if any(alarming) else tuple(k > 0 for k in range(new.classes))), runs


def where_all_are_ready(readings: list[Reading], base: Base, runs: list[Run]) -> list[Run]:
    """Return the runs without the quiet rows on which any of the designs was still zeroing or learning."""
    ready = np.ones(len(base.log.classes), bool)
    for (design, _, _), run in zip(readings, runs, strict=True):
        if design.adaptation:
            edges = np.zeros(len(ready) + 1, np.int64)
            np.add.at(edges, (run.lasts - run.span + 1).clip(min=0), 1)
            np.add.at(edges, run.lasts + 1, -1)
            quiet = class_numbers(design, readings[0].design)[design.adaptation.quiet]
            ready &= (edges.cumsum()[:-1] > 0) | (base.log.classes != quiet)
    return runs if ready.all() else [run.only(ready[run.middles]) for run in runs]


def _with_classes(reading: Reading, new: Design) -> Log:
    if new.target:
        return scoring.at_levels(reading.log, new.labels, scoring.levels_of(new) if new.has_levels else ())
    return replace(reading.log, classes=class_numbers(reading.design, new)[reading.log.classes].astype(np.int8))


def _run(reading: Reading, base_rows: Ints, numbers: Ints) -> Run:
    design, log, codes = reading
    log = replace(log, lines=np.arange(len(log.classes)))  # a decision keeps the line of its last row
    decided = scoring.decide(design, log, codes)
    counted, labelled = decided.log.counted, decided.log.labelled()
    lasts, truth, decisions = np.asarray(labelled.lines), labelled.classes, decided.decisions[counted]
    wrong = 1 - decided.chances[np.flatnonzero(counted), truth]
    length = design.window.length if design.window else 1
    firsts = np.maximum(lasts - length + 1, np.searchsorted(log.recordings, log.recordings[lasts]))
    squares, per_day = None, None
    if design.trigger:  # a stretch that began no window was taken for class 0
        missed = untriggered(design, log, codes)
        firsts, lasts, truth = np.r_[firsts, missed], np.r_[lasts, missed], np.r_[truth, log.classes[missed]]
        decisions, wrong = np.r_[decisions, 0 * missed], np.r_[wrong, log.classes[missed] != 0]
    else:
        scoring.check_counted(decided.log)
        per_day = scoring.count_events(decisions, labelled, design.setup.alarms(design.labels)).false_alarms_per_day
    if labelled.numbers is not None:
        on_values, _, values = per_decision(design, log, codes)
        estimates = scoring.in_unit(design, reference.answer(on_values, values[counted]).estimate)
        squares = (estimates - labelled.numbers) ** 2
    return Run(base_rows[firsts], base_rows[lasts], numbers[truth], numbers[decisions], wrong, squares, per_day)


def source_of(log: Log) -> tuple[Log, Ints]:
    """Return the log as it was read, with its own files and lines, and where each row is in it."""
    return (log.source, np.asarray(log.lines)) if isinstance(log, Joined) else (log, np.arange(len(log.classes)))


def _rows_in(base: Log, log: Log) -> Ints:
    """Return the row of `base` that is at each row of `log`, or just before it."""
    if log is base:
        return np.arange(len(log.classes))
    (ours, our_rows), (theirs, their_rows) = source_of(base), source_of(log)
    if ours.streams or theirs.streams:  # the lines are then of whichever file has the design's fastest input
        known, sought = ours.seconds, theirs.seconds
    else:
        files = {path: number for number, path in enumerate(dict.fromkeys((*ours.paths, *theirs.paths)))}
        longest = max(int(np.max(np.asarray(each.lines))) for each in (ours, theirs)) + 1
        known, sought = (_places(each, files, longest) for each in (ours, theirs))
    known, sought = known[our_rows], sought[their_rows]
    if np.array_equal(known, sought):
        return np.arange(len(known))
    order = np.argsort(known, kind="stable")
    if not np.all(np.diff(known[order]) > 0):
        raise refusal(f"they read other rows of {base.paths[0]}, whose times repeat; give each recording on its own")
    return np.asarray(order[(np.searchsorted(known[order], sought, "right") - 1).clip(0)])


def _places(log: Log, files: dict[str, int], longest: int) -> Floats:
    """Give each row a number from its file and line. Rows that share a line are spread evenly over it."""
    lines = np.array([files[path] for path in log.paths])[log.recordings] * longest + np.asarray(log.lines)
    order = np.argsort(lines, kind="stable")
    first, end = (np.searchsorted(lines[order], lines, side) for side in ("left", "right"))
    return np.asarray(lines + (np.argsort(order) - first) / (end - first))


def _check_labels(expected: Ints, classes: Ints, base: Log) -> None:
    """Refuse designs that read different labels. Thinning a log moves a few labels, and is allowed for."""
    both = (expected != NO_CLASS) & (classes != NO_CLASS)
    expected, classes = expected[both], classes[both]
    allowed = 0 if len(both) == len(base.classes) else 0.5
    differ = any(np.mean(classes[expected == k] != k) > allowed for k in np.unique(expected))
    if differ or not np.isin(classes, base.classes[base.stretches]).all():
        raise refusal(
            f"they take different rows of {base.paths[0]} for alarms; "
            "design both to alarm on the same class, or give them the same labels with --label and --positive"
        )
