"""Made-up files of the kinds that people who log sensors have reported."""

from pathlib import Path

import numpy as np
import pytest

import phiq
from phiq.core.log import Log
from phiq.designer.problem.wild import without_glitches
from phiq.logs.reading import read_training
from support import DATA, cli, needs_data

CAPTURES, TABLES = (Path(__file__).parent / "cases" / kind for kind in ("captures", "tables"))
HOBO = ("Temp, °C (LGR S/N: 1111, SEN S/N: 1111)", "RH, % (LGR S/N: 1111, SEN S/N: 1111)")
SENSORS = {
    "named-one-a-line": ("Air", "Damp"),
    "one-entity-a-row": ("sensor.shed_air", "sensor.shed_damp"),
    "tuples": ("1", "2", "3"),
    "bracketed-time": ("1", "2", "3"),
    "blanks-then-commas": ("1", "2", "3"),
    "unit-on-every-cell": ("air", "damp"),
    "unit-after-date": ("1", "2"),
    "named-with-units": ("Tilt", "Turn"),
    "named-odd-names": ("Pump.Load(W)", "Pump.Flow"),
    "named-with-blanks": ("Probe 1", "Probe 2"),
    "named-any-order": ("air", "damp"),
    "named-single": ("light",),
    "comma-in-names": HOBO,
}


def read(name, **options):
    return read_training([TABLES / name], **{"label": "state"} | options)


def thresholds(design):
    return {c.name: [c.scale.reading(t) for t in c.thresholds] for c in design.channels}


@pytest.mark.parametrize("case", SENSORS)
def test_a_capture_has_every_sensor_and_no_error(case):
    log = read_training([CAPTURES / case], label="file")
    assert (sorted(log.names), len(log.readings), log.labels.positive) == (sorted(SENSORS[case]), 40, ("alarm",))
    design = phiq.design(CAPTURES / case, label="file", tune=False)
    cut = 250 if case == "named-single" else 25
    assert any(abs(t / cut - 1) < 0.12 for own in thresholds(design).values() for t in own)
    assert phiq.evaluate(design, CAPTURES / case).error == 0


def test_a_first_line_that_is_cut_is_left_out():
    log = read_training([CAPTURES / "cut-first-line"], label="file")
    assert np.bincount(log.classes).tolist() == [20, 20] and "(line 1)" in log.notes[0]


@pytest.mark.parametrize("flags", [("--channels", HOBO[0]), ("--ignore", HOBO[1]), ("--channels", "temp")])
def test_a_name_with_commas_can_be_asked_for(flags, tmp_path):
    done = cli("design", CAPTURES / "comma-in-names", "--label", "file", "--no-tune", *flags, "-o", tmp_path / "d.json")
    assert [c.name for c in phiq.load_design(tmp_path / "d.json").channels] == [HOBO[0]], done.err


def test_equal_classes_go_by_their_names(tmp_path):
    assert read_training([CAPTURES / "equal-classes"], label="file").labels.positive == ("fire",)
    for old, new in (("calm", "red"), ("fire", "blue")):
        (tmp_path / f"{new}.csv").write_bytes((CAPTURES / "equal-classes" / f"{old}.csv").read_bytes())
    assert read_training([tmp_path], label="file").labels.names == ("blue", "red")


@pytest.mark.parametrize(
    ("wild", "clean", "line"),
    [
        (CAPTURES / "one-wild-reading" / "log.csv", CAPTURES / "one-wild-reading" / "clean.csv", 32),
        (CAPTURES / "one-wild-reading" / "log-65535.csv", CAPTURES / "one-wild-reading" / "clean.csv", 32),
        (TABLES / "glitch.csv", TABLES / "no_glitch.csv", 7),
        (TABLES / "glitch65535.csv", TABLES / "no_glitch.csv", 7),
    ],
)
def test_a_wild_reading_is_named_and_changes_nothing(wild, clean, line, caplog):
    ours, theirs = (phiq.design(log, label="state", tune=False, bits=1).channels[0] for log in (wild, clean))
    assert (ours.scale, ours.thresholds) == (theirs.scale, theirs.thresholds)
    assert f"{wild}, line {line}" in caplog.text


@pytest.mark.parametrize("far", [300.5, 3e7, 3e14])
def test_a_rare_real_event_far_out_is_still_caught(tmp_path, far):
    rng, event = np.random.default_rng(0), np.arange(1000) % 125 == 60
    shock = np.where(event, far * rng.uniform(1, 2, 1000), rng.normal(1, 0.1, 1000))
    shock[5] = -9999
    (log := tmp_path / "log.csv").write_text(
        "g,label\n" + "".join(f"{g},{int(e)}\n" for g, e in zip(shock, event, strict=True))
    )
    design = phiq.design(log)
    assert phiq.evaluate(design, log).error == 0 and design.channels[0].scale.gain >= 30


def test_a_declared_value_is_no_reading_then_and_later(tmp_path, caplog):
    rows = [(-200 if k % 7 == 0 else 600 + k * 37 % 300 + 400 * (k % 2), k % 2) for k in range(140)]
    (log := tmp_path / "log.csv").write_text("co,label\n" + "".join(f"{co},{label}\n" for co, label in rows))
    phiq.design(log, tune=False)
    assert "--missing-values=-200" in caplog.text
    for options in ({"missing_values": "-200"}, {"channel": {"CO": {"missing_values": -200}}}):
        phiq.save_design(phiq.design(log, tune=False, **options), tmp_path / "d.json")
        rates = phiq.evaluate(tmp_path / "d.json", log)
        assert (rates.rows, rates.error) == (120, 0)


def test_kilo_and_a_second_header_read_as_the_clean_file():
    clean = read("log.csv").readings
    assert read("joined.csv").readings.tolist() == clean.tolist()
    assert read("kilo.csv").readings.tolist() == (clean + np.array([0, 200, 0])).tolist()
    assert phiq.evaluate(TABLES / "design.json", TABLES / "joined.csv").error < 0.07


@pytest.mark.parametrize(("name", "period", "first_line"), [("newest_first.csv", 1000, 201), ("time_s.csv", 250, 2)])
def test_the_time_is_no_sensor_and_gives_the_order_and_period(name, period, first_line):
    log = read(name)
    assert (log.names, log.period_ms, log.lines[0]) == (("heat",), period, first_line)
    assert np.all(np.diff(log.times) >= 0)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("uv_index.csv", ("heat", "smoke", "UV index")),
        ("unit_ugm3.csv", ("heat", "smoke", "hum")),
        ("percent_name.csv", ("%RH", "smoke", "hum")),
        ("one_bad_byte.csv", ("température", "smoke", "hum")),
        ("plot_pm25.csv", ("heat", "PM2.5", "hum")),
        ("plot_units.csv", ("heat", "smoke", "hum")),
        ("lines.jsonl", ("heat", "smoke", "hum")),
    ],
)
def test_sensors_keep_their_names_and_readings(name, columns):
    log, plain = read(name), read("blank_labels.csv", negative=["blank"])
    assert (log.names, log.readings.tolist()) == (columns, plain.readings.tolist())
    assert log.positive.tolist() == plain.positive.tolist()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("semi_mixed.csv", "1.149 may be thousands"), ("blank_labels.csv", "40 blank.*--negative blank")],
)
def test_what_is_ambiguous_names_its_cause(name, cause):
    with pytest.raises(phiq.InputError, match=cause):
        read(name)


@needs_data
@pytest.mark.parametrize(
    ("folder", "options", "shape", "period"),
    [
        ("air_quality", {"label": "CO(GT)", "positive": ["3"], "missing": True}, (9357, 12), 3_600_000),
        ("ai4i", {"label": "Machine failure"}, (10_000, 10), None),
        ("robot", {"label": "Command", "negative": ["Move-Forward"]}, (5456, 24), None),
        ("eeg", {"label": "last"}, (14_980, 14), None),
        ("occupancy", {"label": "Occupancy"}, (20_560, 5), 60_000),
    ],
)
def test_public_logs_read_as_published(folder, options, shape, period):
    log = read_training([DATA / folder], **options)
    assert (log.readings.shape, log.period_ms, np.isnan(log.readings).sum()) == (shape, period, 0)


def test_a_row_with_no_time_does_not_change_the_period(tmp_path):
    rows = [f"2024-03-13 10:{k:02}:00,{k % 7},{k % 2}" for k in range(30)]
    (tmp_path / "log.csv").write_text("\n".join(["date,heat,label", *rows[:9], ",4,1", *rows[10:], "Total,90,", ""]))
    assert read_training([tmp_path / "log.csv"], label="label").period_ms == 60_000


@pytest.mark.parametrize(
    ("event", "sentinel", "every"), [(900, 65535, 250), (900, 2**32 - 1, 250), (8, 2**32 - 1, 11), (8, -3.4e38, 11)]
)
def test_a_sentinel_is_left_out_beside_a_rare_event_or_however_often_it_comes(event, sentinel, every):
    rows = np.arange(600)
    fire, wild = (rows > 300) & (rows < (308 if event > 100 else 450)), rows % every == 0
    readings = np.where(wild, sentinel, np.random.default_rng(0).normal(21 + event * fire))
    log = Log.of(["x"], readings[:, None], read("no_glitch.csv").labels, fire)
    assert without_glitches(log).counted.tolist() == (~wild).tolist()
