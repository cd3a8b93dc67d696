"""Each pair of options is refused with its reason, or honoured through to a passing HIL on the host.

Windows, triggers, anomalies and many classes count as options.
"""

import random
from functools import cache
from itertools import combinations

import numpy as np
import pytest

import phiq
from phiq.core import reference
from phiq.core.formats import combinations as table
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.reference import scoring
from phiq.core.reference.windowing import per_decision
from support import design

NODES = {"a": {"channels": "ch0"}, "b": {"channels": "ch1"}}
SUMMARIES = {name: node | {"send_bits": 2} for name, node in NODES.items()}
CAP = {"max_false_alarm": 0.2}
ROWS, WINDOW, NOISE = 720, 8, 25


def readings_for(names, classes, rng):
    """Pairs and free cells are only used where they pay, so they get a log in which they do."""
    if not {"free", "pairs"} & names:
        return 500 + 30 * (rng.normal(size=(ROWS, 2)) + np.array([[0, 0], [2, 1.5], [-1, 3]])[classes])
    # An event is mostly one of two channels being on, not both. The first is on in every other of its bands.
    chances = np.array([[0.78, 0.02, 0.02, 0.18], [0.03, 0.48, 0.48, 0.01], [0.03, 0.02, 0.94, 0.01]])[classes]
    state = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    band = 2 * rng.integers(3 if "free" in names else 1, size=ROWS) + state % 2
    return 200 + 240 * np.c_[band, state // 2] + 10 * rng.normal(size=(ROWS, 2))


def log_for(names):
    rng, count = np.random.default_rng(0), 1 if "anomaly" in names else 3 if "classes" in names else 2
    classes = np.array([0, 1, 0, count - 1])[np.arange(ROWS) // 30 % 4] % count
    readings = readings_for(names, classes, rng)
    if {"anomaly", "contamination"} <= names:
        readings[::40] = [900, 100]
    if "trigger" in names:  # each reading becomes a burst, between stretches of rest
        burst = np.tile((np.arange(16) - 9) // 6 == 0, ROWS)
        readings, classes = (2000 + readings.repeat(16, axis=0)) * burst[:, None], classes.repeat(16) * burst
    elif "window" in names:
        readings, classes = readings.repeat(WINDOW, axis=0), classes.repeat(WINDOW)
    labels = Labels.of("state", [("idle",), ("leak",), ("fire",)][: max(count, 2)])
    return Log.of(("ch0", "ch1"), np.rint(readings + rng.normal(size=readings.shape)), labels, classes)


def leaning(made, log):
    """Return the share of the samples that vote for an alarm, and then their mean score to break a tie."""
    decided, _, values = per_decision(made, log, log.codes(made)[0])
    scores = reference.answer(decided, values).scores
    return np.mean(scores.max(axis=1) > 0), scores.mean() / made.made.score_unit


def sensed(made):
    return made.unsummarised.channels


def sends(made):
    return [each.send_rate for each in made.made.silence]


def cap(made):
    return made.made.cap or made.made.anomaly


def under_cap(made):
    return cap(made).max_false_alarm == 0.2 and made.made.training.false_alarm <= 0.2


# Each option's settings, with those that it needs, and what must then hold.
OPTIONS = {
    "window": ({"window": WINDOW, "rate": 80}, lambda d: d.window.length == WINDOW),
    "trigger": ({"window": WINDOW, "rate": 80, "trigger": True}, lambda d: d.window.trigger),
    "anomaly": ({"anomaly": True}, lambda d: d.finds_anomalies),
    "classes": ({}, lambda d: d.fusion.classes == 3),
    "bits": ({"bits": 1}, lambda d: all(c.bits <= 1 for c in sensed(d))),
    "own_bits": ({"channel": {"ch1": {"bits": 1}}}, lambda d: all(c.bits <= 1 for c in sensed(d) if "ch1" in c.name)),
    "total_bits": ({"total_bits": 4}, lambda d: sum(c.bits for c in d.channels) <= 4),
    "table": ({"fusion": "table"}, lambda d: [len(t.channels) for t in d.fusion.tables] == [len(d.channels)]),
    "additive": ({"fusion": "additive"}, lambda d: all(len(t.channels) == 1 for t in d.fusion.tables)),
    "pairs": ({"fusion": "pairs"}, lambda d: max(len(t.channels) for t in d.fusion.tables) == 2),
    "interval": ({"cells": "interval"}, lambda d: all(c.dither or len(c.symbols) == c.levels for c in d.channels)),
    "free": ({"cells": "free"}, lambda d: any(len(c.symbols) > c.levels for c in sensed(d))),
    "prior": ({"prior": 0.7}, None),
    "costs": ({"miss_cost": 4, "false_alarm_cost": 2}, None),
    "hinge": ({"loss": "hinge"}, lambda d: d.made.loss == "hinge"),
    "kl": ({"loss": "kl"}, lambda d: d.made.loss == "kl"),
    "tune": ({"tune": True}, lambda d: d.made.candidates > 1),
    "ridge": ({"ridge": 7}, lambda d: d.made.ridge == 7),
    "cap": (CAP, under_cap),
    "confidence": (CAP | {"confidence": 0.8}, lambda d: under_cap(d) and cap(d).confidence == 0.8),
    "randomise": (CAP | {"randomise": True}, under_cap),  # test_options.py has a log on which a dither pays
    "contamination": ({"contamination": 0.05}, None),
    "noise": ({"noise": NOISE}, None),
    "debounce": ({"debounce": "2/4"}, lambda d: (d.rule.needed, d.rule.window) == (2, 4)),
    "hysteresis": ({"hysteresis": True}, lambda d: d.rule.fall > 0),
    "hold": ({"hold": 12}, lambda d: d.rule.hold == (2 if d.window else 4)),
    "cusum": ({"false_alarm_every": 400}, lambda d: d.rule.name == "cusum" and d.made.cusum.if_independent >= 400),
    "missing": ({"missing": True}, lambda d: all(c.scale.missing for c in d.channels)),
    "packet_loss": ({"packet_loss": 0.1}, lambda d: d.made.packet_loss == 0.1 and d.channels[0].scale.missing),
    "nodes": ({"nodes": NODES}, lambda d: [node.name for node in d.network.nodes] == ["a", "b"]),
    "max_send": ({"nodes": NODES, "max_send": 0.6}, lambda d: len(sends(d)) == 2 and max(sends(d)) <= 0.65),
    "batch": ({"nodes": NODES, "batch": 3}, lambda d: d.network.batch == 3),
    "send_bits": ({"nodes": SUMMARIES}, lambda d: len(d.summaries) == 2 and max(c.bits for c in d.channels) <= 2),
}
COMPARED = {"prior", "costs", "contamination", "noise", "hinge", "kl", "ridge"}
"""A record of these would not show that they acted, so the design must differ from the one made without them."""
ALTERNATIVES = [
    *map(set, combinations(("table", "additive", "pairs"), 2)),
    {"interval", "free"},
    {"hinge", "kl"},
    {"anomaly", "classes"},
]


def settings(names):
    chosen = {"tune": False, "bits": 2}
    for name in sorted(names):
        chosen |= OPTIONS[name][0]
    if "window" in chosen and {"free", "pairs"} & names:  # other features would make up for the lack of them
        chosen["features"] = "ch0: mean, ch1: mean"
    if "hold" in names and "window" not in chosen:  # a longer hold would break the cap by itself, on runs of 30 rows
        chosen["hold"] = 4
    return chosen


@cache
def outcome(names):
    """Return what the table of combinations does with the options: "refused", "noted" or "honoured"."""
    try:
        used = Spec(**settings(names)).in_use | ({table.MANY_CLASSES} if "classes" in names else set())
    except ValueError:
        return "refused"
    return "refused" if table.refusal(used) else "noted" if any(table.overruled(used)) else "honoured"


def pairs(wanted):
    every = (frozenset(pair) for pair in combinations(OPTIONS, 2) if set(pair) not in ALTERNATIVES)
    return [pair for pair in every if outcome(pair) == wanted]


def covering_array():
    """Return sets of at most 7 options, among which every honoured pair occurs."""
    rng, left, found = random.Random(0), pairs("honoured"), []
    allowed = set(left)
    while left:
        chosen = left[0]
        for _ in range(5):
            names = rng.sample(list(OPTIONS), len(OPTIONS))
            fitting = [n for n in names if all(frozenset((n, other)) in allowed for other in chosen)]
            chosen = max((chosen | {n} for n in fitting), key=lambda s: sum(p <= s for p in left), default=chosen)
        left = [pair for pair in left if not pair <= chosen]
        found.append(chosen)
    return found


def joined(names):
    return "+".join(sorted(names))


@pytest.mark.parametrize("names", covering_array(), ids=joined)
def test_honoured_pairs_act_and_pass_hil(names, tmp_path):
    log, chosen = log_for(names), settings(names)
    if {"anomaly", "interval"} <= names and {"bits", "own_bits"} & names:  # two symbols cannot be low, normal and high
        with pytest.raises(phiq.InputError, match="needs 2 bits"):
            design(log, **chosen)
        return
    made = design(log, **chosen)
    assert [name for name in sorted(names) if OPTIONS[name][1] and not OPTIONS[name][1](made)] == []
    assert made.made.only_answer is None
    for name in sorted(COMPARED & names):
        without = design(log, **{key: value for key, value in chosen.items() if key not in OPTIONS[name][0]})
        assert made.hash != without.hash, name
        assert name not in ("prior", "costs") or leaning(made, log) > leaning(without, log)
    if not ("packet_loss" in names or made.finds_anomalies):
        assert made.made.training.errors == scoring.evaluate(made, log, log.codes(made)[0]).errors
    phiq.generate(made, tmp_path, board="host", force=True)
    assert phiq.verify(tmp_path).passed


@pytest.mark.parametrize("names", pairs("refused"), ids=joined)
def test_refused_pairs_get_their_reason(names):
    with pytest.raises((phiq.InputError, ValueError), match=r"cannot be combined with .*, because"):
        design(log_for(names), **settings(names))


@pytest.mark.parametrize("names", pairs("noted"), ids=joined)
def test_an_option_that_gives_way_is_noted(names, caplog):
    made = design(log_for(names), **settings(names))
    assert "takes precedence over" in caplog.text
    assert all(OPTIONS[name][1](made) for name in names - {"prior", "costs", "free"})


def test_few_pairs_are_refused_and_each_is_listed_once():
    rules = (each for each in table.COMBINATIONS if each.relation == "excludes")
    refused = [frozenset((each.option, other)) for each in rules for other in each.others]
    assert len(set(refused)) == len(refused)
    # An estimate has no use for the options of classes, and a node that adapts has none for several others.
    assert sum(not pair & {"target", "zero", "learn", "track"} for pair in refused) <= 36
