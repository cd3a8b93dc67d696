"""Computes figures from held-out decisions: rates, the ranges to expect on a later log, and those of baselines."""

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import Log
from phiq.core.model.provenance import HeldOut
from phiq.core.model.rates import Events, mistakes
from phiq.core.reference.scoring import count_events, evaluation, is_low_alarm, two_classes
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.steps.preparation import Problem

DRIFT_CHANCE = 0.001  # a log drifts if independent rows would give such unequal folds this rarely...
DRIFT_SPREAD = 0.05  # ...and the folds' errors differ by more than this
LEVEL = 0.9
UNSEEN_DRIFT = 0.03  # the spread, on the arcsine scale, of drift that no fold shows: 3 points at a rate of 50%
ALIKE = 0.1  # the correlation assumed among one run's errors, so that a run counts as ten rows at most
SERIAL = 4  # standard errors by which neighbouring readings must be alike, to show an order in time


def later_range(wrong: Floats, fold: Ints, runs: int) -> tuple[float, float]:
    """Return the range in which to expect a class's error rate on a later log.

    `wrong` is each of the class's held-out rows' chance of error, and `runs` how many unbroken runs they came in.
    The range is a prediction interval for one more fold, on the arcsine scale, which stabilises the variance.
    """
    fold = np.unique(fold, return_inverse=True)[1]  # a level near the end of a sweep is in only some of the folds
    rates, mean = np.bincount(fold, wrong) / np.bincount(fold), float(wrong.mean().clip(0, 1))
    # The scale's slope is taken at the mean. It is infinite at 0, so a fold with no errors would count for too much.
    between_folds = rates.var(ddof=1) / max(4 * mean * (1 - mean), 1e-9) if len(rates) > 1 else 0
    # Folds can agree by luck, or by sharing an event, so the mean's own variance by chance is a floor.
    by_chance = (1 + (len(wrong) / runs - 1) * ALIKE) / (4 * len(wrong))
    variance = (max(between_folds, by_chance) + UNSEEN_DRIFT**2) * (1 + 1 / len(rates))
    reach = special.stdtrit(max(len(rates) - 1, 1), (1 + LEVEL) / 2) * np.sqrt(variance)
    low, high = np.sin(np.clip(np.arcsin(np.sqrt(mean)) + np.array([-reach, reach]), 0, np.pi / 2)) ** 2
    # The next run may be wholly wrong, however well a few were decided.
    return float(low), float(max(high, (mean * runs + 1) / (runs + 1)))


def _is_table(log: Log) -> bool:
    """Whether the log is only a list of examples, sorted by class: one file, no time and no serial correlation."""
    classes = np.unique(log.classes)
    if log.times is not None or log.files.any() or len(log.stretches) > len(classes):
        return False
    for each in classes:
        own = log.readings[np.flatnonzero(log.classes == each)[:10_000]]
        own = np.nan_to_num(own - np.nanmean(log.readings[log.classes == each], axis=0))
        if np.any(np.sum(own[1:] * own[:-1], axis=0) > SERIAL * np.sum(own**2, axis=0) / np.sqrt(len(own))):
            return False
    return True


def _events_and_runs(decisions: Floats, problem: Problem) -> tuple[Events | None, Ints]:
    """Count the events (None if the rows have no order in time), and each class's unbroken runs."""
    log = problem.columns.log.rows(problem.sample.place)
    if problem.columns.shuffled or _is_table(log) or problem.spec.trigger:
        events, runs = None, np.bincount(log.classes)
    else:  # a dithered design gives probabilities, so draw one outcome for each row
        drawn = np.ceil(decisions - np.random.default_rng(0).random(len(decisions))).astype(np.int64)
        events, runs = count_events(drawn, log, problem.options.alarming), np.bincount(log.classes[log.stretches])
    if problem.spec.levels:  # a level's only rows may be at an end of the range, which is not held out
        runs = np.pad(runs, (0, problem.options.classes - len(runs)))
    elif len(runs) == 1:  # with no events, the alarms' own runs say how far rows are from independent
        runs[0] = len(decisions) * max(int(np.sum(np.diff(decisions, prepend=0) > 0)), 1) // max(decisions.sum(), 1)
    return events, runs


def held_out_figures(decisions: Floats, problem: Problem) -> HeldOut:
    """Compute held-out figures from the decision on each row."""
    classes, folds, count = problem.sample.classes.astype(np.int64), problem.folds, problem.options.classes
    events, runs = _events_and_runs(decisions, problem)
    chances = np.eye(count)[decisions.astype(np.int64)] if count > 2 else two_classes(decisions)
    rates, wrong = evaluation(chances, classes, events, problem.options.alarming), mistakes(decisions, classes)

    def range_of(rows: Bools, own_runs: int) -> tuple[float, float] | None:
        return later_range(wrong[rows], folds.of_row[rows], own_runs) if own_runs else None

    ranges, sizes = [range_of(classes == k, own) for k, own in enumerate(runs)], np.bincount(folds.of_row)
    errors = np.bincount(folds.of_row, wrong) / sizes
    spread = special.stdtrit(folds.total - 1, 0.975) * errors.std(ddof=1) / np.sqrt(folds.total)
    low = min(1 - clopper_pearson(rates.rows - rates.errors, rates.rows, 0.025), rates.error - spread)
    high = max(clopper_pearson(rates.errors, rates.rows, 0.025), rates.error + spread)
    unevenness = sizes @ (errors - rates.error) ** 2 / max(rates.error * (1 - rates.error), 1e-12)
    sides = ranges[0], range_of(classes > 0, runs[1:].sum())
    false_alarm_range, miss_range = sides[::-1] if is_low_alarm(problem.options.alarming) else sides
    return HeldOut(
        **dict(rates),
        folds=folds.how,
        fold_errors=tuple(errors.tolist()),
        interval=(max(low, 0), min(high, 1)),
        cost=np.mean(problem.cost * wrong),
        drifts=special.chdtrc(folds.total - 1, unevenness) < DRIFT_CHANCE and np.ptp(errors) > DRIFT_SPREAD,
        false_alarm_range=false_alarm_range,
        miss_range=miss_range,
        class_ranges=ranges if rates.many_classes else None,
    )


def with_baselines(held: HeldOut, decisions: Floats, uniform: Floats, problem: Problem) -> HeldOut:
    """Add the figures of one fixed answer, and of evenly spaced thresholds, whose decisions are `uniform`."""
    classes, cost = problem.sample.classes.astype(np.int64), problem.cost
    guessed = cost * (classes != np.bincount(classes, cost).argmax())
    saved = guessed - cost * mistakes(decisions, classes)
    return held.replace(
        uniform_error=mistakes(uniform, classes).mean(),
        uniform_cost=np.mean(cost * mistakes(uniform, classes)),
        guessing_cost=guessed.mean(),
        no_better_than_guessing=bool(saved.mean() <= 1.645 * saved.std() / np.sqrt(len(saved))),
    )
