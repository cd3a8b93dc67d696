"""Choosing among the sieve's candidates by validation, nested so that the reported error stays honest."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from phiq.core.design import Floats, Ints
from phiq.designer.brief import Brief, Plan
from phiq.designer.fusion import Model
from phiq.designer.sample import Sample
from phiq.designer.sieve import candidates

logger = logging.getLogger(__name__)

TUNING_ROWS = 20_000
LeftOut = tuple[int, ...]


@dataclass(frozen=True)
class Trial:
    """The candidates fitted without some folds, and their weighted loss on each row of those folds."""

    models: dict[Plan, Model]
    losses: dict[int, dict[Plan, Floats]]


def _trial(sample: Sample, fold: Ints, left_out: LeftOut, brief: Brief) -> Trial:
    with threadpool_limits(1):  # the products are small, and the folds already fill the cores
        models = candidates(sample.rows(~np.isin(fold, left_out)), brief)
    losses = {}
    for each in left_out:
        test = sample.rows(fold == each)
        distinct = {id(model): model for model in models.values()}
        scored = {
            key: test.weight * brief.loss.phi(test.sign * m.score(test.codes)) for key, m in distinct.items()
        }
        losses[each] = {plan: scored[id(model)] for plan, model in models.items()}
    return Trial(models, losses)


def choose(losses: Sequence[Mapping[Plan, Floats]], plans: Sequence[Plan]) -> Plan:
    """The smallest plan that is within one standard error of the best, fold against fold."""
    plans = sorted(plan for plan in plans if all(plan in fold for fold in losses))
    means = np.array([[fold[plan].mean() for fold in losses] for plan in plans])
    excess = means - means[means.mean(axis=1).argmin()]
    close = excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(len(losses))
    return plans[int(close.argmax())]


def tune(
    sample: Sample, fold: Ints, brief: Brief, nested: bool, jobs: int | None
) -> Iterator[tuple[LeftOut, Plan, Model, int]]:
    """The winner for all the rows and, if `nested`, for the rows outside each fold, with the number tried."""
    small, kept = sample.thinned(TUNING_ROWS, brief.seed)
    small_fold, folds = fold[kept], range(int(fold.max()) + 1)
    sets = [left for size in range(3 if nested else 2) for left in combinations(folds, size)]
    work = Parallel(jobs, return_as="generator")(
        delayed(_trial)(small, small_fold, left, brief) for left in sets
    )
    trials: dict[LeftOut, Trial] = {}
    for left, trial in zip(sets, work, strict=True):
        trials[left] = trial
        logger.info("Trying designs on the folds (%d of %d)", len(trials), len(sets), extra={"tick": True})
    for left in (left for left in sets if len(left) < (2 if nested else 1)):
        inner = [trials[tuple(sorted((*left, f)))].losses[f] for f in folds if f not in left]
        plan = choose(inner, list(trials[left].models))
        yield left, plan, trials[left].models[plan], len(trials[left].models)
