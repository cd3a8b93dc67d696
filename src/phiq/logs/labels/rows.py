"""Finds each row's label and subject, from a column or from its file."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from phiq.core.arrays import Bools, Ints, blocks
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels, names_a_file
from phiq.core.model.setup import Setup
from phiq.core.words import count, key, listing
from phiq.logs.cells import label_key
from phiq.logs.files.names import file_subjects
from phiq.logs.files.sources import stem
from phiq.logs.labels.by_file import Classes, from_each_file, from_span_file, spans_beside
from phiq.logs.labels.classes import BLANK, PLACEHOLDERS, USUAL_COLUMNS, Values, placeholders
from phiq.logs.labels.normal import ANOMALY, NORMAL, UNLABELLED, normal_labels
from phiq.logs.sheet import Sheet, column_for
from phiq.logs.timing.clock import HOST_TIME
from phiq.logs.timing.recordings import TimedSheet

FILE = "file"
SPANS = "label"
"""What a design calls its label if that came from a file of spans. It does not remember the file."""


def row_labels(
    timed: Sequence[TimedSheet], label: str | None, classes: Classes, rate: float | None, optional: bool = False
) -> tuple[str, Values, list[str]]:
    """Return the label's name, each row's label, and notes. `rate` places spans in a log that has no time.

    If the label is `optional` and the logs have none, its name is empty and every row is normal.
    """
    first, sheets = timed[0].sheet, [each.sheet for each in timed]
    if label and names_a_file(label) and not first.has(label):
        return SPANS, *from_span_file(timed, label, classes, rate)
    if label in (None, SPANS) and not _usual_columns(first) and spans_beside(timed):
        return SPANS, *from_each_file(timed, classes, rate)
    column = _label_column(first, label, optional)
    if _is_the_file(first, column):
        return FILE, *from_each_file(timed, classes, rate)
    if column:
        index, cells = _cells(sheets, column, "the label")
        blank = placeholders(rows_by_spelling((index, cells)), [value for values in classes for value in values])
        cells = ["" if cell in blank else cell for cell in cells]
        if any(cells) or not optional:
            advice = "to keep it as a class, rename it, or name it with --positive or --negative"
            return column, (index, cells), [f"taking {column} = {listing(blank)} as blank; {advice}"] if blank else []
    return "", (np.zeros(sum(len(sheet.lines) for sheet in sheets), np.int8), [NORMAL]), []


def has_labels(design: Design, timed: Sequence[TimedSheet]) -> bool:
    """Whether the logs have the labels that the design remembers, or else spans beside them."""
    column = design.labels.column
    in_column = all(each.sheet.has(column) for each in timed)
    return column == FILE or in_column or len(spans_beside(timed)) == len(timed)


def design_labels(
    design: Design, timed: Sequence[TimedSheet], label: str | None, positive: Sequence[str], negative: Sequence[str]
) -> tuple[Labels, Values, list[str]]:
    """Label the rows for a design, and return its Labels, each row's label, and notes.

    The user's `label` overrides the design's. `positive` and `negative` are for an anomaly design, which need not have
    been made with a label.
    """
    own, first = design.labels, timed[0].sheet
    from_spans = own.column == SPANS and names_a_file((design.setup.made_with or {}).get("label", ("",))[0])
    rate = _rate(design, from_spans)
    remembered = own.column == FILE or (own.column and first.has(own.column))
    beside = label is None and (from_spans or not remembered) and bool(spans_beside(timed))
    if design.finds_anomalies:
        label = own.column if label is None and remembered else label
        return _anomaly_labels(own, timed, label, positive, negative, rate, beside)
    if beside:
        return own, *from_each_file(timed, own.classes, rate)
    if label is None and from_spans and not remembered:
        raise InputError(
            f"{first.path}: the design was made from spans of time, and this log has none; "
            f"give its own with --label FILE, or save them beside it as {stem(first.path)}.txt"
        )
    return own, *row_labels(timed, label or own.column, own.classes, rate)[1:]


def _anomaly_labels(
    own: Labels,
    timed: Sequence[TimedSheet],
    label: str | None,
    positive: Sequence[str],
    negative: Sequence[str],
    rate: float | None,
    beside: bool,
) -> tuple[Labels, Values, list[str]]:
    """Label the rows as normal or faulty for a design whose Labels are `own`. With `beside`, spans give the labels."""
    stated = bool(positive or negative)
    if beside:
        column, (values, notes) = SPANS, from_each_file(timed, (negative or own.negative, positive), rate)
    else:
        sides = (negative, positive) if stated else (own.negative, ())
        column, values, notes = row_labels(timed, label, sides, rate, optional=not stated)
    if not column:
        return UNLABELLED, values, ["taking every row as normal; if some are faults, give --label"]
    if not stated and (key(column) == key(own.column) or own.negative[0] in values[1]):
        negative = own.negative
    labels, more = normal_labels(timed[0].sheet.path, column, rows_by_spelling(values), positive, negative)
    return labels, values, [*notes, *more]


def _rate(design: Design, from_spans: bool) -> float | None:
    """Return the rate to assume for a log with no time, or None. A node's default period says nothing about a log."""
    if design.window:
        return design.window.rate_hz
    if design.made and design.made.period_ms:
        return 1000 / design.made.period_ms
    return 1000 / design.setup.period_ms if from_spans or design.setup.period_ms != Setup().period_ms else None


def _usual_columns(sheet: Sheet) -> list[str]:
    return [name for name in sheet.names if key(name) in USUAL_COLUMNS]


def _label_column(sheet: Sheet, label: str | None, optional: bool) -> str:
    """Return the name of the label column, or "" if the log has none and it is `optional`."""
    if label is None:
        usual = _usual_columns(sheet)
        if optional and not usual:
            return ""
        if len(usual) != 1:
            raise InputError(
                f"{sheet.path}: say which column is the label with --label: {listing(sheet.names, 30)}; "
                "or give --label file, if each file's name begins with its class, or a file of spans of time"
            )
        return usual[0]
    if not sheet.has(label) and key(label) in ("last", "file"):
        last = sheet.names[-2:][0] if sheet.names[-1] == HOST_TIME else sheet.names[-1]
        return last if key(label) == "last" else FILE
    name = sheet.names[column_for(sheet, label, "--label")]
    if any(key(other).startswith(f"{key(name)} #") for other in sheet.names):
        raise InputError(f"{sheet.path}: two columns are called {name}; rename the one that is not the label")
    return name


def subject_column(sheet: Sheet, subject: str, label: str, channels: Collection[str]) -> str:
    if _is_the_file(sheet, key(subject)):
        return FILE
    name = sheet.names[column_for(sheet, subject, "--subject")]
    if name == label or name in channels:
        raise InputError(f"{name} is both --subject and {'the label' if name == label else 'a channel'}; make it one")
    return name


def row_subjects(sheets: Sequence[Sheet], column: str, labels: Values, classed: Bools) -> tuple[Ints, str]:
    """Return the number of each row's subject, and a note that names the subjects."""
    if _is_the_file(sheets[0], column):
        index = np.repeat(np.arange(len(sheets)), [len(sheet.lines) for sheet in sheets])
        names = file_subjects([sheet.path for sheet in sheets], set(labels[1]))
        if not all(names):
            raise InputError(
                f"{sheets[0].path}: --subject file needs a subject in every file's name; "
                "name them like walk.anna.csv or anna/walk.csv"
            )
        keys = names
    else:
        index, names = _cells(sheets, column, "--subject")
        keys = ["" if key(name) in PLACEHOLDERS else label_key(name) for name in names]
    if (blank := classed & np.array([not each for each in keys])[index]).any():
        places = ((sheet.path, line) for sheet in sheets for line in sheet.lines)
        path, line = next(islice(places, int(blank.argmax()), None))
        raise InputError(f"{path}, line {line}: {column} is empty; --subject needs it in every row that has a class")
    numbers: dict[str, int] = {}
    subjects = np.array([numbers.setdefault(each, len(numbers)) for each in keys])[index]
    seen = list({keys[k]: names[k] for k in np.unique(index[classed]).tolist()}.values())
    note = f"{column} has {count(len(seen), 'subject')}: {listing(seen)}"
    if 2 * np.count_nonzero(np.diff(subjects)) > len(index):
        note += "; they take turns, and each turn is a recording"
    return subjects, note


def _is_the_file(sheet: Sheet, column: str) -> bool:
    return column == FILE and not sheet.has(column)


def _cells(sheets: Sequence[Sheet], column: str, use: str) -> Values:
    indices, spellings = [], list[str]()
    for sheet in sheets:
        index, cells = sheet.texts(column_for(sheet, column, use))
        indices.append(index + len(spellings))
        spellings += cells
    return np.concatenate(indices), spellings


def rows_by_spelling(values: Values) -> Counter[str]:
    """Count the rows that have each spelling of a label."""
    found: Counter[str] = Counter()
    for block in blocks(len(values[0])):
        for spelling, rows in zip(values[1], np.bincount(values[0][block]).tolist(), strict=False):
            found[spelling] += rows
    return +found


def row_classes(values: Values, labels: Labels) -> Ints:
    """Return each row's class, or NO_CLASS if its label belongs to no class."""
    decision = {label_key(v): k for k, side in enumerate(labels.classes) for v in side}
    classes = [decision.get(label_key(spelling) or BLANK, NO_CLASS) for spelling in values[1]]
    return np.array(classes, np.min_scalar_type(-len(labels.classes) - 1))[values[0]]


def unlabelled_note(values: Values, labels: Labels, classes: Ints) -> list[str]:
    rows = classes == NO_CLASS
    kept = labels.names[:1] if labels.positive == (ANOMALY,) and classes.max() < 1 else labels.names
    others = sorted({values[1][k] or "blank" for k in np.unique(values[0][rows])})
    left_out = f"left out {count(int(rows.sum()), 'row')} whose {labels.column} is {listing(others)}"
    return [f"{left_out}, and not {' or '.join(kept)}"] if others else []
