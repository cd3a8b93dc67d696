"""From the values in a label column to decisions 0 and 1."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.logs.cells import is_number, key, listing, number
from phiq.core.model.labels import Labels

USUAL_COLUMNS = ("label", "labels", "class", "classes", "target")
MOST_VALUES = 200
_QUIET = re.compile(
    r"no|off|none|normal|ok|good|idle|empty|absent|vacant|healthy|neg(ative)?|background|no[nt]?[ _-].*"
)
_NO_LABEL = ("", "nan", "na", "n/a", "#n/a", "null", "?")


def label_key(value: str) -> str:
    """1, 1.0 and TRUE are one label. The key is empty where a row has none."""
    if is_number(value):
        return repr(number(value, ".") + 0.0)
    return "" if key(value) in _NO_LABEL else key(value)


def file_labels(paths: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each file's name, or its folder's if the names are alike. A known label also claims punch-2.csv."""
    stems = [Path(path).stem for path in paths]
    if len(set(stems)) == 1 < len(stems):
        stems = [Path(path).absolute().parent.name for path in paths]

    def claimed(path: str, stem: str) -> str:
        for label in sorted(known, key=len, reverse=True):
            rest = r"(?!\d)" if label[-1:].isdigit() else r"(?![a-z])"
            if re.match(re.escape(key(label)) + rest, key(stem)) or key(label) in (
                key(path),
                key(Path(path).name),
            ):
                return label
        return stem

    return [claimed(path, stem) for path, stem in zip(paths, stems, strict=True)]


def choose_labels(
    place: str, column: str, found: Counter[str], positive: Sequence[str], negative: Sequence[str]
) -> tuple[Labels, list[str]]:
    """`found` counts the rows of each spelling. Returns the labels as the log spells them, and any notes."""
    spelling: dict[str, str] = {}
    rows: Counter[str] = Counter()
    for value, count in found.most_common():
        if each := label_key(value):
            spelling.setdefault(each, " ".join(value.split()))
            rows[each] += count
    seen = listing([f"{spelling[each]} ({count:,})" for each, count in rows.most_common(MOST_VALUES)])
    if len(rows) < 2:
        raise InputError(f"{place}: {column} has only {seen or 'empty cells'}; a design needs rows of two classes")
    if len(rows) > MOST_VALUES:
        raise InputError(f"{place}: {column} has {len(rows):,} values, so it is no label; choose another --label")
    for value in (*positive, *negative):
        if label_key(value) not in rows:
            raise InputError(f"{place}: no row has {column} = {value}; choose among {seen}")
    ones, zeros = ({label_key(value) for value in values} for values in (positive, negative))
    if ones & zeros:
        raise InputError(f"{spelling[min(ones & zeros)]} is both --positive and --negative; make it one of them")
    notes = []
    if not (ones or zeros):
        if len(rows) > 2:
            raise InputError(f"{place}: {column} has the values {seen}; say which raise the alarm with --positive")
        ones = {alarm := _alarm(rows, spelling)}
        if not is_number(spelling[alarm]):
            notes.append(f"taking {column} = {spelling[alarm]} as the alarm; --positive chooses")
    if not (ones and zeros) and len(rest := [each for each in rows if each not in ones | zeros]) > 1:
        others = listing([f"{spelling[each]} ({rows[each]:,})" for each in rest])
        notes.append(f"taking {column} = {others} all as {'negative' if ones else 'positive'}")
    ones, zeros = ones or rows.keys() - zeros, zeros or rows.keys() - ones
    if not (ones and zeros):
        raise InputError(f"{place}: every value of {column} is on one side; leave some of {seen} to the other")
    names = [tuple(spelling[each] for each in sorted(side)) for side in (zeros, ones)]
    return Labels(column=column, negative=names[0], positive=names[1]), notes


def _alarm(rows: Counter[str], spelling: dict[str, str]) -> str:
    """Of two values: the greater number, or the one that the other denies, or else the rarer."""
    if all(map(is_number, spelling.values())):
        return max(rows, key=float)
    denials = {f"{prefix}{each}" for each in rows for prefix in ("no", "not", "non", "un")}
    return min(sorted(rows), key=lambda each: (each in denials or bool(_QUIET.fullmatch(each)), rows[each]))
