"""Joint design and the γ-step, against known answers, brute force and cvxpy."""

from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest

from phiq.designer.objectives.losses import LOGISTIC, LOSSES
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.candidates import Search, untuned
from phiq.designer.search.exact import design_table, design_table_afresh, errors, table_risk
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Axis, Model, whole
from phiq.designer.search.moves import move_thresholds
from phiq.designer.search.prices import Prices
from phiq.designer.search.refinement import full_table, refine
from support import KNOWN, sample_of

CONVEX = [name for name, loss in LOSSES.items() if loss.fits_scores]


def cut(*thresholds):
    return ArrayQuantizer.of(np.array(thresholds))


def independent(plus_laws, minus_laws):
    return sample_of(*(reduce(np.multiply.outer, np.array(laws)) / 2 for laws in (plus_laws, minus_laws)))


def twins(known):
    return independent(*([[float(Fraction(p)) for p in known[law]]] * 2 for law in ("P_plus", "P_minus")))


def error(sample, model):
    return sample.weight[(model.score(sample.codes)[:, 0] > 1e-6) != sample.positive].sum()


def fit(sample, quantizers, *joint, loss=LOGISTIC):
    return Fit(sample, Model(quantizers).with_joint(whole(*channels) for channels in joint), loss)


def designed(sample, options):
    """An untuned model, as the pipeline makes it."""
    candidate, search = untuned(options), Search(sample, options, Prices.of_readings(2, len(options.levels)))
    start = full_table(sample, options) if options.fusion == "table" else search.model(candidate)
    return Fit(sample, refine(sample, options, candidate, start)[0], options.loss).solve(candidate.ridge)[0]


def test_identical_sensors_get_different_quantizers():
    sample = twins(KNOWN["identical_sensors_differ"])
    model = designed(sample, SearchOptions((2, 2), LOSSES["zero_one"], fusion="table", ridges=(1e-9,)))
    assert sorted(q.thresholds[0] for q in model.quantizers.values()) == [1, 2]
    assert error(sample, model) == pytest.approx(float(Fraction(KNOWN["identical_sensors_differ"]["best"])))


def test_several_starts_escape_where_one_stalls():
    known = KNOWN["person_by_person_stall"]
    sample, start, levels = twins(known), {0: cut(1), 1: cut(1)}, {0: 2, 1: 2}
    stalled = design_table(sample, start, levels, errors)
    assert table_risk(sample, stalled, errors) == pytest.approx(known["error"]["AA"])
    escaped = design_table_afresh(sample, start, levels, errors, seed=0)
    assert table_risk(sample, escaped, errors) == pytest.approx(known["best"])


@pytest.mark.parametrize("name", ["hinge", "logistic"])
def test_additive_fusion(name):
    known = KNOWN["additive_fusion"]
    sample = independent(*([[1 - p, p] for p in known[f"P_one_given_{c}"]] for c in ("plus", "minus")))
    programme = fit(sample, dict.fromkeys(range(3), cut(1)), loss=LOSSES[name])
    model, solver = programme.solve(0)
    expected = known[f"additive_{name}"]
    base = model.score(np.zeros((1, 3), int))[0, 0]
    assert solver == "cvxpy"
    assert programme.objective(model, 0) == pytest.approx(expected["risk"], abs=1e-7)
    assert [base, *(model.score(np.eye(3, dtype=int))[:, 0] - base)] == pytest.approx(expected["b_w"], abs=1e-3)
    assert error(sample, model) == pytest.approx(expected["error"])
    table = fit(sample, model.quantizers, (0, 1, 2), loss=LOSSES[name]).solve(0)[0]
    assert error(sample, table) == pytest.approx(known["bayes_error"])


def interacting(classes, rows=400):
    """Rows of four channels, and a model of them with a table over three comparisons."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, (rows, 4))
    level = codes @ [1, -1, 0.5, 0] + codes[:, 0] * codes[:, 3] / 9 + 3 * rng.normal(size=rows)
    sample = Sample(codes, np.digitize(level, [3, 9][: classes - 1]), rng.uniform(0.5, 2, rows))
    return sample, Model(dict.fromkeys(range(4), cut(3, 6, 9)), ((Axis(0, (3, 9)), Axis(3, (6,))),))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CONVEX)
def test_newton_steps_reach_what_cvxpy_reaches(name, classes):
    programme = Fit(*interacting(classes), LOSSES[name])
    best = programme.objective(programme.conic(2), 2)
    found = programme.objective(programme.newton(2, tolerance=1e-9), 2)
    assert found == pytest.approx(best, rel=5e-3 if name == "hinge" else 1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_moved_thresholds_end_where_no_single_move_helps(classes):
    sample, start = interacting(classes)
    model = start = Fit(sample, start).newton(2)

    def risk(each):
        return sample.weight @ LOGISTIC.losses(each.score(sample.codes), sample.targets)

    for _ in range(6):
        model = move_thresholds(sample, model, LOGISTIC)
    others = [
        model.with_thresholds_at(c, thresholds)
        for (c, q), k, code in product(model.quantizers.items(), range(3), range(1, 12))
        if np.all(np.diff(thresholds := np.where(np.arange(3) == k, code, q.thresholds)) > 0)
    ]
    assert risk(model) == pytest.approx(min(map(risk, others))) and risk(model) < risk(start)


@pytest.mark.parametrize("kind", ["table", "additive"])
@pytest.mark.parametrize("seed", range(6))
def test_joint_design_matches_brute_force(kind, seed):
    rng = np.random.default_rng(seed)
    tilt = np.add.outer(np.arange(5), np.arange(5)) / 2 - 2
    sample = sample_of(100 * rng.random((5, 5)) * np.exp(tilt / 2), 100 * rng.random((5, 5)) * np.exp(-tilt / 2))

    def risk(quantizers):
        programme = fit(sample, quantizers, (0, 1) if kind == "table" else ())
        return programme.objective(programme.newton(1e-6, tolerance=1e-12), 0)

    best = min(risk({0: cut(a), 1: cut(b)}) for a, b in product(range(1, 5), repeat=2))
    found = designed(sample, SearchOptions((2, 2), fusion=kind, cells="interval", ridges=(1e-6,)))
    # Person by person promises a local optimum; several starts make a table's global on problems this small.
    assert risk(found.quantizers) == pytest.approx(best, rel=1e-6 if kind == "table" else 0.01)


def test_a_table_finds_what_neither_channel_shows_alone():
    odd = np.logical_xor.outer(np.arange(8) >= 4, np.arange(8) >= 4)
    sample = sample_of(10 * odd, 10 * ~odd)
    assert error(sample, designed(sample, SearchOptions((2, 2), fusion="table"))) == 0


def test_an_unseen_combination_is_scored_by_the_additive_model():
    sample = sample_of([[1, 30], [30, 0]], [[60, 20], [20, 0]])
    seen = sample.rows(sample.weight > 0)
    model = fit(seen, {0: cut(1), 1: cut(1)}, (0, 1)).solve(0.25)[0]
    assert model.tables[whole(0, 1)][3, 0] == pytest.approx(0, abs=1e-4)
    assert model.score(np.array([[1, 1]]))[0, 0] > 2
