"""`--window auto`, on logs whose right length is known."""

from dataclasses import replace

import numpy as np
import pytest
from waveforms import log_of_recordings, tones

import phiq
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.reference import scoring
from phiq.core.reference.costs import cost_of
from phiq.core.reference.windowing import stream
from phiq.designer.windows.auto import longest_good
from support import DATA, cli, design, needs_data, write_log


def tried(made):
    return {each.length: each.error for each in made.made.lengths}


def beats(seed, period=128):
    """A fault knocks once a period, and is like normal running in between. A shorter window can miss the knock."""
    rng = np.random.default_rng(seed)

    def recording(fault):
        return rng.normal(0, 20, 1024) + 300 * fault * (np.arange(1024) % period == rng.integers(period))

    return log_of_recordings([(k % 2, recording(k % 2)) for k in range(6)])


def test_a_slow_beat_gets_a_window_of_one_period():
    made, later = design(beats(0), window="auto"), beats(1)
    assert made.window.length == 128 and tried(made)[64] > 0.15
    assert scoring.evaluate(made, later, later.codes(made)[0]).error < 0.05


def test_short_events_get_a_short_window_although_longer_ones_fit():
    """Bursts of noise last 64 samples, and begin anywhere. A window of 64 straddles nearly every edge."""
    rng = np.random.default_rng(0)
    classes = np.concatenate([[0] * rng.integers(70, 130) + [1] * 64 for _ in range(30)])
    readings = rng.normal(0, np.where(classes, 200, 20)).round()[:, None]
    made = design(Log.of(["x"], readings, Labels.of("state", [["rest"], ["burst"]]), classes), window="auto")
    assert made.window.length == 16 and tried(made)[64] > 2 * tried(made)[16]


def test_a_gain_within_the_noise_does_not_buy_a_shorter_window():
    samples, weights = np.arange(1000), np.full(1000, 0.001)
    wrong = {16: samples >= 900, 32: samples < 110, 64: samples < 300}
    assert longest_good(wrong, weights, samples) == 32
    # The same gain of one point is real when the shorter window makes no mistake of its own...
    wrong[16] = samples < 100
    assert longest_good(wrong, weights, samples) == 16
    # ...unless all of it comes from one window, which is one piece of evidence.
    wrong = {32: samples < 110, 64: (samples < 100) | (samples >= 980)}
    assert longest_good(wrong, weights, samples // 20) == 64


def test_the_choice_is_stored_and_explained_and_the_design_is_that_of_its_length(tmp_path):
    log = tones((29, 118, 300), repeats=3, samples=256)
    for k in range(9):
        write_log(tmp_path / f"{'abc'[k % 3]}.{k}.csv", x=log.readings[log.recordings == k, 0])
    file, spec = tmp_path / "out" / "d.json", tmp_path / "spec.toml"
    spec.write_text('label = "file"\nwindow = " Auto"\n')
    logs = sorted(tmp_path.glob("*.csv"))
    said = cli("design", *logs, "--label", "file", "--window", "AUTO", "--rate", 1000, "-o", file)
    made = phiq.load_design(file)
    assert min(tried(made)) == 32  # the first to last 30 ms
    assert said.code == 0 and f"phiq chose {made.window.length} samples" in said.out
    assert made.hash == phiq.design(logs, label="file", window=made.window.length, rate=1000).hash
    assert cli("generate", file, "--spec", spec, "--board", "host", "-o", tmp_path / "project").code == 0


def test_a_hop_is_kept_and_limits_the_length():
    made = design(beats(0), window="auto", hop=2, tune=False, max_ram=600)
    assert (made.window.hop, max(tried(made))) == (2, 32)


def test_lengths_that_cannot_meet_the_other_options_are_passed_over():
    log = tones(repeats=3)
    with pytest.raises(phiq.InputError, match="the cheapest design needs"):
        design(log, window=16, max_cycles=60)
    made = design(log, window="auto", max_cycles=60)
    assert 16 not in tried(made) and cost_of(made).cycles <= 60
    made = design(log, window="auto", features="x (mean of 16): spread")
    assert min(tried(made)) == 128 and [each.name for each in made.channels] == ["x (mean of 16): spread"]


def test_a_hold_in_time_counts_the_chosen_windows():
    made = design(tones(repeats=3), window="auto", rate=1000, hold="512ms")
    assert made.rule.hold * made.window.hop == 512


def test_a_network_gets_a_window_that_its_centre_can_count():
    nodes = {"a": {"channels": "x"}, "b": {"channels": "y"}}
    made = design(tones(repeats=3), window="auto", rate=1666, nodes=nodes)
    assert made.window.length == 256 and len(made.network.nodes) == 2


def gestures(rng, kinds):
    """Each lasts 80 samples. The first half is the same for both kinds."""
    swings = [np.sin(np.r_[np.arange(40), 40 + np.arange(40) * (1 + 2 * kind)] * np.pi / 10) for kind in kinds]
    moved = np.concatenate([np.r_[np.zeros(rng.integers(70, 90)), 400 * each] for each in swings] + [np.zeros(150)])
    return moved + rng.normal(0, 2, len(moved))


def test_a_triggered_window_holds_one_whole_event():
    rng = np.random.default_rng(0)
    recordings = [(0, rng.normal(0, 2, 300)), *((1 + k % 2, gestures(rng, [k % 2] * 5)) for k in range(6))]
    made, kinds = design(log_of_recordings(recordings), window="auto", trigger=True), rng.integers(2, size=12)
    seen = stream(made, np.rint(gestures(rng, kinds)).astype(np.int64)[:, None])
    assert made.window.length == 96 and seen.answers.decision.tolist() == (1 + kinds).tolist()


def test_events_with_no_rest_between_them_are_refused():
    rng = np.random.default_rng(0)
    busy = [(k, np.r_[np.zeros(200), 400 * np.sin(np.arange(600) / k)] + rng.normal(0, 2, 800)) for k in (1, 2)]
    with pytest.raises(phiq.InputError, match="each followed by stillness"):
        design(log_of_recordings(busy), window="auto", trigger=True)


@needs_data
def test_each_real_gesture_gets_one_answer():
    made = phiq.design(DATA / "gestures", label="file", window="auto", trigger=True).made
    assert made.held_out.rows == 35  # the files hold 17 and 18 takes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"anomaly": True}, "with no faults, nothing shows which length"),
        ({"max_cycles": 5}, "the cheapest design needs"),
        ({"features": "x: spred"}, "the nearest are 'x: spread'"),
        ({"hop": 0}, "hop is 0 samples"),
        ({"hop": "auto"}, "hop is a number of samples"),
        ({"window": "atuo"}, 'window is "auto", a number of samples'),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    options = {"window": "auto", **options}
    with pytest.raises(phiq.InputError, match=words):
        load_spec(None, options)
        design(tones(repeats=3, samples=128), **options)


def shuffled_labels():
    rng = np.random.default_rng(0)
    return replace(beats(0), classes=rng.integers(2, size=6144))


def test_labels_that_change_with_every_row_are_refused():
    with pytest.raises(phiq.InputError, match="record longer stretches"):
        design(shuffled_labels(), window="auto")


@pytest.mark.parametrize(
    ("log", "period_ms", "advised"),
    [(beats(0, 512), 10, True), (beats(0, 512), 1000, False), (shuffled_labels(), 10, False)],
)
def test_a_fast_log_that_single_readings_cannot_decide_is_advised_to_use_it(log, period_ms, advised):
    made = design(replace(log, period_ms=period_ms), assess=True, tune=False).made
    assert (made.reasons[0].advice == "Design again with --window auto") == advised
