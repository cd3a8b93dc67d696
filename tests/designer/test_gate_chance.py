"""How often the gate fails two equally good designs, and how often it catches a worse one."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from phiq.core.formats.spec_accept import Accept
from phiq.core.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.designer.gate.judging import judge, measure
from phiq.designer.gate.paired import SignFlips, Tally, level_for
from phiq.designer.gate.runs import Reading


def follower(name):
    """It decides whatever its one input says."""
    channel = Channel.raw(Input(name=name, scale=Scale(low=0, high=1)), [1], [0, 1])
    return Design(name=name, channels=[channel], fusion=Fusion(bias=[-1], tables=[Table(channels=[0], scores=[0, 2])]))


NEW, OLD = follower("new"), follower("old")


def gate_of(scenarios, **accept):
    """Each scenario is the truth, and the rows that the new design and the old one get wrong."""
    measured = []
    for k, (truth, *wrong) in enumerate(scenarios):
        log = Log.of(["new", "old"], np.column_stack([truth ^ each for each in wrong]) * 1.0, Labels(), truth)
        log = replace(log, paths=(f"{k}.csv",))
        measured.append(measure(str(k), [Reading(d, log, log.codes(d)[0]) for d in (NEW, OLD)], Accept(**accept)))
    return judge(NEW, OLD, measured, Accept(**accept))


def in_runs(rng, rows, share, length):
    """A mask that covers `share` of the rows, in runs whose mean length is `length`."""
    lengths = rng.geometric([share / (1 - share) / length, 1 / length], (int(3 * rows * share / length) + 20, 2))
    return np.repeat(np.resize([False, True], lengths.size), lengths.ravel())[:rows]


def trial(seed, length, worse=False, rows=4000, share=0.1):
    """Five scenarios, in which the designs err as often, but apart. If `worse`, one has twice the misses."""
    rng, scenarios = np.random.default_rng(seed), []
    for k in range(5):
        truth = in_runs(rng, rows, 0.4, 60)
        old, new = (in_runs(rng, rows, share, length) for _ in range(2))
        if worse and k == 2:
            new = np.where(truth, in_runs(rng, rows, 2 * share, length), new)
        scenarios.append((truth, new, old))
    return gate_of(scenarios)


@pytest.mark.parametrize("length", [1, 30])
def test_equally_good_designs_pass_19_times_in_20_however_alike_their_rows(length):
    assert sum(trial(seed, length).passed for seed in range(20)) >= 19


def test_twice_the_misses_in_one_scenario_of_five_fails_there():
    gates = [trial(seed, 1, worse=True) for seed in range(10)]
    assert all([each.passed for each in gate.scenarios] == [True, True, False, True, True] for gate in gates)
    assert not any(gate.passed for gate in gates)


def test_twice_the_misses_in_long_bursts_never_gets_a_clean_pass():
    gates = [trial(seed, 10, worse=True) for seed in range(10)]
    assert all(not gate.passed or any(each.undecided for each in gate.judged) for gate in gates)


def test_figures_that_luck_cannot_carry_past_their_tolerance_take_no_share_of_the_risk():
    test = SignFlips(Tally.each(np.arange(20) % 2), Tally.each(1 - np.arange(20) % 2))
    assert level_for([(test, 0)] * 10 + [(test, 2)] * 30) == level_for([(test, 0)] * 10) > level_for([(test, 0)] * 40)


def test_scenarios_in_which_the_designs_agree_do_not_hide_a_worse_one():
    rows = np.arange(2000)
    truth, none = rows >= 0, rows < 0
    assert not gate_of(
        [(truth, (rows % 100 == 0) & (rows < 700), none), *[(truth, none, none)] * 9], tolerance=0
    ).passed


def test_the_p_value_is_that_of_trying_every_sign():
    rng = np.random.default_rng(0)
    for _ in range(20):
        old, new = rng.integers(0, 4, (2, 9))
        totals = np.array(list(product((1, -1), repeat=9))) @ (new - old)
        test = SignFlips(Tally.each(new), Tally.each(old))
        assert test.chance(test.rise) == pytest.approx(np.mean(totals >= np.sum(new - old)))
        assert test.chance(4 / 9) == pytest.approx(np.mean(totals >= 4))


def test_one_burst_could_be_chance_but_as_many_errors_all_along_are_not():
    rows = np.arange(4000)
    truth, none = rows // 100 % 4 == 3, rows < 0
    burst, scattered = (gate_of([(truth, wrong, none)]) for wrong in ((rows > 400) & (rows <= 600), rows % 20 == 7))
    assert [gate.scenarios[0].figures[1].outcome for gate in (burst, scattered)] == ["within chance", "worse"]


def test_missing_the_whole_of_a_scenario_s_only_event_fails():
    truth = np.arange(1000) >= 700
    assert not gate_of([(truth, truth, truth & False)]).passed


def test_a_sure_but_small_rise_is_within_the_tolerance():
    rows = np.arange(8000)
    scenario = (rows < 0, (rows % 10 == 0) | (rows % 100 == 1), rows % 10 == 0)
    assert gate_of([scenario]).passed and not gate_of([scenario], tolerance=0.05).passed


def test_scenarios_that_are_too_short_to_fail_alone_fail_together():
    truth = np.ones(3, bool)
    gate = gate_of([(truth, truth, np.arange(3) > 0)] * 15)
    assert all(each.passed for each in gate.scenarios) and not gate.together.passed and not gate.passed
