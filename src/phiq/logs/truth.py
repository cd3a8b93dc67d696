"""Finds what was really happening in each row: its class, or the number that a design is to estimate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels, names_a_file
from phiq.core.model.setup import Setup
from phiq.core.words import count, key, listing
from phiq.logs.files.sources import stem
from phiq.logs.labels.by_file import FILE, SPANS, from_each_file, spans_beside
from phiq.logs.labels.classes import RowLabels
from phiq.logs.labels.normal import ANOMALY, normal_labels
from phiq.logs.labels.rows import row_labels
from phiq.logs.quantities import Quantity, match_names
from phiq.logs.sheet import Sheet
from phiq.logs.targets.column import Target, missing_note, target_column
from phiq.logs.targets.reference import Reference, read_reference


class Truth(NamedTuple):
    labels: Labels
    classes: Ints | None = None
    """Each row's class, or NO_CLASS; or None if the logs are read without. A row that may have a target has 0."""
    notes: Sequence[str] = ()
    column: str = ""
    """The column that the truth came from, if any. Beside a reference, a column of the target's name is a sensor's."""
    spellings: Sequence[str] = ()
    """The labels that the logs have."""
    values: Quantity | None = None
    """Each row's target, unless a reference is still to be joined."""
    reference: Reference | None = None


def class_truth(rows: RowLabels, labels: Labels, classes: Ints) -> Truth:
    """Return the truth of rows with these classes, with a note on those that have none."""
    notes, unclassed = list(dict.fromkeys(rows.notes)), classes == NO_CLASS
    if others := sorted({rows.spellings[k] or "blank" for k in np.unique(rows.index[unclassed])}):
        kept = labels.names[:1] if labels.positive == (ANOMALY,) and classes.max() < 1 else labels.names
        left_out = f"left out {count(int(unclassed.sum()), 'row')} whose {labels.column} is {listing(others)}"
        notes.append(f"{left_out}, and not {' or '.join(kept)}")
    return Truth(labels, classes, notes, rows.column, rows.spellings)


def normal_truth(place: str, rows: RowLabels, positive: Sequence[str], negative: Sequence[str]) -> Truth:
    """Return the truth to make an anomaly design from, in which only the normal rows have a class."""
    labels = normal_labels(place, rows, positive, negative)
    if not np.any((classes := rows.classes(labels)) == 0):
        raise InputError(f"{place}: no row is normal; choose --negative among {listing(list(rows.rows_by_spelling()))}")
    return class_truth(rows, labels.replace(positive=(ANOMALY,)), np.where(classes == 0, classes, NO_CLASS))


def target_truth(sheets: Sequence[Sheet], target: Target, inputs: Sequence[str] = ()) -> Truth:
    """Read the target from a column or a reference. `inputs` are a design's, if the logs are to measure one."""
    first = sheets[0]
    if target.reference:
        reference = read_reference(target, [path for sheet in sheets for path in sheet.files])
        classes: Ints = np.zeros(sum(map(len, sheets)), np.int8)
        column = reference.name if reference.is_the_log else ""
        return Truth(Labels(column=reference.name), classes, column=column, reference=reference)
    if inputs:
        match_names(sheets, [target.name])
        if first.find(target.name) in (None, *first.named(inputs)):
            raise InputError(
                f"{first.path}: no column has the true {target.name} to compare with; give its file with --reference. "
                f"The log has {listing(first.names, 30)}"
            )
    name, values = target_column(sheets, target)
    notes = missing_note(first.path, name, values, timed=all(sheet.is_timed for sheet in sheets))
    classes = np.where(np.isnan(values.readings), NO_CLASS, 0).astype(np.int8)
    return Truth(Labels(column=name), classes, notes, name, values=values)


def has_labels(design: Design, sheets: Sequence[Sheet]) -> bool:
    """Whether the logs have the labels that the design remembers, or else spans beside them."""
    column = design.labels.column
    return column == FILE or all(sheet.find(column) for sheet in sheets) or len(spans_beside(sheets)) == len(sheets)


def design_truth(
    design: Design, sheets: Sequence[Sheet], label: str | None, positive: Sequence[str], negative: Sequence[str]
) -> Truth:
    """Give the rows a design's classes. The user's `label` overrides the design's.

    `positive` and `negative` are for an anomaly design, which need not have been made with a label.
    """
    labels, first, stated = design.labels, sheets[0], bool(positive or negative)
    from_spans = labels.column == SPANS and names_a_file((design.setup.made_with or {}).get("label", ("",))[0])
    remembered = labels.column == FILE or (labels.column and first.find(labels.column))
    anomaly, rate = design.finds_anomalies, _rate(design, from_spans)
    classes = (negative or labels.negative, positive) if anomaly else labels.classes
    if label is None and (from_spans or not remembered) and spans_beside(sheets):
        rows = from_each_file(SPANS, sheets, classes, rate)
    elif anomaly:
        label = labels.column if label is None and remembered else label
        rows = row_labels(sheets, label, (negative, positive) if stated else classes, rate, optional=not stated)
    elif label is None and from_spans and not remembered:
        raise InputError(
            f"{first.path}: the design was made from spans of time, and this log has none; "
            f"give its own with --label FILE, or save them beside it as {stem(first.path)}.txt"
        )
    else:
        rows = row_labels(sheets, label or labels.column, classes, rate, optional=False)
    if anomaly:
        if not rows.column:
            rows.notes.append("taking every row as normal; if some are faults, give --label")
        if not stated and (key(rows.column) == key(labels.column) or labels.negative[0] in rows.spellings):
            negative = labels.negative
        labels = normal_labels(first.path, rows, positive, negative)
    return class_truth(rows, labels, rows.classes(labels))


def _rate(design: Design, from_spans: bool) -> float | None:
    """Return the rate to assume for a log with no time, or None. A node's default period says nothing about a log."""
    if design.window:
        return design.window.rate_hz
    if design.made and design.made.period_ms:
        return 1000 / design.made.period_ms
    return 1000 / design.setup.period_ms if from_spans or design.setup.period_ms != Setup().period_ms else None
