"""Joint design and the γ-step, against known answers, brute force and cvxpy."""

from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest

from phiq.designer.losses.builtin import LOGISTIC, LOSSES
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search import scores
from phiq.designer.search.quantizers import design_table, design_table_afresh, table_risk
from phiq.designer.search.refinement import untuned
from phiq.designer.search.scores import ScoreFitter
from support import KNOWN, sample_of

CONVEX = [name for name, loss in LOSSES.items() if loss.fits_scores]


def cut(*thresholds):
    return ArrayQuantizer.of(np.array(thresholds))


def independent(plus_laws, minus_laws):
    return sample_of(*(reduce(np.multiply.outer, np.array(laws)) / 2 for laws in (plus_laws, minus_laws)))


def twins(known):
    return independent(*([[float(Fraction(p)) for p in known[law]]] * 2 for law in ("P_plus", "P_minus")))


def error(sample, model):
    return sample.weight[(model.score(sample.codes) > 1e-6) != sample.positive].sum()


def test_identical_sensors_get_different_quantizers():
    sample = twins(KNOWN["identical_sensors_differ"])
    model = untuned(sample, SearchOptions((2, 2), LOSSES["zero_one"], fusion="table", ridges=(1e-9,))).model
    assert sorted(q.thresholds[0] for q in model.quantizers.values()) == [1, 2]
    assert error(sample, model) == pytest.approx(float(Fraction(KNOWN["identical_sensors_differ"]["best"])))


def test_several_starts_escape_where_one_stalls():
    known = KNOWN["person_by_person_stall"]
    sample, start, levels = twins(known), {0: cut(1), 1: cut(1)}, {0: 2, 1: 2}
    stalled = design_table(sample, start, levels, np.minimum, 1e4)
    assert table_risk(sample, stalled, np.minimum) == pytest.approx(known["error"]["AA"])
    escaped = design_table_afresh(sample, start, levels, np.minimum, 1e4, seed=0)
    assert table_risk(sample, escaped, np.minimum) == pytest.approx(known["best"])


@pytest.mark.parametrize("name", ["hinge", "logistic"])
def test_additive_fusion(name):
    known = KNOWN["additive_fusion"]
    sample = independent(*([[1 - p, p] for p in known[f"P_one_given_{c}"]] for c in ("plus", "minus")))
    programme = ScoreFitter(sample, dict.fromkeys(range(3), cut(1)), [], LOSSES[name])
    model, solver = programme.solve(0)
    expected = known[f"additive_{name}"]
    base = model.score(np.zeros((1, 3), int))[0]
    assert solver == "cvxpy"
    assert programme.objective(model, 0) == pytest.approx(expected["risk"], abs=1e-7)
    assert [base, *(model.score(np.eye(3, dtype=int)) - base)] == pytest.approx(expected["b_w"], abs=1e-3)
    assert error(sample, model) == pytest.approx(expected["error"])
    table = ScoreFitter(sample, programme.quantizers, [(0, 1, 2)], LOSSES[name]).solve(0)[0]
    assert error(sample, table) == pytest.approx(known["bayes_error"])


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("dense_work", [0, 1e12], ids=["conjugate gradients", "direct"])
def test_newton_steps_reach_what_cvxpy_reaches(name, dense_work, monkeypatch):
    monkeypatch.setattr(scores, "DENSE_WORK", dense_work)
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (3000, 4))
    positive = codes @ [1, -1, 0.5, 0] + codes[:, 0] * codes[:, 3] / 3 + rng.normal(size=3000) > 1
    quantizers = dict.fromkeys(range(4), cut(1, 2, 3))
    programme = ScoreFitter(Sample(codes, positive, np.ones(3000)), quantizers, [(0, 3)], LOSSES[name])
    best = programme.objective(programme.conic(2), 2)
    found = programme.objective(programme.newton(2, tolerance=1e-9), 2)
    assert found == pytest.approx(best, rel=5e-3 if name == "hinge" else 1e-4)


@pytest.mark.parametrize("kind", ["table", "additive"])
@pytest.mark.parametrize("seed", range(6))
def test_joint_design_matches_brute_force(kind, seed):
    rng = np.random.default_rng(seed)
    tilt = np.add.outer(np.arange(5), np.arange(5)) / 2 - 2
    sample = sample_of(100 * rng.random((5, 5)) * np.exp(tilt / 2), 100 * rng.random((5, 5)) * np.exp(-tilt / 2))

    def risk(quantizers):
        programme = ScoreFitter(sample, quantizers, [(0, 1)] if kind == "table" else [], LOGISTIC)
        return programme.objective(programme.newton(1e-6, tolerance=1e-12), 0)

    best = min(risk({0: cut(a), 1: cut(b)}) for a, b in product(range(1, 5), repeat=2))
    found = untuned(sample, SearchOptions((2, 2), fusion=kind, cells="interval", ridges=(1e-6,))).model
    # Person by person promises a local optimum; several starts make a table's global on problems this small.
    assert risk(found.quantizers) == pytest.approx(best, rel=1e-6 if kind == "table" else 0.01)


def test_a_table_finds_what_neither_channel_shows_alone():
    odd = np.logical_xor.outer(np.arange(8) >= 4, np.arange(8) >= 4)
    sample = sample_of(10 * odd, 10 * ~odd)
    assert error(sample, untuned(sample, SearchOptions((2, 2), fusion="table")).model) == 0


def test_an_unseen_combination_is_scored_by_the_additive_model():
    sample = sample_of([[1, 30], [30, 0]], [[60, 20], [20, 0]])
    seen = sample.rows(sample.weight > 0)
    model = ScoreFitter(seen, {0: cut(1), 1: cut(1)}, [(0, 1)], LOGISTIC).solve(0.25)[0]
    assert model.tables[0, 1][1, 1] == pytest.approx(0, abs=1e-4)
    assert model.score(np.array([[1, 1]]))[0] > 2
