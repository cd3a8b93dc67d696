"""Labels the rows of logs that have no label column, from spans of time, Edge Impulse's files or the files' names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from phiq.core.errors import InputError
from phiq.core.words import count, listing
from phiq.logs.cells import label_key
from phiq.logs.files.names import file_labels, numbers_note
from phiq.logs.files.sources import stem
from phiq.logs.labels.classes import RowLabels
from phiq.logs.sheet import Sheet
from phiq.logs.spans.finding import by_log, files_beside, read_spans
from phiq.logs.spans.impulse import impulse_labels
from phiq.logs.spans.parsing import SpanFile
from phiq.logs.spans.placing import Run, place_spans

FILE = "file"
SPANS = "label"
"""What a design calls its label if that came from a file of spans. It does not remember the file."""
EVENT = "event"
"""The label of spans that have no text."""

Classes = Sequence[Sequence[str]]
"""The label values of each class, as far as they are known. The first class is the negative one."""
Runs = dict[int, list[Run]]
"""The runs of labelled rows in each log, keyed by the log's index."""


def from_span_file(sheets: Sequence[Sheet], path: str, classes: Classes, rate: float | None) -> RowLabels:
    """Label the rows of all the logs from the one file of spans at `path`."""
    paths, notes = [sheet.path for sheet in sheets], list[str]()
    if is_impulse := path.lower().endswith(".labels"):
        if not (listed := impulse_labels(paths, Path(path))):
            raise InputError(f"{path}: it lists none of {listing(paths, 3)}; keep it in the folder that it came in")
        runs = _placed(sheets, listed, rate, notes)
    elif not (file := read_spans(path)).spans:
        raise InputError(f"{path}: it has no spans; give it a line of start, end and label for each")
    elif any(span.file for span in file.spans):
        runs = _placed(sheets, by_log(file, paths), rate, notes)
    else:
        runs = dict(enumerate(place_spans(file, sheets, rate, notes)))
    if bare := [log for place, log in enumerate(paths) if not runs.get(place)]:
        notes.append(f"{path} has no span in {listing(bare, 3)}")
    return _expanded(SPANS, sheets, runs, classes, notes, opposite=not is_impulse)


def spans_beside(sheets: Sequence[Sheet]) -> dict[int, Path]:
    """Return the file of spans beside each log that has one, keyed by the log's index."""
    own = [[sheet.path, *sheet.files] for sheet in sheets]
    found = files_beside(dict.fromkeys(path for paths in own for path in paths))
    return {k: found[path] for k, paths in enumerate(own) for path in reversed(paths) if path in found}


def from_each_file(column: str, sheets: Sequence[Sheet], classes: Classes, rate: float | None) -> RowLabels:
    """Label each log's rows from the spans beside it, or else info.labels, or else its name."""
    paths, known = [sheet.path for sheet in sheets], [value for values in classes for value in values]
    beside, listed = spans_beside(sheets), impulse_labels(paths)
    notes = [f"taking the labels from the spans in {listing(list(beside.values()), 3)}"] if beside else []
    runs = _placed(sheets, listed | {place: read_spans(file) for place, file in beside.items()}, rate, notes)
    given = list(dict.fromkeys(run.label for own in runs.values() for run in own))
    named, stated = file_labels(paths, [*known, *filter(None, given)]), {*map(label_key, known + given)}
    if changed := [
        paths[place]
        for place, own in listed.items()
        if isinstance(own, str) and label_key(named[place]) in stated - {label_key(own)}
    ]:
        notes.append(f"info.labels gives {listing(changed, 3)} another class than the name does, and it wins")
    if not runs:
        notes += numbers_note(paths, named, known)
    for place in sorted(set(range(len(sheets))) - runs.keys()):
        if beside and label_key(named[place]) not in stated:
            raise InputError(
                f"{paths[place]}: other logs have a file of spans, and it has none; add {stem(paths[place])}.txt, "
                "which may be empty, or begin its name with its class"
            )
        runs[place] = [Run(0, len(sheets[place]), named[place])]
    return _expanded(column, sheets, runs, classes, notes, opposite=bool(beside))


def _placed(sheets: Sequence[Sheet], given: Mapping[int, str | SpanFile], rate: float | None, notes: list[str]) -> Runs:
    """Turn the one label or the spans that are `given` for each log into runs of rows, and add to the notes."""
    return {
        k: [Run(0, len(sheets[k]), own)] if isinstance(own, str) else place_spans(own, [sheets[k]], rate, notes)[0]
        for k, own in given.items()
    }


def _opposite(label: str, classes: Classes) -> str:
    """Name the class of the rows that are not `label`: the other class of a two-class design, or "not LABEL"."""
    negative, positive = classes if len(classes) == 2 else ((), ())
    others = positive if label_key(label) in map(label_key, negative) else negative
    return others[0] if others else f"not {label}"


def _expanded(
    column: str, sheets: Sequence[Sheet], runs: Runs, classes: Classes, notes: list[str], opposite: bool
) -> RowLabels:
    """Expand the runs into a label for each row of the logs.

    Rows in no span have no label. With `opposite`, they are the other class if the spans name only one.
    """
    numbers, codes, lengths = {"": 0}, list[int](), list[int]()
    unnamed = EVENT if opposite and not any(run.label for own in runs.values() for run in own) else ""
    for place, log in enumerate(sheets):
        reached = 0
        for first, stop, label in runs.get(place, ()):
            codes += [0, numbers.setdefault(label or unnamed, len(numbers))]
            lengths += [first - reached, stop - first]
            reached = stop
        codes.append(0)
        lengths.append(len(log) - reached)
    spellings, rest = list(numbers), sum(length for code, length in zip(codes, lengths, strict=True) if not code)
    if opposite and rest and len(set(map(label_key, spellings[1:]))) == 1:
        spellings[0] = _opposite(spellings[1], classes)
        notes.append(f"the spans name only {spellings[1]}; taking the other {count(rest, 'row')} as {spellings[0]}")
    elif opposite and len(spellings) == 1 and len(classes) == 2 and classes[0]:
        spellings[0] = classes[0][0]
        notes.append(f"there are no spans; taking every row as {spellings[0]}")
    return RowLabels(column, np.repeat(np.array(codes, np.min_scalar_type(-len(numbers))), lengths), spellings, notes)
