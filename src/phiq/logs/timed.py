"""Reads each recording's rows in time order, with a column for each sensor."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.files import StrPath
from phiq.core.words import key
from phiq.logs.files.phone_exports import without_descriptions
from phiq.logs.files.sources import log_files
from phiq.logs.formats.known import read_sheets
from phiq.logs.reshaping.holding import with_slow_sensors_held
from phiq.logs.reshaping.long import pivoted
from phiq.logs.reshaping.streams import with_streams_joined
from phiq.logs.reshaping.unit_columns import with_units_applied
from phiq.logs.sheet import Sheet
from phiq.logs.spans.finding import without_span_files
from phiq.logs.timing.clock import Clock, SteadyClock, find_clock
from phiq.logs.timing.recordings import TimedSheet, in_time_order, recording_starts

MOST_TOTALS = 6  # rows such as Mean and Max, at the foot of a spreadsheet


def read_timed(
    paths: Sequence[StrPath],
    channels: Collection[str],
    others: Collection[str],
    labels: Collection[str],
    window: int | None = None,
) -> list[TimedSheet]:
    """Read the logs into sheets in time order, with long layouts pivoted, slow sensors held and streams joined.

    The logs should have the columns `channels` and `others`. No channel or label is taken for the time.
    """
    files, notes = without_descriptions(without_span_files(log_files(paths), labels))
    not_times = [*channels, *labels]
    sheets = [
        with_units_applied(sheet, not_times) for sheet in read_sheets(files, [*channels, *others], labels, window)
    ]
    if notes:
        sheets[0] = replace(sheets[0], notes=(*notes, *sheets[0].notes))
    clocks = [_clock(sheet, not_times) for sheet in sheets]
    if sensors := _rising_by_chance(sheets, clocks):
        not_times += sensors
        clocks = [clock and _clock(sheet, not_times) for sheet, clock in zip(sheets, clocks, strict=True)]
    timed = []
    for sheet, clock in zip(sheets, clocks, strict=True):
        if sheet.rate_hz:
            starts = recording_starts(sheet, None)
            timed.append(TimedSheet(sheet, SteadyClock(len(starts), sheet.rate_hz), starts))
            continue
        wide = pivoted(sheet, clock, channels, labels)
        timed.append(_in_order(wide, _clock(wide, not_times)) if wide else _in_order(sheet, clock))
    return with_streams_joined(with_slow_sensors_held(timed, labels), labels, channels)


def _clock(sheet: Sheet, not_times: Collection[str]) -> Clock | None:
    if sheet.rate_hz:
        return None
    clock = find_clock(sheet, sheet.places(not_times))
    return clock if clock and 2 * np.isfinite(clock.times).sum() > len(clock.times) else None


def _rising_by_chance(sheets: Sequence[Sheet], clocks: Sequence[Clock | None]) -> list[str]:
    """Return the columns that pass for a time in under half their rows, as a temperature T may in one short file."""
    rows, timed = Counter[str](), Counter[str]()
    for sheet, clock in zip(sheets, clocks, strict=True):
        rows.update(dict.fromkeys(map(key, sheet.names), len(sheet.lines)))
        timed.update({key(sheet.names[place]): len(sheet.lines) for place in (clock.places if clock else ())})
    return [name for name in timed if 2 * timed[name] < rows[name]]


def _in_order(sheet: Sheet, clock: Clock | None) -> TimedSheet:
    """Drop a spreadsheet's rows of totals, sort the rest by time, and mark where recordings begin."""
    if not clock:
        return TimedSheet(sheet, None, recording_starts(sheet, None))
    if 0 < (totals := int(np.argmax(np.isfinite(clock.times[::-1])))) <= MOST_TOTALS:
        note = f"{sheet.path}: left out the rows from line {sheet.lines[-totals]} on, which have no time, as totals"
        sheet = sheet.rows(np.arange(len(sheet.lines) - totals)).noted(note)
        clock = replace(clock, times=clock.times[:-totals])
    sheet, (order, fault) = sheet.noted(*clock.notes), in_time_order(clock.times)
    if fault:
        sheet = sheet.rows(order).noted(f"{sheet.path}: its rows are {fault}, and were put in the order of their time")
        clock = replace(clock, times=clock.times[order])
    return TimedSheet(sheet, clock, recording_starts(sheet, clock.times))
