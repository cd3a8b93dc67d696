"""Reads log files into a Log, whose notes count and name whatever was left out."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec import Spec
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.design import Design
from phiq.core.words import listing
from phiq.logs.assembly import assemble
from phiq.logs.channels import choose_channels, left_out_notes, listed_columns
from phiq.logs.duplicates import duplicates_note
from phiq.logs.files.sources import testing_note
from phiq.logs.labels.classes import USUAL_COLUMNS, choose_labels
from phiq.logs.labels.rows import row_labels, row_subjects, subject_column
from phiq.logs.log_setup import width_of
from phiq.logs.quantities import Quantity, match_names, quantity
from phiq.logs.rates.resampling import at_one_rate
from phiq.logs.rates.sampling import sampled_every
from phiq.logs.targets.column import Target, check_varies
from phiq.logs.targets.reference import with_reference
from phiq.logs.timed import read_timed
from phiq.logs.truth import Truth, class_truth, design_truth, has_labels, normal_truth, target_truth


def read_training(
    paths: Sequence[StrPath],
    *,
    label: str | None = None,
    target: Target | None = None,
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
    """Read logs to design from: every usable column, or just `channels`, and each row's class or `target`.

    If `missing`, an empty cell is kept as NaN. `missing_values` gives the numbers that mean "no reading" in a column.
    `units` gives the unit that a column is wanted in, if any. For an `anomaly` design only the normal rows get a class,
    and with no label every row is normal. `rate` places spans of time in a log that has no time. With `idle`, class 0
    is rest, and need have no rows. A file with a window on each line needs the `window`'s length.
    """
    label = target.name if target else label
    label_columns = [*([label] if label else USUAL_COLUMNS), *filter(None, [subject])]
    sheets = read_timed(paths, channels, ignore, label_columns, window)
    first = sheets[0]
    match_names(sheets, first.names)
    if target:
        truth = target_truth(sheets, target)
    else:
        rows = row_labels(sheets, label, (negative, positive), rate, optional=anomaly and not (positive or negative))
        if anomaly:
            truth = normal_truth(listing(paths, 3), rows, positive, negative)
        else:
            labels = choose_labels(listing(paths, 3), rows, positive, negative, idle)
            truth = class_truth(rows, labels, rows.classes(labels))
        del rows  # a label for each row of a long sound file takes much memory
    assert truth.classes is not None
    ignored, asked = listed_columns(first, ignore, "--ignore"), listed_columns(first, channels, "--channels")
    if target and truth.column in asked:
        raise InputError(f"{truth.column} is both --target and a channel; leave it out of --channels")
    subjects, notes = None, [*truth.notes]
    if subject is not None:
        subject = subject_column(first, subject, truth.column, asked)
        subjects, note = row_subjects(sheets, subject, truth.spellings, truth.classes != NO_CLASS)
        notes.append(note)

    def read(name: str) -> Quantity:
        return quantity(sheets, name, missing_values(name), units(name))

    excluded = {truth.column, subject, *ignored}
    readings, left = choose_channels(sheets, asked, excluded, read, truth.classes, missing, anomaly, bool(target))
    log = assemble(sheets, readings, truth, [*notes, *left_out_notes(left)], missing, subjects)
    if not (anomaly or target or np.isin(range(idle, len(log.labels.classes)), log.classes[log.stretches]).all()):
        raise InputError(
            f"{first.path}: every row of one class has an empty cell ({'; '.join(log.notes[-3:])}); "
            "--ignore that column"
        )
    log = replace(
        log,
        unusable=tuple(name for name in dict.fromkeys([*first.names, *left]) if name not in log.names),
        notes=(*log.notes, *testing_note(log.paths), *duplicates_note(log)),
        adc_bits=width_of([path for sheet in sheets for path in sheet.files]),
    )
    log = with_reference(_at_fastest_channel(log), truth.reference)
    if target:
        check_varies(truth.reference.path if truth.reference else first.path, log)
    return log


def _at_fastest_channel(log: Log) -> Log:
    """Thin the log to its fastest channel if every channel is slow, since the rows between hold nothing new."""
    if len(log.own_periods_ms) < len(log.names):
        return log
    return sampled_every(log, min(log.own_periods_ms.values()), remembers=True)


def read_by_spec(paths: Sequence[StrPath], spec: Spec) -> Log:
    """Read logs to design from, with the columns, labels or target that the spec gives."""
    has_period, window = spec.rate or "period_ms" in spec.model_fields_set, None
    if spec.window and spec.window != "auto":
        span = parse_span(spec.window, "window")
        window = round(span.samples(spec.sample_ms)) if has_period or not span.is_time else None
    target = None
    if spec.target:
        unit, declared = spec.channel_spec(spec.target).unit, spec.missing_values_of(spec.target)
        target = Target(spec.target, spec.reference, unit, declared, averaged=not spec.window)
    return read_training(
        paths,
        label=spec.label,
        target=target,
        positive=spec.positive,
        negative=spec.negative,
        anomaly=spec.anomaly,
        idle=spec.trigger,
        rate=1000 / spec.sample_ms if has_period else None,
        channels=spec.channels,
        ignore=spec.ignore,
        subject=spec.subject,
        missing=spec.keeps_incomplete_rows,
        missing_values=spec.missing_values_of,
        units=lambda name: spec.channel_spec(name).unit,
        window=window,  # in samples, if the spec settles that without the log
    )


def at_spec_rate(log: Log, spec: Spec) -> Log:
    """Bring the log to one rate if the spec has a window or a rule, since those count samples."""
    return at_one_rate(log, filtered=bool(spec.window)) if spec.window or spec.remembers else log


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
    cannot decide them, unless they are a window's samples. The readings are in the design's units, and at its rate.
    An estimator's log gets its target in place of classes, from `reference` if that is given.
    """
    if not paths:
        raise InputError("no log was given; name at least one")
    names, labels = [each.name for each in design.inputs], design.labels
    columns = [label or labels.column] if label or labels.column else USUAL_COLUMNS
    sheets = read_timed(paths, names, (), columns, design.window.length if design.window else None)
    match_names(sheets, names)
    declared = (design.made and design.made.missing_values) or {}
    readings = {i.name: quantity(sheets, i.name, declared.get(i.name, ()), i.unit) for i in design.inputs}
    truth = Truth(labels)
    if (own := design.target) and (labelled or reference):
        target = Target(own.name, reference, own.unit, declared.get(own.name, ()), averaged=not design.window)
        truth = target_truth(sheets, target, names)._replace(labels=labels)
    elif not own and (has_labels(design, sheets) if labelled is None else labelled):
        truth = design_truth(design, sheets, label, positive, negative)
    missing = (incomplete and not design.window) or design.no_reading is not None
    log = assemble(sheets, readings, truth, truth.notes, missing)
    return _at_design_rate(with_reference(log, truth.reference), design, not own and truth.classes is not None)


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
