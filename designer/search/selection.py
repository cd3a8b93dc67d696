"""Chooses among the candidates by cross-validation, nested so that tuning does not bias the reported error."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from threadpoolctl import threadpool_limits

from phiq.core.arrays import Ints
from phiq.designer.classes.candidates import class_candidates
from phiq.designer.classes.scores import brier
from phiq.designer.losses.builtin import LOGISTIC, Objective
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import Candidate, SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.candidates import CONSTANT, candidates
from phiq.designer.search.scores import Model, looked_up

logger = logging.getLogger(__name__)

TUNING_ROWS = 20_000
WORTHWHILE = 0.005  # a smaller share of the loss is not worth a larger design
SENSOR_WORTH = 0.015  # a smaller share of the loss is not worth more sensors
# More sensors must also gain this many standard errors, since they may help on some folds and hurt on others.
SENSOR_DOUBT = 0.5
MOST_OPTIMISM = 2  # more than this is drift, which no margin can cover
LeftOut = tuple[int, ...]


@dataclass(frozen=True)
class Selection:
    candidate: Candidate
    model: Model
    candidates: int
    """How many candidates were tried."""
    optimism: float = 1
    """Under a cap, the ratio of false alarms on new rows to those on the training rows, beyond chance."""


@dataclass(frozen=True)
class FoldResult:
    """The candidates fitted without some folds, and their mean loss on each of those folds."""

    models: dict[Candidate, Model]
    losses: dict[int, dict[Candidate, float]]


def _held_out_losses(models: Mapping[Candidate, Model], test: Sample, loss: Objective) -> dict[Candidate, float]:
    """Return each candidate's mean loss on `test`.

    Log odds are judged by the Brier score, which is bounded, so that a few outliers cannot settle the choice.
    """
    if test.class_count > 2:
        return {candidate: brier(model, test) for candidate, model in models.items()}
    distinct, scored = {id(model): model for model in models.values()}, {}
    quantizers = {(c, id(q)): q for model in distinct.values() for c, q in model.quantizers.items()}
    symbols = {key: q(test.codes[:, key[0]]) for key, q in quantizers.items()}  # many models share a Q
    for key, model in distinct.items():
        own = {c: symbols[c, id(q)] for c, q in model.quantizers.items()}
        margin = test.sign * sum((looked_up(t, scope, own) for scope, t in model.tables.items()), model.bias)
        scored[key] = float(test.weight @ (expit(-margin) ** 2 if loss.phi is LOGISTIC.phi else loss.phi(margin)))
    return {candidate: scored[id(model)] / len(test) for candidate, model in models.items()}


def _try_without(sample: Sample, fold: Ints, left_out: LeftOut, options: SearchOptions) -> FoldResult:
    with threadpool_limits(1):  # the products are small, and the folds already fill the cores
        search = class_candidates if options.many_classes else candidates
        models = search(sample.rows(~np.isin(fold, left_out)), options)
    return FoldResult(models, {k: _held_out_losses(models, sample.rows(fold == k), options.loss) for k in left_out})


def choose(
    losses: Sequence[Mapping[Candidate, float]], models: Mapping[Candidate, Model], capped: bool = False
) -> Candidate:
    """Return the smallest candidate whose mean loss is close to the least. `losses` has one mapping for each fold."""
    eligible = sorted(
        candidate for candidate in models if candidate != CONSTANT and all(candidate in fold for fold in losses)
    )
    mean = {candidate: sum(fold[candidate] for fold in losses) / len(losses) for candidate in [CONSTANT, *eligible]}
    best = min(eligible, key=mean.__getitem__)
    # A constant answer is of no use to anyone, so it gets no credit for being small.
    if not capped and mean[CONSTANT] <= mean[best]:
        return CONSTANT

    def slack(each: Candidate) -> float:
        if len(models[each].quantizers) >= len(models[best].quantizers):
            return WORTHWHILE * abs(mean[best])
        error = float(np.std([fold[each] - fold[best] for fold in losses], ddof=1) / np.sqrt(len(losses)))
        return max(SENSOR_WORTH * abs(mean[best]), SENSOR_DOUBT * error)

    near = [each for each in eligible if mean[each] - mean[best] <= slack(each)]
    # If the best candidate allows for drift, a smaller one must too.
    return min((each for each in near if each.allows_drift or not best.allows_drift), key=lambda c: (c.size, mean[c]))


def _optimism(sample: Sample, fold: Ints, models: Mapping[LeftOut, Model], left: LeftOut, rate: float) -> float:
    """Estimate the ratio of false alarms on new rows to the capped `rate`, beyond chance.

    Each of `models` was fitted without the folds in `left` and one more, and is set to the cap on its own rows.
    """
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
    """Select a candidate for all the rows, under key (), and if `nested` for the rows outside fold k, under (k,).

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
        logger.info("Trying designs on the folds", extra={"tick": True, "done": len(results) / len(sets)})
    selections = {}
    for left in (left for left in sets if len(left) < len(sets[-1])):
        models = results[left].models
        inner = {f: tuple(sorted((*left, f))) for f in every if f not in left}
        candidate, optimism = (
            choose([results[out].losses[f] for f, out in inner.items()], models, bool(options.cap)),
            1.0,
        )
        if options.cap and len(models[candidate].quantizers) > 1:
            tried = {out: results[out].models[candidate] for out in inner.values()}
            optimism = _optimism(small, folds.of_row[kept], tried, left, options.cap.rate)
        selections[left] = Selection(candidate, models[candidate], len(models), optimism)
    if selections[()].candidate == CONSTANT:  # its rates are known, and other designs' would mislead
        return dict.fromkeys(selections, selections[()])
    return selections
