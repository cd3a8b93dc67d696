"""Makes a Sheet from arrays, for the formats that hold numbers and not text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phiq.core.errors import InputError
from phiq.core.row_numbers import RowNumbers
from phiq.core.words import key, listing
from phiq.logs.cells import letters
from phiq.logs.formats import window_rows
from phiq.logs.formats.format import Request
from phiq.logs.sheet import MAX_COLUMNS, Sheet, check_width

Array = NDArray[Any]

_RATE = re.compile(r"(.*\.)?(fs|sr|(sampl(e|ing)_?)?rate|sampl(e|ing)_?freq(uency)?)(_?hz)?", re.IGNORECASE)
_PERIOD = re.compile(r"(.*\.)?(dt|t_?interval|sampl(e|ing)_?(interval|period))", re.IGNORECASE)  # in seconds
_RECORD_NUMBER = re.compile(r"[A-Za-z]\d{2,}_(?=[A-Za-z])")


def sheet_of(path: str, columns: Mapping[str, Any], units: Sequence[str] = ()) -> Sheet:
    """Make a Sheet from columns of one length, without copying them. Row numbers stand in for line numbers."""
    check_width(path, len(columns))
    if not (rows := len(next(iter(columns.values()), ()))):
        raise InputError(f"{path}: it holds no samples; check that the logger wrote to it")
    return Sheet(path, RowNumbers(rows)).with_columns(
        [" ".join(name.split()) for name in columns], columns.values(), units
    )


def named_columns(name: str, array: Array) -> dict[str, Array]:
    """Split a vector or matrix into named columns. If the array has no name, its columns are named by number."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.ndim == 1:
        return {name or "1": array.astype(str) if array.dtype.kind == "S" else array}
    return {f"{name} {number}".strip(): column for number, column in enumerate(array.T[: MAX_COLUMNS + 1], 1)}


def read_arrays(path: str, variables: Mapping[str, Array], request: Request) -> Sheet:
    """Make a Sheet from the largest array of numbers and the others as long. A scalar such as `fs` gives the rate."""
    variables = {name: np.squeeze(array) for name, array in _with_fields(variables).items()}
    arrays = {name: each for name, each in variables.items() if each.size > 1 and each.dtype.kind in "biufUSM"}
    if not (numeric := [name for name, array in arrays.items() if array.dtype.kind in "biuf"]):
        held = listing([f"{name} {each.dtype.name}{list(each.shape)}".strip() for name, each in variables.items()])
        raise InputError(f"{path}: it holds no array of real numbers ({held or 'it is empty'}); save one")
    sheet, used = _from_main(path, arrays, max(numeric, key=lambda name: arrays[name].size), request)
    rate, sheet.rate_hz = _stated_rate(variables)
    if others := [name for name in variables if name not in (*used, rate)]:
        sheet.notes.append(f"{path}: left out {listing(others)}: not one value for each sample")
    return sheet


def _from_main(path: str, arrays: Mapping[str, Array], main: str, request: Request) -> tuple[Sheet, list[str]]:
    """Make a Sheet from the `main` array and those that match its length. Also return the names of those used."""
    if (windows := _windows(path, arrays[main], request)) is not None:
        beside = {name: array for name, array in arrays.items() if array.shape == windows.shape[:1]}
        return window_rows.sheet_of_windows(path, windows, beside=beside), [main, *beside]
    rows = _samples(arrays[main], [array for name, array in arrays.items() if name != main])
    used = [name for name, array in arrays.items() if array.ndim <= 2 and rows in array.shape]
    columns: dict[str, Array] = {}
    for name, plain in zip(used, _plain_names(path, used, request), strict=True):
        columns |= named_columns(plain, arrays[name] if len(arrays[name]) == rows else arrays[name].T)
    return sheet_of(path, columns), used


def _with_fields(variables: Mapping[str, Array]) -> dict[str, Array]:
    """Return the variables, with each structured array replaced by a variable for each of its fields."""
    flat = {}
    for name, array in variables.items():
        if not array.dtype.names:
            flat[name] = array
        for field in array.dtype.names or ():
            flat[field if len(variables) == 1 else f"{name}.{field}"] = array[field]
    return flat


def _stated_rate(variables: Mapping[str, Array]) -> tuple[str | None, float | None]:
    """Return the name of the scalar that states the sample rate or period, and the rate in Hz.

    `sr` or `fs` wins over a plain `rate`, which may be a shaft's.
    """
    scalars = {name: float(each) for name, each in variables.items() if each.ndim == 0 and each.dtype.kind in "iuf"}
    scalars = {name: value for name, value in scalars.items() if 0 < value < np.inf}
    if rates := sorted(filter(_RATE.fullmatch, scalars), key=lambda name: key(name).rpartition(".")[2] == "rate"):
        return rates[0], scalars[rates[0]]
    # A period of 1 or more may be in milliseconds.
    period = next((name for name, value in scalars.items() if _PERIOD.fullmatch(name) and value < 1), None)
    return period, float(f"{1 / scalars[period]:.7g}") if period else None


def _samples(main: Array, others: list[Array]) -> int:
    """Return the number of samples in `main`: the side as long as a vector such as the labels, or the longer side."""
    lengths = [len(other) for other in others if other.ndim == 1 and other.dtype.kind in "biuf"]
    shared = [side for side in main.shape if side in lengths and side > window_rows.MOST_SENSORS]
    return int(max(shared or main.shape))


def _windows(path: str, array: Array, request: Request) -> Array | None:
    """Return the array indexed by window, sample and axis, or None if it does not hold windows."""
    if array.ndim > 3:
        raise InputError(f"{path}: an array has {array.ndim} dimensions; save it with a row for each sample")
    if array.ndim == 3:
        return array if array.shape[1] >= array.shape[2] else array.transpose(0, 2, 1)
    if array.ndim == 1 or min(array.shape) <= window_rows.MOST_SENSORS:
        return None
    if array.shape[1] > window_rows.MOST_SAMPLES * window_rows.MOST_AXES:
        return None
    return window_rows.as_windows(path, array, request)


def _plain_names(path: str, names: list[str], request: Request) -> list[str]:
    """Strip from the variables' names what identifies the file, since columns are matched by name between files.

    That is a record's number, as in X097_DE_time, or the whole name of a lone variable that is called after its file.
    """
    names_without = [_RECORD_NUMBER.sub("", name, count=1) if _RECORD_NUMBER.match(name) else name for name in names]
    if any(key(name) in request.columns for name in names) or len(set(names_without)) < len(names):
        return names
    return (
        [""] if len(names) == 1 and letters(names[0]) == letters(Path(path).name.partition(".")[0]) else names_without
    )
