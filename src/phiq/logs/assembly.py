"""Joins the chosen columns of several files, end to end, into one Log."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.labels import Labels
from phiq.core.model.setup import same_period
from phiq.core.row_numbers import end_to_end
from phiq.core.words import count, duration, listing
from phiq.logs.quantities import Quantity
from phiq.logs.sheet import find_column
from phiq.logs.timing.recordings import TIMED_ROWS, TimedSheet, is_steady

OTHER_PERIOD = 1.25  # a ratio beyond what a host's clock can put into a short recording


def _periods(timed: Sequence[TimedSheet]) -> tuple[float | None, dict[str, float], list[str]]:
    """Return the longest file's period, each file's period, and a note on files that may have another period."""
    known = [(each, own) for each in sorted(timed, key=lambda each: -len(each.starts)) if (own := each.period_ms)]
    if not known:
        return None, {}, []
    lead, periods, unsure = known[0][1], {}, []
    for each, own in known:
        periods[each.sheet.path] = lead
        if same_period(own, lead):
            continue
        steady = each.sheet.rate_hz or (each.clock and is_steady(each.clock.times, own))
        if len(each.starts) >= TIMED_ROWS and (steady or max(own / lead, lead / own) > OTHER_PERIOD):
            periods[each.sheet.path] = own
        else:
            unsure.append(f"{each.sheet.path} ({duration(own)})")
    note = f"taking the period as {duration(lead)}, which it is not in {listing(unsure, 3)}"
    return lead, periods, [note] if unsure else []


def _own_periods(timed: Sequence[TimedSheet], names: Iterable[str]) -> dict[str, float]:
    """Return the median period of each channel that is slower than the log in at least half of the files."""
    periods = {}
    for name in names if any(each.own_periods_ms for each in timed) else ():
        own = [each.own_periods_ms.get(each.sheet.names[find_column(each.sheet.names, name) or 0]) for each in timed]
        if 2 * len(slow := sorted(filter(None, own))) >= len(own):
            periods[name] = slow[len(slow) // 2]
    return periods


def _table(columns: Sequence[Floats], kept: Bools | slice, rows: int) -> Floats:
    if len(columns) == 1:
        return columns[0][kept][:, None]
    table = np.empty((rows, len(columns)), order="F")
    for k, column in enumerate(columns):
        table[:, k] = column[kept]
    return table


def _recordings(timed: Sequence[TimedSheet], subjects: Ints | None) -> tuple[Ints, tuple[str, ...]]:
    """Return each row's recording, and each recording's file. A change of subject begins a recording too."""
    ends = np.cumsum([0, *(len(each.starts) for each in timed)])
    starts = np.concatenate([np.flatnonzero(each.starts) + end for each, end in zip(timed, ends, strict=False)])
    if subjects is not None:
        starts = np.union1d(starts, np.flatnonzero(np.diff(subjects)) + 1)
    numbers = np.arange(len(starts), dtype=np.min_scalar_type(-len(starts) - 1))
    paths = tuple(timed[k - 1].sheet.path for k in np.searchsorted(ends, starts, "right").tolist())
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


def _times(timed: Sequence[TimedSheet], kept: Bools | slice) -> tuple[Floats | None, bool]:
    """Return the kept rows' times, or None if no file has a time column, and whether the times are dates."""
    if not any(each.clock and not each.sheet.rate_hz for each in timed):
        return None, False
    times = [each.clock.times if each.clock else np.full(len(each.starts), np.nan) for each in timed]
    return np.concatenate(times)[kept], all(each.dated for each in timed if each.clock)


def _notes_of(timed: Sequence[TimedSheet]) -> list[str]:
    """Return the files' notes, each one once."""
    return list(dict.fromkeys(note for each in timed for note in each.sheet.notes))


def assemble(
    timed: Sequence[TimedSheet],
    channels: Mapping[str, Quantity],
    labels: Labels,
    classes: Ints | None,
    notes: Sequence[str],
    missing: bool,
    subjects: Ints | None = None,
    target: Quantity | None = None,
) -> Log:
    """Join the files' channels and classes into one Log, leaving out rows that lack a reading unless `missing`."""
    sheets, readings = [each.sheet for each in timed], {name: each.readings for name, each in channels.items()}
    recordings, paths = _recordings(timed, subjects)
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
    period, file_periods, differing = _periods(timed)
    times, dated = _times(timed, kept)
    return Log(
        names=tuple(readings),
        units=tuple(each.unit for each in channels.values()),
        readings=_table(list(readings.values()), kept, len(known)),
        labels=labels,
        classes=known,
        recordings=recordings[kept],
        lines=lines if keep is None else lines[keep],
        paths=paths,
        notes=(*_notes_of(timed), *notes, *differing, *dropped),
        times=times,
        dated=dated,
        period_ms=period,
        own_periods_ms=_own_periods(timed, channels),
        file_periods_ms=file_periods,
        stated_rates_hz={sheet.path: sheet.rate_hz for sheet in sheets if sheet.rate_hz},
        converted_from={name: each.converted_from for name, each in channels.items() if each.converted_from},
        streams=tuple(dict.fromkeys(name for each in timed for name, _ in each.streams)),
        subjects=None if subjects is None else subjects[kept],
        numbers=target.readings[kept] if target else None,
        target_unit=target.unit if target else "",
    )
