"""Window features against their definitions in docs/methods.md, written out here in plain Python."""

import math
from itertools import pairwise

import numpy as np
import pytest
from waveforms import design_of, every_feature, inputs_of, window_for

import phiq
from phiq.core.model.windows.features import Ratio, Signal, Statistic
from phiq.core.reference.windowing import Segments, stream, values_of
from support import CODE_TYPES, ROOT


def levels(signal, codes):
    shift = max((signal.high - signal.low).bit_length() - 16, 0)
    factor = min(65535 // (signal.high - signal.low >> shift), 256)
    own = [(min(max(code, signal.low), signal.high) - signal.low >> shift) * factor // 256 for code in codes]
    own = own[signal.stride - 1 :: signal.stride]
    for _ in range({1: 0, 4: 1, 16: 2}[signal.averaged]):
        own = [sum(own[k : k + 4]) // 4 for k in range(0, len(own) - 3, 4)]
    return own


def deviations(x):
    mean, found = 256 * x[0], []
    for level in x:
        found.append(level - mean // 256)
        mean += 33 * found[-1]
    return found


def steps(x):
    return [0, *(b - a for a, b in pairwise(x))]


def sign_changes(x):
    return sum((a < 0) != (b < 0) for a, b in pairwise([0, *x]))


def band(x, k):
    total = 0
    for block in (x[at : at + 16] for at in range(0, len(x) - 15, 16)):
        parts = [
            abs(sum(v * round(16 * f(math.pi * k * t / 8)) for t, v in enumerate(block))) for f in (math.cos, math.sin)
        ]
        total += (max(parts) + min(parts) // 2) // 16
    return total


def plainly(feature, samples):
    if isinstance(feature, Ratio):
        values = [max(plainly(each, samples), 16) for each in feature.statistics]
        logs = [128 * (v.bit_length() - 2) + (v << 8 >> v.bit_length()) for v in values]
        return 2048 + logs[0] - sum(logs[1:])
    x, *others = (levels(each, samples[each.input.name]) for each in feature.signals)
    k, n, every = feature.number, len(x) // 4, feature.signals[0].every
    return {
        "mean": lambda: sum(x),
        "quarter": lambda: sum(x[(k - 1) * n : k * n]),
        "trend": lambda: sum(x[3 * n : 4 * n]) - sum(x[:n]) + 255 * n,
        "highest": lambda: max(x),
        "lowest": lambda: min(x),
        "range": lambda: max(x) - min(x),
        "when_highest": lambda: every * max(t + 1 for t, v in enumerate(x) if v == max(x)) - 1,
        "when_lowest": lambda: every * max(t + 1 for t, v in enumerate(x) if v == min(x)) - 1,
        "steps": lambda: sum(map(abs, steps(x))),
        "largest_step": lambda: max(map(abs, steps(x))),
        "turns": lambda: sign_changes(steps(x)),
        "spread": lambda: sum(map(abs, deviations(x))),
        "crossings": lambda: sign_changes(deviations(x)),
        "band": lambda: band(x, k),
        "agreement": lambda: sum((a < 0) == (b < 0) for a, b in zip(deviations(x), deviations(others[0]), strict=True)),
        "rotation": lambda: sum((a < 0) == (b < 0) for a, b in zip(deviations(x), steps(others[0]), strict=True)),
    }[feature.kind]()


@pytest.mark.parametrize("kind", CODE_TYPES[2::3])
@pytest.mark.parametrize("length", [64, 75])
def test_each_feature_is_as_defined(kind, length):
    rng, inputs = np.random.default_rng(length), inputs_of(kind)
    middle = (kind.low + kind.high) // 2
    codes = [rng.integers(kind.low, kind.high, (length, 4)), middle + rng.integers(-120, 120, (length, 4))]
    samples = {each.name: own for each, own in zip(inputs, codes, strict=True)}
    features = list(every_feature(inputs, window_for(inputs, length)))
    for k, values in enumerate(values_of(features, samples).tolist()):
        assert values == [
            plainly(each, {name: own[:, k].tolist() for name, own in samples.items()}) for each in features
        ]


def test_values_are_shown_in_the_sensors_own_units():
    x, _ = inputs = inputs_of()
    signal, window = Signal(input=x, low=0, high=2000), window_for(inputs, 1024, rate=400)
    sine = {"x": np.rint(1200 + 600 * np.sin(2 * np.pi * 75 * np.arange(1024) / 400 + 1)).astype(np.int64)[:, None]}

    def shown(feature):
        return feature.scale.reading(values_of([feature], sine).item())

    mean, swing, tone, other = (
        Statistic(kind=kind, number=k, signals=[signal], window=window)
        for kind, k in (("mean", 0), ("range", 0), ("band", 3), ("band", 6))
    )
    assert tone.name == "x: energy at 62 to 88 Hz"
    assert [*map(shown, (mean, swing, tone))] == pytest.approx([1200, 1200, 600], rel=0.12) and shown(other) < 20
    assert shown(Ratio(over=tone, under=swing)) == pytest.approx(-6, abs=1.2)


@pytest.mark.parametrize("length", [16, 300, 5000])
def test_no_value_leaves_its_range_at_full_scale(length):
    inputs = inputs_of()
    for feature in every_feature(inputs, window_for(inputs, length)):
        squares = np.where(np.transpose(feature.statistics[0].hardest()), 32767, -32768)
        values = values_of([feature], {each.name: squares for each in inputs})
        assert 0 <= values.min() <= values.max() <= feature.scale.high <= 65535, feature.name


def test_a_trigger_opens_at_motion_and_waits_for_quiet():
    inputs = inputs_of()
    design = design_of(every_feature(inputs, window_for(inputs, 8, quiet=3), [(1, 1)]))
    codes = np.cumsum(np.random.default_rng(0).choice([0, 8, -8, 9, -10], (3000, 2), p=[0.7, 0.1, 0.1, 0.05, 0.05]), 0)
    ends, at, wait = [], 1, 0
    while at + 8 <= len(codes):
        moves = (at - 1 not in ends) and np.any(np.abs(codes[at] - codes[at - 1]) >= [9, 10])
        if moves and not wait:
            ends.append(at := at + 7)
        wait, at = 3 if moves else max(wait - 1, 0), at + 1
    assert len(ends) > 50 and stream(design, codes).ends.tolist() == ends


def test_no_window_crosses_into_the_next_recording_and_overlaps_are_found():
    inputs, recordings = inputs_of(), np.repeat([0, 1, 2], [20, 7, 13])
    cut = Segments.of(window_for(inputs, 8, 4), {"x": recordings}, recordings).finished
    assert cut.starts.tolist() == [0, 4, 8, 12, 27, 31] and cut.covered == 32
    assert cut.apart_from(cut[1:2]).tolist() == [False, False, False, True, True, True]


@pytest.mark.parametrize("quiet", [None, 5])
def test_the_file_keeps_a_window_and_its_rate_is_outside_the_hash(tmp_path, quiet):
    inputs = inputs_of()
    design = design_of(every_feature(inputs, window_for(inputs, quiet=quiet)))
    phiq.save_design(design, tmp_path / "d.json")
    assert phiq.load_design(tmp_path / "d.json") == design
    assert design.at_rate(50).hash == design.hash != design_of(every_feature(inputs, window_for(inputs, 65))).hash


def test_the_manual_lists_every_kind():
    inputs, page = inputs_of(), (ROOT / "docs" / "methods.md").read_text()
    kinds = {each.statistics[0].kind for each in every_feature(inputs, window_for(inputs))}
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []
