"""Each pair of design options is refused with its reason, or honoured through to a passing HIL on the host."""

import random
from dataclasses import replace
from itertools import combinations

import cvxpy
import numpy as np
import pytest

import phiq
from phiq.api.spec_changes import set_up
from phiq.core import reference
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.rates import Rates
from phiq.core.reference.windowing import per_decision
from support import counted_log, design, log_of

NODES = {"a": {"channels": "ch0"}, "b": {"channels": "ch1"}}
SUMMARIES = {name: node | {"send_bits": 2} for name, node in NODES.items()}
CAP = {"max_false_alarm": 0.2}


def events(rows=800, shifts=(2, 1.5)):
    rng, positive = np.random.default_rng(0), np.arange(rows) // 40 % 2 == 1
    return log_of(np.rint(500 + 30 * (rng.normal(size=(rows, 2)) + np.outer(positive, shifts))), positive)


def interacting_events(bands):
    """An event is mostly one of two channels being on, not both. The first is on in every other of its `bands`."""
    rng, positive = np.random.default_rng(0), np.arange(800) // 40 % 2 == 1
    state = np.where(positive, *(rng.choice(4, 800, p=p) for p in ([0.03, 0.48, 0.48, 0.01], [0.78, 0.02, 0.02, 0.18])))
    band = 2 * rng.integers(bands // 2, size=800) + state % 2
    return log_of(np.rint(200 + 120 * np.c_[band, state // 2] + 10 * rng.normal(size=(800, 2))), positive)


def log_for(names):
    """Pairs and free cells are only used where they pay."""
    return interacting_events(6 if "free" in names else 2) if {"free", "pairs"} & set(names) else events()


def mean_score(made, log):
    decided, _, values = per_decision(made, log, log.codes(made)[0])
    return reference.answer(decided, values).score.mean() / made.made.score_unit


def sensed(made):
    return made.unsummarised.channels


def rates(made, log):
    decided, _, values = per_decision(made, log, log.codes(made)[0])
    alarms = reference.alarms(decided, values, log.recordings)
    return Rates.of(alarms[log.counted], log.positive[log.counted])


def sends(made):
    return [each.send_rate for each in made.made.silence]


# Each option's settings, with those that it needs, and what shows that it was honoured.
OPTIONS = {
    "bits": ({"bits": 1}, lambda d: all(c.bits <= 1 for c in sensed(d))),
    "total_bits": ({"total_bits": 3}, lambda d: sum(c.bits for c in d.channels) <= 3),
    "table": ({"fusion": "table"}, lambda d: [len(t.channels) for t in d.fusion.tables] == [len(d.channels)]),
    "additive": ({"fusion": "additive"}, lambda d: all(len(t.channels) == 1 for t in d.fusion.tables)),
    "interval": ({"cells": "interval"}, lambda d: all(c.dither or len(c.symbols) == c.levels for c in d.channels)),
    "pairs": ({"fusion": "pairs"}, lambda d: any(len(t.channels) == 2 for t in d.fusion.tables)),
    "free": ({"cells": "free"}, lambda d: len(sensed(d)[0].symbols) > max(sensed(d)[0].levels, 4)),
    # These two are shown by comparing with the design that lacks them.
    "prior": ({"prior": 0.8}, None),
    "costs": ({"miss_cost": 8, "false_alarm_cost": 2}, None),
    "hinge": ({"loss": "hinge"}, lambda d: d.made.loss == "hinge"),
    "kl": ({"loss": "kl"}, lambda d: d.made.loss == "kl"),
    "tune": ({"tune": True}, lambda d: d.made.candidates > 1),
    "ridge": ({"ridge": 3}, lambda d: d.made.ridge == 3),
    "cap": (CAP, lambda d: 0 < d.made.training.false_alarm <= 0.2),
    "confidence": (CAP | {"confidence": 0.9}, lambda d: d.made.cap.confidence == 0.9),
    # A dither is only used where it pays, so a test below has a log on which it does.
    "randomise": (CAP | {"randomise": True}, lambda d: d.made.training.false_alarm <= 0.2),
    "contamination": ({"contamination": 0.05}, lambda d: d.made.contamination == 0.05),
    "noise": ({"noise": 20}, lambda d: all(np.all(np.diff(c.cuts) >= 20) for c in sensed(d))),
    "debounce": ({"debounce": "2/4"}, lambda d: (d.rule.needed, d.rule.window) == (2, 4)),
    "hysteresis": ({"hysteresis": True}, lambda d: d.rule.fall > 0),
    "hold": ({"hold": 6}, lambda d: d.rule.hold == 6),
    "cusum": ({"false_alarm_every": 200}, lambda d: d.rule.name == "cusum" and d.made.cusum.if_independent >= 200),
    "missing": ({"missing": True}, lambda d: all(c.scale.missing for c in d.channels)),
    "packet_loss": ({"packet_loss": 0.1}, lambda d: d.made.packet_loss == 0.1 and d.channels[0].scale.missing),
    "nodes": ({"nodes": NODES}, lambda d: [node.name for node in d.network.nodes] == ["a", "b"]),
    "max_send": ({"nodes": NODES, "max_send": 0.4}, lambda d: len(sends(d)) == 2 and 0 < max(sends(d)) <= 0.43),
    "batch": ({"nodes": NODES, "batch": 3}, lambda d: d.network.batch == 3),
    "send_bits": ({"nodes": SUMMARIES}, lambda d: len(d.summaries) == 2 and max(c.bits for c in d.channels) <= 2),
    "period": ({"period_ms": 250}, lambda d: d.setup.period_ms == 250),
}
ALTERNATIVES = [*map(set, combinations(("table", "additive", "pairs"), 2)), {"interval", "free"}, {"hinge", "kl"}]
NOTED = [
    *((own, cap) for own in ("prior", "costs") for cap in ("cap", "confidence", "randomise")),
    ("free", "table"),
    ("free", "max_send"),
]
"""The first gives way to the second."""
# On these logs the search finds no design that uses all three, so the result shows nothing.
# The hinge's scores take few values, and it answers with a constant; noise hides six bands that only matter in a pair.
UNSHOWN = [
    *({"hinge", own, other} for own in ("pairs", "free") for other in ("prior", "costs")),
    *(
        {"hinge", own, other}
        for own in ("max_send", "contamination", "send_bits")
        for other in ("cap", "confidence", "randomise")
    ),
    {"pairs", "free", "noise"},
]
REFUSED = [
    {"confidence", "randomise"},
    {"max_send", "batch"},
    *({"contamination", other} for other in ("missing", "packet_loss", "nodes", "max_send", "batch", "send_bits")),
    *({"send_bits", other} for other in ("total_bits", "table", "randomise")),
    *({"cusum", other} for other in ("debounce", "cap", "confidence", "randomise", "hinge")),
    *({own, other} for own in ("hysteresis", "hold") for other in ("debounce", "cusum", "confidence")),
]


def settings(names):
    return {"tune": False, "bits": 2} | {
        key: value for name in sorted(names) for key, value in OPTIONS[name][0].items()
    }


def covering_array():
    """Sets of at most 7 options, among which every allowed pair occurs."""
    rng, barred = random.Random(0), [*ALTERNATIVES, *REFUSED, *UNSHOWN, *map(set, NOTED)]
    left, found = [set(pair) for pair in combinations(OPTIONS, 2) if set(pair) not in barred], []
    while left:
        chosen = set(left[0])
        for _ in range(5):
            names = rng.sample(list(OPTIONS), len(OPTIONS))
            free = [n for n in names if n not in chosen and not any(pair <= chosen | {n} for pair in barred)]
            chosen.add(max(free, key=lambda n: sum(pair <= chosen | {n} for pair in left)))
        left = [pair for pair in left if not pair <= chosen]
        found.append(sorted(chosen))
    return found


@pytest.mark.parametrize("names", covering_array(), ids="+".join)
def test_allowed_pairs_are_honoured(names, tmp_path):
    made = design(log := log_for(names), **settings(names))
    assert [name for name in names if OPTIONS[name][1] and not OPTIONS[name][1](made)] == []
    for name in {"prior", "costs"} & set(names):
        assert mean_score(made, log) > mean_score(design(log, **settings(set(names) - {name})), log)
    assert "packet_loss" in names or made.made.training.error == pytest.approx(rates(made, log).error)
    phiq.generate(made, tmp_path, board="host", force=True)
    assert phiq.verify(tmp_path).passed


@pytest.mark.parametrize("names", [sorted(pair) for pair in REFUSED], ids="+".join)
def test_other_pairs_are_refused_with_the_reason(names):
    with pytest.raises((phiq.InputError, ValueError), match=r"cannot be combined with .*, because"):
        design(events(), **settings(names))


@pytest.mark.parametrize("option", [{"confidence": 0.9}, {"randomise": True}, {"batch": 2}])
def test_an_option_is_refused_without_the_one_it_needs(option):
    with pytest.raises(phiq.InputError, match=r"needs .*, because"):
        load_spec(None, option)


@pytest.mark.parametrize("names", NOTED, ids="+".join)
def test_an_option_that_gives_way_is_noted(names, caplog):
    assert OPTIONS[names[1]][1](design(events(), **settings(names)))
    assert "takes precedence over" in caplog.text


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
