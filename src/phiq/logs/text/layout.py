"""Works out how a table is laid out, from a sample of its lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from phiq.core.errors import InputError
from phiq.core.words import key
from phiq.logs.cells import (
    UNIT,
    decimal_mark,
    doubtful,
    is_empty,
    is_name,
    is_number,
    is_reading,
    name_and_unit,
    split_unit,
)
from phiq.logs.sheet import check_width
from phiq.logs.timing.clock import TIME

SEPARATORS = "\t;|, "  # a tie goes to the earlier, since a comma may be a decimal mark
MAX_LINE = 100_000
PREAMBLE_LINES = 2000
SAMPLE_CELLS = 20_000

_NUMBER = r"-?+\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+"


@dataclass(frozen=True)
class Layout:
    separator: str
    """The character between cells. A space stands for any run of blanks."""
    mark: str
    start: int
    """The index of the first line of data."""
    width: int
    """How many fields a whole row has, at least."""
    names: tuple[str, ...]
    """The name of each column, which is empty if it has none."""
    units: tuple[str, ...]
    headings: tuple[int, ...]
    """The indices of the lines that gave the names and units."""


@dataclass(frozen=True)
class CachedLayout:
    """A table's layout, kept for later files that have the same header and rows of the same form.

    Working one out takes far longer than reading a short recording, and a folder may hold thousands.
    """

    layout: Layout
    top: list[str]
    """The lines of the file that the layout came from, down to its first row of data."""

    @cached_property
    def _rows(self) -> re.Pattern[str]:
        def spelling(piece: str) -> str:
            if self.layout.separator in ", " and self.layout.mark == "." and re.fullmatch(_NUMBER, piece):
                return _NUMBER  # elsewhere, 1.234 beside 987 may be thousands, which takes a closer look
            if piece.isalpha():
                return r"[^\W\d_]++"
            if piece[-1].isdigit():
                return "-?+" + r"\d++".join(map(re.escape, re.split(r"\d+", piece.removeprefix("-"))))
            return re.escape(piece)

        row = "".join(map(spelling, re.findall(rf"{_NUMBER}|[^\W\d_]+|.", self.top[-1])))
        return re.compile(rf"(?:{row}\n)++")

    def holds_for(self, lines: list[str]) -> bool:
        above, body = lines[: self.layout.start], lines[self.layout.start :]
        return above == self.top[:-1] and bool(self._rows.fullmatch("\n".join([*body[:1], *sample_of(body), ""])))


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line[:MAX_LINE]], delimiter=separator, skipinitialspace=True), [])


def trimmed(cells: list[str]) -> list[str]:
    """Strip the cells, and drop the empty ones at the end, where a second program may have added its separators."""
    filled = [place for place, cell in enumerate(cells) if cell.strip(",; \t")]
    return [cell.strip() for cell in cells[: filled[-1] + 1]] if filled else []


def sample_of(lines: Sequence[str]) -> list[str]:
    """Return a sample of the lines that are not blank, spread over the whole file."""
    filled = [line for line in lines[:: max(len(lines) // 400, 1) | 1] if line.strip()]
    return filled[:: max(sum(map(len, filled)) // (8 * SAMPLE_CELLS), 1)]


def find_layout(path: str, lines: Sequence[str], wanted: Collection[str]) -> Layout:
    """Work out a table's separator, decimal mark, header and first row of data.

    `wanted` holds the keys of columns that the user named, which help to tell the header from a title.
    """
    sample = sample_of(lines)
    if of_labels := _states_only(lines, sample, wanted):
        return of_labels
    separator = _separator(lines, sample)
    columns = list(zip(*_body(sample, separator), strict=True))
    start = _first_row(path, lines, separator, columns)
    while start and _is_sparse_row(split(lines[start - 1], separator), len(columns)):
        start -= 1
    headings = _headings(lines, start, separator, len(columns), wanted)
    names = _names(path, lines, headings[0], separator, columns) if headings else [""] * len(columns)
    units = [name_and_unit(name)[1] for name in names]
    if len(headings) > 1:
        stated = [cell.strip(" ()[]") for cell in split(lines[headings[1]], separator)]
        if separator != " " or len(stated) == len(names):  # blanks cannot show which units are left out
            units[: len(stated)] = [own if is_empty(unit) else unit for own, unit in zip(units, stated, strict=False)]
    mark = _mark(path, separator, columns, names)
    start = max([start, *(at + 1 for at in headings)])
    return Layout(separator, mark, start, len(columns), tuple(names), tuple(units), headings)


def _separator(lines: Sequence[str], sample: Sequence[str]) -> str:
    """Return the separator that splits the sample into the most readings."""
    tries = {separator: _body(sample, separator) for separator in SEPARATORS}
    readings = {s: sum(is_reading(cell) for row in rows for cell in row) for s, rows in tries.items()}
    separator = max(SEPARATORS, key=readings.__getitem__)
    if separator == " ":  # blanks also come inside dates, names and readings with units
        whole = [s for s in SEPARATORS[:-1] if readings[s] and _splits_cleanly(tries[s], len(tries[" "]))]
        separator = max(whole, key=readings.__getitem__, default=" ")
    return ";" if separator == "," and _one_decimal_column(lines, tries[","]) else separator


def _first_row(path: str, lines: Sequence[str], separator: str, columns: Sequence[Sequence[str]]) -> int:
    """Return the index of the first line of data. `columns` has a sample of each column's cells."""
    numeric = [place for place, cells in enumerate(columns) if 3 * sum(map(is_reading, cells)) >= len(cells)]
    if not numeric:
        raise InputError(
            f"{path}: it has no rows of numbers; a log has one sample a line, "
            "separated by commas, semicolons, tabs or spaces"
        )
    check_width(path, len(columns))

    def is_data(line: str, whole: bool = False) -> bool:
        cells = split(line, separator)
        if len(cells) < len(columns) or line.lstrip().startswith("#"):
            return False
        others = [cells[place] for place in numeric if not is_reading(cells[place])]
        return not others if whole else len(numeric) - len(others) > sum(not is_empty(cell) for cell in others)

    start = next((at for at, line in enumerate(lines[:PREAMBLE_LINES]) if is_data(line)), None)
    if (state := _first_state(lines[: PREAMBLE_LINES if start is None else start], separator, columns)) is not None:
        return state
    if start is None:
        raise InputError(f"{path}: no data in its first {PREAMBLE_LINES:,} lines; cut what precedes the header")
    # Settings such as `Samples 30 30` may stand above the header.
    full = next((at for at in range(start, len(lines[: start + 50])) if is_data(lines[at], whole=True)), start)
    above = trimmed(split(lines[full - 1], separator))
    return full if len(above) >= len(columns) and all(map(is_name, above)) else start


def _states_only(lines: Sequence[str], sample: Sequence[str], wanted: Collection[str]) -> Layout | None:
    """Return the layout of a stream of labels, whose rows have a time, a word and no number; or else None."""
    for separator in SEPARATORS[:-1]:
        names = trimmed(split(lines[0], separator))
        kinds = ({_kind(cell) for cell in trimmed(split(line, separator))} for line in sample[1:])
        if len(sample) > 1 and any(key(n) in wanted for n in names) and all(k == {"time", "word"} for k in kinds):
            return Layout(separator, ".", 1, len(names), tuple(names), ("",) * len(names), (0,))
    return None


def _first_state(lines: Sequence[str], separator: str, columns: Sequence[Sequence[str]]) -> int | None:
    """Return the first line of any rows such as `kettle,off,09:00` between the header and the first reading."""
    kinds = [_kind(cells[len(cells) // 2]) for cells in columns]

    def is_state(cells: Sequence[str]) -> bool:
        changes = [(usual, own) for usual, cell in zip(kinds, cells, strict=True) if (own := _kind(cell)) != usual]
        return changes == [("reading", "word")] and any(_kind(cell) != "word" for cell in cells)

    rows = [(at, cells) for at, line in enumerate(lines) if (cells := trimmed(split(line, separator)))]
    if "word" not in kinds:
        return None
    start = None
    while rows and len(rows[-1][1]) == len(kinds) and is_state(rows[-1][1]):
        start = rows.pop()[0]
    return start if rows and len(rows[-1][1]) >= len(kinds) and all(_kind(c) == "word" for c in rows[-1][1]) else None


def _kind(cell: str) -> str:
    return "reading" if is_reading(cell) else "time" if re.fullmatch(TIME, cell) else "word"


def _is_timed_row(cells: Sequence[str], row: Sequence[str]) -> bool:
    """Whether `cells` has a time in a column where the data `row` has one, which a header does not."""
    return any(_kind(own) == _kind(other) == "time" for own, other in zip(cells, row, strict=False))


def _is_sparse_row(cells: Sequence[str], width: int) -> bool:
    """Whether a row has only times and readings, with the other sensors' cells empty."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return 1 < len(filled) < width <= len(cells) and all(is_reading(c) or re.fullmatch(TIME, c) for c in filled)


def _body(sample: Sequence[str], separator: str) -> list[list[str]]:
    """Split the lines, and return the rows that have numbers and are of the commonest width."""
    rows = [trimmed(split(line, separator)) for line in sample if not line.lstrip().startswith("#")]
    rows = [row for row in rows if any(map(is_reading, row))]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    return [row for row in rows if len(row) == width]


def _splits_cleanly(rows: Sequence[Sequence[str]], others: int) -> bool:
    """Whether about as many rows as `others` have several cells, each of them one reading, time or name."""

    def is_whole(cell: str) -> bool:
        numbers = [is_reading(word) for word in cell.split()]
        return is_reading(cell) or bool(re.fullmatch(TIME, cell)) or not (any(numbers[:1]) or sum(numbers) > 1)

    return sum(len(row) > 1 and all(map(is_whole, row)) for row in rows) >= 0.9 * max(others, 1)


def _one_decimal_column(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether the file is one column with decimal commas, which looks like two columns of whole numbers."""
    first = next(line for line in lines if line.strip())
    lone = len(first.split()) == 1 and "," not in first and not is_number(first)
    return lone and all(len(row) == 2 and row[1].isdigit() and "." not in row[0] for row in rows)


def heading_cells(line: str, separator: str, width: int) -> list[str]:
    """Split a header into its names. It may be commented out, or be separated by blanks above rows that are not."""
    line = re.sub(r"^\s*(#+ ?|// ?|% )(?=[\w\"])", "", line)
    spaced = [re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s+(?![(\[\s])", line.strip())]
    own = trimmed(split(line, separator))
    others = spaced if separator == " " or (len(own) == 1 and separator == "\t") else []
    return next((cells for cells in (own, *others) if len(cells) == width), own)


def _headings(lines: Sequence[str], start: int, separator: str, width: int, wanted: Collection[str]) -> tuple[int, ...]:
    """Return the line indices of the header and of the row of units under it, as far as the table has them."""
    rows = {at: heading_cells(lines[at], separator, width) for at in range(start + 1)}
    named = {at for at, cells in rows.items() if any(key(c) in wanted and not is_number(c) for c in cells)}

    def is_units(at: int) -> bool:
        cells = [cell for cell in rows[at] if cell]
        return bool(cells) and 2 * sum(cell in "-1" or bool(UNIT.fullmatch(cell)) for cell in cells) >= len(cells)

    def is_header(at: int) -> bool:
        words = sum(bool(cell) and not is_number(cell) for cell in rows[at])
        fits = len(rows[at]) == width or (separator != " " and len(rows[at]) > 1) or at in named
        message = not all(map(is_name, rows[at])) and all(":" in cell or not is_name(cell) for cell in rows[at])
        damaged = len(rows[at]) == width and at - 1 in rows and _is_timed_row(rows[at], rows[start])
        return fits and not message and not damaged and 2 * words >= max(len(rows[at]), min(width, 3))

    if not (fits := [at for at in range(start) if is_header(at)]):
        return (start,) if start in named else ()  # a header of numbers, known only by a name in it
    # A line just under the units, such as Campbell's Avg and Smp, is no header either.
    fits = [at for at in fits if not (at - 2 in fits and is_units(at - 1) and not is_units(at - 2) and at not in named)]
    best = max(fits, key=lambda at: (at in named, abs(len(rows[at]) - width) <= 1, not is_units(at), at))
    under = next((at for at in range(best + 1, start) if rows[at]), None)
    return (best, under) if under is not None and is_units(under) else (best,)


def _names(path: str, lines: Sequence[str], at: int, separator: str, columns: Sequence[Sequence[str]]) -> list[str]:
    """Return a name for each column from the header at line `at`, or raise InputError if the two do not fit."""
    names, first = [" ".join(c.split()) for c in heading_cells(lines[at], separator, len(columns))], columns[0]
    if len(names) == len(columns) or (len(names) > len(columns) and separator != " "):
        return names
    if len(split(lines[at], separator)) == len(columns):
        return names + [""] * (len(columns) - len(names))
    numbered = all(cell.isdigit() for cell in first) and len(set(first)) > 0.9 * len(first)
    if len(names) == len(columns) - 1 and (numbered or not any(map(is_number, first))):
        return ["", *names]  # R's row names, or the date of a timestamp that a blank has split
    cause = {",": "decimal commas", " ": "blanks inside names or labels"}.get(separator, "a missing name")
    raise InputError(
        f"{path}, line {at + 1}: the header has {len(names)} names but the rows have {len(columns)} fields, "
        f"perhaps from {cause}; name every column, and save with semicolons or tabs between them"
    )


def _mark(path: str, separator: str, columns: Sequence[Sequence[str]], names: Sequence[str]) -> str:
    """Return the table's decimal mark, or raise InputError if a cell such as 1,234 is ambiguous."""
    columns = [[split_unit(cell)[0] for cell in cells] for cells in columns]
    proven = decimal_mark(cell for cells in columns for cell in cells)
    for place, cells in enumerate(columns):
        cell = doubtful(cells, 3 if proven else 2)
        if cell and (proven or "") in cell and (separator, "." in cell) not in ((",", True), (" ", True)):
            raise InputError(
                f"{path}, column {names[place] or place + 1}: {cell} may be thousands or a fraction; "
                "save the log without thousands separators"
            )
    if proven:
        return proven
    commas = any("," in cell and is_number(cell) for cells in columns for cell in cells)
    return "," if commas and separator != "," else "."
