"""Designing with hysteresis and hold."""

import numpy as np
import pytest
from occupancy_flips import TEST_DAYS, steadiness, with_hysteresis

import phiq
from phiq.api.spec_changes import set_up
from phiq.core import reference
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.rules import Argmax
from support import cli, design, log_of, needs_data, write_log


def noisy_events(rows=3000, length=100):
    positive = np.arange(rows) // length % 2 == 1
    return np.rint(500 + 30 * (np.random.default_rng(0).normal(size=rows) + 2.5 * positive)), positive


def decisions(made, readings):
    return reference.answer(made, np.array(readings, np.int64)[:, None]).decision


def flips(decided):
    return np.count_nonzero(np.diff(decided))


@pytest.mark.parametrize("bits", [1, 2])
@pytest.mark.parametrize("noisy", [False, True])
def test_a_reading_that_alternates_about_the_threshold_does_not_pass(noisy, bits):
    readings, positive = noisy_events()
    log = log_of(readings if noisy else 500 + 75 * positive, positive)
    debounced, steady = (design(log, tune=False, bits=bits, **o) for o in ({"debounce": "3/5"}, {"hysteresis": True}))
    edge = 400 + decisions(design(log, tune=False, bits=bits), range(400, 700)).argmax()
    for start in (400, 700):
        wavering = [start] * 20 + [edge - 1, edge] * 100
        assert flips(decisions(debounced, wavering)[20:]) > 150 and flips(decisions(steady, wavering)[20:]) <= 1


def test_held_out_figures_come_after_the_rule():
    log = log_of(*noisy_events())
    plain, steady, held = (
        design(log, True, tune=False, **o).made.held_out.error for o in ({}, {"hysteresis": True}, {"hold": 150})
    )
    assert steady < plain / 2 and held > 2 * plain


def test_the_margin_stops_short_of_losing_a_brief_event():
    readings, positive = noisy_events(6000, 500)
    brief = slice(200, 202)
    wide = design(log_of(readings, positive), tune=False, hysteresis=True)
    readings[brief], positive[brief] = 620, True
    narrow = design(log_of(readings, positive), tune=False, hysteresis=True)
    assert decisions(narrow, readings)[brief].any() and not decisions(wide, readings)[brief].any()


def test_a_hold_is_counted_at_the_logs_period(tmp_path):
    readings, positive = noisy_events(600)
    times = np.datetime64("2024-03-01T00:00:00") + 60 * np.arange(600)
    log = write_log(tmp_path / "log.csv", time=times, level=readings, state=positive * 1)
    ran = cli("design", log, "--label", "state", "--no-tune", "--hold", "4.5min", "-o", tmp_path / "design.json")
    made = phiq.load_design(tmp_path / "design.json")
    assert (made.rule.rise, made.rule.fall, made.rule.hold, made.setup.period_ms) == (
        0,
        0,
        5,
        60_000,
    ) and "5 samples" in ran.out
    assert np.diff(np.flatnonzero(np.diff(phiq.predict(made, log)["decision"]))).min() == 5
    for change, message in (({"period_ms": 1000}, "design again"), ({"debounce": "3/5"}, "cannot be combined")):
        with pytest.raises(phiq.InputError, match=message):
            set_up(made, load_spec(None, change))


@pytest.mark.parametrize("hold", [0, -1, "", "soon", "30d", "1e99"])
def test_a_hold_that_cannot_be_kept_is_refused(hold):
    with pytest.raises(phiq.InputError, match="hold is"):
        _ = load_spec(None, {"hold": hold}).samples_held


def test_a_hold_within_one_sample_is_noted(caplog):
    assert not design(log_of(*noisy_events(600)), tune=False, hold="200ms").remembers
    assert "hold changes nothing" in caplog.text


@pytest.fixture(scope="module")
def occupancy():
    made = with_hysteresis()
    return made, steadiness(made.replace(rule=Argmax())), steadiness(made)


@needs_data
def test_occupancy_loses_no_event_and_passes_hil(occupancy, tmp_path):
    made, (plain, caught_before), (steady, caught) = occupancy
    assert caught[caught_before].all() and steady["false_flips"] < plain["false_flips"]
    phiq.generate(made, tmp_path, board="uno")
    verdict = phiq.verify(tmp_path, data=TEST_DAYS[:1])
    assert verdict.passed and verdict.live_samples and verdict.log_rows


@needs_data
@pytest.mark.xfail(strict=True, reason="one threshold on Light scores a glint as it does an arrival")
def test_occupancy_has_half_the_false_flips(occupancy):
    _, (plain, _), (steady, _) = occupancy
    assert 2 * steady["false_flips"] <= plain["false_flips"]
