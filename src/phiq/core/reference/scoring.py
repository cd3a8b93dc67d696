"""Scoring a design's final decisions against a log's labels, and its estimates against the log's target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log, run_starts
from phiq.core.model.design import Design
from phiq.core.model.labels import MAX_CLASSES, Labels
from phiq.core.model.rates import Accuracy, Evaluation, Events, LevelEvaluation, Rates
from phiq.core.model.rules import Levels
from phiq.core.model.setup import DAY_MS
from phiq.core.reference import schedule
from phiq.core.reference.site_logs import replay
from phiq.core.reference.wild_targets import wild_note, wild_targets
from phiq.core.reference.windowing import per_decision, segments_of, untriggered


def count_events(decisions: Ints, log: Log, alarming: Sequence[bool] = ()) -> Events:
    """Count the events, false alarms and delays of decisions against a log in which every row has a class.

    `alarming` says which classes raise the alarm. By default, all but class 0 do.
    """
    is_alarm = np.array(alarming) if any(alarming) else np.arange(MAX_CLASSES) > 0
    classes, rows, period = log.classes, len(decisions), log.period_ms
    stretches, alarms = (run_starts(each, log.recordings) for each in (classes, decisions))
    right = decisions == classes
    first_right = np.minimum.reduceat(np.where(right, np.arange(rows), rows), stretches)
    is_event = is_alarm[classes[stretches]]
    caught = is_event & (first_right < rows)
    began, noticed = stretches[caught], first_right[caught]
    false_alarms = int(np.sum(is_alarm[decisions[alarms]] & ~np.logical_or.reduceat(right, alarms)))
    recordings, quiet = len(run_starts(log.recordings, log.recordings)), np.count_nonzero(~is_alarm[classes])
    delays, seconds = noticed - began, np.zeros(0)
    if period:  # the clock, where it is known, also counts the rows that were left out
        clock = np.full(len(delays), np.nan) if log.times is None else log.times[noticed] - log.times[began]
        seconds = np.fmax(clock, delays * period / 1000)
    return Events(
        total=int(is_event.sum()),
        caught=len(delays),
        false_alarms=false_alarms,
        false_alarms_per_day=false_alarms * DAY_MS / (quiet * period) if period and quiet else None,
        delay_samples=np.median(delays) if len(delays) else None,
        delay_seconds=np.median(seconds) if len(seconds) else None,
        worst_delay_samples=int(delays.max()) if len(delays) else None,
        worst_delay_seconds=seconds.max() if len(seconds) else None,
        flips=len(alarms) - recordings,
        label_flips=len(stretches) - recordings,
    )


def two_classes(alarms: Floats) -> Floats:
    """Return a column of chances for each of the two decisions, given the chance of deciding 1."""
    return np.stack([1 - alarms, alarms], axis=1)


def is_low_alarm(alarming: Sequence[bool]) -> bool:
    """Whether the first of two classes is the alarm, as when it is raised below an estimate's one level."""
    return tuple(alarming) == (True, False)


def rates_of(alarms: Floats, classes: Ints | Bools, alarming: Sequence[bool], counts: Ints | None = None) -> Rates:
    """Return `Rates.of` the decisions, with class 0 as the positive one if the alarm is a low one."""
    return Rates.of(1 - alarms, classes == 0, counts) if is_low_alarm(alarming) else Rates.of(alarms, classes, counts)


def evaluation(chances: Floats, classes: Ints, events: Events | None, alarming: Sequence[bool] = ()) -> Evaluation:
    """Build an Evaluation from each row's chance of each decision. Any wrong class is an error."""
    counts = np.stack([np.bincount(classes, column, chances.shape[1]) for column in chances.T], axis=1)
    errors = [1 - row[k] / row.sum() if row.any() else None for k, row in enumerate(counts)]
    known = [each for each in errors if each is not None]
    return Evaluation(
        **dict(rates_of(chances @ np.arange(len(counts)), classes, alarming)),
        balanced_error=np.mean(known) if len(known) > 1 else None,
        class_errors=errors,
        confusion=np.rint(counts).astype(int).tolist(),
        events=events,
    )


@dataclass(frozen=True)
class Decided:
    """A design's output on a log."""

    log: Log
    """The log, with a row for each decision. An estimator's has its true levels as classes."""
    decisions: Ints
    chances: Floats
    """Each row's chance of each decision, which is 0 or 1 unless the design is randomised."""


def decide(design: Design, log: Log, codes: Ints) -> Decided:
    if design.adaptation:
        return _at_sites(design, log, codes)
    scheduled = schedule.outputs(design, log, codes) if design.scheduled else None
    design, log, codes = per_decision(design, log, codes)
    log = at_levels(log, design.labels, levels_of(design)) if design.target else log
    decisions = reference.answer(design, codes, 0, log.recordings).decision if scheduled is None else scheduled
    if design.randomised:
        return Decided(log, decisions, two_classes(reference.alarms(design, codes, log.recordings)))
    return Decided(log, decisions, np.eye(design.classes)[decisions])


def _at_sites(design: Design, log: Log, codes: Ints) -> Decided:
    """Decide a log after zeroing or learning at each of its sites. The rows that went to that are not counted."""
    if (run := replay(design, log, codes)).failures:
        raise InputError(f"{run.failures[0]}; give a log that begins with a longer steady stretch, or check the sensor")
    if not run.log.counted.any():
        raise InputError(f"{log.place(0)}: no labelled row is left after the start; give a longer log")
    decisions = np.where(run.answers.decision < design.classes, run.answers.decision, 0)
    # Two events are not one just because the quiet rows between them went to adapting.
    parts = run.log.split_at(run_starts(run.answers.decision < design.classes, run.log.recordings))
    return Decided(parts, decisions, np.eye(design.classes)[decisions])


def evaluate(design: Design, log: Log, codes: Ints) -> Evaluation:
    """Evaluate a design on a log. A randomised design gets its expected rates, and the events of one run."""
    decided = decide(design, log, codes)
    counted, labelled = decided.log.counted, decided.log.labelled()
    chances = decided.chances[counted]
    if design.trigger:  # each row is an event already
        missed = log.classes[untriggered(design, log, codes)].astype(np.int64)
        chances = np.vstack([chances, np.eye(design.classes)[0 * missed]])
        return evaluation(chances, np.r_[labelled.classes, missed], None)
    check_counted(decided.log)
    alarming = design.setup.alarms(design.labels)
    return evaluation(chances, labelled.classes, count_events(decided.decisions[counted], labelled, alarming), alarming)


def check_counted(windows: Log) -> None:
    """Refuse a log of windows of which none has a class or a target."""
    if windows.counted.any():
        return
    if windows.numbers is not None:
        raise InputError("no window has a target for most of its samples; use a longer log, or a shorter --window")
    raise InputError("no window lies mostly in one class; label longer stretches, or use a shorter --window")


def levels_of(design: Design) -> Sequence[float]:
    """Return an estimator's levels in the target's unit: as the user gave them, or else amid their hysteresis."""
    rule = design.rule
    assert design.target and isinstance(rule, Levels)
    if design.made and design.made.estimate and len(design.made.estimate.levels) == len(rule.thresholds):
        return design.made.estimate.levels
    middles = np.add(rule.thresholds, rule.falling or rule.thresholds) / 2
    return [float(design.target.scale.show(each)) for each in middles]


def at_levels(log: Log, labels: Labels, levels: Sequence[float]) -> Log:
    """Return the log with the true level of each row's target as its class."""
    assert log.numbers is not None
    classes = np.where(log.counted, np.searchsorted(levels, log.numbers, "right"), NO_CLASS)
    return replace(log, labels=labels, classes=classes)


def in_unit(design: Design, estimates: Ints) -> Floats:
    """Convert estimates from the target's codes to its unit."""
    assert design.target
    gain = design.target.scale.gain
    return np.asarray(estimates / gain if gain >= 1 else estimates * float(round(1 / gain)))


def without_wild_targets(design: Design, log: Log, codes: Ints) -> tuple[Log, list[str]]:
    """Return the log with no target where an estimator shows that the reference is wild, and a note if it ever is."""
    if not design.target:
        return log, []
    decided, rows, values = per_decision(design, log, codes)
    check_counted(rows)
    assert rows.numbers is not None and log.numbers is not None
    counted = np.flatnonzero(rows.counted)
    estimates = in_unit(design, reference.answer(decided, values[counted]).estimate)
    if not len(wild := counted[wild_targets(estimates, rows.numbers[counted], values[counted], design.target.scale)]):
        return log, []
    return log.without_targets(segments_of(design, log, codes)[wild].rows.ravel()), [wild_note(rows, wild)]


def evaluate_estimates(design: Design, log: Log, codes: Ints) -> Accuracy:
    """Evaluate an estimator on a log that has its target. If it has levels, the result has their rates too."""
    decided, rows, values = per_decision(design, log, codes)
    check_counted(rows)
    answers, numbers = reference.answer(decided, values[rows.counted]), rows.labelled().numbers
    assert numbers is not None and answers.outside is not None
    estimates = in_unit(design, answers.estimate)
    result = Accuracy.between(estimates, numbers).replace(outside=int(answers.outside.sum()))
    if held := design.held_out_estimates:
        low, high = np.add(held.interval, 1e-5 * np.abs(held.interval) * (-1, 1))  # the ends are stored rounded
        result = result.replace(within_interval=np.mean((numbers >= estimates + low) & (numbers <= estimates + high)))
    return LevelEvaluation(**dict(result) | dict(evaluate(design, log, codes))) if design.has_levels else result
