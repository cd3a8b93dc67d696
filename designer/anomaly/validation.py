"""Chooses the number and width of a mixture's modes by cross-validation, and finds the rows that fit none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.designer.anomaly.mixture import Mixture, fit_mixture, least_spreads
from phiq.designer.problem.folds import FOLDS
from phiq.designer.problem.options import SearchOptions

MODES = (1, 2, 3, 4, 6, 8, 12, 16)
FIT_ROWS = 3000
WORTH = 0.05  # the nats a row that more modes must save on unseen rows
PATIENCE = 3  # stop after this many sizes in a row that save less
MOST_GROUPS = 8
MOST_IN_A_FOLD = 0.6
FAR = 4  # standard deviations from its mode, beyond which a row may be a fault
TRIMMINGS = 3  # each fit is made without the faults that the one before it found


@dataclass(frozen=True)
class Validated:
    mixture: Mixture
    without: Sequence[Mixture]
    """For each fold, the mixture fitted to the other folds."""
    fold: Ints
    """Each row's fold."""
    group: Ints
    """Each row's group of modes."""
    candidates: int


def spread_rows(rows: int, most: int) -> Ints:
    """Return about `most` rows, spread by the golden ratio. A fixed stride could see only one phase of a cycle."""
    return np.flatnonzero(np.arange(rows) * (5**0.5 - 1) / 2 % 1 < most / rows)


def validated_mixture(rows: Floats, fold: Ints, options: SearchOptions, whole: bool) -> Validated:
    """Fit mixtures of growing size, and return the best by cross-validation.

    `fold` is how the log would be split if it had one mode. If `whole`, it is split so however many it has.
    """
    some, ridge = spread_rows(len(rows), FIT_ROWS), options.usual_ridge
    least = least_spreads(few := rows[some], options.tactics.margins.narrowest)
    rough = fit_mixture(few, MOST_GROUPS, least)
    group = rough.groups[rough.costs(rows).argmin(axis=1)]
    fold = _within_groups(fold, 0 * group if whole else group)
    tests = [fold[some] == k for k in range(fold.max() + 1)]

    def fitted(modes: int) -> tuple[float, list[Mixture], Floats]:
        """Return a held-out row's mean negative log density, each fold's mixture, and how much they were widened."""
        without = [fit_mixture(few[~test], modes, least, ridge=ridge) for test in tests]
        # A channel that drifts gets wider modes. Otherwise it would raise the threshold for all the others.
        strays = np.concatenate([each.deviations(few[test]) for each, test in zip(without, tests, strict=True)])
        factors = np.sqrt((np.ma.masked_invalid(strays) ** 2).mean(axis=0).filled(1)).clip(min=1)
        without = [each.widened(factors) for each in without]
        cost = sum(each.memberships(few[test])[1].sum() for each, test in zip(without, tests, strict=True))
        return cost / len(few), without, factors

    allowed = [each for each in MODES if each <= (options.most_modes or each)]
    sizes = allowed if options.tune else allowed[-1:]
    found, best = [fitted(sizes[0])], 0
    while len(found) < min(len(sizes), best + 1 + PATIENCE):
        found.append(fitted(sizes[len(found)]))
        if found[-1][0] < found[best][0] - WORTH:
            best = len(found) - 1
    _, without, factors = found[best]
    mixture = fit_mixture(few, sizes[best], least, ridge=ridge).widened(factors)
    return Validated(mixture, without, fold, group, len(found))


def _within_groups(fold: Ints, group: Ints) -> Ints:
    """Return new folds, in which a group of modes that lay mostly in one fold is spread over all of them.

    Held out whole, the group would count as an anomaly, and the threshold would rise until nothing between the modes
    did.
    """
    fold = np.unique(fold, return_inverse=True)[1]
    folds = int(fold.max()) + 1 if fold.any() else FOLDS
    for each in np.unique(group):
        own = np.flatnonzero(group == each)
        if np.bincount(fold[own]).max() > MOST_IN_A_FOLD * len(own):
            fold[own] = np.arange(len(own)) * folds // len(own)
    return np.asarray(np.unique(fold, return_inverse=True)[1], np.int64)


def likely_faults(rows: Floats, share: float) -> Bools:
    """Return a mask of at most `share` of the rows: those that lie far from every mode with more rows than that."""
    some = spread_rows(len(rows), FIT_ROWS)
    least, faulty = least_spreads(rows[some], 0.01), np.zeros(len(rows), bool)
    for _ in range(TRIMMINGS):
        found = fit_mixture(rows[some[~faulty[some]]], MOST_GROUPS, least)
        sizes = np.bincount(found.groups, found.shares)[found.groups]
        large = (sizes > share) | (sizes == sizes.max())
        normal = Mixture(found.shares[large], found.means[large], found.spreads[large])
        distances = np.nan_to_num(np.abs(normal.deviations(rows))).max(axis=1)
        faulty = distances > max(np.quantile(distances, 1 - share, method="higher"), FAR)
    return faulty
