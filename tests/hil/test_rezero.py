"""`phiq calibrate --zero`: one point for a calibrated unit, and no point for a node that zeroes or learns."""

import json
import re
import shutil

import numpy as np
import pytest
from estimators import wired

import phiq
from phiq.core import reference
from phiq.core.formats.calibration import load_calibration
from production import Line, Sensor
from support import ROOT, cli, wired_design, write_log

Y = 'y*/"'


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("phiq.hil.bench.measuring.SAMPLE_SECONDS", 0)


def words(certificate):
    return " ".join(re.sub(r"<[^>]*>", " ", certificate.read_text().split("<body>")[1]).split())


def table(folder, *rows):
    channel, references, code = zip(*rows, strict=True)
    return write_log(folder / "points.csv", channel=channel, reference=references, code=code)


def test_one_point_moves_the_thresholds_and_keeps_the_gain_and_the_earlier_points(tmp_path):
    phiq.generate(wired_design(), tmp_path, calibration=True, lock=True)
    with pytest.raises(phiq.InputError, match="no gain to keep; first calibrate"):
        phiq.calibrate(tmp_path, unit="A", zero=True, points=table(tmp_path, ("heat", 200, 230)))
    bent = [("heat", 200, 220), ("heat", 500, 530), ("heat", 800, 1000), ("smoke", 100, 900), ("smoke", 700, 300)]
    first = phiq.calibrate(tmp_path, unit="A", points=table(tmp_path, *bent), method="piecewise", valid_days=30)
    assert not {"rezero", "gains_from"} & {*re.findall(r"\w+", first.record_file.read_text())}
    before = [each.thresholds[0] for each in first.record.channels]

    done = cli("calibrate", tmp_path, "--zero", "--points", table(tmp_path, ("heat", 200, 250)))
    assert done.code == 0 and "moved by +30.00 codes" in done.out and "keeps its calibration" in done.out
    second = phiq.calibrate(tmp_path, zero=True, points=table(tmp_path, ("heat", 500, 555), ("smoke", 0, 990)))
    record = load_calibration(second.record_file)
    assert record.passed and record.locked and record.due == first.record.due
    assert [each.thresholds[0] for each in record.channels] == [before[0] + 25, before[1] - 10]
    assert [each.rezero.moved for each in record.channels] == [-5, -10]
    assert [each.gain for each in record.channels] == pytest.approx([each.gain for each in first.record.channels])
    assert record.gains_from.channels == first.record.channels and record.channels[1].falling
    assert "extrapolated to 0" in " ".join(record.warnings)
    assert re.search("re-zeroed.*moved by -5.00 codes.*measured the gains.* 1000.00 ", words(second.certificate))
    assert "holds another calibration" not in " ".join(phiq.verify(tmp_path, only="live").warnings)

    again = phiq.calibrate(tmp_path, points=second.record_file).record
    assert (again.channels, again.gains_from, again.due) == (record.channels, record.gains_from, record.due)
    shutil.rmtree(tmp_path / "units")
    with pytest.raises(phiq.InputError, match="holds only thresholds"):
        phiq.calibrate(tmp_path, zero=True, points=table(tmp_path, ("heat", 200, 230)))


def test_limits_are_judged_as_far_as_one_point_can_and_a_failure_loses_nothing(tmp_path):
    line = Line(tmp_path)
    line.unit = {"heat": Sensor(1.1, 10), "smoke": Sensor(0.9, 20)}
    line.calibrate("A", conditions="20 °C")
    drift = line.calibrate("A", conditions="60 °C").record.other_runs[0].channels[0].drift
    stored = (line.out / "store.bin").read_bytes()
    for sensor, failure in ((Sensor(1.1, 60), "heat offset is"), (Sensor(1.1, 30, noise=7), "heat noise is")):
        line.unit["heat"] = sensor
        assert failure in line.calibrate("A", zero=True, points=None).record.failures[0]
    assert (line.out / "store.bin").read_bytes() == stored

    line.unit["heat"] = Sensor(1.1, 30)
    line.source("heat", 0)
    record = line.calibrate("A", zero=True, points=None, source=None, prompt=lambda _: "", skip=["smoke"]).record
    assert record.passed and record.channels[0].rezero.moved == pytest.approx(20, abs=1)
    assert record.other_runs[0].channels[0].drift == drift
    assert "cannot judge the limit on its residual" in " ".join(record.warnings)
    line.unit["heat"] = Sensor(1.12, 30)
    checked = line.calibrate("A", zero=True, points={"heat": [0]}, checks={"heat": [700]}).record
    assert "heat residual is 1" in checked.failures[0]


@pytest.mark.parametrize("firmware", ["calibration", "loadable"])
def test_an_estimator_with_no_record_gives_its_own_gain(tmp_path, firmware):
    phiq.generate(design := wired(), tmp_path, **{firmware: True})
    rows = [("x", 200, 210), ("x", 500, 480), ("x", 800, 780), (Y, 200, 800), (Y, 800, 200)]
    first = phiq.calibrate(tmp_path, unit="A", points=table(tmp_path, *rows), method="piecewise")
    assert "thresholds" not in words(first.certificate).lower().replace("two thresholds", "")
    shutil.rmtree(tmp_path / "units")
    done = phiq.calibrate(tmp_path, zero=True, points=table(tmp_path, ("x", 300, 312)))
    assert done.passed and done.record.channels[0].rezero.moved == 12 and done.record.due is None
    assert "read from the unit itself" in words(done.certificate)
    with phiq.connect(tmp_path) as mote:
        assert mote.ask({"x": 680 + 12, Y: 600}).score == reference.answer(design, np.array([[700, 400]])).estimate[0]


def test_a_released_record_gives_its_gain(tmp_path):
    stored = ROOT / "tests" / "stored" / "1"
    phiq.generate(stored / "mote.json", tmp_path, calibration=True)
    (tmp_path / "store.bin").write_bytes(bytes.fromhex((stored / "store.hex").read_text()))
    (tmp_path / "units").mkdir()
    old = load_calibration(shutil.copy(stored / "calibration.json", tmp_path / "units" / "SN1.json")).channels[0]
    at = old.points[0].reference
    points = table(tmp_path, (old.name, at, at * old.gain + old.offset + 7))
    record = json.loads(cli("calibrate", tmp_path, "--zero", "--points", points, "--json").out)["record"]
    assert record["channels"][0]["thresholds"] == [each + 7 for each in old.thresholds]
    assert (record["format"], record["verdict"]) == (2, "passed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": {"heat": [1], "smoke": [1]}}, "give --zero"),
        ({"zero": True, "points": {"heat": [1, 2]}}, "takes one reference point"),
        ({"zero": True, "points": {"other": [1]}}, "no point for heat, smoke"),
        ({"zero": True, "method": "piecewise"}, "leave out --method"),
    ],
)
def test_what_a_rezero_refuses(tmp_path, options, message):
    phiq.generate(wired_design(), tmp_path, calibration=True)
    with pytest.raises(phiq.InputError, match=message):
        phiq.calibrate(tmp_path, unit="A", **options)
