"""Limits, records and flow on a simulated production line."""

import json
import re
import shutil
from datetime import date, timedelta
from unittest import mock
from xml.etree import ElementTree

import pytest

import phiq
from phiq.core.formats.calibration import load_calibration
from phiq.hil.bench.scpi import scpi_source
from production import POINTS, Line, Sensor
from support import ROOT, cli, wired_design, with_fusion


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("phiq.hil.bench.measuring.SAMPLE_SECONDS", 0)


def words(certificate):
    return " ".join(re.sub(r"<[^>]*>", " ", certificate.read_text().split("<body>")[1]).split())


def test_a_line_rejects_just_the_faulty_units(tmp_path):
    line = Line(tmp_path)
    planted, rejected = line.run(12, 8)
    assert rejected == planted
    for unit in planted:
        assert not (line.out / "units" / f"{unit}.store.bin").exists()
        assert words(line.out / "units" / f"{unit}.html").startswith(f"Calibration certificate: unit {unit} Failed")
    done = cli("fleet", line.out, "--junit", tmp_path / "j.xml", "--json")
    assert (done.code, json.loads(done.out)["yield_share"]) == (1, pytest.approx(4 / 12))
    assert 0.9 < json.loads(done.out)["spread"]["heat gain"]["least"] < 1.1
    assert {case.get("name") for case in ElementTree.parse(tmp_path / "j.xml").iterfind(".//*[failure]")} == planted
    assert "Yield: 33.3%" in cli("fleet", line.out).out


def test_with_no_limits_a_unit_must_still_resolve_the_design(tmp_path):
    plain = wired_design(None, None)
    heat = plain.channels[0].with_quantizer(thresholds=[350, 400, 500], symbols=[0, 1, 0, 1])
    line = Line(tmp_path, None, plain.replace(channels=[heat, plain.channels[1]]))
    for channel in POINTS:
        line.unit = {channel: Sensor(0.02, 500, noise=0)}
        result = line.calibrate("A")
        assert not result.passed and f"{channel} cannot resolve the design" in result.record.failures[0]
    line.unit = {"heat": Sensor(-0.4, 700)}
    assert "No limits were set" in words(line.calibrate("A").certificate)
    assert phiq.fleet(line.out)[0].passed


def test_a_line_notices_a_serial_number_given_twice_and_limits_that_are_gone(tmp_path, caplog):
    line = Line(tmp_path)
    first, second = phiq.line(line.out, ["A", "a"], points=POINTS, source=line.source, samples=4)
    assert first.result.passed and "already passed" in second.trouble
    phiq.generate(wired_design(None, None), line.out, calibration=True)
    assert "had [limits]" in caplog.text


def test_a_limit_that_cannot_be_judged_is_refused(tmp_path):
    line = Line(tmp_path, {"heat": {"residual": 2}})
    (points := tmp_path / "p.csv").write_text("channel,reference,code\nheat,200,210\nheat,800,810\n")
    (checks := tmp_path / "c.csv").write_text("channel,reference,code\nheat,500,513\n")
    command = ["calibrate", line.out, "--unit", "A", "--skip", "smoke", "--points", points]
    assert "residual has a limit, but is unknown" in cli(*command).err
    assert "is no check" in cli(*command, "--checks", points).err
    done = cli(*command, "--checks", checks)
    assert done.code == 1 and "heat residual is 3.00 codes, over 2" in done.out
    for text, code in (("[limits.haet]\nnoise = 1", 2), ("[limits]\ngain = 0.1", 2), ("[limits]\nresidual = 3", 0)):
        (tmp_path / "s.toml").write_text(text)
        assert cli(*command, "--checks", checks, "--spec", tmp_path / "s.toml").code == code


def test_no_board_takes_anothers_place_and_old_points_keep_their_time(tmp_path):
    line, notes = Line(tmp_path), {"operator": "op 7", "station": "bay 2", "uncertainty": "heat=0.5", "valid_days": 30}
    first = line.calibrate("A", reference="DMM 4", **notes)
    for text in (
        "Passed",
        "op 7",
        "bay 2",
        "0.85 to 1.15",
        first.record.firmware.image,
        str(date.today() + timedelta(30)),
    ):
        assert text in words(first.certificate)
    (line.out / "store.bin").unlink()
    with pytest.raises(phiq.InputError, match="A already has a record, and this board has no serial"):
        line.calibrate("a")
    record = line.calibrate("B", reference="DMM 4", **notes).record_file
    record.write_text(re.sub(r'"time": "\d+-\d+-\d+', '"time": "2020-01-01', record.read_text()))
    phiq.generate(with_fusion(phiq.load_design(line.out / "design.json"), bias=[-1]), line.out, calibration=True)
    for unit in (None, "A"):
        with pytest.raises(phiq.InputError, match=r"this (board )?is B"):
            phiq.calibrate(line.out, unit=unit, points=first.record_file)
    again = phiq.calibrate(line.out, points=record)
    assert (again.hil.unit, again.record.due, again.record.reference) == ("B", "2020-12-31", "DMM 4")
    assert "overdue" in again.flags and again.record.channels[0].reference_uncertainty == 0.5
    assert phiq.calibrate(line.out, unit="A", points=first.record_file, force=True).hil.unit == "A"


def test_a_released_record_gives_its_points_and_its_date(tmp_path):
    stored = ROOT / "tests" / "stored" / "1"
    phiq.generate(stored / "mote.json", tmp_path, calibration=True)
    (tmp_path / "store.bin").write_bytes(bytes.fromhex((stored / "store.hex").read_text()))
    (tmp_path / "units").mkdir()
    old = load_calibration(shutil.copy(stored / "calibration.json", tmp_path / "units" / "SN1.json"))
    assert cli("fleet", tmp_path).code == 0
    new = phiq.calibrate(tmp_path, points=tmp_path / "units" / "SN1.json").record
    assert [c.thresholds for c in new.channels] == [c.thresholds for c in old.channels]
    assert new.passed and new.channels[0].points[0].time == old.date
    assert [*map(load_calibration, tmp_path.glob("units/history/*"))] == [old]


def test_a_run_under_other_conditions_is_kept_and_held_to_the_drift(tmp_path):
    line = Line(tmp_path)
    line.calibrate("A", conditions="20 °C")
    stored = (line.out / "store.bin").read_bytes()
    for conditions, offset, passed in (("-20 °C", 3, True), ("60 °C", 9, False), ("60 °C", 4, True)):
        line.unit = {"heat": Sensor(offset=offset)}
        result = line.calibrate(None, conditions=conditions)
        assert (result.passed, result.record.conditions) == (passed, "20 °C")
        assert result.record.other_runs[-1].channels[0].drift == pytest.approx(offset, abs=0.6)
    assert "heat, under -20 °C" in words(result.certificate) and len(result.record.other_runs) == 2
    assert (line.out / "store.bin").read_bytes() == stored
    replaced = line.calibrate(None, conditions="60 °C", replace=True).record
    assert (replaced.conditions, replaced.other_runs, replaced.channels[0].thresholds) == ("60 °C", (), (604,))


@pytest.mark.parametrize("stores", [True, False])
def test_a_line_flashes_an_uno_and_notices_that_it_was_not_changed(tmp_path, bench, monkeypatch, stores):
    """With no store, the unit's own build is flashed too."""
    monkeypatch.setattr("phiq.hil.bench.station.Station._stores", stores)
    phiq.generate(wired_design(), tmp_path, board="uno", calibration=True)
    board, flashed = bench(phiq.build(tmp_path).elf), []

    def flash(directory, port, toolchain):
        board.await_upload()
        flashed.append(directory)
        return phiq.flash(directory, port)

    def source(_, heat):
        board("volts", 0, -(-round(heat + 20) * 5000 // 1023))

    monkeypatch.setattr("phiq.hil.bench.station.flash_project", flash)
    options = {"port": board.port, "points": POINTS, "source": source, "skip": ["smoke"], "samples": 4}
    first, *second = phiq.line(tmp_path, ["A", "B"][: 1 + stores], **options)
    assert (first.result.passed, first.result.hil.unit, first.result.hil.device) == (True, "A", "port")
    assert first.result.record.channels[0].thresholds == (620,)
    assert flashed[-1] == (tmp_path if stores else tmp_path / "units" / "A")
    assert all("already unit A" in each.trouble for each in second)


SUPPLY = """
spec: "1.0"
devices:
  supply:
    eom: {ASRL INSTR: {q: "\\n", r: "\\n"}}
    error:
      error_queue: [{q: "SYST:ERR?", default: '0,"No error"', command_error: '-222,"Data out of range"'}]
    properties:
      volts:
        default: 0
        getter: {q: "MEAS:VOLT?", r: "{:.2f}"}
        setter: {q: "SOUR:VOLT {:s}"}
        specs: {min: 0, max: 5, type: float}
      output:
        default: "OFF"
        getter: {q: "OUTP?", r: "{:s}"}
        setter: {q: "OUTP {:s}"}
resources:
  ASRL1::INSTR: {device: supply}
"""


def test_a_scpi_source_sets_reads_back_and_switches_off(tmp_path):
    import pyvisa

    (tmp_path / "supply.yaml").write_text(SUPPLY)
    library, rig = f"{tmp_path / 'supply.yaml'}@sim", tmp_path / "rig.toml"
    rig.write_text(
        f'library = "{library}"\n[channel.heat]\nresource = "ASRL1::INSTR"\nset = "SOUR:VOLT {{value}}"\n'
        'read = "MEAS:VOLT?"\nstart = ["OUTP ON"]\nstop = ["OUTP OFF"]\ngain = 0.005\noffset = 0.5\nsettle_ms = 0\n'
    )

    def output():
        return (
            pyvisa.ResourceManager(library)
            .open_resource("ASRL1::INSTR", read_termination="\n", write_termination="\n")
            .query("OUTP?")
        )

    with scpi_source(rig) as source:
        assert source("heat", 200.6) == pytest.approx(200)  # the supply shows hundredths of a volt
        assert output() == "ON"
    line = Line(tmp_path)
    (tmp_path / "p.csv").write_text("channel,reference\nheat,2000\nheat,200\n")
    done = cli("line", line.out, "--units", "A", "--points", tmp_path / "p.csv", "--skip", "smoke", "--source", rig)
    assert done.code == 3 and "NO VERDICT" in done.out and "out of range" in done.out
    assert output() == "OFF"


@pytest.mark.parametrize("broken", ["heat", "smoke"])
def test_an_instrument_that_cannot_be_stopped_leaves_no_other_on(tmp_path, monkeypatch, broken):
    instruments = {name: mock.Mock(**{"query.return_value": "0,"}) for name in POINTS}
    monkeypatch.setattr(
        "pyvisa.ResourceManager", lambda _: mock.Mock(open_resource=lambda name, **_: instruments[name])
    )
    table = '[channel.{0}]\nresource = "{0}"\nset = "VOLT {{value}}"\nstop = ["OFF"]\nsettle_ms = 0\n'
    (rig := tmp_path / "rig.toml").write_text("".join(map(table.format, POINTS)))
    with pytest.raises(phiq.DeviceError, match=f"{broken} did not take `stop`"), scpi_source(rig) as source:
        for name in POINTS:
            source(name, 1)
        instruments[broken].write.side_effect = OSError("unplugged")
    for each in instruments.values():
        each.write.assert_called_with("OFF")
