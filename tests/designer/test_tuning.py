"""What validation chooses, and whether the figures that it reports can be trusted."""

import numpy as np
import pytest
from scipy import stats

import phiq
from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.pipeline import design_log
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.tactics import Leeway
from phiq.designer.search.candidates import CONSTANT, Candidate
from phiq.designer.search.selection import Trial, choose
from support import KNOWN, cli, log_of, write_log


def tuned(log, assess=False, **options):
    return design_log(log, Spec(**options), assess=assess, jobs=None)


def error(design, log):
    return np.mean(reference.answer(design, log.codes(design)[0]).decision != log.positive)


def shifted(rows, shifts, seed=0, share=0.5):
    rng = np.random.default_rng(seed)
    positive = rng.random(rows) < share
    return log_of(rng.normal(size=(rows, len(shifts))) + np.outer(positive, shifts), positive)


def used(design):
    return [channel.name for channel in design.channels]


def test_useless_channels_are_left_out():
    assert used(tuned(shifted(1500, [0, 2, 0, 1.5]))) == ["ch1", "ch3"]


def test_screening_finds_a_reference_channel_that_says_nothing_alone():
    log = shifted(600, [2] + [0] * 39)
    log.readings[:, 0] += 1.5 * log.readings[:, 25]
    assert {"ch0", "ch25"} <= set(used(tuned(log, fusion="additive")))


def test_a_short_log_keeps_its_many_weak_channels():
    design = tuned(shifted(160, [0.35] * 40))
    assert len(design.channels) == 40
    assert error(design, shifted(20_000, [0.35] * 40, seed=1)) < 0.25  # the Bayes error is 0.134


@pytest.mark.parametrize(
    ("worse", "spread", "sensors", "size", "wins"),
    [
        (0.004, 0, 2, 30, True),
        (0.012, 0, 2, 30, False),
        (0.012, 0, 2, 15, True),
        (0.012, 0, 1, 30, True),
        (0.03, 0, 1, 30, False),
        (0.02, 0.2, 1, 30, True),
    ],
)
def test_a_smaller_design_wins_only_where_it_costs_next_to_nothing(worse, spread, sensors, size, wins):
    small, large = (Candidate("additive", step, 1) for step in (2, 6))
    trials = {
        CONSTANT: Trial([], np.full(3, 9), np.full(3, 9), np.zeros((1, 4)), 0),
        small: Trial(
            [], 1 + worse + np.array([-spread, 0, spread]), np.full(3, 2), np.array([[0, 0, 0, sensors]]), size
        ),
        large: Trial([], np.ones(3), np.ones(3), np.array([[0, 0, 0, 2]]), 60),
    }
    assert choose(trials, range(3), Leeway()) == (small if wins else large)


def test_a_channel_that_only_tells_the_time_is_left_out():
    log = shifted(2000, [3, 0])
    log.positive[:] = np.arange(2000) // 200 % 2
    log.readings[:, 0] = np.random.default_rng(1).normal(3 * log.positive)
    log.readings[:, 1] = np.arange(2000) * 0.01  # in the log it parts the classes perfectly
    assert used(tuned(log, bits=4)) == ["ch0"]


@pytest.mark.parametrize("fusion", ["auto", "pairs"])
def test_an_interaction_is_found(fusion):
    def draw(seed):
        x = np.random.default_rng(seed).normal(size=(1500, 3))
        return log_of(x, x[:, 0] * x[:, 2] > 0)

    assert error(tuned(draw(0), fusion=fusion), draw(1)) < 0.05


def test_one_bit_may_be_a_window():
    x = np.random.default_rng(0).normal(size=400)
    assert tuned(log_of(x, np.abs(x) > 1), bits=1).channels[0].symbols == (1, 0, 1)
    assert len(tuned(log_of(x, np.abs(x) > 1), bits=1, cells="interval").channels[0].symbols) == 2


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize("budget", [1, 3])
def test_total_bits_go_to_the_best_channels(budget, tune):
    design = tuned(shifted(1500, [0.1, 2, 0, 1.5]), total_bits=budget, tune=tune)
    assert sum(channel.bits for channel in design.channels) <= budget
    assert used(design) == ["ch1", "ch3"][:budget]


@pytest.mark.parametrize("options", [{"miss_cost": 4}, {"prior": 0.8}, {"false_alarm_cost": 0.25}])
def test_priors_and_costs_move_the_boundary_to_the_bayes_threshold(options):
    design = phiq.design(
        channel={"x": {"positive": stats.norm(1), "negative": stats.norm(-1)}}, bits=5, tune=False, **options
    )
    grid = np.linspace(-3, 3, 601)
    decision = reference.answer(design, design.channels[0].scale.codes(grid)[:, None]).decision
    assert grid[decision.argmax()] == pytest.approx(-np.log(4) / 2, abs=0.1)


def test_densities_in_a_spec_give_the_known_thresholds(tmp_path):
    (tmp_path / "phiq.toml").write_text(
        'loss = "logistic"\ntune = false\n[channel.x]\n'
        'positive = { distribution = "norm", loc = 1 }\nnegative = { distribution = "norm", loc = -1 }\n'
    )
    channel = phiq.design(spec=tmp_path / "phiq.toml").channels[0]
    assert [channel.scale.reading(t) for t in channel.thresholds] == pytest.approx([-0.86, 0, 0.86], abs=0.02)


@pytest.mark.parametrize("law", [{"distribution": "describe"}, {"distribution": "norm", "scale": -1}, {}, 3])
def test_a_bad_distribution_is_named(law):
    with pytest.raises(InputError, match=r"channel\.x\.positive"):
        phiq.design(channel={"x": {"positive": law, "negative": stats.norm()}})


def test_the_error_approaches_the_bayes_error_as_samples_and_levels_grow():
    fresh, bayes = shifted(400_000, [1.5, 1.5], seed=9), stats.norm.cdf(-1.5 / np.sqrt(2))
    excess = [error(tuned(shifted(n, [1.5, 1.5]), bits=b), fresh) - bayes for n, b in [(60, 1), (800, 2), (12_000, 4)]]
    assert excess[0] > excess[1] > excess[2] > -0.002
    assert excess[2] < 0.006


def test_the_reported_figures_hold_on_fresh_rows():
    design = tuned(shifted(800, [1.5, 1]), assess=True)
    true, made = error(design, shifted(200_000, [1.5, 1], seed=5)), design.made
    assert made.held_out.interval[0] < true < made.held_out.interval[1]
    assert true < made.bounds.hold_out < made.bounds.counting < 1
    assert 0 <= made.bounds.least_risk <= made.bounds.risk
    assert not made.held_out.drifts and not made.held_out.no_better_than_guessing


def test_one_channel_is_certified_next_to_the_optimum():
    bounds = tuned(shifted(2000, [2]), tune=False, loss="logistic").made.bounds
    assert 0.2 < bounds.least_risk <= bounds.risk < bounds.least_risk + 0.003


def test_noise_is_called_no_better_than_guessing(tmp_path):
    log = shifted(200, [0, 0, 0])
    path = write_log(tmp_path / "log.csv", **dict(zip("abc", log.readings.T, strict=True)), label=log.positive)
    assert "Verdict: useless" in cli("design", path, "-o", tmp_path / "d.json").out


def test_a_drifting_log_is_called_so():
    log = shifted(1000, [4])
    log.readings[800:] += 4
    assert tuned(log, assess=True).made.held_out.drifts


def test_thinning_keeps_a_rare_class_and_the_balance():
    positive = np.arange(100_000) % 500 == 0
    small, kept = Sample(np.zeros((100_000, 1), int), positive, np.ones(100_000)).thinned(2000, seed=0)
    assert (len(set(kept)), small.positive.sum()) == (2000, 200)
    assert np.average(small.positive, weights=small.weight) == pytest.approx(0.002)


@pytest.mark.parametrize("case", KNOWN["clopper_pearson"]["cases"])
def test_clopper_pearson(case):
    assert clopper_pearson(case["errors"], case["n"]) == pytest.approx(case["upper"], abs=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_interaction_of_three_channels_is_found(classes):
    def draw(seed):
        x = np.random.default_rng(seed).uniform(size=(1200, 4))
        above = x > 0.35
        # Class 1 is a parity of three comparisons, which no sum of tables over pairs can give.
        own = np.where(above[:, :3].sum(axis=1) % 2, 1, (classes - 1) * above[:, 3] * (classes > 2))
        return Log.of(list("abcd"), x, Labels.of("k", [[str(k)] for k in range(classes)]), own)

    def wrong(design, log):
        return np.mean(reference.answer(design, log.codes(design)[0]).decision != log.classes)

    design = tuned(draw(0))
    assert wrong(design, draw(1)) < 0.03 and max(len(table.channels) for table in design.fusion.tables) >= 3


def test_eight_classes_on_one_sensor_get_the_bits_that_they_need():
    classes = np.arange(800) % 8
    readings = np.random.default_rng(0).normal(100 * classes, 15)[:, None].round()
    design = tuned(Log.of(["x"], readings, Labels.of("k", [[str(k)] for k in range(8)]), classes))
    assert design.channels[0].bits <= 4 and design.made.training.error < 0.01
