"""One log file as named columns. Every line that is not a row of it is counted."""

import io
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_bytes
from phiq.core.logs.cells import EMPTY, decimal_mark, key, listing, number
from phiq.core.logs.layout import Layout, find_layout, name_and_unit, split, trimmed

MAX_BYTES = 1 << 30
ENCODINGS = ["utf-8", "cp1252", "latin-1"]

_MONITOR_TIME = re.compile(r"^\d\d:\d\d:\d\d[.:]\d{3} -?> ?", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_BROKEN_CELL = re.compile(r'(?<![^,;\t\n])"[^"\n]*(\n[^"\n]*){1,8}"(?![^,;\t\n])')
_NAMED = re.compile(r"([A-Za-z]\w{0,40}) ?[:=]")
_PLOTTED = re.compile(r"([A-Za-z]\w{0,40} ?[:=] ?[\w.+-]{1,40}([,;\s]+|$)){2,}")
_SUFFIX = re.compile(r"(.*\d) ?([^\d\s.,:][^\d\s]{0,7})")


@dataclass(frozen=True)
class Sheet:
    path: str
    names: tuple[str, ...]
    units: tuple[str, ...]
    unnamed: frozenset[str]
    """The columns that go by their number, among others that have names."""
    frame: pd.DataFrame
    mark: str
    lines: Ints
    """Each row's line in the file, counting from 1."""
    notes: tuple[str, ...]

    def numbers(self, place: int) -> Floats:
        """A column's readings, with NaN where there is none."""
        column = self.frame[place]
        if column.dtype.kind in "biuf":
            values = column.to_numpy(np.float64)
        else:
            index, cells = self.texts(place)
            mark = decimal_mark(cells[:2000]) or self.mark
            parts = [_SUFFIX.fullmatch(cell) for cell in cells[:200]]
            suffixes = {part[2] for part in parts if part}
            unit = suffixes.pop() if len(suffixes) == 1 and 2 * sum(map(bool, parts)) > len(parts) else ""
            values = np.array([number(cell.removesuffix(unit), mark) for cell in cells])[index]
        return np.where(np.isfinite(values), values, np.nan)

    def texts(self, place: int) -> tuple[Ints, list[str]]:
        """A column's distinct cells, and which of them each row has."""
        index, cells = pd.factorize(self.frame[place], use_na_sentinel=False)
        spell = {float: lambda cell: "" if np.isnan(cell) else repr(cell).replace(".", self.mark)}
        return index.astype(np.int64), [spell.get(type(cell), str)(cell).strip() for cell in cells.tolist()]


def find_column(names: Sequence[str], wanted: str) -> int | None:
    """By name, in any case, or failing that by the name without its unit."""
    for plain in (key, lambda name: key(name_and_unit(name)[0])):
        if len(places := [place for place, name in enumerate(names) if plain(name) == plain(wanted)]) == 1:
            units = {key(name_and_unit(name)[1]) for name in (names[places[0]], wanted)} - {""}
            return places[0] if len(units) < 2 else None
    return None


def read_sheet(path: StrPath, wanted: Collection[str], labels: Collection[str]) -> Sheet:
    """`wanted` names columns that it should have. Any called one of `labels`, and the last, stay as typed."""
    lines = _lines(path)
    layout = find_layout(str(path), lines, {key(name) for name in (*wanted, *labels)})
    kept, notes = _rows(str(path), lines, layout)
    names = _unique([name or str(place + 1) for place, name in enumerate(layout.names)])
    typed = {find_column(names, name) for name in labels} | {layout.width - 1, len(names) - 1}
    data = "\n".join([lines[at] for at in kept]).encode()
    del lines
    gaps: Any = {place: sorted(EMPTY | {"NaN", "NA"}) for place in range(len(names)) if place not in typed}
    with warnings.catch_warnings(action="ignore"):  # of columns that mix numbers and text
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(len(names)),
            index_col=False,
            decimal=layout.mark,
            dtype={place: "category" for place in typed if place is not None},
            skipinitialspace=True,
            keep_default_na=False,
            na_values=gaps,
        )
    unnamed = frozenset(n for n, given in zip(names, layout.names, strict=True) if layout.headings and not given)
    return Sheet(str(path), names, layout.units, unnamed, frame, layout.mark, np.array(kept) + 1, tuple(notes))


def _lines(path: StrPath) -> list[str]:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path}: this is a workbook or an archive; save or unpack it as CSV")
    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "")
    if not text.strip():
        raise InputError(f"{path}: the file is empty; check that the logger wrote to it")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if ">" in text:
        text = _MONITOR_TIME.sub("", text)
    if '"' in text:
        text = _BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
    return _unplotted(text.rstrip("\x1a").split("\n"))


def _unplotted(lines: list[str]) -> list[str]:
    """Lines like `heat:640,smoke:359`, as a serial plotter takes them, become a header and plain rows."""
    sample = [line.strip() for line in lines[:200] if line.strip()]
    shapes = Counter(tuple(_NAMED.findall(line)) for line in sample if _PLOTTED.fullmatch(line))
    if not shapes or 2 * shapes.most_common(1)[0][1] <= len(sample):
        return lines
    names = shapes.most_common(1)[0][0]
    row = re.compile(r"\s*" + r"[,;\s]+".join(rf"{re.escape(name)} ?[:=] ?([^,;\s]*)" for name in names) + r"[,;\s]*")
    return [",".join(names), *(",".join(found.groups()) if (found := row.fullmatch(line)) else line for line in lines)]


def _unique(names: Sequence[str]) -> tuple[str, ...]:
    taken: dict[str, str] = {}
    for place, name in enumerate(names):
        while key(name) in taken:
            name = f"{name} #{place + 1}"
        taken[key(name)] = name
    return tuple(taken.values())


def _rows(path: str, lines: list[str], layout: Layout) -> tuple[list[int], list[str]]:
    """The indices of the lines that are whole rows, and a note for each kind of line that is not."""
    separator, most = layout.separator, len(layout.names)
    blanks, kept = f'{separator} \t"', []
    headings = {key(lines[at]) for at in layout.headings}
    lengths = {len(lines[at]) for at in layout.headings}
    left: dict[str, list[int]] = defaultdict(list)
    for at, line in enumerate(lines):
        if not line.strip(blanks):
            left["blank"] += [at + 1] * (layout.start < at < len(lines) - 1)
        elif at < layout.start:
            left["above the data"] += [at + 1] * (at not in layout.headings)
        elif len(line) in lengths and key(line) in headings:
            left["repeating the header"].append(at + 1)
        else:
            simple = separator != " " and '"' not in line
            width = line.count(separator) + 1 if simple else len(split(line, separator))
            if width > most and len(trimmed(split(line, separator))) <= most:
                width = most
            if line[0] == "#" or 2 * width <= layout.width:
                left["not data"].append(at + 1)
            elif layout.width <= width <= most and (simple or _closed(line, separator)):
                kept.append(at)
            else:
                left["with too few or too many fields"].append(at + 1)
    damaged = left["with too few or too many fields"]
    if not kept or len(damaged) > max(5, len(kept) // 4):
        raise InputError(
            f"{path}, line {(damaged or [layout.start + 1])[0]}: this and {max(len(damaged) - 1, 0):,} more lines "
            f"lack the {layout.width} fields of the rest; quote any cell that holds the separator"
        )
    if kept[-1] == len(lines) - 1 and _cut_short(lines, kept, separator):
        left["cut short"].append(kept.pop() + 1)
    kinds = [f"{len(at):,} {why} (line {listing(at, 4)})" for why, at in left.items() if at]
    return kept, [f"{path}: left out lines: {'; '.join(kinds)}"] if kinds else []


def _closed(line: str, separator: str) -> bool:
    """Whether its quotes end with the line, rather than swallow the next."""
    return split(f"{line}{separator}end", separator)[-1] == "end"


def _cut_short(lines: Sequence[str], kept: Sequence[int], separator: str) -> bool:
    """With no line end, the last cell is suspect if it is new, and is shorter than all or the start of a label."""
    *others, last = (lines[at].rsplit(None if separator == " " else separator, 1)[-1].strip() for at in kept)
    seen = {key(cell) for cell in set(others)}
    if len(others) < 10 or key(last) in seen:
        return False
    begins = last[:1].isalpha() and any(cell.startswith(key(last)) for cell in seen)
    return begins or (len(seen) > 1 and len(last) < min(map(len, seen)))
