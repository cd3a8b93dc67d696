"""Each row's label and subject, from a column or from its file's name."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from phiq.core.arrays import Bools, Ints
from phiq.core.errors import InputError
from phiq.core.logs.cells import key, listing
from phiq.core.logs.edge_impulse import refuse_multi_label
from phiq.core.logs.file_names import file_labels, file_subjects
from phiq.core.logs.labels import BLANK, USUAL_COLUMNS, label_key
from phiq.core.logs.log import NO_CLASS
from phiq.core.logs.normal import ANOMALY, NORMAL, normal_labels
from phiq.core.logs.sheet import Sheet, column_for, find_column
from phiq.core.logs.timed import TimedSheet
from phiq.core.logs.times import HOST_TIME
from phiq.core.model.labels import Labels
from phiq.core.words import count

Values = tuple[Ints, list[str]]
"""Which spelling each row has, and the spellings."""


def fault_labels(
    timed: Sequence[TimedSheet], own: Labels, label: str | None, positive: Sequence[str], negative: Sequence[str]
) -> tuple[Labels, Values, list[str]]:
    """What an anomaly design's `own` labels, or else the user's, make of these logs."""
    first = timed[0].sheet
    if label is None and (own.column == "file" or (own.column and find_column(first.names, own.column) is not None)):
        label = own.column
    column = label_column(first, label, optional=not (positive or negative))
    if column and key(column) == key(own.column) and not (positive or negative):
        negative = own.negative
    values = label_values(timed, column, [*positive, *negative])
    labels, notes = normal_labels(first.path, column, rows_by_spelling(values), positive, negative)
    return labels, values, notes if column else ["taking every row as normal; if some are faults, give --label"]


def label_column(sheet: Sheet, label: str | None, optional: bool) -> str:
    """Its name, which is empty if the log has none and that is allowed."""
    if label is None:
        usual = [name for name in sheet.names if key(name) in USUAL_COLUMNS]
        if optional and not usual:
            return ""
        if len(usual) != 1:
            raise InputError(
                f"{sheet.path}: say which column is the label with --label: {listing(sheet.names, 30)}; "
                "or give --label file, if each file's name begins with its class"
            )
        return usual[0]
    if find_column(sheet.names, label) is None and key(label) in ("last", "file"):
        last = sheet.names[-2:][0] if sheet.names[-1] == HOST_TIME else sheet.names[-1]
        return last if key(label) == "last" else "file"
    name = sheet.names[column_for(sheet, label, "--label")]
    if any(key(other).startswith(f"{key(name)} #") for other in sheet.names):
        raise InputError(f"{sheet.path}: two columns are called {name}; rename the one that is not the label")
    return name


def label_values(timed: Sequence[TimedSheet], column: str, known: Sequence[str]) -> Values:
    sheets = [each.sheet for each in timed]
    if not column:
        return np.zeros(sum(len(sheet.lines) for sheet in sheets), np.int64), [NORMAL]
    if _is_the_file(sheets[0], column):
        refuse_multi_label(paths := [sheet.path for sheet in sheets])
        return _by_file(sheets, file_labels(paths, known))
    return _cells(sheets, column, "the label")


def subject_column(sheet: Sheet, subject: str, label: str, channels: Collection[str]) -> str:
    if _is_the_file(sheet, key(subject)):
        return "file"
    name = sheet.names[column_for(sheet, subject, "--subject")]
    if name == label or name in channels:
        raise InputError(f"{name} is both --subject and {'the label' if name == label else 'a channel'}; make it one")
    return name


def row_subjects(sheets: Sequence[Sheet], column: str, labels: Values, classed: Bools) -> tuple[Ints, str]:
    """Each row's, and a note that names them."""
    if _is_the_file(sheets[0], column):
        index, names = _by_file(sheets, file_subjects([sheet.path for sheet in sheets], set(labels[1])))
        if not all(names):
            raise InputError(
                f"{sheets[0].path}: --subject file needs a subject in every file's name; "
                "name them like walk.anna.csv or anna/walk.csv"
            )
        keys = names
    else:
        index, names = _cells(sheets, column, "--subject")
        keys = [label_key(name) for name in names]
    if (blank := classed & np.array([not each for each in keys])[index]).any():
        places = ((sheet.path, line) for sheet in sheets for line in sheet.lines)
        path, line = next(islice(places, int(blank.argmax()), None))
        raise InputError(f"{path}, line {line}: {column} is empty; --subject needs it in every row that has a class")
    numbers: dict[str, int] = {}
    subjects = np.array([numbers.setdefault(each, len(numbers)) for each in keys])[index]
    seen = list({keys[k]: names[k] for k in np.unique(index[classed]).tolist()}.values())
    turns = "; they take turns, and each turn is a recording" * (
        2 * int(np.count_nonzero(np.diff(subjects))) > len(index)
    )
    return subjects, f"{column} has {count(len(seen), 'subject')}: {listing(seen)}{turns}"


def _is_the_file(sheet: Sheet, column: str) -> bool:
    return column == "file" and find_column(sheet.names, column) is None


def _by_file(sheets: Sequence[Sheet], spellings: list[str]) -> Values:
    return np.repeat(np.arange(len(sheets)), [len(sheet.lines) for sheet in sheets]), spellings


def _cells(sheets: Sequence[Sheet], column: str, use: str) -> Values:
    indices, spellings = [], list[str]()
    for sheet in sheets:
        index, cells = sheet.texts(column_for(sheet, column, use))
        indices.append(index + len(spellings))
        spellings += cells
    return np.concatenate(indices), spellings


def rows_by_spelling(values: Values) -> Counter[str]:
    """How many rows have each spelling."""
    found: Counter[str] = Counter()
    for spelling, rows in zip(values[1], np.bincount(values[0]).tolist(), strict=True):
        found[spelling] += rows
    return found


def row_classes(values: Values, labels: Labels) -> Ints:
    """Each row's decision, or NO_CLASS if its label is none of theirs."""
    decision = {label_key(v): k for k, side in enumerate(labels.classes) for v in side}
    return np.array([decision.get(label_key(spelling) or BLANK, NO_CLASS) for spelling in values[1]])[values[0]]


def unlabelled_note(values: Values, labels: Labels, classes: Ints) -> list[str]:
    rows = classes == NO_CLASS
    kept = labels.names[:1] if labels.positive == (ANOMALY,) and classes.max() < 1 else labels.names
    others = sorted({values[1][k] or "blank" for k in np.unique(values[0][rows])})
    left_out = f"left out {count(int(rows.sum()), 'row')} whose {labels.column} is {listing(others)}"
    return [f"{left_out}, and not {' or '.join(kept)}"] * bool(others)
