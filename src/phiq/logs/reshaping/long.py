"""Pivots long layouts, which have a row for each sensor's reading, into a column for each sensor."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.words import key, listing
from phiq.logs.cells import is_reading, name_and_unit
from phiq.logs.columns import named_as_bookkeeping, names_a_value, words
from phiq.logs.sheet import Sheet, find_column, unique_names
from phiq.logs.timing.clock import Clock
from phiq.logs.timing.recordings import is_steady

MOST_SENSORS = 2000
NO_STATE = ("unavailable", "unknown")  # Home Assistant's words
RARE = 0.05  # a share of the rows
_SENSOR = re.compile(
    r"(.* )?(entity|sensor|name|topic|metric|field|variable|channel|parameter|measurement|quantity|tag|key|signal"
    r"|probe|ch)( (id|name|type))?"
)
_SITE = re.compile(r"(device|node|mote|host|location|site|room|station|sensor|measurement|entity)( ?(id|name))?")


def _takes_turns(index: Ints) -> bool:
    """Whether a few values keep repeating in the same order, as the names of sensors that are read in turn do."""
    count = int(index.max()) + 1
    return 1 < count <= len(index) // 3 and np.mean(index[count:] == index[:-count]) > 0.8 > np.mean(
        index[1:] == index[:-1]
    )


def _value_column(sheet: Sheet, places: list[int], numeric: list[int], wanted: Collection[str]) -> int | None:
    """Return the only column of readings, or None if there are several or the user wants one as a channel."""
    names = {p: sheet.names[p] for p in numeric}
    values = [p for p, name in names.items() if not (_SENSOR.fullmatch(words(name)) or named_as_bookkeeping(name))]
    if any(find_column([names[p]], name) == 0 for p in values for name in wanted):
        return None
    if len(numeric) < len(places) and len(values) > 1:
        # A constant or a count never falls, and InfluxDB numbers its series in `table`.
        values = [p for p in values if names[p] != "table" and np.any(np.diff(sheet.numbers(p)) < 0)]
    return values[0] if len(values) == 1 else None


def _numeric_columns(sheet: Sheet, places: list[int]) -> list[int]:
    """Return the columns that are often numbers or, if most rows are states such as on and off, sometimes are."""
    samples = {place: sheet.sample(place) for place in places}
    numeric = [p for p, cells in samples.items() if 3 * sum(map(is_reading, cells)) > len(cells)]
    return numeric or [p for p in places if names_a_value(sheet.names[p]) and any(map(is_reading, samples[p]))]


def _sensor_and_value(sheet: Sheet, places: list[int], wanted: Collection[str]) -> tuple[int, int] | None:
    """Return the sensor column and the value column of a long layout, or None if the layout is not long."""
    named = [place for place in places if _SENSOR.fullmatch(words(sheet.names[place]))]
    if not named and all(place in sheet.numeric for place in places):
        return None
    numeric = _numeric_columns(sheet, places)
    if (value := _value_column(sheet, places, numeric, wanted)) is None:
        return None
    for place in named:
        worded = place not in numeric or names_a_value(sheet.names[value])
        if worded and 1 < sheet.frame[place].nunique() <= MOST_SENSORS:
            return place, value
    in_turn = (p for p in places if (p not in numeric or p in named) and _takes_turns(sheet.texts(p)[0]))
    return next(((place, value) for place in in_turn), None)


def _sensors(sheet: Sheet, place: int, others: list[int]) -> tuple[Ints, list[str]]:
    """Return each row's sensor, and the sensors' names. A name that several sites share gets the site's before it."""
    index, spellings = sheet.texts(place)
    for other in (p for p in others if p != place and _SITE.fullmatch(words(sheet.names[p]))):
        site, sites = sheet.texts(other)
        both, pairs = pd.factorize(index * len(sites) + site)
        if len(spellings) < len(pairs) <= MOST_SENSORS:
            index, spellings = both, [f"{sites[k % len(sites)]} {spellings[k // len(sites)]}" for k in pairs.tolist()]
    return index, spellings


def _share_times(times: Floats | None) -> bool:
    return times is not None and pd.Series(times).nunique() <= 0.75 * len(times)


def _row_numbers(sensor: Ints, times: Floats | None) -> Ints:
    """Assign ordered readings to wide rows: by their time if they share times, or else until a sensor comes again."""
    frame = pd.DataFrame({"sensor": sensor, "time": times})
    if _share_times(times):
        frame["turn"] = frame.groupby(["time", "sensor"], dropna=False).cumcount()
        return np.asarray(frame.groupby(["time", "turn"], dropna=False).ngroup(), np.int64)
    if times is None and np.mean(sensor[1:] == sensor[:-1]) > 0.5:  # all of one sensor's, then all of the next's
        return np.asarray(frame.groupby("sensor").cumcount(), np.int64)
    return _rounds(sensor)


def _rounds(sensor: Ints) -> Ints:
    """Number the round of each reading. A new round begins when a sensor comes again."""
    rows, seen = [0], set[int]()
    for each in sensor.tolist():
        rows.append(rows[-1] + (each in seen))
        seen = {each} if each in seen else seen | {each}
    return np.array(rows[1:])


def _rows_of(sensor: Ints, times: Floats | None, states: Bools) -> tuple[Ints, Ints]:
    """Return each reading's row in the wide table, and each row's first reading.

    `states` marks the sensors that give labels or words. Such a sensor makes no rows of its own if it is seldom
    written, and nor does a slow sensor beside steady ones. Their readings go to the next row, which may be one past the
    end.
    """
    counts = np.bincount(sensor)
    seldom = 2 * counts <= counts[~states].max(initial=0)
    apart = seldom & states
    if times is not None and (seldom & ~states).any():
        ticks = np.unique(fast := times[~seldom[sensor]])
        aligned = _share_times(fast) or np.isin(times[(seldom & ~states)[sensor]], ticks).all()
        if aligned and len(ticks) > 1 and is_steady(ticks, 1000 * float(np.median(np.diff(ticks)))):
            apart = seldom
    main = np.flatnonzero(~apart[sensor])
    own = _row_numbers(sensor[main], None if times is None else times[main])
    firsts = main[np.unique(own, return_index=True)[1]]
    order = np.arange(len(sensor)) if times is None else times
    row = np.searchsorted(order[firsts], order)
    row[main] = own
    return row, firsts


def _rows_joined(sheet: Sheet, places: list[int]) -> Sheet | None:
    """Join each round of rows into one, if sensors have their own columns but never share a row; else return None."""
    with_gaps = [p for p in places if np.isnan(sheet.numeric.get(p, np.nan)).any()]
    with_gaps = [p for p in with_gaps if any(map(is_reading, sheet.sample(p)[:5])) and np.isnan(sheet.numbers(p)).any()]
    filled = {p: here for p in with_gaps if (here := ~np.isnan(sheet.numbers(p))).mean() > RARE}
    if len(filled) < 2 or np.all(has := np.array([*filled.values()]), axis=0).any():
        return None
    kind = has.argmax(axis=0)
    if np.mean(kind[1:] != kind[:-1]) < RARE or has.any(axis=0).mean() < 0.9:
        return None
    row = _rounds(np.where(has.any(axis=0), kind, -1 - np.arange(len(kind))))
    firsts = sheet.rows(np.unique(row, return_index=True)[1])
    joined = firsts.with_columns({place: pd.Series(sheet.numbers(place)).groupby(row).first() for place in with_gaps})
    units = tuple(sheet.unit(p) if p in with_gaps else u for p, u in enumerate(sheet.units))
    note = f"{sheet.path}: its sensors report on separate rows, which were joined; a reading stands until its next"
    return replace(joined.noted(note), units=units, carried=frozenset(sheet.names[place] for place in filled))


def pivoted(sheet: Sheet, clock: Clock | None, wanted: Collection[str], labels: Collection[str]) -> Sheet | None:
    """Return the sheet with a column for each sensor, or None if its layout is not long. Times and labels are kept."""
    last = {len(sheet.names) - 1} if "last" in map(key, labels) else set()
    kept = sorted({*sheet.places(labels), *last, *(clock.places if clock else ())})
    others = [place for place in range(len(sheet.names)) if place not in kept]
    if not (found := _sensor_and_value(sheet, others, wanted)):
        return _rows_joined(sheet, others)
    order = np.argsort(clock.times, kind="stable") if clock else np.arange(len(sheet.lines))
    return _pivot(sheet.rows(order), clock.times[order] if clock else None, *found, kept, labels)


def _pivot(
    sheet: Sheet, times: Floats | None, name_at: int, value_at: int, kept: list[int], labels: Collection[str]
) -> Sheet:
    """Make a column for each sensor that column `name_at` names, followed by the `kept` columns."""
    others = [place for place in range(len(sheet.names)) if place not in kept]
    (index, spellings), (value, cells) = _sensors(sheet, name_at, others), sheet.texts(value_at)
    sensor, keys = pd.factorize(np.array([key(each) for each in spellings], dtype=object))
    sensors = [spellings[int(np.argmax(sensor == k))] for k in range(len(keys))]
    readings = np.bincount(sensor[index], np.array([is_reading(cell) for cell in cells])[value], len(sensors))
    states = readings == 0
    states[[place for name in labels if (place := find_column(sensors, name)) is not None]] = True
    row, first_rows = _rows_of(sensor[index], times, states)
    cells = ["" if key(cell) in NO_STATE else cell for cell in cells]
    wide = np.full((len(first_rows) + 1, len(sensors)), None, dtype=object)
    wide[row, sensor[index]] = np.array(cells, dtype=object)[value]
    wide, firsts = wide[:-1], sheet.rows(first_rows)
    columns = [pd.DataFrame(wide, dtype=object), firsts.frame[kept].reset_index(drop=True)]
    names = unique_names([*sensors, *(sheet.names[place] for place in kept)])
    units = [name_and_unit(name)[1] or sheet.units[value_at] for name in sensors] + [sheet.units[p] for p in kept]
    note = f"{sheet.path}: read as a column for each {sheet.names[name_at]}: {listing(sensors)}"
    if pd.isna(wide).any():
        note += "; a reading stands until its sensor's next"
    frame, carried = pd.concat(columns, axis=1, ignore_index=True), frozenset(names[: len(sensors)])
    return replace(
        firsts.noted(note), names=names, units=tuple(units), frame=frame, unnamed=frozenset(), carried=carried
    )
