"""Chooses the columns that become a design's channels, and says why the others are left out."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from phiq.core.arrays import BLOCK, Floats, Ints, blocks
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS
from phiq.core.model.design import MAX_CHANNELS
from phiq.core.words import key, listing
from phiq.logs.cells import is_empty
from phiq.logs.columns import named_as_bookkeeping, runs_like_a_counter
from phiq.logs.quantities import Quantity
from phiq.logs.sheet import Column, Sheet

_COUNTER = "a time, counter or ID; --channels can ask for it"
_CONSTANT = "constant"
_TIME = "the log's time"


def choose_channels(
    sheets: Sequence[Sheet],
    asked: Sequence[str],
    excluded: Collection[str | None],
    read: Callable[[str], Quantity],
    classes: Ints,
    missing: bool,
    constant_alarms: bool,
    swept: bool,
) -> tuple[dict[str, Quantity], dict[str, str]]:
    """Return the usable columns among those `asked` for, or among all, and the reason for leaving out each other one.

    `read` gives a column's readings. With `constant_alarms`, a constant column is of use, since any change is a fault.
    With `swept`, so is a column that rises steadily, as a sensor's does while it is calibrated.
    """
    first, readings, left = sheets[0], {}, {}
    for name in (name for name in dict.fromkeys(asked or first.names) if name not in excluded):
        column = first.column_for(name, "a channel")
        fault = None if asked else _fault_in_name(sheets, column)
        if not fault:
            readings[name] = read(name)
            fault = _fault(column, readings[name].readings, classes, bool(asked), missing, swept)
        if constant_alarms and fault == _CONSTANT:
            fault = None if asked else f"{fault}; --channels can ask for it, to alarm at any change"
        if fault:
            left[name] = fault
    usable = {name: each for name, each in readings.items() if name not in left}
    if not usable and len(ramps := [name for name in readings if left[name] == _COUNTER]) == 1:
        del left[ramps[0]]  # the only column that moves at all is taken as a sweep on the bench
        usable = {ramps[0]: readings[ramps[0]]}
    if not asked:
        left |= {name: f"not in {first.path}" for each in sheets[1:] for name in each.names if not first.find(name)}
    if not usable:
        why = listing([f"{name} is {fault.partition(';')[0]}" for name, fault in left.items()], 6)
        raise InputError(f"{first.path}: no column can be a channel ({why or 'none is left'}); see --channels")
    if len(usable) > MAX_CHANNELS:
        raise InputError(f"{first.path}: {len(usable)} channels, and the limit is {MAX_CHANNELS}; use --channels")
    return usable, left


def left_out_notes(left: Mapping[str, str]) -> list[str]:
    """Return a note for each reason that columns were left out. The time column needs none."""
    notes = []
    for fault in dict.fromkeys(fault for fault in left.values() if fault != _TIME):
        names = [name for name in left if left[name] == fault]
        notes.append(f"left out {'columns' if len(names) > 1 else 'column'} {listing(names, 30)}: {fault}")
    return notes


def listed_columns(sheet: Sheet, pieces: Sequence[str], use: str) -> list[str]:
    """Return the columns named in a list that was split at commas, rejoining names that hold commas themselves."""
    spelt = {tuple(key(piece) for piece in name.split(",") if piece.strip()): name for name in sheet.names}
    names, rest = [], list(pieces)
    while rest:
        size = next((n for n in range(len(rest), 1, -1) if tuple(map(key, rest[:n])) in spelt), 1)
        names.append(spelt[tuple(map(key, rest[:size]))] if size > 1 else sheet.column_for(rest[0], use).name)
        del rest[:size]
    return names


def _fault_in_name(sheets: Sequence[Sheet], column: Column) -> str | None:
    """Return why a column cannot be a channel, if that is known without its readings."""
    if lacking := [sheet.path for sheet in sheets if not sheet.find(column.name)]:
        return f"not in {lacking[0]}"
    if any(time.name == column.name for sheet in sheets for time in sheet.time_columns):
        return _TIME
    return _COUNTER if named_as_bookkeeping(column.name) or column.unnamed else None


def _fault(column: Column, readings: Floats, classes: Ints, asked: bool, missing: bool, swept: bool) -> str | None:
    """Return why a column cannot be a channel, or None if it can. Only the rows that have a class count."""
    classed, present, extremes, start = 0, 0, set[float](), readings[:0]
    for rows in blocks(len(readings)):
        own = readings[rows][classes[rows] != NO_CLASS]
        classed += len(own)
        if len(own := own[~np.isnan(own)]):
            present, extremes = present + len(own), extremes | {own.min(), own.max()}
            start = np.concatenate([start, own[: BLOCK - len(start)]])
    if present <= (0 if asked or missing else classed // 2):
        return (
            "empty" if all(map(is_empty, column.texts()[1])) else "mostly empty or text" if present else "not numbers"
        )
    if len(extremes) == 1:
        return _CONSTANT
    return _COUNTER if not asked and runs_like_a_counter(column.name, start, swept) else None
