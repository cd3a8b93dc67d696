"""Gathers one channel's readings from every file, in one unit."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats, blocks
from phiq.core.errors import InputError
from phiq.core.words import key
from phiq.logs.cells import UNIT, is_pin, name_and_unit
from phiq.logs.sheet import Sheet, find_column
from phiq.logs.units import conversion, is_unit, same_unit

DIGITS = 12  # significant digits of a converted reading, so that 212 °F is exactly 100 °C
_ENDING = re.compile(r"(.+?)(?: in | ?/ ?|[_ ])([^\s_]+)")  # a unit with no brackets, as in U/mV


class Quantity(NamedTuple):
    readings: Floats
    unit: str
    converted_from: tuple[str, ...]
    period_ms: float | None
    """Its median period, if it is slower than the log in at least half of the files."""


@lru_cache(1 << 8)
def _renamed(names: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    def bare(name: str) -> str:
        plain, unit = name_and_unit(name)
        return key(name if is_pin(unit) else plain)

    own, theirs = Counter(map(bare, names)), Counter(map(bare, wanted))
    lacking = {bare(name): name for name in wanted if theirs[bare(name)] == 1 and find_column(names, name) is None}
    return tuple(lacking.get(bare(name), name) if own[bare(name)] == 1 else name for name in names)


def _ending(name: str) -> tuple[str, str]:
    found = _ENDING.fullmatch(name)
    return (key(found[1]), found[2]) if found and UNIT.fullmatch(found[2]) else ("", "")


def _match_ending(sheet: Sheet, name: str, wanted: Sequence[str]) -> None:
    """Convert and rename a column whose unit ends its name: a file's `temp_F` becomes `temp_C`, if that is `name`."""
    quantity, unit = _ending(name)
    alike = [
        each for each in sheet.columns if quantity and each.name not in wanted and _ending(each.name)[0] == quantity
    ]
    if len(alike) == 1 and not (column := alike[0]).unit and (how := conversion(_ending(column.name)[1], unit)):
        sheet.notes.append(f"converted {column.name} to {name}")
        column.fill(_converted(column.numbers, *how))
        column.name = name


def match_names(sheets: Sequence[Sheet], wanted: Sequence[str]) -> None:
    """Give a `wanted` name to each column whose name differs from it only by the unit. The column keeps its unit."""
    for sheet in sheets:
        for column, name in zip(sheet.columns, _renamed(tuple(sheet.names), tuple(wanted)), strict=True):
            column.name = name
        for name in wanted:
            if not sheet.find(name):
                _match_ending(sheet, name, wanted)


def _common_unit(name: str, files: dict[str, str], stated: str | None) -> str:
    """Return a channel's unit, `stated` or else the first file's, or raise InputError if the units conflict.

    `files` names a file for each of the channel's units. A file that gives none is in the `stated` one.
    """
    named = [unit for unit in files if unit]
    if named and "" in files and stated is None:
        raise InputError(
            f"{name} is in {named[0]} in {files[named[0]]}, but has no unit in {files['']}; put the unit in that "
            f'file\'s header, or give it in a spec, as unit = "{named[0]}" under [channel."{name}"]'
        )
    for unit in named[1:]:
        if not conversion(unit, named[0]):
            raise InputError(
                f"{name} is in {named[0]} in {files[named[0]]}, but in {unit} in {files[unit]}, and one cannot be "
                "converted to the other; correct the header, or --ignore that column"
            )
    if stated and named and not conversion(named[0], stated) and is_unit(named[0]) and is_unit(stated):
        raise InputError(
            f"{files[named[0]]}: {name} is in {named[0]}, which cannot be converted to the {stated} that the design "
            "takes; correct the header, or the channel's unit"
        )
    return stated or next(iter(named), "")


def _converted(readings: Floats, gain: float, offset: float) -> Floats:
    largest = np.nanmax(np.abs(readings * gain), initial=abs(offset)) or 1
    return np.round(readings * gain + offset, DIGITS - int(np.ceil(np.log10(largest))))


def quantity(sheets: Sequence[Sheet], name: str, missing_values: Collection[float], unit: str | None) -> Quantity:
    """Join a channel's readings from all the sheets, converted to `unit` or else to the first file's unit.

    Readings in `missing_values` become NaN, and are matched before any conversion.
    """
    columns = [sheet.column_for(name, "a channel") for sheet in sheets]
    cells = [each.cells.to_numpy() if each.is_numeric else each.numbers for each in columns]  # a sound stays 16-bit
    readings = np.concatenate(cells, dtype=np.float64)
    for rows in blocks(len(readings)):
        block = readings[rows]
        block[np.isinf(block) | np.isin(block, list(missing_values))] = np.nan
    parts = np.split(readings, np.cumsum([len(sheet) for sheet in sheets])[:-1])
    units, files = [column.unit for column in columns], dict[str, str]()
    for sheet, own, part in zip(sheets, units, parts, strict=True):
        if own not in files and not np.isnan(np.fmax.reduce(part, initial=np.nan)):
            files[own] = sheet.path
    common = _common_unit(name, files, unit)
    # The spec may give its own word for what the log has, such as a name that is no unit.
    target = next((own for own in files if own and not conversion(own, common)), common)
    others = {own: how for own in files if own and not same_unit(own, target) and (how := conversion(own, target))}
    for own, part in zip(units, parts, strict=True):
        if own in others:
            part[:] = _converted(part, *others[own])
    slow = sorted(column.period_ms for column in columns if column.period_ms)
    return Quantity(readings, common, tuple(others), slow[len(slow) // 2] if 2 * len(slow) >= len(columns) else None)
