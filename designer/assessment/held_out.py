"""Computes figures from held-out decisions, and the baseline that they are compared with."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from phiq.core.arrays import Floats, Ints
from phiq.core.log import Log
from phiq.core.model.provenance import HeldOut
from phiq.core.model.rates import Events, mistakes
from phiq.core.reference.scoring import count_events, evaluation, two_classes
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.assessment.ranges import is_table, later_range
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.preparation import Problem

DRIFT_CHANCE = 0.001  # a log drifts if independent rows would give such unequal folds this rarely...
DRIFT_SPREAD = 0.05  # ...and the folds' errors differ by more than this


def events_and_runs(alarms: Floats, sample: Sample, log: Log, alarming: Sequence[bool]) -> tuple[Events | None, Ints]:
    """Count the events (None if the rows have no order in time), and each class's unbroken runs."""
    assert sample.place is not None
    shuffled, log = np.any(np.diff(sample.place) < 0), log.rows(sample.place)
    if shuffled or is_table(log):
        return None, np.bincount(log.classes)
    # A dithered design gives probabilities, so draw one outcome for each row.
    decisions = np.ceil(alarms - np.random.default_rng(0).random(len(alarms))).astype(np.int64)
    return count_events(decisions, log, alarming), np.bincount(log.classes[log.stretches])


def held_out_figures(alarms: Floats, uniform: Floats, problem: Problem, log: Log, alarming: Sequence[bool]) -> HeldOut:
    """Compute held-out figures. `alarms` and `uniform` are the design's and the baseline's output on each row."""
    classes, cost, folds = problem.sample.classes.astype(np.int64), problem.cost, problem.folds
    assert folds
    events, runs = events_and_runs(alarms, problem.sample, log, alarming)
    if problem.windows and problem.windows.features[0].window.trigger:  # each row is an event already
        events, runs = None, np.bincount(classes)
    chances = np.eye(len(runs))[alarms.astype(np.int64)] if len(runs) > 2 else two_classes(alarms)
    rates, wrong = evaluation(chances, classes, events), mistakes(alarms, classes)
    ranges = [
        later_range(wrong[classes == k], folds.of_row[classes == k], own) if own else None for k, own in enumerate(runs)
    ]
    sizes, count = np.bincount(folds.of_row), folds.total
    errors = np.bincount(folds.of_row, wrong) / sizes
    spread = special.stdtrit(count - 1, 0.975) * errors.std(ddof=1) / np.sqrt(count)
    low = min(1 - clopper_pearson(rates.rows - rates.errors, rates.rows, 0.025), rates.error - spread)
    high = max(clopper_pearson(rates.errors, rates.rows, 0.025), rates.error + spread)
    unevenness = sizes @ (errors - rates.error) ** 2 / max(rates.error * (1 - rates.error), 1e-12)
    guess = np.bincount(classes, cost).argmax()
    saved = cost * (classes != guess) - cost * wrong
    return HeldOut(
        **dict(rates),
        folds=folds.how,
        fold_errors=tuple(errors.tolist()),
        interval=(max(low, 0), min(high, 1)),
        uniform_error=mistakes(uniform, classes).mean(),
        cost=np.mean(cost * wrong),
        guessing_cost=np.mean(cost * (classes != guess)),
        no_better_than_guessing=saved.mean() <= 1.645 * saved.std() / np.sqrt(len(saved)),
        drifts=special.chdtrc(count - 1, unevenness) < DRIFT_CHANCE and np.ptp(errors) > DRIFT_SPREAD,
        false_alarm_range=ranges[0],
        miss_range=later_range(wrong[classes > 0], folds.of_row[classes > 0], runs[1:].sum()),
        class_ranges=ranges if rates.many_classes else None,
        uniform_cost=np.mean(cost * mistakes(uniform, classes)),
    )
