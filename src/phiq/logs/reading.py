"""Reads log files into a Log, whose notes count and name whatever was left out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels
from phiq.core.words import listing
from phiq.logs.assembly import assemble
from phiq.logs.channels import check_channels, choose_channels, left_out_notes, listed_columns
from phiq.logs.duplicates import duplicates_note
from phiq.logs.files.sources import skipped_note, testing_note
from phiq.logs.labels.classes import USUAL_COLUMNS, Values, choose_labels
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
from phiq.logs.quantities import Quantity, quantity, with_names
from phiq.logs.rates.resampling import at_one_rate
from phiq.logs.rates.sampling import sampled_every
from phiq.logs.targets.column import Target, check_varies
from phiq.logs.targets.reference import with_reference
from phiq.logs.targets.truth import read_truth
from phiq.logs.timed import read_timed
from phiq.logs.timing.recordings import TimedSheet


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
    label_columns = [*([label] if label else USUAL_COLUMNS), *filter(None, [subject])]
    timed = read_timed(paths, channels, ignore, label_columns, window)
    timed = with_names(timed, timed[0].sheet.names)
    sheets, first = [each.sheet for each in timed], timed[0].sheet
    column, values, notes = row_labels(timed, label, (negative, positive), rate, anomaly and not (positive or negative))
    choose = normal_labels if anomaly else partial(choose_labels, idle=idle)
    labels, more = choose(listing(paths, 3), column, rows_by_spelling(values), positive, negative)
    classes, notes = row_classes(values, labels), [*notes, *more]
    if anomaly:
        labels, classes = labels.replace(positive=(ANOMALY,)), _only_normal(first.path, values, classes)
    ignored, asked = listed_columns(first, ignore, "--ignore"), listed_columns(first, channels, "--channels")
    subjects = None
    if subject is not None:
        subject = subject_column(first, subject, column, asked)
        subjects, note = row_subjects(sheets, subject, values, classes != NO_CLASS)
        notes.append(note)
    unlabelled = unlabelled_note(values, labels, classes)
    del values  # a label for each row of a long sound file takes much memory

    def read(name: str) -> Quantity:
        return quantity(sheets, name, missing_values(name), units(name))

    readings, left = choose_channels(timed, asked, {column, subject, *ignored}, read, classes, missing, anomaly)
    check_channels(first.path, len(readings), left)
    log = assemble(timed, readings, labels, classes, [*notes, *left_out_notes(left), *unlabelled], missing, subjects)
    if not anomaly and not np.isin(range(idle, len(labels.classes)), log.classes[log.stretches]).all():
        raise InputError(
            f"{first.path}: every row of one class has an empty cell ({'; '.join(log.notes[-3:])}); "
            "--ignore that column"
        )
    return _for_designing(log, paths, timed, left)


def read_with_target(
    paths: Sequence[StrPath],
    target: Target,
    *,
    channels: Sequence[str] = (),
    ignore: Sequence[str] = (),
    subject: str | None = None,
    missing: bool = False,
    missing_values: Callable[[str], Collection[float]] = lambda _: (),
    window: int | None = None,
    units: Callable[[str], str | None] = lambda _: None,
    averaged: bool = True,
) -> Log:
    """Read logs to design an estimate from, as `read_training` does, with each row's target in place of its class.

    If `averaged`, the rows in each of a reference's intervals become one.
    """
    timed = read_timed(paths, channels, ignore, [target.name, *filter(None, [subject])], window)
    timed = with_names(timed, timed[0].sheet.names)
    sheets, first = [each.sheet for each in timed], timed[0].sheet
    truth = read_truth(timed, target)
    ignored, asked = listed_columns(first, ignore, "--ignore"), listed_columns(first, channels, "--channels")
    if truth.column in asked:
        raise InputError(f"{truth.column} is both --target and a channel; leave it out of --channels")
    subjects, notes = None, truth.notes
    if subject is not None:
        subject = subject_column(first, subject, truth.column, asked)
        subjects, note = row_subjects(sheets, subject, (truth.classes, []), truth.classes != NO_CLASS)
        notes = [*notes, note]

    def read(name: str) -> Quantity:
        return quantity(sheets, name, missing_values(name), units(name))

    excluded = {truth.column, subject, *ignored}
    readings, left = choose_channels(timed, asked, excluded, read, truth.classes, missing, swept=True)
    check_channels(first.path, len(readings), left)
    notes = [*notes, *left_out_notes(left)]
    log = assemble(timed, readings, Labels(column=truth.name), truth.classes, notes, missing, subjects, truth.values)
    log = _for_designing(log, paths, timed, left)
    log = with_reference(log, truth.reference, averaged) if truth.reference else log
    check_varies(truth.reference.path if truth.reference else first.path, log)
    return log


def _for_designing(log: Log, paths: Sequence[StrPath], timed: Sequence[TimedSheet], left: Iterable[str]) -> Log:
    """Add what the designer needs to know of the files, and of the columns that were `left` out."""
    unusable = tuple(name for name in dict.fromkeys([*timed[0].sheet.names, *left]) if name not in log.names)
    notes = [*skipped_note(paths), *log.notes, *testing_note(log.paths), *duplicates_note(log)]
    adc_bits = width_of([path for each in timed for path in each.files])
    return _at_fastest_channel(replace(log, unusable=unusable, notes=tuple(notes), adc_bits=adc_bits))


def _only_normal(path: str, values: Values, classes: Ints) -> Ints:
    """Take the class from every row that is not normal, or raise InputError if none is normal."""
    if not np.any(classes == 0):
        raise InputError(f"{path}: no row is normal; choose --negative among {listing(list(rows_by_spelling(values)))}")
    return np.where(classes == 0, classes, NO_CLASS)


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
    reference: str | None = None,
    incomplete: bool = False,
) -> Log:
    """Read logs to run a design on: its inputs and, if `labelled`, each row's class.

    If `labelled` is None, classes are read if the logs have labels. `label` overrides the design's label column.
    `positive` and `negative` are for an anomaly design. `incomplete` keeps rows that lack a reading, even if the design
    cannot decide them. The readings are in the design's units, and at its rate.
    An estimator's log gets its target in place of classes, from `reference` if that is given.
    """
    if not paths:
        raise InputError("no log was given; name at least one")
    names, labels = [each.name for each in design.inputs], design.labels
    columns = [label or labels.column] if label or labels.column else USUAL_COLUMNS
    timed = read_timed(paths, names, (), columns, design.window.length if design.window else None)
    timed = with_names(timed, names)
    sheets, declared = [each.sheet for each in timed], (design.made and design.made.missing_values) or {}
    readings = {i.name: quantity(sheets, i.name, declared.get(i.name, ()), i.unit) for i in design.inputs}
    missing = incomplete or design.no_reading is not None
    if (own := design.target) and (labelled or reference):
        truth = read_truth(timed, Target(own.name, reference, own.unit, declared.get(own.name, ())), names)
        notes = [*skipped_note(paths), *truth.notes]
        log = assemble(timed, readings, labels, truth.classes, notes, missing, None, truth.values)
        log = with_reference(log, truth.reference, not design.window) if truth.reference else log
        return _at_design_rate(log, design, labelled=False)
    if labelled is None:
        labelled = not design.target and has_labels(design, timed)
    values, notes = None, list[str]()
    if labelled:
        labels, values, notes = design_labels(design, timed, label, positive, negative)
    classes = None
    if values:
        notes += unlabelled_note(values, labels, classes := row_classes(values, labels))
    notes = [*skipped_note(paths), *notes]
    log = assemble(timed, readings, labels, classes, notes, missing)
    return _at_design_rate(log, design, labelled)


def _at_design_rate(log: Log, design: Design, labelled: bool) -> Log:
    """Bring a log that is faster than a window or a rule to its rate.

    For other designs, a labelled log that is faster keeps the rows that the node would sample.
    """
    if design.window:
        return at_one_rate(log, True, 1000 / design.window.rate_hz if design.window.rate_hz else None)
    if design.remembers and not design.target:
        return at_one_rate(log, False, design.made.period_ms if design.made else None)
    if labelled and design.made and (period := design.made.period_ms) and period > (log.period_ms or period):
        return sampled_every(log, period, remembers=False)
    return log
