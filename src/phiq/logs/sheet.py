"""Defines Sheet, which holds one log file as named columns, whichever reader made them."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.row_numbers import Lines
from phiq.core.words import key, listing
from phiq.logs.cells import decimal_mark, is_pin, name_and_unit, number, split_unit, unescaped

MAX_COLUMNS = 2000
PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "m": 1e-3, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "n": 1e-9}


@dataclass(frozen=True)
class Sheet:
    path: str
    names: tuple[str, ...]
    units: tuple[str, ...]
    frame: pd.DataFrame
    """The cells, in columns that are numbered from 0."""
    lines: Lines
    """Each row's line in the file, counting from 1."""
    blank_lines: Sequence[int] = ()
    stamps: Sequence[str] | None = None
    """The time that was printed before each row, if any was."""
    mark: str = "."
    unnamed: frozenset[str] = frozenset()
    """The columns that go by their number, among others that have names."""
    notes: tuple[str, ...] = ()
    rate_hz: float | None = None
    """The sampling rate, for a file such as WAV that states one and has no time column."""
    carried: frozenset[str] = frozenset()
    """The columns of a long layout, in which a cell that is absent means that the last reading still stands."""
    _read: dict[int, tuple[Floats, str]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, path: str, names: Sequence[str], frame: pd.DataFrame, lines: Lines, **fields: Any) -> "Sheet":
        """Make a Sheet whose names are made distinct, and whose units are those in the names' brackets."""
        names = unique_names(names)
        units = tuple(name_and_unit(name)[1] for name in names)
        return cls(path, names, units, frame, lines, **fields)

    def noted(self, *notes: str) -> "Sheet":
        return replace(self, notes=(*self.notes, *notes))

    def with_columns(self, columns: Mapping[int, Any]) -> "Sheet":
        """Return the sheet with new cells in some columns, which are given by their index."""
        frame = self.frame.reset_index(drop=True)
        for place, cells in columns.items():
            frame[place] = cells
        return replace(self, frame=frame)

    def places(self, names: Iterable[str]) -> set[int]:
        """Return the indices of those of the named columns that the sheet has."""
        return {place for name in names if (place := find_column(self.names, name)) is not None}

    def has(self, name: str) -> bool:
        return find_column(self.names, name) is not None

    def rows(self, which: Ints) -> "Sheet":
        stamps = self.stamps and [self.stamps[row] for row in which.tolist()]
        return replace(self, frame=self.frame.iloc[which], lines=self.lines[which], stamps=stamps)

    @cached_property
    def numeric(self) -> dict[int, Floats]:
        """The columns that hold nothing but plain numbers and empty cells, so that no text need be looked at."""
        columns = enumerate(column for _, column in self.frame.items())
        return {place: column.to_numpy() for place, column in columns if column.dtype.kind in "biuf"}

    def numbers(self, place: int) -> Floats:
        """Return a column's readings, with NaN where there is none."""
        return self._readings(place)[0]

    def unit(self, place: int) -> str:
        stated = self.units[place]
        if stated and not is_pin(stated):
            return stated
        return "" if place in self.numeric else self._readings(place)[1]

    def texts(self, place: int) -> tuple[Ints, list[str]]:
        """Return each row's index into a column's distinct cells, and those cells as text."""
        index, cells = pd.factorize(self.frame[place], use_na_sentinel=False)
        return index.astype(np.int64), [self._spelt(cell) for cell in cells.tolist()]

    def _spelt(self, cell: object) -> str:
        if isinstance(cell, float):
            return "" if np.isnan(cell) else repr(cell).replace(".", self.mark)
        return "" if cell is None else unescaped(str(cell).strip())

    def sample(self, place: int) -> list[str]:
        """Return a sample of a column's non-empty cells, spread over all its rows."""
        cells = self.frame[place].iloc[:: len(self.lines) // 200 + 1].dropna().tolist()
        return [text for cell in cells if (text := str(cell).strip())]

    def _readings(self, place: int) -> tuple[Floats, str]:
        if place not in self._read:
            values, unit = (
                (self.numeric[place].astype(np.float64), "") if place in self.numeric else self._parsed(place)
            )
            self._read[place] = np.where(np.isfinite(values), values, np.nan), unit
        return self._read[place]

    def _parsed(self, place: int) -> tuple[Floats, str]:
        index, cells = self.texts(place)
        digits, units = zip(*map(split_unit, cells), strict=True)
        mark = decimal_mark(digits[:2000]) or self.mark
        values, rows = np.array([number(text, mark) for text in digits]), Counter[str]()
        for unit, value, count in zip(units, values.tolist(), np.bincount(index).tolist(), strict=True):
            if not np.isnan(value):
                rows[unit] += count
        base, factors = common_unit(+rows)
        other_unit = np.isin(index, [k for k, unit in enumerate(units) if unit and unit not in factors])
        if other_unit.sum() > max(len(index) // 50, 1) and 2 * rows.total() > len(index):
            row = other_unit.argmax()
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {self.names[place]} is {cells[index[row]]}, "
                f"but other rows have {base or 'no unit'}; give each column one unit, or --ignore it"
            )
        sizes = [factors.get(unit, np.nan) for unit in units]
        scaled = [
            value if size == 1 else float(f"{value * size:.12g}") for value, size in zip(values, sizes, strict=True)
        ]
        return np.array(scaled)[index], base


def common_unit(rows: Counter[str]) -> tuple[str, dict[str, float]]:
    """Return a column's unit, and the factor that converts each spelling to it: 1.3k beside 904, 5 mV beside 1 V."""
    commonest = max(rows, key=lambda unit: rows[unit], default="")
    for base in sorted(rows, key=len):
        # Beside bare numbers, a lone m would be metres.
        factors = {f"{prefix}{base}": size for prefix, size in PREFIXES.items() if base or prefix in "kM"} | {base: 1}
        if commonest in factors and len(factors.keys() & rows.keys()) > 1:
            return base, factors
    spelt = {unit: 1.0 for unit in rows if key(unit) == key(commonest)}
    return commonest, {"": 1.0} | spelt


def find_column(names: Sequence[str], wanted: str) -> int | None:
    """Return a column's index, or None. Match its name in any case, then without its unit, then up to a comma."""
    return _find_column(tuple(names), wanted)


@lru_cache(1 << 12)  # a folder's files mostly have the same columns
def _find_column(names: tuple[str, ...], wanted: str) -> int | None:
    for plain in (key, lambda name: key(name_and_unit(name)[0])):
        if len(places := [place for place, name in enumerate(names) if plain(name) == plain(wanted)]) == 1:
            units = {key(name_and_unit(name)[1]) for name in (names[places[0]], wanted)} - {""}
            return places[0] if len(units) < 2 else None
    places = [place for place, name in enumerate(names) if key(name).startswith(f"{key(wanted)},")]
    return places[0] if len(places) == 1 else None


def column_for(sheet: Sheet, name: str, use: str) -> int:
    if (place := find_column(sheet.names, name)) is not None:
        return place
    near = difflib.get_close_matches(key(name), [key(each) for each in sheet.names], 1)
    hint = f"did you mean {next(n for n in sheet.names if key(n) == near[0])}? " if near else ""
    raise InputError(f"{sheet.path}: no column {name!r} for {use}; {hint}It has {listing(sheet.names, 30)}")


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Make the columns' names distinct. An unnamed column gets its number, and a repeated name gets ` #N`."""
    taken: dict[str, str] = {}
    for place, given in enumerate(names):
        name = unescaped(given) or str(place + 1)
        while key(name) in taken:
            name = f"{name} #{place + 1}"
        taken[key(name)] = name
    return tuple(taken.values())


def left_out_note(path: str, left: Mapping[str, Sequence[int]]) -> tuple[str, ...]:
    """Return a note on the lines that were left out, if any. `left` has their numbers, keyed by the reason."""
    kinds = [f"{len(lines):,} {why} (line {listing(lines, 4)})" for why, lines in left.items() if lines]
    return (f"{path}: left out lines: {'; '.join(kinds)}",) if kinds else ()


def check_width(path: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: {columns:,} columns, and the limit is {MAX_COLUMNS:,}; save fewer")
