"""Finds the column that holds a log's time, and parses it."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from phiq.core.arrays import Floats
from phiq.logs.cells import name_and_unit
from phiq.logs.columns import words
from phiq.logs.sheet import Clock, Column, Sheet

MIXED_ROWS = 200_000  # the most that are parsed one by one, when no one format fits
DAY = 86_400
IMPULSE_TIME = "timestamp"  # the first column of Edge Impulse's exports
HOST_TIME = "host_time"  # the column that `phiq record` adds

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
_DATE = (
    rf"(?:[A-Z][a-z]{{2,8}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[-. ]{{1,2}}{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH} +\d\d?,? \d{{4}})"
)
_CLOCK = r"\d{1,3}:(?:\d\d?:\d\d?(?:\.\d+|[,:]\d{3}(?![\d.]))?|\d\d(?:\.\d+)?)(?i: ?[ap]\.?m\.?\b)?"
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "IST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "NZST": 12, "NZDT": 13},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "AKST": -9, "AKDT": -8},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}  # hours ahead of UTC
_SHARED_ZONES = ({"IST"}, {"CST"})  # alone, these may be India's and China's, so such times stay as written
_ZONE_NAME = f"(?:{'|'.join(_ZONES)})"
_ZONE = rf"(?: ?(?:Z|{_ZONE_NAME}))?(?: ?[+-]\d\d:?\d\d(?![\d.])|[+-]\d\d(?![\d.]))?(?: \([A-Z][A-Za-z ]+\))?"
_DOTTED_CLOCK = r"\d\d?\.\d\d\.\d\d"
_DATED = (
    rf"{_DATE}(?:(?:[T_]|,? +| at | \({_WEEKDAY}\) )(?:{_CLOCK}|\d\d-\d\d-\d\d){_ZONE})?|\d{{8}}[T_]\d{{6}}Z?"
    rf"|{_WEEKDAY} (?:{_MONTH} +\d\d?|\d\d? {_MONTH}) {_CLOCK}{_ZONE} \d{{4}}|{_CLOCK} {_DATE}"
)
TIME = rf"{_DATED}|{_CLOCK}"
_LEVEL = r"(?:<(?:inf|dbg|wrn|err)> |\[[DIWEV]\](?:\[[^\]]*\]:?)? *)"
_PREFIX = re.compile(
    rf"\s*(?:\w+:~\$ )?(?:\[ *({TIME}|\d+\.?\d*)(?:,\d{{3}})? *\] *(?=[^\s,;]){_LEVEL}?|({TIME}) ?-?> ?"
    r"|[IWED] \((\d+)\) |(\d+) ?ms: )"
)
# Spellings that pandas does not read, and what it is given instead.
_RESPELT = {
    rf" ?\([A-Za-z ]+\)| ?{_ZONE_NAME}| at(?= )": "",
    r"[T_ ](\d\d)-(\d\d)-(\d\d)": r" \1:\2:\3",
    r"(:\d\d:\d\d)[,:](\d{3})": r"\1.\2",
    "_": " ",
}
_TIME_NAME = re.compile(
    r"(.* )?(time|timestamp|datetime|date|t|ts|epoch|uptime|elapsed|millis|micros|ms|us|secs?|seconds|utc|unix"
    r"|zeit|zeitstempel|temps|tiempo|tempo|tijd|tid|czas|aika|čas|zaman|время|時間|时间|시간)"
    r"([ /](stamp|utc|in )?(s|secs?|seconds|ms|millis|milliseconds|us|µs|micros|ns|nanos|min|minutes|h|hours"
    r"|[mun]secs?|(micro|nano)seconds)?)?"
    r"|.* at|last (changed|updated)|when"
)
_SECONDS = {
    r"s|secs?|seconds?|sek|\N{CYRILLIC SMALL LETTER ES}|秒": 1.0,
    r"ms|msecs?|millis|milliseconds?|мс": 1e-3,
    r"[uµμ](s|secs?)|micros|microseconds?": 1e-6,
    r"ns|nsecs?|nanos|nanoseconds?": 1e-9,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


def names_a_time(name: str) -> bool:
    """Whether a column's name is plainly that of a time. T is not, since it may be a temperature."""
    return bool(_TIME_NAME.fullmatch(words(name))) and words(name).rpartition(" ")[2] != "t"


def seconds_in(unit: str) -> float | None:
    """Return the seconds in a unit of time, or None if the text is no such unit."""
    return next((size for pattern, size in _SECONDS.items() if re.fullmatch(pattern, unit.casefold())), None)


def from_spreadsheet(days: Floats) -> Floats:
    """Convert a spreadsheet's dates, which count days from 1899-12-30, to seconds from 1970."""
    return ((days - 25_569) * DAY).round(2)


def filled(times: Floats) -> Floats:
    """Give each row with no time that of the row above it, or that of the first timed row."""
    return np.asarray(pd.Series(times).ffill().bfill(), np.float64)


def without_stamp(line: str) -> str:
    return line[found.end() :] if (found := _PREFIX.match(line)) else line


def split_stamps(lines: list[str], sample: Sequence[str]) -> list[str] | None:
    """Strip from `lines` the times that a terminal or logging library puts before them, and return those, or None."""
    if 2 * sum(bool(_PREFIX.match(line)) for line in sample) < len(sample):
        return None
    stamps = [""] * len(lines)
    for at, found in enumerate(map(_PREFIX.match, lines)):
        if found:
            stamps[at] = found[1] or found[2] or f"{int(found[3] or found[4]) / 1000}"
            lines[at] = lines[at][found.end() :]
    if not stamps[0] and re.match(r"[\d.:]", lines[0]):
        lines[0] = "#0"  # the capture began inside this line, so it is neither data nor a header
    return stamps


def _mostly(pattern: str, cells: Sequence[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells)


def _dates(cells: "pd.Series[str]", how: str | None, day_first: bool) -> Floats:
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(cells, format=how or "mixed", dayfirst=day_first, errors="coerce", utc=True)
    return np.asarray((moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), dtype=np.float64)


def _from_dates(path: str, cells: "pd.Series[str]") -> Clock:
    """Parse dates into a Clock. A time that names its zone is converted to UTC, as one with an offset is."""
    first = next((cell for cell in cells.iloc[:: len(cells) // 300 + 1] if re.fullmatch(TIME, cell)), "")
    clock, named = _as_written(path, cells, first), rf"({_ZONE_NAME})(?! ?[+-]\d)"
    if not re.search(named, first):
        return clock
    zones = cells.str.extract(named, expand=False)
    if set(zones.dropna().unique()) in _SHARED_ZONES:
        return clock
    return replace(clock, times=clock.times - 3600 * zones.map(_ZONES).ffill().bfill().to_numpy(np.float64))


def _as_written(path: str, cells: "pd.Series[str]", first: str) -> Clock:
    """Parse dates, ignoring zone names, day first or month first: whichever reads more rows, in smaller steps."""
    for spelling, plain in _RESPELT.items():
        if re.search(spelling, first):
            cells, first = cells.str.replace(spelling, plain, regex=True), re.sub(spelling, plain, first)
    some = cells.iloc[:: len(cells) // 300 + 1]
    if re.match(r"\d{4}-\d\d-\d\d([T ]\d\d:[^AaPp]*)?$", first):
        return Clock(_dates(cells, "ISO8601", False), dated=True)
    tries = []
    for day_first in (True, False) if re.search(r"(?:^| )\d\d?[-/.]\d", first) else (False,):
        with warnings.catch_warnings(action="ignore"):
            guessed = guess_datetime_format(first, dayfirst=day_first)
        for how in dict.fromkeys([guessed, None] if len(cells) <= MIXED_ROWS else [guessed]):
            times = _dates(some, how, day_first)
            tries.append(((np.isnan(times).sum(), np.nansum(np.abs(np.diff(times)))), times, how, day_first))
    badness, times, how, day_first = min(tries, key=lambda each: each[0])
    tied = any(other == badness and not np.array_equal(own, times, equal_nan=True) for other, own, _, _ in tries)
    note = f"{path}: taking {first} as day first; only the dates shown depend on that"
    return Clock(_dates(cells, how, day_first), dated=True, notes=(note,) if tied else ())


def _from_clock(cells: "pd.Series[str]") -> Clock:
    """Parse times of day, which go on past midnight, or times since start-up, into a Clock."""
    parts = cells.str.lower().str.extract(r"(?:(\d+):(?!\d\d\.))?(\d+)(?::(\d\d?(?:[.,:]\d+)?))? ?([ap])?")
    hours, minutes, seconds = (pd.to_numeric(parts[k].str.replace("[,:]", ".", regex=True)) for k in range(3))
    hours = hours.fillna(0).where(parts[3].isna(), hours % 12 + 12 * (parts[3] == "p"))
    times = np.asarray(3600 * hours + 60 * minutes + seconds.fillna(0), dtype=np.float64)
    steps = np.nan_to_num(np.diff(times, prepend=times[:1]))
    return Clock(times + DAY * np.cumsum((steps < -DAY / 2) * 1 - (steps > DAY * 0.95) * (steps < DAY)))


def _from_numbers(values: Floats, name: str, unit: str) -> Clock | None:
    """Read a column of numbers as a Clock, or return None if its values, name and unit are not those of a time."""
    steps = np.diff(values[np.isfinite(values)][:100_000])
    if not steps.any() or max(np.count_nonzero(steps >= 0), np.count_nonzero(steps <= 0)) < 0.9 * len(steps):
        return None
    level, named = float(np.nanmedian(values)), bool(_TIME_NAME.fullmatch(words(name)))
    unit = unit or name_and_unit(name)[1]
    given = seconds_in(unit or re.split("[ /]", words(name))[-1])
    if not given and 1.99e13 < level < 2.1e13:
        return Clock(_dates(pd.Series(values).map("{:.0f}".format), "%Y%m%d%H%M%S", False), dated=True)
    if (size := _unix_unit(level)) and (named or min(np.mean(steps < 0), np.mean(steps > 0)) < 0.01):
        # The header's unit wins: a board that has been on for half an hour counts 1.8e9 microseconds.
        return Clock(values * (given or size), dated=given in (None, size))
    if not named or (words(name) in ("t", "ms", "us") and np.mean(steps != 0) < 0.9):  # T may be a temperature
        return None
    if given:
        return Clock(values * given)
    return None if unit else _without_unit(values, steps, name)


def _unix_unit(level: float) -> float | None:
    """Return the unit, in seconds, in which `level` is a Unix time between 1998 and 2103; or None."""
    return next((size for size in (1, 1e-3, 1e-6, 1e-9) if 9e8 < level * size < 4.2e9), None)


def _without_unit(values: Floats, steps: Floats, name: str) -> Clock:
    """Read times that state no unit: as a spreadsheet's dates, as seconds if they have fractions, or else as ticks."""
    fractional, level = bool(np.any(values % 1 > 0)), np.nanmedian(values)
    if 30_000 < level < 70_000 and ("date" in words(name) or (fractional and np.median(np.abs(steps)) < 0.5)):
        return Clock(from_spreadsheet(values), dated=True)
    return Clock(values, in_seconds=fractional)


def _is_impulse_time(path: str, times: Floats) -> bool:
    """Whether a first column called `timestamp` is in milliseconds, as Edge Impulse's is. Other loggers use seconds."""
    if not len(steps := np.diff(times)) or not np.any(times < 9e8):  # a Unix time
        return False
    if ".ingestion-" in path or Path(path).with_name("info.labels").exists():
        return True
    usual = float(np.median(steps))
    even = np.mean(np.abs(steps - usual) <= (2e-4 * usual if np.any(times % 1) else 1)) >= 0.9
    return bool(even and 0 <= times[0] <= usual and usual > 1 and usual % 30)  # 30, 60 and 300 are seconds


def _text(column: Column) -> "pd.Series[str]":
    cells = column.cells if isinstance(column.cells.dtype, pd.StringDtype) else column.cells.astype(object)
    return cells.fillna("").astype(str).str.strip().reset_index(drop=True)


def find_clock(sheet: Sheet, excluded: Collection[Column] = ()) -> Clock | None:
    """Find a sheet's clock outside the `excluded` columns, preferring the samples' time to a recording's start date."""
    clock = _first_clock(sheet, excluded)
    if not (clock and clock.columns):
        return clock
    steps = np.diff(clock.times[:100_000])
    ticks = np.abs(steps[np.isfinite(steps) & (steps != 0)])
    if len(ticks) > len(steps) / 5 or (len(ticks) and np.median(ticks) <= 1):  # it ticks, if only in seconds
        return clock
    finer = _first_clock(sheet, [*excluded, *clock.columns])
    if not finer or (len(ticks) and not finer.in_seconds) or np.mean(np.diff(finer.times) != 0) < 0.5:
        return clock
    return replace(finer, columns=(*clock.columns, *finer.columns))


def _first_clock(sheet: Sheet, excluded: Collection[Column]) -> Clock | None:
    """Return the first clock that the columns outside `excluded` give, or else that of the lines' time prefixes."""
    columns = [column for column in sheet.columns if column not in excluded]
    if typed := [column for column in columns if column.cells.dtype.kind == "M"]:
        return Clock(_dates(typed[0].cells, None, False), (typed[0],), dated=True)
    texts = {column: column.sample() for column in columns if not column.is_numeric}
    return _in_texts(texts) or _in_calendar(columns) or _in_numbers(sheet, columns, texts) or _in_stamps(sheet)


def _in_texts(texts: Mapping[Column, list[str]]) -> Clock | None:
    """Find a column of dates, one of times of day, or one of each. `texts` has a sample of each text column."""
    dates = [column for column, cells in texts.items() if _mostly(_DATED, cells)]
    date = next((column for column in dates if len(set(texts[column])) > 1), dates[0] if dates else None)
    of_day = f"{_CLOCK}{_ZONE if date else ''}|{_DOTTED_CLOCK}"
    hour = next((column for column, cells in texts.items() if column is not date and _mostly(of_day, cells)), None)
    if hour and (not date or _mostly(_DATE, texts[date])):
        hours = _text(hour).str.replace(".", ":") if _mostly(_DOTTED_CLOCK, texts[hour]) else _text(hour)
        if not date:
            return replace(_from_clock(hours), columns=(hour,))
        return replace(_from_dates(date.path, _text(date) + " " + hours), columns=(date, hour))
    return replace(_from_dates(date.path, _text(date)), columns=(date,)) if date else None


def _in_calendar(columns: Sequence[Column]) -> Clock | None:
    """Find columns for the year, month, day and hour, and perhaps the minute and second."""
    calendar = {words(column.name): column for column in columns if words(column.name) in _CALENDAR}
    if not calendar.keys() >= set(_CALENDAR[:4]):
        return None
    moments = pd.to_datetime(pd.DataFrame({part: each.numbers for part, each in calendar.items()}), errors="coerce")
    return Clock(_dates(moments.astype(str), "ISO8601", False), tuple(calendar.values()), dated=True)


def _in_numbers(sheet: Sheet, columns: Sequence[Column], texts: Mapping[Column, list[str]]) -> Clock | None:
    """Find a column of numbers that counts time, trying first the one that `phiq record` adds."""
    for column in sorted(columns, key=lambda column: column.name != HOST_TIME):
        if column in texts and not (_TIME_NAME.fullmatch(words(column.name)) or _mostly(r"\d{10}.*", texts[column])):
            continue
        values, bare = column.numbers, column is sheet.columns[0] and not column.unit
        if bare and words(column.name) == IMPULSE_TIME and _is_impulse_time(sheet.path, values):
            note = "taking timestamp as milliseconds, as Edge Impulse does; if it is seconds, call it timestamp (s)"
            return Clock(values / 1000, (column,), notes=(note,))
        if found := _from_numbers(values, column.name, column.unit):
            return replace(found, columns=(column,))
    return None


def _in_stamps(sheet: Sheet) -> Clock | None:
    """Read the times that a terminal or a logging library printed before each line."""
    if not sheet.stamps:
        return None
    stamps, some = pd.Series(sheet.stamps), [stamp for stamp in sheet.stamps[:50] if stamp]
    if _mostly(_CLOCK, some):
        return _from_clock(stamps)
    if _mostly(TIME, some):
        return _from_dates(sheet.path, stamps)
    return Clock(np.asarray(pd.to_numeric(stamps, errors="coerce"), np.float64), in_seconds="." in "".join(some))
