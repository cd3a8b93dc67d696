"""An estimate's figures on held-out rows, beside a straight line's; its interval; and whether its log drifts."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.design import Design
from phiq.core.model.provenance import COVERAGE, HeldOut, HeldOutEstimates, Range
from phiq.core.model.rates import Accuracy
from phiq.core.reference.scoring import at_levels
from phiq.core.reference.wild_targets import wild_targets
from phiq.designer.assessment.held_out import LEVEL, held_out_figures
from phiq.designer.problem.folds import FOLDS
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem

WIDEST_RANGE = 10  # a fold with next to no error would otherwise stretch the range of RMSE without limit
BATCHES = 8  # in each part of the log; their means are nearly independent, even if neighbouring rows are not
DRIFT_CHANCE = 0.001
DRIFT_BIAS = 0.5  # parts drift only if their biases differ by more than this many standard deviations of the error...
DRIFT_MISSED = 0.2  # ...or the interval misses more than this share of one part's rows


def wild_among(rows: Sample, estimates: Floats, problem: Problem) -> Bools:
    """Return a mask of the rows whose target is wild, given their estimates."""
    assert problem.options.target
    order, wild = np.argsort(rows.place), np.empty(len(rows), bool)
    readings = rows.codes[order, :0] if problem.options.tactics.pooled else rows.codes[order]  # most are not used
    wild[order] = wild_targets(estimates[order], rows.target[order], readings, problem.options.target.scale)
    return wild


def straight_line(draft: Draft, unseen: Sample) -> Floats:
    """Estimate the unseen rows by least squares on every channel or, with a window, on the design's features."""
    # Wild values would bend the line, and so flatter the design.
    rows = draft.training.rows(~wild_among(draft.training, draft.estimates(draft.training), draft.problem))
    columns = list(draft.rounded.columns) if draft.options.tactics.pooled else slice(None)
    fitted, new = rows.readings[:, columns], unseen.readings[:, columns]
    present = np.count_nonzero(~np.isnan(fitted), axis=0)
    middle = np.nansum(fitted, axis=0) / present.clip(min=1)
    fitted, new = np.nan_to_num(fitted - middle), np.nan_to_num(new - middle)
    size, mean = fitted.std(axis=0).clip(min=1), rows.target.mean()
    return np.asarray(new / size @ np.linalg.lstsq(fitted / size, rows.target - mean, rcond=None)[0] + mean)


def held_out_estimates(estimates: Floats, line: Floats, problem: Problem) -> HeldOutEstimates:
    """Compute the figures, given each row's estimate from a design and from a straight line that never saw it."""
    numbers, place, folds, target = problem.sample.target, problem.sample.place, problem.folds, problem.options.target
    assert target
    errors = estimates - numbers
    fixed = np.array([np.median(numbers[~test]) for test in folds.tests])[folds.of_row]
    in_time = errors[np.argsort(place)]
    parts = np.array_split(in_time, min(FOLDS, len(errors)))
    step = 1 / target.scale.gain
    return HeldOutEstimates(
        **dict(Accuracy.between(estimates, numbers)),
        folds=folds.how,
        line=Accuracy.between(line, numbers),
        fixed_mae=np.abs(fixed - numbers).mean(),
        interval=_interval(-errors),
        rmse_range=_later_rmse(errors, folds.of_row),
        part_biases=[each.mean() for each in parts],
        part_rmses=[np.sqrt(np.mean(each**2)) for each in parts],
        drifts=not problem.columns.shuffled and _drifts(in_time, step, folds.interleaved),
    )


def _interval(residuals: Floats) -> Range:
    """Return the range that holds COVERAGE of new residuals. Weibull's ranks keep that true for few rows."""
    low, high = np.quantile(residuals, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
    return float(low), float(high)


def _later_rmse(errors: Floats, fold: Ints) -> Range:
    """Return a prediction interval for one more fold's RMSE, on a log scale. It is never narrower than chance."""
    squares = errors**2 + 1e-300
    own = np.log(np.bincount(fold, squares) / np.bincount(fold)) / 2
    folds, tail = len(own), (1 + LEVEL) / 2
    between_folds = special.stdtrit(folds - 1, tail) * own.std(ddof=1)
    by_chance = special.ndtri(tail) * np.std(squares / squares.mean()) / (2 * math.sqrt(len(errors) / folds))
    factor = math.exp(min(max(between_folds, by_chance) * math.sqrt(1 + 1 / folds), math.log(WIDEST_RANGE)))
    return math.sqrt(squares.mean()) / factor, math.sqrt(squares.mean()) * factor


def _drifts(errors: Floats, step: float, sweep: bool) -> bool:
    """Whether the errors, in the order logged, differ between parts of the log beyond chance, and enough to matter.

    `step` is the estimate's resolution. In a `sweep`, the size of the error follows the target, and not time.
    """
    if len(errors) < FOLDS * BATCHES:
        return False
    errors = errors.clip(*np.quantile(errors, (0.02, 0.98)))
    if (biases := _unequal_means(errors)) is not None and np.ptp(biases) > max(DRIFT_BIAS * errors.std(), 2 * step):
        return True
    low, high = _interval(errors)
    missed = None if sweep else _unequal_means(np.where((errors < low - step) | (errors > high + step), 1.0, 0.0))
    return missed is not None and bool(missed.max() > DRIFT_MISSED)


def _unequal_means(values: Floats) -> Floats | None:
    """Return the mean of each part of `values` if an F-test on batches shows that they differ, or else None."""
    batches = np.array([each.mean() for each in np.array_split(values, FOLDS * BATCHES)]).reshape(FOLDS, BATCHES)
    means, within = batches.mean(axis=1), batches.var(axis=1, ddof=1).mean() + 1e-300
    chance = special.fdtrc(FOLDS - 1, FOLDS * (BATCHES - 1), BATCHES * means.var(ddof=1) / within)
    return means if chance < DRIFT_CHANCE else None


def held_out_levels(decisions: Floats, design: Design, problem: Problem) -> HeldOut:
    """Compute the figures of the levels, as for any classes, with each row's true level taken from its target."""
    spec, place = problem.spec, problem.sample.place
    log = at_levels(problem.columns.log, design.labels, spec.levels)
    graded = replace(
        problem,
        options=replace(problem.options, alarming=spec.setup.alarms(design.labels)),
        columns=replace(problem.columns, log=log),
        sample=replace(problem.sample, classes=log.classes[place]),
    )
    return held_out_figures(decisions, graded)
