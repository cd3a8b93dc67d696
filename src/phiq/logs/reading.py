"""Reads log files into a Log, whose notes count and name whatever was left out."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from phiq.core.arrays import BLOCK, Floats, Ints, blocks
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.design import MAX_CHANNELS, Design
from phiq.core.words import key, listing
from phiq.logs.assembly import assemble
from phiq.logs.cells import is_empty
from phiq.logs.columns import named_as_bookkeeping, runs_like_a_counter
from phiq.logs.duplicates import duplicates_note
from phiq.logs.edge_impulse import testing_note
from phiq.logs.files.sources import skipped_note
from phiq.logs.labels.classes import USUAL_COLUMNS, choose_labels
from phiq.logs.labels.normal import ANOMALY, normal_labels
from phiq.logs.labels.rows import (
    design_labels,
    has_labels,
    row_classes,
    row_labels,
    row_subjects,
    rows_by_spelling,
    subject_column,
    unlabelled_note,
)
from phiq.logs.log_setup import width_of
from phiq.logs.quantities import quantity, with_names
from phiq.logs.rates.resampling import at_one_rate
from phiq.logs.rates.sampling import sampled_every
from phiq.logs.sheet import Sheet, column_for, find_column
from phiq.logs.timed import read_timed

_COUNTER = "a time, counter or ID; --channels can ask for it"
_CONSTANT = "constant"
_TIME = "the log's time"


def read_training(
    paths: Sequence[StrPath],
    *,
    label: str | None,
    positive: Sequence[str] = (),
    negative: Sequence[str] = (),
    channels: Sequence[str] = (),
    ignore: Sequence[str] = (),
    subject: str | None = None,
    anomaly: bool = False,
    idle: bool = False,
    rate: float | None = None,
    missing: bool = False,
    missing_values: Callable[[str], Collection[float]] = lambda _: (),
    window: int | None = None,
    units: Callable[[str], str | None] = lambda _: None,
) -> Log:
    """Read logs to design from: every column that can be a channel, or just `channels`, and each row's class.

    If `missing`, an empty cell is kept as NaN. `missing_values` gives the numbers that mean "no reading" in a column.
    `units` gives the unit that a column is wanted in, if any. For an `anomaly` design only the normal rows get a class,
    and with no label every row is normal. `rate` places spans of time in a log that has no time. With `idle`, class 0
    is rest, and need have no rows. A file with a window on each line needs the `window`'s length.
    """
    timed = read_timed(
        paths, channels, ignore, [*([label] if label else USUAL_COLUMNS), *filter(None, [subject])], window
    )
    timed = with_names(timed, timed[0].sheet.names)
    sheets = [each.sheet for each in timed]
    first = sheets[0]
    optional = anomaly and not (positive or negative)
    column, values, found = row_labels(timed, label, (negative, positive), rate, optional)
    choose = normal_labels if anomaly else partial(choose_labels, idle=idle)
    labels, notes = choose(listing(paths, 3), column, rows_by_spelling(values), positive, negative)
    classes, notes = row_classes(values, labels), [*found, *notes]
    if anomaly:
        labels, classes = labels.replace(positive=(ANOMALY,)), np.where(classes == 0, classes, NO_CLASS)
        if classes.max() == NO_CLASS:
            seen = listing(list(rows_by_spelling(values)))
            raise InputError(f"{first.path}: no row is normal; choose --negative among {seen}")
    spared = {column, *_named(first, ignore, "--ignore")}
    asked = _named(first, channels, "--channels")
    subjects = None
    if subject is not None:
        subject = subject_column(first, subject, column, asked)
        subjects, note = row_subjects(sheets, subject, values, classes != NO_CLASS)
        spared, notes = spared | {subject}, [*notes, note]
    unlabelled = unlabelled_note(values, labels, classes)
    del values  # an hour of sound has no memory to spare
    clock = {each.sheet.names[place] for each in timed if each.clock for place in each.clock.places}
    readings, left = {}, {}
    for name in (name for name in dict.fromkeys(asked or first.names) if name not in spared):
        if not asked and (lacking := [s.path for s in sheets if find_column(s.names, name) is None]):
            left[name] = f"not in {lacking[0]}"
        elif not asked and (name in clock or _bookkeeping(first, name)):
            left[name] = _TIME if name in clock else _COUNTER
        else:
            readings[name] = quantity(sheets, name, missing_values(name), units(name))
            fault = _fault(first, name, readings[name].readings, classes, bool(asked), missing)
            if anomaly and fault == _CONSTANT:
                fault = None if asked else f"{fault}; --channels can ask for it, to alarm at any change"
            if fault:
                left[name] = fault
    ramps = [name for name in readings if left.get(name) == _COUNTER]
    if readings.keys() <= left.keys() and len(ramps) == 1:
        del left[ramps[0]]  # with no other channel, a steady ramp is taken to be a sweep on the bench
    for sheet in sheets[1:] if not asked else ():
        left |= {name: f"not in {first.path}" for name in sheet.names if find_column(first.names, name) is None}
    for fault in dict.fromkeys(fault for fault in left.values() if fault != _TIME):
        names = [name for name in left if left[name] == fault]
        notes.append(f"left out column{'s' * (len(names) > 1)} {listing(names, 30)}: {fault}")
    readings = {name: each for name, each in readings.items() if name not in left}
    if not readings:
        why = listing([f"{name} is {fault.partition(';')[0]}" for name, fault in left.items()], 6)
        raise InputError(f"{first.path}: no column can be a channel ({why or 'none is left'}); see --channels")
    if len(readings) > MAX_CHANNELS:
        raise InputError(f"{first.path}: {len(readings)} channels, and the limit is {MAX_CHANNELS}; use --channels")
    log = assemble(timed, readings, labels, classes, [*notes, *unlabelled], missing, subjects)
    if not anomaly and not np.isin(range(idle, len(labels.classes)), log.classes[log.stretches]).all():
        raise InputError(
            f"{first.path}: every row of one class has an empty cell ({'; '.join(log.notes[-3:])}); "
            "--ignore that column"
        )
    unusable = tuple(name for name in dict.fromkeys([*first.names, *left]) if name not in readings)
    notes = [*skipped_note(paths), *log.notes, *testing_note(log.paths), *duplicates_note(log)]
    adc_bits = width_of([path for each in timed for path in each.files])
    return _at_fastest_channel(replace(log, unusable=unusable, notes=tuple(notes), adc_bits=adc_bits))


def _at_fastest_channel(log: Log) -> Log:
    """Thin the log to its fastest channel if every channel is slow, since the rows between hold nothing new."""
    if len(log.own_periods_ms) < len(log.names):
        return log
    return sampled_every(log, min(log.own_periods_ms.values()), remembers=True)


def read_for(
    design: Design,
    paths: Sequence[StrPath],
    *,
    labelled: bool | None = True,
    label: str | None = None,
    positive: Sequence[str] = (),
    negative: Sequence[str] = (),
    incomplete: bool = False,
) -> Log:
    """Read logs to run a design on: its inputs and, if `labelled`, each row's class.

    If `labelled` is None, classes are read if the logs have labels. `label` overrides the design's label column.
    `positive` and `negative` are for an anomaly design. `incomplete` keeps rows that lack a reading, even if the design
    cannot decide them.

    The readings are in the design's units. A log that is faster than a window or a rule is brought to its rate. For
    other designs, a labelled log that is faster keeps the rows that the node would sample.
    """
    if not paths:
        raise InputError("no log was given; name at least one")
    names, labels = [each.name for each in design.inputs], design.labels
    columns = [label or labels.column] if label or labels.column else USUAL_COLUMNS
    timed = read_timed(paths, names, (), columns, design.window.length if design.window else None)
    timed = with_names(timed, names)
    sheets, declared = [each.sheet for each in timed], (design.made and design.made.missing_values) or {}
    if labelled is None:
        labelled = has_labels(design, timed)
    values, notes = None, list[str]()
    if labelled:
        labels, values, notes = design_labels(design, timed, label, positive, negative)
    readings = {i.name: quantity(sheets, i.name, declared.get(i.name, ()), i.unit) for i in design.inputs}
    classes = None
    if values:
        notes += unlabelled_note(values, labels, classes := row_classes(values, labels))
    notes = [*skipped_note(paths), *notes]
    log = assemble(timed, readings, labels, classes, notes, incomplete or design.no_reading is not None)
    if design.window:
        return at_one_rate(log, True, 1000 / design.window.rate_hz if design.window.rate_hz else None)
    if design.remembers:
        return at_one_rate(log, False, design.made.period_ms if design.made else None)
    if labelled and design.made and (period := design.made.period_ms) and period > (log.period_ms or period):
        return sampled_every(log, period, remembers=False)
    return log


def _named(sheet: Sheet, pieces: Sequence[str], use: str) -> list[str]:
    """Return the columns named in a list that was split at commas, rejoining names that hold commas themselves."""
    spelt = {tuple(key(piece) for piece in name.split(",") if piece.strip()): name for name in sheet.names}
    names, rest = [], list(pieces)
    while rest:
        size = next((n for n in range(len(rest), 1, -1) if tuple(map(key, rest[:n])) in spelt), 1)
        names.append(spelt[tuple(map(key, rest[:size]))] if size > 1 else sheet.names[column_for(sheet, rest[0], use)])
        del rest[:size]
    return names


def _bookkeeping(sheet: Sheet, name: str) -> bool:
    return named_as_bookkeeping(name) or (name in sheet.unnamed and name == sheet.names[0])


def _fault(sheet: Sheet, name: str, readings: Floats, classes: Ints, asked: bool, missing: bool) -> str | None:
    """Return why a column cannot be a channel, or None if it can. Only the rows that have a class count."""
    classed, present, extremes, start = 0, 0, set[float](), readings[:0]
    for rows in blocks(len(readings)):
        own = readings[rows][classes[rows] != NO_CLASS]
        classed += len(own)
        if len(own := own[~np.isnan(own)]):
            present, extremes = present + len(own), extremes | {own.min(), own.max()}
            start = np.concatenate([start, own[: BLOCK - len(start)]])
    if present <= (0 if asked or missing else classed // 2):
        cells = sheet.texts(sheet.names.index(name))[1]
        return "empty" if all(map(is_empty, cells)) else "mostly empty or text" if present else "not numbers"
    if len(extremes) == 1:
        return _CONSTANT
    return _COUNTER if not asked and runs_like_a_counter(name, start) else None
