"""Choosing among the candidates by validation, nested so that the reported error stays honest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from threadpoolctl import threadpool_limits

from phiq.core.arrays import Ints
from phiq.designer.losses.builtin import LOGISTIC, Objective
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import Candidate, SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.candidates import CONSTANT, candidates
from phiq.designer.search.scores import Model

logger = logging.getLogger(__name__)

TUNING_ROWS = 20_000
UNSTEADINESS = 0.5  # of the spread between folds, added to the mean: the field may be like the worse ones
WORTHWHILE = 0.005  # a smaller share of the loss is not worth a larger design
MOST_OPTIMISM = 2  # more than this is drift, which no margin can cover
LeftOut = tuple[int, ...]


@dataclass(frozen=True)
class Selection:
    candidate: Candidate
    model: Model
    candidates: int
    """How many were tried."""
    optimism: float = 1
    """Under a cap: how many times more false alarms it has on new rows than on its own, beyond chance."""


@dataclass(frozen=True)
class FoldResult:
    """The candidates fitted without some folds, and their mean loss on each of those folds."""

    models: dict[Candidate, Model]
    losses: dict[int, dict[Candidate, float]]


def _held_out_loss(model: Model, test: Sample, loss: Objective) -> float:
    """Log odds are judged by the Brier score. It is bounded, so a few wild rows cannot settle the choice."""
    margin = test.sign * model.score(test.codes)
    return float(np.mean(test.weight * (expit(-margin) ** 2 if loss.phi is LOGISTIC.phi else loss.phi(margin))))


def _try_without(sample: Sample, fold: Ints, left_out: LeftOut, options: SearchOptions) -> FoldResult:
    with threadpool_limits(1):  # the products are small, and the folds already fill the cores
        models = candidates(sample.rows(~np.isin(fold, left_out)), options)
    distinct, losses = {id(model): model for model in models.values()}, {}
    for each in left_out:
        test = sample.rows(fold == each)
        scored = {key: _held_out_loss(model, test, options.loss) for key, model in distinct.items()}
        losses[each] = {candidate: scored[id(model)] for candidate, model in models.items()}
    return FoldResult(models, losses)


def choose(
    losses: Sequence[Mapping[Candidate, float]], eligible: Sequence[Candidate], capped: bool = False
) -> Candidate:
    """The smallest candidate that the best does not beat by a standard error, given each fold's loss for each."""
    eligible = sorted(
        candidate for candidate in eligible if candidate != CONSTANT and all(candidate in fold for fold in losses)
    )
    table = np.array([[fold[candidate] for fold in losses] for candidate in eligible])
    merit = table.mean(axis=1) + UNSTEADINESS * table.std(axis=1, ddof=1)
    best = int(merit.argmin())
    # A constant answer is of no use to anyone, so it gets no credit for being small or steady.
    if not capped and np.mean([fold[CONSTANT] for fold in losses]) <= table[best].mean():
        return CONSTANT
    slack = np.maximum((table - table[best]).std(axis=1, ddof=1) / np.sqrt(len(losses)), WORTHWHILE * abs(merit[best]))
    # A smaller design must not cost the allowance for drift.
    rivals = [k for k, candidate in enumerate(eligible) if candidate.allows_drift or not eligible[best].allows_drift]
    # Each size gets one try, or some variant of it would pass by being erratic.
    best_of_size = (min(same, key=lambda k: merit[k]) for _, same in groupby(rivals, lambda k: eligible[k].size))
    return eligible[next(k for k in best_of_size if merit[k] - merit[best] <= slack[k])]


def _optimism(sample: Sample, fold: Ints, models: Mapping[LeftOut, Model], left: LeftOut, rate: float) -> float:
    """`models` lack the folds in `left` and one more each. Every one is set to the cap on its own rows."""
    seen = promised = 0.0
    for out, model in models.items():
        score, own = model.score(sample.codes[~sample.positive]), fold[~sample.positive]
        trained, new = score[~np.isin(own, out)], score[np.isin(own, out) & ~np.isin(own, left)]
        cut = np.quantile(trained, 1 - rate)
        seen, promised = seen + np.sum(new > cut), promised + len(new) * rate
    return float(np.clip((seen - 2 * np.sqrt(seen)) / promised, 1, MOST_OPTIMISM))


def tune(
    sample: Sample, folds: Folds, options: SearchOptions, nested: bool, jobs: int | None
) -> dict[LeftOut, Selection]:
    """The selection for all the rows, under (), and if `nested` for the rows outside each fold k, under (k,).

    One fit without folds i and j serves both as i's test on j and as j's on i, which halves the work.
    """
    logger.info("Trying designs on the folds")
    small, kept = sample.thinned(TUNING_ROWS, options.seed)
    every = range(folds.total)
    sets = [left for size in range(3 if nested else 2) for left in combinations(every, size)]
    work = (delayed(_try_without)(small, folds.of_row[kept], left, options) for left in sets)
    results: dict[LeftOut, FoldResult] = {}
    for left, result in zip(sets, Parallel(jobs, return_as="generator")(work), strict=True):
        results[left] = result
        logger.info("Trying designs on the folds (%d of %d)", len(results), len(sets), extra={"tick": True})
    selections = {}
    for left in (left for left in sets if len(left) < len(sets[-1])):
        models = results[left].models
        inner = {f: tuple(sorted((*left, f))) for f in every if f not in left}
        candidate, optimism = (
            choose([results[out].losses[f] for f, out in inner.items()], list(models), bool(options.cap)),
            1.0,
        )
        if options.cap and len(models[candidate].quantizers) > 1:
            tried = {out: results[out].models[candidate] for out in inner.values()}
            optimism = _optimism(small, folds.of_row[kept], tried, left, options.cap.rate)
        selections[left] = Selection(candidate, models[candidate], len(models), optimism)
    if selections[()].candidate == CONSTANT:  # its rates are known outright, and those of other designs would mislead
        return dict.fromkeys(selections, selections[()])
    return selections
