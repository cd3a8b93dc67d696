"""Reads printed lines, such as `[09:00:01] Air: 20.1 C, Damp: 50 %`, with one or several readings a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from phiq.core.errors import InputError
from phiq.core.words import key
from phiq.logs.cells import UNIT, is_name, is_reading
from phiq.logs.sheet import Sheet, cells_of, left_out_note
from phiq.logs.text.layout import split
from phiq.logs.timing.clock import TIME

RARE = 0.05  # a name that is on fewer lines than this share of the commonest one's belongs to other text

_NUMBER = r"(?i:0x[0-9a-f]+|[-+\u2212]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|-?(?:nan|inf|ovf)\b)"
_VALUE = re.compile(rf"({_NUMBER})([^\d\s.-]\S*)?")
_NAMED_TIME = re.compile(rf"(?:\b\w+\"?\s?[:=]\s?)?[\[(<\"]?(?<![\w.:-])({TIME})(?![\w:])[\])>\"]?(?: ?->| ?:(?= ))?")
_DECIMAL_COMMA = re.compile(r"([:=]\s*[-+]?\d+),(?=\d+(?![\d.]|,\d))")
_RUN_TOGETHER = re.compile(r"([:=] ?-?[\d.]+)(?:([^\s\d/&:=,]{0,3})[/&]|(?!x))(?=[A-Za-z]+\d?[:=])")
_INDEX = re.compile(r"(?<=\w)\[(\d+)\](?= ?=)")
_TOKEN = re.compile(r"[:=]+|[,;|\t]|(?:[^\s:=,;|()\[\]{}<>\"']|[(\[][^\d\s:=,()\[\]]+\d?[)\]])+")
_SEPARATORS, _MARKERS = ",;|\t", ":="


class Cell(NamedTuple):
    name: str
    """The cell's name, which is empty if the line gives it none."""
    text: str
    """A number, with any unit; a word; or nothing."""


def _fields(line: str) -> Iterator[tuple[list[str], str]]:
    """Yield the words up to each separator, colon or =, with the character that ended them."""
    words: list[str] = []
    for token in _TOKEN.findall(line):
        if token[0] in _SEPARATORS or token[0] in _MARKERS:
            yield words, token[0]
            words = []
        else:
            words.append(token)
    yield words, "\n"


def _without_time(line: str) -> tuple[str, str]:
    """Return the time in a line, if any, and the line without it. A date and a time of day may be printed apart."""
    stamp = ""
    while found := _NAMED_TIME.search(line):
        joined = " ".join(sorted([stamp, found[1]], key=lambda part: ":" in part)).strip()
        if stamp and not re.fullmatch(TIME, joined):
            break
        stamp = joined
        line = f"{line[: found.start()]} {line[found.end() :].lstrip(_SEPARATORS + ' ')}"
    return stamp, line


def _read_field(name: str, words: list[str], before_marker: bool, cells: list[Cell]) -> str:
    """Append one field's cells to `cells`, calling the first `name`. Return the name of the cell after them."""
    if name and len(words) > before_marker and not _VALUE.fullmatch(words[0]):  # a word, such as a label
        count = 1 if before_marker else len(words)
        cells.append(Cell(name, " ".join(words[:count])))
        name, words = "", words[count:]
    at, last = 0, len(words) - before_marker  # the word before a colon is a name, whatever it looks like
    while at < last and (not before_marker or _VALUE.fullmatch(words[at])):
        word, at = words[at], at + 1
        if not (value := _VALUE.fullmatch(word)):
            name = f"{name} {word}".strip()
            continue
        if not value[2] and at < last and _is_unit(words[at], at + 1 == len(words)):
            word, at = f"{word} {words[at]}", at + 1
        cells.append(Cell(name, word))
        name = ""
    if before_marker:
        return " ".join([name, *words[at:]]).strip(" ->")
    if name and words:  # no number followed, so these words are a cell of their own
        cells.append(Cell("", name))
        return ""
    return name


def tokenize(line: str) -> tuple[str, list[Cell]]:
    """Split a line into its time, if any, and its cells. A name stands before a colon or =, or just before a number."""
    stamp, line = _without_time(line)
    line = _INDEX.sub(r"\1", _RUN_TOGETHER.sub(r"\1\2 ", line))
    line = re.sub(r"(?<=\d),(?=\d)", ".", line) if ";" in line and "." not in line else _DECIMAL_COMMA.sub(r"\1.", line)
    cells, name = list[Cell](), ""
    for words, end in _fields(line):
        if not words and end in _SEPARATORS and not (name and end == "\t") and (name or not any(c.name for c in cells)):
            cells.append(Cell(name, ""))
            name = ""
        name = _read_field(name, words, end in _MARKERS, cells)
    return stamp, cells


def _is_unit(word: str, last: bool) -> bool:
    return not _VALUE.fullmatch(word) and (last or bool(UNIT.fullmatch(word)))


Shape = tuple[str, ...]
"""The names of a line's cells."""


def _shape(cells: Sequence[Cell]) -> Shape:
    """Name a line's cells. An unnamed cell is numbered after the last name, as in `accel: 1 2 3`, or by its place."""
    names, seen, last = [], Counter[str](), ""
    for cell in cells:
        last = cell.name or last
        seen[key(last)] += 1
        names.append(f"{last} {seen[key(last)]}".strip() if seen[key(last)] > 1 or not last else last)
    return tuple(names)


def _trimmed(cells: list[Cell]) -> list[Cell]:
    while cells and cells[-1] == ("", ""):
        cells = cells[:-1]
    return cells


class Columns:
    """Learns the columns from a sample of printed lines, and then puts any number of such lines together into rows."""

    def __init__(self, lines: Sequence[str], header: Sequence[str] = ()) -> None:
        parsed = [_trimmed(tokenize(line)[1]) if not line.startswith("#") else [] for line in lines]
        data = {at: cells for at, cells in enumerate(parsed) if any(is_reading(cell.text) for cell in cells)}
        shapes = Counter(map(_shape, data.values()))
        self.commonest = max(shapes.values(), default=0)
        """How often the commonest kind of line came."""
        self.kinds = len(shapes)
        named = [cells for cells in data.values() if any(cell.name for cell in cells)]
        self.named = 2 * len(named) > len(data)
        self._places: dict[tuple[str, str], int] = {}
        self._shared: set[str] = set()
        self._row: dict[int, str] = {}
        if self.named:
            # What a board prints as it starts comes before the readings, and never among them.
            first = next((at for at, cells in enumerate(named) if 4 * shapes[_shape(cells)] >= self.commonest), 0)
            self.names = self._learn(Counter(map(_shape, named[first:])))
        else:
            width = len(max(shapes, key=lambda shape: (shapes[shape], len(shape)), default=()))
            first = next((at for at, cells in data.items() if len(cells) == width), 0)
            self.names = list(header) or _header(lines[:first], width) or [""] * width

    def _learn(self, shapes: Counter[Shape]) -> list[str]:
        lines_with = Counter(key(name) for shape in shapes.elements() for name in shape)
        least = max(RARE * max(lines_with.values()), min(2, max(lines_with.values())))
        usual = [shape for shape in shapes if all(lines_with[key(name)] >= least for name in shape)]
        # The Y of `Accel X: 1, Y: 2` is not that of `Gyro X: 3, Y: 4`.
        kinds = {frozenset(map(key, shape)) for shape in usual if shapes[shape] >= least}
        self._shared = {name for a in kinds for b in kinds if a - b and b - a for name in a & b}
        self._shared -= {key(shape[0]) for shape in usual}
        names = list[str]()
        for shape in usual:
            for name in shape:
                if self._places.setdefault(self._key(shape, name), len(names)) == len(names):
                    lead = shape[0].rpartition(" ")[0] or shape[0]
                    names.append(f"{lead} {name}" if key(name) in self._shared else name)
        return names

    def _key(self, shape: Shape, name: str) -> tuple[str, str]:
        return key(shape[0]) if key(name) in self._shared else "", key(name)

    def cells(self, cells: list[Cell]) -> dict[int, str]:
        """Map a line's cells to column indices. The result is empty if the line is other text, or is damaged."""
        if self.named:
            shape = _shape(cells := _trimmed(cells))
            places = [self._places.get(self._key(shape, name)) for name in shape]
            return {place: cell.text for place, cell in zip(places, cells, strict=True) if place is not None}
        fits = len(_trimmed(cells)) <= len(self.names) <= len(cells) + (cells[-1:] == [("", "")])
        if not fits or any(cell.name for cell in cells) or not any(is_reading(cell.text) for cell in cells):
            return {}
        return dict(enumerate([*(cell.text for cell in cells), ""][: len(self.names)]))

    def add(self, cells: dict[int, str]) -> Iterator[list[str]]:
        """Add a line's cells, and yield the rows that end: a row ends once it is full, or when a name comes again."""
        if not cells.keys().isdisjoint(self._row):
            yield from self.flush()
        self._row |= cells
        if len(self._row) == len(self.names):
            yield from self.flush()

    @property
    def waiting(self) -> bool:
        return bool(self._row)

    def flush(self) -> Iterator[list[str]]:
        row, self._row = self._row, {}
        if row:
            yield [row.get(place, "") for place in range(len(self.names))]


def _header(lines: Iterable[str], width: int) -> list[str] | None:
    for line in (re.sub(rf"^(?:{TIME})\s+", "", line) for line in reversed(list(lines))):
        for separator in ",;\t":
            cells = [cell.strip(" ()[]'") for cell in split(line, separator)]
            if len(cells) == width > 1 and line.isprintable() | (separator == "\t") and all(map(is_name, cells)):
                return cells
    return None


def read_printed(path: str, lines: Sequence[str], stamps: Sequence[str] | None, columns: Columns) -> Sheet:
    """Read printed lines into a Sheet. `stamps` has each line's time prefix, if those were taken off."""
    rows, starts, times = list[list[str]](), list[int](), list[str]()
    left: dict[str, list[int]] = defaultdict(list)
    for at, line in enumerate(lines):
        stamp, tokens = tokenize(line) if not line.startswith("#") else ("", [])
        if not (cells := columns.cells(tokens)):
            if line.strip():
                left["not data"].append(at + 1)
            else:
                rows += columns.flush()
                left["blank"] += [at + 1] if at < len(lines) - 1 else []
            continue
        rows += columns.add(cells)
        if len(rows) + columns.waiting > len(starts):
            starts.append(at + 1)
            times.append(stamp or (stamps[at] if stamps else ""))
    rows += columns.flush()
    if not rows:
        raise InputError(f"{path}: it has no rows of numbers; a log has one sample a line")
    sheet = Sheet(path, np.array(starts), left["blank"], times if any(times) else None, left_out_note(path, left))
    return sheet.with_columns(columns.names, cells_of(pd.DataFrame(rows, dtype=object)))
