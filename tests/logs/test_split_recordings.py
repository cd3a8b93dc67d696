"""One log, split at random into streams, rates, units and spans of labels, reads back as the same recording."""

import random

import numpy as np
import pandas as pd
import pytest

from phiq.api.designing import training_log
from phiq.core.formats.spec import Spec

RATE, ROWS, TAKES, SLOW_STEP = 50, 200, 3, 10
EDGE = 24  # rows at each end of a recording, where the filter has to guess what lay beyond
EPOCH = 1_741_080_000
# Each channel's spellings of a unit, with the gain and offset from the first.
ACCELERATION = {"m/s2": (1, 0), "m/s²": (1, 0), "g": (1 / 9.80665, 0), "mg": (1000 / 9.80665, 0)}
UNITS = {
    "ax": ACCELERATION,
    "ay": ACCELERATION,
    "spin": {"dps": (1, 0), "°/s": (1, 0), "mdps": (1000, 0), "rad/s": (np.pi / 180, 0)},
    "shunt": {"V": (1, 0), "mV": (1000, 0)},
    "air": {"°C": (1, 0), "F": (1.8, 32), "K": (1, 273.15)},
}
CLOCKS = [
    lambda seconds: {"time": (EPOCH + seconds).round(6)},
    lambda seconds: {"timestamp (ms)": (1000 * (EPOCH + seconds)).round(3)},
    lambda seconds: {"time": pd.to_datetime(np.rint(1e6 * (EPOCH + seconds)), unit="us").strftime("%FT%T.%fZ")},
]
PATHS = ["take{take}/{stream}.csv", "take{take}_{stream}.csv", "{stream}/take{take}.csv", "{stream}-take{take}.tsv"]


def signal(name, seconds):
    """Every rate can carry it. Each channel and each take has its own."""
    k = list(UNITS).index(name)
    return 10 * k + np.sin(2 * np.pi * (1.37 + 2 * k) * seconds) + 0.5 * np.cos(2 * np.pi * 0.61 * seconds + k)


def write_stream(rng, path, names, start, rate):
    """The slow sensor has a file of its own, or is a mostly empty column."""
    step = round(SLOW_STEP * rate / RATE)
    seconds = start + np.arange(round(ROWS * rate / RATE))[:: step if names == ["air"] else 1] / rate
    table = rng.choice(CLOCKS)(seconds)
    for name in rng.sample(names, len(names)):
        unit, (gain, offset) = rng.choice(list(UNITS[name].items()))
        values = signal(name, seconds) * gain + offset
        if name == "air" and len(names) > 1:
            values[np.arange(len(values)) % step > 0] = np.nan
        table[rng.choice(["{} ({})", "{} [{}]"]).format(name, unit)] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(path, index=False, sep=rng.choice(",;\t"))


@pytest.mark.parametrize("seed", range(30))
def test_a_split_log_reads_back_the_same(tmp_path, seed):
    rng = random.Random(seed)
    streams, pattern = {}, rng.choice(PATHS)
    for name in UNITS:
        streams.setdefault(rng.choice(["first", "second", "third"]), []).append(name)
    rates = rng.sample([RATE, *rng.choices([50, 75, 100, 200], k=TAKES - 1)], TAKES)
    spans, classes = [], []
    for take, rate in enumerate(rates):
        for stream, names in streams.items():
            write_stream(rng, tmp_path / "logs" / pattern.format(take=take, stream=stream), names, 100 * take, rate)
        cuts = [0, *sorted(rng.sample(range(10, ROWS, 10), 3)), ROWS]
        for k in range(4):
            label = ("idle", "drill")[(k + take) % 2]
            start, end = (EPOCH + 100 * take + cut / RATE - 0.001 for cut in cuts[k : k + 2])
            spans.append({"start": start, "end": end, "label": label})
            classes += [label] * (cuts[k + 1] - cuts[k])
    pd.DataFrame(spans).to_csv(labels := tmp_path / "spans.csv", index=False, float_format="%.3f")

    log = training_log(tmp_path / "logs", Spec(label=str(labels), window="16"))

    assert (log.period_ms, np.bincount(log.recordings).tolist()) == (1000 / RATE, [ROWS] * TAKES)
    assert [log.labels.names[k] for k in log.classes] == classes
    take, row = np.divmod(np.arange(ROWS * TAKES), ROWS)
    assert log.times - EPOCH == pytest.approx(100 * take + row / RATE, abs=1e-4)
    assert sorted(name.split()[0] for name in log.names) == sorted(UNITS)
    inner = (row >= EDGE) & (row < ROWS - EDGE)
    for name, unit, period, readings in zip(log.names, log.units, log.periods_ms, log.readings.T, strict=True):
        name = name.split()[0]
        gain, offset = UNITS[name][unit]
        step = SLOW_STEP if name == "air" else 1
        errors = np.abs((readings - offset) / gain - signal(name, 100 * take + row // step * step / RATE))
        assert period == (200 if name == "air" else None)
        assert errors[inner].max() < 0.01 and errors.max() < 0.1
        assert errors[np.array(rates)[take] == RATE].max() < 1e-6
