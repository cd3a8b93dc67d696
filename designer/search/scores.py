"""The score tables (γ) in floats, for fixed quantizers: a ridge-regularised convex programme."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from phiq.core.arrays import Floats, Ints
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.sample import ArrayQuantizer, Sample

Scope = tuple[int, ...]
Solver = Literal["cvxpy", "newton", "newton, after cvxpy failed"]
FALLBACK: Solver = "newton, after cvxpy failed"

CONIC_CELLS = 2000  # beyond this cvxpy takes seconds, and Newton steps give the same answer
DENSE_WORK = 1e8  # multiplications up to which a Newton step is solved directly
INTERACTION_RIDGE = 4.0  # an entry of a joint table has to earn its departure from the additive model
PAIR_RIDGE, PAIR_ROUGHNESS = 0.5, 2.0  # among further tables, it does better to lean on its neighbours


@dataclass(frozen=True)
class Model:
    """A design under construction. Channels keep the numbers that they have in the Sample."""

    quantizers: Mapping[int, ArrayQuantizer] = field(default_factory=dict)
    tables: Mapping[Scope, Floats] = field(default_factory=dict)
    bias: float = 0.0

    @classmethod
    def unscored(cls, quantizers: Mapping[int, ArrayQuantizer], table: bool = False) -> "Model":
        """No scores yet, for the channels that have a threshold: additive, or with one table over them all."""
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
            total += table[tuple(symbols[c] for c in scope)]
        return total


def number_cells(columns: Iterable[Ints], rows: int) -> tuple[Ints, int]:
    """Number the distinct rows of some columns of symbols. Returns each row's number, and how many."""
    key, span = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        if span > 1 << 32:
            key, span = pd.factorize(key)[0].astype(np.int64), rows
        levels = int(column.max()) + 1
        key, span = key * levels + column, span * levels
    number, distinct = pd.factorize(key)
    return number.astype(np.int64), len(distinct)


class ScoreFitter:
    """The γ-step for some quantizers and interactions, on rows merged into distinct cells.

    Every channel has a table of its own as well, so a joint table shrinks toward the additive model.
    """

    def __init__(
        self, sample: Sample, quantizers: Mapping[int, ArrayQuantizer], interactions: Iterable[Scope], loss: Objective
    ) -> None:
        self.quantizers, self.loss = dict(sorted(quantizers.items())), loss
        scopes = [*((c,) for c in self.quantizers), *interactions]
        self.shapes = {scope: tuple(quantizers[c].levels for c in scope) for scope in scopes}
        symbols = Model(quantizers).symbols(sample.codes)
        cell, cells = number_cells([sample.positive.astype(np.int64), *symbols.values()], len(sample))
        example = np.empty(cells, dtype=np.int64)
        example[cell] = np.arange(len(sample))
        symbols = {c: column[example] for c, column in symbols.items()}
        self.weight = np.bincount(cell, sample.weight)
        sizes = [1, *(math.prod(shape) for shape in self.shapes.values())]
        self.ends = np.cumsum(sizes)
        entries = np.zeros((cells, len(sizes)), dtype=np.int32)
        for k, (scope, shape) in enumerate(self.shapes.items()):
            entries[:, k + 1] = self.ends[k] + np.ravel_multi_index([symbols[c] for c in scope], shape)
        signs = np.repeat(sample.sign[example], len(sizes))
        pointers = np.arange(0, entries.size + 1, len(sizes), dtype=np.int32)
        self.margins = sparse.csr_array((signs, entries.ravel(), pointers), shape=(cells, self.ends[-1]))
        self.ridge_factor = self._ridge_factor()
        self.ridge_matrix = (self.ridge_factor.T @ self.ridge_factor).tocsr()

    def _ridge_factor(self) -> sparse.csr_array:
        """The ridge is on the squares of these: each score, and each step between neighbours in a pair's table."""
        own, low, high = [np.array([1e-6])], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start, (scope, shape) in zip(self.ends, self.shapes.items(), strict=False):
            pair = len(scope) == 2 and len(self.quantizers) > 2
            own.append(np.full(math.prod(shape), PAIR_RIDGE if pair else INTERACTION_RIDGE if shape[1:] else 1))
            if pair:
                place = start + np.arange(math.prod(shape)).reshape(shape)
                low += [place[:-1].ravel(), place[:, :-1].ravel()]
                high += [place[1:].ravel(), place[:, 1:].ravel()]
        scores, steps = np.arange(self.ends[-1]), self.ends[-1] + np.arange(sum(map(len, low)))
        values = np.r_[np.sqrt(np.concatenate(own)), np.repeat([1, -1], len(steps)) * math.sqrt(PAIR_ROUGHNESS)]
        return sparse.csr_array((values, (np.r_[scores, steps, steps], np.concatenate([scores, *low, *high]))))

    def objective(self, model: Model, ridge: float) -> float:
        return self._objective(self._flatten(model), ridge)

    def newton(self, ridge: float, start: Model | None = None, tolerance: float = 1e-4) -> Model:
        """Stops when a step would gain less than `tolerance` of the objective."""
        x, floor = self._flatten(start or Model()), 1e-12 * self.weight.sum()
        value, transposed = self._objective(x, ridge), self.margins.T
        direct = self.margins.shape[0] * len(x) ** 2 < DENSE_WORK
        # Most entries of a large table have no row and no neighbour, so they stay out of the dense system.
        tied = (np.bincount(self.margins.indices, minlength=len(x)) > 0) | (np.diff(self.ridge_matrix.indptr) > 1)
        dense = self.margins.toarray()[:, tied] if direct else None
        matrix, identity = (self.ridge_matrix.toarray(), np.eye) if direct else (self.ridge_matrix, sparse.eye_array)
        penalty = ridge * matrix + floor * identity(len(x))
        block = penalty[np.ix_(tied, tied)] if direct else None
        for _ in range(200):
            slope, curvature = self.loss.slopes(self.margins @ x)
            gradient, bend = transposed @ (self.weight * slope) + penalty @ x, self.weight * curvature
            if dense is not None:
                rooted = dense * np.sqrt(bend)[:, None]
                step = gradient / penalty.diagonal()
                step[tied] = np.linalg.solve(rooted.T @ rooted + block, gradient[tied])
            else:
                step = self._conjugate_gradients(bend, penalty, gradient)
            promise = gradient @ step
            for size in 0.5 ** np.arange(30):
                if (lower := self._objective(x - size * step, ridge)) < value:
                    x, value = x - size * step, lower
                    break
            else:
                break
            if promise < tolerance * abs(value):
                break
        return self._model(x)

    def solve(self, ridge: float, start: Model | None = None) -> tuple[Model, Solver]:
        """The final γ, and what found it."""
        conic = self.loss.conic and len(self.weight) <= CONIC_CELLS
        if conic and (model := self.conic(ridge)):
            return model, "cvxpy"
        return self.newton(ridge, start, 1e-9), FALLBACK if conic else "newton"

    def conic(self, ridge: float) -> Model | None:
        """cvxpy's answer, or None where its solver cannot reach one."""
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

    def _conjugate_gradients(self, bend: Floats, penalty: sparse.csr_array, gradient: Floats) -> Floats:
        forward, back, shape = self.margins, self.margins.T, (len(gradient),) * 2
        diagonal = back @ (bend * forward.data[forward.indptr[:-1]]) + penalty.diagonal()
        hessian = LinearOperator(shape, lambda v: back @ (bend * (forward @ v)) + penalty @ v, dtype=float)
        inverse = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
        return np.asarray(cg(hessian, gradient, rtol=0.05, maxiter=60, M=inverse)[0])

    def _objective(self, x: Floats, ridge: float) -> float:
        return float(self.weight @ self.loss.phi(self.margins @ x) + ridge / 2 * x @ (self.ridge_matrix @ x))

    def _flatten(self, model: Model) -> Floats:
        """A model's scores as one vector, with zeros for the tables that it lacks."""
        x = np.zeros(self.ends[-1])
        x[0] = model.bias
        for k, (scope, shape) in enumerate(self.shapes.items()):
            if scope in model.tables and model.tables[scope].shape == shape:
                x[self.ends[k] : self.ends[k + 1]] = model.tables[scope].ravel()
        return x

    def _model(self, x: Floats) -> Model:
        parts = np.split(x, self.ends[:-1])[1:]
        tables = {s: part.reshape(shape) for (s, shape), part in zip(self.shapes.items(), parts, strict=True)}
        return Model(self.quantizers, tables, float(x[0]))
