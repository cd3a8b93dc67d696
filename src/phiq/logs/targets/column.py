"""Reads a target from its column, and refuses one that nothing can be fitted to."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.words import count, listing
from phiq.logs.cells import is_empty, is_reading
from phiq.logs.quantities import Quantity, quantity
from phiq.logs.sheet import Sheet

LARGEST = 1e100  # the square of a larger error could overflow


class Target(NamedTuple):
    """Where to find the number to estimate, and how to read it."""

    name: str
    reference: str | None = None
    """The file that has it, perhaps with a shift of its clock, if that is not the log."""
    unit: str | None = None
    missing_values: Collection[float] = ()
    averaged: bool = True
    """Whether the rows in each of a reference's intervals become one."""


def target_column(sheets: Sequence[Sheet], target: Target) -> tuple[str, Quantity]:
    """Return the target's name as the first file spells it, and its values, or raise InputError if it has none."""
    first, (column, *_) = sheets[0], [sheet.column_for(target.name, "--target") for sheet in sheets]
    first.check_single(column, "the target")
    name, cells = column.name, [cell for cell in column.sample() if not is_empty(cell)]
    if 2 * len(words := [cell for cell in cells if not is_reading(cell)]) > len(cells):
        raise InputError(
            f"{first.path}: the target {name} is text ({listing(list(dict.fromkeys(words)), 3)}), and not numbers; "
            "give a column of numbers, or tell its values apart as classes with --label"
        )
    values = quantity(sheets, target.name, target.missing_values, target.unit)
    if np.isnan(values.readings).all():
        raise InputError(f"{first.path}: the target {name} is missing in every row; give a column that has numbers")
    if (largest := np.nanmax(np.abs(values.readings))) > LARGEST:
        raise InputError(f"{first.path}: the target {name} reaches {largest:g}; list that with --missing-values")
    return name, values


def missing_note(path: str, name: str, values: Quantity, timed: bool) -> list[str]:
    """Return a note on the rows that lack the target, or raise InputError if most do.

    `timed` says that the file is a log with times, by which it could be joined to itself.
    """
    present, rows = int(np.isfinite(values.readings).sum()), len(values.readings)
    if 2 * present < rows:
        other_way = " or, if a slower instrument wrote it, give this log as --reference too" if timed else ""
        raise InputError(
            f"{path}: the target {name} is mostly missing, with a number in only {present:,} of {count(rows, 'row')}; "
            f"delete the other rows{other_way}"
        )
    return [f"left out {count(rows - present, 'row')} with no number for {name}"] if present < rows else []


def check_varies(path: str, log: Log) -> None:
    assert log.numbers is not None
    if (least := np.nanmin(log.numbers)) == np.nanmax(log.numbers):
        raise InputError(
            f"{path}: the target {log.labels.column} is constant, at {least:g}, so there is nothing to fit; "
            "record it over the range that the node will meet"
        )
