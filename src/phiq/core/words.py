"""Matching the names that people type, and formatting counts, shares, times and currents for them to read."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    """Format a share as a percentage with one decimal, or with two figures under 1%, so that it never rounds to 0."""
    if share is None:
        return "n/a"
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"


def duration(milliseconds: float) -> str:
    seconds = milliseconds / 1000
    for name, size in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {name}".replace(".0 ", " ")
    return f"{seconds:.3g} s"


def hertz(period_ms: float) -> float:
    """Convert a period to hertz, rounded to four figures, or to a whole number for rates such as 11,025 Hz."""
    exact = 1000 / period_ms
    return float(round(exact) if exact >= 10_000 else f"{exact:.4g}")


def rate(period_ms: float) -> str:
    """Format a sampling rate in hertz or, under 1 Hz, as the time between samples."""
    if period_ms > 1000:
        return f"one sample every {duration(period_ms)}"
    return f"{hertz(period_ms):,.7g} Hz"


def current(milliamps: float) -> str:
    """Format a current in mA or µA, to two figures."""
    value, unit = (milliamps, "mA") if milliamps >= 0.995 else (1000 * milliamps, "µA")
    return f"{float(f'{value:.2g}'):g} {unit}"


def date(seconds: float) -> str:
    """Format seconds since 1970 as a date and time, to the minute."""
    return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ", "minutes")


@lru_cache(1 << 12)
def key(text: str) -> str:
    """Normalise a name or label, so that it matches whatever its case and padding."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def twins(names: Iterable[str], meaning: Callable[[str], str]) -> str | None:
    """Return the first two names with the same `meaning`, quoted for a message, or None."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(meaning(name), name)) != name:
            return f"{first!r} and {name!r}"
    return None


def listing(items: Sequence[object], most: int = 12) -> str:
    """Join the first `most` items with commas, and say how many more there are."""
    shown = ", ".join(text if len(text := str(item)) <= 4096 else f"{text[:60]}..." for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")
