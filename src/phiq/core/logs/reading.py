"""Log files to a Log. Whatever is left out is counted and named in its notes."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.logs.cells import is_empty, key, listing
from phiq.core.logs.columns import named_as_bookkeeping, runs_like_a_clock
from phiq.core.logs.labels import USUAL_COLUMNS, choose_labels, file_labels, label_key
from phiq.core.logs.log import NO_CLASS, Log
from phiq.core.logs.sheet import Sheet, find_column, read_sheet
from phiq.core.model.design import MAX_CHANNELS, Design
from phiq.core.model.labels import Labels
from phiq.core.words import count

_CLOCK = "a time, counter or ID; --channels can ask for it"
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
    missing: bool = False,
) -> Log:
    """Every column that can be a channel, or just `channels`, and each row's class.

    If `missing`, an empty cell is kept as NaN.
    """
    sheets = [read_sheet(path, [*channels, *ignore], [label] if label else USUAL_COLUMNS) for path in paths]
    first = sheets[0]
    column = _label_column(first, label)
    index, spellings = values = _label_values(sheets, column, [*positive, *negative])
    found: Counter[str] = Counter()
    for spelling, rows in zip(spellings, np.bincount(index).tolist(), strict=True):
        found[spelling] += rows
    labels, notes = choose_labels(listing(paths, 3), column, found, positive, negative)
    spared = {column, *(first.names[_place(first, name, "--ignore")] for name in ignore)}
    asked = [first.names[_place(first, name, "--channels")] for name in channels]
    classed = _classes(values, labels) != NO_CLASS
    readings, left = {}, {}
    for name in (name for name in dict.fromkeys(asked or first.names) if name not in spared):
        if not asked and (lacking := [s.path for s in sheets if find_column(s.names, name) is None]):
            left[name] = f"not in {lacking[0]}"
            continue
        readings[name] = _readings(sheets, name)
        if fault := _fault(first, name, readings[name][classed], bool(asked), missing):
            left[name] = fault
    ramps = [name for name, fault in left.items() if fault == _CLOCK and not _bookkeeping(first, name)]
    if readings.keys() <= left.keys() and len(ramps) == 1:
        del left[ramps[0]]  # with nothing else to go on, it is a sweep on the bench
    for sheet in sheets[1:] if not asked else ():
        left |= {name: f"not in {first.path}" for name in sheet.names if find_column(first.names, name) is None}
    notes += [
        f"left out column {listing([name for name in left if left[name] == fault], 30)}: {fault}"
        for fault in dict.fromkeys(left.values())
    ]
    readings = {name: each for name, each in readings.items() if name not in left}
    if not readings:
        why = listing([f"{name} is {fault.partition(';')[0]}" for name, fault in left.items()], 6)
        raise InputError(f"{first.path}: no column can be a channel ({why or 'none is left'}); see --channels")
    if len(readings) > MAX_CHANNELS:
        raise InputError(f"{first.path}: {len(readings)} channels, and the limit is {MAX_CHANNELS}; use --channels")
    log = replace(_assemble(sheets, readings, labels, values, notes, missing), unusable=tuple(left))
    if not (np.any(log.classes == 0) and np.any(log.classes == 1)):
        raise InputError(
            f"{first.path}: every row of one class has an empty cell ({'; '.join(log.notes[-3:])}); "
            "--ignore that column"
        )
    return log


def read_for(design: Design, paths: Sequence[StrPath], *, labelled: bool | None = True) -> Log:
    """The design's inputs and, if `labelled`, each row's class. None means if it has labels."""
    if not paths:
        raise InputError("no log was given; name at least one")
    names, labels = [each.name for each in design.inputs], design.labels
    sheets = [read_sheet(path, names, [labels.column]) for path in paths]
    if labelled is None:
        labelled = labels.column == "file" or all(find_column(s.names, labels.column) is not None for s in sheets)
    values = _label_values(sheets, labels.column, [*labels.positive, *labels.negative]) if labelled else None
    missing = design.no_reading is not None
    return _assemble(sheets, {name: _readings(sheets, name) for name in names}, labels, values, [], missing)


def _place(sheet: Sheet, name: str, use: str) -> int:
    if (place := find_column(sheet.names, name)) is not None:
        return place
    near = difflib.get_close_matches(key(name), [key(each) for each in sheet.names], 1)
    hint = f"did you mean {next(n for n in sheet.names if key(n) == near[0])}? " if near else ""
    raise InputError(f"{sheet.path}: no column {name!r} for {use}; {hint}It has {listing(sheet.names, 30)}")


def _label_column(sheet: Sheet, label: str | None) -> str:
    if label is None:
        usual = [name for name in sheet.names if key(name) in USUAL_COLUMNS]
        if len(usual) != 1:
            raise InputError(f"{sheet.path}: say which column is the label with --label: {listing(sheet.names, 30)}")
        return usual[0]
    if find_column(sheet.names, label) is None and key(label) in ("last", "file"):
        return sheet.names[-1] if key(label) == "last" else "file"
    name = sheet.names[_place(sheet, label, "--label")]
    if any(key(other).startswith(f"{key(name)} #") for other in sheet.names):
        raise InputError(f"{sheet.path}: two columns are called {name}; rename the one that is not the label")
    return name


def _label_values(sheets: Sequence[Sheet], column: str, known: Sequence[str]) -> Values:
    if column == "file" and find_column(sheets[0].names, column) is None:
        index = np.repeat(np.arange(len(sheets)), [len(sheet.lines) for sheet in sheets])
        return index, file_labels([sheet.path for sheet in sheets], known)
    indices, spellings = [], list[str]()
    for sheet in sheets:
        index, cells = sheet.texts(_place(sheet, column, "the label"))
        indices.append(index + len(spellings))
        spellings += cells
    return np.concatenate(indices), spellings


def _classes(values: Values, labels: Labels) -> Ints:
    """Each row's decision, or NO_CLASS if its label is neither."""
    decision = {label_key(v): k for k, side in enumerate((labels.negative, labels.positive)) for v in side}
    return np.array([decision.get(label_key(spelling), NO_CLASS) for spelling in values[1]])[values[0]]


def _readings(sheets: Sequence[Sheet], name: str) -> Floats:
    return np.concatenate([sheet.numbers(_place(sheet, name, "a channel")) for sheet in sheets])


def _bookkeeping(sheet: Sheet, name: str) -> bool:
    return named_as_bookkeeping(name) or (name in sheet.unnamed and name == sheet.names[0])


def _fault(sheet: Sheet, name: str, readings: Floats, asked: bool, missing: bool) -> str | None:
    """Why this column cannot be a channel."""
    present = readings[~np.isnan(readings)]
    if not asked and _bookkeeping(sheet, name):
        return _CLOCK
    if len(present) <= (0 if asked or missing else len(readings) // 2):
        cells = sheet.texts(sheet.names.index(name))[1]
        return "empty" if all(map(is_empty, cells)) else "mostly empty or text" if len(present) else "not numbers"
    if present.min() == present.max():
        return "constant"
    return _CLOCK if not asked and runs_like_a_clock(name, present) else None


def _assemble(
    sheets: Sequence[Sheet],
    readings: Mapping[str, Floats],
    labels: Labels,
    values: Values | None,
    notes: list[str],
    missing: bool,
) -> Log:
    """Drop the rows that lack a reading, unless `missing` allows it."""
    files = np.repeat(np.arange(len(sheets)), [len(sheet.lines) for sheet in sheets])
    lines, first = np.concatenate([sheet.lines for sheet in sheets]), sheets[0]
    keep, dropped = np.ones(len(files), dtype=bool), []
    classes = _classes(values, labels) if values else np.full(len(files), NO_CLASS)
    counted = classes != NO_CLASS if values else keep.copy()
    if values and not counted.all():
        others = sorted({values[1][k] or "nothing" for k in np.unique(values[0][~counted])})
        dropped.append(
            f"left out {count(int(np.sum(~counted)), 'row')} whose {labels.column} is {listing(others)}, "
            f"and not {' or '.join(labels.names)}"
        )
    for name, column in readings.items():
        if len(gaps := np.flatnonzero((empty := np.isnan(column)) & keep & counted)) and missing:
            dropped.append(f"{name} has no reading in {count(len(gaps), 'row')}")
        elif len(gaps):
            dropped.append(
                f"left out {count(len(gaps), 'row')} with no number for {name}, "
                f"from {sheets[files[gaps[0]]].path}, line {lines[gaps[0]]}"
            )
        keep &= ~empty | missing
    if not (keep & counted).any():
        raise InputError(f"{first.path}: no row can be used ({dropped[-1]}); check that this is the right log")
    table = np.empty((int(keep.sum()), len(readings)), order="F")
    for place, column in enumerate(readings.values()):
        table[:, place] = column[keep]
    return Log(
        names=tuple(readings),
        units=tuple(first.units[_place(first, name, "a channel")] for name in readings),
        readings=table,
        labels=labels,
        classes=classes[keep],
        recordings=files[keep],
        lines=lines[keep],
        paths=tuple(sheet.path for sheet in sheets),
        notes=(*(note for sheet in sheets for note in sheet.notes), *notes, *dropped),
    )
