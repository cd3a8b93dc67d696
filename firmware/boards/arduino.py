"""Boards on the Arduino API, by their PlatformIO ids."""

import json
import re
from dataclasses import replace

from phiq.core.errors import InputError
from phiq.firmware.boards import pins
from phiq.firmware.boards.table import BOARDS, Board, find_board
from phiq.firmware.toolchain.core_dir import ask_registry

# The platforms of well-known families, which then need no network. The first match wins.
FAMILIES = {
    "espressif32": r".*esp32.*|m5st.*|ttgo-.*|lolin(32|_[cds]\d).*|heltec_wi(fi_(kit|lora)_32|reless).*|nodemcu-32s2?",
    "espressif8266": r"nodemcu(v2)?|d1(_mini.*)?|esp(01|07|12e|8285).*|huzzah",
    "raspberrypi": r"pico|nanorp2040connect",
    "teensy": r"teensy.*",
    "renesas-ra": r"(uno|nano)_r4.*",
    "atmelmegaavr": r"nano_every|uno_wifi_rev2|ATmega(8|16|32|48)0[89]|ATtiny\d{3,4}|AVR\d+D.*",
    "nordicnrf52": r".*nrf52.*|nano33ble|bbcmicrobit_v2",
    "ststm32": r"(nucleo|disco|black(pill)?|blue(pill)?)_[a-z][\w]*\d.*|genericSTM32.*|portenta_h7.*",
    "atmelsam": r"due(USB)?|zero(USB)?|mkr[^_]*|nano_33_iot|adafruit_.*_m[04](_.*)?|seeed_(xiao|wio_terminal)",
    "atmelavr": r"(ATmega|attiny)\d.*|\w+atmega\d.*|leonardo|micro|yun|\w+32u4.*|moteino(8mhz|mega)?|.*promicro.*",
}


def choose_board(name: str, framework: str | None = None, platform: str | None = None) -> Board:
    """`platform` is PlatformIO's for an Arduino board, and is looked up if not given."""
    if not framework:
        if platform:
            raise InputError("--platform is for --framework arduino; phiq's own boards have theirs")
        return find_board(name)
    if framework.lower() != "arduino":
        raise InputError(f"there is no framework called {framework!r}; choose arduino, or leave it out")
    if name == "host" or not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise InputError(f"{name!r} is not one of PlatformIO's boards; give --board an id, such as esp32dev or pico")
    if platform and not re.fullmatch(r"\w[\w./:@#^~+=-]*", platform, re.ASCII):
        raise InputError(f"{platform!r} is not a platform's name or address; give one such as espressif32")
    own = next((b for b in BOARDS.values() if name.lower() == b.name or name == b.board_id), None)
    common = {"framework": "arduino", "port": ("arduino.cpp",)}
    if own and own.arduino_variant and platform in (None, own.platform):
        return replace(own, pins=pins.ARDUINO_AVR, **common)  # type: ignore[arg-type]
    platform = platform or (own.platform if own else _platform_of(name))
    board_id = own.board_id if own else name
    return Board(name=name, title=name, platform=platform, board_id=board_id, pins=pins.ARDUINO, **common)  # type: ignore[arg-type]


def _platform_of(board_id: str) -> str:
    for platform, pattern in FAMILIES.items():
        if re.fullmatch(pattern, board_id):
            return platform
    try:
        listed = json.loads(ask_registry("boards", board_id, "--json-output"))
    except ValueError:
        listed = []
    for board in listed:
        if board["id"] == board_id and "arduino" in board["frameworks"]:
            return str(board["platform"])
    raise InputError(
        f"PlatformIO's registry is out of reach, or has no Arduino board {board_id!r}; "
        "check the id with `pio boards`, or name its platform, as in --platform espressif32"
    )
