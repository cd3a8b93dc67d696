"""`phiq calibrate --zero`: one point for a calibrated unit, and no point for a node that zeroes or learns."""

import json
import re
import shutil
import time
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from estimators import wired
from sites import learning_design, zeroing_design

import phiq
from phiq.core import reference
from phiq.core.formats.calibration import load_calibration
from phiq.core.formats.site_record import record_size
from phiq.hil.targets import target
from phiq.hil.transport import store
from production import Line, Sensor
from support import ROOT, cli, wired_design, write_log

PERIOD_MS = 10
SENSORS = """
#include "phiq_node.h"
#include <stdio.h>
void start_sensors(void) {}
bool read_sensor(uint8_t channel, phiq_code_t *code)
{
    static uint8_t turns[3];
    int levels[3] = {0, 300, 400};
    FILE *const file = fopen("%s", "r");
    const bool read = fscanf(file, "%%d", levels) == 1;
    fclose(file);
    *code = (phiq_code_t)(levels[channel] + turns[channel]++ %% 2 * 2 - 1);
    return read;
}
"""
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
        ({"zero": True, "show": True}, "--show only reads"),
    ],
)
def test_what_a_rezero_refuses(tmp_path, options, message):
    phiq.generate(wired_design(), tmp_path, calibration=True)
    with pytest.raises(phiq.InputError, match=message):
        phiq.calibrate(tmp_path, unit="A", **options)


def generate(design, folder, period_ms=PERIOD_MS, **options):
    phiq.generate(design.replace(setup=design.setup.replace(period_ms=period_ms)), folder, force=True, **options)


def levels(adapted):
    return [each.level for each in adapted.baselines]


def first_level(folder):
    """Give the project sensors that stray by a code. Returns the file that has the first one's level."""
    (folder / "src" / "sensors.c").write_text(SENSORS % (folder / "level"))
    return folder / "level"


def test_a_node_that_cannot_zero_is_never_shown_as_normal(tmp_path):
    generate(zeroing_design(), tmp_path)
    with phiq.emulate(tmp_path, data=write_log(tmp_path / "log.csv", a=[250, 700], b=[210, 211])) as node:
        failed = cli("calibrate", tmp_path, "--port", node.port, "--zero")
        assert failed.code == 1 and "FAILED: a moved far more than in the design's log; wait" in failed.out
        assert "no site stored" in failed.out and node.adapting and "a moved far more" in node.notes()[-1]
        shown = cli("monitor", tmp_path, "--port", node.port, "--rows", 20).out
        assert "b   210  zeroing" in shown and "note: a moved far more" in shown and "decision" not in shown
        recorded = phiq.record(node.port, "air", tmp_path / "more.csv", rows=20)
        assert (recorded.channels, recorded.rows, recorded.skipped_lines) == (("a", "b"), 20, 0)


def test_a_loose_sensor_or_an_undriven_emulator_fails_with_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("phiq.hil.bench.adapting.SPARE_SECONDS", 0.5)
    design = zeroing_design()
    design = design.with_inputs(each.replace(pin=f"A{k}") for k, each in enumerate(design.inputs))
    generate(design.replace(setup=design.setup.replace(adc_bits=10)), tmp_path)
    assert "nothing drives this emulator" in phiq.calibrate(tmp_path, zero=True).failure
    loose = write_log(tmp_path / "log.csv", a=[309, 311, 310, 0], b=[209, 211, 210, 210])
    with phiq.emulate(tmp_path, data=loose) as node:
        assert "touches a rail" in phiq.calibrate(tmp_path, port=node.port, zero=True).failure


def test_a_locked_node_is_zeroed_at_a_port_and_a_failure_keeps_its_site(tmp_path):
    generate(zeroing_design(), tmp_path, lock=True)
    with phiq.emulate(tmp_path, data=write_log(tmp_path / "log.csv", a=[309, 311], b=[209, 211])) as node:
        command = "calibrate", tmp_path, "--port", node.port
        done = cli(*command, "--zero")
        assert done.code == 0 and re.search(r"a +310 +299", done.out) and "takes about 0.16 s" in done.err
        for reading, cause in ((None, "the sensor of a is in fault"), (320, "a never changed")):
            node.set(a=reading)
            failed = phiq.calibrate(tmp_path, port=node.port, zero=True)
            assert not failed.passed and cause in failed.failure and levels(failed) == [310, 210]
        for reading in (321, 320) * 4:  # A node that was left trying would take this for its site.
            node.set(a=reading)
        assert [each["level"] for each in json.loads(cli(*command, "--show", "--json").out)["baselines"]] == [310, 210]
        with closing(phiq.monitor(tmp_path, port=node.port)) as live:
            assert [each.label for each in islice(live, 3)][-1] == "air"


def test_a_node_learns_further_modes_until_it_has_no_room_and_then_starts_afresh(tmp_path, monkeypatch):
    """Each command starts the node. The first finds that it has already stored a mode by itself, and drops that."""
    design = learning_design()
    generate(design.replace(learn=design.learn.replace(modes=2)), tmp_path, period_ms=1)
    level, greet = first_level(tmp_path), target.open_session

    def learn(a, **options):
        level.write_text(str(a))
        done = phiq.calibrate(tmp_path, zero=True, **options)
        return done, [mode.ranges[0].low for mode in done.modes]

    with monkeypatch.context() as patch:
        patch.setattr(target, "open_session", lambda *given: time.sleep(0.3) or greet(*given))
        assert learn(500)[1] == [499]
    second, lows = learn(700)
    assert second.passed and lows == [499, 699] and "a is unlike" in second.warnings[0]
    full, lows = learn(600)
    assert not full.passed and "add --replace" in full.failure and lows == [499, 699]
    assert re.search(r"Mode 2.*\n.*\n +a +699 to 701 +4\d\d to 5\d\d", cli("calibrate", tmp_path, "--show").out)
    afresh, lows = learn(505, replace=True)
    assert afresh.passed and lows == [504] and not afresh.warnings


def test_a_calibration_fills_the_record_and_discards_the_site(tmp_path, monkeypatch):
    generate(design := zeroing_design(), tmp_path, calibration=True)
    first_level(tmp_path).write_text("500")
    assert levels(phiq.calibrate(tmp_path, zero=True)) == [500, 300]
    written, write = [], store.write_slot
    monkeypatch.setattr(store, "write_slot", lambda *given: written.append(len(given[2])) or write(*given))
    rows = [("a", 100, 120), ("a", 800, 820), ("b", 100, 100), ("b", 800, 800)]
    done = phiq.calibrate(tmp_path, unit="A", points=table(tmp_path, *rows), lock=True)
    assert done.passed and "discards the unit's site" in done.record.warnings[-1], done.record.failures
    assert written == [record_size(design, calibrated=True)]
    assert levels(phiq.calibrate(tmp_path, zero=True)) == [480, 300]
    assert phiq.calibrate(tmp_path, zero=True, points=table(tmp_path, ("a", 100, 130))).passed
    assert levels(phiq.calibrate(tmp_path, zero=True)) == [470, 300]
    with pytest.raises(phiq.InputError, match="leave out --samples"):
        phiq.calibrate(tmp_path, zero=True, samples=4)


def test_a_mote_adapts_when_told_to_and_keeps_its_site_through_a_power_cut(tmp_path):
    generate(zeroing_design(), tmp_path)

    def decisions():
        """Play ten samples that would be gas at the log's site."""
        found = []
        for k in range(10):
            mote.set(a=420 + k % 2, b=220 + k % 2)
            found += [line.split(",")[-1] for line in mote.advance(PERIOD_MS / 1000)]
        return found

    with phiq.connect(tmp_path) as mote:
        assert decisions()[-1] == "1" and not mote.adapting
        mote.adapt()
        assert decisions() == ["zeroing"] * 10 and mote.adapting
        assert decisions()[-1] == "0" and "has stored its site" in mote.notes()[-1]
        mote.cut_power()
        assert decisions() == ["0"] * 10 and not mote.alarm
