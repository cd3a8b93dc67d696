"""One log, printed in random dialects, reads back the same; and its time gives its recordings."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.logs.reading import read_training
from support import write_log

START, ROWS = datetime(2024, 3, 13, 23, 59, 30, tzinfo=UTC), 40
NAMES = ["heat", "PM2.5", "Probe 1", "Pump.Load(W)", "CO2", "température", "%RH", "rel_hum", "x"]
UNITS = ["", "", "C", "°C", "%", "ppm", "µg/m3", "hPa", "m/s^2"]
STAMPS = {
    "iso": lambda t: t.isoformat(),
    "zulu": lambda t: t.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "plain": lambda t: t.strftime("%Y-%m-%d %H:%M:%S"),
    "european": lambda t: t.strftime("%d.%m.%Y %H:%M:%S"),
    "british": lambda t: t.strftime("%d/%m/%Y %H:%M:%S"),
    "american": lambda t: t.strftime("%m/%d/%y %I:%M:%S %p"),
    "worded": lambda t: t.strftime("%d %b %Y %H:%M:%S"),
    "clock": lambda t: t.strftime("%H:%M:%S.250"),
}
NUMERIC_TIMES = {
    "ts": lambda t: int(t.timestamp()),
    "created_at": lambda t: int(t.timestamp() * 1000),
    "millis": lambda t: int((t - START).total_seconds() * 1000),
    "Time (s)": lambda t: (t - START).total_seconds(),
    "Date": lambda t: f"{t.timestamp() / 86400 + 25569:.9f}",
}


def as_table(rng, names, cells, times):
    separator, (title, spell) = rng.choice(",;\t|"), rng.choice([*STAMPS.items(), *NUMERIC_TIMES.items()])
    mark, order = rng.choice(".,") if separator != "," else ".", rng.sample(range(len(names) + 1), len(names) + 1)
    rows = [[*(cell.replace(".", mark) for cell in row), str(spell(t))] for row, t in zip(cells, times, strict=True)]
    rows = [[*names, title], *(rows[::-1] if rng.random() < 0.3 else rows)]
    return [*["Shed logger, v2"] * (rng.random() < 0.3), *(separator.join(row[k] for k in order) for row in rows)]


def as_printed(rng, names, cells, times):
    marker, between = rng.choice([":", ": ", "=", " = "]), rng.choice([",", ", ", "\t", "; ", " | ", None])
    prefix, spell = rng.choice(["[{}] ", "{} -> ", "{} ", "{}, "]), rng.choice([*STAMPS.values()])
    lines, shuffled = ["booting v2"], between and rng.random() < 0.3
    for row, t in zip(cells, times, strict=True):
        pairs = [f"{name}{marker}{cell}" for name, cell in zip(names, row, strict=True)]
        pairs = rng.sample(pairs, len(pairs)) if shuffled else pairs
        lines += [prefix.format(spell(t)) + text for text in ([between.join(pairs)] if between else pairs)]
        lines += ["retrying, attempt: 2"] * (len(lines) == 10)
    return lines


def as_long(rng, names, cells, times):
    spell = rng.choice([*STAMPS.values()])
    rows = [
        (k, f"{spell(t)},{name},{row[k]}") for row, t in zip(cells, times, strict=True) for k, name in enumerate(names)
    ]
    rows = sorted(rows, key=lambda row: row[0]) if rng.random() < 0.5 and spell is not STAMPS["clock"] else rows
    return ["time,sensor,value", *(text for _, text in rows)]


def as_json(rng, names, cells, times):
    return [
        json.dumps({"time": t.isoformat(), **dict(zip(names, row, strict=True))})
        for row, t in zip(cells, times, strict=True)
    ]


@pytest.mark.parametrize("seed", range(120))
def test_any_dialect_reads_back_the_same(tmp_path, seed):
    rng = random.Random(seed)
    names, dialect = (
        rng.sample(NAMES, rng.randint(2, 4)),
        [as_table, as_printed, as_printed, as_long, as_json][seed % 5],
    )
    readings = np.random.default_rng(seed).normal(10, 200, (ROWS, len(names))).round(rng.choice([0, 1, 2]))
    units = [rng.choice(["", " "]) + rng.choice(UNITS) if dialect is not as_long else "" for _ in names]
    cells = [[f"{value:g}{unit}".strip() for value, unit in zip(row, units, strict=True)] for row in readings + 0.0]
    times = [START + timedelta(seconds=2 * k + 600 * (k >= 25)) for k in range(ROWS)]
    text = rng.choice(["\n", "\r\n"]).join([*dialect(rng, names, cells, times), ""])
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    for label in ("calm", "fire"):
        (tmp_path / f"{label}.txt{'.gz' * (seed % 7 == 0)}").write_bytes(gzip.compress(data) if seed % 7 == 0 else data)
    log = read_training([tmp_path], label="file")
    assert sorted(log.names) == sorted(names), text[:300]
    assert log.readings[:ROWS, [log.names.index(name) for name in names]].tolist() == readings.tolist(), text[:300]
    assert (log.period_ms, np.bincount(log.recordings).tolist()) == (2000, [25, 15] * 2), text[:300]


@pytest.mark.parametrize(
    ("sample", "columns"),
    [
        ("Accel X: {0}, Y: {1} m/s^2\nGyro X: {2}, Y: {3} rad/s\n\n", ["Accel X", "Accel Y", "Gyro X", "Gyro Y"]),
        (
            "Humidity: {0}%  Temperature: {1}°C {2}°F  Heat index: {3}",
            ["Humidity", "Temperature", "Temperature 2", "Heat index"],
        ),
        ("I (1234) app: a={0} b={1} c={2} d={3}", ["app a", "b", "c", "d"]),
        ("T {0} C, H {1} %, P {2} hPa, L {3}", ["T", "H", "P", "L"]),
        ("a {0}\nb {1}\nc {2}\nd {3}", ["a", "b", "c", "d"]),
        (">a:{0}\n>b:{1}\n>c:{2}\n>d:{3}", ["a", "b", "c", "d"]),
        ("[{0}, {1}, {2}, {3}]", ["1", "2", "3", "4"]),
        ("{{'a': {0}, 'b': {1}, 'c': {2}, 'd': {3}}}", ["a", "b", "c", "d"]),
    ],
)
def test_what_common_sketches_print(tmp_path, sample, columns):
    readings = np.random.default_rng(0).normal(0, 50, (30, 4)).round(1)
    for label in ("calm", "fire"):
        (tmp_path / f"{label}.log").write_text("".join(sample.format(*row) + "\n" for row in readings))
    log = read_training([tmp_path], label="file")
    assert (list(log.names), log.readings[:30].tolist(), log.recordings.max()) == (columns, readings.tolist(), 1)


def test_a_workbook_folders_and_numbered_recordings(tmp_path):
    frame = pd.DataFrame({"when": pd.date_range("2024-01-02", periods=12, freq="5s"), "x": np.arange(12) ** 2 % 7 / 4})
    for name in ("flat/walk.1.xlsx", "flat/walk-2.xlsx", "flat/run_1.xlsx", "deep/walk/1.xlsx", "deep/run/1.xlsx"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_excel(tmp_path / name, index=False, startrow=2)
    for folder in ("flat", "deep"):
        log = read_training([tmp_path / folder], label="file", positive=["run"])
        assert (log.labels.names, log.period_ms, log.lines[0]) == (("walk", "run"), 5000, 4)
        assert log.readings[:12, 0].tolist() == frame.x.tolist()


@pytest.mark.parametrize(("last", "kept"), [("7", True), ("12.5", False)])
def test_a_short_last_row_is_kept_unless_there_is_evidence(tmp_path, last, kept):
    rows = [f"{k % 2},{100 + k * 37 % 90}{'.25' * (not kept)}" for k in range(20)]
    (tmp_path / "log.csv").write_text("\n".join(["label,x", *rows, f"1,{last}"]))
    assert len(read_training([tmp_path / "log.csv"], label="label").readings) == 20 + kept


def test_a_blank_line_ends_a_burst_and_predict_says_where_each_row_is(tmp_path):
    (log := tmp_path / "log.csv").write_text("x,label\n" + "9,1\n8,1\n9,1\n9,1\n\n1,0\n2,0\n1,0\n1,0\n\n" * 3)
    table = phiq.predict(phiq.design(log, tune=False, debounce="1/3"), log)
    assert table.decision.tolist() == [1, 1, 1, 1, 0, 0, 0, 0] * 3
    assert (list(table)[-3:], table.line[4], table.file[0]) == (["file", "line", "time"], 7, str(log))


def test_a_time_is_counted_in_the_logs_period(tmp_path):
    rng, fire = np.random.default_rng(0), np.arange(600) // 30 % 3 == 2
    when = pd.date_range("2024-01-02", periods=600, freq="min")
    log = write_log(tmp_path / "log.csv", when=when, heat=rng.normal(20 + 3 * fire).round(1), label=fire * 1)
    design = phiq.design(log, tune=False, false_alarm_every="12h")
    assert (design.setup.period_ms, design.made.cusum.false_alarm_every) == (60_000, 720)
    header = (phiq.generate(design, tmp_path / "out").library / "mote.h").read_text()
    assert "#define MOTE_PERIOD_MS UINT32_C(60000)" in header
    assert phiq.predict(design, log).time.tolist() == when.tolist()
    with pytest.raises(phiq.InputError, match="every 1 s, but the log has a sample every 60 s"):
        phiq.design(log, tune=False, false_alarm_every="12h", period_ms=1000)
    assert phiq.design(log, tune=False).setup.period_ms == 60_000


BOOT = "rst:0x1 (POWERON_RESET),boot:0x13 (SPI)\nmode:DIO, clock div:2\n" + "load:0x3fff0030,len:1184\n" * 3
TOA5 = '"TOA5","Shed","CR1000","12"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","Deg C","%"\n"","","Avg","Smp"\n'
LABVIEW = "Channels\t2\t\t\nSamples\t30\t30\t\nX_Dimension\tTime\tTime\t\nX_Value\ta\tb\tComment\n"
DATES = [
    "%a %b %d %H:%M:%S %Y",
    "%a %d %b %H:%M:%S CET %Y",
    "%a %b %d %Y %H:%M:%S GMT+0100 (CET)",
    '"%B %d, %Y at %I:%M:%S%p"',
    "%Y%m%d%H%M%S",
    "%Y%m%dT%H%M%S",
    "%Y-%m-%d_%H-%M-%S",
    "%Y-%m-%d %H:%M:%S CET",
    "%Y-%m-%d %H:%M:%S+01",
    "%H:%M:%S %d/%m/%Y",
    "0001-01-%d %H:%M:%S",
]


def read_printed_as(folder, head, sample, foot=""):
    readings = np.random.default_rng(0).normal(50, 9, (30, 2)).round(1)
    rows = [
        sample.format(a=a, b=b, t=START + timedelta(seconds=2 * k), ms=1203 + 2000 * k, k=k)
        for k, (a, b) in enumerate(readings)
    ]
    for label in ("calm", "fire"):
        (folder / f"{label}.log").write_text(head + "\n".join(rows) + "\n" + foot)
    return read_training([folder], label="file"), readings.tolist()


@pytest.mark.parametrize(
    ("head", "sample", "names", "period"),
    [
        *(("time,a,b\n", f"{{t:{spelling}}},{{a}},{{b}}", "a,b", 2000) for spelling in DATES),
        ("time,a,b\n", "{t.year}/{t.month}/{t.day} {t.hour}:{t.minute}:{t.second},{a},{b}", "a,b", 2000),
        ("year,month,day,hour,minute,second,a,b\n", "{t:%Y,%m,%d,%H,%M,%S},{a},{b}", "a,b", 2000),
        ("Datum;Uhrzeit;a;b\n", "{t:%d.%m.%Y;%H:%M:%S};{a};{b}", "a,b", 2000),
        ("", "Date: {t:%d/%m/%Y} Time: {t:%H:%M:%S} a: {a} b: {b}", "a,b", 2000),
        ("", "{t:%Y-%m-%d %H:%M:%S},123 a={a} b={b}", "a,b", 2000),
        ("", "{ms} ms: a={a} b={b}", "a,b", 2000),
        ("", "a:{a}/b:{b}", "a,b", None),
        ("", "a={a}b={b}", "a,b", None),
        ("", "adc[0]={a} adc[1]={b}", "adc0,adc1", None),
        ("", "b'{a},{b}\\r\\n'", "1,2", None),
        ("", "$DATA,{a},{b}*{k:02X}", "2,3", None),
        (BOOT, "{a},{b}", "1,2", None),
        (BOOT, "I ({ms}) dht: a: {a}, b: {b}", "dht a,b", 2000),
        ("*** Booting Zephyr ***\n", "[{t:%H:%M:%S}.123,456] <inf> main: a: {a}; b: {b}", "main a,b", 2000),
        ("2024-03-13 23:59:28\ta,b\n", "{t:%Y-%m-%d %H:%M:%S}\t{a},{b}", "a,b", 2000),
        (TOA5, '"{t:%Y-%m-%d %H:%M:%S}",{k},{a},{b}', "a,b", 2000),
        (LABVIEW, "{k}\t{a}\t{b}", "a,b", None),
        ("", 'shed/a {{"v":{a}}}\nshed/b {{"v":{b}}}', "shed/a.v,shed/b.v", None),
        ("", '{{"millis":{ms},"a":{a}}}\n{{"millis":{ms},"b":{b}}}', "a,b", 2000),
        ("", '{{"v":[{a},{b}]}}', "v.1,v.2", None),
        ("time,a,b\n", "{t:%H:%M:%S}.1,{a},\n{t:%H:%M:%S}.2,,{b}", "a,b", 2000),
        ("", "ch=0 val={a}\nch=1 val={b}", "0,1", None),
        ("", "T,{ms},{a}\nH,{ms},{b}", "T,H", None),
        ("millis,sensor_id,temp\n", "{ms},7,{a}\n{ms},8,{b}", "7,8", 2000),
        ("table,_start,_time,_value,_field\n", "0,2024-03-01,{t},{a},a\n1,2024-03-01,{t},{b},b", "a,b", 2000),
    ],
)
def test_what_real_devices_and_exports_write(tmp_path, head, sample, names, period):
    log, readings = read_printed_as(tmp_path, head, sample)
    assert (",".join(log.names), log.readings.tolist()) == (names, readings * 2)
    assert (log.period_ms, log.recordings.max()) == (period, 1)


def test_sensors_of_one_name_at_two_sites_are_not_pooled(tmp_path):
    sample = "{ms},shed,t,{a}\n{ms},shed,h,{b}\n{ms},barn,t,{b}\n{ms},barn,h,{a}"
    log, readings = read_printed_as(tmp_path, "millis,location,sensor,value\n", sample)
    assert log.names == ("shed t", "shed h", "barn t", "barn h")
    assert log.readings[:30].tolist() == [[a, b, b, a] for a, b in readings]


def test_totals_at_the_foot_are_not_readings(tmp_path):
    log, readings = read_printed_as(tmp_path, "time;a;b\n", "{t};{a};{b}", "Mean;50.1;49.2\nMax;70.3;71.4\n")
    assert log.readings.tolist() == readings * 2 and "line 32" in log.notes[0]
