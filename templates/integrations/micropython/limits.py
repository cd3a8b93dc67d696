"""Refuses a design as a MicroPython module if its name is taken, or if its arithmetic would allocate memory."""

import keyword

from phiq.core.errors import InputError
from phiq.core.model.design import Design

# On a 32-bit board, an integer beyond this either way is an object on the heap. Comparing with one allocates nothing.
SMALL = (1 << 30) - 1

# The modules of MicroPython's ports, those that its boards' images bundle, and the files that a board runs by itself.
# Most of the standard ones also answer to their name after a u, as in `utime`.
_STANDARD = """array asyncio binascii bluetooth collections cryptolib ctypes errno hashlib heapq io json machine os
platform random re requests select socket ssl struct sys time websocket zlib"""
_OTHERS = """aioble aioespnow alif apa102 apa106 argparse boot btree builtins cmath deflate dht ds18x20 esp esp32 espnow
ffi flashbdev framebuf gc gzip inisetup lcd160cr lora lwip main marshal math micropython mimxrt mip neopixel network nrf
ntptime onewire openamp pyb rp2 samd stm string termios tls umqtt upysh vfs weakref webrepl webrepl_setup wipy zephyr
zsensor"""
_TAKEN = {*_OTHERS.split(), *(prefix + name for name in _STANDARD.split() for prefix in ("", "u"))}


def check_name(name: str) -> None:
    """Refuse a name that cannot be imported. Letter case is ignored, as on a board's FAT file system."""
    if keyword.iskeyword(name):
        raise InputError(f"`import {name}` is not Python, because {name} is a keyword; design with another --name")
    if name.lower() in _TAKEN:
        raise InputError(f"{name}.py would clash with MicroPython's own {name.lower()}; design with another --name")


def check_ranges(design: Design) -> None:
    """Refuse a design in which any sum could pass SMALL.

    All else is bounded in every design: a window's totals are below 2**23, and the rules and the dither are written
    so that their limits keep them small.
    """
    entries = [design.fusion.bias, *(table.scores for table in design.fusion.tables)]
    low, high = (sum(end(0, *each) for each in entries) for end in (min, max))
    if (reach := max(high, 1 - low)) > SMALL:  # hysteresis takes a score from 1
        raise _too_wide(f"its scores reach {reach:,}", "design it again, which gives smaller ones")
    for channel in design.channels if design.target else ():
        if (reach := max(-channel.cuts[0], channel.cuts[-1], channel.cuts[-1] - channel.cuts[0])) > SMALL:
            raise _too_wide(f"the breakpoints of {channel.name} reach {reach:,}", "give it a smaller gain")
    for each in design.inputs:
        steps = [motion.step for motion in design.motions if motion.input == each]
        spans = [max(signal.high, -signal.low, signal.high - signal.low) for signal in design.signals_of(each)]
        if (reach := max([0, *steps, *spans])) > SMALL:
            raise _too_wide(f"a window's arithmetic on {each.name} reaches {reach:,}", "give it a smaller gain")


def _too_wide(fault: str, remedy: str) -> InputError:
    return InputError(
        f"this design cannot be a MicroPython module: {fault}, and a board allocates memory for any integer "
        f"over {SMALL:,}; {remedy}, or use the C library"
    )
