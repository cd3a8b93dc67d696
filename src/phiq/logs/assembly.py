"""Joins the chosen columns of several files, end to end, into one Log."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.setup import same_period
from phiq.core.row_numbers import end_to_end
from phiq.core.words import count, duration, listing
from phiq.logs.quantities import Quantity
from phiq.logs.sheet import Sheet
from phiq.logs.timing.recordings import TIMED_ROWS, is_steady
from phiq.logs.truth import Truth

OTHER_PERIOD = 1.25  # a ratio beyond what a host's clock can put into a short recording


def _periods(sheets: Sequence[Sheet]) -> tuple[float | None, dict[str, float], list[str]]:
    """Return the longest file's period, each file's period, and a note on files that may have another period."""
    known = [(sheet, own) for sheet in sorted(sheets, key=len, reverse=True) if (own := sheet.period_ms)]
    if not known:
        return None, {}, []
    lead, periods, unsure = known[0][1], {}, []
    for sheet, own in known:
        periods[sheet.path] = lead
        if same_period(own, lead):
            continue
        steady = sheet.rate_hz or is_steady(sheet.times, own)
        if len(sheet) >= TIMED_ROWS and (steady or max(own / lead, lead / own) > OTHER_PERIOD):
            periods[sheet.path] = own
        else:
            unsure.append(f"{sheet.path} ({duration(own)})")
    note = f"taking the period as {duration(lead)}, which it is not in {listing(unsure, 3)}"
    return lead, periods, [note] if unsure else []


def _table(columns: Sequence[Floats], kept: Bools | slice, rows: int) -> Floats:
    if len(columns) == 1:
        return columns[0][kept][:, None]
    table = np.empty((rows, len(columns)), order="F")
    for k, column in enumerate(columns):
        table[:, k] = column[kept]
    return table


def _recordings(sheets: Sequence[Sheet], subjects: Ints | None) -> tuple[Ints, tuple[str, ...]]:
    """Return each row's recording, and each recording's file. A change of subject begins a recording too."""
    ends = np.cumsum([0, *map(len, sheets)])
    starts = np.concatenate([np.flatnonzero(each.starts) + end for each, end in zip(sheets, ends, strict=False)])
    if subjects is not None:
        starts = np.union1d(starts, np.flatnonzero(np.diff(subjects)) + 1)
    numbers = np.arange(len(starts), dtype=np.min_scalar_type(-len(starts) - 1))
    paths = tuple(sheets[k - 1].path for k in np.searchsorted(ends, starts, "right").tolist())
    return np.repeat(numbers, np.diff(starts, append=ends[-1])), paths


def _complete_rows(
    readings: Mapping[str, Floats], classes: Ints | None, missing: bool, place: Callable[[int], str]
) -> tuple[Bools | None, list[str]]:
    """Return a mask of the rows to keep, or None for all, and a note on each channel that lacks readings."""
    keep, notes = None, []
    for name, column in readings.items():
        if not np.isnan(column.min()):
            continue
        empty, keep = np.isnan(column), np.ones(len(column), dtype=bool) if keep is None else keep
        rows = np.flatnonzero(empty & keep & (classes is None or classes != NO_CLASS))
        if len(rows) and missing:
            notes.append(f"{name} has no reading in {count(len(rows), 'row')}")
        elif len(rows):
            notes.append(f"left out {count(len(rows), 'row')} with no number for {name}, from {place(rows[0])}")
        keep &= ~empty | missing
    return keep, notes


def assemble(
    sheets: Sequence[Sheet],
    channels: Mapping[str, Quantity],
    truth: Truth,
    notes: Sequence[str],
    missing: bool,
    subjects: Ints | None = None,
) -> Log:
    """Join the files' channels and truth into one Log, leaving out rows that lack a reading unless `missing`."""
    readings, classes = {name: each.readings for name, each in channels.items()}, truth.classes
    recordings, paths = _recordings(sheets, subjects)
    lines = end_to_end([sheet.lines for sheet in sheets])
    keep, dropped = _complete_rows(
        readings, classes, missing, lambda row: f"{paths[recordings[row]]}, line {lines[row]}"
    )
    kept = slice(None) if keep is None else keep  # a slice copies nothing
    known: Ints = np.full(len(lines), NO_CLASS, np.int8) if classes is None else classes
    known = known[kept]
    if not len(known) or (classes is not None and known.max() == NO_CLASS):
        why = [*notes, *dropped][-1]
        raise InputError(f"{sheets[0].path}: no row can be used ({why}); check that this is the right log")
    period, file_periods, differing = _periods(sheets)
    has_times = any(sheet.clock for sheet in sheets)
    return Log(
        names=tuple(readings),
        units=tuple(each.unit for each in channels.values()),
        readings=_table(list(readings.values()), kept, len(known)),
        labels=truth.labels,
        classes=known,
        recordings=recordings[kept],
        lines=lines if keep is None else lines[keep],
        paths=paths,
        notes=(*dict.fromkeys(note for sheet in sheets for note in sheet.notes), *notes, *differing, *dropped),
        times=np.concatenate([sheet.times for sheet in sheets])[kept] if has_times else None,
        dated=has_times and all(sheet.dated for sheet in sheets if sheet.is_timed),
        period_ms=period,
        own_periods_ms={name: each.period_ms for name, each in channels.items() if each.period_ms},
        file_periods_ms=file_periods,
        stated_rates_hz={sheet.path: sheet.rate_hz for sheet in sheets if sheet.rate_hz},
        converted_from={name: each.converted_from for name, each in channels.items() if each.converted_from},
        streams=tuple(dict.fromkeys(name for each in sheets for name, _ in each.streams)),
        subjects=None if subjects is None else subjects[kept],
        numbers=truth.values.readings[kept] if truth.values else None,
        target_unit=truth.values.unit if truth.values else "",
    )
