"""The chips' descriptions against Adafruit's Python drivers, which were written by others from the same datasheets.

HIL cannot find a mistake in a description, since the driver and the emulated chip are both made from it.
"""

import math
import re
import time
from importlib.resources import files

import adafruit_adxl34x as adxl
import adafruit_bmp280
import adafruit_ina219 as ina
import adafruit_lis3dh as lis
import adafruit_lsm6ds as lsm6
import adafruit_lsm9ds1 as lsm9
import adafruit_mpu6050 as mpu
import adafruit_sht31d
import pytest
from adafruit_bme280.basic import Adafruit_BME280_I2C
from adafruit_bus import AdafruitBus
from adafruit_lsm6ds.lsm6ds3trc import LSM6DS3TRC
from adafruit_lsm6ds.lsm6dsox import LSM6DSOX

from phiq.core.errors import InputError
from phiq.core.model.sensors import Sensor
from phiq.firmware.sensors.description import parse_chip, shipped_chips
from phiq.firmware.sensors.steps import steps_of
from phiq.firmware.sensors.wired import WiredChip
from phiq.hil.targets.chips import emulated, sensirion_crc

G = 9.80665
TOLERANCE = 0.03
AMBIENT = {"temperature": 21.5, "pressure": 987.6, "humidity": 43.2, "voltage": 12.3, "current": -456}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in (time, mpu, lsm6, adafruit_bmp280, "adafruit_bme280.basic"):
        target = (f"{module}.sleep",) if isinstance(module, str) else (module, "sleep")
        monkeypatch.setattr(*target, lambda _: None)


def named(source, pattern):
    """Adafruit's constants, by the number in each one's name, such as 12.5 in RATE_12_5_HZ."""
    found = {re.fullmatch(pattern, name): getattr(source, name) for name in dir(source)}
    return {float(match[1].replace("_", ".")): value for match, value in found.items() if match}


def number_of(source, pattern, value):
    return next((number for number, own in named(source, pattern).items() if own == value), None)


# For each part with ranges: the driver's property that sets one, and its constants.
LSM6_RANGES = {
    "accel": ("accelerometer_range", lsm6.AccelRange, r"RANGE_(\d+)G"),
    "gyro": ("gyro_range", lsm6.GyroRange, r"RANGE_(\d+)_DPS"),
}
RANGES = {
    "mpu6050": {
        "accel": ("accelerometer_range", mpu.Range, r"RANGE_(\d+)_G"),
        "gyro": ("gyro_range", mpu.GyroRange, r"RANGE_(\d+)_DPS"),
    },
    "lsm9ds1": {
        "accel": ("accel_range", lsm9, r"ACCELRANGE_(\d+)G"),
        "gyro": ("gyro_scale", lsm9, r"GYROSCALE_(\d+)DPS"),
    },
    "lsm9ds1_mag": {"mag": ("mag_gain", lsm9, r"MAGGAIN_(\d+)GAUSS")},
    "lsm6ds3": LSM6_RANGES,
    "lsm6dsox": LSM6_RANGES,
    "lis3dh": {"accel": ("range", lis, r"RANGE_(\d+)_G")},
}
# Each is at the address that Adafruit takes for the usual one, except on its own BME280 and BMP280 boards.
DRIVERS = {
    "mpu6050": mpu.MPU6050,
    "lsm9ds1": lsm9.LSM9DS1_I2C,
    "lsm9ds1_mag": lsm9.LSM9DS1_I2C,
    "lsm6ds3": LSM6DS3TRC,
    "lsm6dsox": LSM6DSOX,
    "adxl345": adxl.ADXL345,
    "lis3dh": lis.LIS3DH_I2C,
    "bme280": Adafruit_BME280_I2C,
    "bmp280": adafruit_bmp280.Adafruit_BMP280_I2C,
    "sht3x": adafruit_sht31d.SHT31D,
    "ina219": ina.INA219,
}
# In the descriptions' units. The INA219's own current register needs a calibration, which phiq does not use.
READERS = {
    "accel": lambda driver: [each / G for each in driver.acceleration],
    "gyro": lambda driver: [math.degrees(each) for each in driver.gyro],
    "mag": lambda driver: list(driver.magnetic),
    "temperature": lambda driver: [driver.temperature],
    "pressure": lambda driver: [driver.pressure],
    "humidity": lambda driver: [driver.relative_humidity],
    "voltage": lambda driver: [driver.bus_voltage],
    "current": lambda driver: [1000 * driver.shunt_voltage / 0.1],
}


def text_of(name):
    return files("phiq.firmware.sensors").joinpath("chips", f"{name}.toml").read_text("utf-8")


class Bench:
    """An emulated chip that is made from this description, with Adafruit's driver on it."""

    def __init__(self, name, text):
        self.name, self.text, self.chip = name, text, parse_chip(text, name)
        self.emulated = emulated(self.chip)
        if name == "lsm6ds3":  # Adafruit drives only the TR-C
            self.emulated.identity = self.chip.identity.values[1]
        halves = [shipped_chips()[each] for each in ("lsm9ds1", "lsm9ds1_mag") if name.startswith("lsm9ds1")]
        self._chips = {each.addresses[0]: emulated(each) for each in halves}
        self._chips[self.chip.addresses[self.chip.kind == "bme280"]] = self.emulated
        self.driver = DRIVERS[name](AdafruitBus(self._transfer))

    def _transfer(self, address, out, count):
        if (chip := self._chips.get(address)) is None:
            return None
        if out:
            chip.write(out)
        return chip.read() if count else b""

    def start_as_phiq(self, hz=None, **settings):
        """The chip is reset, and given what the driver's steps write to start it."""
        wired = WiredChip(self.name, Sensor(description=self.text, rate_hz=hz, settings=settings), 100_000)
        self.emulated.reset()
        for step in steps_of(wired).starting:
            if step.kind == "TRANSFER":
                self.emulated.write(bytes(step.numbers[3:]))

    def check_readings(self, part, span):
        quantities = self.chip.part[part].quantities
        due = [AMBIENT[part]] if part in AMBIENT else [span * share for share in (0.9, -0.6, 0.3)]
        self.emulated.readings.update(zip(sorted(quantities), due, strict=True))
        assert READERS[part](self.driver) == pytest.approx(due, rel=TOLERANCE), f"{part} in range {span}"


def check_what_adafruit_reads(name, text):
    """Adafruit sets each range that it knows. The ADXL345 has one scale in all of its own."""
    bench = Bench(name, text)
    for part, own in bench.chip.part.items():
        if not own.ranges:
            bench.check_readings(part, 2)
            continue
        setting, source, pattern = RANGES[name][part]
        assert sorted(named(source, pattern)) == [each.span for each in own.ranges]
        for span, constant in sorted(named(source, pattern).items()):
            setattr(bench.driver, setting, constant)
            bench.check_readings(part, span)


def range_in_registers(bench, part):
    setting, source, pattern = RANGES[bench.name][part]
    driver = bench.driver
    if isinstance(driver, lsm6.LSM6DS):  # whose public properties only remember what was set through them
        value = driver._accel_range if part == "accel" else 125 if driver._gyro_range_125dps else driver._gyro_range
    else:
        value = getattr(driver, setting)
    return number_of(source, pattern, value)


def check_rate(bench, hz):
    """Adafruit's LSM9DS1 has no constants for rates, so those bits are from ST's lsm9ds1_reg.h."""
    driver, registers = bench.driver, bench.emulated.registers
    match bench.name:
        case "mpu6050":
            assert 0.25 <= number_of(mpu.Bandwidth, r"BAND_(\d+)_HZ", driver.filter_bandwidth) / hz <= 0.5
            assert not driver.sleep and driver.clock_source == mpu.ClockSource.CLKSEL_INTERNAL_X
        case "lsm6ds3" | "lsm6dsox":
            assert lsm6.Rate.string[driver.accelerometer_data_rate] == lsm6.Rate.string[driver.gyro_data_rate] == hz
            assert driver._bdu
        case "adxl345":
            assert number_of(adxl.DataRate, r"RATE_([\d_]+)_HZ", driver.data_rate) == hz
            assert driver.range == adxl.Range.RANGE_16_G
        case "lis3dh":
            assert number_of(lis, r"DATARATE_(\d+)_HZ", driver.data_rate) == min(4 * hz, 1344)
        case "ina219":
            assert driver.bus_adc_resolution == driver.shunt_adc_resolution
            samples = number_of(ina.ADCResolution, r"ADCRES_12BIT_(\d+)S", driver.bus_adc_resolution) or 1
            assert 0.5 < 2 * samples * 586e-6 * hz <= 1  # the datasheet's longest time for one conversion
            assert (driver.mode, driver.gain) == (ina.Mode.SANDBVOLT_CONTINUOUS, ina.Gain.DIV_8_320MV)
            assert driver.bus_voltage_range == ina.BusVoltageRange.RANGE_32V
        case "lsm9ds1":
            assert {(0, 14.9, 59.5, 119, 238, 476, 952)[registers[at] >> 5] for at in (0x10, 0x20)} == {hz}
        case "lsm9ds1_mag":
            mode, rate, is_fast = registers[0x20] >> 5 & 3, registers[0x20] >> 2 & 7, registers[0x20] & 2
            assert ((1000, 560, 300, 155)[mode] if is_fast else 0.625 * 2**rate) == hz
            assert registers[0x23] >> 2 == mode


def check_what_phiq_sets(name, text):
    bench = Bench(name, text)
    theirs = dict(bench.emulated.registers)
    for part, own in bench.chip.part.items():
        for each in own.ranges:
            bench.start_as_phiq(**{f"{part}_range": each.span})
            assert range_in_registers(bench, part) == each.span
            assert not bench.emulated.is_off(own)
    for rate in bench.chip.rates:
        bench.start_as_phiq(rate.hz)
        check_rate(bench, rate.hz)
    if name == "lis3dh":  # high resolution and block data update, for which Adafruit has no names
        bench.start_as_phiq(accel_range=2)
        assert bench.emulated.registers[0x23] == theirs[0x23]
    if name == "adxl345":  # full resolution, likewise
        ours, bench.driver.range = bench.emulated.registers[0x31], adxl.Range.RANGE_16_G
        assert bench.emulated.registers[0x31] == ours


@pytest.mark.parametrize("name", shipped_chips())
def test_adafruits_driver_reads_the_same_values_in_every_range(name):
    check_what_adafruit_reads(name, text_of(name))


@pytest.mark.parametrize("name", [name for name, chip in shipped_chips().items() if chip.rates])
def test_adafruits_constants_agree_with_the_range_and_rate_that_phiq_sets(name):
    check_what_phiq_sets(name, text_of(name))


def test_shunt_ohms_scales_both_the_emulated_chip_and_the_design():
    wired = WiredChip("ina219", Sensor(shunt_ohms=0.002), 100_000)
    assert wired.scale("current", "A").reading(4000) == pytest.approx(20)  # 40 mV across 2 mΩ
    chip = emulated(wired.chip, wired.settings)
    chip.readings["current"] = 20_000
    chip.write(b"\x01")
    assert int.from_bytes(chip.read()[:2], "big") == 4000


PLANTED = {
    "scale": ("lsm9ds1", "counts = 1366.12", "counts = 2048", check_what_adafruit_reads),
    "register": ("adxl345", "ay = 0x34, az = 0x36", "ay = 0x36, az = 0x34", check_what_adafruit_reads),
    "range bit": ("lsm6dsox", "span = 16, bits = 0x04", "span = 16, bits = 0x06", check_what_adafruit_reads),
    "range register": ("mpu6050", "range_at = 0x1C", "range_at = 0x1B", check_what_phiq_sets),
    "byte order": ("lis3dh", '"little"', '"big"', check_what_adafruit_reads),
    "identity": ("bmp280", "values = [0x58]", "values = [0x59]", check_what_adafruit_reads),
    "address": ("ina219", "[0x40, 0x41", "[0x41, 0x40", check_what_adafruit_reads),
    "command": ("sht3x", "[0x24, 0x00]", "[0x24, 0x01]", check_what_adafruit_reads),
    "zero": ("sht3x", "zero = -45", "zero = -40", check_what_adafruit_reads),
    "rate bit": ("lsm6ds3", "[0x11, 0x40]", "[0x11, 0x50]", check_what_phiq_sets),
    "filter": ("mpu6050", "[[0x1A, 3]]", "[[0x1A, 2]]", check_what_phiq_sets),
    "resolution": ("lis3dh", "[0x23, 0x88]", "[0x23, 0x80]", check_what_phiq_sets),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_mistake_planted_in_a_description_is_found(fault):
    name, old, new, check = PLANTED[fault]
    assert old in text_of(name)
    with pytest.raises((AssertionError, RuntimeError, OSError, ValueError)):  # the last three are Adafruit's
        check(name, text_of(name).replace(old, new))


def test_a_check_register_that_a_reset_would_not_change_is_refused():
    with pytest.raises(InputError, match="after a reset"):
        parse_chip(text_of("ina219").replace("0x0440", "0x0198"), "mine.toml")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gx =", "ax =", "same name"),
        ('unit = "g"', 'unit = "g,\\n"', "no comma"),
        ('unit = "g"', 'unit = "g"\ncodes = [5, 1]', "the least"),
        ("title =", 'kind = "bme280"\ntitle =', "0xF7, 0xFA, 0xFD"),
        ("title =", "measure_ms = 5\ntitle =", "add that"),
    ],
)
def test_a_description_that_cannot_be_read_as_written_is_refused(old, new, words):
    with pytest.raises(InputError, match=words):
        parse_chip(text_of("mpu6050").replace(old, new), "mine.toml")


def test_the_checksum_gives_sensirions_example():
    assert sensirion_crc(b"\xbe\xef") == 0x92
