"""Designs from normal rows alone, held to the distributions that their logs were drawn from."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from sites import hum

import phiq
from phiq.api.spec_changes import set_up
from phiq.core import reference
from phiq.core.formats.spec_file import load_spec
from phiq.designer.anomaly.intervals import best_edges, interval_costs, tail_costs
from phiq.designer.anomaly.mixture import Mixture, fit_mixture, least_spreads
from phiq.designer.kinds.anomaly import HELLINGER
from phiq.logs.reading import read_training
from support import DATA, design, log_of, needs_data, write_log

CENTRES = np.array([[300, 300], [700, 700]])


def machine(rows=1500, seed=0, spell=50):
    """It runs slow and cool, or fast and hot."""
    return np.rint(CENTRES[np.arange(rows) // spell % 2] + np.random.default_rng(seed).normal(0, 20, (rows, 2)))


def from_normal(readings, files=None, **options):
    return design(log_of(readings, np.zeros(len(readings)), files), anomaly=True, **options)


def alarms(made, readings):
    return reference.answer(made, np.asarray(readings, np.int64)).decision


def law(modes):
    return stats.logistic(modes.means, modes.spreads / stats.logistic.std())


def test_the_mixture_finds_the_modes_despite_missing_readings():
    rows = machine()
    rows[::7, 0] = np.nan
    found = fit_mixture(rows, 2, least_spreads(rows, 0.01))
    assert np.sort(found.means, axis=0) == pytest.approx(CENTRES, abs=3)
    assert found.spreads == pytest.approx(np.full((2, 2), 20), abs=2)


def test_intervals_are_the_best_of_all_and_cost_their_mean_density():
    modes = Mixture(np.array([0.3, 0.7]), np.array([[6.0], [21.0]]), np.array([[1.0], [2.5]]))

    def masses(edges):
        return np.diff(law(modes).cdf(np.array(edges) - 0.5))

    def affinity(edges):
        return modes.shares @ np.sqrt(masses(edges) * np.diff(edges)).sum(axis=1)

    edges = best_edges(modes, 0, 0, 30, 4, HELLINGER.least_risk)
    assert affinity(edges) == pytest.approx(min(affinity([0, *cuts, 30]) for cuts in combinations(range(1, 30), 3)))
    assert np.exp(-interval_costs(modes, 0, edges)) == pytest.approx((masses(edges) / np.diff(edges)).T, abs=1e-12)


def test_a_tail_is_that_of_all_the_modes_that_touch():
    modes = Mixture(np.array([0.1, 0.3, 0.6]), np.array([[10.0], [14.0], [90.0]]), np.full((3, 1), 2.0))
    below = law(modes).cdf([5, 12, 19])
    below = np.array([[0.25, 0.75, 0], [0.25, 0.75, 0], [0, 0, 1]]) @ below
    chances = np.exp(-tail_costs(modes, 0, np.array([2, 9, 16, 23])))
    assert pytest.approx(2 * np.minimum(below, 1 - below)) == chances.T


def test_of_readings_that_are_equally_common_the_outer_are_stranger():
    made = from_normal(np.random.default_rng(0).integers(100, 900, (1500, 1)))
    scores = reference.answer(made, np.arange(100, 900)[:, None]).score
    low, middle, high = scores[:200].mean(), scores[300:500].mean(), scores[600:].mean()
    assert min(low, high) - middle > made.made.score_unit / 2


@pytest.mark.parametrize("spell", [50, 750])
def test_a_mix_of_two_modes_is_strange_though_each_reading_is_usual(spell):
    made = from_normal(machine(spell=spell), assess=True)
    assert (made.fusion.modes, made.fusion.width, made.made.verdict) == (True, 2, "ready")
    assert alarms(made, [*CENTRES, [300, 700], [700, 300], [500, 500]]).tolist() == [0, 0, 1, 1, 1]
    assert max(score for table in made.fusion.tables for score in table.scores) <= 127


@pytest.mark.parametrize("cap", [None, 0.1])
def test_later_false_alarms_are_about_the_cap(cap):
    later = alarms(from_normal(machine(3000), max_false_alarm=cap), machine(50_000, seed=1)).mean()
    assert 0.5 < later / (cap or 0.01) < 1.5


def test_the_seed_does_not_change_the_design():
    readings = machine(4000) + np.random.default_rng(1).exponential(30, (4000, 2)).round()
    first, second = (from_normal(readings, seed=seed) for seed in (0, 1))
    assert (first.channels, first.fusion) == (second.channels, second.fusion)


def test_the_threshold_is_not_flattered_by_an_overfitted_design():
    readings = np.rint(np.random.default_rng(0).normal(500, 30, (5400, 12)))
    made = from_normal(readings[:400], tune=False, max_false_alarm=0.05)
    assert made.fusion.width > 4 and made.made.training.false_alarm < 0.03
    assert alarms(made, readings[400:]).mean() < 0.08


def test_recordings_are_held_out_whole():
    rng, files = np.random.default_rng(0), np.arange(25_000) // 250
    readings = np.rint(rng.normal(500, 25, (100, 3))[files] + rng.normal(0, 20, (len(files), 3)))
    made = from_normal(readings[:2500], files[:2500], assess=True)
    held, later = made.made.held_out, alarms(made, readings[2500:]).mean()
    assert held.folds == "whole files" and made.made.training.false_alarm < 0.005
    assert held.drifts and later < held.false_alarm_range[1]


@pytest.mark.parametrize("options", [{}, {"bits": 1}, {"max_false_alarm": 0.001}, {"missing": True}], ids=str)
def test_a_reading_beyond_all_that_was_seen_alarms_whatever_the_others_read(options):
    made = from_normal(seen := machine(), **options)
    for c, channel in enumerate(made.channels):
        low, high = made.made.anomaly.ranges[channel.name]
        assert seen[:, c].min() - 60 < low <= seen[:, c].min() and seen[:, c].max() <= high < seen[:, c].max() + 60
        for code in (0, low - 1, high + 1, channel.scale.high):
            assert alarms(made, np.insert(np.arange(1000)[:, None], c, code, axis=1)).all()


def test_a_rare_mode_is_normal_but_one_glitch_is_not():
    readings = np.rint(np.random.default_rng(0).normal(100, 3, (2000, 1)))
    readings[np.arange(2000) % 200 < 6] += 800
    assert alarms(from_normal(readings), [[100], [900], [500]]).tolist() == [0, 0, 1]
    readings = machine()
    readings[700, 0] = 30_000
    assert alarms(from_normal(readings), [[30_000, 300]]).all()


def test_a_mode_that_comes_once_is_learnt_but_doubted():
    readings = machine(spell=1500)
    readings[620:800] += 400
    made = from_normal(readings, assess=True)
    assert alarms(made, [*CENTRES, [500, 500]]).tolist() == [0, 0, 1]
    assert made.made.held_out.drifts and "comes only once" in made.made.reasons[0].why


@pytest.mark.parametrize("takes", [1, 2])
def test_a_file_for_each_state_leaves_the_design_sharp_between_them(tmp_path, takes):
    for (name, size), take in product({"idle": 15, "slow": 40, "mid": 100, "fast": 250}.items(), range(takes)):
        write_log(tmp_path / f"{name}.{take}.csv", a=hum(32 * 100, size, seed=size + take)[:, 0])
    made = design(read_training([tmp_path], label=None, anomaly=True), True, anomaly=True, window="32", rate=100)
    assert made.made.held_out.false_alarm < 0.02
    assert ("No other file is like" in made.made.reasons[0].why) == (takes == 1)
    fault = write_log(tmp_path / "fault.csv", a=hum(32 * 50, 100, period=6)[:, 0])
    assert phiq.predict(made, fault)["decision"].mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"debounce": "2/3"}, {"missing": True}], ids=str)
def test_the_cap_holds_on_a_stretch_that_wanders_and_the_other_channel_stays_sharp(options):
    readings = machine(spell=1500)
    readings[:200, 0] += np.linspace(120, 0, 200).round()  # it warms up
    made = from_normal(readings, assess=True, **options)
    assert made.made.held_out.false_alarm <= 0.01 < 0.03 < made.made.anomaly.without_allowance
    assert made.made.verdict == "doubtful" and made.made.anomaly.ranges["ch1"][1] < 400


@needs_data
def test_the_cap_holds_on_gas_sensors_that_warm_up():
    log = DATA / "gas_mq" / "Gas_Sensors_Measurements.csv"
    made = phiq.design(log, anomaly=True, label="Gas", negative="NoGas")
    assert made.made.held_out.false_alarm <= 0.01 and phiq.evaluate(made, log).miss < 0.4


def test_a_trend_is_named():
    made = from_normal(machine() + np.outer(np.arange(1500) // 30, [0, 1]), assess=True).made
    assert (made.anomaly.drifting, made.held_out.drifts, made.verdict) == (("ch1",), True, "doubtful")


@pytest.mark.parametrize(
    "options", [{"bits": 2}, {"debounce": "2/3"}, {"hysteresis": True}, {"cells": "free"}, {"confidence": 0.9}], ids=str
)
def test_the_cap_holds_on_a_later_log_and_a_mix_of_modes_alarms(options):
    made = from_normal(machine(), max_false_alarm=0.05, **options)
    assert alarms(made, machine(20_000, seed=1)).mean() < 0.075 and alarms(made, [[300, 700]] * 2)[-1]


def test_either_channel_can_alarm_without_the_other():
    made = from_normal(machine(), missing=True)
    assert alarms(made, [[made.no_reading, code] for code in (700, 500)]).tolist() == [0, 1]


def test_faults_in_the_log_are_not_learnt_as_a_mode_if_contamination_allows_for_them():
    readings = machine()
    readings[np.arange(1500) % 250 < 10] = machine(60, seed=2, spell=60) + np.array([0, 400])
    plain, trimmed = (from_normal(readings, contamination=share) for share in (0, 0.1))
    assert not alarms(plain, [[300, 700]]).any() and alarms(trimmed, [[300, 700]]).all()
    assert alarms(trimmed, machine(20_000, seed=1)).mean() < 0.02


def test_noise_keeps_the_cap_on_noisier_readings():
    noisier = machine(20_000, seed=1) + np.random.default_rng(2).normal(0, 30, (20_000, 2))
    plain, noisy = (alarms(from_normal(machine(), noise=noise), noisier).mean() for noise in (0, 30))
    assert noisy < 0.02 < 0.1 < plain


def test_a_later_spec_cannot_loosen_the_rule_that_the_threshold_was_set_for():
    with pytest.raises(phiq.InputError, match="might not hold"):
        set_up(from_normal(machine(300)), load_spec(None, {"debounce": "1/3"}))


def test_too_few_rows_or_bits_are_refused():
    with pytest.raises(phiq.InputError, match="needs at least 30"):
        from_normal(machine(29))
    with pytest.raises(phiq.InputError, match="a bit for each of its 2 channels"):
        from_normal(machine(), total_bits=1)
