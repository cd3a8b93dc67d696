"""Nodes with named chips, from the emulated registers to the alarm pin."""

import pytest
from waveforms import design_of, window_for

import phiq
from phiq.core.formats import lines
from phiq.core.model.windows.features import Signal, Statistic
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from support import chip_design, cli

SIX_AXES = [f"mpu6050.{each}" for each in ("ax", "ay", "az", "gx", "gy", "gz")]
WEATHER = [f"bme280.{each}" for each in ("temperature", "pressure", "humidity")]
D13 = 0x15


def motion_and_weather(**setup):
    sensors = {"bme280": {"period_ms": 100, "address": 0x77}, "mpu6050": {"accel_range": 2}}
    return chip_design([*SIX_AXES[2:4], *WEATHER], period_ms=10, sensors=sensors, **setup)


def windowed(length=16):
    """A feature of each of six axes, at 100 Hz."""
    inputs = chip_design(SIX_AXES).inputs
    window = window_for(inputs, length)
    signals = [Signal(input=each, low=-400, high=400, stride=1, averaged=1) for each in inputs]
    return design_of([Statistic(kind="steps", signals=[each], window=window) for each in signals], 2)


@pytest.mark.parametrize(
    ("design", "board", "framework"),
    [
        (motion_and_weather(), "host", None),
        (motion_and_weather(fault_pin="D7"), "uno", None),
        (motion_and_weather(), "uno", "arduino"),
        (windowed(), "mega", None),
        (chip_design(WEATHER[:1], period_ms=2000, low_power=True, power_pin="D4"), "uno", None),
    ],
    ids=["host", "uno", "wire", "window", "powered"],
)
def test_hil_follows_a_chip_from_its_registers_to_the_pin(tmp_path, design, board, framework):
    phiq.generate(design, tmp_path, board=board, framework=framework)
    verdict = phiq.verify(tmp_path)
    assert (verdict.failures, verdict.checked, verdict.stages) == ((), "node", ("bus", "live", "boot"))
    assert not [gap for gap in verdict.coverage.gaps if "fed in" in gap or "keeps up" in gap]


AX, GZ = "(int16_t)BIG_ENDIAN_AT(data_mpu6050 + 2)", "BIG_ENDIAN_AT(data_mpu6050 + 4)"
PLANTED = {
    "address": ("chips.c", "ADDRESS_mpu6050 0x68", "ADDRESS_mpu6050 0x69", "address", "calls 0x69"),
    "identity": ("chips.c", "0, 0x68, 0x68", "0, 0x70, 0x70", "set-up", "never starts"),
    "range": ("chips.c", "0x1C, 0x10", "0x1C, 0x08", "range", "accel range of the MPU-6050 at 0x68 is ±4 g, not ±8 g"),
    "filter": ("chips.c", "0x1A, 0x06", "0x1A, 0x00", "set-up", "rate and filter"),
    "byte order": ("chips.c", GZ, GZ.replace("BIG", "LITTLE"), "byte order", "mpu6050_gz"),
    "axis": ("chips.c", "1, 2, 2, 0x3B", "1, 2, 2, 0x3D", "axis", "the chip's ay and not its ax"),
    "sign": ("chips.c", AX, f"-{AX}", "sign", "mpu6050_ax"),
    "period": ("chips.c", "DONE, 47, 0, 0", "DONE, 47, 2, 0", "period", "every 0.1 s, not"),
    "no check for a reset": ("chips.c", "0, 0x01, 0x01", "0, 0x00, 0xFF", "fault", "MPU-6050 at 0x68"),
    "no check of the identity": ("chips.c", "0, 0x68, 0x68", "0, 0x00, 0xFF", "fault", "another kind of chip"),
    "stale readings": ("phiq_chip.c", "chip->next = chip->reading = 0", "chip->next = 0", "fault", "unplugged"),
    "no restart": ("phiq_chip.c", "chip->skip = chip->next =", "chip->skip = 999; chip->next =", "fault", "never"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_fault_planted_in_the_driver_is_named(tmp_path, name):
    file, old, new, part, words = PLANTED[name]
    phiq.generate(chip_design(["mpu6050.ax", "mpu6050.gz"]), tmp_path)
    path = tmp_path / "src" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    [failure] = phiq.verify(tmp_path).failures
    assert (failure.stage, failure.part) == ("bus", part)
    assert words in failure.text


def test_a_port_that_cannot_clear_the_bus_fails(tmp_path):
    phiq.generate(chip_design(), tmp_path, board="uno")
    port = tmp_path / "src" / "avr_i2c.c"
    port.write_text(port.read_text().replace("good ? 0 : 18", "0"))
    result = cli("hil", tmp_path)
    assert result.code == 1
    assert "held the data line low" in result.out + result.err


def test_on_its_own_clock_a_node_reports_a_lost_chip_and_keeps_its_other_ones_going(tmp_path):
    phiq.generate(motion_and_weather(), tmp_path, board="uno")
    target = Target(open_project(tmp_path), None, None)
    with target.open(adc={}) as link:

        def printed_in(ms):
            until, found = 1000 * target.emulator.seconds() + ms, []
            while target.emulator.next_line(until) is not None:
                found += link.await_line()
            return found

        printed_in(300)
        motion, weather = (target.bus.chips[address] for address in (0x68, 0x77))
        before = motion.count, weather.count
        printed_in(1000)
        assert (motion.count - before[0], weather.count - before[1]) == (100, 10)
        assert target.emulator.level(D13) == 0
        target.bus.unplugged.add(0x77)
        assert lines.fault(target.program.design.inputs[2]) in printed_in(150)
        assert target.emulator.level(D13) == 1
        target.bus.unplugged.clear()
        printed_in(100)
        assert target.emulator.level(D13) == 0


def test_a_test_sets_a_chip_in_the_logs_units(tmp_path):
    phiq.generate(chip_design(), tmp_path)
    with phiq.connect(tmp_path) as mote:
        mote.set(mpu6050_ax=7, mpu6050_gz=1500)
        assert mote.advance(0.1) == ["28672,24600,1"]
        assert mote.alarm
        mote.set(mpu6050_ax=-1)
        assert mote.advance(0.1) == ["-4096,24600,0"]


def test_a_chip_that_is_missing_from_a_real_board_fails(tmp_path, bench):
    phiq.generate(chip_design(), tmp_path, board="uno")
    [failure] = phiq.verify(tmp_path, port=bench(phiq.build(tmp_path).elf).port).failures
    assert "the MPU-6050 at 0x68 gives no reading" in failure.text


def test_an_mpu6050_costs_the_uno_at_most_a_kilobyte(tmp_path):
    sizes = []
    for design in (chip_design(SIX_AXES), chip_design(SIX_AXES).unwired()):
        phiq.generate(design, folder := tmp_path / str(len(sizes)), board="uno")
        sizes.append(phiq.build(folder))
    assert 0 < sizes[0].flash_bytes - sizes[1].flash_bytes <= 1000
    assert 0 < sizes[0].ram_bytes - sizes[1].ram_bytes <= 32


@pytest.mark.parametrize(
    ("design", "board", "words"),
    [
        (chip_design(), "stm32f405", "no I2C driver for stm32f405"),
        (chip_design(SIX_AXES, period_ms=2), "uno", "cannot keep up with a sample every 2 ms"),
        (windowed().at_rate(1000), "iris", "with the I2C bus"),
        (windowed().at_rate(2000), "host", "at most 1000 readings a second"),
        (chip_design(alarm_pin="A4"), "uno", "part of the I2C bus"),
        (chip_design(["a.ax", "b.ax"], sensors={n: {"chip": "mpu6050"} for n in "ab"}), "uno", "both at address 0x68"),
    ],
)
def test_what_the_bus_cannot_do_is_refused(tmp_path, design, board, words):
    with pytest.raises(phiq.InputError, match=words):
        phiq.generate(design, tmp_path, board=board)
