"""The width of the ADC that a log's codes came from. It is kept beside the log, which so stays a plain table."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_value, write_text
from phiq.core.frozen import Frozen
from phiq.core.model.setup import AdcBits


class _Width(Frozen):
    adc_bits: AdcBits
    first_row: str
    """It tells this log from a later one of the same name."""


def _beside(log: StrPath) -> Path:
    return Path(f"{log}.adc")


def first_row(log: StrPath) -> str:
    if not Path(log).is_file():
        return ""
    with suppress(OSError), Path(log).open(encoding="utf-8", errors="replace") as file:
        return "".join(islice(file, 1, 2)).strip()
    return ""


def keep_width(log: StrPath, bits: int) -> None:
    write_text(_beside(log), _Width(adc_bits=bits, first_row=first_row(log)).model_dump_json() + "\n")


def width_of(logs: Sequence[StrPath]) -> int | None:
    """The width that was kept with any of these logs."""
    widths: dict[int, StrPath] = {}
    for log in logs:
        if _beside(log).is_file():
            kept = read_value(_Width, _beside(log), 1 << 20, "delete it, and give adc_bits in the spec")
            if kept.first_row == first_row(log):
                widths.setdefault(kept.adc_bits, log)
    if len(widths) > 1:
        found = " and ".join(f"{log} has {bits}" for bits, log in widths.items())
        raise InputError(f"the logs' ADC codes differ in bits: {found}; design from logs of one width")
    return next(iter(widths), None)
