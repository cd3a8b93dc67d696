"""Each format, in files that are written here byte by byte, or by another library than the one that reads them."""

import bz2
import gzip
import io
import json
import pickle
import re
import sqlite3
import struct
import tarfile
import wave
import zipfile
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import phiq
from phiq.core import arrays
from phiq.core.errors import InputError
from phiq.logs.reading import read_training

RNG = np.random.default_rng(0)
SAMPLES = RNG.integers(-128, 128, (90, 3)) * 256
CSV = "x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in SAMPLES)


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.dat", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_training([tmp_path / name], **({"label": None, "anomaly": "label" not in options} | options))

    return read


def saved(save, *args, **keywords):
    save(file := io.BytesIO(), *args, **keywords)
    return file.getvalue()


def wav(samples, bits=16, floating=False, extensible=False, rate=8000, order="<", size=None):
    """From samples on the 16-bit scale, as Microsoft's WAVEFORMATEX and WAVEFORMATEXTENSIBLE lay them out."""
    channels, endian = samples.shape[1], {"<": "little", ">": "big"}[order]
    if floating:
        data = (samples / 32768).astype(f"{order}f{bits // 8}").tobytes()
    else:
        values = [(int(v) << 16 >> (32 - bits)) + 128 * (bits == 8) for v in samples.flat]
        data = b"".join(value.to_bytes(bits // 8, endian, signed=bits > 8) for value in values)
    tag, block = 3 if floating else 1, channels * bits // 8
    header = struct.pack(f"{order}HHIIHH", 0xFFFE if extensible else tag, channels, rate, rate * block, block, bits)
    if extensible:
        header += struct.pack("<HHII", 22, bits, 0, tag) + bytes.fromhex("00001000800000aa00389b71")
    chunks = {b"fmt ": header, b"bext": bytes(10), b"data": data}
    body = b"WAVE" + b"".join(
        name + struct.pack(f"{order}I", size if size and name == b"data" else len(chunk)) + chunk
        for name, chunk in chunks.items()
    )
    return (b"RIFF" if order == "<" else b"RIFX") + struct.pack(f"{order}I", size or len(body)) + body


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "how",
    [
        *({"bits": bits, "extensible": extensible} for bits in (8, 16, 24, 32) for extensible in (False, True)),
        {"bits": 32, "floating": True},
        {"bits": 64, "floating": True, "extensible": True},
        {"order": ">"},
        {"size": 0xFFFFFFFF},
    ],
    ids=str,
)
def test_a_sound_reads_alike_at_every_depth(read, channels, how):
    log = read(wav(SAMPLES[:, :channels], rate=44_100, **how))
    assert np.array_equal(log.readings, SAMPLES[:, :channels]) and log.period_ms == pytest.approx(1000 / 44_100)
    assert log.names == (("audio",) if channels == 1 else ("audio 1", "audio 2", "audio 3"))


def tone(hertz, rate, shape):
    phases = RNG.uniform(0, 7, (*shape[:-1], 1))
    return (400 * np.sin(2 * np.pi * hertz / rate * np.arange(shape[-1]) + phases) + RNG.normal(0, 40, shape)).round()


def test_a_design_from_a_folder_of_sounds(tmp_path):
    for take in range(3):
        for name, hertz in (("hum", 100), ("rattle", 900)):
            with wave.open(str(tmp_path / f"{name}.{take}.WAV"), "wb") as file:
                file.setparams((1, 2, 4000, 0, "NONE", ""))
                file.writeframes(tone(hertz, 4000, (640,)).astype("<i2").tobytes())
    design = phiq.design(tmp_path, label="file", window="16ms", tune=False)
    assert (design.window.length, design.window.rate_hz, design.labels.names) == (64, 4000, ("hum", "rattle"))
    assert phiq.evaluate(design, tmp_path).error == 0


def test_a_long_sound_is_read_block_by_block(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 32)
    sound = SAMPLES[:, :1] * 1.0
    sound[40] = np.inf
    for name, samples in {"a.1": sound[:85], "a.2": sound[50:80], "b.1": 0 * SAMPLES[:70, :1]}.items():
        (tmp_path / f"{name}.wav").write_bytes(wav(samples, 32, floating=True))
    log = read_training([tmp_path], label="file", missing=True)
    assert np.flatnonzero(np.isnan(log.readings)).tolist() == [40] and log.stretches.tolist() == [0, 85, 115]
    assert np.array_equal(log.lines, np.r_[1:86, 1:31, 1:71]) and np.sum(log.lines == 30) == 3
    assert any(re.search(r"a\.2\.wav from line 1 repeats .*a\.1\.wav from line 51", note) for note in log.notes)
    assert np.array_equal(read_training([tmp_path], label="file").lines[38:42], [39, 40, 42, 43])


def cbor(value, streamed=False):
    """As RFC 8949 says. A device that streams its samples gives no lengths, and uses short floats."""

    def head(major, number):
        return bytes([major << 5 | number]) if number < 24 else bytes([major << 5 | 25]) + struct.pack(">H", number)

    if isinstance(value, str):
        return head(3, len(value.encode())) + value.encode()
    if isinstance(value, float):
        return b"\xf9" + struct.pack(">e", value) if streamed else b"\xfb" + struct.pack(">d", value)
    if isinstance(value, int):
        return head(0, value) if value >= 0 else head(1, -1 - value)
    major, items = (5, sum(value.items(), ())) if isinstance(value, dict) else (4, value)
    body = b"".join(cbor(item, streamed) for item in items)
    return bytes([major << 5 | 31]) + body + b"\xff" if streamed else head(major, len(value)) + body


def impulse(values, names="xyz"):
    sensors = [{"name": name, "units": "m/s2"} for name in names]
    payload = {"device_type": "kit", "interval_ms": 12.5, "sensors": sensors, "values": values}
    return {"protected": {"ver": "v1", "alg": "none"}, "signature": "0" * 64, "payload": payload}


@pytest.mark.parametrize(
    "content",
    [
        cbor(impulse(SAMPLES.tolist())),
        cbor(impulse((SAMPLES * 1.0).tolist()), streamed=True) + b"\xff" * 3,
        cbor(dict(reversed(impulse(SAMPLES.tolist()).items()))),
        gzip.compress(cbor(impulse(SAMPLES.tolist()))),
    ],
    ids=["plain", "streamed", "payload first", "gzip"],
)
def test_edge_impulses_cbor(read, content):
    log = read(content)
    assert (log.names, log.units, log.period_ms) == (("x", "y", "z"), ("m/s2",) * 3, 12.5)
    assert np.array_equal(log.readings, SAMPLES)


WHEN = pd.date_range("2025-03-30 01:59:59", periods=90, freq="20ms", tz="Europe/Berlin")
TABLE = pd.DataFrame(SAMPLES, columns=["x (mV)", "y", "z"]).assign(state=["calm"] * 45 + ["fire"] * 45)


@pytest.mark.parametrize(
    ("frame", "period"),
    [
        (TABLE, None),
        (TABLE.set_axis(RNG.permutation(90)), None),
        (TABLE.set_axis(WHEN), 20),
        (TABLE.assign(seen=WHEN.as_unit("ms")).sample(frac=1, random_state=0), 20),
        (TABLE.set_axis(WHEN - WHEN[0]), 20),
        (TABLE.assign(t=WHEN.tz_convert(None)).set_index(["t", "state"]), 20),
        (TABLE.astype({"y": "Int32", "z": "float32", "state": "category"}), None),
        (TABLE.assign(y=[Decimal(int(y)) for y in TABLE.y]), None),
    ],
)
def test_parquet_keeps_its_types(read, frame, period):
    log = read(frame.to_parquet(), label="state")
    assert (log.names, log.units[0], log.period_ms) == (("x (mV)", "y", "z"), "mV", period)
    assert np.array_equal(log.readings, SAMPLES) and log.classes.tolist() == [0] * 45 + [1] * 45


def test_parquet_with_dates_and_gaps(read):
    frame = TABLE.astype({"y": "Int32"}).set_axis(WHEN)
    frame.iloc[3, 1] = frame.iloc[5, 3] = None
    log = read(frame.to_parquet(), label="state")
    assert log.dates == ("2025-03-30 00:59", "2025-03-30 01:00") and log.counted.sum() == 88


RECORDS = np.rec.fromarrays([np.arange(90) / 50, *SAMPLES.T], names="time,x,y,z")
XYZ = dict(zip("xyz", SAMPLES.T, strict=True))
CWRU = {"X097_DE_time": SAMPLES[:, :1], "X097_FE_time": SAMPLES[:, 1:2], "X097RPM": 1796}


@pytest.mark.parametrize(
    ("content", "names", "period"),
    [
        (saved(np.save, SAMPLES[:, 0]), "1", None),
        (saved(np.save, SAMPLES.astype(">i2")), "1,2,3", None),
        (saved(np.save, SAMPLES.T.astype(np.float32)), "1,2,3", None),
        (saved(np.save, RECORDS), "x,y,z", 20),
        (saved(np.savez, SAMPLES), "1,2,3", None),
        (saved(np.savez_compressed, **XYZ, fs=200), "x,y,z", 5),
        (saved(np.savez, t=np.arange(90) / 8, acc=SAMPLES.T), "acc 1,acc 2,acc 3", 125),
        (saved(savemat, CWRU), "DE_time,FE_time", None),
        (saved(savemat, {"log2": SAMPLES, "Fs": 100.0}, do_compression=True), "1,2,3", 10),
        (saved(savemat, {"bearing": {"gs": SAMPLES[:, 0], "sr": 500, "note": "new"}}), "bearing.gs", 2),
    ],
    ids=range(10),
)
def test_arrays(read, content, names, period):
    log = read(content)
    assert (",".join(log.names), log.period_ms) == (names, period)
    assert np.array_equal(log.readings, SAMPLES[:, : len(log.names)])


def test_matlab_version_4_and_records_whose_variables_bear_their_numbers(tmp_path):
    savemat(tmp_path / "normal.mat", CWRU)
    other = {f"X105_{end}_time": SAMPLES[::-1, k] * 1.0 for k, end in enumerate(("DE", "FE", "BA"))}
    savemat(tmp_path / "inner.mat", other, format="4")
    log = read_training([tmp_path], label="file")
    assert log.names == ("DE_time", "FE_time") and np.array_equal(log.readings[90:], SAMPLES[:, :2])
    assert any("left out X097RPM" in note for note in log.notes)


@pytest.mark.parametrize(
    "content",
    [
        saved(np.savez, x=SAMPLES, state=np.array(TABLE.state, dtype="S")),
        saved(savemat, {"x": SAMPLES, "state": np.array(TABLE.state, dtype=object)}),
        saved(np.savez, x=SAMPLES.reshape(6, 15, 3), state=["calm"] * 3 + ["fire"] * 3, fs=50),
    ],
    ids=["npz", "mat", "windows"],
)
def test_labels_beside_an_array(read, content):
    log = read(content, label="state")
    assert np.array_equal(log.readings, SAMPLES) and log.classes.tolist() == [0] * 45 + [1] * 45
    assert log.recordings.max() == (5 if log.period_ms else 0)


def test_a_matlab_file_that_crashes_its_parser_gets_one_error(read, capfd):
    whole = saved(savemat, {"x": SAMPLES})
    with pytest.raises(InputError, match="cannot read it as a MATLAB file"):
        read(whole[:176] + b"\xc8" + whole[177:])  # the type of the array's elements
    assert len(read(whole).readings) == 90 and not capfd.readouterr().err


def test_nothing_is_unpickled(read, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").mkdir, ()

    trap = np.array([Trap()] * 2)
    for content in (saved(np.save, trap), saved(np.savez, x=SAMPLES, y=trap), pickle.dumps(trap)):
        with pytest.raises(InputError, match=r"no Python objects|a Python pickle"):
            read(content)
    assert not (tmp_path / "sprung").exists()


def bosch(sensors=2, steps=3, profiles=("heater_354",) * 8, indent="\t"):
    """The columns are those of Bosch's bme68x_datalogger. A resistance spells out its sensor, scan and step."""
    headings = (
        "Sensor Index|Sensor ID|Time Since PowerOn:Milliseconds|Real time clock|Temperature:DegreesCelcius"
        "|Pressure:Hectopascals|Relative Humidity:Percent|Resistance Gassensor:Ohms|Heater Profile Step Index"
        "|Scanning Mode Enabled|Scanning Cycle Index|Label Tag|Error Code"
    )
    columns = [dict(zip(("name", "unit"), f"{each}:".split(":"), strict=False)) for each in headings.split("|")]
    rows = []
    for scan, step, sensor in np.ndindex(20, steps, sensors):
        ms, air = 6000 * scan + 140 * step**2 + sensor, RNG.normal([25, 990, 40]).round(2).tolist()
        gas = 1e5 * sensor + 100 * (scan * 7 % 20) + step
        rows.append([sensor, 77 + sensor, ms, 1_700_000_000 + ms // 1000, *air, gas, step, 1, 1, 1 + scan // 10, 0])
    rows.insert(9, [0, 77, 900, 0, None, None, None, None, None, 1, 1, 0, -3])
    config = {"sensorConfigurations": [{"sensorIndex": k, "heaterProfile": name} for k, name in enumerate(profiles)]}
    body = {"dataColumns": columns, "dataBlock": rows}
    return json.dumps({"configHeader": {}, "configBody": config, "rawDataBody": body}, indent=indent)


def test_a_row_of_boschs_kit_is_one_scan_of_one_sensor(read):
    log = read(bosch(), label="label tag")
    assert log.names == ("Temperature", "Pressure", "Relative Humidity", *(f"Resistance Gassensor {k}" for k in "012"))
    assert (log.units[:4], log.period_ms) == (("°C", "hPa", "%", "Ω"), 6000)
    gas = [[1e5 * sensor + 100 * (scan * 7 % 20) + k for k in range(3)] for sensor, scan in np.ndindex(2, 20)]
    assert log.readings[:, 3:].tolist() == gas and log.recordings.tolist() == [0] * 20 + [1] * 20
    assert log.classes.tolist() == ([0] * 10 + [1] * 10) * 2
    assert any("1 row with an error code" in note for note in log.notes)


def test_boschs_bookkeeping_is_no_channel(read):
    log = read(bosch(1, 1, profiles="ab", indent=None))
    assert (log.names[3:], len(log.readings)) == (("Resistance Gassensor",), 20)


def lines_of(rows, separator=" ", end="\n"):
    return "".join(separator.join(f"{cell:g}" for cell in row) + end for row in rows)


def windows(length, axes, hertz=50, count=12):
    signals = [tone(hertz * (1 + axis), 1000, (count, length)) / 4 + 900 * axis for axis in range(axes)]
    return np.stack(signals, axis=2).reshape(count, -1)


@pytest.mark.parametrize(
    ("length", "axes", "spell"),
    [
        (128, 1, lines_of),
        (32, 1, lambda rows: lines_of(rows, ",", ",\r\n")),
        (64, 2, lambda rows: lines_of(rows, ";").replace(".", ",")),
        (1024, 3, lambda rows: "Logger ready\n" + lines_of(rows, "\t") + "12 7"),
        (16, 6, lambda rows: pd.DataFrame(rows).to_csv(index=False)),
        (64, 3, lambda rows: saved(np.save, rows)),
    ],
)
def test_each_line_is_a_window_with_its_axes_interleaved(read, length, axes, spell):
    rows = windows(length, axes, count=40)
    log = read(spell(rows), window=length)
    assert np.array_equal(log.readings, rows.reshape(-1, axes))
    assert np.bincount(log.recordings).tolist() == [length] * 40


@pytest.mark.parametrize(
    ("rows", "window", "advice"),
    [
        (windows(128, 1), None, "--window 128 for 1 axis, and"),
        (RNG.normal(size=(30, 64)), None, "--window 64 for 1 axis"),
        (windows(256, 3), None, "give --window 256 for 3 interleaved axes, and"),
        (windows(128, 1), 100, "--window 128 for"),
        (windows(128, 1), 64, "--window 128 for"),
        (windows(128, 1), 32, "--window 128 for"),
        (windows(128, 3), 64, "--window 128 for"),
        (windows(128, 3), 384, "--window 128 for"),
    ],
)
def test_lines_that_look_like_windows_need_their_length(read, rows, window, advice):
    with pytest.raises(InputError, match=f"each line looks like a window.*{advice}"):
        read(lines_of(rows), window=window)


def test_a_wide_table_is_still_a_table(read):
    alike, unlike = windows(64, 1, count=40), RNG.normal(RNG.uniform(0, 9, 64), 1, (40, 64)).round(2)
    header, labelled = " ".join(f"s{k}" for k in range(64)), np.c_[alike[:, :63], np.arange(40) % 2]
    assert read(f"{header}\n{lines_of(alike)}", window=64).readings.shape == (40, 64)
    assert read(lines_of(labelled), label="last").readings.shape == (40, 63)
    assert read(lines_of(labelled), label="64", window=64).readings.shape == (40, 63)
    assert read(lines_of(unlike)).readings.shape == (40, 64)
    assert read(lines_of(unlike[:, :16]), window=16).readings.shape == (40, 16)
    assert read(lines_of(unlike), window=16, channels=["1", "2"]).readings.shape == (40, 2)


def test_a_design_from_windows_is_evaluated_on_them(tmp_path):
    for name, hertz in (("free", 30), ("blocked", 140)):
        (tmp_path / f"{name}.csv").write_text(lines_of(windows(32, 3, hertz, 50)))
    design = phiq.design(tmp_path, label="file", window="32ms", rate=1000, tune=False)
    assert (design.window.length, design.window.rate_hz) == (32, 1000)
    assert phiq.evaluate(design, tmp_path).error == 0 and len(phiq.predict(design, tmp_path)) == 100


def archived(file, kind):
    if kind == "zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("log.csv", CSV)
        return
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo("log.csv")
        member.size = len(CSV)
        archive.addfile(member, io.BytesIO(CSV.encode()))


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        TABLE.to_sql("log", connection)
        return connection.serialize()


NOISE = RNG.bytes(3000)
REFUSED = [
    (b"%PDF-1.4\n" + CSV.encode(), "a PDF"),
    (b"\x89PNG\r\n\x1a\n" + NOISE, "an image"),
    (b"\xff\xd8\xff\xe0" + NOISE, "an image"),
    (saved(archived, "zip"), "a zip archive"),
    (saved(archived, "tar"), "an archive"),
    (bz2.compress(CSV.encode()), "an archive"),
    (b"\x89HDF\r\n\x1a\n" + NOISE, "HDF5"),
    (b"MATLAB 7.3 MAT-file".ljust(512) + b"\x89HDF", "-v7"),
    (b"TDSm\x0e\0\0\0" + NOISE, "TDMS"),
    (b"ID3\x04\0" + NOISE, "MP3"),
    (b"\xff\xfb\x90" + NOISE, "MP3"),
    (b"fLaC\0" + NOISE, "FLAC"),
    (b"OggS\0" + NOISE, "Ogg"),
    (database(), "SQLite"),
    (saved(TABLE.to_feather), "Feather"),
    *((pickle.dumps({"log": CSV}, protocol), "pickle") for protocol in (2, 3, 4, 5)),
    (NOISE, "a binary file"),
    (RNG.integers(0, 1024, 3000).astype("<i2").tobytes(), "a binary file"),
    (RNG.normal(size=900).astype("f4").tobytes(), "a binary file"),
    (SAMPLES.astype(float).tobytes(), "a binary file"),
    ('<?xml version="1.0"?>\n' + "<r>1 2</r>\n" * 9, "XML"),
    (TABLE.to_html(), "HTML"),
    *((TABLE.to_json(orient=o, indent=i), "JSON") for o in ("records", "split", "values", "columns") for i in (0, 2)),
    (TABLE.to_json(indent=2)[:900], "JSON"),
    (json.dumps(SAMPLES[:, 0].tolist(), indent=1), "JSON"),
    ("Ready\n" + "".join(json.dumps(row, indent=2) + "\n" for row in TABLE.to_dict("records")), "JSON"),
    (bosch(profiles="ab"), r"different heater profiles \(a, b\)"),
    (wav(SAMPLES).replace(b"\x10\0\0\0\x01\0", b"\x10\0\0\0\x07\0"), "MULAW.*uncompressed PCM"),
    (wav(SAMPLES, rate=0), "0 Hz"),
    (saved(np.save, SAMPLES * 1j), "no array of real numbers.*complex"),
    (saved(np.save, np.ones((2, 3, 4, 5))), "4 dimensions"),
    (pd.DataFrame({"x": SAMPLES.tolist()}).to_parquet(), "column x is nested"),
]


@pytest.mark.parametrize(("content", "name"), REFUSED, ids=[name for _, name in REFUSED])
def test_other_files_are_refused_by_name(read, content, name):
    with pytest.raises(InputError, match=rf"log\.csv: .*{name}"):
        read(content, "log.csv")


@pytest.mark.parametrize(
    "content",
    [
        b"\xff\xfb\x80\x04" + NOISE[:300] + b"\n" + CSV.encode(),
        CSV.encode() + bytes(50_000),
        CSV.encode("utf-16"),
        CSV.encode("utf-16-le"),
        CSV.replace("\n", ",температура в норме и всё хорошо\n").encode("cp1251"),
        *(CSV.replace("x", name) for name in ("PAR1", "BM", "ID3", "RIFF")),
        "".join(f"[{x}, {y}, {z}]\n" for x, y, z in SAMPLES),
        "".join(f"<{x},{y},{z}>\n" for x, y, z in SAMPLES),
        "[\n" + pd.DataFrame(XYZ).to_json(orient="records", lines=True).replace("\n{", ",\n{") + "]\n",
    ],
    ids=range(12),
)
def test_text_that_resembles_another_kind_is_still_text(read, content):
    assert np.array_equal(read(content).readings, SAMPLES)


WHOLE = {
    "wav": wav(SAMPLES),
    "cbor": cbor(impulse(SAMPLES.tolist())),
    "parquet": TABLE.to_parquet(),
    "npy": saved(np.save, SAMPLES),
    "npz": saved(np.savez, **XYZ),
    "mat": saved(savemat, {"x": SAMPLES}),
    "bmerawdata": bosch().encode(),
    "xlsx": saved(TABLE.to_excel),
    "csv.gz": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("suffix", WHOLE)
def test_a_file_that_is_cut_short_gets_one_error(read, suffix):
    whole = WHOLE[suffix]
    for size in (0, 3, 12, 30, 50, 130, len(whole) // 2, len(whole) - 12):
        with pytest.raises(InputError, match=rf"log\.{suffix}: [^\n]*; [^\n]*$"):
            read(whole[:size], f"log.{suffix}")


@pytest.mark.parametrize(
    "content",
    [wav(SAMPLES[:0]), TABLE[:0].to_parquet(), saved(np.save, SAMPLES[:0]), saved(savemat, {}), bosch(0, 0)],
    ids=["wav", "parquet", "npy", "mat", "bosch"],
)
def test_a_file_with_no_samples_says_so(read, content):
    with pytest.raises(InputError, match=r"holds no (samples|array)"):
        read(content)


def test_a_folder_names_the_files_that_it_skips(tmp_path):
    quiet = ("README.md", ".DS_Store", "info.labels", "c.csv.setup", "spec.toml", "kit.bmelabelinfo")
    for name in (*quiet, "a.csv", "a.2.asc", "LOG7"):
        (tmp_path / name).write_text(CSV)
    (tmp_path / "design.json").write_text('{\n  "format": 2\n}')
    (tmp_path / "other.json").write_text(TABLE.to_json())
    [note] = [note for note in read_training([tmp_path], label=None, anomaly=True).notes if "skipped" in note]
    assert "3 files" in note and "a.2.asc, LOG7, other.json;" in note
    log = read_training([tmp_path, tmp_path / "a.2.asc"], label=None, anomaly=True)
    assert len(log.readings) == 180 and any("2 files" in note for note in log.notes)


@pytest.mark.parametrize(("content", "cause"), [(b"fLaC\0", "FLAC audio"), (CSV.encode(), r"To read a\.x, name each")])
def test_a_folder_with_no_log_says_what_it_holds(tmp_path, content, cause):
    (tmp_path / "a.x").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_training([tmp_path], label="file")
