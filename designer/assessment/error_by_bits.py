"""Estimates the error that more or fewer bits would give."""

from collections.abc import Sequence

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.inputs import Input
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.problem.folds import assign_folds, is_sorted
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.candidates import Search, evenly_spaced, untuned
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Model
from phiq.designer.search.prices import Prices
from phiq.designer.search.rounding import round_model

BITS = (1, 2, 3, 4)
READINGS = 30_000


def error_by_bits(inputs: Sequence[Input], codes: Ints, positive: Bools) -> Floats | None:
    """Return the held-out error at each of BITS, as two rows: untuned designs, and evenly spaced thresholds."""
    sample = Sample(codes, positive, np.ones(len(codes)))
    if positive.all() or not positive.any():
        return None
    if is_sorted(codes, positive):
        sample = sample.rows(np.random.RandomState(0).permutation(len(sample)))
    sample = sample.thinned(max(READINGS // max(codes.shape[1], 5), 1000), 0)[0]
    if (folds := assign_folds(sample.positive, np.zeros(len(sample), dtype=np.int64))) is None:
        return None
    # These quick designs have no symbol for a missing reading, so its code counts as one more reading.
    inputs = [each.replace(scale=each.scale.replace(high=each.scale.ceiling, missing=None)) for each in inputs]
    errors = np.zeros((2, len(BITS)))
    for fold in range(folds.total):
        train, test = sample.rows(folds.of_row != fold), sample.rows(folds.of_row == fold)
        for k, bits in enumerate(BITS):
            levels = (1 << bits,) * codes.shape[1]
            options = SearchOptions(levels, fusion="additive", cells="interval")
            grown = Search(train, options, Prices.of_readings(2, len(levels))).model(untuned(options))
            even = Model().with_quantizers({c: evenly_spaced(train, c, n) for c, n in enumerate(levels)})
            for row, model in enumerate((grown, Fit(train, even).newton(options.ridges[0]))):
                rounded = round_model(model, train, LOGISTIC, inputs)
                decisions = reference.answer(rounded.design, test.codes[:, rounded.columns]).decision
                errors[row, k] += test.weight @ (decisions != test.positive)
    return np.asarray(errors / sample.weight.sum())
