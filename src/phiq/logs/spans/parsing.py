"""Parses files that label spans of time: Audacity's label tracks, and tables of start, end and label."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from phiq.core.errors import InputError
from phiq.logs.cells import is_number, name_and_unit, number, split_unit, unescaped
from phiq.logs.columns import words
from phiq.logs.text.layout import split
from phiq.logs.timing.clock import TIME, seconds_in

SAMPLES = "samples"
FROM_START, OWN_CLOCK = "from the start", "on the log's clock"
FORM = "each line should have a start, an end and a label, such as 12.5,20,drill"
HEAD_ROWS = 100
FEW_ROWS = 5  # too few for a log

_SAMPLES = "samples?|index|idx|rows?"
_FILLER = re.compile(r"time|timestamp|datetime|date|stamp|at|in|t|ts|utc|unix|epoch|name|id|type")
# A column's role, by what is left of its name without the filler and the unit. The first name listed wins.
_ROLES = {
    "start": "start starts started begin begins beginning onset from since tstart starttime tmin t0 beginn von "
    "startzeit début debut inicio",
    "end": "end ends ended stop stopped finish finished to until till offset tend endtime stoptime tmax t1 ende bis "
    "endzeit fin",
    "duration": "duration dur length len dauer durée duración",
    "label": "label labels class activity state event category annotation gesture action tag trial target status "
    "behavior behaviour condition marker description text klasse",
    "file": "file filename filepath path log recording audio wav datei source",
}
_CLOCK = re.compile(r"(\d+):(\d\d?)(?::(\d\d?))?([.,]\d+)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
_ORIGIN = re.compile(r"""^[ "]*#.*(?:(from (?:the )?start)|log.?s clock)""", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!
_FILE_NAME = re.compile(r".+\.[A-Za-z][A-Za-z0-9]{1,9}")


class Span(NamedTuple):
    """One line of the file, with its times as they are written."""

    line: int
    start: str
    end: str
    duration: str
    label: str
    file: str


@dataclass(frozen=True)
class SpanFile:
    path: str
    spans: Sequence[Span]
    units: dict[str, str]
    """The units that the header gives for `start`, `end` and `duration`."""
    origin: str | None = None
    """FROM_START or OWN_CLOCK, if a comment in the file says which."""


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def seconds(cell: str, unit: str = "", hours_first: bool = False) -> float:
    """Parse a number, 1:30 or 0:01:30 into seconds, or NaN. With `hours_first`, 1:30 is an hour and a half."""
    if found := _CLOCK.fullmatch(cell):
        first, second, third, fraction, half = found.groups()
        if third is None and not (half or (hours_first and not fraction)):
            first, second, third = "0", first, second
        hours = int(first) % 12 + 12 * (half.lower() == "p") if half else int(first)
        return 3600 * hours + 60 * int(second) + float(f"{third or 0}{fraction or ''}".replace(",", "."))
    digits, own = split_unit(cell)
    if not any(map(str.isdigit, digits)) or (own and not seconds_in(own)):
        return math.nan
    return number(digits, "," if "," in digits and "." not in digits else ".") * (seconds_in(own or unit) or 1)


def _is_time(cell: str) -> bool:
    return not math.isnan(seconds(cell)) or bool(re.fullmatch(TIME, cell))


def _cells(line: str, separator: str) -> list[str]:
    if separator != " ":
        return [unescaped(cell.strip()) for cell in split(line, separator)]
    cells = [cell for cell in split(re.sub(r"(?<=\d) ?(?:[-\u2013]| to ) ?(?=\d)", " ", line), " ") if cell]
    times = next((place for place, cell in enumerate(cells) if not _is_time(cell)), 0)
    return [*cells[:times], " ".join(cells[times:])] if times else cells


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """Return each line's number and cells, skipping Audacity's lines of frequencies, which begin with a backslash."""
    lines = [
        (at, line)
        for at, line in enumerate(text.splitlines(), 1)
        if line.strip(',;\t" ') and not re.match(r"\\(\s|$)|```", line) and not _ORIGIN.match(line)
    ]

    def score(separator: str) -> tuple[int, int]:
        rows = [_cells(line, separator) for _, line in lines[:HEAD_ROWS]]
        times = sum(min(sum(map(_is_time, row)), 2) for row in rows if len(row) > 1)
        return times, sum(len(row) > 1 for row in rows)

    separator = max("\t;,|", key=score)
    if 2 * score(separator)[1] <= len(lines[:HEAD_ROWS]) and score(" ") > score(separator):
        separator = " "
    return [(at, _cells(line, separator)) for at, line in lines]


def _name_and_unit(heading: str) -> tuple[str, str]:
    parts = words(heading.lstrip("# ")).split()
    units = [part for part in (name_and_unit(heading)[1], *parts) if seconds_in(part) or re.fullmatch(_SAMPLES, part)]
    unit = next(iter(units), "")
    name = " ".join(part for part in parts if part not in units and not _FILLER.fullmatch(part))
    return name, SAMPLES if re.fullmatch(_SAMPLES, unit) else unit


def _header(cells: Sequence[str]) -> dict[str, int]:
    """Map each role, such as start or label, to its column in a header. Return {} if the cells are no header."""
    if any(map(_is_time, cells)):
        return {}
    names, places = [_name_and_unit(cell)[0] for cell in cells], dict[str, int]()
    for role, usual in _ROLES.items():
        free = [(place, name.split()) for place, name in enumerate(names) if place not in places.values()]
        found = (place for word in usual.split() for place, parts in free if word in parts and len(parts) < 3)
        if (place := next(found, None)) is not None:
            places[role] = place
    for place, cell in enumerate(map(words, cells)):
        if cell == "date" and "start" in places:
            places["date"] = place
        elif place not in places.values() and re.match(r"(time(stamp)?|datetime|date|t|seconds)\b", cell):
            places.setdefault("start", place)
    return places if len(places) > 1 and ("start" in places or {"file", "label"} <= places.keys()) else {}


def _mostly(cells: Sequence[bool]) -> bool:
    return 2 * sum(cells) > len(cells)


def _in_sequence(starts: Sequence[str], ends: Sequence[str]) -> float:
    """Return the share of successive times that are in order, if each span should end before the next starts."""
    if not _mostly([not math.isnan(seconds(cell)) for cell in starts]):
        return 1.0  # they are dates
    times = [
        seconds(cell)
        for pair in sorted(zip(starts, ends, strict=True), key=lambda pair: seconds(pair[0]))
        for cell in pair
    ]
    return sum(a <= b for a, b in pairwise(times)) / (len(times) - 1)


def _columns(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    return [[row[k] if k < len(row) else "" for row in rows] for k in range(max(map(len, rows), default=0))]


def _by_content(rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """Guess the columns of the start and of the end or duration, in a file with no header."""
    columns = _columns([row for row in rows if any(map(_is_time, row))])
    times = [place for place, cells in enumerate(columns) if _mostly([*map(_is_time, cells)])]
    if len(times) < 2:
        return {"start": times[0]} if times else {}
    start, end = max(pairwise(times), key=lambda pair: _in_sequence(columns[pair[0]], columns[pair[1]]))
    pairs = list(zip(columns[start], columns[end], strict=True))
    backward = sum(seconds(b) < seconds(a) for a, b in pairs)
    lasts = backward >= max(len(pairs) / 2, 2) or _mostly([math.isnan(seconds(a)) and is_number(b) for a, b in pairs])
    return {"start": start, "duration" if lasts else "end": end}


def _with_texts(path: str, places: dict[str, int], rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """Add to `places` the columns of the file and the label, where no header names them."""
    columns = _columns([row for row in rows if any(map(_is_time, row))] or rows)
    free = [place for place, cells in enumerate(columns) if place not in places.values() and any(cells)]
    if files := [place for place in free if all(map(_FILE_NAME.fullmatch, columns[place]))]:
        places = {"file": files[0]} | places
    free = [place for place in free if place not in files]
    texts = [place for place in free if not all(_is_time(cell) or not cell for cell in columns[place])] or free
    if "label" in places or not texts:
        return places
    if len(texts) > 1:
        raise InputError(f"{path}: several columns could be the label; name the columns start, end and label")
    return places | {"label": texts[0]}


def _without_header(path: str, rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """Find the time columns of a file with no header, from its rows of the usual width."""
    width = Counter(len(cells) for cells in rows if any(map(_is_time, cells))).most_common(1)
    if places := _by_content([cells for cells in rows[:HEAD_ROWS] if width and len(cells) >= width[0][0]]):
        return places
    raise InputError(f"{path}: it has no times; {FORM}")


def _first_span(rows: Sequence[Sequence[str]], places: dict[str, int]) -> int:
    """Return the index of the first row with a time. Titles and a row of units may stand above it."""
    timed = [places[role] for role in ("start", "end", "duration") if role in places]
    return next((k for k, cells in enumerate(rows) if any(_is_time(cells[p]) for p in timed if p < len(cells))), 0)


def parse_spans(path: str, text: str) -> SpanFile:
    """Parse the text of a file of spans. The times stay as written, since only a log can show what they mean."""
    rows = _rows(text)
    at, places = next(((at, found) for at, row in enumerate(rows[:HEAD_ROWS]) if (found := _header(row[1]))), (-1, {}))
    heading, rows = rows[at][1] if places else [], rows[at + 1 :]
    units = {role: _name_and_unit(heading[place])[1] for role, place in places.items()}
    rows = [(line, cells) for line, cells in rows if cells != heading and not _COMMENT.match(cells[0])]
    if rows and not places:
        places = _without_header(path, [cells for _, cells in rows])
    if "start" in places:
        rows = rows[_first_span([cells for _, cells in rows], places) :]
    places = _with_texts(path, places, [cells for _, cells in rows[:HEAD_ROWS]])
    origin = _ORIGIN.search(text)
    return SpanFile(
        path,
        [_span(path, line, cells, places) for line, cells in rows],
        units if "start" in places or not rows else {"start": SAMPLES},
        origin and (FROM_START if origin[1] else OWN_CLOCK),
    )


def _span(path: str, line: int, cells: Sequence[str], places: dict[str, int]) -> Span:
    """Make a Span from a line's cells. In a table of only files and labels, it starts at the file's first sample."""
    own = {"start": "0"} | {role: cells[place] if place < len(cells) else "" for role, place in places.items()}
    for role in ("start", "end", "duration"):
        if (own.get(role) or role == "start") and not _is_time(own[role]):
            raise InputError(f"{path}, line {line}: its {role} is {own[role][:40]!r}, which is not a time; {FORM}")
        if role != "duration" and own.get("date") and is_clock(own.get(role, "")):
            own[role] = f"{own['date']} {own[role]}"
    return Span(line, *(own.get(role, "") for role in Span._fields[1:]))


def has_span_header(head: str) -> bool:
    """Whether a text begins with columns for a start, an end and a label, and has no column of readings."""
    rows = [cells for _, cells in _rows(head)]
    for at, cells in enumerate(rows[:10]):
        if {"start", "end", "label"} <= (places := _header(cells)).keys():
            others = [column for k, column in enumerate(_columns(rows[at + 1 :])) if k not in places.values()]
            return not any(_mostly([*map(is_number, column)]) for column in others)
    return False


def looks_like_spans(head: str) -> bool:
    """Whether the first lines of a file beside a log are spans, and not readings or notes."""
    rows = [cells for _, cells in _rows(head)]
    for cells in rows[:10]:
        if places := _header(cells):
            return "start" in places and bool(places.keys() & {"end", "duration"})
    timed = [row for row in rows if any(map(_is_time, row))]
    places, columns = _by_content(timed), _columns(timed)
    if len(places) < 2 or len(timed) < len(rows) - 3 or sum(map(any, columns)) > 3:
        return False
    if "duration" in places:
        return False  # a log of a time, a reading and a label looks the same
    return len(timed) <= FEW_ROWS or _in_sequence(columns[places["start"]], columns[places["end"]]) > 0.7
