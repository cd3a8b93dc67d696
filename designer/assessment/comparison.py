"""Compares experiments, each of which is the distribution (law) of its messages under each class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, permutations

import numpy as np
from scipy import optimize, special

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.design import Design
from phiq.core.model.rates import Evaluation, Rates
from phiq.designer.problem.sample import number_cells
from phiq.designer.rules.false_alarms import roc

MOST_MESSAGES = 64
ROWS_A_MESSAGE = 50
PRIORS = np.arange(1, 1000) / 1000
TOLERANCE = 1e-7


@dataclass(frozen=True)
class Experiment:
    name: str
    error: float
    """The error at the comparison's prior: of the final decisions, or else the least that any rule can get."""
    area: float
    roc: tuple[tuple[float, float], ...]
    """The corners of its ROC curve: false alarms, and detection."""
    divergences: dict[str, float]
    decided: Evaluation | None = None
    """The figures of its final decisions, if those are what was compared."""


@dataclass(frozen=True)
class Lead:
    """A range of the share of positives over which the named experiments err least."""

    low: float
    high: float
    names: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    prior: float
    experiments: tuple[Experiment, ...]
    """The experiments, best first."""
    dominates: tuple[tuple[str, str], ...]
    """Pairs whose first is at least as good as the second under every loss and prior."""
    leads: tuple[Lead, ...]


def observed(design: Design, codes: Ints, positive: Bools) -> Floats:
    """Return the distributions of the design's messages given the positive and the negative class, as two rows.

    Sorting many rare messages by their own counts would make any design look perfect. So with many, the
    experiment is the score, pooled until the odds rise with it.
    """
    answers = reference.answer(design, codes)
    message, count = number_cells(answers.symbols.T, len(codes))
    if count > min(MOST_MESSAGES, max(len(codes) // ROWS_A_MESSAGE, 4)):
        level = np.unique(answers.score, return_inverse=True)[1]
        rows = np.bincount(level)
        blocks = optimize.isotonic_regression(np.bincount(level, positive) / rows, weights=rows).blocks
        message, count = np.searchsorted(blocks, level, side="right") - 1, len(blocks) - 1
    return np.array([np.bincount(message[side], minlength=count) / side.sum() for side in (positive, ~positive)])


def decided_laws(rates: Rates) -> Floats:
    """Return the distributions of a final decision (no alarm, alarm), given the positive and the negative class."""
    miss, false_alarm = rates.miss or 0, rates.false_alarm or 0
    return np.array([[miss, 1 - miss], [1 - false_alarm, false_alarm]])


def _class_laws(rates: Evaluation) -> Floats:
    """Return the distribution of the final decision given each class that has rows."""
    counts = np.array([row for row in rates.confusion or () if any(row)], np.float64)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def dominates(first: Floats, second: Floats) -> bool:
    """Blackwell's test: whether the second can be made by garbling the first."""
    import cvxpy as cp

    garbling = cp.Variable((first.shape[1], second.shape[1]), nonneg=True)
    over, under = (cp.Variable(second.shape, nonneg=True) for _ in range(2))
    constraints = [cp.sum(garbling, axis=1) == 1, first @ garbling - second == over - under]
    return bool(cp.Problem(cp.Minimize(cp.sum(over + under)), constraints).solve(solver=cp.SCIPY) < TOLERANCE)


def _divergences(plus: Floats, minus: Floats) -> dict[str, float]:
    def kl(first: Floats, second: Floats) -> float:
        return float(special.rel_entr(first, second).sum())

    overlap = optimize.minimize_scalar(lambda s: np.sum(plus**s * minus ** (1 - s)), bounds=(1e-9, 1 - 1e-9)).fun
    return {
        "variational": float(np.abs(plus - minus).sum() / 2),
        "hellinger": float(1 - np.sqrt(plus * minus).sum()),
        "triangular": float(np.sum((plus - minus) ** 2 / (plus + minus)) / 2),
        "capacitory": (kl(plus, (plus + minus) / 2) + kl(minus, (plus + minus) / 2)) / 2,
        "kl": kl(plus, minus),
        "symmetric_kl": kl(plus, minus) + kl(minus, plus),
        "chernoff": -math.log(overlap) if overlap > 0 else math.inf,
    }


def _errors(laws: Floats, priors: Floats) -> Floats:
    return np.asarray(np.minimum(np.outer(priors, laws[0]), np.outer(1 - priors, laws[1])).sum(axis=1))


def _leads(laws: Mapping[str, Floats]) -> tuple[Lead, ...]:
    """Return the ranges of the prior, each with the experiments that err least over it."""
    errors = np.array([_errors(each, PRIORS) for each in laws.values()])
    selections = [tuple(n for n, e in zip(laws, at, strict=True) if e <= at.min() + 1e-12) for at in errors.T]
    leads, start = [], 0
    for names, run in groupby(selections):
        stop = start + len(list(run))
        if stop - start > 1 or len(names) == 1:  # skip a tie at the one prior where two curves cross
            leads.append(Lead(float(PRIORS[start]), float(PRIORS[stop - 1]), names))
        start = stop
    return tuple(leads)


def compare_laws(given: Mapping[str, Floats | Evaluation], prior: float) -> Comparison:
    decided = {name: each for name, each in given.items() if isinstance(each, Evaluation)}
    laws = {name: decided_laws(each) if isinstance(each, Evaluation) else each for name, each in given.items()}
    laws = {name: each[:, each.any(axis=0)] for name, each in laws.items()}
    experiments = []
    for name, each in laws.items():
        (false, hits), error = roc(each), float(_errors(each, np.array([prior]))[0])
        # Final decisions keep their own error, even where one fixed answer would do better.
        if rates := decided.get(name):
            error = prior * (rates.miss or 0) + (1 - prior) * (rates.false_alarm or 0)
        corners, area = tuple(zip(false.tolist(), hits.tolist(), strict=True)), float(np.trapezoid(hits, false))
        experiments.append(Experiment(name, error, area, corners, _divergences(*each), decided.get(name)))
    leads = _leads(laws)
    # With many classes, one design dominates another only if it does so for every class.
    laws |= {name: _class_laws(each) for name, each in decided.items() if each.many_classes}
    return Comparison(
        prior=prior,
        experiments=tuple(sorted(experiments, key=lambda each: (round(each.error, 12), -each.area))),
        dominates=tuple((a, b) for a, b in permutations(laws, 2) if dominates(laws[a], laws[b])),
        leads=leads,
    )
