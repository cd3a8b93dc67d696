"""Pivots long layouts, which have a row for each sensor's reading, into a column for each sensor."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.words import key, listing
from phiq.logs.cells import is_reading, name_and_unit
from phiq.logs.columns import named_as_bookkeeping, names_a_value, words
from phiq.logs.sheet import Column, Sheet, find_column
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


def _value_column(columns: list[Column], numeric: list[Column], wanted: Collection[str]) -> Column | None:
    """Return the only column of readings, or None if there are several or the user wants one as a channel."""
    values = [each for each in numeric if not (_SENSOR.fullmatch(words(each.name)) or named_as_bookkeeping(each.name))]
    if any(find_column([each.name], name) == 0 for each in values for name in wanted):
        return None
    if len(numeric) < len(columns) and len(values) > 1:
        # A constant or a count never falls, and InfluxDB numbers its series in `table`.
        values = [each for each in values if each.name != "table" and np.any(np.diff(each.numbers) < 0)]
    return values[0] if len(values) == 1 else None


def _numeric_columns(columns: list[Column]) -> list[Column]:
    """Return the columns that are often numbers or, if most rows are states such as on and off, sometimes are."""
    readings = {column: [*map(is_reading, column.sample())] for column in columns}
    numeric = [column for column, cells in readings.items() if 3 * sum(cells) > len(cells)]
    return numeric or [column for column in columns if names_a_value(column.name) and any(readings[column])]


def _sensor_and_value(columns: list[Column], wanted: Collection[str]) -> tuple[Column, Column] | None:
    """Return the sensor column and the value column of a long layout, or None if the layout is not long."""
    named = [column for column in columns if _SENSOR.fullmatch(words(column.name))]
    if not named and all(column.is_numeric for column in columns):
        return None
    numeric = _numeric_columns(columns)
    if not (value := _value_column(columns, numeric, wanted)):
        return None
    for column in named:
        if (column not in numeric or names_a_value(value.name)) and 1 < column.cells.nunique() <= MOST_SENSORS:
            return column, value
    worded = (column for column in columns if column not in numeric or column in named)
    return next(((column, value) for column in worded if _takes_turns(column.texts()[0])), None)


def _sensors(column: Column, others: list[Column]) -> tuple[Ints, list[str]]:
    """Return each row's sensor, and the sensors' names. A name that several sites share gets the site's before it."""
    index, spellings = column.texts()
    for site, sites in (each.texts() for each in others if each is not column and _SITE.fullmatch(words(each.name))):
        both, pairs = pd.factorize(index * len(sites) + site)
        if len(spellings) < len(pairs) <= MOST_SENSORS:
            index, spellings = both, [f"{sites[k % len(sites)]} {spellings[k // len(sites)]}" for k in pairs.tolist()]
    sensor, keys = pd.factorize(np.array([key(each) for each in spellings], dtype=object))
    return sensor[index], [spellings[int(np.argmax(sensor == k))] for k in range(len(keys))]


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


def _join_rows(sheet: Sheet, columns: list[Column]) -> bool:
    """Join each round of rows into one, if sensors have their own columns but never share a row. Return whether so."""
    suspects = (each for each in columns if not each.is_numeric or np.isnan(each.cells.to_numpy()).any())
    gapped = [each for each in suspects if any(map(is_reading, each.sample()[:5])) and np.isnan(each.numbers).any()]
    filled = {each: here for each in gapped if (here := ~np.isnan(each.numbers)).mean() > RARE}
    if len(filled) < 2 or np.all(has := np.array([*filled.values()]), axis=0).any():
        return False
    kind = has.argmax(axis=0)
    if np.mean(kind[1:] != kind[:-1]) < RARE or has.any(axis=0).mean() < 0.9:
        return False
    row = _rounds(np.where(has.any(axis=0), kind, -1 - np.arange(len(kind))))
    joined = [(each, pd.Series(each.numbers).groupby(row).first(), each.unit) for each in gapped]
    sheet.keep(np.unique(row, return_index=True)[1])
    for column, cells, unit in joined:
        column.fill(cells)
        column.stated_unit, column.carried = unit, column in filled
    sheet.notes.append(
        f"{sheet.path}: its sensors report on separate rows, which were joined; a reading stands until its next"
    )
    return True


def pivot(sheet: Sheet, wanted: Collection[str], labels: Collection[str]) -> bool:
    """Give the sheet a column for each sensor, if its layout is long, and return whether so. Times and labels stay."""
    fixed = {*sheet.named(labels), *sheet.time_columns, *(sheet.columns[-1:] if "last" in map(key, labels) else ())}
    others = [column for column in sheet.columns if column not in fixed]
    if not (found := _sensor_and_value(others, wanted)):
        return _join_rows(sheet, others)
    if sheet.clock:
        sheet.keep(np.argsort(sheet.times, kind="stable"))
    names, values = found
    (sensor, sensors), (value, cells) = _sensors(names, others), values.texts()
    states = np.bincount(sensor, np.array([is_reading(cell) for cell in cells])[value], len(sensors)) == 0
    states[[place for name in labels if (place := find_column(sensors, name)) is not None]] = True
    row, first_rows = _rows_of(sensor, sheet.times if sheet.clock else None, states)
    wide = np.full((len(sensors), len(first_rows) + 1), None, dtype=object)
    wide[sensor, row] = np.array(["" if key(cell) in NO_STATE else cell for cell in cells], dtype=object)[value]
    sheet.keep(first_rows)
    kept = [column for column in sheet.columns if column in fixed]
    sheet.with_columns(
        [*sensors, *(each.name for each in kept)],
        [*(pd.Series(own[:-1], dtype=object) for own in wide), *(each.cells for each in kept)],
        [*(name_and_unit(name)[1] or values.stated_unit for name in sensors), *(each.stated_unit for each in kept)],
    )
    for column in sheet.columns[: len(sensors)]:
        column.carried = True
    stands = "; a reading stands until its sensor's next" if pd.isna(wide[:, :-1]).any() else ""
    sheet.notes.append(f"{sheet.path}: read as a column for each {names.name}: {listing(sensors)}{stands}")
    return True
