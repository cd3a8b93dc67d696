"""Estimators from a few points or a sweep, and references with a few wild values."""

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.model.inputs import Scale
from phiq.core.reference.wild_targets import wild_targets
from phiq.logs.overview import overview_lines
from support import write_log

QUICK = {"tune": False, "bits": 1}
SWEEP = np.linspace(0, 70, 200)


def designed(folder, codes, numbers, **options):
    return phiq.design(write_log(folder / "log.csv", x=np.rint(codes), y=numbers), target="y", **options)


@pytest.mark.parametrize("levels", [69, 69.9, (1, 5)])
def test_a_level_may_be_near_an_end_of_a_sweep(tmp_path, levels):
    held = designed(tmp_path, 40 * SWEEP, SWEEP, levels=levels, **QUICK).made.held_out
    assert held.error < 0.02 and 0 <= held.false_alarm_range[1] <= 1


@pytest.mark.parametrize("masses", [[0, 10, 20, 30, 40, 50], [5, 0.2, 50, 1, 0, 2, 0.5], [0, 25, 50] * 12])
def test_a_load_cell_is_as_good_as_its_noise(tmp_path, masses):
    counts = np.random.default_rng(0).normal(42000 * np.array(masses), 60)  # 1.4 g of noise
    made = designed(tmp_path, counts, masses)
    held = made.held_out_estimates
    assert held.rmse < 0.003 and held.line.rmse < 0.003 and made.target.scale.gain == 1000
    assert "baseline" not in str(made.made.reasons)


@pytest.mark.parametrize(("points", "most"), [(4, 0.5), (5, 4), (8, 0.5)])
def test_a_map_follows_a_few_points_of_a_curve(tmp_path, points, most):
    codes = np.linspace(0, 840, points)  # a straight line's RMSE is about 10
    assert designed(tmp_path, codes, (codes / 84) ** 2).made.estimate.training.rmse < most


def test_a_strong_ridge_does_not_flatten_a_short_curve(tmp_path):
    numbers = [8.4, 15.3, 21.8, 26.6, 28.7, 31.5, 34.6, 39, 41.1, 42.2, 43.3, 45.2, 48.1, 50.1, 52.5, 52.9, 55.6, 57.9]
    made = designed(tmp_path, np.linspace(0, 900, 20), [*numbers, 57.4, 62.9])  # the noise is 1, and the spread 14
    assert made.made.estimate.training.rmse < 1.5


def test_a_large_offset_gives_no_bias(tmp_path):
    made = designed(tmp_path, 40 * SWEEP, 1e7 + SWEEP / 100, **QUICK)
    assert abs(made.held_out_estimates.bias) < 0.003
    assert "from 10000000 to 10000000.7," in overview_lines(made.made.read)[1]


def test_wild_values_are_named_by_the_references_line_and_left_out_of_every_figure(tmp_path, caplog):
    seconds = np.arange(1000)
    ppm = 5 + 3 * np.sin(seconds / 20)
    read = np.random.default_rng(0).normal(ppm.reshape(-1, 5).mean(axis=1), 0.03)
    read[[30, 111, 150]] = 20, -9, 999
    log = write_log(tmp_path / "log.csv", **{"time (s)": seconds, "x": np.rint(100 * ppm)})
    reference = write_log(tmp_path / "ref.csv", **{"time (s)": seconds[2::5], "y": read})
    made = phiq.design(log, target="y", reference=str(reference), **QUICK)
    held = made.held_out_estimates
    assert held.rmse < 0.04 and held.line.rmse < 0.04 and made.made.verdict == "ready"
    assert made.made.read.target.range == pytest.approx((2, 8), abs=0.1)
    assert all(f"ref.csv, line {line}" in caplog.text for line in (32, 113, 152))
    caplog.clear()
    result = phiq.evaluate(made, log, reference=reference)
    assert result.rmse < 0.04 and result.rows == 197 and "leave out 3 wild values" in caplog.text
    assert "leave out 3 wild values" in phiq.report(made, log, tmp_path / "r.html", reference=reference).read_text()


def wild_rows(estimates, numbers):
    return np.flatnonzero(wild_targets(estimates, numbers, estimates[:, None], Scale(gain=100, low=0, high=1000)))


@pytest.mark.parametrize("fault", ["a run", "an end", "a spike of the sensor", "a notch", "drift", "many"])
def test_an_estimates_own_errors_are_not_wild(fault):
    estimates = 5 + 3 * np.sin(np.arange(500) / 9)
    numbers = np.random.default_rng(0).normal(estimates, 0.03)
    rows = {"a run": [70, 71, 72], "an end": [estimates.argmax()], "many": np.arange(5, 500, 20)}
    numbers[(rows | {"a notch": np.argsort(estimates)[250:253]}).get(fault, [])] += 4
    numbers += 4 * np.arange(500) / 500 * (fault == "drift")
    estimates[14] -= 4 * (fault == "a spike of the sensor")
    assert not len(wild_rows(estimates, numbers))


def test_a_heavy_tail_is_not_wild():
    rng, estimates = np.random.default_rng(0), 5 + 3 * np.sin(np.arange(500) / 9)
    assert sum(len(wild_rows(estimates, estimates + 0.03 * rng.standard_t(2, 500))) > 0 for _ in range(200)) <= 2


def test_one_level_may_raise_the_alarm_below_it(tmp_path):
    made = designed(tmp_path, 40 * SWEEP, SWEEP, levels=20, alarm_classes="below 20", **QUICK)
    too_warm = write_log(tmp_path / "later.csv", x=np.rint(40 * SWEEP), y=SWEEP - 5)
    result = phiq.evaluate(made, too_warm)
    assert result.positives == np.sum(SWEEP < 25) and result.miss > 0.15 and result.false_alarm == 0
    assert made.made.training.positives == np.sum(SWEEP < 20) == made.made.held_out.positives + 1
    phiq.generate(made, tmp_path / "node")
    assert phiq.verify(tmp_path / "node").passed
    with pytest.raises(phiq.InputError, match="takes one side"):
        designed(tmp_path, 40 * SWEEP, SWEEP, levels=20, alarm_classes=["below 20", "20 or more"])


@pytest.mark.parametrize(("size", "line"), [(1e10, "STEP 100000000\n"), (1e-12, "PER_UNIT 100000000000000\n")])
def test_the_estimates_scale_is_a_whole_number_in_c(tmp_path, size, line):
    made = designed(tmp_path, 40 * SWEEP, size * SWEEP, **QUICK)
    assert f"MOTE_ESTIMATE_{line}" in (phiq.generate(made, tmp_path / "node").library / "mote.h").read_text()


def test_the_hint_for_a_reference_that_is_days_off_works(tmp_path):
    times = pd.date_range("2026-05-01", periods=200, freq="s")
    log = write_log(tmp_path / "log.csv", time=times.astype(str), x=np.rint(40 * SWEEP))
    reference = write_log(tmp_path / "ref.csv", time=(times + pd.Timedelta(days=30)).astype(str), y=SWEEP)
    with pytest.raises(phiq.InputError, match="@-720h"):
        phiq.design(log, target="y", reference=str(reference))
    assert phiq.design(log, target="y", reference=f"{reference}@-720h", **QUICK).held_out_estimates.rmse < 0.02
