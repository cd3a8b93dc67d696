"""The exact searches, against known answers and brute force."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from phiq.designer.objectives.losses import LOSSES
from phiq.designer.problem.sample import Sample
from phiq.designer.search.exact import design_alone, table_risk
from support import KNOWN, sample_of

STEP = 0.01
EDGES = np.r_[-np.inf, np.arange(-800, 801) * STEP, np.inf]


def optimum(sample, loss, levels, free=False, **limits):
    risk = LOSSES[loss].least_risk
    quantizer = design_alone(sample, 0, risk, levels, 16 if free else levels, **limits)
    return quantizer, table_risk(sample, {0: quantizer}, risk)


def gaussians(plus, minus, prior):
    return sample_of(prior * np.diff(plus.cdf(EDGES)), (1 - prior) * np.diff(minus.cdf(EDGES)))


@pytest.mark.parametrize("name", sorted(LOSSES.keys() & KNOWN["loss_table"]["losses"].keys()))
def test_loss_table(name):
    table, loss = KNOWN["loss_table"], LOSSES[name]
    mu, pi, expected = np.array(table["mu"]), np.array(table["pi"]), table["losses"][name]
    assert loss.cell_risk(mu, pi).sum() == pytest.approx(expected["risk"], abs=1e-9)
    if loss.fits_scores:
        gamma = np.array(expected["gamma"])
        assert mu @ loss.phi(gamma) + pi @ loss.phi(-gamma) == pytest.approx(expected["risk"], abs=1e-9)
        for m, n in zip(mu, pi, strict=True):
            best = minimize_scalar(lambda a, m=m, n=n: m * loss.phi(a) + n * loss.phi(-a), bounds=(-5, 5))
            assert best.fun == pytest.approx(loss.cell_risk(m, n), abs=1e-5)


@pytest.mark.parametrize("case", KNOWN["dp_small"]["cases"], ids=lambda c: f"{c['loss']}-{c['K']}")
def test_dp_small(case):
    sample = sample_of(KNOWN["dp_small"]["a"], KNOWN["dp_small"]["b"])
    assert optimum(sample, case["loss"], case["K"])[1] == pytest.approx(case["interval"], abs=1e-9)
    assert optimum(sample, case["loss"], case["K"], free=True)[1] == pytest.approx(case["free"], abs=1e-9)


@pytest.mark.parametrize("case", KNOWN["gaussian_shift"]["cases"])
def test_gaussian_shift(case):
    quantizer, risk = optimum(gaussians(norm(case["d"]), norm(-case["d"]), case["p"]), case["loss"], case["K"])
    assert risk == pytest.approx(case["risk"], abs=1e-5)
    assert EDGES[quantizer.thresholds] == pytest.approx(case["thresholds"], abs=0.02)


@pytest.mark.parametrize("case", KNOWN["gaussian_shift"]["unquantized"])
@pytest.mark.parametrize("loss", ["zero_one", "hinge"])
def test_hinge_and_zero_one_place_the_bayes_threshold_and_no_other(case, loss):
    quantizer, risk = optimum(gaussians(norm(case["d"]), norm(-case["d"]), case["p"]), loss, 4)
    assert risk == pytest.approx(case["risk"][loss], abs=1e-5)
    assert EDGES[quantizer.thresholds] == pytest.approx([case["bayes_threshold"]], abs=0.02)


@pytest.mark.parametrize("case", KNOWN["gaussian_scale"]["cases"])
def test_gaussian_scale(case):
    free = case["cells"] == "likelihood_ratio"
    quantizer, risk = optimum(gaussians(norm(0, 2), norm(0, 1), 0.5), case["loss"], case["K"], free)
    assert risk == pytest.approx(case["risk"], abs=1e-5)
    expected = np.abs(case["thresholds"] * (2 if free else 1))
    assert np.sort(np.abs(EDGES[quantizer.thresholds])) == pytest.approx(np.sort(expected), abs=0.02)


@pytest.mark.parametrize(("loss", "winner"), KNOWN["surrogate_not_bayes"]["optimal"].items())
def test_surrogate_not_bayes(loss, winner):
    known = KNOWN["surrogate_not_bayes"]
    sample = sample_of(np.array(known["P_plus"]) / 2, np.array(known["P_minus"]) / 2)
    quantizer, risk = optimum(sample, loss, 2, free=True)
    assert quantizer(np.arange(3)).tolist() == known["quantizers"][winner]["cells"]
    assert risk == pytest.approx(known["quantizers"][winner]["risk"][loss], abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    plus, minus = rng.integers(0, 9, (2, 7)) + np.array([[0], [0.5]])
    name, levels = sorted(LOSSES)[seed % len(LOSSES)], 2 + seed % 2

    def risk(cells):
        return LOSSES[name].cell_risk(np.bincount(cells, plus), np.bincount(cells, minus)).sum()

    maps = list(product(range(levels), repeat=7))
    sample = sample_of(plus, minus)
    assert optimum(sample, name, levels, free=True)[1] == pytest.approx(min(map(risk, maps)))
    assert optimum(sample, name, levels)[1] == pytest.approx(min(risk(m) for m in maps if list(m) == sorted(m)))


def test_wide_codes_are_refined_to_the_very_gap():
    codes = np.random.default_rng(0).integers(-(2**31), 2**31, 50_000)
    positive = (codes > 123_456_789) & (codes < 987_654_321)
    sample = Sample(codes[:, None], positive, np.ones(len(codes)))
    quantizer, risk = optimum(sample, "logistic", 4, most=64)
    assert risk == pytest.approx(0, abs=1e-6)
    assert quantizer.thresholds[0] == (codes[codes <= 123_456_789].max() + codes[positive].min() + 1) // 2
