"""Long layouts, with a row for each sensor's reading, made into a column for each sensor."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from phiq.core.arrays import Floats, Ints
from phiq.core.logs.cells import is_reading, key, listing, name_and_unit
from phiq.core.logs.columns import named_as_bookkeeping, words
from phiq.core.logs.sheet import Sheet, find_column, unique_names
from phiq.core.logs.times import Clock

MOST_SENSORS = 2000
_SENSOR = re.compile(
    r"(.* )?(entity|sensor|name|topic|metric|field|variable|channel|parameter|measurement|quantity|tag|key|signal"
    r"|probe)( (id|name|type))?"
)
_VALUE = re.compile(r"(.* )?(value|val|state|reading|data|payload|result)")


def _takes_turns(index: Ints) -> bool:
    """Whether the same few come round in the same order."""
    count = int(index.max()) + 1
    return 1 < count <= len(index) // 3 and np.mean(index[count:] == index[:-count]) > 0.8 > np.mean(
        index[1:] == index[:-1]
    )


def _sensor_and_value(sheet: Sheet, places: list[int], wanted: Collection[str]) -> tuple[int, int] | None:
    """The columns, if there is just one of readings, and the user does not ask for that one as a channel."""
    samples = {place: sheet.sample(place) for place in places}
    named = [place for place in places if _SENSOR.fullmatch(words(sheet.names[place]))]
    numeric = [p for p, cells in samples.items() if 3 * sum(map(is_reading, cells)) > len(cells)]
    values = [p for p in numeric if p not in named and not named_as_bookkeeping(sheet.names[p])]
    if len(values) != 1 or any(find_column([sheet.names[values[0]]], name) == 0 for name in wanted):
        return None
    for place in named:
        worded = place not in numeric or _VALUE.fullmatch(words(sheet.names[values[0]]))
        if worded and 1 < sheet.frame[place].nunique() <= MOST_SENSORS:
            return place, values[0]
    in_turn = (place for place in places if place not in numeric and _takes_turns(sheet.texts(place)[0]))
    return next(((place, values[0]) for place in in_turn), None)


def _row_numbers(sensor: Ints, times: Floats | None) -> Ints:
    """For readings in order. They share a row if they share a time; or else, until a sensor comes again."""
    frame = pd.DataFrame({"sensor": sensor, "time": times})
    if times is not None and frame["time"].nunique() <= 0.75 * len(sensor):
        frame["turn"] = frame.groupby(["time", "sensor"], dropna=False).cumcount()
        return np.asarray(frame.groupby(["time", "turn"], dropna=False).ngroup(), np.int64)
    if times is None and np.mean(sensor[1:] == sensor[:-1]) > 0.5:  # all of one sensor's, then all of the next's
        return np.asarray(frame.groupby("sensor").cumcount(), np.int64)
    rows, seen = [0], set[int]()
    for each in sensor.tolist():
        rows.append(rows[-1] + (each in seen))
        seen = {each} if each in seen else seen | {each}
    return np.array(rows[1:])


def pivoted(sheet: Sheet, clock: Clock | None, wanted: Collection[str], labels: Collection[str]) -> Sheet | None:
    """None unless it is a long layout. The time's columns and the label's are kept."""
    last = {len(sheet.names) - 1} if "last" in map(key, labels) else set()
    kept = sorted(
        {p for name in labels if (p := find_column(sheet.names, name)) is not None}
        | last
        | {*(clock.places if clock else ())}
    )
    if not (found := _sensor_and_value(sheet, [p for p in range(len(sheet.names)) if p not in kept], wanted)):
        return None
    order = np.argsort(clock.times, kind="stable") if clock else np.arange(len(sheet.lines))
    sheet = sheet.rows(order)
    (index, spellings), (value, cells) = sheet.texts(found[0]), sheet.texts(found[1])
    sensor, names = pd.factorize(np.array([key(each) for each in spellings], dtype=object))
    sensors = [spellings[int(np.argmax(sensor == k))] for k in range(len(names))]
    row = _row_numbers(sensor[index], clock.times[order] if clock else None)
    wide = np.full((row.max() + 1, len(sensors)), None, dtype=object)
    wide[row, sensor[index]] = np.array(cells, dtype=object)[value]
    firsts = sheet.rows(np.unique(row, return_index=True)[1])
    # Such a log often has a row only when a reading changes.
    frame = pd.concat(
        [pd.DataFrame(wide).ffill(), firsts.frame[kept].reset_index(drop=True)], axis=1, ignore_index=True
    )
    note = f"{sheet.path}: read as a column for each {sheet.names[found[0]]}: {listing(sensors)}"
    held = "; a reading stands until its sensor's next" * bool(pd.isna(wide).any())
    return Sheet(
        sheet.path,
        unique_names([*sensors, *(sheet.names[place] for place in kept)]),
        (*(name_and_unit(name)[1] for name in sensors), *(sheet.units[place] for place in kept)),
        frame,
        firsts.lines,
        sheet.blank_lines,
        firsts.stamps,
        sheet.mark,
        notes=(*sheet.notes, note + held),
    )
