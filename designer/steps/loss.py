"""Converts whatever the user gave as `loss` to an Objective for the search."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.designer.objectives.losses import LOGISTIC, LOSSES, TINY, CellRisk, Objective
from phiq.designer.objectives.theory import DIVERGENCES, MARGINS, TWINS, Divergence, Loss, plain_name
from phiq.designer.problem.sample import Sample
from phiq.designer.search.exact import ZOOM_ATOMS, design_alone, table_risk

# Beyond these odds a cell's risk is extended linearly, or a cell of one class would gain infinitely much.
_SHARES = expit(np.linspace(-LOGISTIC.reach, LOGISTIC.reach, 1601))


@dataclass(frozen=True, eq=False)
class _Curve:
    """A piecewise linear function, extended beyond its ends. It is quick, and can be pickled for a worker."""

    x: Floats
    y: Floats

    def __call__(self, at: Floats) -> Floats:
        first, last = np.diff(self.y[[0, 1, -2, -1]])[::2] / np.diff(self.x[[0, 1, -2, -1]])[::2]
        beyond = first * np.minimum(at - self.x[0], 0) + last * np.maximum(at - self.x[-1], 0)
        return np.asarray(np.interp(at, self.x, self.y) + beyond)

    def cell_risk(self, m: Floats, n: Floats) -> Floats:
        """Return the risk of cells with masses m and n, if the curve is a unit cell's risk by its positive share."""
        return (m + n) * self(m / (m + n + TINY))


def find_objective(given: object, sample: Sample, levels: tuple[int, ...]) -> Objective:
    if isinstance(given, Divergence):
        return LOGISTIC.placing_by(given.name, _risk_of(given))
    if isinstance(given, Loss) or callable(given):
        return _from_loss(given if isinstance(given, Loss) else Loss(given))
    name = plain_name(str(given))
    if twin := LOSSES.get("zero_one" if name == "variational" else TWINS.get(name, name)):
        return replace(twin, name=name)
    if name == "chernoff":
        return LOGISTIC.placing_by(name, _chernoff(sample, levels))
    if name not in MARGINS | DIVERGENCES:
        raise InputError(f"no loss is called {given!r}; choose from {', '.join(MARGINS | DIVERGENCES)}, chernoff")
    return find_objective(Loss(name) if name in MARGINS else Divergence(name), sample, levels)


def _risk_of(divergence: Divergence) -> CellRisk:
    return _Curve(_SHARES, -(1 - _SHARES) * divergence(_SHARES / (1 - _SHARES))).cell_risk


def _from_loss(loss: Loss) -> Objective:
    if not loss.calibrated:
        raise InputError(
            f"the {loss.name} loss is not calibrated: its best score can have the wrong sign; "
            "use one that falls as the margin passes 0"
        )
    # Half the reach holds the score of a cell that is 98% one class.
    reach = 2 * abs(float(loss.best_score(0.98, 0.02))) if loss.convex else 16.0
    reach = min(max(reach, 3.2 * abs(float(loss.best_score(0.75, 0.25)))), 64) if loss.convex else reach
    margins = np.linspace(-2 * reach, 2 * reach, 6401)
    with np.errstate(over="ignore"):
        values = loss(margins).clip(max=1e12)
    near, shares = slice(1600, -1600, 2), np.r_[0, _SHARES, 1]
    risks = (np.outer(shares, values[near]) + np.outer(1 - shares, values[near][::-1])).min(axis=1)
    cell_risk = _Curve(shares, risks).cell_risk
    if not loss.convex:  # fitting its scores would have local optima
        return LOGISTIC.placing_by(loss.name, cell_risk)
    return Objective(loss.name, _Curve(margins, values), cell_risk, reach)


def _chernoff(sample: Sample, levels: tuple[int, ...]) -> CellRisk:
    """Return the cell risk at the exponent that gives most Chernoff information over the channels, each alone."""
    totals = sample.masses(np.zeros(len(sample), dtype=np.int64), 1)

    def affinity(power: float) -> CellRisk:
        return lambda m, n: m**power * n ** (1 - power)

    def overlap(power: float) -> float:
        risk = LOGISTIC.placing_by("", affinity(power)).least_risk
        best = {c: design_alone(sample, c, risk, min(n, 4), min(n, 4), ZOOM_ATOMS) for c, n in enumerate(levels)}
        risks = np.array([table_risk(sample, {c: q}, risk) for c, q in best.items()])
        return float(np.log(risks / risk(totals) + TINY).sum())

    if not totals.all():  # with one class there is no information to compare, so take the middle exponent
        return affinity(0.5)
    return affinity(min(np.linspace(0.05, 0.95, 19).tolist(), key=overlap))
