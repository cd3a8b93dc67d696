"""Choosing among the sieve's candidates by validation, nested so that the reported error stays honest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from threadpoolctl import threadpool_limits

from phiq.core.design import Floats, Ints
from phiq.designer.brief import Brief, Plan
from phiq.designer.folds import Folds
from phiq.designer.fusion import Model
from phiq.designer.losses import LOGISTIC, Loss
from phiq.designer.sample import Sample
from phiq.designer.sieve import CONSTANT, candidates

logger = logging.getLogger(__name__)

TUNING_ROWS = 20_000
CHANCE_WEIGHT = 0.3
WORTHWHILE = 0.005  # a smaller share of the loss is not worth a larger design
LeftOut = tuple[int, ...]


@dataclass(frozen=True)
class Winner:
    plan: Plan
    model: Model
    rivals: int


@dataclass(frozen=True)
class Trial:
    """The candidates fitted without some folds, and their weighted loss on each row of those folds."""

    models: dict[Plan, Model]
    losses: dict[int, dict[Plan, Floats]]


def _row_losses(model: Model, test: Sample, loss: Loss) -> Floats:
    """Log odds are judged by the Brier score. It is bounded, so a few wild rows cannot settle the choice."""
    margin = test.sign * model.score(test.codes)
    return test.weight * (expit(-margin) ** 2 if loss.phi is LOGISTIC.phi else loss.phi(margin))


def _trial(sample: Sample, fold: Ints, left_out: LeftOut, brief: Brief) -> Trial:
    with threadpool_limits(1):  # the products are small, and the folds already fill the cores
        models = candidates(sample.rows(~np.isin(fold, left_out)), brief)
    distinct, losses = {id(model): model for model in models.values()}, {}
    for each in left_out:
        test = sample.rows(fold == each)
        scored = {key: _row_losses(model, test, brief.loss) for key, model in distinct.items()}
        losses[each] = {plan: scored[id(model)] for plan, model in models.items()}
    return Trial(models, losses)


def choose(losses: Sequence[Mapping[Plan, Floats]], plans: Sequence[Plan]) -> Plan:
    """The smallest plan that the best does not beat clearly and steadily, given each fold's row losses.

    A lead varies between folds by chance and by drift. Chance is as likely to hide a gain as to fake one,
    so it counts for little. A lead that comes and goes beyond chance will not last, so that counts in full.
    """
    plans = sorted(plan for plan in plans if plan != CONSTANT and all(plan in fold for fold in losses))
    means = np.array([[fold[plan].mean() for fold in losses] for plan in plans])
    overall, best = means.mean(axis=1), int(means.mean(axis=1).argmin())
    between = (means - means[best]).var(axis=1, ddof=1) / len(losses)
    within = [[np.var(f[plan] - f[plans[best]]) / len(f[plan]) for f in losses] for plan in plans]
    chance = np.minimum(np.mean(within, axis=1) / len(losses), between)
    slack = np.sqrt(between - chance) + CHANCE_WEIGHT * np.sqrt(chance) + WORTHWHILE * abs(overall[best])
    close = np.flatnonzero(overall - overall[best] <= slack)
    smallest = [k for k in close if plans[k].size == plans[close[0]].size]
    pick = min(smallest, key=lambda k: overall[k])
    # A constant answer is of no use to anyone, so it gets no credit for being small.
    return plans[pick] if overall[pick] < np.mean([fold[CONSTANT].mean() for fold in losses]) else CONSTANT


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
