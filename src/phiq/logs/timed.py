"""Reads each recording's rows in time order, with a column for each sensor."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.files import StrPath
from phiq.core.words import key
from phiq.logs.files.phone_exports import without_descriptions
from phiq.logs.files.sources import log_files
from phiq.logs.readers import read_sheets
from phiq.logs.reshaping.holding import with_slow_sensors_held
from phiq.logs.reshaping.long import pivoted
from phiq.logs.reshaping.streams import with_streams_joined
from phiq.logs.reshaping.unit_columns import with_units_applied
from phiq.logs.sheet import Sheet, find_column
from phiq.logs.spans.finding import without_span_files
from phiq.logs.timing.clock import Clock, SteadyClock, find_clock
from phiq.logs.timing.recordings import TimedSheet as TimedSheet
from phiq.logs.timing.recordings import in_time_order, recording_starts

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
    spared = [*channels, *labels]
    sheets = [with_units_applied(sheet, spared) for sheet in read_sheets(files, [*channels, *others], labels, window)]
    if notes:
        sheets[0] = replace(sheets[0], notes=(*notes, *sheets[0].notes))
    clocks = [_clock(sheet, spared) for sheet in sheets]
    if sensors := _rising_by_chance(sheets, clocks):
        spared += sensors
        clocks = [clock and _clock(sheet, spared) for sheet, clock in zip(sheets, clocks, strict=True)]
    timed = []
    for sheet, clock in zip(sheets, clocks, strict=True):
        if sheet.rate_hz:
            starts = recording_starts(sheet, None)
            timed.append(TimedSheet(sheet, SteadyClock(len(starts), sheet.rate_hz), starts))
            continue
        wide = pivoted(sheet, clock, channels, labels)
        timed.append(_in_order(wide, _clock(wide, spared)) if wide else _in_order(sheet, clock))
    return with_streams_joined(with_slow_sensors_held(timed, labels), labels, channels)


def _clock(sheet: Sheet, spared: Collection[str]) -> Clock | None:
    if sheet.rate_hz:
        return None
    clock = find_clock(sheet, [place for name in spared if (place := find_column(sheet.names, name)) is not None])
    return clock if clock and 2 * np.isfinite(clock.times).sum() > len(clock.times) else None


def _rising_by_chance(sheets: Sequence[Sheet], clocks: Sequence[Clock | None]) -> list[str]:
    """Return the columns that pass for a time in under half their rows, as a temperature T may in one short file."""
    rows, timed = Counter[str](), Counter[str]()
    for sheet, clock in zip(sheets, clocks, strict=True):
        rows.update(dict.fromkeys(map(key, sheet.names), len(sheet.lines)))
        timed.update({key(sheet.names[place]): len(sheet.lines) for place in (clock.places if clock else ())})
    return [name for name in timed if 2 * timed[name] < rows[name]]


def _in_order(sheet: Sheet, clock: Clock | None) -> TimedSheet:
    path = sheet.path
    if clock and 0 < (totals := int(np.argmax(np.isfinite(clock.times[::-1])))) <= MOST_TOTALS:
        notes = [f"{path}: left out the rows from line {sheet.lines[-totals]} on, which have no time, as totals"]
        sheet = replace(sheet.rows(np.arange(len(sheet.lines) - totals)), notes=(*sheet.notes, *notes))
        clock = replace(clock, times=clock.times[:-totals])
    if clock:
        order, fault = in_time_order(clock.times)
        if fault:
            sheet, clock = sheet.rows(order), replace(clock, times=clock.times[order])
        notes = [f"{path}: its rows are {fault}, and were put in the order of their time"] * bool(fault)
        sheet = replace(sheet, notes=(*sheet.notes, *clock.notes, *notes))
    return TimedSheet(sheet, clock, recording_starts(sheet, clock.times if clock else None))
