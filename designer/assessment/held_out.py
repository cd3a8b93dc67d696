"""Computes figures from held-out decisions, and the baseline that they are compared with."""

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.provenance import HeldOut
from phiq.core.model.rates import Events, mistakes
from phiq.core.reference.scoring import count_events, evaluation, is_low_alarm, two_classes
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.assessment.ranges import is_table, later_range
from phiq.designer.steps.preparation import Problem

DRIFT_CHANCE = 0.001  # a log drifts if independent rows would give such unequal folds this rarely...
DRIFT_SPREAD = 0.05  # ...and the folds' errors differ by more than this


def _events_and_runs(decisions: Floats, problem: Problem) -> tuple[Events | None, Ints]:
    """Count the events (None if the rows have no order in time), and each class's unbroken runs."""
    log = problem.columns.log.rows(problem.sample.place)
    if problem.columns.shuffled or is_table(log) or problem.spec.trigger:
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
