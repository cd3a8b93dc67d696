"""Events and confusion, against counts made by hand and by scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Argmax, Debounce
from phiq.core.reference import scoring
from support import wired_design


def digits(text):
    return np.array([-1 if each == "-" else int(each) for each in text])


def labelled(classes, recordings=None, **more):
    classes = digits(classes)
    log = Log.of(["heat", "smoke"], np.zeros((len(classes), 2)), Labels(), classes, recordings and digits(recordings))
    return replace(log, **more)


def test_events_are_counted_as_by_hand():
    log = labelled("0011110000111000110011", period_ms=60_000)
    decided = digits("0000101010000001111001")
    assert dict(scoring.count_events(decided, log)) == {
        "total": 4,
        "caught": 3,
        "false_alarms": 2,
        "false_alarms_per_day": pytest.approx(2 / 11 * 1440, rel=1e-5),
        "delay_samples": 1,
        "delay_seconds": 60,
        "worst_delay_samples": 2,
        "worst_delay_seconds": 120,
        "flips": 9,
        "label_flips": 7,
    }


def test_nothing_runs_on_into_the_next_recording():
    events = scoring.count_events(digits("01110011"), labelled("01111100", "00001122"))
    assert (events.total, events.caught, events.false_alarms, events.flips, events.label_flips) == (2, 1, 1, 1, 1)
    assert events.false_alarms_per_day is None and events.delay_seconds is None


def test_another_class_does_not_catch_an_event():
    events = scoring.count_events(digits("02200220"), labelled("01102220"))
    assert (events.total, events.caught, events.false_alarms) == (2, 1, 1)


def test_events_come_after_the_rule_and_their_delay_is_by_the_clock():
    log = labelled("0011-110000", times=10.0 * np.arange(11), period_ms=10_000)
    codes = 900 * np.tile(digits("00111110010")[:, None], 2)
    plain, debounced = (
        scoring.evaluate(wired_design(rule=rule), log, codes).events
        for rule in (Argmax(), Debounce(needed=4, window=4))
    )
    assert (plain.total, plain.delay_seconds, plain.false_alarms) == (1, 0, 1)
    assert (debounced.total, debounced.delay_seconds, debounced.false_alarms) == (1, 30, 0)


def test_confusion_and_balanced_error_agree_with_scikit_learn():
    classes, decided = np.random.default_rng(0).choice(4, (2, 500), p=[0.7, 0.1, 0.1, 0.1])
    result = scoring.evaluation(np.eye(4)[decided], classes, None)
    assert result.error == pytest.approx(np.mean(classes != decided))
    assert np.array_equal(result.confusion, metrics.confusion_matrix(classes, decided))
    assert result.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(classes, decided), 1e-5)


def test_a_log_of_one_class_has_no_balanced_error():
    result = scoring.evaluation(np.eye(2), digits("00"), None)
    assert (result.balanced_error, result.class_errors) == (None, (0.5, None))
