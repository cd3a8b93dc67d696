"""Figures from held-out decisions, and the baseline that they stand beside."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Floats
from phiq.core.model.provenance import HeldOut, Rates
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import RIDGES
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


def held_out_figures(alarms: Floats, uniform: Floats, positive: Bools, cost: Floats, folds: Folds) -> HeldOut:
    """`cost` is what a wrong decision on each row costs."""
    rates, wrong = Rates.of(alarms, positive), np.abs(alarms - positive)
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
    )
