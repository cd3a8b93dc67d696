"""Fits the scores (γ) of many classes for fixed quantizers: ridge-penalised multinomial logistic regression."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phiq.core.arrays import Floats, Ints
from phiq.designer.losses.builtin import Objective
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.scores import Model, Scope, ScoreFitter, Solver, number_cells

OWN_RIDGE = 0.05  # the penalty on each score, against 1 on each difference between neighbouring symbols
LEAST_RIDGE = 1e-6  # applies to the bias too, or separable classes would have no optimum
BIAS = ()


@dataclass(frozen=True)
class ClassModel(Model):
    """A Model whose tables have a last axis for the classes, class 0 included. The bias is the table of no channels."""

    def score(self, codes: Ints) -> Floats:
        total = np.tile(self.tables[BIAS], (len(codes), 1))
        for channel, symbols in self.symbols(codes).items():
            total += self.tables[channel,].take(symbols, axis=0)
        return total


def log_chances(scores: Floats) -> Floats:
    """Return each row's log softmax."""
    own = scores.T.copy()  # numpy reduces far faster along the first axis
    own -= own.max(axis=0)
    own -= np.log(np.exp(own).sum(axis=0))
    return own.T.copy()


def multinomial_risk(scores: Floats, sample: Sample) -> float:
    return -float(sample.weight @ log_chances(scores)[np.arange(len(sample)), sample.classes])


def brier(model: Model, sample: Sample) -> float:
    """Return the Brier score: the mean squared error of the model's probabilities, which outliers cannot dominate."""
    gaps = np.exp(log_chances(model.score(sample.codes)))
    gaps[np.arange(len(sample)), sample.classes] -= 1
    return float(sample.weight @ np.einsum("ij,ij->i", gaps, gaps)) / len(sample)


def one_hot(columns: Ints, width: int) -> sparse.csr_array:
    """Return a sparse matrix whose row i has a 1 at each of `columns[i]`."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))


class ClassFitter:
    """Fits many classes' scores on rows merged into cells. The penalty treats classes alike, whatever their order."""

    def __init__(self, sample: Sample, quantizers: Mapping[int, ArrayQuantizer]) -> None:
        self.quantizers = dict(sorted(quantizers.items()))
        self._ends = np.cumsum([1, *(q.levels for q in self.quantizers.values())])
        symbols = list(Model(self.quantizers).symbols(sample.codes).values())
        cell, cells = number_cells(symbols, len(sample))
        places = np.zeros((cells, len(self._ends)), np.int64)
        for column, own, start in zip(places.T[1:], symbols, self._ends, strict=False):
            column[cell] = own + start
        self._cells, self._masses = one_hot(places, self._ends[-1]), sample.class_masses(cell, cells)
        self._back = self._cells.T
        self._totals = self._masses.sum(axis=1, keepdims=True)
        self._joined = np.ones((self._ends[-1] - 1, 1))  # whether each entry and the next are of one table
        self._joined[self._ends[:-1] - 1] = 0
        self._own = np.r_[0, np.full(len(self._joined), OWN_RIDGE)][:, None]

    def newton(self, ridge: float, start: Model | None = None, tolerance: float = 1e-4) -> ClassModel:
        """Fit the scores by Newton steps, until a step would gain less than `tolerance` of the objective."""
        x = self._flatten(start or Model())
        value, logs = self._objective(x, ridge)
        for _ in range(200):
            chances = np.exp(logs)
            gradient = self._back @ (self._totals * chances - self._masses) + self._penalty_gradient(x, ridge)
            step = self._conjugate_gradients(chances, gradient, ridge)
            for size in 0.5 ** np.arange(30):
                lower, logs = self._objective(x - size * step, ridge)
                if lower < value:
                    x, value = x - size * step, lower
                    break
            else:
                break
            if np.vdot(gradient, step) < tolerance * value:
                break
        bias, *parts = np.split(x, self._ends[:-1])
        tables: dict[Scope, Floats] = {(c,): part for c, part in zip(self.quantizers, parts, strict=True)}
        return ClassModel(self.quantizers, {BIAS: bias[0], **tables})

    def solve(self, ridge: float, start: Model | None = None) -> tuple[ClassModel, Solver]:
        return self.newton(ridge, start, 1e-10), "newton"

    def _penalty_gradient(self, x: Floats, ridge: float) -> Floats:
        """Return the gradient of the ridge and smoothing penalties at `x`."""
        gradient, steps = (ridge * self._own + LEAST_RIDGE) * x, ridge * self._joined * (x[1:] - x[:-1])
        gradient[1:] += steps
        gradient[:-1] -= steps
        return np.asarray(gradient)

    def _objective(self, x: Floats, ridge: float) -> tuple[float, Floats]:
        logs = log_chances(self._cells @ x)
        return float(np.vdot(x, self._penalty_gradient(x, ridge)) / 2 - np.vdot(self._masses, logs)), logs

    def _conjugate_gradients(self, chances: Floats, gradient: Floats, ridge: float) -> Floats:
        """Return an approximate Newton step. The Hessian is never formed, as it grows with the classes squared."""
        weighted, ones = self._totals * chances, np.ones((chances.shape[1], 1))
        diagonal = self._back @ (weighted * (1 - chances)) + ridge * (self._own + 1) + LEAST_RIDGE
        step, left, direction = np.zeros_like(gradient), gradient.copy(), gradient / diagonal
        first = size = np.vdot(left, direction)
        for _ in range(40):
            if size <= 0.05 * first:
                break
            change = self._cells @ direction
            product = self._back @ (weighted * (change - (chances * change) @ ones))
            product += self._penalty_gradient(direction, ridge)
            length = size / np.vdot(direction, product)
            step += length * direction
            left -= length * product
            before, size = size, np.vdot(left, scaled := left / diagonal)
            direction = scaled + size / before * direction
        return step

    def _flatten(self, model: Model) -> Floats:
        """Return a model's scores as one array, with zeros for the tables that it lacks."""
        x = np.zeros((self._ends[-1], self._masses.shape[1]))
        x[0] = model.tables.get(BIAS, 0)
        for channel, start, end in zip(self.quantizers, self._ends, self._ends[1:], strict=False):
            if len(table := model.tables.get((channel,), x[:0])) == end - start:
                x[start:end] = table
        return x


def fitter_for(
    sample: Sample, quantizers: Mapping[int, ArrayQuantizer], interactions: Iterable[Scope], loss: Objective
) -> ScoreFitter | ClassFitter:
    """Return the fitter of scores that suits the sample's number of classes."""
    if sample.class_count > 2:
        return ClassFitter(sample, quantizers)
    return ScoreFitter(sample, quantizers, interactions, loss)
