"""The driver's own arithmetic, compiled with checks for undefined behaviour, against the datasheets."""

import struct
import subprocess

import numpy as np
import pytest

from phiq.hil.targets.chips import Bme280, _raw_for
from support import ROOT

HARNESS = """
#include <stdio.h>
#include "phiq_chip.c"
bool phiq_port_i2c(uint8_t a, const uint8_t *out, uint8_t n, uint8_t *in, uint8_t m) { return false; }
uint16_t phiq_port_millis(void) { return 0; }
void phiq_port_idle(uint16_t ms) {}
int main(void)
{
    for (uint8_t data[41]; fread(data, 41, 1, stdin); fwrite(data, 8, 1, stdout)) {
        const bool intact = is_intact(data);
        phiq_bme280_compensate(data, data + 8);
        data[2] = intact;
    }
}
"""
# The first is the worked example's. The others are made up, over the spread that real chips have.
CALIBRATIONS = [
    (Bme280.T, Bme280.P, Bme280.H),
    ((28485, 26735, 50), (36738, -10635, 3024, 6980, -4, -7, 9900, -10230, 4285), (75, 354, 0, 339, 0, 30)),
    ((27010, 25900, 50), (38900, -10450, 3024, 9120, -260, -7, 9900, -10230, 4285), (75, 381, 0, 270, 50, 30)),
    ((28900, 27100, -1000), (35400, -10900, 3024, 4100, 290, -7, 15500, -14600, 6000), (100, 330, 40, 400, -20, -25)),
]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder, sensors = tmp_path_factory.mktemp("arithmetic"), ROOT / "firmware" / "sensors"
    (folder / "main.c").write_text(HARNESS)
    (folder / "phiq_node.h").write_text('#include "phiq_port.h"\n#define PHIQ_USES_CHECKSUM\n')
    flags = ["-fsanitize=undefined", "-fno-sanitize-recover=all", "-I.", f"-I{sensors}", f"-I{ROOT}/firmware/ports"]
    subprocess.run(["gcc", *flags, "main.c", sensors / "phiq_bme280.c", "-o", "main"], cwd=folder, check=True)

    def run(records):
        """Each row has pressure in Pa, whether the first word's checksum held, temperature and humidity."""
        given = subprocess.run([folder / "main"], input=b"".join(records), stdout=subprocess.PIPE, check=True).stdout
        return np.array(list(struct.iter_unpack(">hBhxh", given))) * [2, 1, 0.01, 0.05] + [70_000, 0, 0, 0]

    return run


def chip_with(calibration):
    chip = Bme280.__new__(Bme280)
    chip.T, chip.P, chip.H = calibration
    return chip


def record(chip, pressure, temperature, humidity):
    h1, h2, h3, h4, h5, h6 = chip.H
    raw = (pressure << 44 | temperature << 20 | humidity).to_bytes(8, "big")
    return raw + struct.pack(
        "<HhhHhhhhhhhhxBhBbBbb", *chip.T, *chip.P, h1, h2, h3, h4 >> 4, h5 % 16 << 4 | h4 % 16, h5 >> 4, h6
    )


def test_the_bme280_gives_the_datasheets_worked_example(compiled):
    [[pascals, _, degrees, _]] = compiled([record(chip_with(CALIBRATIONS[0]), 415148, 519888, 0)])
    assert degrees == pytest.approx(25.08)
    assert pascals == pytest.approx(100653.27, abs=1)


@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_the_bme280_agrees_with_the_floating_point_formulas_over_its_range(compiled, calibration):
    chip, records, due = chip_with(calibration), [], []
    ends = [(p, t, h) for p in (30_000, 110_000) for t in (-40, 85) for h in (0, 100)]
    for p, t, h in [*ends, *np.random.default_rng(0).uniform(ends[0], ends[-1], (300, 3))]:
        fine = chip.fine(temperature := _raw_for(5120 * t, chip.fine, 20))
        pressure = _raw_for(-p, lambda raw, fine=fine: -chip.pascals(raw, fine), 20)
        humidity = _raw_for(h, lambda raw, fine=fine: chip.percent(raw, fine), 16)
        records.append(record(chip, pressure, temperature, humidity))
        due.append([chip.pascals(pressure, fine), fine / 5120, chip.percent(humidity, fine)])
    errors = np.abs(compiled(records)[:, [0, 2, 3]] - due).max(axis=0)
    assert np.all(errors < [1.5, 0.006, 0.03]), errors  # a little over half of each one's step


@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_raw_values_beyond_the_bme280s_range_overflow_nothing(compiled, calibration):
    chip, wide = chip_with(calibration), [*range(0, 1 << 20, 1 << 16), (1 << 20) - 1]
    cases = [(p, t, h) for p in wide for t in wide for h in (0, 0x8000, 0xFFFF)]
    found = compiled([record(chip, *each) for each in cases])
    due = np.clip([chip.pascals(p, chip.fine(t)) for p, t, _ in cases], 30_000, 110_000)
    assert found[:, 0] == pytest.approx(due, abs=3)


def test_a_bme280_whose_calibration_is_garbage_overflows_nothing(compiled):
    rng = np.random.default_rng(0)
    extremes = rng.choice(np.array([0, 1, 0x7F, 0x80, 0xFF], np.uint8), (3000, 41))
    assert len(compiled([rng.bytes(41 * 3000), extremes.tobytes()])) == 6000


def test_the_drivers_checksum_gives_sensirions_example(compiled):
    found = compiled([bytes([0xBE, 0xEF, crc]).ljust(41, b"\0") for crc in range(256)])
    assert np.flatnonzero(found[:, 1]).tolist() == [0x92]
