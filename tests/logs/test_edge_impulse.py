"""Edge Impulse's exports, written here as its documentation describes them."""

import json
import re

import numpy as np
import pytest

import phiq
from phiq.core.errors import InputError
from phiq.logs.reading import read_training

SENSORS = [{"name": "accX", "units": "m/s2"}, {"name": "light", "units": "N/A"}]


def readings(seed):
    return np.random.default_rng(seed).normal(9 * (seed % 2), 1, (40, 2)).round(2)


def recording(values, indent=None, **changes):
    payload = {"device_type": "PHONE", "interval_ms": 16, "sensors": SENSORS, "values": values} | changes
    return json.dumps(
        {"protected": {"ver": "v1", "alg": "none"}, "signature": "0" * 64, "payload": payload}, indent=indent
    )


def export(folder):
    names = [
        "training/idle.1.json",
        "training/up-down.json.2abc.ingestion-5c4-xyz.json",
        "training/idle.unknown.4ac7bc1h.ingestion-5c4-xyz.s1.json",
        "testing/up-down.3r7ufsr5.json",
    ]
    for k, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(recording(readings(k).tolist(), [None, 4][k // 2]))
    files = [{"path": name, "label": {"type": "label", "label": re.split("[/.]", name)[1]}} for name in names]
    (folder / "info.labels").write_text(json.dumps({"version": 1, "files": files}))
    (folder / "README.txt").write_text("# Exported dataset\n")
    (folder / ".phiq.json").write_text("{}")


def test_a_whole_export_is_read_and_a_design_in_it_is_no_log(tmp_path):
    export(tmp_path)
    design = phiq.design(tmp_path / "training", label="file", tune=False)
    phiq.save_design(design, tmp_path / "design.json")
    assert phiq.evaluate(design, tmp_path / "testing").error == 0
    log = read_training([tmp_path], label="file")
    assert (log.names, log.units, log.period_ms) == (("accX", "light"), ("m/s2", ""), 16)
    assert (log.labels.names, log.classes[::40].tolist()) == (("idle", "up-down"), [1, 0, 0, 1])
    assert np.array_equal(log.readings, np.vstack([readings(k) for k in (3, 0, 2, 1)]))
    assert sum("give the training folder alone" in note for note in log.notes) == 1


def test_one_sensor_has_a_flat_list_on_one_long_line(tmp_path):
    values = np.random.default_rng(0).integers(-9999, 9999, 30_000).tolist()
    (tmp_path / "hum.json").write_text(
        recording(values, sensors=[{"name": "audio", "units": "wav"}], interval_ms=0.0625)
    )
    log = read_training([tmp_path], label=None, anomaly=True)
    assert (log.readings[:, 0].tolist(), log.period_ms, log.recordings.max()) == (values, 0.0625, 0)


@pytest.mark.parametrize(
    ("name", "header", "step", "period"),
    [
        ("a.1", "timestamp", 16, 16),
        ("a.1", "timestamp", 1000 / 104, 9.615),
        ("a.2abc.ingestion-x", "timestamp", 0.0625, 0.0625),
        ("a.2abc.ingestion-x", "timestamp", 1, 1),
        ("a.1", "timestamp", 0.01, 10),
        ("a.1", "timestamp (s)", 16, 16_000),
        ("a.1", "timestamp", 60, None),
    ],
)
def test_its_timestamps_are_milliseconds_but_not_everyones_are(tmp_path, name, header, step, period):
    for seed in range(2):
        rows = [f"{k * step:.7g},{x},{y}\n" for k, (x, y) in enumerate(readings(seed))]
        (tmp_path / f"{name}{seed}.csv").write_text(f"{header},x,y\n{''.join(rows)}")
    log = read_training([tmp_path], label=None, anomaly=True)
    assert (log.names, log.period_ms, log.recordings.max()) == (("x", "y"), period, 1)
    assert sum("as milliseconds" in note for note in log.notes) == (period == pytest.approx(step, 1e-3))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.cbor", b"\xa3\x00", "cannot read it as Edge Impulse's CBOR"),
        ("a.dat", b"\xa3iprotected\xa2", "cannot read it as Edge Impulse's CBOR"),
        ("a.json", recording([[1, 2]] * 9)[:-20], "cannot read it as Edge Impulse's JSON"),
        ("a.json", recording([[1, 2], [3]]), "sample 2 does not have one number for each of 2"),
        ("a.json", recording([[1, [2]]]), "sample 1 does not"),
        ("a.json", "// a note\n" + recording([[1, 2]] * 9, 1), "cannot read it as Edge Impulse's JSON"),
        ("a.json", recording([]), "values"),
        ("a.json", recording([[1, 2]], interval_ms=0), "interval_ms"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, cause):
    export(tmp_path)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_training([tmp_path], label="file")
