"""Each file to a Sheet, by whichever reader suits its lines."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
import pandas as pd

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.logs.cells import is_empty, is_reading, key, name_and_unit
from phiq.core.logs.edge_impulse import is_recording, read_recording
from phiq.core.logs.layout import (
    MAX_LINE,
    PREAMBLE_LINES,
    Layout,
    Precedent,
    find_layout,
    sample_of,
    split,
)
from phiq.core.logs.printed import Columns, read_printed, tokenize
from phiq.core.logs.sheet import MAX_COLUMNS, Sheet, left_out_note, unique_names
from phiq.core.logs.sources import read_log_text
from phiq.core.logs.table import Rows, pick_rows, read_tables
from phiq.core.logs.times import TIME, split_stamps

DEEPEST = 20  # levels of JSON

_JSON_OBJECT = re.compile(r'[^{",]*(\{\s*".*\})\s*,?\s*')
_TOPIC = re.compile(r"[^{]*?([\w.-]+(?:/[\w.-]+)+)[ =]*\{")


def read_sheets(paths: Iterable[StrPath], wanted: Collection[str], labels: Collection[str]) -> Iterator[Sheet]:
    """`wanted` names columns that they should have, and `labels` those that may be their label."""
    files = _recognised(map(str, paths), {key(each) for each in (*wanted, *labels)})
    for _, run in groupby(files, lambda each: isinstance(each, Rows) and id(each.layout)):
        alike = list(run)
        yield from (each for each in alike if isinstance(each, Sheet))
        if tables := [each for each in alike if isinstance(each, Rows)]:
            yield from read_tables(tables, labels)


def _recognised(paths: Iterable[str], wanted: Collection[str]) -> Iterator[Sheet | Rows]:
    last: Precedent | None = None
    for path in paths:
        if is_recording(text := read_log_text(path)):
            yield read_recording(path, text)
            continue
        lines, text = text.split("\n"), ""  # a long log is not kept twice
        sample = sample_of(lines)
        if max(map(len, sample), default=0) > MAX_LINE:
            raise InputError(f"{path}: a line has over {MAX_LINE:,} characters; a log has one sample a line")
        alike = last and last.holds_for(lines)
        stamps = None if alike else split_stamps(lines, sample)
        if last and (alike or (stamps and last.holds_for(lines))):
            yield pick_rows(path, lines, last.layout, stamps)
        elif isinstance(found := choose_reader(path, lines, wanted), Layout):
            yield pick_rows(path, lines, found, stamps)
            last = Precedent(found, lines[: found.start + 1])
        else:
            yield read_printed(path, lines, stamps, found) if found else _read_json(path, lines, stamps)


def choose_reader(path: str, lines: Sequence[str], wanted: Collection[str]) -> Layout | Columns | None:
    """A table's layout; or the columns of printed lines; or None for JSON lines."""
    sample = sample_of(lines)
    if 2 * sum(bool(_JSON_OBJECT.fullmatch(line)) for line in sample) > len(sample):
        return None
    some = sample[:: len(sample) // 50 + 1]
    marked = 2 * sum(map(_names_its_readings, some)) > len(some)
    try:
        layout = None if marked else find_layout(path, lines, wanted)
    except InputError:
        if not (columns := Columns(lines[:PREAMBLE_LINES])).names or columns.commonest < 3 or _has_cells(sample):
            raise
        return columns
    headed = layout and layout.headings and not re.match(rf"(?:{TIME})\s", lines[layout.headings[0]])
    if layout and (headed or not _hides_numbers(sample, layout.separator)):
        return layout
    return Columns([*lines[:PREAMBLE_LINES], *sample_of(lines[PREAMBLE_LINES:])])


def _names_its_readings(line: str) -> bool:
    """With no colon or = to mark them, it takes a name for each of several readings."""
    cells = tokenize(line)[1]
    named = sum(bool(cell.name) and is_reading(cell.text) for cell in cells)
    if re.search("[:=]", re.sub(TIME, "", line)):
        return 2 * named >= max(len(cells) - 1, 1)
    return named == len(cells) > 1


def _has_cells(sample: Sequence[str]) -> bool:
    """Whether a table reader can find any number in these lines."""
    return any(is_reading(cell) for line in sample[:20] for separator in ",;\t| " for cell in split(line, separator))


def _hides_numbers(sample: Sequence[str], separator: str) -> bool:
    """Whether, taken as a table, most lines would have a number stuck in a cell that is none: `(20.1` or `5 6`."""

    def hides(cell: str) -> bool:
        if is_reading(cell) or is_empty(cell) or re.fullmatch(TIME, cell.strip()):
            return False
        numbers = [each for each in tokenize(cell)[1] if is_reading(each.text)]
        return len(numbers) > 1 or any(not each.name for each in numbers)

    some = sample[:: len(sample) // 50 + 1]
    return 2 * sum(any(map(hides, split(line, separator))) for line in some) > len(some)


def _leaves(value: object, name: str) -> Iterator[tuple[str, object]]:
    """Each value inside an object, by its path: `bme.temp`, or `accel.1` for the first of a list."""
    if isinstance(value, dict | list) and name.count(".") < DEEPEST:
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value[:MAX_COLUMNS], 1):
            yield from _leaves(inner, f"{name}.{part}" if name else f"{part}" or "_")
    else:
        yield name, str(value) if isinstance(value, dict | list) else value


def _read_json(path: str, lines: Sequence[str], stamps: list[str] | None) -> Sheet:
    objects, left = {}, dict[str, list[int]]({"blank": [], "not data": []})
    for number, line in enumerate(lines, 1):
        with suppress(ValueError, RecursionError):
            if found := _JSON_OBJECT.fullmatch(line):
                objects[number] = json.loads(found[1])
        if number not in objects and number < len(lines) + bool(line.strip()):
            left["not data" if line.strip() else "blank"].append(number)
    if not objects:
        raise InputError(f"{path}: no line is valid JSON; a log has one object a line")
    topics = [found[1] if (found := _TOPIC.match(lines[number - 1])) else "" for number in objects]
    topics = topics if 1 < len(set(topics)) <= len(topics) // 3 else [""] * len(topics)
    frame = pd.DataFrame([dict(_leaves(each, topic)) for each, topic in zip(objects.values(), topics, strict=True)])
    names = unique_names([str(name) for name in frame.columns])
    units, frame = tuple(name_and_unit(name)[1] for name in names), frame.set_axis(range(len(names)), axis=1)
    stamps = stamps and [stamps[number - 1] for number in objects]
    return Sheet(
        path, names, units, frame, np.array(list(objects)), left["blank"], stamps, notes=left_out_note(path, left)
    )
