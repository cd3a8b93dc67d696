"""Boards on the Arduino API, by their PlatformIO ids."""

import json
import re
from dataclasses import replace
from typing import Any

from phiq.core.errors import InputError
from phiq.firmware.boards import pins
from phiq.firmware.boards.own_sensors import OwnSensors
from phiq.firmware.boards.routes import ROUTES, find_route
from phiq.firmware.boards.table import BOARDS, Board, find_board
from phiq.firmware.core_dir import ask_registry

# The platforms of well-known families, which then need no network. The first match wins.
FAMILIES = {
    "espressif32": r".*esp32.*|m5st.*|ttgo-.*|lolin(32|_[cds]\d).*|heltec_wi(fi_(kit|lora)_32|reless).*|nodemcu-32s2?",
    "espressif8266": r"nodemcu(v2)?|d1(_mini.*)?|esp(01|07|12e|8285).*|huzzah",
    "raspberrypi": r"pico|nanorp2040connect",
    "teensy": r"teensy.*",
    "renesas-ra": r"(uno|nano)_r4.*",
    "atmelmegaavr": r"nano_every|uno_wifi_rev2|ATmega(8|16|32|48)0[89]|ATtiny\d{3,4}|AVR\d+D.*",
    "nordicnrf52": r".*nrf52.*|nano33ble|bbcmicrobit_v2",
    "nordicnrf51": r"bbcmicrobit",
    "ststm32": r"(nucleo|disco|black(pill)?|blue(pill)?)_[a-z][\w]*\d.*|genericSTM32.*|portenta_h7.*",
    "atmelsam": r"due(USB)?|zero(USB)?|mkr[^_]*|nano_33_iot|adafruit_.*_m[04](_.*)?|seeed_(xiao|wio_terminal)",
    "atmelavr": r"(ATmega|attiny)\d.*|\w+atmega\d.*|leonardo|micro|yun|\w+32u4.*|moteino(8mhz|mega)?|.*promicro.*",
}
PIOARDUINO = "https://github.com/pioarduino/platform-espressif32/releases/download/stable/platform-espressif32.zip"
# The boards that PlatformIO's own platforms have no Arduino core for, as of espressif32 6.13, ststm32 19.6 and
# nordicnrf52 10.11. Each pattern maps to the advice that the error gives.
NO_ARDUINO = {
    r"espressif32/(.*esp32[-_]?(c[256]|h2|p4).*|um_tinyc6|m5stack-tab5-p4|arduino_nesso_n1)": (
        f"pioarduino has one, so give --platform {PIOARDUINO}"
    ),
    r"espressif32/esp32-s2-franzininho|sifive/.*|nordicnrf52/(nrf528(32|40)_mdk|nrf52833_dk|ublox_bmd345eval_.*)"
    r"|ststm32/disco_(f051r8|f334c8|f401vc|f411ve|f412zg|f429zi|f469ni|f723ie|f750n8|f769ni|g071rb|h735ig|h747xi)"
    r"|ststm32/(disco_(l053c8|l100rc|l152rb|l476vg|l496ag)|genericSTM32F(303CB|373RC))"
    r"|ststm32/nucleo_(f070rb|f303ze|f334r8|f412zg|f413zh|g491re|h745zi_q|l011k4|l486rg)": (
        "choose another board, or give --platform the address of a platform that has one"
    ),
}
# The boards on which a power cut while one slot is written cannot harm the other. Other STM32s emulate EEPROM in one
# page, and Adafruit's nRF52 core rewrites whole pages that its files share, so they have no store.
SAFE_STORE = (
    r"(espressif32|nordicnrf51)/.*|raspberrypi/(pico|nanorp2040connect)|atmelsam/(?!.*due|digix).*"
    r"|nordicnrf52/(nano33ble|nicla_sense_me|bbcmicrobit_v2|calliopemini_v3|nrf52(840)?_dk|redbear_.*|dwm1001_dev)"
    r"|nordicnrf52/(bluey|hackaBLE|delta_dfbm_nq620|stct_nrf52_minidev|ublox_evk_nina_b1)"
    r"|ststm32/((nucleo|disco)_l[01].*|rak811_tracker.*|rhf76_052|acsip_s76s|piconomix_px_her0|thunder_pack)"
)
# The boards whose LED_BUILTIN lights when high. On others it may be inverted, or share a pin with the serial line.
PLAIN_LED = (
    r"(atmelavr|atmelmegaavr|raspberrypi|teensy|renesas-ra)/.*"
    r"|ststm32/nucleo_.*|atmelsam/(due|m?zero|mkr|nano|adafruit).*"
)
INTERNAL_REFERENCE = r"espressif(32|8266)/.*|nordicnrf52/(?!nano33ble).*"
_ESP8266_SERIAL = ("1", "3", "TX", "RX")
# How boards differ from the plain Arduino API, by FAMILY/ID. Each match applies, in order.
PINS: dict[str, dict[str, Any]] = {
    PLAIN_LED: {"alarm": "LED_BUILTIN"},
    r"(atmelavr|espressif8266)/.*": {"adc_bits": 10, "adc_widths": ()},
    r"espressif32/.*": {"adc_widths": (9, 10, 11, 12, 13)},
    r"espressif8266/.*": {"serial": _ESP8266_SERIAL},
    r"espressif8266/esp(01|07|8285).*": {"serial": (*_ESP8266_SERIAL, "LED_BUILTIN")},
    r".*/(nano33ble|nano_33_iot|nanorp2040connect)": {"i2c": ("A5", "A4", "D19", "D18")},
}
QUIRKS: dict[str, dict[str, Any]] = {
    r"atmelsam/.*": {
        "settings": ("; Or Adafruit's core gets TinyUSB unasked, and Serial twice.", "lib_ldf_mode = chain+")
    },
    r"atmelsam/((m?zero(pro)?|due|sainSmartDue)USB|sparkfun_samd21_.*_usb)": {"defines": ("-DPHIQ_SERIAL=SerialUSB",)},
    r"espressif32/(m5stack-(atoms3|stamps3)|lolin_s3_mini)": {"defines": ("-DARDUINO_USB_CDC_ON_BOOT=1",)},
    r"espressif32/esp32cam": {"dtr": False, "rts": False},  # its USB base holds it in reset while they are asserted
    SAFE_STORE: {"store": "flash", "store_source": "store_arduino.cpp"},
    # This board's core powers its chips and their pull-up resistors before setup() runs.
    r"nordicnrf52/nano33ble": {
        "sensors": OwnSensors({"lsm9ds1": 0x6B, "lsm9ds1_mag": 0x1E}, "Wire1", "Its Rev2 has bmi270 in their place.")
    },
    r"atmelsam/nano_33_iot": {"sensors": OwnSensors({"lsm6ds3": 0x6A})},
    r"raspberrypi/nanorp2040connect": {"sensors": OwnSensors({"lsm6dsox": 0x6A})},
    r"atmelsam/seeed_wio_terminal": {"sensors": OwnSensors({"lis3dh": 0x18}, "Wire1")},
    r"atmelsam/adafruit_circuitplayground_m0|nordicnrf52/adafruit_cplaynrf52840": {
        "sensors": OwnSensors({"lis3dh": 0x19}, "Wire1")
    },
}
# The names that each core's Arduino.h, Wire.h and store include or declare, keyed by a pattern of FAMILY/ID.
TAKEN = {
    r".*": "wire",
    r"espressif32/.*": "gpio pgmspace preferences printable reent sdkconfig touch",
    r"espressif8266/.*": "cont debug osapi pgmspace print twi uart",
    r"raspberrypi/.*|nordicnrf52/(nano33ble|nicla.*)|ststm32/portenta.*": (
        "adc atomic callback cmsis device dma flash gpio i2c irq macros mbed print pwm rtc rtos serial spi uart"
    ),
    r"raspberrypi/.*": "lock malloc mutex pico queue sem",
    r"nordicnrf52/(nano33ble|nicla.*)": "objects port ret",
    r"nordicnrf5[12]/.*": "nrf nrfx variant",
    r"nordicnrf52/.*adafruit.*": "atomic freertos queue spi task timers tusb",
    r"atmelsam/.*": "sam samd sercom uart variant",
    r"ststm32/.*": "analog backup board clock dwt eeprom i2c otp timer uart variant",
    r"renesas-ra/.*": "adc bsp timer",
    r"teensy/.*": "analog printable tempmon",
}


def choose_board(name: str, framework: str | None = None, platform: str | None = None) -> Board:
    """Return the board for a new project, or refuse one that has no Arduino core.

    `platform` is PlatformIO's platform for an Arduino board. It is looked up if it is not given.
    """
    board = describe_board(name, framework, platform)
    for pattern, remedy in NO_ARDUINO.items():
        if is_among(pattern, board) and _is_official(board.platform):
            raise InputError(f"PlatformIO's {family(board)} platform has no Arduino core for {name}; {remedy}")
    return board


def describe_board(name: str, framework: str | None, platform: str | None) -> Board:
    """Return a board without checking for an Arduino core, since an existing project may name another platform."""
    if not framework:
        if platform:
            raise InputError("--platform is for --framework arduino; phiq's own boards have theirs")
        return find_board(name)
    if route := find_route(framework):
        raise InputError(f"--framework {route.name} is only for `generate` and `run`, and for a design on one device")
    if framework.lower() != "arduino":
        known = ", ".join(["arduino", *ROUTES])
        raise InputError(f"there is no framework called {framework!r}; choose {known}, or leave it out")
    if name == "host" or not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise InputError(f"{name!r} is not one of PlatformIO's boards; give --board an id, such as esp32dev or pico")
    if platform and not re.fullmatch(r"\w[\w./:@#^~+=-]*( ?@ ?[\w.^~<>=,+-]+)?", platform, re.ASCII):
        raise InputError(f"{platform!r} is not a platform's name or address; give one such as espressif32")
    own = next((b for b in BOARDS.values() if name.lower() == b.name or name == b.board_id), None)
    common: dict[str, Any] = {"framework": "arduino", "port": ("arduino.cpp",), "sleep_source": "arduino_sleep.cpp"}
    common |= {"i2c_source": "arduino_i2c.cpp", "i2c_byte_cycles": 200, "button_source": "arduino_button.cpp"}
    if own and own.arduino_variant:
        if platform and platform != own.platform:  # only PlatformIO can fetch it, so the local compiler is of no use
            own = replace(own, name=name, platform=platform, compiler="")
        return replace(own, pins=replace(pins.ARDUINO_AVR, i2c=own.pins.i2c), **common)
    platform = platform or (own.platform if own else _platform_of(name))
    board_id = own.board_id if own else name
    board = Board(name=name, title=name, platform=platform, board_id=board_id, pins=pins.ARDUINO, **common)
    return replace(board, pins=replace(board.pins, **_matching(PINS, board)), **_matching(QUIRKS, board))


def family(board: Board) -> str:
    """Return the official platform for the board's kind of chip, whichever fork, version or address builds it."""
    named = [word for word in re.split(r"[\W_]+", board.platform.lower()) if word in FAMILIES]
    own = (each.platform for each in BOARDS.values() if each.board_id == board.board_id)
    return named[-1] if named else next(own, None) or _family_of(board.board_id) or board.platform


def is_among(pattern: str, board: Board) -> bool:
    """Whether the board is on the Arduino API, and its FAMILY/ID matches the pattern."""
    return bool(board.framework and re.fullmatch(pattern, f"{family(board)}/{board.board_id}", re.IGNORECASE))


def is_taken(name: str, board: Board) -> bool:
    """Whether NAME.h would hide a header of the board's core, or the core has a name such as NAME_init already."""
    return any(name.lower() in names.split() and is_among(pattern, board) for pattern, names in TAKEN.items())


def _is_official(platform: str) -> bool:
    """Whether a platform is PlatformIO's own: a name such as platformio/espressif32@6.13.0, or its repository."""
    name = r"(platformio/)?[\w-]+( ?@[^/]*)?"
    return bool(re.fullmatch(rf"{name}|.*github\.com[/:]platformio/.*", platform, re.IGNORECASE))


def _family_of(board_id: str) -> str | None:
    return next((platform for platform, pattern in FAMILIES.items() if re.fullmatch(pattern, board_id)), None)


def _matching(table: dict[str, dict[str, Any]], board: Board) -> dict[str, Any]:
    """Merge the entries of a table whose patterns match the board. Later entries win."""
    return {key: value for pattern, own in table.items() if is_among(pattern, board) for key, value in own.items()}


def _platform_of(board_id: str) -> str:
    """Return the platform of an Arduino board, asking PlatformIO's registry if its family is not known."""
    if known := _family_of(board_id):
        return known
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
