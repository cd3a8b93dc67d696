"""Reads tables: it picks out the lines that are whole rows, and pandas parses them."""

import csv
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from phiq.core.errors import InputError
from phiq.core.words import key
from phiq.logs.cells import EMPTY, is_reading, name_and_unit
from phiq.logs.sheet import Sheet, cells_of, find_column, left_out_note, unique_names
from phiq.logs.text.layout import Layout, heading_cells, split, trimmed
from phiq.logs.units import same_unit

DAMAGED = "with too few or too many fields"
FEWEST_FOR_EVIDENCE = 10  # rows, before one can be called unlike the rest


class Rows(NamedTuple):
    """One file's whole rows, as text that is not yet parsed into the columns of its Sheet."""

    sheet: Sheet
    layout: Layout
    text: bytes


def pick_rows(path: str, lines: list[str], layout: Layout, stamps: list[str] | None = None) -> Rows:
    """Pick out a table's whole rows, and note the other lines. Raise InputError if too many rows are damaged."""
    kept, left = _rows(path, lines, layout)
    if len(damaged := left[DAMAGED]) > max(5, len(kept) // 4) or not kept:
        raise InputError(
            f"{path}, line {(damaged or [layout.start + 1])[0]}: this and {max(len(damaged) - 1, 0):,} more lines "
            f"lack the {layout.width} fields of the rest; quote any cell that holds the separator"
        )
    if kept[-1] == len(lines) - 1 and _cut_at_end([split(lines[at], layout.separator)[-1] for at in kept[-500:]]):
        left["cut short"].append(kept.pop() + 1)
    if kept[0] == 0 and _cut_at_start([split(lines[at], layout.separator)[0] for at in kept[:500]]):
        left["cut short"].append(kept.pop(0) + 1)
    text = "\n".join([lines[at] for at in kept]).encode(errors="replace")
    blank, stamps = [at for at in left["blank"] if not lines[at - 1].strip()], stamps and [stamps[at] for at in kept]
    return Rows(Sheet(path, np.array(kept) + 1, blank, stamps, left_out_note(path, left), layout.mark), layout, text)


def read_tables(files: Sequence[Rows], labels: Collection[str]) -> Iterator[Sheet]:
    """Parse files of one layout into Sheets, in one call to pandas, since a call costs more than a short file's rows.

    Any column called one of `labels`, which may be `last`, stays as typed.
    """
    layout = files[0].layout
    names = unique_names(layout.names)
    typed = {find_column(names, name) for name in labels}
    typed |= {layout.width - 1, len(names) - 1} if "last" in map(key, labels) else set()
    empty: Any = {place: sorted(EMPTY | {"NaN", "NA"}) for place in range(len(names)) if place not in typed}
    with warnings.catch_warnings(action="ignore"):  # of columns that mix numbers and text
        frame = pd.read_csv(
            io.BytesIO(b"\n".join([each.text for each in files])),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(len(names)),
            index_col=False,
            decimal=layout.mark,
            dtype={place: "category" for place in typed if place is not None},
            skipinitialspace=True,
            keep_default_na=False,
            na_values=empty,
        )
    for (sheet, _, _), end in zip(files, accumulate(len(each.sheet) for each in files), strict=True):
        sheet.with_columns(names, cells_of(frame.iloc[end - len(sheet) : end]), layout.units)
        sheet.columns[0].unnamed = bool(layout.headings) and not layout.names[0]
        yield sheet


def _rows(path: str, lines: list[str], layout: Layout) -> tuple[list[int], dict[str, list[int]]]:
    """Return the indices of the lines that are whole rows, and the numbers of the other lines, keyed by reason.

    Rows below a header with another order of columns are rewritten, in `lines`, in the first header's order.
    """
    separator, separators, kept = layout.separator, len(layout.names) - 1, list[int]()
    left: dict[str, list[int]] = defaultdict(list)
    left["above the data"] = _titles(lines, layout)
    headings, order = [key(lines[at]) for at in layout.headings], None
    has_number = re.compile(rf"(?:^|{re.escape(separator)}) ?-?\d").search
    for at in range(layout.start, len(lines)):
        line = lines[at]
        whole = separator != " " and not order and '"' not in line and line.count(separator) == separators
        if whole and (line[:1].isdecimal() or (has_number(line) and line[0] != "#")):
            kept.append(at)  # nearly every line is such a row, so it skips the slower checks
        elif not line.strip(f'{separator},; \t"'):
            left["blank"] += [at + 1] if at < len(lines) - 1 else []
        elif not has_number(line) and _changes_units(lines[at - 1], line, headings, layout):
            raise InputError(f"{path}, line {at + 1}: the units change here; save each part as a file of its own")
        elif key(line) in headings:
            order = None
            left["repeating the header"].append(at + 1)
        elif not has_number(line) and (new := _order(line, layout)):
            order = new
            left["with the columns in another order"].append(at + 1)
        elif fault := _repair(lines, at, layout, order):
            left[fault].append(at + 1)
        else:
            kept.append(at)
    return kept, left


def _titles(lines: Sequence[str], layout: Layout) -> list[int]:
    """Return the numbers of the lines above the data that are neither blank nor the header."""
    return [at + 1 for at in range(layout.start) if lines[at].strip(",; \t") and at not in layout.headings]


def _repair(lines: list[str], at: int, layout: Layout, order: Sequence[int | None] | None) -> str | None:
    """Rewrite `lines[at]` as a row that pandas can parse; or return why it is no row."""
    separator, most = layout.separator, len(layout.names)
    plain = separator != " " and '"' not in lines[at]
    lines[at] = line = _reordered(lines[at], order, separator) if order else lines[at]
    cells = split(line, separator)
    width = most if len(cells) > most >= len(trimmed(cells)) else len(cells)
    if line[0] == "#" or 2 * width <= layout.width:
        return "not data"
    if not (layout.width <= width <= most and (plain or _closed(line, separator))):
        return DAMAGED
    if len(cells) > most:  # pandas allows for spare separators only if the first row has them
        lines[at] = separator.join(cells[:most]) if plain else _joined(cells[:most], separator)
    return None


def _changes_units(above: str, line: str, headings: Sequence[str], layout: Layout) -> bool:
    """Whether the line is a later header, or row of units, that gives a column another unit than the first did."""
    if len(headings) == 2 and key(above) == headings[0] and key(line) != headings[1]:
        return True
    if not any(layout.units):
        return False
    known = [name_and_unit(name) for name in layout.names]
    for name, unit in map(name_and_unit, heading_cells(line, layout.separator, len(layout.names))):
        earlier = [own for each, own in known if key(each) == key(name)]
        if unit and len(earlier) == 1 and earlier[0] and not same_unit(unit, earlier[0]):
            return True
    return False


def _order(line: str, layout: Layout) -> list[int | None] | None:
    """If the line is another header, return where it has each of the first header's columns; else None."""
    cells = heading_cells(line, layout.separator, len(layout.names))
    order = [find_column(cells, name) if name else None for name in layout.names] if layout.headings else []
    shared = sum(place is not None for place in order)
    return order if shared >= max(len(cells) / 2, 2) and not any(map(is_reading, cells)) else None


def _reordered(line: str, order: Sequence[int | None], separator: str) -> str:
    cells = split(line, separator)
    if len(cells) <= max(place or 0 for place in order):
        return line[:1]
    return _joined(["-" if k is None else cells[k].strip() or "-" for k in order], separator)


def _joined(cells: Sequence[str], separator: str) -> str:
    csv.writer(text := io.StringIO(), delimiter=separator).writerow(cells)
    return text.getvalue().rstrip("\r\n")


def _closed(line: str, separator: str) -> bool:
    """Whether every quote in a line closes within it, so that none swallows the next line."""
    return split(f"{line}{separator}end", separator)[-1] == "end"


def _decimals(cell: str) -> int | None:
    return len(found[1]) if (found := re.fullmatch(r"\s*[-+]?\d+[.,](\d+)\s*", cell)) else None


def _cut_at_end(cells: Sequence[str]) -> bool:
    """Whether a file with no final line end was cut short in the last of `cells`, its last column.

    It was if that cell is the start of a label, or lacks decimals that all the others have.
    """
    *others, last = map(key, cells)
    if len(others) < FEWEST_FOR_EVIDENCE or last in others:
        return False
    decimals = {_decimals(cell) for cell in others}
    short = len(decimals) == 1 and (_decimals(last) or 0) < (decimals.pop() or 0)
    return short or (last[:1].isalpha() and any(cell.startswith(last) for cell in others))


def _cut_at_start(cells: Sequence[str]) -> bool:
    """Whether a capture began inside a number: only the first cell has a leading zero or point, or no decimals."""
    first, *others = (cell.strip() for cell in cells)
    odd = [bool(re.match(r"0\d|\.", cell)) or _decimals(cell) is None for cell in (first, *others)]
    fixed = len({_decimals(cell) for cell in others}) == 1
    return len(others) >= FEWEST_FOR_EVIDENCE and odd[0] and not any(odd[1:]) and (fixed or first[:1] in "0.")
