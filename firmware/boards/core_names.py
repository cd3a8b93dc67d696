"""The names that a design cannot have on an Arduino core.

NAME.h would hide one of the core's headers, or the core has a function or a type such as NAME_init already.
"""

from phiq.firmware.boards.arduino import is_among
from phiq.firmware.boards.table import Board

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


def is_taken(name: str, board: Board) -> bool:
    return any(name.lower() in names.split() and is_among(pattern, board) for pattern, names in TAKEN.items())
