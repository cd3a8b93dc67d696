"""Margin losses and f-divergences, and the conversions between them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.designer.objectives.losses import LOSSES

Function = Callable[[Floats], Floats]

MARGINS: dict[str, Function] = {name: loss.phi for name, loss in LOSSES.items() if loss.fits_scores} | {
    "zero_one": lambda a: (a <= 0) * 1.0,
    "sigmoid": lambda a: 1 - np.tanh(a),
}
TWINS = {"variational": "hinge", "hellinger": "exponential", "triangular": "least_squares", "capacitory": "logistic"}
"""Maps each divergence to the loss that induces it."""
DIVERGENCES: dict[str, Function] = {
    **{name: lambda u, twin=twin: -LOSSES[twin].cell_risk(u, np.ones_like(u)) for name, twin in TWINS.items()},
    "symmetric_kl": lambda u: xlogy(u - 1, u),
    "kl": lambda u: xlogy(u, u),
}

_SCORES = np.sinh(np.linspace(-8, 8, 801)) / 10
_RATIOS = np.exp(np.linspace(-6, 6, 121))
_LOG_RATIOS = np.linspace(-30, 30, 241)
_CLOSE = 1e-7


def plain_name(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_").replace("0_1", "zero_one")


def _function(given: str | Callable[..., Any], known: dict[str, Function], kind: str, probe: Floats) -> Function:
    """Return a known function by name, or wrap the user's own, which may take arrays or only single numbers."""
    if isinstance(given, str):
        if plain_name(given) not in known:
            raise InputError(f"no {kind} is called {given!r}; choose from {', '.join(known)}")
        return known[plain_name(given)]

    def one(value: float) -> float:
        try:
            return float(given(value))
        except OverflowError:
            return np.inf

    fault: object = "its values are not all finite"
    for candidate in (given, np.vectorize(one, otypes=[float])):
        try:
            values = np.asarray(candidate(probe), dtype=np.float64)
        except (TypeError, ValueError, ZeroDivisionError) as error:
            fault = error
            continue
        if values.shape == probe.shape and np.isfinite(values).all():
            return lambda x, chosen=candidate: np.asarray(chosen(x), dtype=np.float64)  # type: ignore[misc]
    raise InputError(f"this {kind} cannot be used ({fault}); it must take a number and return a number")


def _least(cost: Function, grid: Floats, count: int) -> tuple[Floats, Floats]:
    """Minimise `count` functions, and return their minimisers and minima. `cost` takes a row of points for each."""
    points, rows = np.broadcast_to(grid, (count, len(grid))), np.arange(count)
    for _ in range(14):
        with np.errstate(all="ignore"):
            values = np.nan_to_num(cost(points), nan=np.inf, posinf=np.inf)
        at = values.argmin(axis=1)
        best, (low, high) = points[rows, at], (points[rows, (at + d).clip(0, points.shape[1] - 1)] for d in (-1, 1))
        points = np.hstack([np.linspace(low, best, 8, endpoint=False, axis=1), np.linspace(best, high, 9, axis=1)])
    return best, values[rows, at]


def _is_convex(x: Floats, y: Floats) -> bool:
    slopes = np.diff(y) / np.diff(x)
    return bool(np.all(np.diff(slopes) >= -1e-5 * (1 + np.abs(slopes[1:]))))


def _fitted(target: Floats, *terms: Floats) -> Floats | None:
    """Return the weights with which `terms` sum to `target` at all of _RATIOS, or None if there are none."""
    basis, scaled = np.column_stack(terms) / (1 + _RATIOS[:, None]), target / (1 + _RATIOS)
    weights = np.linalg.lstsq(basis, scaled)[0]
    exact = np.abs(basis @ weights - scaled).max() <= _CLOSE * (1 + np.abs(scaled).max())
    return np.asarray(np.round(weights, 7) + 0.0) if exact else None


class Loss:
    """A margin loss φ: by name, or any function of the margin, which is the score signed by the true class."""

    def __init__(self, phi: str | Callable[..., Any], name: str | None = None) -> None:
        self._phi = _function(phi, MARGINS, "loss", np.linspace(-2, 2, 9))
        self.name = name or (plain_name(phi) if isinstance(phi, str) else "custom")

    def __call__(self, margin: ArrayLike) -> Floats:
        return self._phi(np.asarray(margin, dtype=np.float64))

    def __repr__(self) -> str:
        return f"Loss({self.name!r})"

    def best_score(self, positive: ArrayLike, negative: ArrayLike) -> Floats:
        """Return the score γ of least risk for a cell with the given masses of the two classes."""
        return self._cell(positive, negative)[0]

    def f(self, u: ArrayLike) -> Floats:
        """Evaluate the convex f for which any quantizer's least risk is minus its f-divergence."""
        return -self._cell(u, 1)[1]

    @cached_property
    def convex(self) -> bool:
        margins = np.linspace(-6, 6, 601)
        return _is_convex(margins, self(margins))

    @cached_property
    def calibrated(self) -> bool:
        """Whether the best score always has the sign of the likelier class."""
        share = np.array([0.505, 0.55, 0.7, 0.9, 0.99])
        wrong = self._cell(share, 1 - share, _SCORES[_SCORES <= 0])[1]
        return bool(np.all(self._cell(share, 1 - share)[1] < wrong - 1e-9))

    def equivalence(self, other: "Loss") -> tuple[float, float, float] | None:
        """Return (c, a, b) such that f = c·other.f + a·u + b, or None unless both losses rank quantizers alike."""
        weights = _fitted(self.f(_RATIOS), other.f(_RATIOS), _RATIOS, np.ones_like(_RATIOS))
        if weights is None or weights[0] <= 0:
            return None
        return float(weights[0]), float(weights[1]), float(weights[2])

    def excess_error(self, excess_risk: float) -> float:
        """Return the most that the error can exceed the best, if the risk exceeds the best by `excess_risk`.

        For a loss equivalent to 0-1, the best is over any family of quantizers. Otherwise it is with no quantizer.
        """
        if not (self.convex and self.calibrated):
            raise InputError(f"the {self.name} loss is not both convex and calibrated, so it has no such bound")
        excess = np.linspace(0, 1, 2001)
        needed = self(np.zeros(1)) - self._cell((1 + excess) / 2, (1 - excess) / 2)[1]
        return float(np.interp(excess_risk, needed, excess))

    def _cell(self, positive: ArrayLike, negative: ArrayLike, grid: Floats = _SCORES) -> tuple[Floats, Floats]:
        """Return the best score and the least risk of cells with the given masses of the two classes."""
        m, n = np.broadcast_arrays(np.asarray(positive, dtype=np.float64), negative)
        score, risk = _least(lambda a: m.reshape(-1, 1) * self(a) + n.reshape(-1, 1) * self(-a), grid, m.size)
        return score.reshape(m.shape), risk.reshape(m.shape)


class Divergence:
    """An f-divergence: by name, or from any convex function of the ratio of positive to negative mass."""

    def __init__(self, f: str | Callable[..., Any], name: str | None = None) -> None:
        self._f = _function(f, DIVERGENCES, "divergence", _RATIOS)
        self.name = name or (plain_name(f) if isinstance(f, str) else "custom")
        if not _is_convex(_RATIOS, self._f(_RATIOS)):
            raise InputError(f"the f of the {self.name} divergence is not convex; check its sign")

    def __call__(self, u: ArrayLike) -> Floats:
        return self._f(np.asarray(u, dtype=np.float64))

    def __repr__(self) -> str:
        return f"Divergence({self.name!r})"

    @property
    def obstacle(self) -> str | None:
        """Why no margin loss has this divergence, or None if some do."""
        if self._asymmetry is not None:
            return None
        return (
            f"no margin loss has the {self.name} divergence: a margin loss treats the classes alike, so "
            "f(u) - u f(1/u) must be a multiple of u - 1, and here it is not. It can still be a design objective"
        )

    @property
    def u_star(self) -> float:
        """The fixed point of Ψ, which is φ(0) for every loss that has this divergence."""
        return -float(self(np.ones(1))[0]) / 2 + 0.0

    def psi(self, beta: ArrayLike) -> Floats:
        """Return Ψ(β) = sup of −βu − f(u), which maps a loss's value at a margin to its value at minus that margin."""
        if self._asymmetry is None:
            raise InputError(self.obstacle)
        slopes, asymmetry = np.asarray(beta, dtype=np.float64), self._asymmetry

        def cost(log_u: Floats) -> Floats:
            u = np.exp(log_u)
            return np.asarray(slopes.reshape(-1, 1) * u + self(u) - asymmetry * (u - 1) / 2)

        least = _least(cost, _LOG_RATIOS, slopes.size)[1]
        return np.where(least < -1e9, np.inf, -least).reshape(slopes.shape)

    def loss(self, g: Callable[..., Any] | None = None) -> Loss:
        """Return the loss for an increasing convex `g` with g(u*) = u*. The default, g(v) = v, gives a convex loss."""
        above = self.u_star + np.linspace(0, 4, 81)
        rise = _function(g or (lambda v: v), {}, "g", above)
        if (
            abs(rise(above)[0] - above[0]) > _CLOSE
            or np.any(np.diff(rise(above)) <= 0)
            or not _is_convex(above, rise(above))
        ):
            raise InputError(f"g must be increasing and convex from u* = {self.u_star:g} up, with g(u*) = u*")
        self.psi(self.u_star)  # refuses now, not at the loss's first use

        def phi(margin: Floats) -> Floats:
            values = np.array(rise(self.u_star + np.abs(margin)))
            values[margin > 0] = self.psi(values[margin > 0])
            return values

        return Loss(phi, f"{self.name} loss")

    @cached_property
    def _asymmetry(self) -> float | None:
        """The k in f(u) − u f(1/u) = k (u − 1), or None if there is none.

        Subtracting k (u − 1) / 2 from f makes it symmetric in the classes, and changes no ranking.
        """
        weights = _fitted(self(_RATIOS) - _RATIOS * self(1 / _RATIOS), _RATIOS - 1)
        return None if weights is None else float(weights[0])
