"""Boards with sensor chips on them, and the Wire of cores that are not installed here."""

import os
import subprocess
import tty
from contextlib import ExitStack, contextmanager

import pytest

import phiq
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.boards.wiring import chips_on
from phiq.firmware.project.folder import open_project
from phiq.firmware.sensors.description import find_chip
from phiq.hil.bench.scan import scan
from phiq.hil.targets.bus import Bus
from phiq.hil.targets.chips import emulated
from phiq.hil.targets.target import Target
from support import ROOT, chip_design, cli

FAKE_CORE = ROOT / "tests" / "firmware" / "fake_core"
CORES = ["AVR", "MEGAAVR", "MBED", "SAMD", "ESP32_2", "ESP32_3", "ESP8266", "STM32", "PICO", "RENESAS", "TEENSY"]


def bus_with(**addresses):
    return Bus({address: emulated(find_chip(name)) for name, address in addresses.items()})


# It sets a register of an MPU-6050, calls a chip that is not there, and reads the register back.
TRANSFERS = """
#include "arduino_i2c.cpp"
int main()
{
    const uint8_t out[] = {0x1C, 0x18};
    uint8_t in[2] = {1, 1};
    assert(phiq_port_i2c(0x68, out, 2, in, 0));
    assert(!phiq_port_i2c(0x69, out, 1, in, 1) && !phiq_port_i2c(0x69, out, 0, in, 1));
    assert(phiq_port_i2c(0x68, out, 1, in, 2) && in[0] == 0x18 && in[1] == 0);
}
"""


@pytest.mark.parametrize("core", CORES)
def test_the_port_suits_each_cores_wire(tmp_path, core):
    (tmp_path / "phiq_node.h").write_text('#include "phiq_port.h"\n')
    (tmp_path / "main.cpp").write_text(TRANSFERS)
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic-errors", f"-DCORE_{core}", f"-DARDUINO_ARCH_{core}"]
    flags += ["-DOWN_MAIN", "-I.", f"-I{FAKE_CORE}", f"-I{ROOT}/firmware/ports"]
    subprocess.run(["g++", *flags, "main.cpp"], cwd=tmp_path, check=True)
    with bus_with(mpu6050=0x68).powered() as end:
        subprocess.run([tmp_path / "a.out"], env={"Wire": str(end.fileno())}, pass_fds=[end.fileno()], check=True)


@contextmanager
def on_mbed(folder, **buses):
    """The project, connected, on a fake core that has these buses."""
    places = [folder / "src", *folder.glob("lib/*"), FAKE_CORE]
    sources = [source for place in places for pattern in ("*.c", "*.cpp") for source in place.glob(pattern)]
    flags = ["-DARDUINO", "-DCORE_MBED", "-DSERIAL_NAME=Serial", "-DPHIQ_BAUD=115200", *(f"-I{p}" for p in places)]
    subprocess.run(["gcc", *flags, *sources, "-lstdc++", "-o", folder / "device"], check=True)
    device, host = os.openpty()
    tty.setraw(host)
    with ExitStack() as stack:
        ends = {name: stack.enter_context(bus.powered()).fileno() for name, bus in buses.items()}
        sockets = {"env": {name: str(end) for name, end in ends.items()}, "pass_fds": ends.values()}
        process = stack.enter_context(subprocess.Popen([folder / "device"], stdin=device, stdout=device, **sockets))
        for cleanup in (process.kill, lambda: os.close(device), lambda: os.close(host)):
            stack.callback(cleanup)
        yield stack.enter_context(Target(open_project(folder), os.ttyname(host), None).connect())


def test_the_nano_33_ble_reads_its_own_chip_and_one_on_its_header(tmp_path):
    design = chip_design(["lsm9ds1.ax", "bme280.temperature"])
    phiq.generate(design, tmp_path, board="nano33ble", framework="arduino")
    header, own = bus_with(bme280=0x76), bus_with(lsm9ds1=0x6B, lsm9ds1_mag=0x1E)
    own.chips[0x6B].readings["ax"], header.chips[0x76].readings["temperature"] = 1, 21.5
    with on_mbed(tmp_path, Wire=header, Wire1=own) as device:
        assert [device.sample(k) for k in (0, 1)] == [[4098], [2150]]
        assert (header.asked, own.asked) == ({0x76}, {0x6B})
        assert scan(device.session) == {0x1E: ["lsm9ds1_mag"], 0x6B: ["lsm9ds1"], 0x76: ["bme280"]}


@pytest.mark.parametrize(
    ("board", "name", "stated", "address", "on_own_bus"),
    [
        ("nano33ble", "lsm9ds1", None, 0x6B, True),
        ("nano33ble", "lsm9ds1", 0x6A, 0x6A, False),
        ("nano33ble", "lsm6ds3", 0x6B, 0x6B, False),
        ("nano_33_iot", "lsm6ds3trc", None, 0x6A, False),
        ("nano_33_iot", "lsm6dsox", None, 0x6B, False),
        ("nanorp2040connect", "lsm6dsox", None, 0x6A, False),
        ("seeed_wio_terminal", "lis3dh", None, 0x18, True),
        ("adafruit_circuitplayground_m0", "lis3dh", None, 0x19, True),
        ("adafruit_circuitplayground_m0", "lis3dh", 0x18, 0x18, False),
    ],
)
def test_a_chips_address_and_bus_follow_the_board(board, name, stated, address, on_own_bus):
    board = choose_board(board, "arduino")
    [wired] = chips_on(chip_design([f"{name}.ax"], sensors={name: {"address": stated}}), board)
    assert (wired.address, address in board.sensors.on_their_bus([wired])) == (address, on_own_bus)


def test_what_clashes_with_a_boards_own_chip_is_refused():
    iot, ble = (choose_board(each, "arduino") for each in ("nano_33_iot", "nano33ble"))
    with pytest.raises(phiq.InputError, match="where nano_33_iot has its own lsm6ds3"):
        chips_on(chip_design(["lsm6dsox.ax"], sensors={"lsm6dsox": {"address": 0x6A}}), iot)
    for board in (iot, ble):
        with pytest.raises(phiq.InputError, match="part of the I2C bus"):
            chips_on(chip_design(["lsm6ds3.ax"], alarm_pin="A4"), board)
    assert chips_on(chip_design(["lsm9ds1.ax"], alarm_pin="A4"), ble)


def test_record_with_no_sensors_names_the_boards_own(tmp_path):
    options = ["--port", tmp_path / "absent", "--label", "idle", "-o", tmp_path / "log.csv"]
    result = cli("record", "--board", "nano33ble", "--framework", "arduino", *options)
    assert "add --sensors lsm9ds1" in result.err and "Rev2 has bmi270" in result.err
