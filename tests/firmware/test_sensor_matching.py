"""Matching the columns of a log from elsewhere to named chips."""

import numpy as np
import pytest

import phiq
from phiq.core.formats.spec import Spec
from phiq.firmware.sensors.matching import with_sensors
from phiq.firmware.sensors.motion import wake_for
from phiq.logs.log_setup import LogSetup, keep_setup, kept_setup
from phiq.logs.reading import read_training
from support import cli, write_log

ROWS = 400
SHAKEN = np.arange(ROWS) // 20 % 2 == 1
NOISE = np.random.default_rng(0).normal(0, 0.05, ROWS)


def log_with(folder, name="log.csv", **columns):
    state = np.where(SHAKEN, "fault", "normal")
    return write_log(folder / name, **{"time (ms)": 10 * np.arange(ROWS), **columns, "state": state})


def designed(log, unit=None, **sensor):
    channel = {"x": {"sensor": "mpu6050.ax", "unit": unit}}
    return phiq.design(log, label="state", tune=False, channel=channel, sensor={"mpu6050": sensor})


@pytest.mark.parametrize(("unit", "in_a_g"), [("g", 1), ("m/s²", 9.80665), ("mg", 1000)])
def test_any_unit_gives_the_same_codes(tmp_path, unit, in_a_g):
    [channel] = designed(log_with(tmp_path, x=in_a_g * (NOISE + 2 * SHAKEN)), unit).channels
    assert channel.scale.codes(in_a_g) == 4096
    assert 0.2 * 4096 < channel.cuts[len(channel.cuts) // 2] < 1.8 * 4096


def test_a_range_that_nobody_stated_widens_to_hold_the_log(tmp_path):
    design = designed(log_with(tmp_path, x=NOISE + 11 * SHAKEN), "g")
    assert (design.setup.sensors["mpu6050"].settings["accel_range"], design.inputs[0].scale.gain) == (16, 2048)


@pytest.mark.parametrize(
    ("size", "unit", "sensor", "words"),
    [
        (
            3,
            "g",
            {"accel_range": 2},
            "line 22: x is 2.99.* g, but the MPU-6050 gives only -2 to 2 g.*wider accel_range",
        ),
        (30, "g", {}, "gives only -16 to 16 g"),
        (1, None, {}, "does not say its unit"),
        (1, "°C", {}, "cannot convert °C"),
        (1, "counts", {}, "give accel_range"),
        (1, "g", {"accel_range": 3}, "choose from 2, 4, 8, 16 g"),
        (1, "g", {"acel_range": 2}, "has no acel_range; its keys are .*accel_range"),
        (1, "g", {"chip": "mpu9999"}, "no chip called mpu9999; choose one of .*bme280"),
        (1, "g", {"chip": "bme280"}, "mpu6050.ax is not a quantity of the BME280"),
    ],
)
def test_what_the_chip_cannot_give_is_refused(tmp_path, size, unit, sensor, words):
    with pytest.raises(phiq.InputError, match=words):
        designed(log_with(tmp_path, x=NOISE + size * SHAKEN), unit, **sensor)


def test_raw_counts_keep_their_values(tmp_path):
    design = designed(log_with(tmp_path, x=np.rint(9000 * (NOISE + SHAKEN))), "raw", accel_range=2)
    assert design.inputs[0].scale.codes(-1234) == -1234
    phiq.generate(design, tmp_path / "node")
    assert "0x1C, 0x00" in (tmp_path / "node" / "src" / "chips.c").read_text()


def test_the_names_of_the_columns_and_the_kept_set_up_wire_the_node(tmp_path):
    log = log_with(tmp_path, **{"mpu6050.ay (g)": NOISE + SHAKEN})
    assert phiq.design(log, label="state", tune=False).inputs[0].sensor == "mpu6050.ay"
    keep_setup(log, LogSetup(period_ms=10, sensors={"mpu6050": {"address": 0x69, "accel_range": 4, "rate_hz": 500}}))
    phiq.generate(phiq.design(log, label="state", tune=False), tmp_path / "node")
    chips = (tmp_path / "node" / "src" / "chips.c").read_text()
    assert all(each in chips for each in ("ADDRESS_mpu6050 0x69", "0x1C, 0x08", "0x1A, 0x01"))
    other = log_with(tmp_path, "other.csv", **{"mpu6050.ay (g)": SHAKEN - NOISE})
    keep_setup(other, LogSetup(period_ms=10, sensors={"mpu6050": {"accel_range": 2, "rate_hz": 500}}))
    with pytest.raises(phiq.InputError, match=r"accel_range = 4\.0 and 2\.0"):
        phiq.design([log, other], label="state")
    unwired = phiq.design(log, label="state", tune=False, channel={"mpu6050.ay (g)": {"sensor": "none"}})
    assert unwired.inputs[0].sensor is None


def test_a_slow_chip_is_designed_for_as_the_node_will_hold_it(tmp_path):
    path = log_with(tmp_path, **{"mpu6050.ax (g)": NOISE, "bme280.pressure (hPa)": 1000 + np.arange(ROWS) % 7})
    log, spec = with_sensors(read_training([path], label="state"), Spec())
    assert (spec.sensor["bme280"].period_ms, spec.sensor["mpu6050"].period_ms) == (1000, None)
    assert log.readings[:, 1].tolist() == np.repeat(1000 + np.arange(0, ROWS, 100) % 7, 100).tolist()
    assert log.readings[:, 0] == pytest.approx(NOISE)


def test_an_ignored_axis_does_not_wake_the_node(tmp_path):
    log = read_training([log_with(tmp_path, x=NOISE + SHAKEN, y=NOISE)], label="state", ignore=["y"])
    channel = {axis: {"sensor": f"mpu6050.a{axis}", "unit": "g"} for axis in "xy"}
    _, spec = with_sensors(log, Spec(channel=channel, ignore=["y"]))
    assert [each.name for each in wake_for(spec).axes] == ["x"]


def test_a_chip_keeps_the_period_that_it_was_logged_at(tmp_path):
    pressure = np.where(np.arange(ROWS) % 25 == 0, 1000 + NOISE, np.nan)
    log = log_with(tmp_path, **{"mpu6050.ax (g)": NOISE + SHAKEN, "bme280.pressure (hPa)": pressure})
    assert phiq.design(log, label="state", tune=False).setup.sensors["bme280"].period_ms == 250


def test_a_later_spec_may_move_a_chip_but_not_change_its_range(tmp_path):
    phiq.save_design(designed(log_with(tmp_path, x=NOISE + SHAKEN), "g"), design := tmp_path / "design.json")
    (spec := tmp_path / "spec.toml").write_text('[sensor.MPU-6050]\naddress = "0x69"\n')
    assert cli("generate", design, "--spec", spec, "-o", tmp_path / "node").code == 0
    assert "ADDRESS_mpu6050 0x69" in (tmp_path / "node" / "src" / "chips.c").read_text()
    spec.write_text("[sensor.mpu6050]\naccel_range = 2\n")
    result = cli("generate", design, "--spec", spec, "-o", tmp_path / "node")
    assert (result.code, "design again" in result.err) == (2, True)
    for key in ("period_ms", "rate_hz"):
        spec.write_text(f"[sensor.mpu6050]\naddress = 0x69\n{key} = 500\n")
        result = cli("generate", design, "--spec", spec, "-o", tmp_path / "node")
        assert (result.code, f"{key} = 500, but the design's figures" in result.err) == (2, True)
    result = cli("generate", design, "-o", tmp_path / "node")
    assert (result.code, "would lose address 0x69 for mpu6050" in result.err) == (2, True)


def test_a_log_keeps_its_set_up_when_it_is_trimmed(tmp_path):
    log = log_with(tmp_path, **{"mpu6050.ay (g)": NOISE + SHAKEN})
    keep_setup(log, setup := LogSetup(period_ms=10, sensors={"mpu6050": {"address": 0x69}}))
    header, _, *rows = log.read_text().splitlines(keepends=True)
    log.write_text("".join([header, *rows]))
    assert kept_setup(log) == setup
    assert kept_setup(log_with(tmp_path, x=SHAKEN - NOISE)) is None


def test_a_design_for_missing_readings_reads_the_top_of_a_chips_range(tmp_path):
    log = log_with(tmp_path, **{"mpu6050.ax (g)": NOISE + SHAKEN})
    phiq.generate(phiq.design(log, label="state", tune=False, missing=True), tmp_path / "node")
    with phiq.connect(tmp_path / "node") as mote:
        mote.set({"mpu6050.ax": 9})
        assert mote.advance(0.5)[-1].startswith("32766,")
        assert mote.verify().failures == ()


def test_each_node_of_a_network_has_its_own_chips(tmp_path):
    log = log_with(tmp_path, **{"mpu6050.ax (g)": NOISE + SHAKEN, "lis3dh.ax (g)": SHAKEN - NOISE})
    nodes = {"a": {"channels": ["mpu*"], "board": "uno"}, "b": {"channels": ["lis*"], "board": "mega"}}
    design = phiq.design(log, label="state", tune=False, nodes=nodes)
    assert phiq.generate(design, tmp_path / "net", board="stm32f100").wiring == (
        "Node a. The MPU-6050 at 0x68: SDA to A4, SCL to A5. It is set to ±8 g.",
        "Node b. The LIS3DH at 0x18: SDA to D20, SCL to D21. It is set to ±8 g.",
    )


THERMOMETER = """
title = "LM75 */ #error"
datasheet = "NXP LM75B 6.1"
addresses = [0x48]
register_bytes = 2
period_ms = 1000
current_ma = 0.1
[part.temperature]
quantities = { temperature = 0x00 }
unit = "°C"
shift = 5
counts = 8
"""


def test_a_chip_of_ones_own_is_kept_in_the_design(tmp_path):
    (folder := tmp_path / "specs").mkdir()
    (folder / "lm75.toml").write_text(THERMOMETER, encoding="utf-8")
    (spec := folder / "spec.toml").write_text(
        '[sensor.oven]\nchip = "lm75.toml"\n[channel.x]\nsensor = "oven.temperature"\nunit = "F"\n'
    )
    design = phiq.design(log_with(tmp_path, x=20 + 100 * (NOISE + SHAKEN)), spec=spec, label="state", tune=False)
    assert design.inputs[0].scale.codes([32, 212]).tolist() == [0, 800]
    (folder / "lm75.toml").write_text(THERMOMETER.replace("counts", "count"), encoding="utf-8")
    phiq.generate(design, tmp_path / "node")
    assert phiq.verify(tmp_path / "node").stages == ("bus", "live", "boot")
    with pytest.raises(phiq.InputError, match=r"file for oven: part\.temperature\.count: no such key"):
        phiq.design(tmp_path / "log.csv", spec=spec, label="state")
