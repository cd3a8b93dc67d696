"""Recordings as phones, meters and loggers save them."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import phiq
from phiq.logs.reading import read_for, read_training

EPOCH = 1_741_080_000
TAKES = [(label, take) for label in ("run", "walk") for take in (1, 2)]


def save(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def noise(seed, rows=40):
    return np.random.default_rng(seed).normal(0, 1, rows).round(3)


def export(folder, streams, pattern="{label}{take}/{stream}.csv", longer=0):
    """`streams` has each file's column. Each take has `longer` more rows than the last."""
    for k, (label, take) in enumerate(TAKES):
        rows = 40 + longer * k
        for s, (stream, column) in enumerate(streams.items()):
            path = folder / pattern.format(label=label, take=take, stream=stream)
            save(path, {"time": np.arange(rows) / 50, column: noise(10 * k + s, rows)})


def read(folder, **how):
    return read_training([folder], label="file", **how)


@pytest.mark.parametrize("pattern", ["{label}{take}/{stream}.csv", "{label}.{take}_{stream}.csv"])
@pytest.mark.parametrize(
    ("streams", "longer"),
    [(("Beschleunigung", "Drehrate"), 0), (("Acelerómetro", "Giroscopio"), 0), (("ankle", "wrist"), 10)],
)
def test_names_or_lengths_show_streams_with_no_dates(tmp_path, pattern, streams, longer):
    export(tmp_path, dict.fromkeys(streams, "x"), pattern, longer)
    log = read(tmp_path)
    assert (log.names, log.labels.names) == (tuple(f"{each}.x" for each in streams), ("run", "walk"))
    assert np.array_equal(log.readings[:40].T, [noise(0), noise(1)])


def test_channels_say_whether_files_are_sensors_or_classes(tmp_path):
    export(tmp_path, {"ankle": "x", "wrist": "x"})
    with pytest.raises(phiq.InputError, match=r'sensors, add --channels "ankle.x,wrist.x", and .* --channels "x"'):
        read(tmp_path)
    assert read(tmp_path, channels=["x"]).labels.names == ("ankle", "wrist")
    design = phiq.design(tmp_path, label="file", channels=["wrist.x"], tune=False)
    assert design.labels.names == ("run", "walk")
    assert np.array_equal(read_for(design, [tmp_path / "run1"]).readings[:, 0], noise(1))


def test_each_subjects_folder_has_a_file_for_each_class(tmp_path):
    for k, name in enumerate(("anna/run", "anna/walk", "bob/run", "bob/walk")):
        save(tmp_path / f"{name}.csv", {"time": np.arange(40) / 50, "x": noise(k)})
    assert read(tmp_path).labels.names == ("run", "walk")


def test_two_chips_of_one_kind_beside_another(tmp_path):
    export(tmp_path, {"iis3dwb_acc": "x", "ism330dhcx_acc": "x", "stts22h_temp": "heat"})
    assert read(tmp_path).names == ("iis3dwb_acc.x", "ism330dhcx_acc.x", "heat")


def test_an_export_of_one_sensor_has_descriptions_too(tmp_path):
    export(tmp_path, {"Raw Data": "x"})
    for label, take in TAKES:
        save(tmp_path / f"{label}{take}/meta/device.csv", [{"property": "model", "value": "Pixel"}])
    assert len(read(tmp_path).readings) == 160


def test_a_sensor_is_left_out_only_if_it_is_empty_in_every_recording(tmp_path):
    export(tmp_path, {"Accelerometer": "x", "Gyroscope": "x"})
    for label, take in TAKES:
        (tmp_path / f"{label}{take}/Pedometer.csv").touch()
        save(tmp_path / f"{label}{take}/Battery.csv", [{"time": 0.1, "level": 0.8}])
    assert "left out Battery.csv, Pedometer.csv: under two readings" in read(tmp_path).notes
    (tmp_path / "run2/Gyroscope.csv").write_text("")
    with pytest.raises(phiq.InputError, match=r"run2/Gyroscope.csv: the file is empty"):
        read(tmp_path)


def test_clocks_in_two_time_zones_are_not_joined(tmp_path):
    seconds = EPOCH + 60 * np.arange(300)
    save(tmp_path / "a.csv", {"time": seconds, "x": noise(0, 300)})
    local = pd.to_datetime(seconds + 3600, unit="s")
    save(tmp_path / "b.csv", {"time": local, "y": noise(1, 300)})
    with pytest.raises(phiq.InputError, match="begins and ends 1 h after"):
        read_training([tmp_path], label=None, anomaly=True)
    save(tmp_path / "b.csv", {"time": [f"{each}+01:00" for each in local], "y": noise(1, 300)})
    assert np.array_equal(read_training([tmp_path], label=None, anomaly=True).readings[:, 1], noise(1, 300))


def read_one(path, columns):
    return read_training([save(path / "log.csv", columns)], label=None, anomaly=True)


def test_a_meter_changes_its_range(tmp_path):
    volts = 1 + noise(0) / 10
    small = volts < 1
    log = read_one(
        tmp_path, {"Value": np.where(small, 1000 * volts, volts).round(4), "Unit": np.where(small, "mV", "V")}
    )
    assert log.units == ("V",) and log.readings[:, 0] == pytest.approx(volts)


def test_a_column_of_devices_is_not_one_of_units(tmp_path):
    assert read_one(tmp_path, {"x": noise(0, 42), "unit": np.repeat(list("ABC"), 14)}).units == ("",)


def test_a_long_layout_has_a_unit_on_each_row(tmp_path):
    heat = 20 + noise(0)
    for name, unit, values in (("calm", "°C", heat), ("fire", "°F", heat * 1.8 + 32)):
        rows = [row for k in range(40) for row in ((k, "heat", round(values[k], 5), unit), (k, "damp", k % 7, "%"))]
        save(tmp_path / f"{name}.csv", pd.DataFrame(rows, columns=["time", "sensor", "value", "unit"]))
    log = read(tmp_path)
    assert log.units == ("°C", "%") and log.readings[:, 0] == pytest.approx(np.tile(heat, 2))


@pytest.mark.parametrize(
    ("first", "second", "gain", "offset"),
    [
        ("temp_C", "temp_F", 1.8, 32),
        ("U/V", "U/mV", 1000, 0),
        ("U in V", "U in mV", 1000, 0),
        ("T ['C]", "T [K]", 1, 273.15),
    ],
)
def test_a_unit_at_the_end_of_a_name(tmp_path, first, second, gain, offset):
    save(tmp_path / "calm.csv", {first: noise(0)})
    later = save(tmp_path / "fire.csv", {second: ((3 + noise(1)) * gain + offset).round(6)})
    assert read(tmp_path).readings[40:, 0] == pytest.approx(3 + noise(1))
    design = phiq.design(tmp_path, label="file", tune=False)
    assert read_for(design, [later]).readings[:, 0] == pytest.approx(3 + noise(1))


def test_a_later_header_with_another_unit_is_refused(tmp_path):
    parts = [pd.DataFrame({"time": range(40), f"heat ({unit})": noise(0)}).to_csv(index=False) for unit in ("°C", "°F")]
    (tmp_path / "log.csv").write_text("".join(parts), encoding="utf-8")
    with pytest.raises(phiq.InputError, match="line 42: the units change"):
        read_training([tmp_path], label=None, anomaly=True)


def test_a_damaged_first_row_is_not_the_header(tmp_path):
    times = pd.to_datetime(EPOCH + np.arange(40), unit="s")
    log = read_one(tmp_path, {"time": times, "x": ["#REF!", *noise(0, 39)], "y": noise(1)})
    assert log.names == ("x", "y") and np.array_equal(log.readings[:, 0], noise(0, 39))


@pytest.mark.parametrize("bunch", [2, 3, 8])
def test_rows_that_arrive_in_bunches_have_their_mean_rate(tmp_path, bunch):
    row = np.arange(240)
    log = read_one(tmp_path, {"time": (row // bunch * bunch / 100 + row % bunch / 1e4).round(4), "x": noise(0, 240)})
    assert log.period_ms == 10


@pytest.mark.parametrize("name", ["t/ms", "Zeit in ms", "時間 (ms)"])
def test_other_spellings_of_a_time(tmp_path, name):
    assert read_one(tmp_path, {name: 20 * np.arange(40), "x": noise(0)}).period_ms == 20


@pytest.mark.parametrize("scalars", [{"Tinterval": 0.002}, {"rate": 25, "sr": 500}])
def test_a_mat_files_rate(tmp_path, scalars):
    savemat(tmp_path / "log.mat", {"A": noise(0), **scalars})
    assert read_training([tmp_path], label=None, anomaly=True).period_ms == 2


def test_a_stated_rate_is_shown_and_a_chosen_window_may_be_stated(tmp_path):
    for k, (label, take) in enumerate(TAKES):
        save(tmp_path / f"logs/{label}.{take}.csv", {"x": noise(k, 128) * (1 if label == "run" else 20)})
    design = phiq.design(tmp_path / "logs", label="file", positive=["run"], window="auto", rate=50, tune=False)
    assert design.made.read.rate_hz == 50
    (spec := tmp_path / "spec.toml").write_text(f"window = {design.window.length}\n")
    phiq.generate(design, tmp_path / "out", board="host", spec=spec)
    spec.write_text(f"window = {2 * design.window.length}\n")
    with pytest.raises(phiq.InputError, match="the design was not made with that"):
        phiq.generate(design, tmp_path / "other", board="host", spec=spec)


def test_a_class_that_is_named_shows_that_the_folders_are_classes(tmp_path):
    for k, name in enumerate(f"{label}/{who}-1.csv" for label in ("run", "walk") for who in ("anna", "bob", "cy")):
        save(tmp_path / name, {"x": noise(k) + 9 * name.startswith("run")})
    design = phiq.design(tmp_path, label="file", subject="file", positive=["run"], tune=False)
    assert design.labels.names == ("walk", "run")
    assert set(read_for(design, [tmp_path / "run"]).classes) == {1}
