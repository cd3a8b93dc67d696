"""Boards on the Arduino API, by their PlatformIO ids."""

import json
import re
from dataclasses import replace
from typing import Any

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
# Where LED_BUILTIN is an LED of its own that lights when high. Elsewhere it may be inverted, or the serial line's pin.
PLAIN_LED = (
    r"(atmelavr|atmelmegaavr|raspberrypi|teensy|renesas-ra)/.*"
    r"|ststm32/nucleo_.*|atmelsam/(due|m?zero|mkr|nano|adafruit).*"
)
INTERNAL_REFERENCE = r"espressif(32|8266)/.*|nordicnrf52/(?!nano33ble).*"
_ESP8266_SERIAL = ("1", "3", "TX", "RX")
# How boards differ from the plain Arduino API, by PLATFORM/ID. Each match applies, in order.
PINS: dict[str, dict[str, Any]] = {
    PLAIN_LED: {"alarm": "LED_BUILTIN"},
    r"(atmelavr|espressif8266)/.*": {"adc_bits": 10, "adc_widths": ()},
    r"espressif32/.*": {"adc_widths": (9, 10, 11, 12, 13)},
    r"espressif8266/.*": {"serial": _ESP8266_SERIAL},
    r"espressif8266/esp(01|07|8285).*": {"serial": (*_ESP8266_SERIAL, "LED_BUILTIN")},
}
QUIRKS: dict[str, dict[str, Any]] = {
    r"atmelsam/.*": {
        "settings": ("; Or Adafruit's core gets TinyUSB unasked, and Serial twice.", "lib_ldf_mode = chain+")
    },
    r"atmelsam/((m?zero(pro)?|due|sainSmartDue)USB|sparkfun_samd21_.*_usb)": {"defines": ("-DPHIQ_SERIAL=SerialUSB",)},
    r"espressif32/(m5stack-(atoms3|stamps3)|lolin_s3_mini)": {"defines": ("-DARDUINO_USB_CDC_ON_BOOT=1",)},
    r"espressif32/esp32cam": {"dtr": False, "rts": False},  # its USB base holds it in reset while they are asserted
    r"(espressif32|raspberrypi|nordicnrf5[12])/.*|atmelsam/(?!.*due|digix).*|ststm32/(?!portenta|giga|opta|nicla).*": {
        "store": "flash",
        "store_source": "store_arduino.cpp",
    },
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
    common = {"framework": "arduino", "port": ("arduino.cpp",), "sleep_source": "arduino_sleep.cpp"}
    if own and own.arduino_variant and platform in (None, own.platform):
        return replace(own, pins=pins.ARDUINO_AVR, **common)  # type: ignore[arg-type]
    platform = platform or (own.platform if own else _platform_of(name))
    board_id = own.board_id if own else name
    board = Board(name=name, title=name, platform=platform, board_id=board_id, pins=pins.ARDUINO, **common)  # type: ignore[arg-type]
    return replace(board, pins=replace(board.pins, **_matching(PINS, board)), **_matching(QUIRKS, board))


def is_among(pattern: str, board: Board) -> bool:
    """A platform may be written with its owner and a version, as in platformio/espressif32@6.13.0."""
    platform = board.platform.removeprefix("platformio/").partition("@")[0]
    return bool(board.framework and re.fullmatch(pattern, f"{platform}/{board.board_id}", re.IGNORECASE))


def _matching(table: dict[str, dict[str, Any]], board: Board) -> dict[str, Any]:
    return {key: value for pattern, own in table.items() if is_among(pattern, board) for key, value in own.items()}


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
