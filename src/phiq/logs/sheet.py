"""Defines Sheet and Column, which hold one log file, whichever reader made them, while it is brought into shape."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.row_numbers import Lines
from phiq.core.words import key, listing
from phiq.logs.cells import decimal_mark, is_pin, name_and_unit, number, split_unit, unescaped

MAX_COLUMNS = 2000
PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "m": 1e-3, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "n": 1e-9}


@dataclass(eq=False)
class Column:
    name: str
    cells: "pd.Series[Any]"
    """The cells, which go by position and not by index. Change them with `fill`."""
    stated_unit: str
    path: str
    lines: Lines
    mark: str
    unnamed: bool = False
    """Whether it comes first and has no name, though others have, as a table of pandas or R numbers its rows."""
    carried: bool = False
    """Whether an absent cell means that the last reading still stands, as in a long layout."""
    period_ms: float | None = None
    """The sensor's own period, if it is held between its readings."""

    def fill(self, cells: Any) -> None:
        self.cells = pd.Series(cells)
        vars(self).pop("_parsed", None)

    @property
    def is_numeric(self) -> bool:
        """Whether it holds only plain numbers and empty cells, so that no text need be looked at."""
        return self.cells.dtype.kind in "biuf"

    @property
    def numbers(self) -> Floats:
        """The readings, with NaN where there is none."""
        values = self.cells.to_numpy(np.float64) if self.is_numeric else self._parsed[0]
        return np.where(np.isfinite(values), values, np.nan)

    @property
    def unit(self) -> str:
        if self.stated_unit and not is_pin(self.stated_unit):
            return self.stated_unit
        return "" if self.is_numeric else self._parsed[1]

    def texts(self) -> tuple[Ints, list[str]]:
        """Return each row's index into the distinct cells, and those cells as text."""
        index, cells = pd.factorize(self.cells, use_na_sentinel=False)
        return index.astype(np.int64), [self._spelt(cell) for cell in cells.tolist()]

    def _spelt(self, cell: object) -> str:
        if isinstance(cell, float):
            return "" if np.isnan(cell) else repr(cell).replace(".", self.mark)
        return "" if cell is None else unescaped(str(cell).strip())

    def sample(self) -> list[str]:
        """Return a sample of the non-empty cells, spread over all the rows."""
        cells = self.cells.iloc[:: len(self.cells) // 200 + 1].dropna().tolist()
        return [text for cell in cells if (text := str(cell).strip())]

    @cached_property
    def _parsed(self) -> tuple[Floats, str]:
        index, cells = self.texts()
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
                f"{self.path}, line {self.lines[row]}: {self.name} is {cells[index[row]]}, "
                f"but other rows have {base or 'no unit'}; give each column one unit, or --ignore it"
            )
        sizes = [factors.get(unit, np.nan) for unit in units]
        scaled = [
            value if size == 1 else float(f"{value * size:.12g}") for value, size in zip(values, sizes, strict=True)
        ]
        return np.array(scaled)[index], base


@dataclass(frozen=True)
class Clock:
    times: Floats
    """Each row's time, or NaN. They are seconds if `in_seconds`, and count from 1970 if `dated`."""
    columns: tuple[Column, ...] = ()
    in_seconds: bool = True
    dated: bool = False
    notes: tuple[str, ...] = ()


@dataclass(eq=False)
class Sheet:
    """A reader makes a Sheet, and the steps of `read_timed` then change it in place."""

    path: str
    lines: Lines
    """Each row's line in the file, counting from 1."""
    blank_lines: Sequence[int] = ()
    stamps: Sequence[str] | None = None
    """The time that was printed before each row, if any was."""
    notes: list[str] = field(default_factory=list)
    mark: str = "."
    columns: list[Column] = field(default_factory=list)
    rate_hz: float | None = None
    """The sampling rate, for a file such as WAV that states one in place of a clock."""
    clock: Clock | None = None
    starts: Bools = field(default_factory=lambda: np.ones(1, bool))
    """A mask of the rows that begin a recording."""
    period_ms: float | None = None
    streams: tuple[tuple[str, str], ...] = ()
    """The name and the file of each stream, if several were joined."""

    def __len__(self) -> int:
        return len(self.lines)

    def new_column(self, name: str, cells: Any, unit: str = "") -> Column:
        return Column(name, pd.Series(cells, copy=False), unit, self.path, self.lines, self.mark)

    def with_columns(self, names: Sequence[str], cells: Iterable[Any], units: Sequence[str] = ()) -> "Sheet":
        """Give the sheet its columns, with distinct names. With no `units`, they are those in the names' brackets."""
        names = unique_names(names)
        self.columns = list(map(self.new_column, names, cells, units or [name_and_unit(name)[1] for name in names]))
        return self

    def keep(self, rows: Ints) -> None:
        """Keep only these rows, in this order."""
        self.lines, self.stamps = self.lines[rows], self.stamps and [self.stamps[row] for row in rows.tolist()]
        self.clock = self.clock and replace(self.clock, times=self.clock.times[rows])
        for column in self.columns:
            column.fill(column.cells.iloc[rows])
            column.lines = self.lines

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        return None if (place := find_column(self.names, name)) is None else self.columns[place]

    def named(self, names: Iterable[str]) -> set[Column]:
        """Return those of the named columns that the sheet has."""
        return set(filter(None, map(self.find, names)))

    def column_for(self, name: str, use: str) -> Column:
        if column := self.find(name):
            return column
        spelt = {key(each): each for each in self.names}
        hint = "".join(f"; did you mean {spelt[near]}?" for near in difflib.get_close_matches(key(name), spelt, 1))
        raise InputError(f"{self.path}: no column {name!r} for {use}; it has {listing(self.names, 30)}{hint}")

    def check_single(self, column: Column, use: str) -> None:
        if any(key(other).startswith(f"{key(column.name)} #") for other in self.names):
            raise InputError(f"{self.path}: two columns are called {column.name}; rename the one that is not {use}")

    @property
    def files(self) -> list[str]:
        return [path for _, path in self.streams] or [self.path]

    @property
    def is_timed(self) -> bool:
        return bool(self.clock or self.rate_hz)

    @property
    def times(self) -> Floats:
        """Each row's time, or NaN. Those at a stated rate are made only on demand, since a sound has very many."""
        return self.clock.times if self.clock else np.arange(len(self)) / (self.rate_hz or np.nan)

    @property
    def time_columns(self) -> tuple[Column, ...]:
        return self.clock.columns if self.clock else ()

    @property
    def in_seconds(self) -> bool:
        return self.clock.in_seconds if self.clock else bool(self.rate_hz)

    @property
    def dated(self) -> bool:
        return bool(self.clock and self.clock.dated)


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


def cells_of(frame: pd.DataFrame) -> list["pd.Series[Any]"]:
    return [cells for _, cells in frame.items()]


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Make the columns' names distinct. An unnamed column gets its number, and a repeated name gets ` #N`."""
    taken: dict[str, str] = {}
    for place, given in enumerate(names):
        name = unescaped(given) or str(place + 1)
        while key(name) in taken:
            name = f"{name} #{place + 1}"
        taken[key(name)] = name
    return tuple(taken.values())


def left_out_note(path: str, left: Mapping[str, Sequence[int]]) -> list[str]:
    """Return a note on the lines that were left out, if any. `left` has their numbers, keyed by the reason."""
    kinds = [f"{len(lines):,} {why} (line {listing(lines, 4)})" for why, lines in left.items() if lines]
    return [f"{path}: left out lines: {'; '.join(kinds)}"] if kinds else []


def check_width(path: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: {columns:,} columns, and the limit is {MAX_COLUMNS:,}; save fewer")
