import math
import subprocess
import sys

import pytest

from phiq.logs.units import conversion, same_unit

G = 9.80665


@pytest.mark.parametrize(
    ("source", "target", "gain", "offset"),
    [
        ("g", "m/s2", G, 0),
        ("G", "m/s²", G, 0),
        ("mg", "m/s^2", G / 1000, 0),
        ("m/s/s", "g", 1 / G, 0),
        ("mg", "g", 1e-3, 0),
        ("g", "kg", 1e-3, 0),
        ("G", "uT", 100, 0),
        ("gauss", "µT", 100, 0),
        ("mT", "\N{GREEK SMALL LETTER MU}T", 1000, 0),
        ("dps", "rad/s", math.pi / 180, 0),
        ("mdps", "°/s", 1e-3, 0),
        ("rpm", "deg/s", 6, 0),
        ("rpm", "Hz", 1 / 60, 0),
        ("C", "F", 1.8, 32),
        ("°F", "degC", 5 / 9, -160 / 9),
        ("K", "℃", 1, -273.15),
        ("hPa", "Pa", 100, 0),
        ("KPA", "mbar", 10, 0),
        ("mv", "V", 1e-3, 0),
        ("A", "mA", 1000, 0),
        ("ppm", "ppb", 1000, 0),
        ("%", "ppm", 1e4, 0),
        ("MΩ", "kOhm", 1000, 0),
        ("mg/m3", "µg/m³", 1000, 0),
    ],
)
def test_units_of_one_kind_convert(source, target, gain, offset):
    assert conversion(source, target) == pytest.approx((gain, offset))


@pytest.mark.parametrize(
    "pair",
    ["V mA", "C %", "%RH ppm", "rad/s Hz", "deg %", "raw mV", "raw %", "dBm mW", "A0 V", "m/s m/s2", "9**9**9 V", "V "],
)
def test_other_units_do_not(pair):
    first, second = pair.split(" ")
    assert conversion(first, second) is None
    assert conversion(second, first) is None


def test_spellings_of_one_unit():
    for pair in ("m/s2 m/s²", "g G", "C °C", "% %RH", "hPa mbar", "uT µT", "dps °/s", "lux lx", "furlongs furlongs"):
        assert same_unit(*pair.split()), pair
    for pair in ("mV V", "C K", "mΩ MΩ"):
        assert not same_unit(*pair.split()), pair


def test_pint_is_not_loaded_for_two_spellings():
    code = "import sys; from phiq.logs.units import *; assert same_unit('m/s2', 'm/s^2') and 'pint' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
