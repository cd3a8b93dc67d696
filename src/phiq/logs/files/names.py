"""Works out the class and the subject of each recording from the names of its file and folders."""

import os
import re
from collections.abc import Collection, Sequence
from string import digits

from phiq.core.words import key, listing
from phiq.logs.cells import letters
from phiq.logs.files.sources import stem
from phiq.logs.files.takes import (
    bare_forms,
    is_take,
    undated,
    without_likely_takes,
    without_number,
    without_plain_takes,
)

_DOT = re.compile(
    r"(?<!\d)\.|(?<!^\d)(?<!^\d\d)\. |\.(?! |\d{1,3}[^\W\d_]{1,4}(?![^\W_]))"
)  # not in load0.5kg, 1. walk
_SPLIT = re.compile("train(ing)?|test(ing)?|val(id|idation)?|dev", re.IGNORECASE)


def _folders(path: str) -> list[str]:
    """Return the names of the folders that hold a file, innermost first."""
    return os.path.abspath(path).split(os.sep)[-2::-1]  # noqa: PTH100, PTH206


def _tell_apart(names: Sequence[str]) -> bool:
    return all(names) and len(set(map(key, names))) > 1


def _past_takes(folders: Sequence[str]) -> int:
    """Count a file's innermost folders whose names are only the number or date of a take."""
    return next((depth for depth, name in enumerate(folders) if not is_take(name)), 0)


def _class_folders(paths: Sequence[str]) -> list[str]:
    """Return the folder that names each file's class: its own, or the one above any numbered or dated folders."""
    chains = [_folders(path) for path in paths]
    shared = len(os.path.commonprefix([chain[::-1] for chain in chains]))  # noqa: RUF071
    depths = [depth if (depth := _past_takes(chain)) < len(chain) - shared else 0 for chain in chains]
    above = [chain[depth] for chain, depth in zip(chains, depths, strict=True)]
    return above if _tell_apart(above) and not all(map(_SPLIT.fullmatch, above)) else [chain[0] for chain in chains]


def _classes(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the class that each name gives, twice: without likely take numbers, and without only certain ones."""
    dateless = [undated(name) for name in names]
    bare, dots = without_plain_takes(dateless), [_DOT.search(name) for name in dateless]
    prefixes = [
        undated(own[: dot.start()]) if dot else rest for own, dot, rest in zip(dateless, dots, bare, strict=True)
    ]
    undotted = [place for place, dot in enumerate(dots) if not dot]
    likely = without_likely_takes([prefixes[k] for k in undotted], [names[k] for k in undotted])
    shortest = list((dict(enumerate(prefixes)) | dict(zip(undotted, likely, strict=True))).values())
    numbered = [without_number(name) for name in names]
    cautious = next(filter(_tell_apart, (prefixes, bare, dateless, numbered)), list(names))
    return shortest, cautious


def _class_names(paths: Sequence[str], known: Collection[str]) -> tuple[list[str], bool]:
    """Return the file or folder name that gives each file's class, and whether the names are folders'."""
    stems, labels = [stem(path) for path in paths], tuple(filter(None, map(key, known)))
    if labels and not any(key(each).startswith(labels) for each in stems):
        own = [_folders(path)[0] for path in paths]  # walk/anna.csv looks like anna/walk.csv until a class is known
        if any(key(each) in labels for each in own) and (_tell_apart(own) or len(labels) > 1):
            return own, True
    wordings = {letters(undated(each)) for each in stems}
    by_folder = len({tuple(_folders(path)) for path in paths}) > 1 and (len(wordings) == 1 or all(map(is_take, stems)))
    folders = _class_folders(paths) if by_folder else []
    return (folders, True) if len(set(folders)) > 1 else (stems, False)


def file_labels(paths: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return each file's label, from its name or its folder's.

    walk.anna.csv, walk3.csv and walk/3.csv are recordings of walk. If walk is `known`, so is walk_fast.csv.
    """
    names, by_folder = _class_names(paths, known)
    one_name, longest_first = len(set(map(stem, paths))) == 1, sorted(known, key=len, reverse=True)
    by_key = {key(label): label for label in known}
    # Beside left.1.csv, left-right.1.csv is another class.
    dotted = {key(name[: dot.start()]) for name in names if (dot := _DOT.search(undated(name)))}

    def is_of_class(label: str, own: str) -> bool:
        if not own.startswith(label):
            return False
        rest = own[len(label) :]
        if by_folder:
            return not rest or (is_take(rest) and not (label[-1:] + rest[0]).isdigit())
        if label in dotted and _DOT.search(undated(rest)):
            return rest[0] == "."
        return not (rest[:1].isdigit() if label[-1:].isdigit() else rest[:1].isalpha())

    def known_class(path: str, name: str, otherwise: str) -> str:
        whole, folders = (key(path), key(os.path.basename(path))), _folders(path)  # noqa: PTH119
        in_folder = by_folder or one_name or is_take(stem(path))
        if by_folder and key(folders[0]) in by_key:
            return by_key[key(folders[0])]
        for own in dict.fromkeys(map(key, [name, *bare_forms(undated(name))])):
            for label in longest_first:
                if is_of_class(key(label), own) or key(label) in whole:
                    return label
        above = bare_forms(undated(folders[_past_takes(folders)])) if in_folder else []
        tries = [folders[0], *above, *map(without_number, above), *(own.rstrip(digits) for own in (*above, folders[0]))]
        return next((by_key[key(each)] for each in tries if in_folder and key(each) in by_key), otherwise)

    shortest, cautious = _classes(names)
    classes = shortest if _tell_apart(shortest) else cautious
    return [known_class(*each) for each in zip(paths, names, classes, strict=True)] if known else classes


def file_states(paths: Sequence[str]) -> list[str]:
    """Return the state that each file's name gives. All may give the same, as idle.1.csv and idle.2.csv do."""
    return ["" if is_take(name) else name for name in _classes(_class_names(paths, ())[0])[0]]


def numbers_note(paths: Sequence[str], labels: Sequence[str], known: Collection[str]) -> list[str]:
    """Return a note on how numbers in the names were read, if they could number either takes or classes."""
    names, by_folder = _class_names(paths, known)
    rows = [row for row in zip(names, labels, _classes(names)[1], strict=True) if row[1] not in known]
    ending = "/" if by_folder else os.path.splitext(paths[0])[1]  # noqa: PTH122
    if merged := [(name, label) for name, label, cautious in rows if key(label) != key(cautious)]:
        name, label = merged[0]
        takes = listing(list(dict.fromkeys(own for own, other in merged if other == label)), 3)
        return [f"taking {takes} as takes of {label}; if each number is a class, name them like {name}.1{ending}"]
    kinds: dict[str, dict[str, None]] = {}
    for name, label, _ in rows:
        if not name.startswith(f"{label}.") and (kind := re.sub(r"[\W\d_]+", " ", label).strip()):
            kinds.setdefault(key(kind), {})[label] = None
    return [
        f"taking {listing(list(own), 3)} as different classes; if they are takes, name them like {kind}.1{ending}"
        for kind, own in kinds.items()
        if len(own) > 1
    ][:1]


def file_subjects(paths: Sequence[str], classes: Collection[str]) -> list[str]:
    """Return each file's subject: close.anna.csv, close/anna-2.csv and anna/close.2.csv are anna's.

    All the subjects are empty unless every path names one.
    """
    classes = {*map(key, classes)}
    leading = re.compile(rf"^(?:{'|'.join(map(re.escape, sorted(classes, key=len, reverse=True)))})(?![^\W\d_])[._ -]*")
    names = [leading.sub("", key(stem(path))).partition(".")[0] for path in paths]
    worded = [name if any(map(str.isalpha, name)) else "" for name in names]
    folders = [next((each for each in _folders(path) if key(each) not in classes), "") for path in paths]
    tries = ([without_number(name) for name in worded], worded, folders, names)
    return next(filter(_tell_apart, tries), names if all(names) else [""] * len(paths))
