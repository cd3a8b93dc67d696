"""Chooses among the candidates by cross-validation.

A fold's own design is chosen by the other folds' losses, so that the choice does not flatter its held-out figures.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from phiq.core.arrays import Floats
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.tactics import WORTHWHILE, Leeway
from phiq.designer.search.candidates import CONSTANT, Candidate, Family, Grown, Search, families
from phiq.designer.search.fit import Fit, search_loss
from phiq.designer.search.model import Model, decisions, lead
from phiq.designer.search.prices import CHANNELS

logger = logging.getLogger(__name__)

SENSOR_WORTH = 0.015  # a smaller share of the loss is not worth more sensors
SAME_ERRORS = 0.05  # nor is a smaller share, if the larger design makes no fewer errors
DOUBT = 0.25  # a larger design must also gain so many standard errors, since it may help on some folds and hurt others
PATIENCE = 2  # a family is grown until so many sizes in a row have gained nothing
FEW_THRESHOLDS = 24
CATCH_UP, CLOSE = 3, 0.05  # or until so many more gains like its last would not bring it this close to the best so far
RIDGE_GAIN = 0.3  # the most that another ridge is expected to gain, as a share of the loss
MOST_OPTIMISM = 4  # more than this is drift, which no margin can cover


class Split(NamedTuple):
    """One fold, and the search on the rows outside it."""

    search: Search
    test: Sample
    """The fold's rows, altered as the search's are."""
    logged: Sample
    """The fold's rows as they were logged."""


@dataclass(frozen=True)
class Trial:
    """A candidate's model without each fold, and its loss and error on that fold."""

    models: Sequence[Model]
    losses: Floats
    errors: Floats
    costs: Floats
    """A row for each model."""
    size: float

    @property
    def cost(self) -> Floats:
        return np.asarray(self.costs.mean(axis=0))

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


@dataclass(frozen=True)
class Selection:
    candidate: Candidate
    candidates: int
    """How many candidates were tried."""
    optimism: float
    """Under a cap, the ratio of false alarms on new rows to those on the training rows, beyond chance."""
    model: Model | None = None
    """The candidate's model, if tuning has made it."""
    trial: Trial | None = None
    """The candidate's trial, if the selection is for the whole log."""


Selections = Mapping[int | None, Selection]
"""What tuning chose for the rows outside each fold, and under None for all the rows."""


class Point(NamedTuple):
    cost: Floats
    """A candidate's cost by the search's linear prices."""
    error: float
    """Its weighted error on the folds' logged rows, before any rule."""


@dataclass(frozen=True)
class Tuned:
    selections: Selections = field(default_factory=dict)
    chosen: Point | None = None
    tried: Sequence[Point] = ()


def loss_and_error(model: Model, test: Sample) -> tuple[float, float]:
    """Return the loss that a model is chosen by, and its error."""
    loss, scores = search_loss(test), model.score(test.codes)
    return float(np.average(loss.bounded(scores, test.targets), weights=test.weight)), _error(scores, test)


def _error(scores: Floats, rows: Sample) -> float:
    """Return the weighted share of wrong decisions or, for a number, the root mean square error."""
    if rows.numbers is None:
        return float(np.average(decisions(scores) != rows.classes, weights=rows.weight))
    return float(np.sqrt(np.average((scores[:, 0] - rows.numbers) ** 2, weights=rows.weight)))


def grown_or_folds(search: Search, selection: Selection) -> Model:
    """Grow the selected candidate. If it fits its own rows worse than the folds did unseen ones, take a fold's model.

    Greedy growth can miss, on all the rows, an interaction that it found on the folds and was chosen for.
    """
    model, trial = search.model(selection.candidate), selection.trial
    if not trial or loss_and_error(model, search.sample)[0] <= trial.loss:
        return model
    fitting = [own for own, cost in zip(trial.models, trial.costs, strict=True) if np.all(cost <= search.prices.limits)]
    return min([model, *fitting], key=lambda each: loss_and_error(each, search.sample)[0])


def _trial(splits: Sequence[Split], grown: Sequence[Grown]) -> Trial:
    losses, errors = np.transpose(
        [loss_and_error(each.model, split.test) for each, split in zip(grown, splits, strict=True)]
    )
    models, costs, sizes = zip(*grown, strict=True)
    return Trial(models, losses, errors, np.array(costs), float(np.mean(sizes)))


def _refitted(trial: Trial, splits: Sequence[Split], ridge: float) -> Trial:
    models = (Fit(split.search.sample, model).newton(ridge) for split, model in zip(splits, trial.models, strict=True))
    return _trial(splits, [Grown(model, cost, trial.size) for model, cost in zip(models, trial.costs, strict=True)])


def _grow_on_folds(
    family: Family, splits: Sequence[Split], parallel: Parallel, done: Floats
) -> Iterator[tuple[int, Trial]]:
    """Grow the family on every fold together, and yield each step that adds something, with its trial.

    `done` has the share of the whole search that is done before and after.
    """
    runs, steps = [split.search.models(family) for split in splits], len(splits[0].search.sizes)
    last = [None] * len(splits)
    for step in range(1, steps + 1):
        grown = parallel(delayed(next)(run, None) for run in runs)
        logger.info("Trying designs", extra={"tick": True, "done": np.interp(step, [0, steps], done)})
        if not all(grown):
            return
        if any(new is not old for new, old in zip(grown, last, strict=True)):
            yield step, _trial(splits, last := grown)


def _try_sizes(
    family: Family, splits: Sequence[Split], earlier: Mapping[Candidate, Trial], parallel: Parallel, done: Floats
) -> dict[Candidate, Trial]:
    """Try the family's sizes, while they gain and might catch up with the `earlier` trials.

    When a size gains nothing, it is tried with a stronger ridge, which later sizes keep if it helps.
    """
    rival, options = min(earlier, key=lambda each: earlier[each].loss), splits[0].search.options
    ridge = max(rival.ridge, options.usual_ridge) if family == "quantiles" else options.usual_ridge
    # Thresholds at quantiles start behind grown ones of the same size, and may still win.
    others = [] if family == "quantiles" else list(earlier.values())
    trials, best, stale = dict[Candidate, Trial](), np.inf, 0
    for step, grown in _grow_on_folds(family, splits, parallel, done):
        trial = grown if ridge == options.usual_ridge else _refitted(grown, splits, ridge)
        large = trial.models[0].thresholds >= FEW_THRESHOLDS  # smaller sizes differ too little to judge the family by
        if large and trial.loss > best:
            trial, ridge = _with_stronger_ridge(trial, ridge, splits)
        trials[Candidate(family, step, ridge)] = trial
        gain, best = max(best - trial.loss, 0), min(best, trial.loss)
        beaten = large and any(each.size < 1.1 * trial.size and each.loss < trial.loss for each in others)
        stale = stale + 1 if beaten or gain <= WORTHWHILE / 2 * best else 0
        hopeless = best - CATCH_UP * gain > earlier[rival].loss * (1 + CLOSE)
        if stale > PATIENCE or (large and (hopeless or stale == PATIENCE)):
            break
    return trials


def _with_stronger_ridge(trial: Trial, ridge: float, splits: Sequence[Split]) -> tuple[Trial, float]:
    """Return the trial with the next ridge, and that ridge, if that lowers its loss; or else as it is."""
    stronger = next((each for each in splits[0].search.options.ridges if each > ridge), None)
    if stronger and (other := _refitted(trial, splits, stronger)).loss < trial.loss:
        return other, stronger
    return trial, ridge


def _try_ridges(leader: Candidate, trial: Trial, splits: Sequence[Split]) -> dict[Candidate, Trial]:
    """Fit a candidate's models with stronger ridges for as long as that helps, and otherwise with weaker ones."""
    options, trials, best = splits[0].search.options, dict[Candidate, Trial](), trial.loss
    place = (ridges := options.ridges).index(leader.ridge)
    for others in (ridges[place + 1 :], ridges[:place][::-1]):
        for ridge in others if best == trial.loss else ():
            other = _refitted(trial, splits, ridge)
            unsafe = ridge < leader.ridge and np.mean(trial.errors - other.errors) < options.tactics.clearly
            if other.loss >= best or unsafe:
                break
            trials[leader._replace(ridge=ridge)], best = other, other.loss
    return trials


def choose(
    trials: Mapping[Candidate, Trial], folds: Sequence[int], leeway: Leeway | None, constant: bool = True
) -> Candidate:
    """Return the smallest candidate whose loss on `folds` is close to the least or, with no `leeway`, the best.

    `constant` says whether one fixed answer may be chosen.
    """
    losses = {candidate: trial.losses[list(folds)] for candidate, trial in trials.items()}
    mean = {candidate: float(own.mean()) for candidate, own in losses.items() if candidate != CONSTANT}
    # A constant answer is of no use to anyone, so it gets no credit for being small.
    if not mean or (constant and losses[CONSTANT].mean() <= min(mean.values())):
        return CONSTANT
    best = min(mean, key=mean.__getitem__)

    def is_near(each: Candidate) -> bool:
        if leeway is None:
            return each == best
        sensors, most = trials[each].cost[CHANNELS], trials[best].cost[CHANNELS]
        share = leeway.alone if most <= 1 else max(SENSOR_WORTH if sensors < most - 0.5 else 0, leeway.share)
        share = max(share, WORTHWHILE * np.log2(max(trials[best].size, 1) / max(trials[each].size, 1)))
        if np.mean((trials[each].errors - trials[best].errors)[list(folds)]) <= 0:
            share = max(share, SAME_ERRORS)
        error = float(np.std(losses[each] - losses[best]) / np.sqrt(max(len(folds) - 1, 1)))
        return mean[each] - mean[best] <= max(share * mean[best], DOUBT * error, leeway.amount)

    def order(each: Candidate) -> tuple[float, float]:
        return trials[each].size, mean[each]

    good = mean[min(filter(is_near, mean), key=order)]
    return min((each for each in mean if mean[each] <= good), key=order)


def _optimism(splits: Sequence[Split], models: Sequence[Model], options: SearchOptions) -> float:
    """Return the factor by which a cap must be tightened on the training rows, for it to hold on new ones."""
    scores = [
        [alarm_scores(m, own, options.alarming) for own in (s.search.sample, s.test)]
        for s, m in zip(splits, models, strict=True)
    ]
    allowed = options.cap * sum(len(new) for _, new in scores)
    for factor in np.geomspace(1, MOST_OPTIMISM, 25).tolist():
        seen = sum(np.sum(new > np.quantile(trained, 1 - options.cap / factor)) for trained, new in scores)
        if seen <= allowed + np.sqrt(allowed):  # chance alone gives this many
            break
    return float(factor)


def alarm_scores(model: Model, sample: Sample, alarming: Sequence[bool]) -> Floats:
    """Return, for each row that should not alarm, how far the best alarming class's score is above the others'."""
    raises = np.array(alarming)
    return lead(model.score(sample.codes[~raises[sample.classes.astype(np.int64)]]), raises)


def _selection(splits: Sequence[Split], trials: Mapping[Candidate, Trial], without: int | None) -> Selection:
    """Select the candidate for the rows outside the fold `without`, or else for the whole log."""
    search, folds = splits[0].search, [k for k in range(len(splits)) if k != without]
    options, leeway = search.options, search.options.tactics.leeway
    leeway = leeway._replace(amount=max(leeway.amount, leeway.rows / sum(len(split.test) for split in splits)))
    constant = not options.cap and search.sample.numbers is None
    # A budget that the user gave is there to be spent.
    candidate = choose(trials, folds, None if search.prices.stated else leeway, constant)
    if choose(trials, range(len(splits)), None, constant) == CONSTANT:
        candidate = CONSTANT  # its rates are known, and other designs' would mislead
    trial, optimism = trials[candidate], 1.0
    if options.cap and trial.cost[CHANNELS] > 1:
        optimism = _optimism([splits[k] for k in folds], [trial.models[k] for k in folds], options)
    if without is None:
        return Selection(candidate, len(trials), optimism, trial=trial)
    return Selection(candidate, len(trials), optimism, trial.models[without])


def _point(trial: Trial, splits: Sequence[Split]) -> Point:
    rows = [split.logged for split in splits]
    errors = [_error(model.score(own.codes), own) for model, own in zip(trial.models, rows, strict=True)]
    return Point(trial.cost, float(np.average(errors, weights=[own.weight.sum() for own in rows])))


def tune(splits: Sequence[Split], jobs: int | None) -> Tuned:
    constants = [Grown(split.search.model(CONSTANT), split.search.prices.base, 0) for split in splits]
    trials, tried = {CONSTANT: _trial(splits, constants)}, families(splits[0].search.options)
    with Parallel(jobs, require="sharedmem") as parallel:
        for k, family in enumerate(tried):
            rival, done = min(each.loss for each in trials.values()), np.array([k, k + 1]) / len(tried)
            own = _try_sizes(family, splits, trials, parallel, done)
            trials |= own
            for leader in sorted(own, key=lambda each: trials[each].loss)[:1]:
                if trials[leader].loss < rival * (1 + RIDGE_GAIN):
                    trials |= _try_ridges(leader, trials[leader], splits)
    selections = {k: _selection(splits, trials, k) for k in (None, *range(len(splits)))}
    if (chosen := selections[None].candidate) == CONSTANT:
        return Tuned(selections)
    points = [_point(each, splits) for each in trials.values() if each.cost[CHANNELS] >= 1]
    return Tuned(selections, _point(trials[chosen], splits), points)
