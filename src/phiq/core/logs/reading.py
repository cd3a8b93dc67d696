"""Log files to a Log. Whatever is left out is counted and named in its notes."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.logs.adc_width import width_of
from phiq.core.logs.assembly import assemble
from phiq.core.logs.cells import is_empty, key, listing
from phiq.core.logs.columns import named_as_bookkeeping, runs_like_a_counter
from phiq.core.logs.duplicates import duplicates_note
from phiq.core.logs.edge_impulse import refuse_multi_label, testing_note
from phiq.core.logs.file_names import file_labels, file_subjects
from phiq.core.logs.labels import BLANK, USUAL_COLUMNS, choose_labels, label_key
from phiq.core.logs.log import NO_CLASS, Log
from phiq.core.logs.normal import ANOMALY, NORMAL, normal_labels
from phiq.core.logs.sampling import sampled_every
from phiq.core.logs.sheet import Sheet, find_column
from phiq.core.logs.timed import read_timed
from phiq.core.logs.times import HOST_TIME
from phiq.core.model.design import MAX_CHANNELS, Design
from phiq.core.model.labels import Labels
from phiq.core.words import count

_COUNTER = "a time, counter or ID; --channels can ask for it"
_CONSTANT = "constant"
_TIME = "the log's time"
Values = tuple[Ints, list[str]]
"""Which spelling each row has, and the spellings."""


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
    missing: bool = False,
    missing_values: Callable[[str], Collection[float]] = lambda _: (),
) -> Log:
    """Every column that can be a channel, or just `channels`, and each row's class.

    If `missing`, an empty cell is kept as NaN. `missing_values` gives the numbers that mean the same in a column.
    For an `anomaly` design only the normal rows get a class, and with no label that is all of them.
    With `idle`, class 0 is rest, and need have no rows.
    """
    timed = read_timed(paths, channels, ignore, [*([label] if label else USUAL_COLUMNS), *filter(None, [subject])])
    sheets = [each.sheet for each in timed]
    first = sheets[0]
    column = _label_column(first, label, optional=anomaly and not (positive or negative))
    values = _label_values(sheets, column, [*positive, *negative])
    choose = normal_labels if anomaly else partial(choose_labels, idle=idle)
    labels, notes = choose(listing(paths, 3), column, _found(values), positive, negative)
    classes = _classes(values, labels)
    if anomaly:
        labels, classes = labels.replace(positive=(ANOMALY,)), np.where(classes == 0, 0, NO_CLASS)
        if classes.max() == NO_CLASS:
            seen = listing(list(_found(values)))
            raise InputError(f"{first.path}: no row is normal; choose --negative among {seen}")
    spared = {column, *_named(first, ignore, "--ignore")}
    asked, classed = _named(first, channels, "--channels"), classes != NO_CLASS
    subjects = None
    if subject is not None:
        subject = _subject_column(first, subject, column, asked)
        subjects, note = _subjects(sheets, subject, values, classed)
        spared, notes = spared | {subject}, [*notes, note]
    clock = {each.sheet.names[place] for each in timed if each.clock for place in each.clock.places}
    readings, left = {}, {}
    for name in (name for name in dict.fromkeys(asked or first.names) if name not in spared):
        if not asked and (lacking := [s.path for s in sheets if find_column(s.names, name) is None]):
            left[name] = f"not in {lacking[0]}"
        elif not asked and (name in clock or _bookkeeping(first, name)):
            left[name] = _TIME if name in clock else _COUNTER
        else:
            readings[name] = _readings(sheets, name, missing_values(name))
            fault = _fault(first, name, readings[name][classed], bool(asked), missing)
            if anomaly and fault == _CONSTANT:
                fault = None if asked else f"{fault}; --channels can ask for it, to alarm at any change"
            if fault:
                left[name] = fault
    ramps = [name for name in readings if left.get(name) == _COUNTER]
    if readings.keys() <= left.keys() and len(ramps) == 1:
        del left[ramps[0]]  # with nothing else to go on, it is a sweep on the bench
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
    log = assemble(timed, readings, labels, classes, [*notes, *_unlabelled(values, labels, classes)], missing, subjects)
    if not anomaly and not np.isin(range(idle, len(labels.classes)), log.classes).all():
        raise InputError(
            f"{first.path}: every row of one class has an empty cell ({'; '.join(log.notes[-3:])}); "
            "--ignore that column"
        )
    unusable = tuple(name for name in dict.fromkeys([*first.names, *left]) if name not in readings)
    notes = [*log.notes, *testing_note(log.paths), *duplicates_note(log)]
    return replace(log, unusable=unusable, notes=tuple(notes), adc_bits=width_of([sheet.path for sheet in sheets]))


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
    """The design's inputs and, if `labelled`, each row's class. None means if it has labels.

    `label`, `positive` and `negative` are for an anomaly design, which need not have been made with a label.
    `incomplete` keeps rows that lack a reading, even if the design cannot decide them.
    Of a labelled log that is faster than the design's node, it keeps the rows that the node would sample.
    """
    if not paths:
        raise InputError("no log was given; name at least one")
    names, labels = [each.name for each in design.inputs], design.labels
    columns = [label or labels.column] if label or labels.column else USUAL_COLUMNS
    timed = read_timed(paths, names, (), columns)
    sheets, declared = [each.sheet for each in timed], (design.made and design.made.missing_values) or {}
    if labelled is None:
        labelled = labels.column == "file" or all(find_column(s.names, labels.column) is not None for s in sheets)
    values, notes = None, list[str]()
    if labelled and design.finds_anomalies:
        labels, values, notes = _faults(sheets, labels, label, positive, negative)
    elif labelled:
        values = _label_values(sheets, labels.column, sum(labels.classes, ()))
    readings = {name: _readings(sheets, name, declared.get(name, ())) for name in names}
    classes = None
    if values:
        notes += _unlabelled(values, labels, classes := _classes(values, labels))
    log = assemble(timed, readings, labels, classes, notes, incomplete or design.no_reading is not None)
    if labelled and design.made and (period := design.made.period_ms) and period > (log.period_ms or period):
        return sampled_every(log, period, design.remembers)
    return log


def _faults(
    sheets: Sequence[Sheet], own: Labels, label: str | None, positive: Sequence[str], negative: Sequence[str]
) -> tuple[Labels, Values, list[str]]:
    """What an anomaly design's `own` labels, or else the user's, make of these logs."""
    first = sheets[0]
    if label is None and (own.column == "file" or (own.column and find_column(first.names, own.column) is not None)):
        label = own.column
    column = _label_column(first, label, optional=not (positive or negative))
    if column and key(column) == key(own.column) and not (positive or negative):
        negative = own.negative
    values = _label_values(sheets, column, [*positive, *negative])
    labels, notes = normal_labels(first.path, column, _found(values), positive, negative)
    return labels, values, notes if column else ["taking every row as normal; if some are faults, give --label"]


def _named(sheet: Sheet, pieces: Sequence[str], use: str) -> list[str]:
    """The columns in a list that was split at commas, which their own names may hold."""
    spelt = {tuple(key(piece) for piece in name.split(",") if piece.strip()): name for name in sheet.names}
    names, rest = [], list(pieces)
    while rest:
        size = next((n for n in range(len(rest), 1, -1) if tuple(map(key, rest[:n])) in spelt), 1)
        names.append(spelt[tuple(map(key, rest[:size]))] if size > 1 else sheet.names[_place(sheet, rest[0], use)])
        del rest[:size]
    return names


def _place(sheet: Sheet, name: str, use: str) -> int:
    if (place := find_column(sheet.names, name)) is not None:
        return place
    near = difflib.get_close_matches(key(name), [key(each) for each in sheet.names], 1)
    hint = f"did you mean {next(n for n in sheet.names if key(n) == near[0])}? " if near else ""
    raise InputError(f"{sheet.path}: no column {name!r} for {use}; {hint}It has {listing(sheet.names, 30)}")


def _label_column(sheet: Sheet, label: str | None, optional: bool) -> str:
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
    name = sheet.names[_place(sheet, label, "--label")]
    if any(key(other).startswith(f"{key(name)} #") for other in sheet.names):
        raise InputError(f"{sheet.path}: two columns are called {name}; rename the one that is not the label")
    return name


def _label_values(sheets: Sequence[Sheet], column: str, known: Sequence[str]) -> Values:
    if not column:
        return np.zeros(sum(len(sheet.lines) for sheet in sheets), np.int64), [NORMAL]
    if _is_the_file(sheets[0], column):
        refuse_multi_label(paths := [sheet.path for sheet in sheets])
        return _by_file(sheets, file_labels(paths, known))
    return _cells(sheets, column, "the label")


def _subject_column(sheet: Sheet, subject: str, label: str, channels: Collection[str]) -> str:
    if _is_the_file(sheet, key(subject)):
        return "file"
    name = sheet.names[_place(sheet, subject, "--subject")]
    if name == label or name in channels:
        raise InputError(f"{name} is both --subject and {'the label' if name == label else 'a channel'}; make it one")
    return name


def _subjects(sheets: Sequence[Sheet], column: str, labels: Values, classed: Bools) -> tuple[Ints, str]:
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
        index, cells = sheet.texts(_place(sheet, column, use))
        indices.append(index + len(spellings))
        spellings += cells
    return np.concatenate(indices), spellings


def _found(values: Values) -> Counter[str]:
    """How many rows have each spelling."""
    found: Counter[str] = Counter()
    for spelling, rows in zip(values[1], np.bincount(values[0]).tolist(), strict=True):
        found[spelling] += rows
    return found


def _classes(values: Values, labels: Labels) -> Ints:
    """Each row's decision, or NO_CLASS if its label is none of theirs."""
    decision = {label_key(v): k for k, side in enumerate(labels.classes) for v in side}
    return np.array([decision.get(label_key(spelling) or BLANK, NO_CLASS) for spelling in values[1]])[values[0]]


def _readings(sheets: Sequence[Sheet], name: str, missing_values: Collection[float]) -> Floats:
    readings = np.concatenate([sheet.numbers(_place(sheet, name, "a channel")) for sheet in sheets])
    readings[np.isin(readings, list(missing_values))] = np.nan
    return readings


def _bookkeeping(sheet: Sheet, name: str) -> bool:
    return named_as_bookkeeping(name) or (name in sheet.unnamed and name == sheet.names[0])


def _fault(sheet: Sheet, name: str, readings: Floats, asked: bool, missing: bool) -> str | None:
    """Why this column cannot be a channel."""
    present = readings[~np.isnan(readings)]
    if len(present) <= (0 if asked or missing else len(readings) // 2):
        cells = sheet.texts(sheet.names.index(name))[1]
        return "empty" if all(map(is_empty, cells)) else "mostly empty or text" if len(present) else "not numbers"
    if present.min() == present.max():
        return _CONSTANT
    return _COUNTER if not asked and runs_like_a_counter(name, present) else None


def _unlabelled(values: Values, labels: Labels, classes: Ints) -> list[str]:
    rows = classes == NO_CLASS
    kept = labels.names[:1] if labels.positive == (ANOMALY,) and classes.max() < 1 else labels.names
    others = sorted({values[1][k] or "blank" for k in np.unique(values[0][rows])})
    left_out = f"left out {count(int(rows.sum()), 'row')} whose {labels.column} is {listing(others)}"
    return [f"{left_out}, and not {' or '.join(kept)}"] * bool(others)
