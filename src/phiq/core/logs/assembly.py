"""The chosen columns of some files, end to end, as one Log."""

from collections.abc import Mapping, Sequence

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.logs.cells import listing
from phiq.core.logs.log import NO_CLASS, Log
from phiq.core.logs.sheet import find_column
from phiq.core.logs.timed import TimedSheet
from phiq.core.model.labels import Labels
from phiq.core.model.setup import SAME_PERIOD as SAME_PERIOD
from phiq.core.words import count, duration

OTHER_PERIOD = 1.25  # a ratio beyond what a host's clock can put into a short recording
TIMED_ROWS = 16


def _period(timed: Sequence[TimedSheet]) -> tuple[float | None, list[str], str | None]:
    """That of the longest log, a note if others differ, and a file that clearly has another."""
    periods = {
        each.sheet.path: period
        for each in sorted(timed, key=lambda each: -len(each.starts))
        if (period := each.period_ms)
    }
    lead = next(iter(periods.values()), None)
    others = [
        f"{path} ({duration(own)})" for path, own in periods.items() if lead and abs(own / lead - 1) > SAME_PERIOD
    ]
    long = {each.sheet.path for each in timed if len(each.starts) >= TIMED_ROWS}
    strays = (
        f"{path} has one every {duration(own)}"
        for path, own in periods.items()
        if lead and path in long and max(own / lead, lead / own) > OTHER_PERIOD
    )
    note = f"taking the period as {duration(lead or 0)}, which it is not in {listing(others, 3)}"
    return lead, [note] if others else [], next(strays, None)


def assemble(
    timed: Sequence[TimedSheet],
    readings: Mapping[str, Floats],
    labels: Labels,
    classes: Ints | None,
    notes: Sequence[str],
    missing: bool,
    subjects: Ints | None = None,
) -> Log:
    """It drops the rows that lack a reading, unless `missing` allows that."""
    sheets, first = [each.sheet for each in timed], timed[0].sheet
    starts = np.concatenate([each.starts for each in timed])
    if subjects is not None:
        starts[1:] |= subjects[1:] != subjects[:-1]
    recordings, ends = np.cumsum(starts) - 1, np.cumsum([len(sheet.lines) for sheet in sheets])
    paths = tuple(sheets[k].path for k in np.searchsorted(ends, np.flatnonzero(starts), "right").tolist())
    lines = np.concatenate([sheet.lines for sheet in sheets])
    keep, dropped = np.ones(len(lines), dtype=bool), []
    counted = keep.copy() if classes is None else classes != NO_CLASS
    for name, column in readings.items():
        if len(rows := np.flatnonzero((empty := np.isnan(column)) & keep & counted)) and missing:
            dropped.append(f"{name} has no reading in {count(len(rows), 'row')}")
        elif len(rows):
            place = f"{paths[recordings[rows[0]]]}, line {lines[rows[0]]}"
            dropped.append(f"left out {count(len(rows), 'row')} with no number for {name}, from {place}")
        keep &= ~empty | missing
    if not (keep & counted).any():
        raise InputError(
            f"{first.path}: no row can be used ({[*notes, *dropped][-1]}); check that this is the right log"
        )
    table = np.empty((int(keep.sum()), len(readings)), order="F")
    for k, column in enumerate(readings.values()):
        table[:, k] = column[keep]
    clocks, (period, differing, stray) = [each.clock for each in timed if each.clock], _period(timed)
    times = (each.clock.times if each.clock else np.full(len(each.starts), np.nan) for each in timed)
    stamped = any(each.clock and not each.sheet.rate_hz for each in timed)
    return Log(
        names=tuple(readings),
        units=tuple(first.unit(find_column(first.names, name) or 0) for name in readings),
        readings=table,
        labels=labels,
        classes=np.full(len(table), NO_CLASS) if classes is None else classes[keep],
        recordings=recordings[keep],
        lines=lines[keep],
        paths=paths,
        notes=(*dict.fromkeys(note for sheet in sheets for note in sheet.notes), *notes, *differing, *dropped),
        times=np.concatenate([*times])[keep] if stamped else None,
        dated=bool(clocks) and all(clock.dated for clock in clocks),
        period_ms=period,
        other_period=stray,
        subjects=None if subjects is None else subjects[keep],
    )
