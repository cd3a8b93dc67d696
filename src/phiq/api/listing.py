"""The boards and frameworks that phiq knows, and how far each has been tested. None has run on a physical board."""

from dataclasses import dataclass
from typing import Literal

from phiq.firmware.boards.table import BOARDS, Board

Status = Literal["run", "compiled", "read"]
MEANINGS: dict[Status, str] = {
    "run": "passed HIL there; a wrong clock, pin or baud rate would not show",
    "compiled": "compiled once against that core's headers, and never run",
    "read": "written from that core's source, and never compiled against it",
}


@dataclass(frozen=True)
class Listed:
    """One of phiq's own boards."""

    name: str
    title: str
    chip: str
    tested: str
    """The next three fields, as a sentence."""
    status: Status
    on: str
    never_run: tuple[str, ...]


@dataclass(frozen=True)
class Family:
    """The boards that --framework reaches in the same way."""

    framework: str
    platform: str | None
    """PlatformIO's platform, for boards on the Arduino API."""
    title: str
    status: Status
    on: str
    never_run: tuple[str, ...] = ("all",)


# What each of phiq's own boards has run on, and the parts of its port that this leaves out.
_OWN = {
    "host": ("a process", ()),
    "uno": ("simavr", ()),
    "mega": ("simavr", ("A8-A15", "flashing")),
    "iris": ("simavr", ("I2C", "flashing")),
    "microbit": ("QEMU, Renode", ("ADC", "deep sleep", "flashing")),
    "stm32f100": ("QEMU", ("ADC", "pins", "store", "flashing")),
    "stm32f405": ("QEMU, Renode", ("ADC", "pins", "flashing")),
    "hifive1": ("QEMU", ("flashing",)),
}
# docs/platforms.md has each core's version, and how it was compiled.
FAMILIES = (
    Family("arduino", "atmelavr", "Uno", "run", "simavr", ()),
    Family("arduino", "atmelavr", "Mega, Leonardo", "compiled", "ArduinoCore-avr"),
    Family("arduino", "atmelmegaavr", "Nano Every", "read", "ArduinoCore-megaavr"),
    Family("arduino", "espressif32", "ESP32, S3, C3", "compiled", "arduino-esp32 2"),
    Family("arduino", "espressif32", "ESP32-C6, H2, P4", "read", "arduino-esp32 3"),
    Family("arduino", "espressif8266", "ESP8266", "compiled", "esp8266/Arduino"),
    Family("arduino", "nordicnrf52", "Nano 33 BLE", "compiled", "ArduinoCore-mbed"),
    Family("arduino", "nordicnrf52", "Adafruit nRF52", "compiled", "Adafruit_nRF52_Arduino"),
    Family("arduino", "nordicnrf52", "micro:bit v2", "compiled", "arduino-nRF5"),
    Family("arduino", "nordicnrf51", "micro:bit v1", "compiled", "arduino-nRF5"),
    Family("arduino", "raspberrypi", "Pico", "compiled", "ArduinoCore-mbed, arduino-pico"),
    Family("arduino", "atmelsam", "SAMD21, SAMD51", "compiled", "ArduinoCore-samd"),
    Family("arduino", "ststm32", "STM32", "compiled", "Arduino_Core_STM32"),
    Family("arduino", "renesas-ra", "Uno R4", "compiled", "ArduinoCore-renesas"),
    Family("arduino", "teensy", "Teensy 4", "compiled", "Teensyduino"),
    Family("esphome", None, "ESPHome", "run", "its host platform", ("a build for a board",)),
    Family("micropython", None, "MicroPython", "run", "its Unix port, QEMU", ("USB", "a board's files")),
)


def _listed(board: Board) -> Listed:
    on, never_run = _OWN[board.name]
    tested = f"HIL on {on}; never run: {', '.join(never_run)}" if never_run else f"HIL on {on}"
    return Listed(board.name, board.title, board.mcu, tested, "run", on, never_run)


def boards() -> tuple[Listed, ...]:
    """List phiq's own boards, and how far each has been tested. None has been on real hardware."""
    return tuple(_listed(board) for board in BOARDS.values())
