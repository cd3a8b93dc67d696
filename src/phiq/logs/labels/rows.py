"""Finds each row's label and subject, from a column or from its file."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from phiq.core.arrays import Bools, Ints
from phiq.core.errors import InputError
from phiq.core.model.labels import names_a_file
from phiq.core.words import count, key, listing
from phiq.logs.cells import label_key
from phiq.logs.files.names import file_subjects
from phiq.logs.labels.by_file import FILE, SPANS, Classes, from_each_file, from_span_file, spans_beside
from phiq.logs.labels.classes import PLACEHOLDERS, USUAL_COLUMNS, RowLabels, placeholders
from phiq.logs.labels.normal import NORMAL
from phiq.logs.sheet import Sheet
from phiq.logs.timing.clock import HOST_TIME


def row_labels(
    sheets: Sequence[Sheet], label: str | None, classes: Classes, rate: float | None, optional: bool
) -> RowLabels:
    """Find each row's label. If that is `optional` and the logs have none, every row is normal.

    `rate` places spans in a log that has no time.
    """
    first = sheets[0]
    usual = [name for name in first.names if key(name) in USUAL_COLUMNS]
    if label and names_a_file(label) and not first.find(label):
        return from_span_file(sheets, label, classes, rate)
    if label in (None, SPANS) and not usual and spans_beside(sheets):
        return from_each_file(SPANS, sheets, classes, rate)
    if label and _is_the_file(first, label):
        return from_each_file(FILE, sheets, classes, rate)
    if label is not None or usual or not optional:
        rows = _from_column(sheets, _label_column(first, label, usual), "the label")
        if blank := placeholders(rows.rows_by_spelling(), [value for values in classes for value in values]):
            advice = "to keep it as a class, rename it, or name it with --positive or --negative"
            rows.notes.append(f"taking {rows.column} = {listing(blank)} as blank; {advice}")
            rows.spellings = ["" if cell in blank else cell for cell in rows.spellings]
        if any(rows.spellings) or not optional:
            return rows
    return RowLabels("", np.zeros(sum(map(len, sheets)), np.int8), [NORMAL])


def _label_column(sheet: Sheet, label: str | None, usual: Sequence[str]) -> str:
    """Return the name of the label column, which with no `label` is the one that has a `usual` name."""
    if label is None:
        if len(usual) != 1:
            raise InputError(
                f"{sheet.path}: say which column is the label with --label: {listing(sheet.names, 30)}; "
                "or give --label file, if each file's name begins with its class, or a file of spans of time"
            )
        return usual[0]
    if key(label) == "last" and not sheet.find(label):
        return sheet.names[-2:][0] if sheet.names[-1] == HOST_TIME else sheet.names[-1]
    sheet.check_single(column := sheet.column_for(label, "--label"), "the label")
    return column.name


def subject_column(sheet: Sheet, subject: str, label: str, channels: Collection[str]) -> str:
    if _is_the_file(sheet, subject):
        return FILE
    name = sheet.column_for(subject, "--subject").name
    if name == label or name in channels:
        raise InputError(f"{name} is both --subject and {'the label' if name == label else 'a channel'}; make it one")
    return name


def row_subjects(sheets: Sequence[Sheet], column: str, labels: Collection[str], classed: Bools) -> tuple[Ints, str]:
    """Return the number of each row's subject, and a note that names them. A file's name may begin with a label."""
    if _is_the_file(sheets[0], column):
        index = np.repeat(np.arange(len(sheets)), [len(sheet) for sheet in sheets])
        keys = names = file_subjects([sheet.path for sheet in sheets], labels)
        if not all(names):
            raise InputError(
                f"{sheets[0].path}: --subject file needs a subject in every file's name; "
                "name them like walk.anna.csv or anna/walk.csv"
            )
    else:
        rows = _from_column(sheets, column, "--subject")
        index, names = rows.index, rows.spellings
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
    return key(column) == FILE and not sheet.find(column)


def _from_column(sheets: Sequence[Sheet], column: str, use: str) -> RowLabels:
    indices, spellings = [], list[str]()
    for sheet in sheets:
        index, cells = sheet.column_for(column, use).texts()
        indices.append(index + len(spellings))
        spellings += cells
    return RowLabels(column, np.concatenate(indices), spellings)
