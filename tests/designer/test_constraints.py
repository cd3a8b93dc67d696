"""The Bayes cut, caps on false alarms, and robust designs."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import phiq
from phiq.core import reference
from phiq.core.formats.spec import Spec
from phiq.core.model.program import program_of
from phiq.designer.objectives.losses import LOSSES
from phiq.designer.pipeline import design_log
from phiq.designer.robustness.noise import least_favourable
from phiq.designer.rules.false_alarms import most_detection
from phiq.logs.reading import read_training
from support import DATA, KNOWN, counted_log, design, log_of, needs_data, write_log

THREE_CODES = counted_log([300, 300, 400], [700, 250, 50])
NEYMAN, HUBER = KNOWN["neyman_pearson"], KNOWN["least_favourable"]


def gaussians(rows, shifts, seed=0):
    rng, positive = np.random.default_rng(seed), np.arange(rows) % 2 == 1
    return log_of(np.rint(100 * (rng.normal(size=(rows, len(shifts))) + np.outer(positive, shifts))), positive)


def alarms(made, log):
    return reference.alarms(made, log.codes(made)[0])


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize(("loss", "error"), [(None, 0.3), ("exponential", 0.325), ("logistic", 0.325)])
def test_the_default_keeps_the_bayes_cut_and_a_stated_loss_does_not(loss, error, tune):
    assert design(THREE_CODES, bits=1, loss=loss, tune=tune).made.training.error == pytest.approx(error)


@pytest.mark.parametrize("seed", range(12))
def test_the_default_errs_no_more_than_any_thresholds(seed):
    counts = np.random.default_rng(seed).integers(1, 90, (2, 8))
    least = min(np.add.reduceat(counts, [0, *cuts], axis=1).min(axis=0).sum() for cuts in combinations(range(1, 8), 3))
    assert design(counted_log(*counts), tune=False).made.training.errors == least


def test_the_other_cuts_go_where_the_smooth_loss_wants_them():
    channel = phiq.design(channel={"x": {"positive": stats.norm(1), "negative": stats.norm(-1)}}, prior=0.8).channels[0]
    cuts = np.array([channel.scale.reading(t) for t in channel.thresholds])
    assert np.abs(cuts + np.log(4) / 2).min() < 0.05
    assert np.diff(cuts).min() > 0.4


def test_the_roc_bound():
    found = most_detection(np.array(NEYMAN["P_plus"]), np.array(NEYMAN["P_minus"]), NEYMAN["false_alarm_cap"])
    assert found == pytest.approx(NEYMAN["detection"], abs=NEYMAN["tol"])


@pytest.mark.parametrize("bits", [1, 2])
@pytest.mark.parametrize("tune", [True, False])
def test_neyman_pearson(bits, tune):
    options = {"bits": bits, "tune": tune, "max_false_alarm": NEYMAN["false_alarm_cap"]}
    plain, mixed = design(THREE_CODES, **options), design(THREE_CODES, randomise=True, **options)
    assert not program_of(plain).stateful
    assert 1 - plain.made.training.miss == pytest.approx(NEYMAN["best_deterministic_detection"])
    assert 1 - plain.made.cap.least_miss == pytest.approx(NEYMAN["detection"])
    assert reference.alarms(mixed, np.arange(3)[:, None]) == pytest.approx(NEYMAN["alarm_probability"], abs=2e-5)
    assert mixed.made.training.false_alarm <= NEYMAN["false_alarm_cap"]


def test_a_cap_under_the_rarest_code_is_met_by_chance_alone():
    mixed = design(THREE_CODES, max_false_alarm=0.01, randomise=True)
    assert reference.alarms(mixed, np.arange(3)[:, None]) == pytest.approx([0, 0, 0.2], abs=2e-5)


@pytest.mark.parametrize("cap", [0.002, 0.05, 0.4])
@pytest.mark.parametrize("shifts", [[2], [1.5, 1.5]])
def test_the_cap_holds_and_is_nearly_the_best_possible(cap, shifts):
    made = design(gaussians(6000, shifts), max_false_alarm=cap, bits=3, tune=False).made
    assert cap * 0.8 < made.training.false_alarm <= cap
    assert made.training.miss < stats.norm.cdf(stats.norm.isf(cap) - np.linalg.norm(shifts)) + 0.04


def test_with_a_confidence_level_the_cap_holds_on_new_data():
    def true_rate(seed, **options):
        made, grid = design(gaussians(600, [2], seed), max_false_alarm=0.1, tune=False, **options), np.arange(-600, 600)
        return reference.alarms(made, grid[:, None]) @ stats.norm(0, 100).pdf(grid)

    rates = np.array([true_rate(seed, confidence=0.95) for seed in range(25)])
    assert np.sum(rates > 0.1) <= 3 < sum(true_rate(seed) > 0.1 for seed in range(12))
    assert rates.mean() > 0.03
    with pytest.raises(phiq.InputError, match="log at least"):
        design(gaussians(600, [2]), max_false_alarm=0.001, confidence=0.95)


@needs_data
def test_magic_under_a_cap():
    log = read_training([DATA / "magic" / "magic04.data"], label="last", positive=["g"])
    test = np.arange(len(log.positive)) % 10 < 3
    made = design_log(log_of(log.readings[~test], log.positive[~test]), Spec(max_false_alarm=0.05), assess=False)
    decided = alarms(made, log_of(log.readings[test], log.positive[test]))
    assert made.made.training.false_alarm <= 0.05
    assert decided[~log.positive[test]].mean() <= 0.07
    assert 1 - decided[log.positive[test]].mean() <= 0.5


def test_a_randomised_design_passes_hil_on_the_emulated_uno_at_its_stated_rates(tmp_path):
    mixed = design(THREE_CODES, bits=1, max_false_alarm=0.1, randomise=True)
    order = np.random.default_rng(0).permutation(100_000) % 2000
    codes, positive = THREE_CODES.readings[order].astype(int), THREE_CODES.positive[order]
    phiq.generate(mixed, tmp_path / "out", board="uno")
    verdict = phiq.verify(tmp_path / "out", data=write_log(tmp_path / "log.csv", ch0=codes[:5000, 0]))
    assert (verdict.mismatches, verdict.log_rows, verdict.device) == (0, 5000, "emulator")
    decision = reference.answer(mixed, codes).decision
    for rows, rate in ((positive, 1 - mixed.made.training.miss), (~positive, mixed.made.training.false_alarm)):
        assert abs(decision[rows].mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / rows.sum())


def test_least_favourable():
    worst = least_favourable(np.array(HUBER["P_plus"]), np.array(HUBER["P_minus"]), HUBER["epsilon"])
    for name, risk in HUBER["worst_risk"].items():
        assert LOSSES[name].cell_risk(worst[0] / 2, worst[1] / 2).sum() == pytest.approx(risk, abs=HUBER["tol"])
    with pytest.raises(phiq.InputError, match="just alike"):
        least_favourable(np.array([0.4, 0.6]), np.array([0.6, 0.4]), 0.2)


def test_contamination_clips_the_scores_as_huber_does():
    log = counted_log(*(np.rint(np.array(HUBER[law]) * 5000) for law in ("P_plus", "P_minus")))
    made = design(log, contamination=HUBER["epsilon"], bits=3, tune=False)
    odds = reference.answer(made, np.arange(5)[:, None]).score / made.made.score_unit
    assert odds == pytest.approx(np.log(np.divide(HUBER["worst_plus"], HUBER["worst_minus"])), abs=0.03)


def test_contamination_tempers_a_design_with_several_channels():
    log = gaussians(3000, [3, 3])
    plain, robust = (design(log, contamination=share, tune=False) for share in (0, 0.1))
    reach = [reference.answer(d, log.codes(d)[0]).score.max() / d.made.score_unit for d in (plain, robust)]
    assert reach[1] < reach[0] / 2
    assert robust.made.training.error < plain.made.training.error + 0.01


@pytest.mark.parametrize("tune", [True, False])
def test_noise_rules_out_a_channel_that_needs_fine_thresholds(tune):
    log = gaussians(2000, [0, 3])
    log.readings[:, 0] = 500 + log.positive
    made = design(log, noise=20, tune=tune, bits=3)
    noisy = log_of(log.readings + np.random.default_rng(1).normal(0, 20, log.readings.shape), log.positive)
    assert np.mean(alarms(made, noisy) != log.positive) < 0.09
    assert np.mean(alarms(design(log, tune=tune), noisy) != log.positive) > 0.3
    assert all(np.all(np.diff(channel.thresholds) >= 20) for channel in made.channels)
