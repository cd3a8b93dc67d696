"""Reading a target, from the log or from a reference instrument's file."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from phiq import InputError
from phiq.logs.reading import read_training
from phiq.logs.targets.column import Target
from support import write_log

RNG = np.random.default_rng(0)
CELL, PPM = RNG.integers(100, 900, 40), RNG.uniform(1, 9, 40).round(2)
START = pd.Timestamp("2024-03-05 10:00")


def save(frame, path):
    if path.suffix == ".npz":
        np.savez(path, **{name: frame[name].to_numpy() for name in frame})
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))
    elif path.suffix == ".txt":
        path.write_text("".join(f"cell: {cell}, CO: {ppm} ppm\n" for cell, ppm in frame.itertuples(index=False)))
    elif path.stem == "long":
        rows = frame.assign(time=1.7e9 + frame.index).melt("time", var_name="sensor").sort_values("time", kind="stable")
        rows.to_csv(path, index=False)
    else:
        frame.to_csv(path, index=False, sep=";", decimal=",")
    return path


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "long.csv", "log.jsonl", "log.npz", "log.txt"])
def test_each_kind_of_file_gives_the_target_and_its_unit(name, tmp_path):
    log = read_training([save(pd.DataFrame({"cell": CELL, "CO (ppm)": PPM}), tmp_path / name)], target=Target("co"))
    assert (log.names, log.target_unit) == (("cell",), "ppm")
    assert np.array_equal(log.numbers, PPM) and np.array_equal(log.readings[:, 0], CELL)


def test_missing_values_are_left_out_and_units_are_converted(tmp_path):
    first = write_log(tmp_path / "a.csv", cell=CELL, **{"heat (°C)": np.r_[-200, np.nan, PPM[2:]]})
    second = write_log(tmp_path / "b.csv", cell=CELL[::-1], **{"heat (°F)": 32 + 1.8 * PPM})
    log = read_training([first, second], target=Target("heat", missing_values=[-200]))
    assert np.allclose(log.labelled().numbers, np.r_[PPM[2:], PPM])
    assert "left out 2 rows with no number for heat (°C)" in log.notes


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["low", "high"] * 20, r"is text \(low, high\).*--label"),
        ([2.5] * 40, "is constant, at 2.5"),
        (np.where(np.arange(40) % 4, np.nan, PPM), "mostly missing, with a number in only 10 of 40 rows"),
        (np.where(np.arange(40) < 30, -200, PPM), "mostly missing"),
        ([""] * 40, "missing in every row"),
    ],
)
def test_a_target_that_cannot_be_fitted_is_refused(column, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_training(
            [write_log(tmp_path / "log.csv", cell=CELL, co=column)], target=Target("co", missing_values=[-200])
        )


def two_files(folder, stamp=0.0, step=20):
    """A sensor at 1 Hz, and an analyser's means over `step` seconds, stamped `stamp` after each interval's middle."""
    rng, seconds = np.random.default_rng(1), np.arange(3000)
    ppm = 5 + np.convolve(rng.normal(size=3059), np.hanning(60), "valid") / 3
    cell = np.rint(300 + 40 * ppm + rng.normal(0, 3, len(ppm)))
    write_log(folder / "log.csv", time=START + pd.to_timedelta(seconds, "s"), cell=cell)
    stamps = START + pd.to_timedelta(seconds[::step] + step / 2 + stamp, "s")
    means = ppm.reshape(-1, step).mean(axis=1).round(3)
    write_log(folder / "ref.csv", Date=stamps.strftime("%d.%m.%Y %H:%M:%S"), co=means)
    return cell.reshape(-1, step).mean(axis=1), means


def joined(folder, shift="", **how):
    return read_training([folder / "log.csv"], target=Target("co", f"{folder / 'ref.csv'}{shift}", **how))


@pytest.mark.parametrize(("stamp", "words"), [(0, "are centred on"), (10, "end at"), (-10, "begin at")])
def test_the_sensor_is_averaged_over_each_interval_wherever_that_is_stamped(stamp, words, tmp_path):
    cell, ppm = two_files(tmp_path, stamp)
    (tmp_path / "ref.csv").write_text((tmp_path / "ref.csv").read_text().replace("05.03.2024", "2024-03-05"))
    log = joined(tmp_path)
    assert np.array_equal(log.readings[:, 0], cell.round()) and np.array_equal(log.numbers, ppm)
    assert (log.period_ms, log.unaveraged.period_ms) == (20_000, 1000)
    assert re.search(f"matched 150 of the 150 rows of .* with 3,000 of .* 20 s that {words} its times", log.notes[-2])
    assert log.notes[-1] == "no constant lag would fit clearly better"
    assert np.array_equal(joined(tmp_path, averaged=False).numbers, ppm.repeat(20))


@pytest.mark.parametrize("lag", [70, -120])
def test_a_lag_is_found_and_its_advice_applies_it(lag, tmp_path):
    cell, _ = two_files(tmp_path, lag)
    shift = re.search(r"would fit better.*ref.csv(@\S+)$", joined(tmp_path).notes[-1])[1]
    assert shift == f"@{-lag:+}s"
    assert np.array_equal(joined(tmp_path, shift).readings[:, 0], cell.round())


def test_times_that_do_not_overlap_are_refused_with_both_spans(tmp_path):
    two_files(tmp_path, 2 * 3600)
    with pytest.raises(InputError, match=r"do not overlap.*05 12:00 to 2024-03-05 12:49.*05 10:00 to 2024-03-05 10:49"):
        joined(tmp_path)
    assert len(joined(tmp_path, "@-2h").numbers) == 150


def test_a_gap_in_the_reference_matches_nothing(tmp_path):
    _, ppm = two_files(tmp_path)
    pd.read_csv(tmp_path / "ref.csv").drop(range(50, 60)).to_csv(tmp_path / "ref.csv", index=False)
    assert np.array_equal(joined(tmp_path).numbers, np.delete(ppm, range(50, 60)))


def test_a_log_with_no_time_cannot_be_joined(tmp_path):
    two_files(tmp_path)
    write_log(tmp_path / "log.csv", cell=CELL)
    with pytest.raises(InputError, match=r"log\.csv: no column is a time"):
        joined(tmp_path)


def test_a_log_can_be_its_own_slow_reference_and_a_sensor_can_share_the_targets_name(tmp_path):
    seconds = {"time (s)": np.arange(200)}
    slow = np.where(np.arange(200) % 5 == 2, PPM.repeat(5), np.nan)
    own = write_log(tmp_path / "own.csv", **seconds, cell=CELL.repeat(5), co=slow)
    other = write_log(tmp_path / "other.csv", **seconds, co=CELL.repeat(5))
    ref = write_log(tmp_path / "ref.csv", **{"time (s)": np.arange(2, 200, 5)}, co=PPM)
    for path, reference, name in ((own, own, "cell"), (other, ref, "co")):
        log = read_training([path], target=Target("co", str(reference)))
        assert log.names == (name,) and np.array_equal(log.numbers, PPM) and np.array_equal(log.readings[:, 0], CELL)


def test_a_sensor_that_is_swept_is_not_taken_for_a_counter(tmp_path):
    path = write_log(tmp_path / "log.csv", k=np.arange(40), cell=100 + 15 * np.arange(40), damp=CELL, co=np.sort(PPM))
    assert read_training([path], target=Target("co")).names == ("cell", "damp")
