"""Scoring a design's final decisions against a log's labels."""

from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log, run_starts
from phiq.core.model.design import Design
from phiq.core.model.labels import MAX_CLASSES
from phiq.core.model.rates import Evaluation, Events, Rates
from phiq.core.model.setup import DAY_MS
from phiq.core.reference import schedule
from phiq.core.reference.windowing import per_decision, untriggered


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


def confusion(chances: Floats, classes: Ints) -> Floats:
    """Return the expected confusion matrix, given each row's chance of each decision, with a column per class."""
    return np.stack([np.bincount(classes, column, chances.shape[1]) for column in chances.T], axis=1)


def two_classes(alarms: Floats) -> Floats:
    """Return a column of chances for each of the two decisions, given the chance of deciding 1."""
    return np.stack([1 - alarms, alarms], axis=1)


def evaluation(chances: Floats, classes: Ints, events: Events | None) -> Evaluation:
    """Build an Evaluation from each row's chances. Any class but 0 is positive, and any wrong class is an error."""
    counts = confusion(chances, classes)
    errors = [1 - row[k] / row.sum() if row.any() else None for k, row in enumerate(counts)]
    known = [each for each in errors if each is not None]
    return Evaluation(
        **dict(Rates.of(chances @ np.arange(len(counts)), classes)),
        balanced_error=np.mean(known) if len(known) > 1 else None,
        class_errors=errors,
        confusion=np.rint(counts).astype(int).tolist(),
        events=events,
    )


def evaluate(design: Design, log: Log, codes: Ints) -> Evaluation:
    """Evaluate a design on a log. A randomised design gets its expected rates, and the events of one run."""
    missed, triggered = untriggered(design, log, codes), design.window and design.window.trigger
    alarming = design.setup.alarms(design.labels)
    scheduled = schedule.outputs(design, log, codes) if design.scheduled else None
    design, log, codes = per_decision(design, log, codes)
    decisions = reference.answer(design, codes, 0, log.recordings).decision if scheduled is None else scheduled
    chances = (certain := np.eye(design.fusion.classes))[decisions]
    if design.randomised and design.fusion.classes == 2:
        chances = two_classes(reference.alarms(design, codes, log.recordings))
    counted, labelled = log.counted, log.labelled()
    if triggered:  # each row is an event already
        return evaluation(np.vstack([chances[counted], certain[0 * missed]]), np.r_[labelled.classes, missed], None)
    if not counted.any():
        raise InputError("no window lies mostly in one class; label longer stretches, or use a shorter --window")
    return evaluation(chances[counted], labelled.classes, count_events(decisions[counted], labelled, alarming))
