"""Fits the scores (γ) for fixed quantizers and tables: one convex problem, for any loss and number of classes."""

import warnings
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from phiq.core.arrays import Floats, Ints
from phiq.designer.objectives.losses import HUBER, LOGISTIC, Derivatives, Huber, Logistic, Objective
from phiq.designer.problem.sample import Sample
from phiq.designer.search.model import Model, Scope, decisions
from phiq.designer.search.penalty import Penalty

Solver = Literal["cvxpy", "newton", "newton, after cvxpy failed"]
FALLBACK: Solver = "newton, after cvxpy failed"

CONIC_LOOKUPS = 6000  # beyond so many scores looked up, cvxpy takes seconds and Newton steps give the same answer
ROUGH, CLOSE = 8e-3, 3e-4  # the tolerances of fits that are only compared, and of final ones
LEAST_RIDGE = 1e-9  # as a share of the rows' weight; without it, classes that never overlap would have no optimum
TIE_BREAK = 0.1  # the share of the logistic scores that is added to those of a loss with ties


def members(groups: Ints, count: int, kind: type = np.float32) -> sparse.csc_array:
    """Return a sparse matrix with `count` rows, whose column i has a 1 in each of the rows `groups[i]`."""
    starts = np.arange(len(groups) + 1, dtype=np.int32) * groups.shape[1]
    return sparse.csc_array((np.ones(groups.size, kind), groups.ravel(), starts), (count, len(groups)))


def search_loss(sample: Sample) -> Logistic | Huber:
    """Return the smooth loss by which designs are grown and compared, whatever loss they are finished by."""
    return LOGISTIC if sample.numbers is None else HUBER


class Fit:
    """The penalised risk of a model's scores, which are held as one array with a row for each table entry."""

    def __init__(self, sample: Sample, model: Model, loss: Objective | None = None) -> None:
        self.model, self._scopes = model, model.scopes
        rows = sample.distinct(q(sample.codes[:, c]) for c, q in model.quantizers.items())
        # A number is fitted about its median, or the least ridge would pull a large bias towards 0.
        self._centre = 0.0 if rows.numbers is None else float(np.median(rows.numbers))
        self._targets, self._weight = rows.targets - self._centre if self._centre else rows.targets, rows.weight
        self._starts, columns = np.cumsum([0, *map(model.size, self._scopes)]), model.columns(rows.codes)
        lookups = [
            (entry + start, weight)
            for scope, start in zip(self._scopes, self._starts.tolist(), strict=False)
            for entry, weight in model.lookups(scope, columns, len(rows))
        ]
        self._back = members(np.array([entry for entry, _ in lookups], np.int32).T, self._starts[-1], np.float64)  # type: ignore[arg-type]
        if model.origins is not None:
            self._back.data = np.array([weight for _, weight in lookups]).T.ravel()
        self._lookup = self._back.T
        self.loss = loss or search_loss(sample)
        self._penalty, self._least = Penalty(model, self._starts, columns, rows.weight), LEAST_RIDGE * rows.weight.sum()

    def objective(self, model: Model, ridge: float) -> float:
        return self._objective(self._flatten(model), ridge)[0]

    def newton(self, ridge: float, tolerance: float = ROUGH) -> Model:
        """Fit the scores by Newton steps, until a step gains less than `tolerance` of the objective."""
        x = self._flatten(self.model)
        value, scores = self._objective(x, ridge)
        for _ in range(200):
            if (loss := self.loss.at(scores, self._targets)) is not self.loss:
                self.loss = loss
                value = self._objective(x, ridge)[0]
            slopes = self.loss.derivatives(scores, self._targets)
            gradient = self._back @ (self._weight[:, None] * slopes.gradient) + self._penalty_gradient(x, ridge)
            step = self._newton_step(slopes, gradient, ridge)
            for size in 0.5 ** np.arange(30):
                lower, scores = self._objective(x - size * step, ridge)
                if lower < value:
                    x, value = x - size * step, lower
                    break
            else:
                break
            if np.vdot(gradient, step) < tolerance * abs(value):
                break
        return self._fitted(x)

    def solve(self, ridge: float) -> tuple[Model, Solver]:
        """Fit the scores exactly, by cvxpy where it is suited. Returns the model and the solver that found it."""
        conic = self.loss.conic and self._lookup.nnz * self._targets.shape[1] <= CONIC_LOOKUPS
        if conic and (model := self.conic(ridge)):
            return model, "cvxpy"
        return self.newton(ridge, CLOSE if self.model.origins is None else CLOSE**2), FALLBACK if conic else "newton"

    def conic(self, ridge: float) -> Model | None:
        """Fit the scores with cvxpy, or return None if its solver fails."""
        import cvxpy as cp  # slow to load, and the workers that run folds have no use for it

        x, total = cp.Variable((self._starts[-1], self._targets.shape[1])), self._weight.sum()
        risk = (self._weight / total) @ self.loss.conic_losses(cp, self._lookup @ x, self._targets)
        penalty = ridge * self._penalty.conic(cp, x) + self._least * cp.sum_squares(x)
        problem = cp.Problem(cp.Minimize(risk + penalty / (2 * total)))
        try:
            with warnings.catch_warnings(action="ignore"):
                problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return None
        return self._fitted(np.asarray(x.value)) if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else None

    def _penalty_gradient(self, x: Floats, ridge: float) -> Floats:
        return np.asarray(ridge * self.loss.dispersion * self._penalty.gradient(x) + self._least * x)

    def _objective(self, x: Floats, ridge: float) -> tuple[float, Floats]:
        """Return the penalised risk of the tables `x`, and each row's scores."""
        scores = self._lookup @ x
        risk = self._weight @ self.loss.losses(scores, self._targets)
        return float(risk + np.vdot(x, self._penalty_gradient(x, ridge)) / 2), scores

    def _newton_step(self, slopes: Derivatives, gradient: Floats, ridge: float) -> Floats:
        """Return an approximate Newton step, by conjugate gradients. The Hessian is too large to form."""
        weight, shape = self._weight[:, None], (gradient.size, gradient.size)
        penalty = ridge * self.loss.dispersion * self._penalty.diagonal + self._least
        diagonal = (self._back @ (weight * slopes.diagonal) + penalty).ravel()

        def times(flat: Floats) -> Floats:
            change = flat.reshape(gradient.shape)
            product = self._back @ (weight * slopes.hessian_times(self._lookup @ change))
            return np.ravel(product + self._penalty_gradient(change, ridge))

        hessian, inverse = (LinearOperator(shape, each, dtype=float) for each in (times, lambda flat: flat / diagonal))
        return np.reshape(cg(hessian, gradient.ravel(), rtol=0.2, maxiter=25, M=inverse)[0], gradient.shape)

    def _flatten(self, model: Model) -> Floats:
        """Return a model's scores as one array, with zeros for the tables that it lacks."""
        x = np.zeros((self._starts[-1], self._targets.shape[1]))
        for scope, part in self._tables(x).items():
            if scope in model.tables and model.tables[scope].shape == part.shape:
                part[:] = model.tables[scope] - (0 if scope else self._centre)
        return x

    def _fitted(self, x: Floats) -> Model:
        tables = self._tables(x)
        return replace(self.model, tables=tables | {(): tables[()] + self._centre})

    def _tables(self, x: Floats) -> dict[Scope, Floats]:
        return {scope: x[start:end] for scope, (start, end) in zip(self._scopes, pairwise(self._starts), strict=True)}


def final_scores(sample: Sample, model: Model, loss: Objective, ridge: float) -> tuple[Model, Solver]:
    """Solve for a model's final scores.

    A loss with ties, such as the hinge, gives many rows one score, so that no cap or rule could tell them apart, and it
    may give all of them one class. Some of the logistic scores break its ties, and all of them replace one answer.
    """
    model, solver = Fit(sample, model, loss).solve(ridge)
    if not loss.ties:
        return model, solver
    smooth = Fit(sample, replace(model, tables={})).newton(ridge)
    mixed = replace(model, tables={scope: t + TIE_BREAK * smooth.tables[scope] for scope, t in model.tables.items()})
    return mixed if np.ptp(decisions(mixed.score(sample.codes))) else smooth, solver
