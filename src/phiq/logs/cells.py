"""Parses the cells of a log: numbers in any spelling, units, names and empty cells."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from phiq.core.words import key

EMPTY = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "-", "--", "?", "unavailable", "unknown", "ovf", "inf", "-inf"}
)
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%‰/²³µμΩ].*|(deg|degrees?) ?[cfk]?|[mkhnuc]?(v|a|w|s|m|g|pa|hz|t|bar|ohm|psi|lux|lx)"
    r"|\*?[cfk]|pp[mb]|db[am]?|rh|rpm|dps|rad|adc|lsb|raw|counts?|sec|volts?|bool|unitless|celsius|percent",
    re.IGNORECASE,
)

_PLAIN = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_HEX = re.compile(r"0x[0-9a-f]{1,8}", re.IGNORECASE)
_WITH_UNIT = re.compile(r"([-+\u2212]?[\d.,' ]{0,40}\d(?:[eE][-+]?\d+)?)\s?([^\d\s.,:;=+()\[\]-][^\s,;:=\[\]]{0,11})")
_UNIT_IN_NAME = re.compile(r"(.*\S)\s*[(\[\uff08]([^()\[\]]{1,16})[)\]\uff09]")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_BOOLEANS = {"true": 1.0, "false": 0.0}


def unescaped(text: str) -> str:
    """Remove the leading quote that keeps a spreadsheet from running a cell as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


@lru_cache(1 << 12)
def name_and_unit(name: str) -> tuple[str, str]:
    found = _UNIT_IN_NAME.fullmatch(name)
    return (found[1], found[2].strip()) if found else (name, "")


def letters(text: str) -> str:
    """Return only the letters of a name, in lower case, so that walk1 and Walk_2 compare equal."""
    return re.sub(r"[\W\d_]", "", key(text))


def is_pin(text: str) -> bool:
    """Whether the text in a name's brackets is a pin, as in `heat (A0)`, and so is no unit."""
    return bool(re.fullmatch(r"(?i)(a|d|gp|gpio|io|adc|ain?|an|ch|pin ?|pin [ad]|p[a-h]|p\d[._]|adc\d_ch)\d+", text))


def is_empty(cell: str) -> bool:
    return key(cell) in EMPTY


def is_number(cell: str) -> bool:
    return not math.isnan(number(cell, "."))


def split_unit(cell: str) -> tuple[str, str]:
    """Split a cell such as `24.5 °C` into its number and its unit. Any other cell is returned whole, with no unit."""
    found = _WITH_UNIT.fullmatch(cell.strip())
    return (found[1], found[2]) if found and not is_number(cell) and is_number(found[1]) else (cell, "")


def is_reading(cell: str) -> bool:
    """Whether a cell is a number, with or without a unit."""
    return is_number(split_unit(cell)[0])


def is_name(cell: str) -> bool:
    """Whether a cell could be a column's name.

    A reading cannot, nor a rule of dashes, nor part of a start-up message: `len:3036`, `MicroPython v1.22.0 on ...`.
    """
    return not is_reading(cell) and not re.fullmatch(
        r"[\w ]+: ?(0x\w+|\d+)( .*)?|:?-{3,}:?|.*\bv\d+\.\d+\.\d+.*", cell.strip()
    )


def _plain(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).strip()


def number(cell: str, mark: str) -> float:
    """Parse a cell as a number, or return NaN. `mark` is the decimal mark to assume if the cell is ambiguous."""
    text = _plain(cell)
    grouped = _GROUPED.fullmatch(text)
    if grouped and not (grouped[1] == mark and _EITHER.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    return int(text, 16) if _HEX.fullmatch(text) else _BOOLEANS.get(text.lower(), math.nan)


def label_key(value: str) -> str:
    """Normalise a label, so that 1, 1.0 and TRUE match. An empty label gives an empty key."""
    if is_number(value):
        return repr(number(value, ".") + 0.0)
    return key(value)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that the cells prove, or None: 1,5 and 1.234,5 prove a comma, but 1,234 does not."""
    votes = {".": 0, ",": 0}
    for text in map(_plain, cells):
        if _EITHER.fullmatch(text):
            continue
        if grouped := _GROUPED.fullmatch(text):
            votes["," if (grouped[3] or "")[:1] == "," or grouped[1] == "." else "."] += 1
        elif _PLAIN.fullmatch(text):
            for mark in votes:
                votes[mark] += mark in text
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def doubtful(cells: Sequence[str], digits: int) -> str | None:
    """Return a cell such as 1,234 that could be either thousands or a fraction, or None.

    It is in doubt only if no cell proves the decimal mark, and some cell is a whole number of `digits` digits or more.
    """
    either = [cell.strip() for cell in cells if _EITHER.fullmatch(cell.strip())]
    # Thousands come beside shorter whole numbers. A fixed three decimals never do.
    whole = any(len(text := cell.strip().lstrip("-")) >= digits and text.isdigit() for cell in cells)
    return either[0] if either and whole and decimal_mark(cells) is None else None
