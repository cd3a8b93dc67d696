"""One window on each line, as NanoEdge AI Studio takes signals: no header, and axes interleaved as x, y, z, x, y, z.

Nothing marks such a file, so it is told from a wide table by its numbers and by the window that the user asks for.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.model.design import MAX_CHANNELS
from phiq.core.model.windows.window import LONGEST
from phiq.core.words import count
from phiq.logs.formats.format import Request
from phiq.logs.sheet import Sheet, left_out_note

FEWEST_SAMPLES, MOST_SAMPLES = 16, LONGEST
MOST_AXES = 12
MOST_SENSORS = 32  # A window takes no more inputs, so a wider table cannot be meant as sensors for one.
TESTED_CELLS = 200_000

_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_NUMBERS = re.compile(rf"\s*+{_NUMBER}(?:[,;\s]++{_NUMBER})*+[,;\s]*+")


def _cells(line: str) -> list[str]:
    """Split a line of numbers, or return [] if it has more. Between semicolons or blanks, a comma is a decimal mark."""
    if "." not in line and re.search(r"\d(?:;|\s)\s*[-+]?\d", line):
        line = line.replace(",", ".")
    return line.replace(",", " ").replace(";", " ").split() if _NUMBERS.fullmatch(line) else []


def read_window_rows(path: str, lines: Sequence[str], sample: Sequence[str], request: Request) -> Sheet | None:
    """Read each line as a window, or return None if the lines are not windows. `sample` is a spread of the lines."""
    some = [_cells(line) for line in sample[:: len(sample) // 8 + 1]]
    width = Counter(map(len, some)).most_common(1)[0][0] if some else 0
    if width < FEWEST_SAMPLES or (width <= MOST_SENSORS and not request.window) or _names_a_label(request):
        return None
    rows, left = dict[int, Floats](), defaultdict[str, list[int]](list)
    for number, line in enumerate(lines, 1):
        if len(cells := _cells(line)) == width:
            rows[number] = np.array(cells, dtype=np.float64)
        elif not rows and not cells and 2 * len(re.split(r"[,;\s]+", line)) > width and not _is_cut(line):
            return None  # a header
        elif line.strip():
            left["with too few or too many numbers" if cells else "not data"].append(number)
    if len(rows) > 1 and np.ptp(np.diff(rows[first := min(rows)])) == 0 and list(rows[first][:2]) in ([0, 1], [1, 2]):
        del rows[first]  # pandas numbers the columns of an array
    if (windows := as_windows(path, np.array(list(rows.values())), request)) is None:
        return None
    if len(damaged := left["with too few or too many numbers"]) > max(2, len(rows) // 4):
        raise InputError(
            f"{path}, line {damaged[0]}: this and {len(damaged) - 1:,} more lines lack the {width:,} numbers "
            "of the rest; give every window the same length"
        )
    sheet = sheet_of_windows(path, windows, np.array(list(rows)))
    sheet.notes += left_out_note(path, left)
    return sheet


def _is_cut(line: str) -> bool:
    """Whether the second half of a line is all numbers, as when stray bytes precede a row."""
    return bool(_cells(line[len(line) // 2 :].lstrip(",; \t")))


def _names_a_label(request: Request) -> bool:
    return any(name == "last" or name.isdigit() for name in request.labels)


def as_windows(path: str, rows: NDArray[Any], request: Request) -> NDArray[Any] | None:
    """Reshape the rows by window, sample and axis, or return None if they are a table with a sensor in each column."""
    width, length = rows.shape[1], request.window
    last_named = max((int(name) for name in request.columns if name.isdecimal()), default=0)
    if _names_a_label(request) or last_named > MOST_AXES:
        return None
    some = np.nan_to_num(rows[:: rows.size // TESTED_CELLS + 1].astype(np.float64))
    if length and length > 1 and width % length == 0 and last_named <= (axes := width // length) <= MOST_AXES:
        if not _could_be_windows(some, length):
            return None
        if not (_has_fewer_axes(some, axes) or _has_more_axes(some, axes)):
            return rows.reshape(len(rows), length, axes)
    elif width <= MOST_SENSORS or (last_named and not length):
        return None
    _refuse_windows(path, some)
    return None


def _refuse_windows(path: str, some: Floats) -> None:
    """Raise an InputError that suggests a --window, unless these rows could be a table of sensors."""
    width = some.shape[1]
    fewest = next((axes for axes in _possible_axes(width) if _positions_alike(some, axes)), None)
    if width <= MAX_CHANNELS and not fewest:
        return
    likely = [fewest] if fewest and fewest > 1 else [axes for axes in _possible_axes(width) if axes in (1, 3)]
    ways = " or ".join(f"--window {width // axes} for {_axes(axes)}" for axes in likely)
    raise InputError(
        f"{path}: each line looks like a window of {width:,} numbers; give {ways}, and --rate. "
        "If it is a table of sensors, save it with a header that names them"
    )


def _possible_axes(width: int) -> list[int]:
    return [axes for axes in range(1, MOST_AXES + 1) if width % axes == 0 and width >= FEWEST_SAMPLES * axes]


def _could_be_windows(rows: Floats, length: int) -> bool:
    """Whether the rows could be windows of `length` samples. The narrower the rows, the more evidence it takes."""
    width, axes = rows.shape[1], rows.shape[1] // length
    if width > MAX_CHANNELS or length > MOST_SENSORS:
        return True
    signs = _positions_alike(rows, axes), _correlation(rows, axes) > 0.4
    return all(signs) if width <= MOST_SENSORS else any(signs)


def _axes(number: int) -> str:
    return "1 axis" if number == 1 else f"{number} interleaved axes"


def _positions_alike(rows: Floats, axes: int) -> bool:
    """Whether an axis has the same mean at every position, but for chance. Different sensors do not.

    This is the F test of a two-way analysis of variance.
    """
    cells = rows.reshape(len(rows), -1, axes)
    cells = cells - cells.mean(axis=1, keepdims=True)
    between, within = (len(rows) * cells.mean(axis=0) ** 2).mean(axis=0), cells.var(axis=0).mean(axis=0)
    return len(rows) < 3 or bool(np.all(between <= 6 * within + 1e-12))


def _correlation(rows: Floats, axes: int) -> float:
    """The size of the correlation between one sample and the next, averaged over the axes."""
    cells = rows.reshape(len(rows), -1, axes)
    cells = cells - cells.mean(axis=(0, 1))
    products = (cells[:, 1:] * cells[:, :-1]).mean(axis=(0, 1))
    return float(np.mean(np.abs(products) / np.maximum((cells**2).mean(axis=(0, 1)), 1e-300)))


def _has_more_axes(rows: Floats, axes: int) -> bool:
    """Whether each supposed axis is two or three that differ in level, as when the window given is too long."""
    more = (each for each in _possible_axes(rows.shape[1]) if each in (2 * axes, 3 * axes, 6 * axes))
    return not _positions_alike(rows, axes) and any(_positions_alike(rows, each) for each in more)


def _has_fewer_axes(rows: Floats, axes: int) -> bool:
    """Whether the supposed axes are successive samples of fewer, as when the window given is too short.

    The step from one such axis to the next is then like the step from the last to the first of the next sample.
    """
    spreads = rows.reshape(-1, axes).var(axis=0)
    for fewer in (each for each in range(1, axes) if axes % each == 0):
        steps = (rows[:, fewer:] - rows[:, :-fewer])[:, : rows.shape[1] - axes].reshape(-1, axes // fewer, fewer)
        sizes, chance = np.mean(steps**2, axis=0), 4 / np.sqrt(len(steps))
        # In noise, or in axes that merely move together, two steps go no further than one.
        moves_on = np.mean((rows[:, 2 * fewer :] - rows[:, : -2 * fewer]) ** 2) > 1.3 * sizes.mean()
        same_level = np.all(steps.mean(axis=0) ** 2 <= chance**2 * sizes)
        pairs = (sizes, spreads.reshape(-1, fewer))
        if moves_on and same_level and all(np.allclose(x, x.mean(axis=0), min(chance, 0.15), 0) for x in pairs):
            return True
    return False


def sheet_of_windows(
    path: str, windows: NDArray[Any], lines: Ints | None = None, beside: Mapping[str, NDArray[Any]] | None = None
) -> Sheet:
    """Make a Sheet with a recording for each window. `beside` has columns of one value a window, such as its label."""
    (_, length, axes), beside = windows.shape, beside or {}
    lines = np.arange(1, len(windows) + 1) if lines is None else lines
    cells = [*windows.reshape(-1, axes).T.astype(np.float64)]
    cells += [
        np.repeat(each.astype(str if each.dtype.kind in "SU" else np.float64), length) for each in beside.values()
    ]
    note = f"reading each row as a window of its own: {count(length, 'sample')} of {_axes(axes)}"
    # A recording begins at each of a sheet's blank lines, or at the first row after it.
    sheet = Sheet(path, np.repeat(lines, length), lines.tolist(), notes=[note])
    return sheet.with_columns([*[""] * axes, *beside], cells)
