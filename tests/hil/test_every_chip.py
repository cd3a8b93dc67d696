"""Every shipped chip, through the real driver on the host."""

import re

import pytest

import phiq
from phiq.firmware.project.folder import open_project
from phiq.firmware.sensors.description import find_chip, shipped_chips
from phiq.hil.bench.scan import described, scan
from phiq.hil.targets.chips import emulated
from phiq.hil.targets.target import Target
from support import ROOT, chip_design

BUSES = [
    ("lsm9ds1", "lsm9ds1_mag", "bmp280", "sht3x"),
    ("lsm6ds3", "adxl345", "ina219", "bme280"),
    ("lsm6dsox", "lis3dh", "mpu6050"),
]


def test_every_chip_is_on_one_of_the_buses():
    assert sorted(name for bus in BUSES for name in bus) == sorted(shipped_chips())


@pytest.mark.parametrize("names", BUSES, ids="+".join)
def test_chips_that_share_a_bus_pass_hil(tmp_path, names):
    quantities = [f"{name}.{each}" for name in names for each in find_chip(name).quantities]
    sensors = {"ina219": {"shunt_ohms": 0.01}} if "ina219" in names else None
    phiq.generate(chip_design(quantities, period_ms=20, sensors=sensors), tmp_path)
    verdict = phiq.verify(tmp_path)
    assert (verdict.failures, verdict.stages[0]) == ((), "bus")


def test_a_scan_tells_the_chips_apart_at_each_of_their_addresses(tmp_path):
    phiq.generate(chip_design(), tmp_path)
    target = Target(open_project(tmp_path), None, None)
    with target.connect() as device:
        for name, chip in shipped_chips().items():
            target.bus.chips = {address: emulated(chip) for address in chip.addresses}
            assert scan(device.session) == {address: [name] for address in chip.addresses}
        target.bus.chips = {0x40: emulated(find_chip("adxl345")), 0x6A: emulated(find_chip("lsm6ds3trc"))}
        target.bus.chips[0x6A].identity = 0x6A
        assert described(scan(device.session)) == ["an unknown chip at 0x40", "lsm6ds3 at 0x6A"]


def test_the_microbit_passes_hil_with_its_chips_inputs_fed(tmp_path):
    """QEMU has no chips on its bus, so the driver's transfers fail there. `make renode` reads some."""
    phiq.generate(chip_design(["lis3dh.ax", "bme280.pressure"], period_ms=20), tmp_path, board="microbit")
    verdict = phiq.verify(tmp_path)
    assert (verdict.failures, verdict.checked) == ((), "node")
    assert "bus" not in verdict.stages and any("fed in" in gap for gap in verdict.coverage.gaps)


def test_the_example_of_a_users_own_file_passes_hil(tmp_path):
    [text] = re.findall(r"```toml\n(title.*?)```", (ROOT / "docs" / "sensors.md").read_text("utf-8"), re.DOTALL)
    phiq.generate(chip_design(["probe.temperature"], sensors={"probe": {"description": text}}), tmp_path)
    assert phiq.verify(tmp_path).failures == ()
