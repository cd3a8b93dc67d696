"""The rule of hysteresis and hold, against one that takes a sample at a time."""

import numpy as np
import pytest

from phiq.core import reference
from phiq.core.model.rules import Hysteresis


def one_at_a_time(scores, margins, hold):
    decision, against, age, found = 0, 0, hold, []
    for score in scores:
        against = 0 if (score > 0) == decision else against + (score if score > 0 else 1 - score)
        if against > margins[decision] and age >= hold:
            decision, against, age = 1 - decision, 0, 0
        age += 1
        found.append(decision)
    return found


@pytest.mark.parametrize("hold", [1, 2, 7])
@pytest.mark.parametrize("margins", [(0, 0), (1, 1), (0, 4), (11, 6)])
def test_it_decides_alike_however_the_samples_are_split(margins, hold):
    rng, rule = np.random.default_rng(0), Hysteresis(rise=margins[0], fall=margins[1], hold=hold)
    scores = rng.integers(-4, 6, (2000, 1))
    expected, memory, found = one_at_a_time(scores[:, 0], margins, hold), None, []
    for piece in np.split(scores, np.sort(rng.integers(0, 2000, 700))):
        decisions, memory = rule.run(piece, memory)
        found += decisions.tolist()
    assert rule.run(scores)[0].tolist() == found == expected and 0 < sum(expected) < 2000


def test_without_a_rise_no_alarm_is_late_or_lost():
    scores = np.random.default_rng(0).integers(-9, 4, (2000, 1))
    assert Hysteresis(fall=30).run(scores)[0][scores[:, 0] > 0].all()


def test_no_memory_crosses_recordings():
    scores, recordings = np.array([[9], [-9], [-9], [3], [3], [3]]), np.array([0, 0, 1, 1, 2, 2])
    assert reference.decisions(Hysteresis(rise=5, hold=9), scores, recordings).tolist() == [1, 1, 0, 0, 0, 1]


@pytest.mark.parametrize("hold", [1, 4])
def test_with_many_classes_a_run_counts_the_points_that_its_winner_could_lose(hold):
    rng, rule = np.random.default_rng(0), Hysteresis(rise=4, fall=2, hold=hold)
    scores = rng.integers(-4, 4, (700, 3)).repeat(rng.integers(1, 4, 700), axis=0)
    decision, last, run, age, expected = 0, 0, 0, hold, []
    for row in np.pad(scores, ((0, 0), (1, 0))):
        vote = row.argmax()
        lead = next(lost for lost in range(99) if (row - lost * (np.arange(4) == vote)).argmax() != vote)
        run, last = lead + (run if vote == last else 0), vote
        if vote != decision and run > (rule.rise if vote else rule.fall) and age >= hold:
            decision, age = vote, 0
        age += 1
        expected.append(decision)
    memory, found = None, []
    for piece in np.split(scores, np.sort(rng.integers(0, len(scores), 200))):
        decisions, memory = rule.run(piece, memory)
        found += decisions.tolist()
    assert rule.run(scores)[0].tolist() == found == expected and len(set(expected)) == 4
