"""From a named chip to a checked node, on an emulated Uno that stays powered behind a port."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.api import logger
from phiq.core.formats.lines import SETUP
from phiq.firmware.sensors.description import shipped_chips
from phiq.hil.bench.listener import Listener
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import emulated
from support import DATA, chip_design, cli, needs_data

AXES = ["ax", "ay", "az", "gx", "gy", "gz"]


@pytest.fixture
def board(tmp_path_factory, bench, monkeypatch):
    """Makes an Uno with these chips on its bus. It is put in its bootloader for each upload, as DTR would do."""

    def board(**addresses):
        bus = Bus({address: emulated(shipped_chips()[name]) for name, address in addresses.items()})
        phiq.generate(chip_design(), folder := tmp_path_factory.mktemp("node"), board="uno")
        uno, flash = bench(phiq.build(folder).elf, bus=bus), logger.flash
        monkeypatch.setattr(logger, "flash", lambda *given, **more: (uno.await_upload(), flash(*given, **more)))
        return uno.port, *bus.chips.values()

    return board


def playing(rows):
    return itertools.cycle(dict(zip(AXES, row, strict=True)) for row in rows)


def waves(size):
    rng, turns = np.random.default_rng(0), np.arange(400)[:, None] / 37 + np.arange(6) / 7
    return (size * np.sin(2 * np.pi * turns) + rng.normal(0, 0.01, turns.shape) + [0, 0, 1, 0, 0, 0]) * np.repeat(
        [1, 90], 3
    )


def gestures():
    return pd.read_csv(DATA / "gestures" / "punch.csv").to_numpy()


@needs_data
def test_three_commands_give_a_checked_node(tmp_path, board):
    """The punches are real ones. tests/test_docs.py runs the same commands on made-up ones."""
    port, imu, weather = board(mpu6050=0x68, bme280=0x77)  # the second is not at its usual address
    log, weather.readings = tmp_path / "wrist.csv", {"temperature": 21.5, "pressure": 1003.2, "humidity": 40}
    imu.playing = playing(waves(0.01))
    flashing = ["--board", "uno", "--sensors", "MPU-6050,bme280"]
    first = cli("record", "--port", port, *flashing, "--label", "idle", "--rows", 250, "-o", log)
    assert first.code == 0, first.err
    imu.playing = playing(played := gestures())
    assert cli("record", "--port", port, "--label", "punch", "--rows", 250, "-o", log).code == 0

    table = pd.read_csv(log)
    assert list(table)[5:8] == ["mpu6050.gz (dps)", "bme280.temperature (°C)", "bme280.pressure (hPa)"]
    assert table.iloc[-1, 6:9].tolist() == [21.5, 1003.2, 40]
    punched = table[table["label"] == "punch"].iloc[-200:]
    assert np.diff(punched["host_time"]) == pytest.approx(0.01, abs=1e-5)
    rows = punched.iloc[:, :6].to_numpy()
    start = np.abs(played - rows[0]).sum(axis=1).argmin()
    steps = np.repeat([1 / 4096, 1 / 16.4], 3)
    assert np.all(np.abs(rows - played.take(start + np.arange(200), axis=0, mode="wrap")) <= 0.6 * steps)

    ran = cli("run", log, "--label", "label", "--window", "0.16s", "--board", "uno", "-o", tmp_path / "node", "--json")
    assert ran.code == 0, ran.err
    hil = json.loads(ran.out)["hil"]
    assert (hil["checked"], hil["stages"]) == ("node", ["bus", "live", "boot"])
    design = phiq.load_design(tmp_path / "node" / "design.json")
    assert all(each.sensor for each in design.inputs)
    assert (design.window.rate_hz, design.setup.sensors["mpu6050"].settings["accel_range"]) == (100, 8)


def test_the_bus_is_searched_and_a_missing_chip_is_named(tmp_path, board):
    port, *_ = board(bme280=0x76, mpu6050=0x69)
    assert "On the I2C bus: mpu6050 at 0x69, bme280 at 0x76." in cli("doctor", "--port", port).out
    (spec := tmp_path / "spec.toml").write_text("[sensor.mpu6050]\naddress = 0x68\n")
    result = cli("record", "--port", port, "--board", "uno", "--spec", spec, "--label", "a", "-o", tmp_path / "a.csv")
    assert result.code == 3
    assert "the MPU-6050 at 0x68 gives no reading, and on the bus there is mpu6050 at 0x69" in result.err
    assert not (tmp_path / "a.csv").exists()


def test_a_nodes_codes_are_not_recorded_as_readings(tmp_path, board):
    port, _ = board(mpu6050=0x68)
    result = cli("record", "--port", port, "--label", "a", "--rows", 3, "-o", tmp_path / "a.csv")
    assert (result.code, "--sensors" in result.err) == (2, True)


def test_a_logger_whose_set_up_is_lost_is_asked_again_and_never_logged_as_codes(tmp_path, monkeypatch):
    take, losses = Listener._take, 1

    def lossy(listener, line, heard):
        nonlocal losses
        if line.startswith(SETUP) and losses:
            losses -= 1
        else:
            take(listener, line, heard)

    monkeypatch.setattr(Listener, "_take", lossy)
    with phiq.emulate(tmp_path / "logger", sensors=["mpu6050"], readings={"mpu6050.ax": 0.5}) as node:
        phiq.record(node.port, "idle", tmp_path / "log.csv", rows=50)
        assert pd.read_csv(tmp_path / "log.csv")["mpu6050.ax (g)"].iloc[-1] == 0.5
        losses = 99
        with pytest.raises(phiq.DeviceError, match="how they become readings"):
            phiq.record(node.port, "idle", tmp_path / "other.csv", rows=5)
    assert not (tmp_path / "other.csv").exists()
