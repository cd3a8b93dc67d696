"""What single options do, and what a later spec may change. test_pairs.py combines them."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest

import phiq
from phiq.api.spec_changes import set_up
from phiq.core import reference
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.rates import Rates
from phiq.core.reference.windowing import per_decision
from phiq.designer.steps.preparation import make_problem
from support import counted_log, design, log_of

CAP = {"max_false_alarm": 0.2}


def events(rows=800, shifts=(2, 1.5)):
    rng, positive = np.random.default_rng(0), np.arange(rows) // 40 % 2 == 1
    return log_of(np.rint(500 + 30 * (rng.normal(size=(rows, 2)) + np.outer(positive, shifts))), positive)


def rates(made, log):
    decided, _, values = per_decision(made, log, log.codes(made)[0])
    alarms = reference.alarms(decided, values, log.recordings)
    return Rates.of(alarms[log.counted], log.positive[log.counted])


@pytest.mark.parametrize("option", [{"confidence": 0.9}, {"randomise": True}, {"batch": 2}])
def test_an_option_is_refused_without_the_one_it_needs(option):
    with pytest.raises(phiq.InputError, match=r"needs .*, because"):
        load_spec(None, option)


def test_balanced_puts_the_threshold_midway_however_rare_the_events():
    rng, positive = np.random.default_rng(0), np.arange(6000) % 200 < 6
    log = log_of(np.rint(500 + 30 * (rng.normal(size=(6000, 1)) + 1.5 * positive[:, None])), positive)
    plain, balanced = (rates(design(log, tune=False, bits=3, balanced=b), log) for b in (False, True))
    assert plain.miss > 0.7
    assert (balanced.miss + balanced.false_alarm) / 2 == pytest.approx(0.227, abs=0.03)  # Φ(-0.75)


def test_balanced_combines_as_a_prior_does(caplog):
    with pytest.raises(phiq.InputError, match="balanced cannot be combined with prior, because"):
        load_spec(None, {"balanced": True, "prior": 0.1})
    design(events(), tune=False, balanced=True, **CAP)
    assert "max_false_alarm takes precedence over balanced" in caplog.text


def test_spreading_factor_without_nodes_is_refused():
    with pytest.raises(phiq.InputError, match="spreading_factor needs nodes"):
        load_spec(None, {"spreading_factor": 9})


def test_held_out_figures_come_after_the_rule():
    single, debounced = (design(events(), True, tune=False, debounce=d).made.held_out for d in (None, "1/8"))
    assert debounced.false_alarm > 3 * single.false_alarm and debounced.miss < single.miss / 3


def test_randomise_uses_the_cap_in_full_with_missing_readings():
    made = design(counted_log([300, 300, 400], [700, 250, 50]), max_false_alarm=0.1, randomise=True, missing=True)
    assert made.randomised and made.made.training.false_alarm == pytest.approx(0.1, abs=1e-4)


def test_generate_keeps_the_rate_of_false_alarms_that_was_promised():
    patient, capped = (design(events(), tune=False, **each) for each in ({"false_alarm_every": "1h"}, CAP))
    for made, change in ((patient, {"period_ms": 10}), (capped, {"debounce": "1/5"})):
        with pytest.raises(phiq.InputError, match="design again"):
            set_up(made, load_spec(None, change))


def test_generate_may_change_the_period_of_a_cusum_asked_for_in_samples(tmp_path):
    phiq.save_design(design(events(), tune=False, false_alarm_every=3600), tmp_path / "design.json")
    made = phiq.load_design(tmp_path / "design.json")
    assert set_up(made, load_spec(None, {"period_ms": 10})).setup.period_ms == 10
    with pytest.raises(phiq.InputError, match="design again"):
        set_up(made, load_spec(None, {"period_ms": 10, "false_alarm_every": "1h"}))


@pytest.mark.parametrize(("old", "stricter"), [(None, ["3/5"]), ("2/4", ["3/4", "2/3", "3/5"])])
def test_generate_may_debounce_a_capped_design_more_strictly(old, stricter):
    made = design(log := events(), tune=False, debounce=old, max_false_alarm=0.1)
    for new in stricter:
        assert rates(set_up(made, load_spec(None, {"debounce": new})), log).false_alarm < made.made.training.false_alarm


def test_a_node_may_list_an_unusable_column_but_not_an_unknown_one():
    log = replace(events(), unusable=("time",), notes=("left out column time: it is the time",))
    assert design(log, tune=False, nodes={"a": {"channels": "ch0,time"}}).network
    with pytest.raises(phiq.InputError, match="no channel 't'"):
        design(log, nodes={"a": {"channels": "ch0,t"}})


def test_a_failed_solver_is_noted(monkeypatch, caplog):
    def fail(*_, **__):
        raise cvxpy.SolverError

    monkeypatch.setattr(cvxpy.Problem, "solve", fail)
    assert design(events(), True, tune=False).made.held_out.error < 0.2
    assert caplog.text.count("cvxpy's solver failed") == 1


def test_a_cap_with_a_confidence_is_tested_on_whole_subjects():
    log = replace(events(2400), subjects=(subjects := np.arange(2400) // 240), recordings=subjects)
    problem = make_problem(log, Spec(confidence=0.9, **CAP), folded=True)
    fitted, tested = (set(subjects[each.place].tolist()) for each in (problem.sample, problem.holdout))
    assert (fitted, tested, problem.folds.how) == ({*range(6)}, {*range(6, 10)}, "subjects")
    assert design(log, True, tune=False, confidence=0.9, **CAP).made.held_out.false_alarm <= 0.2


def test_a_rate_and_a_period_must_agree():
    assert load_spec(None, {"window": 8, "rate": 100, "period_ms": 10}).sample_ms == 10
    with pytest.raises(phiq.InputError, match="rate is 100 Hz, but period_ms is 20"):
        load_spec(None, {"window": 8, "rate": 100, "period_ms": 20})


def test_a_window_has_a_cusum_in_time_and_does_without_a_dear_input():
    costly = {"ch0": {"cost": 60}}
    made = design(events(3200), window=8, rate=100, tune=False, false_alarm_every="1min", channel=costly)
    assert made.made.cusum.false_alarm_every == 6000 <= made.made.cusum.if_independent
    assert [each.name for each in made.inputs] == ["ch1"] and not made.made.sensors[0].kept
