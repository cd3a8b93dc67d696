"""Margin losses φ. Adding one is one entry in LOSSES."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from phiq.core.arrays import Floats

CellRisk = Callable[[Floats, Floats], Floats]
TINY = 1e-300
KINK_SHARE = 1 / 160  # the finite-difference step, as a share of a loss's reach


@dataclass(frozen=True)
class Objective:
    """A loss in the forms that the search needs."""

    name: str
    phi: Callable[[Floats], Floats]
    cell_risk: CellRisk
    """H(m, n): the least risk of a cell that holds positive mass m and negative mass n."""
    reach: float
    """Scores beyond this gain next to nothing."""
    conic: Callable[[Any, Any], Any] | None = None
    """φ in cvxpy's atoms, given the cvxpy module and a vector of margins."""
    exact_slopes: Callable[[Floats], tuple[Floats, Floats]] | None = None
    fits_scores: bool = True
    """False if `cell_risk` is not φ's own. It then places the thresholds, and φ is used only to fit the scores."""

    def placing_by(self, name: str, cell_risk: CellRisk) -> "Objective":
        return replace(self, name=name, cell_risk=cell_risk, fits_scores=False)

    def by_newton(self) -> "Objective":
        """Return the loss without its cvxpy form, which is slow to start, if Newton steps reach the same answer."""
        return replace(self, conic=None) if self.exact_slopes else self

    def slopes(self, margin: Floats) -> tuple[Floats, Floats]:
        """Return the first two derivatives of φ. Wide differences round off a kink, so Newton steps can cross it."""
        if self.exact_slopes:
            return self.exact_slopes(margin)
        step = KINK_SHARE * self.reach
        below, at, above = self.phi(margin - step), self.phi(margin), self.phi(margin + step)
        return (above - below) / (2 * step), np.maximum((above - 2 * at + below) / step**2, 1e-4)


def _logistic(margin: Floats) -> Floats:
    return np.asarray(np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0))


def _logistic_slopes(margin: Floats) -> tuple[Floats, Floats]:
    wrong = expit(-margin)
    return -wrong, wrong * (1 - wrong)


def _entropy(m: Floats, n: Floats) -> Floats:
    total = m + n
    return np.asarray(total * np.log(total + TINY) - m * np.log(m + TINY) - n * np.log(n + TINY))


def _harmonic(m: Floats, n: Floats) -> Floats:
    return 4 * m * n / (m + n + TINY)


def _hinge(margin: Floats) -> Floats:
    return np.maximum(1 - margin, 0)


LOGISTIC = Objective("logistic", _logistic, _entropy, 8, lambda cp, a: cp.logistic(-a), _logistic_slopes)
LOSSES = {
    loss.name: loss
    for loss in (
        LOGISTIC,
        Objective("hinge", _hinge, lambda m, n: 2 * np.minimum(m, n), 3.2, lambda cp, a: cp.pos(1 - a)),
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
