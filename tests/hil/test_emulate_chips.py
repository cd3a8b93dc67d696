"""The bench's commands on nodes with emulated chips."""

import json
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import serial
from waveforms import design_of, window_for

import phiq
from phiq.core.formats import lines
from phiq.core.model.windows.features import Signal, Statistic
from phiq.core.reference.windowing import stream
from support import chip_design, cli, write_log

LENGTH, WINDOWS = 8, 5


def test_a_log_plays_in_step_with_the_windows_and_monitor_shows_them(tmp_path):
    inputs = chip_design().inputs
    signals = [Signal(input=each, low=-400, high=400, stride=1, averaged=1) for each in inputs]
    window = window_for(inputs, LENGTH)
    design = design_of([Statistic(kind="steps", signals=[each], window=window) for each in signals], 2)
    codes = np.random.default_rng(0).integers(-400, 400, (LENGTH * WINDOWS, 2))
    write_log(log := tmp_path / "log.csv", **{c.name: c.scale.reading(codes[:, k]) for k, c in enumerate(inputs)})
    phiq.generate(design, node := tmp_path / "node", board="uno")

    def values_from(row):
        return stream(design, np.tile(np.roll(codes, -row, axis=0), (2, 1))).values.tolist()

    with phiq.emulate(node, data=log) as emulated:
        with serial.Serial(emulated.port, timeout=20) as port:
            printed = [port.readline() for _ in range(5)][2:]  # the first may be cut short, or a header
        assert all([*map(int, line.split(b",")[:2])] in values_from(0) for line in printed)
        shown = json.loads(cli("monitor", node, "--port", emulated.port, "--rows", 3, "--json").out)["samples"]
        assert [[*each["values"].values()] for each in shown] in [values_from(row)[:3] for row in range(len(codes))]
        assert all(each["label"] == design.labels.names[each["decision"]] for each in shown)

        emulated.set({"mpu6050.gz": None})
        assert emulated._target.bus.unplugged == {0x68}
        with closing(phiq.monitor(node, port=emulated.port)) as live:
            assert next(live).fault == "mpu6050_ax"  # the whole chip has gone
            emulated.set({"mpu6050.ax": 0, "MPU6050.GZ": 0})
            assert {design.channels[0].name: 0, design.channels[1].name: 0} in (w.values for w in islice(live, 30))
    assert "decision" in cli("monitor", node, "--rows", 1).out
    assert cli("monitor", node, "--period-ms", 5).code == 2


def test_a_mote_reads_a_slow_chip_at_its_period_and_loses_an_unplugged_one(tmp_path):
    design = chip_design(["mpu6050.ax", "mpu6050.gz", "bme280.temperature"], sensors={"bme280": {"period_ms": 400}})
    phiq.generate(design, tmp_path)
    with phiq.connect(tmp_path) as mote:
        mote.set({"mpu6050.ax": 1, "mpu6050.gz": 0, "bme280.temperature": 20})
        assert mote.advance(0.1) == ["4096,0,2000,0"]
        mote.set({"mpu6050.ax": 2, "bme280.temperature": 25})
        printed = mote.advance(0.5)
        assert (printed[0], printed[-1]) == ("8192,0,2000,0", "8192,0,2500,0")
        mote.set({"mpu6050.ax": None})
        assert (mote.advance(0.1), mote.alarm) == ([lines.numbers([None, None, 2500, None]).strip()], True)
        mote.set({"mpu6050.ax": 1})
        assert (mote.advance(1)[-1], mote.alarm) == ("4096,0,2500,0", False)
        assert mote.ask({"mpu6050.ax": 7, "mpu6050.gz": 1900, "bme280.temperature": 84}).decision == 1


def test_an_emulated_logger_replaces_no_project(tmp_path):
    phiq.generate(chip_design(), tmp_path)
    with pytest.raises(phiq.InputError, match="holds a project"), phiq.emulate(tmp_path, sensors=["mpu6050"]):
        pass
    assert phiq.load_design(tmp_path / "design.json").name == "mote"


def test_a_chip_is_calibrated(tmp_path):
    phiq.generate(chip_design(["mpu6050.ax"]), node := tmp_path / "node", calibration=True)
    (points := tmp_path / "points.csv").write_text("channel,reference\nmpu6050_ax,-4\nmpu6050_ax,4\n")
    with phiq.emulate(node) as emulated:

        def source(name, reference):
            emulated.set({name: 1.02 * reference + 0.05})

        assert phiq.calibrate(node, port=emulated.port, unit="A1", points=points, source=source).passed
        for true, decision in ((2.64, 0), (2.69, 1)):  # the threshold is at 2.667 g
            source("mpu6050.ax", true)
            with closing(phiq.monitor(node, port=emulated.port)) as live:
                assert next(live).answer.decision == decision


def test_monitor_shows_a_chips_readings_in_their_unit(tmp_path):
    phiq.generate(chip_design(["bme280.temperature"]), tmp_path)
    assert cli("monitor", tmp_path, "--rows", 1).out.split()[:2] == ["bme280_temperature", "22.5"]
