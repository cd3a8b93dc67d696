"""The losses φ, in the forms that the search needs. Adding one is one entry in LOSSES.

Scores have a row for each sample. Two classes have one column, which favours class 1; more have a column each.
`targets` has the same shape, with +1 where the column is the row's own class and -1 elsewhere.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, xlogy

from phiq.core.arrays import Floats

CellRisk = Callable[[Floats, Floats], Floats]
TINY = 1e-300
KINK_SHARE = 1 / 160  # the finite-difference step, as a share of a loss's reach
WILD = 3  # an error of a number beyond so many standard deviations is wild
LARGEST_SCORE = 300  # so that its exponential does not overflow


def row_sums(values: Floats) -> Floats:
    return values @ np.ones(values.shape[1])  # far quicker than summing along a short axis


class Derivatives(NamedTuple):
    """The gradient and the Hessian of each row's loss in its scores."""

    gradient: Floats
    diagonal: Floats
    """The Hessian's diagonal."""
    chances: Floats | None = None
    """The classes' probabilities p, if the Hessian is diag(p) - pp' and not diagonal."""

    def hessian_times(self, change: Floats) -> Floats:
        if self.chances is None:
            return self.diagonal * change
        scaled = self.chances * change
        return scaled - self.chances * row_sums(scaled)[:, None]


@dataclass(frozen=True)
class Objective:
    """A loss of the margin. With many classes it is summed over them, each against the rest."""

    name: str
    phi: Callable[[Floats], Floats]
    cell_risk: CellRisk
    """H(m, n): the least risk of a cell that holds positive mass m and negative mass n."""
    reach: float
    """Scores beyond this gain next to nothing."""
    conic: Callable[[Any, Any], Any] | None = None
    """φ in cvxpy's atoms, given the cvxpy module and the margins."""
    fits_scores: bool = True
    """False if `cell_risk` is not φ's own. It then places the thresholds, and φ is used only to fit the scores."""
    ties: bool = False
    """Whether the best scores take so few values that they do not rank the rows."""
    dispersion: float = 1
    """What the ridge is multiplied by. For a number it is the share of its variance that is noise."""

    def placing_by(self, name: str, cell_risk: CellRisk) -> Self:
        return replace(self, name=name, cell_risk=cell_risk, fits_scores=False)

    def by_newton(self) -> Self:
        """Return the loss without its cvxpy form, which is slow to start, if Newton steps reach the same answer."""
        return self

    def at(self, scores: Floats, targets: Floats) -> Self:
        """Return the loss to use near these scores. Only that of a number depends on them."""
        return self

    def losses(self, scores: Floats, targets: Floats) -> Floats:
        return row_sums(self.phi(targets * scores))

    def conic_losses(self, cp: Any, scores: Any, targets: Floats) -> Any:
        assert self.conic
        return cp.sum(self.conic(cp, cp.multiply(targets, scores)), axis=1)

    def derivatives(self, scores: Floats, targets: Floats) -> Derivatives:
        """Differentiate φ numerically. Wide differences round off a kink, so that Newton steps can cross it."""
        margin, step = targets * scores, KINK_SHARE * self.reach
        below, at, above = self.phi(margin - step), self.phi(margin), self.phi(margin + step)
        return Derivatives(targets * (above - below) / (2 * step), np.maximum((above - 2 * at + below) / step**2, 1e-4))

    def least_risk(self, masses: Floats) -> Floats:
        """Return the least risk of each cell, given its mass of each class along the first axis."""
        if len(masses) == 2:
            return self.cell_risk(masses[1], masses[0])
        return np.asarray(self.cell_risk(masses, np.abs(masses.sum(axis=0) - masses)).sum(axis=0))


class Logistic(Objective):
    """The logistic loss, whose scores are log odds. With many classes it is the multinomial one."""

    def by_newton(self) -> Self:
        return replace(self, conic=None)

    def chances(self, scores: Floats) -> Floats:
        """Return the probability of each column's class."""
        if scores.shape[1] == 1:
            return np.asarray(expit(scores))
        odds = np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE))
        return np.asarray(odds / row_sums(odds)[:, None])

    def bounded(self, scores: Floats, targets: Floats) -> Floats:
        """Return each row's Brier score, the squared error of its probabilities, which no outlier can make large."""
        return row_sums((self.chances(scores) - (targets > 0)) ** 2)

    def losses(self, scores: Floats, targets: Floats) -> Floats:
        if scores.shape[1] == 1:
            return np.ravel(self.phi(targets * scores))
        scores = scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
        return np.asarray(np.log(row_sums(np.exp(scores))) - row_sums(scores * (targets > 0)))

    def conic_losses(self, cp: Any, scores: Any, targets: Floats) -> Any:
        if targets.shape[1] == 1:
            return super().conic_losses(cp, scores, targets)
        return cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(targets > 0, scores), axis=1)

    def derivatives(self, scores: Floats, targets: Floats) -> Derivatives:
        chances = self.chances(scores)
        return Derivatives(chances - (targets > 0), chances * (1 - chances), chances if scores.shape[1] > 1 else None)

    def least_risk(self, masses: Floats) -> Floats:
        if not self.fits_scores:
            return super().least_risk(masses)
        total = masses.sum(axis=0)
        return np.asarray(total * np.log(total + TINY) - (masses * np.log(masses + TINY)).sum(axis=0))


@dataclass(frozen=True)
class Huber(Objective):
    """The loss of a number, which is its row's target: half the squared error, but linear for wild errors."""

    noise: float = np.inf
    """The standard deviation of the errors that are not wild."""

    def at(self, scores: Floats, targets: Floats) -> Self:
        errors = scores - targets
        # An error that nine rows in ten are within is this many standard deviations, if errors are Gaussian.
        noise = np.quantile(np.abs(errors - np.median(errors)), 0.9) / 1.645
        spread = max(
            float(np.quantile(np.abs(targets - np.median(targets)), 0.9)) / 1.645, 1e-3 * float(np.ptp(targets)), TINY
        )
        share = min(max(float(noise) / spread, 1e-5), 1)
        return replace(self, noise=share * spread, dispersion=share**2)

    def bounded(self, scores: Floats, targets: Floats) -> Floats:
        """Return each row's squared error, with a wild one cut down."""
        errors = np.abs(scores - targets)[:, 0]
        return np.asarray(np.minimum(errors, WILD * np.quantile(errors, 0.9)) ** 2)

    def losses(self, scores: Floats, targets: Floats) -> Floats:
        errors = np.abs(scores - targets)[:, 0]
        tame = np.minimum(errors, WILD * self.noise)
        return np.asarray(tame * (errors - tame / 2))

    def derivatives(self, scores: Floats, targets: Floats) -> Derivatives:
        """A wild error has no curvature, so it is given that of a parabola above the loss, which keeps steps short."""
        errors = scores - targets
        weights = 1 / np.maximum(np.abs(errors) / (WILD * self.noise), 1)
        return Derivatives(weights * errors, weights)


def _logistic(margin: Floats) -> Floats:
    return np.asarray(np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0))


def _entropy(m: Floats, n: Floats) -> Floats:
    return np.asarray(xlogy(m + n, m + n) - xlogy(m, m) - xlogy(n, n))


def _harmonic(m: Floats, n: Floats) -> Floats:
    return 4 * m * n / (m + n + TINY)


def _hinge(margin: Floats) -> Floats:
    return np.maximum(1 - margin, 0)


LOGISTIC = Logistic("logistic", _logistic, _entropy, 8, lambda cp, a: cp.logistic(-a))
HUBER = Huber("huber", np.square, _harmonic, np.inf)
LOSSES = {
    loss.name: loss
    for loss in (
        LOGISTIC,
        Objective("hinge", _hinge, lambda m, n: 2 * np.minimum(m, n), 3.2, lambda cp, a: cp.pos(1 - a), ties=True),
        Objective(
            "exponential",
            lambda a: np.exp(-np.maximum(a, -50)),
            lambda m, n: 2 * np.sqrt(m * n),
            5,
            lambda cp, a: cp.exp(-a),
        ),
        Objective("least_squares", lambda a: (1 - a) ** 2, _harmonic, 3.2, lambda cp, a: cp.square(1 - a)),
        Objective(
            "truncated_quadratic",
            lambda a: _hinge(a) ** 2,
            _harmonic,
            3.2,
            lambda cp, a: cp.square(cp.pos(1 - a)),
        ),
        LOGISTIC.placing_by("zero_one", np.minimum),
    )
}
