"""Figures from held-out decisions, and the baseline that they stand beside."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from phiq.core.arrays import Floats, Ints
from phiq.core.logs.log import Log
from phiq.core.model.provenance import HeldOut
from phiq.core.model.rates import Events
from phiq.core.runtime.scoring import count_events, evaluation, run_starts, two_classes
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.assessment.ranges import is_table, later_range
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.options import RIDGES
from phiq.designer.problem.problem import Problem
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.scores import Model, ScoreFitter

DRIFT_CHANCE = 0.001  # folds differ more than independent rows would this rarely...
DRIFT_SPREAD = 0.05  # ...and by enough to matter


def evenly_spaced(sample: Sample, levels: Mapping[int, int], loss: Objective) -> Model:
    """Thresholds that divide each channel's range equally, with the best additive γ."""
    quantizers = {}
    for channel, count in levels.items():
        low, high = sample.codes[:, channel].min(), sample.codes[:, channel].max()
        cuts = np.unique(np.ceil(np.linspace(low, high, count + 1)[1:-1])).astype(np.int64)
        quantizers[channel] = ArrayQuantizer.of(cuts[cuts > low])
    return ScoreFitter(sample, Model.unscored(quantizers).quantizers, [], loss).newton(RIDGES[0])


def events_and_runs(alarms: Floats, sample: Sample, log: Log) -> tuple[Events | None, Ints]:
    """The events, if the rows have an order in time, and how many unbroken runs each class comes in."""
    assert sample.place is not None
    shuffled, log = np.any(np.diff(sample.place) < 0), log.rows(sample.place)
    if shuffled or is_table(log):
        return None, np.bincount(log.classes)
    decisions = (np.random.default_rng(0).random(len(alarms)) < alarms).astype(np.int64)  # one run, if randomised
    return count_events(decisions, log), np.bincount(log.classes[run_starts(log.classes, log.recordings)])


def held_out_figures(alarms: Floats, uniform: Floats, problem: Problem, log: Log) -> HeldOut:
    """`alarms` and `uniform` are each of the sample's rows' chance of an alarm, by the design and by the baseline."""
    positive, cost, folds = problem.sample.positive, problem.cost, problem.folds
    assert folds
    events, runs = events_and_runs(alarms, problem.sample, log)
    classes, wrong = positive.astype(np.int64), np.abs(alarms - positive)
    rates = evaluation(two_classes(alarms), classes, events)
    ranges = [later_range(wrong[classes == k], folds.of_row[classes == k], own) for k, own in enumerate(runs)]
    sizes, count = np.bincount(folds.of_row), folds.total
    errors = np.bincount(folds.of_row, wrong) / sizes
    spread = special.stdtrit(count - 1, 0.975) * errors.std(ddof=1) / np.sqrt(count)
    low = min(1 - clopper_pearson(rates.rows - rates.errors, rates.rows, 0.025), rates.error - spread)
    high = max(clopper_pearson(rates.errors, rates.rows, 0.025), rates.error + spread)
    unevenness = sizes @ (errors - rates.error) ** 2 / max(rates.error * (1 - rates.error), 1e-12)
    guess = cost[positive].sum() > cost[~positive].sum()
    saved = cost * (positive != guess) - cost * wrong
    return HeldOut(
        **dict(rates),
        folds=folds.how,
        fold_errors=tuple(errors.tolist()),
        interval=(max(low, 0), min(high, 1)),
        uniform_error=np.abs(uniform - positive).mean(),
        cost=np.mean(cost * wrong),
        guessing_cost=np.mean(cost * (positive != guess)),
        no_better_than_guessing=saved.mean() <= 1.645 * saved.std() / np.sqrt(len(saved)),
        drifts=special.chdtrc(count - 1, unevenness) < DRIFT_CHANCE and np.ptp(errors) > DRIFT_SPREAD,
        false_alarm_range=ranges[0],
        miss_range=ranges[1],
        uniform_cost=np.mean(cost * np.abs(uniform - positive)),
    )
