"""Designs with a target: known curves, the interval, drift, levels, and the options that combine with it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

import phiq
from phiq.core import reference
from phiq.core.formats import combinations
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.reference import scoring
from phiq.core.reference.costs import design_cost
from support import design

QUICK = {"tune": False, "bits": 2, "fusion": "additive"}


def log_of(readings, numbers):
    readings = np.asarray(readings, float).reshape(len(numbers), -1)
    names = [f"ch{k}" for k in range(readings.shape[1])]
    return replace(Log.of(names, readings, Labels(column="y"), np.zeros(len(numbers))), numbers=numbers)


def estimator(log, **options):
    return design(log, True, target="y", **options)


def estimates(made, readings):
    log = log_of(readings, np.zeros(len(readings)))
    return scoring.in_unit(made, reference.answer(made, log.codes(made)[0]).estimate)


def evaluated(made, log):
    return scoring.evaluate_estimates(made, log, log.codes(made)[0])


def thermistor(celsius):
    """A 10 kΩ thermistor with a B of 3950 K, in a divider on a 12-bit ADC."""
    return np.rint(4095 / (1 + np.exp(-3950 * (1 / (celsius + 273.15) - 1 / 298.15))))


def gas(seed, rows=600, drift=0.0):
    """A curved sensor and a thermometer, whose errors are skewed, grow with the reading and last a few rows."""
    rng = np.random.default_rng(seed)
    cell, heat = rng.uniform(100, 900, rows), rng.uniform(0, 400, rows)
    noise = np.convolve(rng.gamma(3, 1, rows + 2) - 3, np.ones(3) / 3, "valid") * (0.1 + cell / 4000)
    return log_of(np.rint(np.c_[cell, heat]), (cell / 300) ** 2 + heat / 200 + noise + drift * np.arange(rows) / rows)


@pytest.mark.parametrize("order", ["sweep", "random", "noisy sweep"])
def test_a_thermistor_comes_within_a_fifth_of_a_degree(order):
    rng, celsius = np.random.default_rng(0), np.linspace(0, 70, 200)
    celsius = rng.permutation(celsius) if order == "random" else celsius
    if order == "noisy sweep":  # the bath wanders, so the rows are not sorted
        celsius = (celsius + rng.normal(0, 0.5, 200)).clip(0, 70)
    made = estimator(log_of(thermistor(celsius), celsius + rng.normal(0, 0.1, 200)))
    truth = np.linspace(celsius.min(), celsius.max(), 701)
    assert np.abs(estimates(made, thermistor(truth)) - truth).max() <= 0.2
    held = made.held_out_estimates
    assert made.made.verdict == "ready" and 0.08 < held.rmse < 0.16 and held.line.rmse > 1


def test_a_straight_line_gives_a_straight_line():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 1024, (400, 2))
    made = estimator(log_of(codes, 3 - 0.05 * codes[:, 0] + rng.normal(0, 0.5, 400)))
    assert [(each.name, len(each.cuts)) for each in made.channels] == [("ch0", 2)]
    assert np.allclose(estimates(made, [[100, 0], [900, 0]]), [-2, -42], atol=0.15)


def test_the_interval_holds_nine_later_rows_in_ten_and_steady_logs_do_not_drift():
    designs = [estimator(gas(seed, 1000), **QUICK) for seed in range(12)]
    later = [evaluated(made, gas(100 + seed, 4000)) for seed, made in enumerate(designs)]
    assert all(0.85 <= each.within_interval <= 0.95 for each in later)
    assert [made.made.verdict for made in designs] == ["ready"] * 12
    ranges = [made.held_out_estimates.rmse_range for made in designs]
    assert sum(low <= each.rmse <= high for each, (low, high) in zip(later, ranges, strict=True)) >= 11


def test_the_verdict_names_drift_and_an_estimate_that_says_nothing():
    drifting = estimator(gas(0, drift=0.6), **QUICK).made
    assert drifting.verdict == "doubtful" and "drifts" in drifting.reasons[0].why
    noisier = gas(0).numbers + np.random.default_rng(0).normal(0, 0.5, 600) * (np.arange(600) > 480)
    assert estimator(replace(gas(0), numbers=noisier), **QUICK).held_out_estimates.drifts
    assert estimator(replace(gas(0), numbers=gas(1).numbers), **QUICK).made.verdict == "useless"


def test_the_figures_are_scikit_learns():
    made, log = estimator(gas(0), **QUICK), gas(1, drift=1)
    ours, found = evaluated(made, log), estimates(made, log.readings)
    theirs = [each(log.numbers, found) for each in (metrics.mean_squared_error, metrics.mean_absolute_error)]
    assert [ours.rmse**2, ours.mae, ours.r2] == pytest.approx([*theirs, metrics.r2_score(log.numbers, found)], 1e-4)
    assert ours.bias == pytest.approx(-0.5, abs=0.06)


def test_wild_reference_values_neither_bend_the_map_nor_spoil_the_figures(caplog):
    log = gas(0)
    wild = log.numbers + np.where(np.arange(600) % 40 == 7, 8, 0)
    wild[[5, 300]] = 9999
    made, clean = estimator(replace(log, numbers=wild), **QUICK), estimator(log, **QUICK)
    assert "left out 2 rows with y far from the rest (9999)" in caplog.text
    assert evaluated(made, gas(1)).rmse < 1.1 * evaluated(clean, gas(1)).rmse and made.made.verdict == "ready"


def test_levels_do_not_chatter_and_are_scored_against_the_target():
    rng, truth = np.random.default_rng(0), 5 + 4 * np.sin(np.arange(3000) / 70)
    log = log_of(np.rint(100 * truth + rng.normal(0, 15, 3000)), truth)
    made = estimator(log, levels=(3, 7), **QUICK)
    result, bare = evaluated(made, log), np.digitize(estimates(made, log.readings), (3, 7))
    assert made.labels.names == ("below 3", "3 to 7", "7 or more")
    assert [sum(row) for row in result.confusion] == np.bincount(np.digitize(truth, (3, 7))).tolist()
    for events in (result.events, made.made.held_out.events):
        assert events.flips == events.label_flips < np.count_nonzero(np.diff(bare)) / 2
    assert made.made.training.errors == result.errors < 0.1 * 3000


def test_a_level_that_the_log_never_reaches_is_refused():
    with pytest.raises(phiq.InputError, match="levels has 50, but y only runs from"):
        estimator(gas(0), levels=(3, 50), **QUICK)


def test_a_window_estimates_the_mean_of_its_targets():
    rng = np.random.default_rng(0)
    size = np.convolve(rng.uniform(0, 200, 151).repeat(32), np.ones(33) / 33, "valid")
    log = log_of(np.rint(size * np.sin(np.arange(4800) * np.pi / 4) + rng.normal(0, 2, 4800)), size)
    made = estimator(log, window=32, rate=100, levels=100, max_flash=1500, **QUICK)
    result = evaluated(made, log)
    assert result.rows == made.made.training.rows == 150 and made.held_out_estimates.r2 > 0.97
    assert result.r2 == pytest.approx(1 - result.rmse**2 / size.reshape(-1, 32).mean(axis=1).var(), 1e-4)


def test_a_missing_reading_still_gets_an_estimate():
    log = gas(0)
    log.readings[::7, 1] = np.nan
    made = estimator(log, missing=True, **QUICK)
    assert estimates(made, [[600, np.nan], [600, 0], [600, 400]]) == pytest.approx([5, 4, 6], abs=0.3)


def test_a_budget_holds():
    free = design_cost(design(gas(0, 300), target="y"))
    for resource in ("flash", "cycles"):
        most = getattr(free, resource) - 10
        assert getattr(design_cost(design(gas(0, 300), target="y", **{f"max_{resource}": most})), resource) <= most


@pytest.mark.parametrize("option", [{"noise": 150}, {"ridge": 1e4}, {"bits": 1}])
def test_an_option_that_is_not_refused_acts(option):
    assert estimator(gas(0), **QUICK | option).hash != estimator(gas(0), **QUICK).hash


@pytest.mark.parametrize("option", ["label", "balanced", "hysteresis", "anomaly", "nodes", combinations.AUTO_WINDOW])
def test_the_options_of_classes_are_refused(option):
    assert "target cannot be combined with" in combinations.refusal({"target", "window", option})
