"""Fits the float score tables (γ) for fixed quantizers: a convex programme with a ridge penalty."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from phiq.core.arrays import Bools, Floats, Ints
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.sample import ArrayQuantizer, Sample

Scope = tuple[int, ...]
Solver = Literal["cvxpy", "newton", "newton, after cvxpy failed"]
FALLBACK: Solver = "newton, after cvxpy failed"

CONIC_CELLS = 2000  # beyond this cvxpy takes seconds, and Newton steps give the same answer
DENSE_WORK = 1e8  # multiplications up to which a Newton step is solved directly
INTERACTION_RIDGE = 4.0  # a joint table's entries get a larger ridge penalty, to favour the additive model
# Beside other tables, a pair's table does better with smoothing than with a large ridge penalty.
PAIR_RIDGE, PAIR_SMOOTHING = 0.5, 2.0


@dataclass(frozen=True)
class Model:
    """A design under construction. Channels keep the numbers that they have in the Sample."""

    quantizers: Mapping[int, ArrayQuantizer] = field(default_factory=dict)
    tables: Mapping[Scope, Floats] = field(default_factory=dict)
    bias: float = 0.0

    @classmethod
    def unscored(cls, quantizers: Mapping[int, ArrayQuantizer], table: bool = False) -> "Model":
        """Make an unscored model of the channels that have a threshold: additive, or with one table over them all."""
        used = {c: q for c, q in sorted(quantizers.items()) if q.levels > 1}
        joint = table and len(used) > 1
        return cls(used, {tuple(used): np.zeros([q.levels for q in used.values()])} if joint else {})

    @property
    def interactions(self) -> list[Scope]:
        return [scope for scope in self.tables if len(scope) > 1]

    def symbols(self, codes: Ints) -> dict[int, Ints]:
        return {channel: q(codes[:, channel]) for channel, q in self.quantizers.items()}

    def score(self, codes: Ints) -> Floats:
        symbols, total = self.symbols(codes), np.full(len(codes), self.bias)
        for scope, table in self.tables.items():
            total += looked_up(table, scope, symbols)
        return total


def _entry(shape: tuple[int, ...], scope: Scope, symbols: Mapping[int, Ints]) -> Ints:
    entry = symbols[scope[0]]
    for levels, channel in zip(shape[1:], scope[1:], strict=True):
        entry = entry * levels + symbols[channel]
    return entry


def looked_up(table: Floats, scope: Scope, symbols: Mapping[int, Ints]) -> Floats:
    """Return each row's score in a table over the channels in `scope`."""
    return table.take(_entry(table.shape, scope, symbols))


def number_cells(columns: Iterable[Ints], rows: int) -> tuple[Ints, int]:
    """Number the distinct rows of some columns of symbols. Returns each row's number, and how many."""
    key, span = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        if span > 1 << 32:
            key, span = pd.factorize(key)[0].astype(np.int64), rows
        levels = int(column.max()) + 1
        key, span = key * levels + column, span * levels
    if span <= 4 * rows:  # counting beats hashing
        numbers = (np.bincount(key) > 0).cumsum()
        return (numbers - 1).take(key), int(numbers[-1])
    number, distinct = pd.factorize(key)
    return number.astype(np.int64), len(distinct)


@lru_cache(256)
def _ridge_terms(shapes: tuple[tuple[int, ...], ...]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return F and F'F, where the ridge penalty is the squared norm of Fx.

    F has a row for each score and, for smoothing, one for each difference between neighbours in a pair's table.
    """
    own, low, high = [np.array([1e-6])], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    end = 1
    for shape in shapes:
        pair = len(shape) == 2 and len(shapes) > 3
        own.append(np.full(math.prod(shape), PAIR_RIDGE if pair else INTERACTION_RIDGE if shape[1:] else 1))
        if pair:
            place = end + np.arange(math.prod(shape)).reshape(shape)
            low += [place[:-1].ravel(), place[:, :-1].ravel()]
            high += [place[1:].ravel(), place[:, 1:].ravel()]
        end += math.prod(shape)
    scores, steps = np.arange(end), end + np.arange(sum(map(len, low)))
    values = np.r_[np.sqrt(np.concatenate(own)), np.repeat([1, -1], len(steps)) * math.sqrt(PAIR_SMOOTHING)]
    factor = sparse.csr_array((values, (np.r_[scores, steps, steps], np.concatenate([scores, *low, *high]))))
    return factor, (factor.T @ factor).tocsr()


class ScoreFitter:
    """Fits the scores for fixed quantizers and joint tables, on rows merged into distinct cells.

    Every channel has a table of its own as well, so a joint table shrinks toward the additive model.
    """

    def __init__(
        self,
        sample: Sample,
        quantizers: Mapping[int, ArrayQuantizer],
        interactions: Iterable[Scope],
        loss: Objective,
        symbols: Mapping[int, Ints] | None = None,
    ) -> None:
        """`symbols` has each row's symbols by channel, if they are known already."""
        self.quantizers, self.loss = dict(sorted(quantizers.items())), loss
        scopes = [*((c,) for c in self.quantizers), *interactions]
        self.shapes = {scope: tuple(quantizers[c].levels for c in scope) for scope in scopes}
        symbols = symbols or Model(quantizers).symbols(sample.codes)
        cell, cells = number_cells([sample.positive.astype(np.int64), *symbols.values()], len(sample))
        example = np.empty(cells, dtype=np.int64)
        example[cell] = np.arange(len(sample))
        symbols = {c: column[example] for c, column in symbols.items()}
        self.weight = np.bincount(cell, sample.weight)
        sizes = [1, *(math.prod(shape) for shape in self.shapes.values())]
        self.ends = np.cumsum(sizes)
        self._sign, self._entries = sample.sign[example], np.zeros((len(sizes), cells), dtype=np.int64)
        for k, (scope, shape) in enumerate(self.shapes.items()):
            self._entries[k + 1] = self.ends[k] + _entry(shape, scope, symbols)
        self._small = cells * int(self.ends[-1]) ** 2 < DENSE_WORK
        self.ridge_factor, self.ridge_matrix = _ridge_terms(tuple(self.shapes.values()))

    @cached_property
    def margins(self) -> sparse.csr_array:
        """The sparse matrix that maps the scores to each cell's margin. Small fits skip it, as it is slow to build."""
        scopes, cells = self._entries.shape
        parts = np.repeat(self._sign, scopes), self._entries.T.ravel(), np.arange(cells + 1) * scopes
        return sparse.csr_array(parts, shape=(cells, self.ends[-1]))

    def objective(self, model: Model, ridge: float) -> float:
        return self._objective(self._flatten(model), ridge)[0]

    def newton(self, ridge: float, start: Model | None = None, tolerance: float = 1e-4) -> Model:
        """Fit the scores by Newton steps, until a step would gain less than `tolerance` of the objective."""
        x, floor = self._flatten(start or Model()), 1e-12 * self.weight.sum()
        value, margin = self._objective(x, ridge)
        for _ in range(200):
            slope, curvature = self.loss.slopes(margin)
            gradient = self._back(self.weight * slope) + ridge * (self.ridge_matrix @ x) + floor * x
            step = (self._direct if self._small else self._iterative)(self.weight * curvature, ridge, floor, gradient)
            for size in 0.5 ** np.arange(30):
                lower, moved = self._objective(x - size * step, ridge)
                if lower < value:
                    x, value, margin = x - size * step, lower, moved
                    break
            else:
                break
            if gradient @ step < tolerance * abs(value):
                break
        return self._model(x)

    def solve(self, ridge: float, start: Model | None = None) -> tuple[Model, Solver]:
        """Fit the final scores, by cvxpy where it is suited, and return the model and the solver that found it."""
        conic = self.loss.conic and len(self.weight) <= CONIC_CELLS
        if conic and (model := self.conic(ridge)):
            return model, "cvxpy"
        return self.newton(ridge, start, 1e-9), FALLBACK if conic else "newton"

    def conic(self, ridge: float) -> Model | None:
        """Fit the scores with cvxpy, or return None if its solver fails."""
        import cvxpy as cp  # slow to load, and the workers that run folds have no use for it

        assert self.loss.conic
        x, total = cp.Variable(int(self.ends[-1])), self.weight.sum()
        risk = (self.weight / total) @ self.loss.conic(cp, self.margins @ x)
        penalty = cp.sum_squares((math.sqrt(ridge / (2 * total)) * self.ridge_factor) @ x)
        problem = cp.Problem(cp.Minimize(risk + penalty))
        try:
            with warnings.catch_warnings(action="ignore"):
                problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return None
        return self._model(x.value) if problem.status == cp.OPTIMAL else None

    @cached_property
    def _dense(self) -> tuple[Bools, Floats, Floats]:
        """A mask of the entries to solve for, and the dense `margins` transposed and ridge matrix over them.

        Most entries of a large table have no row and no neighbour, and are left out.
        """
        tied = np.diff(self.ridge_matrix.indptr) > 1
        tied[self._entries] = tied[: self.ends[len(self.quantizers)]] = True
        transposed = np.zeros((tied.sum(), len(self.weight)))
        transposed[(tied.cumsum() - 1).take(self._entries), np.arange(len(self.weight))] = self._sign
        return tied, transposed, self.ridge_matrix.toarray()[tied][:, tied]

    def _back(self, by_cell: Floats) -> Floats:
        """Multiply a vector over the cells by the transpose of `margins`."""
        if not self._small:
            return np.asarray(self.margins.T @ by_cell)
        (tied, transposed, _), by_entry = self._dense, np.zeros(self.ends[-1])
        by_entry[tied] = transposed @ by_cell
        return by_entry

    def _direct(self, curvature: Floats, ridge: float, floor: float, gradient: Floats) -> Floats:
        """Return the exact Newton step, found by a dense solve."""
        tied, transposed, penalty = self._dense
        rooted, step = transposed * np.sqrt(curvature), gradient / (ridge * INTERACTION_RIDGE + floor)
        hessian = rooted @ rooted.T + ridge * penalty
        hessian.flat[:: len(hessian) + 1] += floor
        step[tied] = np.linalg.solve(hessian, gradient[tied])
        return step

    def _iterative(self, curvature: Floats, ridge: float, floor: float, gradient: Floats) -> Floats:
        """Return an approximate Newton step, found by conjugate gradients."""
        forward, back, penalty = self.margins, self.margins.T, ridge * self.ridge_matrix
        diagonal = back @ (curvature * self._sign) + penalty.diagonal() + floor
        hessian = LinearOperator(
            penalty.shape, lambda v: back @ (curvature * (forward @ v)) + penalty @ v + floor * v, dtype=float
        )
        inverse = LinearOperator(penalty.shape, lambda v: v / diagonal, dtype=float)
        return np.asarray(cg(hessian, gradient, rtol=0.05, maxiter=60, M=inverse)[0])

    def _objective(self, x: Floats, ridge: float) -> tuple[float, Floats]:
        """Return the penalised risk of the scores `x`, and each cell's margin."""
        margin = self._sign * x.take(self._entries).sum(axis=0) if self._small else self.margins @ x
        return float(self.weight @ self.loss.phi(margin) + ridge / 2 * x @ (self.ridge_matrix @ x)), margin

    def _flatten(self, model: Model) -> Floats:
        """Return a model's scores as one vector, with zeros for the tables that it lacks."""
        x = np.zeros(self.ends[-1])
        x[0] = model.bias
        for k, (scope, shape) in enumerate(self.shapes.items()):
            if scope in model.tables and model.tables[scope].shape == shape:
                x[self.ends[k] : self.ends[k + 1]] = model.tables[scope].ravel()
        return x

    def _model(self, x: Floats) -> Model:
        spans = zip(self.shapes.items(), self.ends, self.ends[1:], strict=False)
        tables = {scope: x[start:end].reshape(shape) for (scope, shape), start, end in spans}
        return Model(self.quantizers, tables, float(x[0]))
