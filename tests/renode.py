"""`make renode`: the micro:bit's image reads Renode's models of three chips, which were written by others.

Renode has no nRF51, so the image runs on the nRF52840's peripherals, whose legacy TWI is the same.
"""

import logging
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from adafruit_bme280.basic import Adafruit_BME280_I2C
from adafruit_bus import AdafruitBus
from pytest import approx

import phiq
from phiq.firmware.project.folder import open_project
from phiq.firmware.sensors.wired import wired_chips
from phiq.hil.targets.target import Target
from phiq.hil.transport.session import Command
from support import chip_design

PLATFORM = """
nvic: IRQControllers.NVIC @ sysbus 0xE000E000
    -> cpu@0
cpu: CPU.CortexM @ sysbus
    cpuType: "cortex-m0"
    nvic: nvic
flash: Memory.MappedMemory @ sysbus 0x0
    size: 0x40000
ram: Memory.MappedMemory @ sysbus 0x20000000
    size: 0x4000
clock: Miscellaneous.NRF_CLOCK @ sysbus 0x40000000
uart: UART.NRF52840_UART @ sysbus 0x40002000
    easyDMA: false
    -> nvic@2
timer: Timers.NRF52840_Timer @ sysbus 0x40008000
    numberOfEvents: 4
    -> nvic@8
ppi: Miscellaneous.NRF52840_PPI @ sysbus 0x4001F000
twi: I2C.NRF52840_I2C @ sysbus 0x40003000
lsm9ds1: Sensors.LSM9DS1_IMU @ twi 0x6B
adxl345: Sensors.ADXL345 @ twi 0x53
bme280: I2C.BME280 @ twi 0x76
"""
# Renode's timer ignores SHORTS, so a PPI channel clears it at each match.
CLEAR_TIMER = {0x4001F510: 0x40008140, 0x4001F514: 0x4000800C, 0x4001F504: 1}
# Each reading, by the name of the model's property that sets it.
PROPERTIES = {
    "lsm9ds1.ax": ("AccelerationX", 0.5),
    "lsm9ds1.ay": ("AccelerationY", -1.25),
    "lsm9ds1.az": ("AccelerationZ", 1.75),
    "lsm9ds1.gx": ("AngularRateX", 100),
    "lsm9ds1.gy": ("AngularRateY", -200),
    "lsm9ds1.gz": ("AngularRateZ", 40),
    "bme280.temperature": ("Temperature", 21.5),
    "bme280.pressure": ("Pressure", 145),  # in no real unit; see `expected`
    "bme280.humidity": ("Humidity", 45),
}
ADXL345_G = {"adxl345.ax": 0.5, "adxl345.ay": -1.25, "adxl345.az": 11}
ADXL345_FED = 1024  # the model's samples have two bits more than the chip's 256 counts for 1 g
RANGES = [(2, 245), (4, 500), (8, 2000), (16, 2000)]
# Where the model's counts for one unit are not the datasheet's: 8.75, 17.5 and 70 mdps a count, and 0.732 mg at 16 g.
MODEL_COUNTS = {("gyro", 245): 120, ("gyro", 500): 60, ("gyro", 2000): 15, ("accel", 16): 2048}
ABSENT = "lis3dh.ax"
TOLERANCE = 0.005


@contextmanager
def started(folder, platform, commands):
    """Renode, once the node has printed its first lines. Yields its serial port, and the process for more commands."""
    if not shutil.which("renode"):
        sys.exit("This needs `renode` on PATH. It is conda-forge's renode-cli, whose environment must be activated.")
    port, printed = folder / "line", folder / "printed"
    for path in (port, *folder.glob("printed*")):
        path.unlink(missing_ok=True)
    lines = ["mach create", f"machine LoadPlatformDescription @{folder / 'board.repl'}", "logLevel 3"]
    lines += [f'emulation CreateUartPtyTerminal "line" "{port}"', "connector Connect sysbus.uart line"]
    lines += [f"sysbus.uart CreateFileBackend @{printed} true"]
    (folder / "board.repl").write_text(platform)
    (folder / "run.resc").write_text("\n".join([*lines, *commands, "start", ""]))
    command = ["renode", "--console", "--disable-gui", "--plain", "--config", folder / "config", folder / "run.resc"]
    with (
        (folder / "renode.log").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not printed.exists() or printed.read_text().count("\n") < 5:
                said = (folder / "renode.log").read_text()
                if "There was an error" in said or process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"Renode did not start:\n{said}")
                time.sleep(0.2)
            yield port, process
        finally:
            process.kill()


@contextmanager
def running(folder):
    """The project's image on Renode, as a connected device."""
    lines = [f"sysbus WriteDoubleWord {at:#x} {value:#x}" for at, value in CLEAR_TIMER.items()]
    lines += [f"sysbus.twi.{name.split('.')[0]} {key} {value}" for name, (key, value) in PROPERTIES.items()]
    lines += [f"sysbus.twi.adxl345 FeedSample {' '.join(str(int(ADXL345_FED * g)) for g in ADXL345_G.values())} -1"]
    lines += [f"sysbus LoadELF @{phiq.build(folder).elf}", "cpu VectorTableOffset 0"]
    with (
        started(folder, PLATFORM, lines) as (port, _),
        Target(open_project(folder), str(port), None).connect() as device,
    ):
        yield device


def drop_read_back(folder, name):
    """Two of the models do not keep the register that the driver reads back, so it would take them to have reset."""
    path = folder / "src" / "chips.c"
    check = rf"(steps_{name}\[\].*?has reset.*?PHIQ_DO_EXPECT, 0), 0x\w\w, 0x\w\w"
    text, count = re.subn(check, r"\1, 0x00, 0xFF", path.read_text(), count=1, flags=re.DOTALL)
    assert count == 1
    path.write_text(text)


def adafruits_bme280(device):
    """Adafruit's driver on the model, through the firmware's bus command, which carries a few bytes at a time."""
    register = 0

    def transfer(address, out, count):
        nonlocal register
        if len(out) > 1:  # a reset, or a setting that the node has made already
            return b""
        register = out[0] if out else register
        return b"".join(device.session.request(Command.BUS, bytes([address, 1, register + k])) for k in range(count))

    return Adafruit_BME280_I2C(AdafruitBus(transfer), 0x76)


def expected(device, wired, quantity):
    """The reading that a right driver gives, and why if that is not the one that the model was set to."""
    name, part = f"{wired.name}.{quantity}", wired.chip.quantities[quantity]
    if name == ABSENT:
        return None, "nothing is at its address"
    if name == "bme280.pressure":  # the model's dig_P1 is 1, so one raw count is 64 hPa
        return adafruits_bme280(device).pressure, "Adafruit's reading of the same registers"
    given, chosen = ADXL345_G.get(name) or PROPERTIES[name][1], wired.range_of(part)
    if counts := chosen and MODEL_COUNTS.get((part, chosen.span)):
        return given * counts / chosen.counts, f"set to {given}, at {counts} counts a unit and not {chosen.counts:.4g}"
    return given, ""


def wrong_readings(device):
    wrong = 0
    for wired in wired_chips(device.design):
        for k, quantity in wired.inputs.items():
            [code], (due, why) = device.sample(k), expected(device, wired, quantity)
            found = None if code is None else round(wired.scale(quantity).reading(code), 3)
            is_right = found is None if due is None else found == approx(due, rel=TOLERANCE)
            wrong += not is_right
            text = f"{wired.name}.{quantity}: {found}, for {due and round(due, 3)}"
            print(" ", "ok" if is_right else "WRONG", f"{text} ({why})" if why else text)
    return wrong


def main():
    wrong = 0
    for accel, gyro in RANGES:
        print(f"With the LSM9DS1 at {accel} g and {gyro} dps")
        with tempfile.TemporaryDirectory() as name:
            folder, sensors = Path(name), {"lsm9ds1": {"accel_range": accel, "gyro_range": gyro}}
            phiq.generate(chip_design([*PROPERTIES, *ADXL345_G, ABSENT], sensors=sensors), folder, board="microbit")
            for each in ("lsm9ds1", "adxl345"):
                drop_read_back(folder, each)
            with running(folder) as device:
                wrong += wrong_readings(device)
    sys.exit(f"{wrong} readings were wrong" if wrong else 0)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
