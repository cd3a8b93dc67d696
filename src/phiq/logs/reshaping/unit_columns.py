"""Applies a column that gives each row's unit, as a meter or a long layout writes beside its value."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from phiq.logs.cells import UNIT, is_empty, is_number, is_reading, split_unit
from phiq.logs.columns import named_as_bookkeeping, names_a_value, words
from phiq.logs.sheet import Column, Sheet
from phiq.logs.timing.clock import names_a_time

_NAME = re.compile(r"(.* )?(units?|uom|einheit|unité|unidade?|unità|eenheid)( of measure(ment)?| ?#?\d+)?")


def _holds_units(spellings: Collection[str]) -> bool:
    """Whether a column's cells are units. A column called unit may name devices instead, as A, B and C."""
    others = [each for each in spellings if not UNIT.fullmatch(each)]
    return 2 * len(others) < len(spellings) and all(len(each) > 1 for each in others)


def _value_column(sheet: Sheet, place: int) -> Column | None:
    """Return the column that the units at `place` belong to: the only one named as a value, or the one before."""
    named = [column for column in sheet.columns if names_a_value(column.name)]
    value = named[0] if len(named) == 1 else sheet.columns[place - 1] if place else None
    if not value or named_as_bookkeeping(value.name) or names_a_time(value.name):
        return None
    return value if not value.stated_unit and any(map(is_reading, value.sample())) else None


def _with_unit(cell: str, unit: str) -> str:
    both = f"{cell} {unit}"
    return both if is_number(cell) and split_unit(both) == (cell, unit) else cell


def apply_units(sheet: Sheet, excluded: Collection[str]) -> None:
    """Give each column of values the unit from its column of units.

    Where the unit changes from row to row, it goes after each number, as in a log that writes `5 mV`.
    """
    for place, column in enumerate(sheet.columns):
        if not _NAME.fullmatch(words(column.name)) or column in sheet.named(excluded):
            continue
        unit, spellings = column.texts()
        units = {each for each in spellings if not is_empty(each)}
        if not _holds_units(units) or not (value := _value_column(sheet, place)):
            continue
        if len(spellings) == 1:
            value.stated_unit = spellings[0]
            continue
        index, cells = value.texts()
        rows, pairs = pd.factorize(index * len(spellings) + unit)
        spelt = [_with_unit(cells[k // len(spellings)], spellings[k % len(spellings)]) for k in pairs.tolist()]
        value.fill(pd.Series(np.array([each or None for each in spelt], object)[rows], dtype=object))
