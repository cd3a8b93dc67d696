"""An option that is given in samples, as a time, or as a rate."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.core.words import duration

AUTO = "auto"  # in place of a window's length, which phiq then chooses
_MILLISECONDS = {
    "ms|msecs?|milliseconds?": 1,
    "s|secs?|seconds?": 1000,
    "m|mins?|minutes?": 60_000,
    "h|hrs?|hours?": 3_600_000,
    "d|days?": 86_400_000,
}


class Span(NamedTuple):
    amount: float
    is_time: bool
    """Whether `amount` is in milliseconds, and not in samples."""

    def samples(self, period_ms: float) -> float:
        return self.amount / period_ms if self.is_time else self.amount


def parse_span(text: str, option: str) -> Span:
    """Parse a number of samples, or a time with its unit. `option` names it in the error."""
    if found := re.fullmatch(r"(\d{1,12}\.?\d*(?:e\d\d?)?) *([a-z]*)", text.strip().lower()):
        if found[2] in ("", "samples"):
            return Span(float(found[1]), False)
        for names, size in _MILLISECONDS.items():
            if re.fullmatch(names, found[2]):
                return Span(float(found[1]) * size, True)
    kinds = f'"{AUTO}", a number of samples' if option == "window" else "a number of samples"
    raise ValueError(f'{option} is {kinds}, or a time such as "500ms", "90min", "12h" or "30d"')


def parse_time(text: str, option: str, longest_ms: int) -> int:
    """Parse a time into whole milliseconds, for an option that makes no sense in samples."""
    with suppress(ValueError):
        if (span := parse_span(text, option)).is_time and 1 <= span.amount <= longest_ms:
            return round(span.amount)
    raise ValueError(f'{option} is a time with its unit, such as "30s" or "5min", of up to {duration(longest_ms)}')


def parse_shifted(text: str) -> tuple[str, float | None]:
    """Split a reference such as ref.csv@-90s into its file and the seconds to add to its times, if any are given."""
    found = re.fullmatch(r"(?s)(.+)@ *([-+]?) *(\d[^@/\\]*)", text)
    if not found or os.path.exists(text):  # noqa: PTH110
        return text, None
    with suppress(ValueError):
        if (span := parse_span(found[3], "reference")).is_time or not span.amount:
            return found[1], span.amount / (-1000 if found[2] == "-" else 1000)
    raise InputError(f"{text}: no such file; to shift a reference's clock, give the unit too, as in {found[1]}@-90s")


def reference_file(reference: object) -> list[str]:
    """Return the file of a reference that may have a shift, in a list that is empty if there is no reference."""
    return [parse_shifted(str(reference))[0]] if reference else []


def as_auto(span: object) -> str:
    """Return AUTO for "auto" in any letter case, and anything else as text."""
    return AUTO if str(span).strip().lower() == AUTO else str(span)


def as_hertz(rate: object) -> object:
    """Convert a rate such as 200 Hz or 12kHz to a number of hertz. Return anything else as it is."""
    found = re.fullmatch(r"(\d{1,12}\.?\d*) *(k?)hz", str(rate).strip().lower())
    return float(found[1]) * (1000 if found[2] else 1) if found else rate
