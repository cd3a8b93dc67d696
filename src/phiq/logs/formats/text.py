"""Plain text: a table, printed lines, or one window on each line."""

import re
from collections.abc import Collection, Sequence

from phiq.core.errors import InputError
from phiq.logs.cells import is_empty, is_reading
from phiq.logs.formats.format import Format, LogFile, Request
from phiq.logs.formats.unreadable import kind_of
from phiq.logs.formats.window_rows import read_window_rows
from phiq.logs.sheet import Sheet
from phiq.logs.text.layout import MAX_LINE, PREAMBLE_LINES, CachedLayout, Layout, find_layout, sample_of, split
from phiq.logs.text.printed import Columns, read_printed, tokenize
from phiq.logs.text.table import Rows, pick_rows
from phiq.logs.timing.clock import TIME, split_stamps


def _read(file: LogFile, request: Request) -> Sheet | Rows:
    path, lines, last = file.path, file.lines, request.last_layout
    sample = sample_of(lines)
    if windows := read_window_rows(path, lines, sample, request):
        return windows
    if max(map(len, sample), default=0) > MAX_LINE:
        raise InputError(f"{path}: a line has over {MAX_LINE:,} characters; a log has one sample a line")
    alike = last and last.holds_for(lines)
    stamps = None if alike else split_stamps(lines, sample)
    if last and (alike or (stamps and last.holds_for(lines))):
        return pick_rows(path, lines, last.layout, stamps)
    found = choose_reader(path, lines, {*request.columns, *request.labels})
    if isinstance(found, Columns):
        return read_printed(path, lines, stamps, found)
    rows = pick_rows(path, lines, found, stamps)
    request.last_layout = CachedLayout(found, lines[: found.start + 1])
    return rows


def choose_reader(path: str, lines: Sequence[str], wanted: Collection[str]) -> Layout | Columns:
    """Return the Layout of the lines if they are a table, or their Columns if they are printed readings."""
    sample = sample_of(lines)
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
    """Whether a line names its readings. With no colon or =, it must have several readings, each with a name."""
    cells = tokenize(line)[1]
    named = sum(bool(cell.name) and is_reading(cell.text) for cell in cells)
    if re.search("[:=]", re.sub(TIME, "", line)):
        return 2 * named >= max(len(cells) - 1, 1)
    return named == len(cells) > 1


def _has_cells(sample: Sequence[str]) -> bool:
    """Whether a table reader can find any number in these lines."""
    return any(is_reading(cell) for line in sample[:20] for separator in ",;\t| " for cell in split(line, separator))


def _hides_numbers(sample: Sequence[str], separator: str) -> bool:
    """Whether splitting at `separator` would leave most lines with a number in a non-numeric cell: `(20.1`, `5 6`."""

    def hides(cell: str) -> bool:
        if is_reading(cell) or is_empty(cell) or re.fullmatch(TIME, cell.strip()):
            return False
        numbers = [each for each in tokenize(cell)[1] if is_reading(each.text)]
        return len(numbers) > 1 or any(not each.name for each in numbers)

    some = sample[:: len(sample) // 50 + 1]
    return 2 * sum(any(map(hides, split(line, separator))) for line in some) > len(some)


SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat", ".data")
TEXT = Format("text", SUFFIXES, lambda file: kind_of(file) is None, _read, is_text=True)
