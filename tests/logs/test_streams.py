"""Recordings are made of streams, and each stream has a clock, a rate and a unit."""

import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.logs.rates.resampling import at_one_rate
from phiq.logs.reading import read_for, read_training
from support import cli

EPOCH = 1_741_080_000


def save(path, columns, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False, **how)
    return path


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(0, 1, shape).round(3)


def sizes(log):
    return np.bincount(log.recordings).tolist()


def class_names(log):
    return [log.labels.names[k] for k in log.classes]


# Files of one recording

TAKES = [(label, take) for label in ("driving", "parked") for take in (1, 2)]


def phone_export(folder, pattern, streams, dated=True, columns=("xyz", "xyz")):
    """Two streams of 40 rows at 50 Hz for each take. Returns all their readings."""
    readings = noise(0, len(TAKES), 40, 6)
    for k, (label, take) in enumerate(TAKES):
        for s, (stream, names) in enumerate(zip(streams, columns, strict=True)):
            seconds = np.arange(40) / 50 + 0.003 * s
            time = {"time": (EPOCH + 600 * k) * 10**9 + np.rint(seconds * 1e9).astype(int)} if dated else {}
            own = dict(zip(names, readings[k, :, 3 * s : 3 * s + 3].T, strict=True))
            path = folder / pattern.format(label=label, take=take, stream=stream)
            save(path, time | {"seconds_elapsed": seconds} | own)
    return readings.reshape(-1, 6)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(
    ("pattern", "streams"),
    [
        ("{label}/2025-03-04_09-0{take}-00/{stream}.csv", ("Accelerometer", "Gyroscope")),
        ("{label}_{take}/{stream}.csv", ("Linear Acceleration", "Magnetometer")),
        ("{label}.{take}.{stream}.csv", ("acc", "gyro")),
        ("{stream}_{label}-{take}.csv", ("accel", "mag")),
        ("{label}/{take}_{stream}.csv", ("ACC", "GYR")),
        ("{stream}/{label}.{take}.csv", ("acc", "gyro")),
        ("{label}/{take}/{stream}.csv", ("iis3dwb_acc", "ism330dhcx_gyro")),
    ],
)
def test_a_file_for_each_sensor_is_one_recording(tmp_path, pattern, streams, dated):
    readings = phone_export(tmp_path, pattern, streams, dated)
    log = read_training([tmp_path], label="file")
    assert log.names == tuple(f"{stream}.{axis}" for stream in streams for axis in "xyz")
    assert np.array_equal(log.readings, readings)
    assert (class_names(log), sizes(log), log.period_ms) == (["driving"] * 80 + ["parked"] * 80, [40] * 4, 20)
    assert (log.streams, log.periods_ms) == (streams, (None,) * 6)


@pytest.mark.parametrize(
    ("dated", "columns", "names"),
    [
        (False, ("abc", "def"), list("abcdef")),
        (True, ("xyz", "xyz"), [f"{stream}.{axis}" for stream in ("ankle", "wrist") for axis in "xyz"]),
    ],
)
def test_columns_or_dates_show_streams_whatever_their_names(tmp_path, dated, columns, names):
    readings = phone_export(tmp_path, "{label}/{take}/{stream}.csv", ("ankle", "wrist"), dated, columns)
    log = read_training([tmp_path], label="file")
    assert list(log.names) == names and np.array_equal(log.readings, readings)


@pytest.mark.parametrize(
    ("pattern", "dated"), [("{label}/{stream}{take}.csv", False), ("{stream}.{label}.{take}.csv", False)]
)
def test_recordings_of_the_same_sensors_stay_apart(tmp_path, pattern, dated):
    phone_export(tmp_path, pattern, ("run", "walk"), dated)
    log = read_training([tmp_path], label="file")
    assert (log.names, sorted(log.labels.names), sizes(log)) == (("x", "y", "z"), ["run", "walk"], [40] * 8)


def test_classes_named_after_one_sensor_stay_apart(tmp_path):
    for k, name in enumerate(("walk_acc", "run_acc")):
        save(tmp_path / f"{name}.csv", {"millis": 20 * np.arange(40), "x": noise(k, 40)})
    assert sizes(read_training([tmp_path], label="file")) == [40, 40]


def test_a_phones_other_files_do_not_stop_the_join(tmp_path):
    readings = phone_export(tmp_path, "{label}/{take}/{stream}.csv", ("Accelerometer", "Gyroscope"))
    for label, take in TAKES:
        save(tmp_path / label / str(take) / "Metadata.csv", [{"version": 3, "device name": "Pixel 7"}])
        save(tmp_path / label / str(take) / "meta" / "device.csv", [{"property": "model", "value": "Pixel 7"}])
    save(tmp_path / "parked/2/Barometer.csv", {"time": EPOCH + 1800 + np.arange(4) / 5, "pressure": noise(0, 4)})
    log = read_training([tmp_path], label="file")
    assert np.array_equal(log.readings, readings)
    assert "left out Metadata.csv, device.csv" in log.notes[0] and "pressure" in log.unusable
    (tmp_path / "parked/2/Annotation.csv").touch()
    assert class_names(read_training([tmp_path], label="file")) == class_names(log)


def test_an_empty_annotation_has_no_events_where_others_have_spans(tmp_path):
    phone_export(tmp_path, "{label}/{take}/{stream}.csv", ("Accelerometer", "Gyroscope"), dated=False)
    for label, take in TAKES:
        (tmp_path / label / str(take) / "Annotation.csv").touch()
    (tmp_path / "parked/2/Annotation.csv").write_text("start,end,label\n0.19,0.39,bump\n")
    assert class_names(read_training([tmp_path], label="file")).count("bump") == 10


def test_two_machines_logged_at_once_stay_apart(tmp_path):
    for day in (1, 2, 3):
        for k, label in enumerate(("healthy", "worn")):
            columns = {"time": EPOCH + 86_400 * day + np.arange(20), "x": noise(2 * day + k, 20)}
            save(tmp_path / f"day{day}" / f"{label}.csv", columns)
    assert sorted(read_training([tmp_path], label="file").labels.names) == ["healthy", "worn"]
    for day, name in enumerate(("monday", "tuesday", "friday"), 1):
        (tmp_path / f"day{day}").rename(tmp_path / name)
    with pytest.raises(phiq.InputError, match=r"healthy.csv.*worn.csv cover the same time and have the same columns"):
        read_training([tmp_path], label="file")


def test_sensors_that_cannot_be_joined_are_not_taken_for_classes(tmp_path):
    for k, name in enumerate(("a/acc.csv", "a/gyro.csv", "b/acc.csv", "b/gyro.csv")):
        save(tmp_path / name, {"x": noise(k, 20)})
    with pytest.raises(phiq.InputError, match="named as sensors of one recording, but one has no time"):
        read_training([tmp_path], label="file")


def test_one_recording_is_evaluated_with_the_names_that_all_had(tmp_path):
    readings = phone_export(tmp_path / "logs", "{label}/{take}/lsm6dsv_{stream}.csv", ("acc", "gyro"))
    design = phiq.design(tmp_path / "logs", label="file", tune=False, channels=["gyro.y"])
    log = read_for(design, [tmp_path / "logs" / "parked" / "2"])
    assert np.array_equal(log.readings[:, 0], readings[120:, 4]) and set(class_names(log)) == {"parked"}


def test_one_long_file_of_weather_serves_each_short_recording(tmp_path):
    save(tmp_path / "weather.csv", {"time": EPOCH + 10 * np.arange(30), "air": (air := noise(9, 30))})
    for k, name in enumerate(("calm", "fire")):
        save(tmp_path / f"{name}.csv", {"time": EPOCH + 200 * k + np.arange(50), "x": noise(k, 50)})
    log = read_training([tmp_path], label="file")
    assert log.readings[:, 1].tolist() == np.repeat([*air[:5], *air[20:25]], 10).tolist()
    assert (log.names, log.periods_ms, sorted(log.labels.names)) == (("x", "air"), (None, 10_000), ["calm", "fire"])


# Slow sensors


def slow_log(path, layout, millis, slow_rows):
    """A fast sensor on every row, and a slow one on some. Returns the slow one's readings, with NaN between."""
    rows = len(millis)
    fast, slow = noise(1, rows), np.full(rows, np.nan)
    slow[slow_rows] = 20 + np.arange(len(slow_rows)) // 2 % 7 * 3 % 5
    table = pd.DataFrame({"millis": millis, "ax": fast, "temp": slow, "label": np.arange(rows) // 50 % 2})
    if layout == "files":
        save(path / "imu.csv", table.drop(columns="temp"))
        save(path / "air.csv", table[["millis", "temp"]].dropna())
    elif layout == "long":
        save(path / "log.csv", table.melt(["millis", "label"], var_name="sensor").dropna().sort_values("millis"))
    else:
        save(path / "log.csv", table[["millis", "label", "ax", "temp"]] if layout == "last column" else table)
    return slow


@pytest.mark.parametrize("layout", ["column", "last column", "files", "long"])
def test_a_slow_sensor_is_held_but_not_across_a_gap(tmp_path, layout):
    millis = 10 * np.arange(400) + 300 * (np.arange(400) >= 205)
    slow = slow_log(tmp_path, layout, millis, np.arange(0, 400, 20))
    log = read_training([tmp_path], label="label")
    held = np.delete(pd.Series(slow).ffill().to_numpy(), range(205, 220))
    assert log.readings[:, log.names.index("temp")].tolist() == held.tolist()
    assert (sizes(log), log.period_ms) == ([205, 180], 10)
    assert dict(zip(log.names, log.periods_ms, strict=True)) == {"ax": None, "temp": 200}


@pytest.mark.parametrize("layout", ["column", "files", "long"])
def test_a_slow_sensor_that_stops_is_not_held_for_ever(tmp_path, layout):
    slow_log(tmp_path, layout, 10 * np.arange(400), np.arange(0, 300, 20))
    assert len(read_training([tmp_path], label="label").readings) == pytest.approx(280 + 50, abs=1)


@pytest.mark.parametrize(
    "rows", [np.arange(100), *(np.flatnonzero(np.random.default_rng(0).random(400) < p) for p in (0.05, 0.3, 0.45))]
)
def test_a_dead_or_irregular_sensor_is_not_slow(tmp_path, rows):
    slow_log(tmp_path, "column", 10 * np.arange(400), rows)
    log = read_training([tmp_path], label="label")
    assert (log.names, len(log.readings)) == (("ax",), 400) and "temp: mostly empty" in " ".join(log.notes)


def test_a_slow_sensor_on_rows_of_its_own(tmp_path):
    fast = pd.DataFrame({"millis": 10 * np.arange(500), "ax": noise(0, 500), "label": np.arange(500) // 250})
    slow = pd.DataFrame({"millis": 1000 * np.arange(5) - 3, "temp": [20, 24, 21, 23, 22]})
    log = read_training([save(tmp_path / "log.csv", pd.concat([fast, slow]).sort_values("millis"))], label="label")
    assert log.readings.tolist() == np.c_[fast.ax, slow.temp.repeat(100)].tolist()
    assert (log.period_ms, log.periods_ms) == (10, (None, 1000))


def test_a_slow_sensor_alone_gives_the_log_its_period(tmp_path):
    slow = slow_log(tmp_path, "column", 10 * np.arange(400), np.arange(0, 400, 20))
    log = read_training([tmp_path], label="label", channels=["temp"])
    assert (log.readings[:, 0].tolist(), log.period_ms, log.periods_ms) == (slow[::20].tolist(), 200, (None,))


# Streams that are written when they change


def moment(seconds):
    return (datetime(2025, 3, 4, 9) + timedelta(seconds=seconds)).isoformat() + ".000Z"


CHANGES = [(0, "off"), (600, "on"), (1200, "unavailable"), (1500, "off"), (2400, "on")]
STATES = ["off"] * 10 + ["on"] * 10 + ["off"] * 15 + ["on"] * 20


@pytest.mark.parametrize("order", ["first", "last", "by time"])
@pytest.mark.parametrize(("lag", "spell"), [(0, moment), (2, moment), (0, lambda seconds: EPOCH + seconds)])
def test_a_label_that_is_written_when_it_changes(tmp_path, order, lag, spell):
    readings = noise(3, 60, 2)
    sensors = [(f"sensor.{'ab'[s]}", readings[k, s], 60 * k + 5 + lag * s) for s in (0, 1) for k in range(60)]
    sensors[30] = ("sensor.a", "unknown", sensors[30][2])
    changes = [("binary_sensor.kettle", state, seconds) for seconds, state in CHANGES]
    rows = changes + sensors if order == "first" else sensors + changes
    rows = sorted(rows, key=lambda row: row[2]) if order == "by time" else rows
    text = "".join(f"{name},{state},{spell(seconds)}\n" for name, state, seconds in rows)
    (path := tmp_path / "history.csv").write_text(f"entity_id,state,last_changed\n{text}")
    log = read_training([path], label="binary_sensor.kettle").labelled()
    assert (log.names, log.period_ms, class_names(log)) == (("sensor.a", "sensor.b"), 60_000, STATES[:25] + STATES[26:])
    assert np.array_equal(log.readings, np.delete(readings, [20, 21, 22, 23, 24, 30], axis=0))


@pytest.mark.parametrize("spell", [moment, lambda seconds: EPOCH + seconds])
def test_labels_that_change_in_a_file_of_their_own(tmp_path, spell):
    save(tmp_path / "air.csv", {"time": [spell(60 * k + 5) for k in range(60)], "damp": noise(0, 60)})
    save(tmp_path / "switch.csv", [{"time": spell(seconds), "kettle": state} for seconds, state in CHANGES])
    log = read_training([tmp_path], label="kettle", positive=["on"], negative=["off"])
    assert class_names(log.labelled()) == STATES


# Clocks


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [
        ("time[us]", 1_900_000_000, 25_000),
        ("micros", 1_900_000_000, 25_000),
        ("Time (µs)", 1_900_000_000_000, 25_000),
        ("timestamp_ms", 1_000_000_000, 25),
        ("uptime_usec", 2_000_000_000, 25_000),
        ("t (ns)", 20_000_000_000_000, 25_000_000),
    ],
)
def test_a_headers_unit_wins_over_what_its_values_look_like(tmp_path, name, first, step):
    path = save(tmp_path / "log.csv", {name: first + step * np.arange(40), "x": noise(0, 40), "label": [0, 1] * 20})
    log = read_training([path], label="label")
    assert (log.period_ms, log.dated) == (25, False)


@pytest.mark.parametrize(
    "start", [{"Date": "2025-03-04 09:20:00"}, {"Date": "04.03.2025"}, {"Date": "2025-03-04", "Start": "09:20:00"}]
)
@pytest.mark.parametrize("own", [{"Timestamp": EPOCH + np.arange(40) / 20}, {"millis": 50 * np.arange(40)}])
def test_a_samples_own_time_wins_over_the_date_of_its_recording(tmp_path, start, own):
    path = save(tmp_path / "log.csv", start | own | {"x": noise(0, 40), "label": [0, 1] * 20}, sep=";")
    log = read_training([path], label="label")
    assert (log.names, log.period_ms) == (("x",), 50)


@pytest.mark.parametrize(
    ("summer", "winter", "hours"),
    [("CEST", "CET", 2), ("+02:00", "+01:00", 2), ("EDT", "EST", -4), ("BST", "GMT", 1), ("GMT+0200", "GMT+0100", 2)],
)
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%Y-%m-%d,%H:%M:%S"])
def test_time_runs_on_when_the_clocks_go_back(tmp_path, summer, winter, hours, spelling):
    start = datetime(2025, 10, 26, 2, 40)
    local = [(start + timedelta(minutes=k - 60 * (k >= 20)), winter if k >= 20 else summer) for k in range(40)]
    rows = "".join(f"{when:{spelling}} {zone},{k * k % 11},{k % 2}\n" for k, (when, zone) in enumerate(local))
    (path := tmp_path / "log.csv").write_text(f"{'date,' * (',' in spelling)}time,x,label\n{rows}")
    log = read_training([path], label="label")
    assert log.times.tolist() == [pd.Timestamp(start).timestamp() - 3600 * hours + 60 * k for k in range(40)]


# Units


def two_files(folder, first, second, gain=1, offset=0):
    """The second file's readings are the first's unit times `gain`, plus `offset`. Returns them in the first's."""
    readings = 20 + noise(0, 2, 30) + [[0], [10]]
    for name, head, values in (("calm", first, readings[0]), ("fire", second, readings[1] * gain + offset)):
        head, _, suffix = head.partition("|")
        (folder / f"{name}.csv").write_text(
            f"{head}\n" + "".join(f"{k},{value:.10g}{suffix}\n" for k, value in enumerate(values))
        )
    return readings.ravel()


@pytest.mark.parametrize(
    ("first", "second", "gain", "offset", "unit"),
    [
        ("time,x\ns,V", "time,x\ns,mV", 1000, 0, "V"),
        ("time,x (°C)", "time,x (°F)", 1.8, 32, "°C"),
        ("time,x [m/s2]", "time,X (g)", 1 / 9.80665, 0, "m/s2"),
        ("time,x (m/s^2)", "time,x (m/s²)", 1, 0, "m/s^2"),
        ("time,x (V)\ns,-", "time,x\uff08mV\uff09", 1000, 0, "V"),
        ("time,x| hPa", "time,x (kPa)", 0.1, 0, "hPa"),
    ],
)
def test_units_of_one_kind_are_converted(tmp_path, first, second, gain, offset, unit):
    readings = two_files(tmp_path, first, second, gain, offset)
    log = read_training([tmp_path], label="file")
    assert log.units == (unit,) and log.readings[:, 0] == pytest.approx(readings)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("time,x (V)", "time,x (mA)", "in V in .*calm.csv, but in mA in .*fire.csv"),
        ("time,x\ns,%RH", "time,x\ns,ppm", "in %RH in .*calm.csv, but in ppm in .*fire.csv"),
        ("time,x (m/s2)", "time,x", "in m/s2 in .*calm.csv, but has no unit in .*fire.csv"),
        ("time,x", "time,x (g)", "in g in .*fire.csv, but has no unit in .*calm.csv"),
    ],
)
def test_other_mixes_are_refused(tmp_path, first, second, message):
    two_files(tmp_path, first, second)
    with pytest.raises(phiq.InputError, match=message):
        read_training([tmp_path], label="file")


def test_units_that_change_within_a_file_are_refused(tmp_path):
    two_files(tmp_path, "time,x\ns,V", "time,x\ns,mV")
    (both := tmp_path / "both.csv").write_text("".join((tmp_path / f"{n}.csv").read_text() for n in ("calm", "fire")))
    with pytest.raises(phiq.InputError, match="line 34: the units change"):
        read_training([both], label=None, anomaly=True)


def test_a_design_takes_the_specs_unit_and_brings_later_logs_to_it(tmp_path):
    readings = two_files(tmp_path, "time,x", "time,x (mV)", 1000)
    design = phiq.design(tmp_path, label="file", tune=False, channel={"x": {"unit": "V"}})
    assert design.inputs[0].unit == "V" and design.made.training.error == 0
    two_files(tmp_path, "time,x (mV)", "time,x (kV)", 1e-3)
    assert read_for(design, [tmp_path]).readings[:, 0] == pytest.approx(readings * np.repeat([1e-3, 1], 30))
    two_files(tmp_path, "time,x (mA)", "time,x (mA)")
    with pytest.raises(phiq.InputError, match="in mA, which cannot be converted to the V"):
        phiq.evaluate(design, tmp_path)


def test_missing_values_hold_however_the_unit_is_spelt(tmp_path):
    columns = {"ax (m/s²)": [1, 2, -99, 8, 9] * 10, "label": [0, 0, 0, 1, 1] * 10}
    path = save(tmp_path / "log.csv", columns)
    design = phiq.design(path, tune=False, channel={"ax (m/s2)": {"missing_values": [-99]}})
    assert design.made.read.rows == len(read_for(design, [path]).readings) == 40


def test_a_pin_in_brackets_is_no_unit(tmp_path):
    path = save(tmp_path / "log.csv", {"heat (A0)": [100, 200, 800, 900] * 10, "label": [0, 0, 1, 1] * 10})
    (heat,) = phiq.design(path, tune=False, channel={"heat (A0)": {"pin": "A0"}}).inputs
    assert (heat.unit, heat.pin) == ("", "A0")


# Rates


def tones(folder, name, rate, hertz, seconds=4, spread=0, seed=0, **more):
    times = np.arange(round(seconds * rate)) / rate
    signal = 512 + sum(100 * np.sin(2 * np.pi * each * times) for each in hertz) + spread * noise(seed, len(times))
    return save(folder / name, {"time (s)": times, "x": np.rint(signal).astype(int)} | more)


@pytest.mark.parametrize("rate", [100, 62.5, 119, 400])
def test_a_faster_recording_is_filtered_to_the_slowest_rate(tmp_path, rate):
    tones(tmp_path, "calm.csv", 50, [5])
    tones(tmp_path, "fire.csv", rate, [5, 30])  # picked at 50 Hz, 30 Hz would pass for 20
    log = at_one_rate(read_training([tmp_path], label="file"), filtered=True)
    slow, fast = (log.readings[log.recordings == k, 0] for k in (0, 1))
    assert (log.period_ms, len(fast)) == (20, 200) and not np.any(fast % 1)
    assert np.abs(fast - slow)[15:-15].max() <= 2


def test_labels_and_lost_rows_are_not_interpolated(tmp_path):
    tones(tmp_path, "slow.csv", 50, [5], label="a")
    table = pd.read_csv(tones(tmp_path, "fast.csv", 100, [5], label=["a"] * 101 + ["c"] * 150 + ["b"] * 149))
    save(tmp_path / "fast.csv", table.drop(range(300, 303)))
    log = at_one_rate(read_training([tmp_path], label="label"), filtered=True)
    assert class_names(log)[:198] == ["a"] * 51 + ["c"] * 75 + ["b"] * 72
    assert log.times[:198] == pytest.approx(np.delete(np.arange(200), [150, 151]) / 50)
    assert np.abs(log.readings[:198, 0] - np.delete(log.readings[198:, 0], [150, 151])).max() <= 6


def test_a_design_cannot_learn_the_rate(tmp_path):
    for take in range(6):
        tones(tmp_path, f"ok.{take}.csv", 100, [5.1], 6.4, spread=10, seed=take)
        tones(tmp_path, f"worn.{take}.csv", 50, [5.1], 6.4, spread=10, seed=10 + take)
    log = at_one_rate(read_training([tmp_path], label="file"), filtered=True)
    rest = log.readings[:, 0] - 100 * np.sin(2 * np.pi * 5.1 * log.times)
    assert [rest[log.classes == k].std() for k in (0, 1)] == pytest.approx([10, 10], rel=0.07)
    made = phiq.design(tmp_path, label="file", window=32).made
    assert made.held_out.error > 0.35 and (made.read.rate_hz, made.read.resampled_from_hz) == (50, (100,))


def test_rates_that_are_far_apart_are_refused(tmp_path):
    tones(tmp_path, "calm.csv", 1, [0.1], 40)
    tones(tmp_path, "fire.csv", 100, [5])
    with pytest.raises(phiq.InputError, match=r"fire.csv, line 2 is at 100 Hz, but .*calm.csv, line 2 is at 1 Hz"):
        phiq.design(tmp_path, label="file", window=8)


def test_evaluate_and_predict_bring_a_log_to_the_designs_rate(tmp_path):
    for take in range(3):
        for rate, extra in ((50, []), (200, [35]), (25, [])):  # 35 Hz would pass for the other class's 15
            tones(tmp_path / str(rate), f"ok.{take}.csv", rate, [5, *extra], spread=3, seed=take)
            tones(tmp_path / str(rate), f"worn.{take}.csv", rate, [5, 15], spread=3, seed=10 + take)
    design = phiq.design(tmp_path / "50", label="file", window=25, tune=False)
    assert phiq.evaluate(design, tmp_path / "200").error < 0.1
    assert len(phiq.predict(design, tmp_path / "200")) == 48
    with pytest.raises(phiq.InputError, match="is for a sample every"):
        phiq.evaluate(design, [tmp_path / "200", tmp_path / "25"])


def test_a_rule_gets_picked_readings_and_single_samples_get_all(tmp_path):
    tones(tmp_path, "calm.csv", 10, [1])
    fast = pd.read_csv(tones(tmp_path, "fire.csv", 20, [7])).x.tolist()
    steady = phiq.design(tmp_path, label="file", tune=False, debounce="2/3")
    assert read_for(steady, [tmp_path]).readings[40:, 0].tolist() == fast[::2] and steady.setup.period_ms == 100
    read = phiq.design(tmp_path, label="file", tune=False).made.read
    assert (read.rows, read.rate_hz, read.other_rates_hz) == (120, 20, (10,))


# What was read


def test_the_summary_begins_with_what_was_read(tmp_path):
    for k, (label, take) in enumerate(TAKES):
        unit, fast = ("g", "mg")[take - 1], (noise(k, 100) + 5 * (k > 1)) * 1000 ** (take - 1)
        save(tmp_path / "logs" / f"{label}.{take}.imu.csv", {"millis": 20 * np.arange(100), f"ax ({unit})": fast})
        save(tmp_path / "logs" / f"{label}.{take}.air.csv", {"millis": 200 * np.arange(10), "t1 (C)": noise(k, 10)})
    command = ["design", tmp_path / "logs", "--label", "file", "--no-tune", "-o", tmp_path / "design.json"]
    assert cli(*command).out.splitlines()[:4] == [
        "Read 400 rows in 4 recordings, at 50 Hz",
        "  Classes: driving (200 rows in 2 recordings), parked (200 rows in 2 recordings)",
        "  Streams, joined by time: air, imu",
        "  Channels: t1 in C, read every 0.2 s; ax in g (converted from mg)",
    ]
    read = json.loads(cli(*command, "--json").out)["made"]["read"]
    assert (read["rate_hz"], read["channels"][0]) == (50, {"name": "t1 (C)", "unit": "C", "period_ms": 200})
    assert phiq.load_design(tmp_path / "design.json").made.read.streams == ("air", "imu")
