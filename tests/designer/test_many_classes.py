"""Designs for more than two classes, against scikit-learn, brute force and logs whose truth is known."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression

from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.designer.problem.folds import assign_folds
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Model
from support import design, log_of

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])


def class_log(readings, classes):
    readings = np.asarray(readings, float).reshape(len(classes), -1)
    labels = Labels.of("state", [(f"s{k}",) for k in range(max(classes) + 1)])
    return Log.of([f"ch{c}" for c in range(readings.shape[1])], readings, labels, classes)


def corners(spread=20, classes=None):
    """Each class lies at a corner of a square with sides of 100. The third channel is noise."""
    classes = np.arange(800) // 20 % 4 if classes is None else classes
    return class_log(np.rint(np.random.default_rng(0).normal(300 + 100 * CORNERS[classes], spread)), classes)


def decisions(made, log):
    return reference.answer(made, log.codes(made)[0], 0, log.recordings).decision


def class_errors(made, log):
    return np.bincount(log.classes, decisions(made, log) != log.classes) / np.bincount(log.classes)


@pytest.mark.parametrize("count", [3, 6])
def test_the_scores_are_those_of_multinomial_logistic_regression(count):
    rng = np.random.default_rng(count)
    classes, weight = rng.integers(count, size=600), rng.uniform(0.2, 3, 600)
    codes = (rng.integers(0, 4, (600, 2)) + (rng.random((600, 1)) < 0.5) * classes[:, None]).clip(max=3)
    quantizers = dict.fromkeys((0, 1), ArrayQuantizer.of(np.arange(1, 4)))
    ours = Fit(Sample(codes, classes, weight), Model(quantizers)).newton(0, 1e-10).score(codes)
    one_hot = np.eye(4)[codes].reshape(600, -1)
    theirs = LogisticRegression(C=1e9, tol=1e-9, max_iter=1000).fit(one_hot, classes, weight).predict_proba(one_hot)
    assert softmax(ours, axis=1) == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_one_channel_is_as_good_as_brute_force(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 12, (11, 3 + seed)) ** 2
    codes, classes = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))

    def risk(cuts):
        cells = np.add.reduceat(counts, [0, *cuts])
        return cells.sum(axis=1) @ entropy(cells, axis=1)

    made = design(class_log(codes, classes), tune=False, loss="logistic")
    assert risk(made.channels[0].cuts) == pytest.approx(min(map(risk, combinations(range(1, 11), 3))))


def test_it_finds_the_square_and_drops_the_noise():
    made = design(corners(), assess=True)
    assert [c.name for c in made.channels] == ["ch0", "ch1"]
    assert all(min(abs(cut - 350) for cut in c.cuts) <= 8 for c in made.channels)
    assert max(abs(score) for table in made.fusion.tables for score in table.scores) <= 127
    held = made.made.held_out
    assert made.made.verdict == "ready" and held.balanced_error < 0.03  # the Bayes error is 1.2%
    assert np.sum(held.confusion, axis=1).tolist() == [200] * 4
    assert held.error == pytest.approx(1 - np.trace(held.confusion) / 800)


def test_labels_that_mean_nothing_give_a_useless_design():
    log = corners()
    made = design(class_log(log.readings, np.random.default_rng(0).permutation(log.classes)), assess=True, bits=1).made
    assert made.verdict == "useless" and made.held_out.balanced_error > 0.7


def test_a_class_that_is_mostly_missed_is_named():
    log = corners()
    made = design(
        class_log(log.readings, np.where(np.arange(800) % 50 == 7, 4, log.classes)), assess=True, tune=False
    ).made
    assert made.verdict == "doubtful" and "state = s4" in made.reasons[0].why and "--balanced" in made.reasons[0].advice


def test_thirty_two_classes():
    classes = np.arange(960) % 32
    readings = np.random.default_rng(0).normal(100 * np.c_[classes % 8, classes // 8], 8).round()
    log = class_log(readings, classes)
    assert not class_errors(design(log, bits=3), log).any()


@pytest.mark.parametrize("options", [{"balanced": True}, {"class_costs": "S3=20"}])
def test_a_rare_class_can_be_made_to_count(options):
    log = corners(55, np.where(np.arange(1500) % 40 == 0, 3, np.arange(1500) % 3))
    assert class_errors(design(log, **options), log)[3] < 0.4 < 0.7 < class_errors(design(log), log)[3]


def test_class_costs_are_the_two_costs_when_there_are_two_classes():
    log = corners(55)
    log = log_of(log.readings, log.classes % 2)
    by_class = design(log, tune=False, class_costs={1: 8}).hash
    assert by_class == design(log, tune=False, miss_cost=8).hash != design(log, tune=False).hash


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize(("options", "bits"), [({"bits": 1}, 3), ({"total_bits": 2}, 2), ({"total_bits": 3}, 3)])
def test_bit_budgets(options, bits, tune):
    made = design(log := corners(), tune=tune, **options)
    assert sum(c.bits for c in made.channels) <= bits and class_errors(made, log).max() < 0.05


def test_with_a_reading_missing_the_other_channel_still_tells_its_half():
    log = corners()
    log.readings[::7, 0] = np.nan
    made = design(log, tune=False, missing=True)
    decided = decisions(made, log)
    assert np.mean(decided[::7] // 2 == log.classes[::7] // 2) > 0.95 and np.mean(decided == log.classes) > 0.9


def test_debouncing_is_in_the_held_out_figures():
    log = corners(45, np.arange(1600) // 100 % 4)
    plain, smooth = (design(log, assess=True, tune=False, **more).made for more in ({}, {"debounce": "3/5"}))
    assert smooth.held_out.error < 0.6 * plain.held_out.error


def test_noise_keeps_thresholds_apart():
    assert all(np.all(np.diff(c.cuts) >= 40) for c in design(corners(), tune=False, noise=40).channels)


@pytest.mark.parametrize("alarming", [(1, 2, 3), (3,), (0, 2)])
def test_the_cap_is_on_rows_that_should_not_alarm_and_do(alarming):
    log, names = corners(55, np.arange(3200) % 4), [f"s{k}" for k in alarming]
    made = design(log, assess=True, tune=False, bits=3, max_false_alarm=0.05, alarm_classes=names)
    due, raised = np.isin(log.classes, alarming), np.isin(decisions(made, log), alarming)
    training, held = made.made.capped_rates
    assert 0.01 < raised[~due].mean() == pytest.approx(training.false_alarm) and raised[due].mean() > 0.3
    assert max(training.false_alarm, held.false_alarm) <= 0.05 and "over the cap" not in str(made.made.reasons)


@pytest.mark.parametrize(("costs", "fault"), [("s9=2", "the classes are s0, s1"), ("s1", "write it like")])
def test_bad_costs_are_refused(costs, fault):
    with pytest.raises(ValueError if "=" not in costs else InputError, match=fault):
        design(corners(), class_costs=costs)


def test_folds_and_thinning_keep_every_class():
    classes = np.repeat(np.arange(32), [3] * 16 + [500] * 16)
    thinned = Sample(classes[:, None], classes, np.ones(len(classes))).thinned(1000, 0)[0]
    assert len(thinned) == 1000 and np.bincount(thinned.classes).min() == 3
    assert np.bincount(thinned.classes, thinned.weight) / 1000 == pytest.approx(np.bincount(classes) / len(classes))
    files = np.arange(1200) // 100
    folds = assign_folds(files % 4, files)
    assert folds.how == "whole files" and np.bincount(folds.of_row * 4 + files % 4).tolist() == [100] * 12
