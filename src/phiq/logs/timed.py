"""Reads each recording's rows in time order, with a column for each sensor."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from phiq.core.files import StrPath
from phiq.core.words import key
from phiq.logs.files.phone_exports import without_descriptions
from phiq.logs.files.sources import log_files
from phiq.logs.formats.known import read_sheets
from phiq.logs.reshaping.holding import hold_slow_sensors
from phiq.logs.reshaping.long import pivot
from phiq.logs.reshaping.streams import with_streams_joined
from phiq.logs.reshaping.unit_columns import apply_units
from phiq.logs.sheet import Sheet
from phiq.logs.spans.finding import without_span_files
from phiq.logs.timing.clock import find_clock
from phiq.logs.timing.recordings import in_time_order, period_ms, recording_starts

MOST_TOTALS = 6  # rows such as Mean and Max, at the foot of a spreadsheet


def read_timed(
    paths: Sequence[StrPath],
    channels: Collection[str],
    others: Collection[str],
    labels: Collection[str],
    window: int | None = None,
) -> list[Sheet]:
    """Read the logs into sheets in time order, with long layouts pivoted, slow sensors held and streams joined.

    The logs should have the columns `channels` and `others`. No channel or label is taken for the time.
    """
    notes: list[str] = []
    files = without_descriptions(without_span_files(log_files(paths, notes), labels), notes)
    sheets, not_times = read_sheets(files, [*channels, *others], labels, window), [*channels, *labels]
    for sheet in sheets:
        apply_units(sheet, not_times)
        _set_clock(sheet, not_times)
    sensors = _rising_by_chance(sheets)
    not_times += sensors
    for sheet in sheets:
        if sensors and sheet.clock:
            _set_clock(sheet, not_times)
        if not sheet.rate_hz and pivot(sheet, channels, labels):
            _set_clock(sheet, not_times)
        _put_in_order(sheet)
        sheet.starts = recording_starts(sheet)
        if sheet.in_seconds:
            sheet.period_ms = 1000 / sheet.rate_hz if sheet.rate_hz else period_ms(sheet.times, np.cumsum(sheet.starts))
    hold_slow_sensors(sheets, labels)
    sheets = with_streams_joined(sheets, labels, channels)
    sheets[0].notes[:0] = notes
    return sheets


def _set_clock(sheet: Sheet, not_times: Collection[str]) -> None:
    clock = None if sheet.rate_hz else find_clock(sheet, sheet.named(not_times))
    sheet.clock = clock if clock and 2 * np.isfinite(clock.times).sum() > len(sheet) else None


def _rising_by_chance(sheets: Sequence[Sheet]) -> list[str]:
    """Return the columns that pass for a time in under half their rows, as a temperature T may in one short file."""
    rows, timed = Counter[str](), Counter[str]()
    for sheet in sheets:
        rows.update({key(name): len(sheet) for name in sheet.names})
        timed.update({key(column.name): len(sheet) for column in sheet.time_columns})
    return [name for name in timed if 2 * timed[name] < rows[name]]


def _put_in_order(sheet: Sheet) -> None:
    """Drop a spreadsheet's rows of totals, and sort the rest by time."""
    if not sheet.clock:
        return
    if 0 < (totals := int(np.argmax(np.isfinite(sheet.times[::-1])))) <= MOST_TOTALS:
        line = sheet.lines[-totals]
        sheet.notes.append(f"{sheet.path}: left out the rows from line {line} on, which have no time, as totals")
        sheet.keep(np.arange(len(sheet) - totals))
    sheet.notes += sheet.clock.notes
    order, fault = in_time_order(sheet.times)
    if fault:
        sheet.notes.append(f"{sheet.path}: its rows are {fault}, and were put in the order of their time")
        sheet.keep(order)
