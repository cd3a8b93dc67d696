"""Nodes that send one symbol for their score, and networks of windowed nodes."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from waveforms import log_of_recordings, tones

import phiq
from phiq.core import reference
from phiq.core.formats.design_file import design_text
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.program import node_programs
from phiq.core.reference.costs import cost_of
from phiq.core.reference.windowing import per_decision
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.pipeline import design_log
from phiq.wording.airtime import airtime_warnings, daily_traffic, lora_seconds
from support import ROOT, cli, design, log_of, write_log

STORED = ROOT / "tests" / "stored" / "2"
HALVES = {"a": "ch0,ch1,ch2,ch3", "b": "ch4,ch5,ch6,ch7"}
SHIFT = 0.7


def gaussians(rows, seed):
    rng, positive = np.random.default_rng(seed), np.arange(rows) // 50 % 2 == 1
    return log_of(np.rint(500 + 100 * (rng.normal(size=(rows, 8)) + SHIFT * positive[:, None])), positive)


def nodes(channels=HALVES, **each):
    return {name: {"channels": own, **each} for name, own in channels.items()}


def decided(made, log):
    """The values that its thresholds see, its answers to them, and the truth."""
    made, log, values = per_decision(made, log, log.codes(made)[0])
    return values, reference.answer(made, values, recordings=log.recordings), log.positive


def error(made, log):
    _, answers, truth = decided(made, log)
    return np.mean(answers.decision != truth)


def least_error(levels):
    """Each node's sum is all that it knows, and is normal with a shift of 2 × SHIFT."""

    def of(cuts):
        edges = [np.r_[-np.inf, np.sort(own), np.inf] for own in cuts.reshape(2, -1)]
        cells = [np.outer(*(np.diff(stats.norm.cdf(e, mean)) for e in edges)) for mean in (0, 2 * SHIFT)]
        return np.minimum(*cells).sum() / 2

    return optimize.differential_evolution(of, [(-2, 3.5)] * (2 * levels - 2), seed=0, maxiter=30, popsize=6).fun


@pytest.mark.parametrize("bits", [1, 2])
def test_it_comes_near_the_best_that_any_such_nodes_could_do(bits):
    train, unseen = gaussians(8000, 0), gaussians(100_000, 1)
    made, plain = (design(train, bits=3, tune=False, nodes=nodes(**{key: bits})) for key in ("send_bits", "total_bits"))
    assert [channel.bits for channel in made.channels] == [bits, bits]
    assert least_error(1 << bits) - 0.004 < error(made, unseen) < least_error(1 << bits) + 0.015
    assert error(made, unseen) < error(plain, unseen) - 0.05


def test_no_thresholds_on_the_scores_have_a_much_lower_risk():
    log = gaussians(3000, 0)
    made = design(log, tune=False, fusion="additive", nodes=nodes(send_bits=1))
    values, _, truth = decided(made, log)

    def risk(cuts):
        cells = (values >= cuts) @ [1, 2]
        return LOGISTIC.cell_risk(*(np.bincount(cells[truth == y], minlength=4) / len(truth) for y in (1, 0))).sum()

    every = product(*np.quantile(values, np.linspace(0.02, 0.98, 49), axis=0).T)
    assert risk([channel.cuts[0] for channel in made.channels]) < 1.003 * min(map(risk, every))


def test_a_node_speaks_of_what_the_other_cannot():
    """ch1 says nothing alone, but it is the noise in the other node's ch2."""
    rng, positive = np.random.default_rng(0), np.arange(6000) // 50 % 2 == 1
    noise = rng.normal(size=(6000, 3))
    readings = np.c_[noise[:, 0] + 0.3 * positive, noise[:, 1], noise[:, 1] + 0.1 * noise[:, 2] + positive]
    log = log_of(np.rint(500 + 100 * readings), positive)
    assert error(design(log, bits=4, tune=False, nodes=nodes({"a": "ch0,ch1", "b": "ch2"}, send_bits=3)), log) < 0.1


def test_one_failed_sensor_leaves_its_node_a_score(tmp_path):
    made = design(log := gaussians(3000, 0), tune=False, nodes=nodes(send_bits=2))
    columns = dict(zip(log.names, log.readings.T.copy(), strict=True))
    columns["ch0"][:] = np.nan
    for name in HALVES["b"].split(","):
        columns[name][1500:] = np.nan
    table = phiq.predict(made, write_log(tmp_path / "log.csv", **columns))
    a, b = table.filter(like="z_").to_numpy().T
    assert set(a) == {0, 1, 2, 3} and np.array_equal(b == 4, np.arange(3000) >= 1500)
    assert np.mean(table["decision"][1500:] != log.positive[1500:]) < 0.32


def test_drift_names_a_sensor_that_a_score_hides(tmp_path):
    def logged(seed, shift=0):
        log = gaussians(1000, seed)
        columns = {f"ch{c}": own + shift * (c == 2) for c, own in enumerate(log.readings.T.astype(int))}
        return write_log(tmp_path / "log.csv", **columns, label=log.positive.astype(int))

    made = phiq.design(logged(0), label="label", tune=False, nodes=nodes(send_bits=2))
    assert phiq.drift(made, logged(1)).passed
    assert [each.channel for each in phiq.drift(made, logged(1, shift=200)).findings] == ["ch2"]


def test_a_cap_on_sending_is_not_blamed_on_the_thresholds():
    made = design_log(gaussians(3000, 0), load_spec(None, {"tune": False, "max_send": 0.15, "nodes": nodes()})).made
    assert made.held_out.uniform_cost < 0.7 * made.held_out.cost
    assert not [each for each in made.reasons if "Evenly spaced" in each.why]


def test_a_score_is_what_the_file_says():
    stored, table = json.loads((STORED / "summary.json").read_text()), np.loadtxt(STORED / "rooms.csv", str)[1:]

    def symbol(channel, row):
        own = channel["feature"]
        value = score(own, row) if own["kind"] == "summary" else row[own["inputs"][0]]
        return channel["quantizer"]["symbols"][sum(value >= t for t in channel["quantizer"]["thresholds"])]

    def score(owner, row):
        tables = owner["fusion"]["tables"]
        added = (each["scores"][symbol(owner["channels"][each["channels"][0]], row)] for each in tables)
        return owner["fusion"]["bias"][0] + sum(added)

    expected = [score(stored, [int(cell) for cell in line.split(",")[:4]]) for line in table]
    assert phiq.predict(STORED / "summary.json", STORED / "rooms.csv")["score"].tolist() == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"send_bits": 2}, "belongs in a node's table"),
        ({"nodes": nodes(send_bits=9)}, "send_bits"),
        ({"nodes": nodes(send_bits=3, total_bits=2)}, "more than total_bits"),
        ({"nodes": nodes(), "window": 16, "trigger": True}, "different times"),
        ({"nodes": nodes(send_bits=3), "total_bits": 2}, "raise it to"),
        ({"window": 16, "packet_loss": 0.1}, "need every sample"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, cause):
    with pytest.raises(phiq.InputError, match=cause):
        load_spec(None, options)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"kind": "argmax"', '"kind": "levels", "thresholds": [1]'), ('"inputs": [1]', '"inputs": [2]')],
)
def test_an_edited_network_that_no_nodes_could_run_is_refused(tmp_path, old, new):
    stored = json.loads((STORED / "summary.json").read_text())
    (path := tmp_path / "d.json").write_text(json.dumps(stored).replace(old, new))
    with pytest.raises(phiq.InputError, match=r"node|input"):
        phiq.load_design(path)


def test_a_nodes_name_is_outside_the_hash(tmp_path):
    made = phiq.load_design(STORED / "summary.json")
    (tmp_path / "d.json").write_text(design_text(made).replace("ceiling", "roof"))
    assert phiq.load_design(tmp_path / "d.json").channels[0].name == "roof: score"


def two_tones(seed):
    """Each input hears its own tone in half of the faults."""
    rng, times = np.random.default_rng(seed), np.arange(320) / 200
    heard = [(0, 0), (0, 0), (1, 0), (0, 1)] * 6
    tone = 60 * np.sin(2 * np.pi * np.outer(times, (31, 13)))
    return log_of_recordings([(int(any(own)), tone * own + rng.normal(500, 15, (320, 2))) for own in heard])


@pytest.mark.parametrize("more", [{}, {"max_send": 0.4}, {"packet_loss": 0.1, "debounce": "1/2"}])
def test_windowed_nodes_hear_together_what_neither_does_alone(more):
    options = {"window": 32, "rate": 200, "max_cycles": 200, "nodes": nodes({"a": "x", "b": "y"}, send_bits=1)}
    made = design(two_tones(0), **options, **more)
    assert error(made, two_tones(1)) < 0.03
    assert all(cost_of(each.design).cycles <= 200 for each in node_programs(made).values())
    assert [each.send_rate <= 0.4 for each in made.made.silence] == [True, True] * ("max_send" in more)


def test_a_windowed_node_with_nothing_to_say_keeps_a_feature():
    made = design(tones(), window=32, rate=1000, max_cycles=200, nodes=nodes({"a": "x", "b": "y"}))
    assert [{each.name for each in p.design.inputs} for p in node_programs(made).values()] == [{"x"}, {"y"}]


@pytest.mark.parametrize("rule", [{"debounce": "2/3"}, {"hysteresis": True}])
def test_the_figures_of_a_windowed_rule_are_those_of_its_decisions(rule):
    made = design(log := two_tones(0), window=32, rate=200, max_cycles=200, **rule)
    assert made.made.training.error == pytest.approx(error(made, log)) and made.made.training.error < 0.1


def test_airtime_is_beside_that_of_every_raw_sample():
    """Windows of 8 samples at 100 Hz, 3 to a packet. Two 16-bit inputs fit 11 times into 51 bytes."""
    ours, raw = daily_traffic(phiq.load_design(STORED / "window_network.json"))["ceiling"]
    assert (ours.packets, raw.packets) == pytest.approx((8_640_000 / 24, 8_640_000 / 11))
    assert (ours.payload_bytes / ours.packets, raw.payload_bytes / raw.packets) == pytest.approx((7, 50))
    assert ours.airtime_seconds == pytest.approx(ours.packets * lora_seconds(7, 7))


def test_every_node_with_too_much_airtime_is_named():
    first, others, _ = airtime_warnings(phiq.load_design(STORED / "window_network.json"))
    assert {first.split()[0], others.split()[-1].rstrip(".")} == {"ceiling", "door"}


def test_too_much_airtime_is_said_with_a_period_that_fits(tmp_path):
    (tmp_path / "s.toml").write_text('label = "state"\ntune = false\n[nodes.a]\nchannels = "heat"')
    command = ["design", STORED / "rooms.csv", "--spec", tmp_path / "s.toml", "-o", tmp_path / "d.json"]
    said = " ".join(cli(*command).out.split())
    assert "a needs 57 s of airtime a day, and The Things Network allows 30" in said
    period = int(said.split("period_ms = ")[1].split(";")[0])
    assert "allows 30" in " ".join(cli(*command, "--period-ms", period - 1).out.split())
    assert "allows 30" not in " ".join(cli(*command, "--period-ms", period).out.split())
