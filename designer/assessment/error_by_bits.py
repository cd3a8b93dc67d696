"""What more or fewer bits would buy."""

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.runtime import reference
from phiq.designer.assessment.held_out import evenly_spaced
from phiq.designer.losses.builtin import LOGISTIC
from phiq.designer.problem.folds import assign_folds, is_sorted
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.growth import Growth

BITS = (1, 2, 3, 4)
READINGS = 30_000


def error_by_bits(codes: Ints, positive: Bools) -> Floats | None:
    """Held-out error at each of BITS, as two rows: of untuned additive designs, and of evenly spaced thresholds."""
    sample = Sample(codes, positive, np.ones(len(codes)))
    if positive.all() or not positive.any():
        return None
    if is_sorted(codes, positive):
        sample = sample.rows(np.random.RandomState(0).permutation(len(sample)))
    sample = sample.thinned(max(READINGS // max(codes.shape[1], 5), 1000), 0)[0]
    if (folds := assign_folds(sample.positive, np.zeros(len(sample), dtype=np.int64))) is None:
        return None
    errors = np.zeros((2, len(BITS)))
    for fold in range(folds.total):
        train, test = sample.rows(folds.of_row != fold), sample.rows(folds.of_row == fold)
        for k, bits in enumerate(BITS):
            levels = (1 << bits,) * codes.shape[1]
            growth = Growth(train, SearchOptions(levels, fusion="additive", cells="interval"))
            growth.grow(sum(levels) - len(levels))  # it stops where the gains fade into chance
            growth.search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=2)
            for row, model in enumerate((growth.search.model, evenly_spaced(train, dict(enumerate(levels)), LOGISTIC))):
                errors[row, k] += test.weight @ (reference.winner(model.score(test.codes)[:, None]) != test.positive)
    return np.asarray(errors / sample.weight.sum())
