"""What the names of a folder's files say of each recording."""

import os
import re
from collections.abc import Collection, Sequence

from phiq.core.logs.cells import key
from phiq.core.logs.sources import stem

_DOT = re.compile(r"(?<!\d)\.|\.(?!\d{1,3}[^\W\d_]{1,4}(?![^\W_]))")  # but not the one in load0.5kg
_NUMBERED = re.compile(r"[._ -]+\d+$|^\d+$")


def _folders(path: str) -> list[str]:
    """From the file's own outwards."""
    return os.path.abspath(path).split(os.sep)[-2::-1]  # noqa: PTH100, PTH206


def _tell_apart(names: Sequence[str]) -> bool:
    return all(names) and len(set(map(key, names))) > 1


def file_labels(paths: Sequence[str], known: Sequence[str]) -> list[str]:
    """walk.anna.csv, walk-3.csv and walk/3.csv are recordings of walk. A known label claims walk_fast.csv too."""
    stems, folders = [stem(path) for path in paths], [_folders(path)[0] for path in paths]
    bare = [_NUMBERED.sub("", each) for each in stems]
    heads = [own[: dot.start()] if (dot := _DOT.search(own)) else rest for own, rest in zip(stems, bare, strict=True)]
    by_folder = len(set(folders)) > 1 and len({re.sub(r"[\W\d_]", "", key(each)) for each in stems}) == 1
    plain = folders if by_folder else next(filter(_tell_apart, (heads, bare)), stems)
    one_name, longest_first = len(set(stems)) == 1, sorted(known, key=len, reverse=True)
    # Beside left.1.csv, left-right.1.csv is another class.
    dotted = {key(head) for own, head in zip(stems, heads, strict=True) if own.startswith(f"{head}.")}

    def claims(label: str, own: str) -> bool:
        if by_folder or not own.startswith(label):
            return False
        rest = own[len(label) :]
        if label in dotted and _DOT.search(rest):
            return rest[0] == "."
        return not (rest[:1].isdigit() if label[-1:].isdigit() else rest[:1].isalpha())

    def claimed(path: str, own: str, folder: str, otherwise: str) -> str:
        whole = key(path), key(os.path.basename(path))  # noqa: PTH119
        for label in longest_first:
            if claims(key(label), key(own)) or key(label) in whole:
                return label
        numbered = one_name or not any(map(str.isalpha, own))
        return next((label for label in known if numbered and key(label) == key(folder)), otherwise)

    return [claimed(*each) for each in zip(paths, stems, folders, plain, strict=True)]


def file_subjects(paths: Sequence[str], classes: Collection[str]) -> list[str]:
    """close.anna.csv, close/anna-2.csv and anna/close.2.csv are anna's. All are empty unless every name says."""
    classes = {*map(key, classes)}
    leading = re.compile(rf"^(?:{'|'.join(map(re.escape, sorted(classes, key=len, reverse=True)))})(?![^\W\d_])[._ -]*")
    names = [leading.sub("", key(stem(path))).partition(".")[0] for path in paths]
    worded = [name if any(map(str.isalpha, name)) else "" for name in names]
    folders = [next((each for each in _folders(path) if key(each) not in classes), "") for path in paths]
    tries = ([_NUMBERED.sub("", name) for name in worded], worded, folders, names)
    return next(filter(_tell_apart, tries), names if all(names) else [""] * len(paths))
