"""Finds the rows of a log that lie in each span. The spans' times can be read in several ways; the log shows which."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.words import count, date, listing
from phiq.logs.cells import is_number, label_key
from phiq.logs.sheet import Column, Sheet
from phiq.logs.spans.parsing import FORM, FROM_START, OWN_CLOCK, SAMPLES, SpanFile, is_clock, seconds
from phiq.logs.timing.clock import DAY, filled, find_clock, from_spreadsheet

ROUNDING = 1e-6  # seconds; Audacity writes six decimals
OTHER_UNIT = 30  # a ratio of lengths that only another unit of time explains
MOST_DAYS = 3  # days tried for a time of day; two that fit already make it ambiguous

_ZONE = re.compile(r"(?<=[\dmM]) ?(Z|[A-Z]{2,3}T|UTC|(UTC|GMT)?[+-]\d\d(:?\d\d)?)$")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)


class Run(NamedTuple):
    """The rows from `first` up to but not including `stop`, and their label."""

    first: int
    stop: int
    label: str


@dataclass(frozen=True)
class _Axis:
    """The times of a log's rows. Without `times`, they are `step` apart from 0 on."""

    rows: int
    step: float
    times: Floats | None = None

    @property
    def start(self) -> float:
        return 0.0 if self.times is None else float(self.times[0])

    @property
    def end(self) -> float:
        return self.rows * self.step if self.times is None else float(self.times[-1]) + self.step

    def first_rows(self, times: Floats) -> Ints:
        """Return the first row at or after each time."""
        times = times - min(ROUNDING, self.step / 4)
        rows = np.ceil(times / self.step) if self.times is None else np.searchsorted(self.times, times)
        return np.asarray(np.clip(rows, 0, self.rows), np.int64)


@dataclass(frozen=True)
class _Meaning:
    """One way to read the spans' times, and where it puts them on each log's time axis. An open end is NaN."""

    words: str
    origin: str
    starts: Floats
    ends: Floats
    axes: Sequence[_Axis]

    def shifted(self, by: float, words: str, origin: str = OWN_CLOCK) -> "_Meaning":
        return replace(self, words=words, origin=origin, starts=self.starts + by, ends=self.ends + by)

    @property
    def log(self) -> tuple[float, float]:
        return min(axis.start for axis in self.axes), max(axis.end for axis in self.axes)

    @property
    def extent(self) -> tuple[float, float]:
        return float(self.starts.min()), float(np.fmax(self.starts, self.ends).max())

    @property
    def slack(self) -> float:
        return 1.5 * max(axis.step for axis in self.axes)

    def share(self, length: float) -> float:
        return length / (self.log[1] - self.log[0])

    @property
    def coverage(self) -> float:
        """The time from the spans' first start to their last end, as a share of the log's length."""
        return self.share(self.extent[1] - self.extent[0])

    @property
    def meets_the_log(self) -> bool:
        ends = np.where(self.ends > self.starts, self.ends, self.starts + self.slack)
        return any(((self.starts < axis.end) & (ends > axis.start)).any() for axis in self.axes)

    @property
    def overhang(self) -> float:
        """How far the spans reach outside the log, as a share of its length."""
        beyond = (self.log[0] - self.extent[0], self.extent[1] - self.log[1])
        return self.share(sum(each for each in beyond if each > self.slack))

    @property
    def shared_edges(self) -> int:
        """How many of the log's two ends coincide with the spans' first start or last end."""
        return sum(abs(own - other) <= self.slack for own, other in zip(self.extent, self.log, strict=True))

    def agrees_with(self, other: "_Meaning") -> bool:
        def rows(meaning: _Meaning) -> Ints:
            times = np.concatenate([meaning.starts, np.fmax(meaning.starts, meaning.ends)])
            return np.concatenate([axis.first_rows(times) for axis in meaning.axes])

        return bool(np.abs(rows(self) - rows(other)).max() <= 1)


def _axis(log: Sheet, times: Floats) -> _Axis:
    times = filled(times)
    steps = np.diff(times)
    if len(back := np.flatnonzero(steps < 0)):
        raise InputError(
            f"{log.path}, line {log.lines[back[0] + 1]}: its time starts again, so a span could mean "
            "either part; split the log there"
        )
    return _Axis(len(times), float(np.median(steps[steps > 0])) if steps.any() else 1.0, times)


def _seconds_axis(log: Sheet, rate: float | None) -> _Axis | None:
    if log.clock and log.in_seconds:
        return _axis(log, log.times)
    rate = log.rate_hz or rate
    return _Axis(len(log), 1 / rate) if rate else None


def _time_column(log: Sheet) -> Column | None:
    """Return the log's time column, if that is one column of plain numbers."""
    columns = log.time_columns
    return columns[0] if len(columns) == 1 and columns[0].is_numeric else None


def _times(file: SpanFile, hours_first: bool = False) -> tuple[Floats, Floats]:
    unit = file.units.get("start") or file.units.get("end", "")
    starts = np.array([seconds(span.start, unit, hours_first) for span in file.spans])
    return starts, _ends(file, starts, np.array([seconds(span.end, unit, hours_first) for span in file.spans]))


def _ends(file: SpanFile, starts: Floats, ends: Floats) -> Floats:
    unit = file.units.get("duration") or file.units.get("start", "")
    return np.where(np.isnan(ends), starts + np.array([seconds(span.duration, unit) for span in file.spans]), ends)


def _dates(file: SpanFile, cells: Sequence[str]) -> tuple[Floats, Floats]:
    """Parse the spans' dates as a log's would be, into starts and ends. `cells` has each start and then its end."""
    given = [place for place, cell in enumerate(cells) if cell]
    clock = find_clock(Sheet(file.path, np.arange(len(given))).with_columns(["time"], [list(filter(None, cells))]))
    times = np.full(len(cells), np.nan)
    times[given] = clock.times if clock and clock.dated else np.nan
    if unread := [place for place in given if math.isnan(times[place])]:
        raise InputError(
            f"{file.path}, line {file.spans[unread[0] // 2].line}: cannot read {cells[unread[0]]} as a date and time; "
            "write every time like 2026-03-04 10:15:00, or every time in seconds"
        )
    return times[::2], _ends(file, times[::2], times[1::2])


def _zones(log: Sheet, start: float) -> dict[float, str]:
    """Return the offsets from UTC that a time with no zone may have: the log's, or else UTC and this computer's."""
    columns = log.time_columns if log.dated else ()
    cell = str(columns[-1].cells.iloc[0]).strip() if columns else ""
    if (written := _TIME_OF_DAY.search(cell)) and _ZONE.search(cell):
        offset = round((seconds(written[0], hours_first=True) - start + DAY / 2) % DAY / 900) * 900 - DAY / 2
        if offset:
            return {offset: " in the log's time zone"}
    elif not (len(columns) == 1 and is_number(cell) and columns[0].numbers[0] % 1e13 > 9e8):
        return {0: ""}
    return {time.localtime(start).tm_gmtoff: " in this computer's time zone"} | {0: " in UTC"}


def _as_dates(file: SpanFile, log: Sheet, axes: Sequence[_Axis]) -> Iterator[_Meaning]:
    cells = [cell for span in file.spans for cell in (span.start, span.end)]
    swapped = [re.sub(r"^(\d\d?)([-/.])(\d\d?)(?=\2)", r"\3\2\1", cell) for cell in cells]
    zones = {0.0: ""} if ":" in cells[0] and _ZONE.search(cells[0]) else _zones(log, axes[0].start)
    for spelt in [cells] if swapped == cells else [cells, swapped]:
        meaning = _Meaning("", OWN_CLOCK, *_dates(file, spelt), axes)
        for offset, words in zones.items():
            yield meaning.shifted(-offset, f"dates{words}")


def _as_times_of_day(file: SpanFile, log: Sheet, axes: Sequence[_Axis]) -> Iterator[_Meaning]:
    starts, ends = _times(file, hours_first=True)
    days = DAY * np.cumsum(np.diff(starts, prepend=starts[0]) < -DAY / 2)
    meaning = _Meaning("", OWN_CLOCK, starts + days, ends + days + DAY * (ends - starts < -DAY / 2), axes)
    for offset, words in _zones(log, meaning.log[0]).items():
        first = int(meaning.log[0] + offset) // DAY
        for day in range(first - 1, first + MOST_DAYS):
            dated = f" on {date(day * DAY)[:10]}" if log.dated else ""
            yield meaning.shifted(day * DAY - offset, f"times of day{dated}{words}")


def _as_seconds(file: SpanFile, log: Sheet, axes: Sequence[_Axis]) -> Iterator[_Meaning]:
    """Yield the meanings of numbers of seconds: on the log's clock, from its start, or as dates in other forms."""
    starts, ends = _times(file)
    plain = _Meaning(f"times {OWN_CLOCK}", OWN_CLOCK, starts, ends, axes)
    if axes[0].times is not None:
        yield plain
    yield plain.shifted(axes[0].start, f"times {FROM_START} of the log", FROM_START)
    if starts.min() > 9e11:
        size = 1000.0 ** math.ceil(math.log(starts.min() / 4.2e9, 1000))
        yield replace(plain, words="Unix times", starts=starts / size, ends=ends / size)
    if log.dated and 30_000 < starts.min() < 70_000:
        dates = replace(plain, starts=from_spreadsheet(starts), ends=from_spreadsheet(ends))
        for offset, words in _zones(log, axes[0].start).items():
            yield dates.shifted(-offset, f"a spreadsheet's dates{words}")


def _as_column_values(file: SpanFile, logs: Sequence[Sheet]) -> Iterator[_Meaning]:
    """Yield the meaning in which the spans have the numbers of the logs' time column, whatever its unit."""
    if len(columns := list(filter(None, map(_time_column, logs)))) == len(logs):
        axes = [_axis(log, column.numbers) for log, column in zip(logs, columns, strict=True)]
        meaning = _Meaning(f"values of the log's {columns[0].name}", OWN_CLOCK, *_times(file), axes)
        if meaning.coverage * OTHER_UNIT > 1 or meaning.log[0] > meaning.slack:
            yield meaning


def _meanings(file: SpanFile, logs: Sequence[Sheet], rate: float | None) -> Iterator[_Meaning]:
    """Yield every way in which the spans' times could be meant for these logs."""
    if SAMPLES in (file.units.get("start"), file.units.get("end")):
        yield _Meaning("numbers of samples", FROM_START, *_times(file), [_Axis(len(each), 1) for each in logs])
        return
    cells = [cell for span in file.spans for cell in (span.start, span.end) if cell]
    log, axes = logs[0], [axis for each in logs if (axis := _seconds_axis(each, rate))]
    if len(axes) == len(logs) and not all(map(math.isfinite, map(seconds, cells))):
        yield from _as_dates(file, log, axes)
    elif len(axes) == len(logs):
        yield from _as_seconds(file, log, axes)
        if all(map(is_clock, cells)) and axes[0].times is not None and (log.dated or _time_column(log) is None):
            yield from _as_times_of_day(file, log, axes)
    if all(map(is_number, cells)) and not file.units.get("start"):
        yield from _as_column_values(file, logs)


def _likeliest(meanings: Sequence[_Meaning]) -> list[_Meaning]:
    """Return the distinct meanings that keep best within the log, are of its scale, and share its ends."""
    least = min(each.overhang for each in meanings)
    meanings = [each for each in meanings if each.overhang <= 4 * least]
    lengths = [each.coverage for each in meanings]
    meanings = [each for each, length in zip(meanings, lengths, strict=True) if length * OTHER_UNIT >= max(lengths)]
    if not least:
        meanings = [each for each in meanings if each.shared_edges == max(other.shared_edges for other in meanings)]
    return [each for k, each in enumerate(meanings) if not any(map(each.agrees_with, meanings[:k]))]


def _no_fit(file: SpanFile, logs: Sequence[Sheet], meanings: Sequence[_Meaning]) -> InputError:
    names = listing([log.path for log in logs], 3)
    if len(logs) > 1 and any(each.meets_the_log for each in meanings):
        return InputError(
            f"{file.path}: it does not say which of {names} each span is in; add a column called file, "
            "or put a file of spans beside each log, with the log's name, and give --label file"
        )
    first, last, (start, end) = file.spans[0], file.spans[-1], meanings[0].log
    own = f"{date(start)} to {date(end)}" if logs[0].dated else f"{start:g} to {end:g}"
    return InputError(
        f"{file.path}: its spans run from {first.start} to {last.end or last.start}, and none lies in {names}, "
        f"which runs from {own}; check that they are this log's, and in its unit and time zone"
    )


def _choose(file: SpanFile, logs: Sequence[Sheet], rate: float | None) -> _Meaning:
    """Return the one meaning of the spans' times that fits the logs, or raise InputError if none or several do."""
    names = listing([log.path for log in logs], 3)
    if not (meanings := list(_meanings(file, logs, rate))):
        raise InputError(
            f"{file.path}: its spans cannot be placed, because {names} has no time in a known unit; "
            "give --rate with a window or period_ms without one, or name the time's column like `time (ms)`"
        )
    stated = [each for each in meanings if file.origin in (None, each.origin)] or meanings
    if len(logs) > 1:
        stated = [each for each in stated if each.origin == OWN_CLOCK and _tells_logs_apart(each, logs)]
    if not (fitting := [each for each in stated if each.meets_the_log]):
        raise _no_fit(file, logs, meanings)
    best, *others = _likeliest(fitting)
    if others:
        remedy = f"add the line `# {FROM_START}` or `# {OWN_CLOCK}` to it"
        if len(others) > 1 or best.origin == others[0].origin:
            remedy = "write them in full, like 2026-03-04 10:15:00+01:00, or name their unit, like `start (s)`"
        raise InputError(f"{file.path}: its spans fit {names} as {best.words} and as {others[0].words}; {remedy}")
    return best


def _tells_logs_apart(meaning: _Meaning, logs: Sequence[Sheet]) -> bool:
    """Whether a time means one moment in all the logs. It does not if each log's clock starts afresh."""
    axes = sorted(meaning.axes, key=lambda axis: axis.start)
    dated = all(log.dated for log in logs)
    return dated or all(a.end - meaning.slack <= b.start for a, b in pairwise(axes))


def _closed(file: SpanFile, meaning: _Meaning, notes: list[str]) -> Floats:
    """Return each span's end. An open span lasts until the next begins, as do points if all are points."""
    starts, ends = meaning.starts, meaning.ends
    if len(back := np.flatnonzero(ends < starts)):
        span = file.spans[back[0]]
        raise InputError(f"{file.path}, line {span.line}: the span from {span.start} ends before it starts; {FORM}")
    order, points = np.argsort(starts, kind="stable"), ends == starts
    if points.all():
        labels = [label_key(file.spans[k].label) for k in order]
        if len(labels) < 2 or any(a == b for a, b in pairwise(labels)):
            raise InputError(
                f"{file.path}: its labels are points, which do not say how long each event lasts; give each an end"
            )
        ends = np.full(len(ends), np.nan)
        notes.append(f"{file.path}: its labels are points, so each is taken to hold until the next")
    elif points.any():
        lines = listing([file.spans[k].line for k in np.flatnonzero(points).tolist()], 4)
        notes.append(f"{file.path}: left out {count(int(points.sum()), 'point label')} (line {lines})")
    gaps, step = starts[order][1:] - ends[order][:-1], meaning.axes[0].step
    if len(gaps) and np.allclose(gaps, step, rtol=0.01, atol=0):
        ends = ends + step  # each end is the time of the span's last sample
    following = np.append(starts[order], np.inf)[np.searchsorted(starts[order], starts, "right")]
    return np.where(np.isnan(ends), following, ends)


def _runs(file: SpanFile, firsts: Ints, stops: Ints) -> list[Run]:
    runs, reaching = list[Run](), None
    for k in np.argsort(firsts, kind="stable").tolist():
        span, covered = file.spans[k], runs[-1].stop if runs else 0
        if firsts[k] == stops[k]:
            continue
        if reaching and firsts[k] < covered and label_key(span.label) != label_key(reaching.label):
            raise InputError(
                f"{file.path}, lines {reaching.line} and {span.line}: {reaching.label or 'a span'} and "
                f"{span.label or 'a span'} overlap from {span.start} on; a row has one class, so shorten one of them"
            )
        if stops[k] > covered:
            runs.append(Run(max(int(firsts[k]), covered), int(stops[k]), span.label))
            reaching = span
    return runs


def place_spans(file: SpanFile, logs: Sequence[Sheet], rate: float | None, notes: list[str]) -> list[list[Run]]:
    """Return the runs of rows that the spans label in each log, in order, and add to the notes.

    `rate` is for a log with no time.
    """
    if not file.spans:
        return [[] for _ in logs]
    meaning = _choose(file, logs, rate)
    ends = _closed(file, meaning, notes)
    rows = [(axis.first_rows(meaning.starts), axis.first_rows(ends)) for axis in meaning.axes]
    empty = np.all([firsts == stops for firsts, stops in rows], axis=0) & (ends > meaning.starts)
    if empty.all():
        raise InputError(f"{file.path}: as {meaning.words}, its spans hold no row of the log; check their unit")
    if empty.any():
        lines = listing([file.spans[k].line for k in np.flatnonzero(empty).tolist()], 4)
        notes.append(f"{file.path}: the log has no row in {count(int(empty.sum()), 'span')} (line {lines})")
    if meaning.log[0] > meaning.slack:
        notes.append(f"{file.path}: taking its spans as {meaning.words}")
    return [_runs(file, *each) for each in rows]
