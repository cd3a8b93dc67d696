"""Choosing among the sieve's candidates by validation, nested so that the reported error stays honest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from threadpoolctl import threadpool_limits

from phiq.core.design import Ints
from phiq.designer.brief import Brief, Plan
from phiq.designer.folds import Folds
from phiq.designer.fusion import Model
from phiq.designer.losses import LOGISTIC, Objective
from phiq.designer.sample import Sample
from phiq.designer.sieve import CONSTANT, candidates

logger = logging.getLogger(__name__)

TUNING_ROWS = 20_000
UNSTEADINESS = 0.5  # of the spread between folds, added to the mean: the field may be like the worse ones
WORTHWHILE = 0.005  # a smaller share of the loss is not worth a larger design
LeftOut = tuple[int, ...]


@dataclass(frozen=True)
class Winner:
    plan: Plan
    model: Model
    rivals: int


@dataclass(frozen=True)
class Trial:
    """The candidates fitted without some folds, and their mean loss on each of those folds."""

    models: dict[Plan, Model]
    losses: dict[int, dict[Plan, float]]


def _held_out_loss(model: Model, test: Sample, loss: Objective) -> float:
    """Log odds are judged by the Brier score. It is bounded, so a few wild rows cannot settle the choice."""
    margin = test.sign * model.score(test.codes)
    return float(np.mean(test.weight * (expit(-margin) ** 2 if loss.phi is LOGISTIC.phi else loss.phi(margin))))


def _trial(sample: Sample, fold: Ints, left_out: LeftOut, brief: Brief) -> Trial:
    with threadpool_limits(1):  # the products are small, and the folds already fill the cores
        models = candidates(sample.rows(~np.isin(fold, left_out)), brief)
    distinct, losses = {id(model): model for model in models.values()}, {}
    for each in left_out:
        test = sample.rows(fold == each)
        scored = {key: _held_out_loss(model, test, brief.loss) for key, model in distinct.items()}
        losses[each] = {plan: scored[id(model)] for plan, model in models.items()}
    return Trial(models, losses)


def choose(losses: Sequence[Mapping[Plan, float]], plans: Sequence[Plan]) -> Plan:
    """The smallest plan that the best does not beat by a standard error, given each fold's loss for each."""
    plans = sorted(plan for plan in plans if plan != CONSTANT and all(plan in fold for fold in losses))
    table = np.array([[fold[plan] for fold in losses] for plan in plans])
    merit = table.mean(axis=1) + UNSTEADINESS * table.std(axis=1, ddof=1)
    best = int(merit.argmin())
    # A constant answer is of no use to anyone, so it gets no credit for being small or steady.
    if np.mean([fold[CONSTANT] for fold in losses]) <= table[best].mean():
        return CONSTANT
    slack = (table - table[best]).std(axis=1, ddof=1) / np.sqrt(len(losses)) + WORTHWHILE * abs(merit[best])
    close = np.flatnonzero(merit - merit[best] <= slack).tolist()
    if plans[best].origin == "shaken":  # a smaller design must not cost the allowance for drift
        close = [k for k in close if plans[k].origin == "shaken"]
    return plans[min((k for k in close if plans[k].size == plans[close[0]].size), key=lambda k: merit[k])]


def tune(sample: Sample, folds: Folds, brief: Brief, nested: bool, jobs: int | None) -> dict[LeftOut, Winner]:
    """The winner for all the rows, under (), and if `nested` for the rows outside each fold k, under (k,).

    One fit without folds i and j serves both as i's trial on j and as j's on i, which halves the work.
    """
    logger.info("Trying designs on the folds")
    small, kept = sample.thinned(TUNING_ROWS, brief.seed)
    every = range(folds.total)
    sets = [left for size in range(3 if nested else 2) for left in combinations(every, size)]
    tasks = (delayed(_trial)(small, folds.of_row[kept], left, brief) for left in sets)
    trials: dict[LeftOut, Trial] = {}
    for left, trial in zip(sets, Parallel(jobs, return_as="generator")(tasks), strict=True):
        trials[left] = trial
        logger.info("Trying designs on the folds (%d of %d)", len(trials), len(sets), extra={"tick": True})
    winners = {}
    for left in (left for left in sets if len(left) < len(sets[-1])):
        models = trials[left].models
        plan = choose([trials[tuple(sorted((*left, f)))].losses[f] for f in every if f not in left], list(models))
        winners[left] = Winner(plan, models[plan], len(models))
    return winners
