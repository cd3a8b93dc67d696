"""Designs from waveforms."""

import re

import numpy as np
import pytest
from waveforms import log_of_recordings, tones

import phiq
from phiq.core.formats.spec_file import load_spec
from phiq.core.reference import scoring
from phiq.core.reference.costs import cost_of
from phiq.core.reference.windowing import stream
from support import DATA, cli, design, needs_data, write_log


def later(made, log):
    return scoring.evaluate(made, log, log.codes(made)[0])


def test_single_readings_fail_on_two_tones_and_a_window_is_suggested():
    made = design(tones(), assess=True, tune=False).made
    assert made.held_out.error > 0.4 and made.reasons[0].advice == "Design again with --window auto"


def test_no_window_is_suggested_for_noise():
    rng = np.random.default_rng(0)
    log = log_of_recordings([(k % 2, rng.normal(0, 50, 640)) for k in range(10)])
    assert "window" not in str(design(log, assess=True, tune=False).made.reasons)


def test_a_window_tells_them_apart_without_the_idle_input():
    made = design(tones(), assess=True, window="64ms", rate="1 kHz")
    assert (made.window.length, made.made.held_out.error, made.made.unused) == (64, 0, ("y",))
    assert later(made, tones(seed=1)).error == 0


@pytest.mark.parametrize("budget", [{"max_cycles": 120}, {"max_ram": 24}, {"max_cycles": 400, "hop": 16}])
def test_it_keeps_a_budget(budget):
    made = design(tones((29, 118, 300)), window=64, **budget)
    assert 1.05 * cost_of(made).cycles <= budget.get("max_cycles", np.inf)  # the built mean can be so far over
    assert cost_of(made).ram <= budget.get("max_ram", 512)
    assert later(made, tones((29, 118, 300), 1)).error < 0.05


@pytest.mark.parametrize("recordings", [2, 20])
def test_overlapping_windows_do_not_leak_across_folds(recordings):
    """The labels mean nothing, but each window is much like its neighbours, and like its own recording."""
    rng, rows = np.random.default_rng(1), 6400 // recordings
    waves = [rng.normal(rng.normal(0, 99, 3) * (recordings > 2), 50, (rows, 3)) for _ in range(recordings)]
    made = design(
        log_of_recordings([(k % 2, own) for k, own in enumerate(waves)]), True, window=128, hop=8, tune=False
    ).made
    assert made.training.error < 0.1 and made.held_out.error > 0.3


def test_a_class_with_one_recording_gets_a_warning(caplog):
    design(tones(repeats=1), window=64)
    assert re.search(r"normal\b.* only one recording", caplog.text)


def test_listed_features_are_the_ones_used():
    made = design(tones(), window=128, rate=1000, features="X: Spread, x: energy at 120 Hz,y: range in dB")
    assert [c.name for c in made.channels] == ["x: spread", "x (mean of 4): energy at 117 to 125 Hz", "y: range in dB"]
    names = [c.name for c in design(tones(), window=128, rate=1000).channels]
    assert [c.name for c in design(tones(), window=128, rate=1000, features=names).channels] == names


@pytest.mark.parametrize(("budget", "seed"), [(None, 0), (300, 0), (300, 7)])  # seed 7 has two weak recordings
def test_an_anomaly_is_a_waveform_unlike_any_normal_one(budget, seed):
    normal = tones((29, 300), seed, repeats=10, samples=1920)  # 300 windows, since 100 cannot place a cap of 1%
    normal = log_of_recordings([(0, normal.readings[normal.recordings == k]) for k in range(20)])
    made = design(normal, assess=True, window=128, anomaly=True, max_cycles=budget)
    rates = later(made, tones((29, 118), 1, 100))
    assert rates.false_alarm <= 0.03 and rates.miss <= 0.06 and cost_of(made).cycles <= (budget or np.inf)


def gesture(rng, kind):
    swing = np.sin(np.linspace(0, 2 * np.pi * (1 + kind), rng.integers(36, 44))) * rng.uniform(300, 500)
    moved = np.r_[np.zeros(rng.integers(20, 40)), swing, np.zeros(40)]
    return np.c_[moved, 1000 + 0 * moved] + rng.normal(0, 2, (len(moved), 2))


def test_a_trigger_gives_one_answer_an_event_and_is_idle_between(tmp_path):
    rng = np.random.default_rng(0)
    for name, kind in (("flick", 0), ("shake", 1)):
        x, y = np.rint(np.vstack([gesture(rng, kind) for _ in range(15)])).T
        write_log(tmp_path / f"{name}.csv", x=x, y=y)
    made = phiq.design(tmp_path, label="file", window=48, trigger=True)
    assert made.labels.names == ("idle", "flick", "shake") and made.made.held_out.class_errors[0] is None
    kinds = rng.integers(2, size=20)
    codes = np.rint(np.vstack([gesture(rng, kind) for kind in kinds])).astype(np.int64)
    seen = stream(made, codes[:, : len(made.inputs)])
    assert seen.answers.decision.tolist() == (1 + kinds).tolist() and not seen.latest[seen.ends - 1].any()
    phiq.save_design(made, file := tmp_path / "out" / "d.json")
    for command in (["evaluate"], ["report", "-o", file.with_suffix(".html")]):
        assert cli(command[0], file, *tmp_path.glob("*.csv"), *command[1:]).code == 0


def test_noise_has_nothing_to_trigger_on():
    rng = np.random.default_rng(0)
    with pytest.raises(phiq.InputError, match="no event that stands out from rest"):
        design(log_of_recordings([(k % 2, rng.uniform(0, 50, 640)) for k in range(4)]), window=64, trigger=True)


@needs_data
def test_real_gestures_are_told_apart_and_rest_is_idle():
    made = phiq.design(DATA / "gestures", label="file", window=100, trigger=True)
    assert made.made.held_out.error <= 0.1
    rest = np.random.default_rng(0).normal([0, 0, 1, 0, 0, 0], [0.01] * 3 + [0.5] * 3, (2000, 6))
    names = ["aX", "aY", "aZ", "gX", "gY", "gZ"]
    codes = np.transpose([each.scale.codes(rest[:, names.index(each.name)]) for each in made.inputs])
    assert not len(stream(made, codes).ends)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hop": 4}, "hop needs window"),
        ({"window": 64, "missing": True}, "its features need every sample"),
        ({"window": 64, "trigger": True, "debounce": "2/3"}, "each event is decided on its own"),
        ({"window": "soon"}, "a number of samples, or a time"),
        ({"window": "1s"}, "give --rate"),
        ({"window": 2}, "make it from 4 to 16,384"),
        ({"window": 64, "hop": 1}, "make it from 4 to"),
        ({"window": 1000}, "its longest recording has 640 samples"),
        ({"window": 64, "max_cycles": 20}, "the cheapest design needs"),
        ({"window": 64, "features": "x: spred"}, "the nearest are 'x: spread'"),
        ({"window": 64, "features": "x: spread,y: spread", "max_ram": 9}, "the 2 listed features need"),
        ({"window": 64, "trigger": True}, "so any trigger is an event"),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    with pytest.raises(phiq.InputError, match=words):
        load_spec(None, options)
        design(tones(), **options)
