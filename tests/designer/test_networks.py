"""Missing readings, lost packets, silence and CUSUM."""

from itertools import combinations, pairwise

import numpy as np
import pytest

import phiq
from phiq.core import reference
from phiq.core.formats.spec import Spec
from phiq.designer.network.censoring import Censor
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.pipeline import design_log
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer
from phiq.designer.robustness.missing import with_missing_codes
from phiq.designer.rules.cusum import run_length
from phiq.designer.search.exact import table_risk
from phiq.logs.reading import read_training
from support import DATA, KNOWN, cli, counted_log, design, log_of, needs_data, sample_of, write_log

NOISY, BUDGET, CUSUM = KNOWN["noisy_channel"], KNOWN["rate_budget"], KNOWN["cusum"]


def gaussians(rows, shifts, seed=0):
    rng, positive = np.random.default_rng(seed), np.arange(rows) // 50 % 2 == 1
    return log_of(np.rint(500 + 100 * (rng.normal(size=(rows, len(shifts))) + np.outer(positive, shifts))), positive)


def each_alone(count):
    return {f"n{c}": {"channels": f"ch{c}"} for c in range(count)}


def cell_risk(masses):
    return LOGISTIC.cell_risk(masses[..., 0], masses[..., 1])


def test_erasure():
    rate, risk = NOISY["erasure"].values()
    made = design(counted_log(*np.rint(np.array([NOISY["a"], NOISY["b"]]) * 2000)), packet_loss=rate, tune=False)
    channel = made.channels[0]
    assert reference.quantize(made, np.arange(6)[:, None]).ravel().tolist() == NOISY["noiseless_cells"]
    assert made.made.score_unit > 10 and abs(reference.answer(made, np.array([[made.no_reading]])).score[0]) <= 1
    erased = with_missing_codes(
        sample_of(NOISY["a"], NOISY["b"]), SearchOptions((4,), packet_loss=rate), made.no_reading, {}, True
    )
    found = table_risk(erased, {0: ArrayQuantizer.of(np.array(channel.thresholds))}, LOGISTIC.least_risk)
    assert found == pytest.approx(risk, abs=NOISY["tol"])


def test_rate_budget():
    masses = np.array([BUDGET["P_plus"], BUDGET["P_minus"]]).T / 2
    censor = Censor(masses, cell_risk, masses.sum(axis=1), 2, 0)
    least, price, bold = censor.bound(0.1)
    found = [censor.best(0.1).risk, censor.thinned(bold, 0.1).risk, least, price]
    keys = ("deterministic", "private_randomisation", "time_sharing_equals_dual", "multiplier")
    assert found == pytest.approx([BUDGET[key] for key in keys], abs=BUDGET["tol"])
    made = design(counted_log(*np.rint(masses.T * 2000)), nodes=each_alone(1), max_send=0.1, bits=1, randomise=True)
    symbols = reference.answer(made, np.tile(np.arange(3), 50_000)[:, None]).symbols.reshape(-1, 3)
    assert (symbols != made.network.nodes[0].quiet).mean(axis=0) == pytest.approx(BUDGET["send_probability"], abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_censoring_equals_brute_force(seed):
    masses = np.random.default_rng(seed).random((8, 2))
    sending, cap, least = masses.sum(axis=1) / masses.sum(), 0.15 + seed / 15, np.inf
    for cuts in (cuts for count in range(4) for cuts in combinations(range(1, 8), count)):
        if 1 - np.add.reduceat(sending, [0, *cuts]).max() <= cap:
            least = min(least, cell_risk(np.add.reduceat(masses, [0, *cuts])).sum())
    found = Censor(masses, cell_risk, sending, 4, 0).best(cap)
    assert (
        found.risk == pytest.approx(least) == sum(cell_risk(masses[a:b].sum(axis=0)) for a, b in pairwise(found.edges))
    )
    assert 1 - sending[slice(*found.edges[found.censored :][:2])].sum() <= cap


def test_cusum_run_lengths():
    steps = np.array([-1, 1])
    assert run_length(steps, np.array([0.8, 0.2]), 5) == pytest.approx(
        CUSUM["samples_to_false_alarm"], abs=CUSUM["tol"]
    )
    assert run_length(steps, np.array([0.2, 0.8]), 5) == pytest.approx(CUSUM["samples_to_detect"], abs=CUSUM["tol"])


def test_a_cusum_keeps_its_promise_and_is_raised_when_errors_come_in_runs():
    log = gaussians(6000, [1.5])
    made = design(log, false_alarm_every="5min", tune=False)
    calm = np.rint(np.random.default_rng(1).normal(500, 100, (300_000, 1)))
    alarms = np.sum(np.diff(reference.answer(made, calm).decision) > 0)
    assert 300 < len(calm) / alarms < 700 and not made.made.cusum.raised
    sticky = design(log_of(np.repeat(log.readings[::10], 10), log.positive), false_alarm_every=300, tune=False)
    assert sticky.made.cusum.raised and sticky.made.cusum.false_alarms <= 16


def test_an_empty_cell_is_a_symbol_whose_meaning_is_learned(tmp_path):
    log = gaussians(2000, [1, 1])
    burnt = np.where(log.positive & (np.arange(2000) % 3 == 0), np.nan, log.readings[:, 0])
    path = write_log(tmp_path / "log.csv", a=burnt, b=log.readings[:, 1], label=log.positive)
    made = phiq.design(path, missing=True, tune=False)
    table = phiq.predict(made, path)
    assert len(table) == 2000 and table.decision[np.isnan(burnt)].mean() > 0.99
    assert [channel.bits for channel in made.channels] == [2, 2] and made.code_type.bits == 16
    assert len(phiq.predict(phiq.design(path, tune=False), path)) < 1700


def test_loss_makes_a_second_sensor_worth_having():
    log = gaussians(2000, [8, 4])  # the first alone makes no error
    assert [len(design(log, packet_loss=rate).channels) for rate in (0, 0.2)] == [1, 2]


def test_a_dead_network_raises_no_alarm():
    log = gaussians(3000, [2, 2, 2])
    rare = ~log.positive | (np.arange(3000) % 3 == 0)
    made = design(log_of(log.readings[rare], log.positive[rare]), nodes=each_alone(3), max_send=0.2, tune=False)
    score = reference.answer(made, np.full((1, 3), made.no_reading)).score[0]
    assert score / made.made.score_unit == pytest.approx(np.log(1 / 3), abs=0.6)


def test_each_node_keeps_a_channel_its_budget_and_its_cap():
    nodes = {
        "a": {"channels": "ch0,ch1,ch2", "total_bits": 3, "max_send": 0.3},
        "useless": {"channels": ["ch3", "ch4"]},
    }
    log = gaussians(3000, [1, 1, 1, 0, 0, 3])
    made = design(log, assess=True, nodes=nodes, packet_loss=0.05)
    a, useless = made.network.nodes
    assert (
        sum(made.channels[c].bits for c in a.channels) <= 3 and len(useless.channels) == 1 and "ch5" in made.made.unused
    )
    sent = (reference.quantize(made, log.codes(made)[0])[:, a.channels] != a.quiet).any(axis=1)
    assert 0.2 < sent.mean() <= 0.3 and made.made.silence[0].send_rate == pytest.approx(sent.mean())
    assert made.made.held_out.error < 0.35


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[nodes.a]\nchannels = ["hot"]', "no channel 'hot'"),
        ('[nodes.a]\nchannels = ["ch*"]\n[nodes.b]\nchannels = ["ch1"]', "both a and b"),
        ('[nodes."a b"]\nchannels = ["ch0"]', "nodes"),
        ('[nodes.centre]\nchannels = ["ch0"]', "centre"),
        ('batch = 255\n[nodes.a]\nchannels = ["ch*"]', "payload_bytes"),
        ("max_send = 0.1", "network"),
        ('false_alarm_every = "soon"', "12h"),
    ],
)
def test_a_bad_network_is_refused(tmp_path, text, cause):
    log = gaussians(200, [2, 2])
    write_log(tmp_path / "log.csv", ch0=log.readings[:, 0], ch1=log.readings[:, 1], label=log.positive)
    (tmp_path / "s.toml").write_text(f"tune = false\n{text}")
    done = cli("design", tmp_path / "log.csv", "--spec", tmp_path / "s.toml", "-o", tmp_path / "d.json")
    assert done.code == 2 and cause in done.err


@needs_data
def test_magic_as_ten_nodes():
    log = read_training([DATA / "magic" / "magic04.data"], label="last", positive=["g"])
    test, rng = np.arange(len(log.positive)) % 10 < 3, np.random.default_rng(0)
    train, unseen = (log_of(log.readings[rows], log.positive[rows]) for rows in (~test, test))

    def errors(made, rate, *stand_ins):
        symbols = reference.quantize(made, unseen.codes(made)[0])
        draws = [rng.random(symbols.shape) < rate for _ in range(20)]
        return [
            np.mean([reference.decide(made, np.where(lost, z, symbols)) != unseen.positive for lost in draws])
            for z in stand_ins
        ]

    lossy = design_log(train, Spec(nodes=each_alone(10), packet_loss=0.2), assess=False)
    commonest = [np.bincount(column).argmax() for column in reference.quantize(lossy, train.codes(lossy)[0]).T]
    aware, naive = errors(lossy, 0.2, [c.levels - 1 for c in lossy.channels], commonest)
    silent = design_log(train, Spec(nodes=each_alone(10), max_send=0.3), assess=False)
    sending = reference.quantize(silent, train.codes(silent)[0]) != [node.quiet[0] for node in silent.network.nodes]
    [censored], [at_random] = errors(silent, 0, 0), errors(lossy, 0.7, [c.levels - 1 for c in lossy.channels])
    print(f"Loss-aware {aware:.1%}, commonest symbol {naive:.1%}; censored {censored:.1%}, at random {at_random:.1%}")
    assert aware <= 0.2 and aware < naive and censored <= 0.195 and sending.mean(axis=0).max() <= 0.3
