"""Units as people write them beside a sensor's readings, and the conversion from one to another."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

# A spelling, in lower case and with no blanks, and what it may mean in pint's words. The other unit settles which.
_MEANINGS = {
    r"gs?|g-?force": ("standard_gravity", "gram", "si_gauss"),
    r"mg": ("millistandard_gravity", "milligram", "millisi_gauss"),
    r"gauss": ("si_gauss",),
    r"mgauss|milligauss": ("millisi_gauss",),
    r"ug": ("microstandard_gravity", "microgram"),
    r"m/(s|sec)/(s|sec)|m/(s|sec)2|m[·.*]?s-2|mps2|m/ss": ("m/s**2",),
    r"dps|(°|deg|degs|degrees?)/(s|sec|second)": ("degree/s",),
    r"mdps": ("millidegree/s",),
    r"rpm": ("revolution/minute", "1/minute"),
    r"(°|\*|'|o|deg|degrees?|grad)?_?(c|celsius)": ("degC",),
    r"(°|\*|'|o|deg|degrees?)?_?(f|fahrenheit)": ("degF",),
    r"(°|deg|degrees?)?_?(k|kelvin)": ("kelvin",),
    r"°|deg": ("degree",),
    r"%|percent|pct": ("percent", "percent_humidity"),
    r"%r\.?[hf]\.?|rh%?": ("percent_humidity",),
    r"raw|adc|lsb|counts?|codes?": ("count",),
    r"mb": ("millibar",),
    r"ω|ohms?": ("ohm",),
    r"k(ω|ohms?)": ("kiloohm",),
}
# Whatever their case, these mean one thing on a sensor: nobody logs megavolts.
_ANY_CASE = "V mV uV A mA uA W kW Pa hPa kPa mbar bar psi mmHg inHg ppm ppb lx lux uT nT Hz kHz kg rad rad/s m/s"
_PROPER = {unit.casefold(): unit for unit in _ANY_CASE.split()}
_PARSED = re.compile(r"[^\W\d]+(\*\*[23])?(/[^\W\d]+(\*\*[23])?){0,2}")


@lru_cache(1 << 10)
def _meanings(unit: str) -> tuple[str, ...]:
    text = re.sub(r"[\s^]|\*\*", "", unicodedata.normalize("NFKC", unit.replace("º", "°")))
    text = text.replace("\N{GREEK SMALL LETTER MU}", "u").replace("\N{MINUS SIGN}", "-")
    for pattern, meanings in _MEANINGS.items():
        if re.fullmatch(pattern, text.casefold()):
            return meanings
    return (_PROPER.get(text.casefold()) or re.sub(r"(?<=[^\W\d])([23])\b", r"**\1", text),)


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("percent_humidity = [humidity]")
    registry.define("ppb = 1e-9")
    registry.define("si_gauss = 1e-4 * tesla")  # pint's own is of the Gaussian system, and does not convert
    return registry


def _between(source: str, target: str) -> tuple[float, float] | None:
    """Return the gain and offset from one pint unit to another, or None if there is no linear conversion."""
    import pint

    if not (_PARSED.fullmatch(source.removeprefix("1/")) and _PARSED.fullmatch(target.removeprefix("1/"))):
        return None
    registry = _registry()
    try:
        # Root units keep angles and counts apart from plain ratios, which dimensions do not.
        if registry.get_root_units(source)[1] != registry.get_root_units(target)[1]:
            return None
        one, two, three = (float(registry.Quantity(value, source).to(target).magnitude) for value in (1e2, 2e2, 3e2))
    except (pint.PintError, ArithmeticError, ValueError):
        return None
    if not math.isclose(three - two, two - one):  # decibels are not linear
        return None
    zero = float(registry.Quantity(0.0, source).to(target).magnitude)
    return float(f"{(two - one) / 100:.12g}"), float(f"{zero:.12g}")


@lru_cache(1 << 10)
def conversion(source: str, target: str) -> tuple[float, float] | None:
    """Return the gain and offset for target = source * gain + offset, or None if the units are not of one kind."""
    sources, targets = _meanings(source), _meanings(target)
    if {*sources} & {*targets}:
        return 1.0, 0.0
    return next((found for own in sources for other in targets if (found := _between(own, other))), None)


def is_unit(text: str) -> bool:
    """Whether the text is a known unit, and not just a word in brackets."""
    return any(_between(meaning, meaning) for meaning in _meanings(text))


def same_unit(first: str, second: str) -> bool:
    """Whether they are two spellings of one unit, such as m/s2 and m/s²."""
    return conversion(first, second) == (1.0, 0.0)
