"""Strips from the names of files and folders the numbers and dates that tell the takes of one class apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from phiq.core.words import key
from phiq.logs.cells import UNIT

SPARSEST = 3  # takes may skip numbers, but far-apart numbers such as 10, 25 and 100 are quantities

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DATE = (
    rf"{_YEAR}[-_. ]\d\d?[-_. ]\d\d?|\d\d?[-_.]\d\d?[-_.]{_YEAR}|{_YEAR}{_MONTH}{_DAY}|\d\d-\d\d-\d\d"
    rf"|\d\d?[-_ ]?{_MONTH_NAME}[-_ ]?{_YEAR}|(?<![a-z]){_MONTH_NAME}[-_ ]?\d\d?,?[-_ ]{_YEAR}"
    rf"|{_YEAR}[-_ ]{_MONTH_NAME}[-_ ]\d\d?"
)
_CLOCK = r"\d\d?[-_.:h]\d\d(?:[-_.:m]\d\ds?(?:[-_.]\d{3,6})?)?(?: ?[ap]m\b)?|\d{4}(?:\d\d(?:[-_.]?\d{3})?)?"
_DATED = re.compile(
    rf"(?<!\d)(?:(?:{_DATE})(?:(?:[-_T ]{{0,3}}| at )(?:{_CLOCK})(?:Z|\+\d\d[-_:]?\d\d)?)?|1\d{{9}}(?:\d{{3}})?"
    rf"|\d\d{_MONTH}{_DAY}[-_T]\d{{6}})(?!\d)",
    re.IGNORECASE,
)
_COPY = re.compile(r"^copy of |(?:[-_ ]+(?:copy|kopie|copie|copia)(?: ?\d+)?| ?\(\d+\)| ?\[\d+\])+$", re.IGNORECASE)
_NUMBERED = re.compile(r"[._ #-]+\d+$|^\d+$")
_TAKE = "take|trial|rep|repeat|session|attempt|try|rec|recording|part|no|nr"
_ALSO_A_CLASS = "run|test|sample|set|day|round|log|v|t|r"
_JOINED = re.compile(r"(?P<name>.*[^\W\d_])(?P<number>\d+)")
_LEADING = re.compile(r"(?P<number>\d+)(?:[-_ ]+|\. |(?=[^\W\d_]{4}))(?P<name>[^\W\d_].*)")


def _worded(words: str) -> re.Pattern[str]:
    take = rf"(?:{words})[-_ #]?\d+"
    return re.compile(rf"[-_ ]+{take}$|^{take}[-_ ]+(?=\D)|(?<=[a-z])(?=(?-i:[A-Z][a-z])){take}$", re.IGNORECASE)


_TAKE_WORD, _MAYBE_TAKE_WORD = _worded(_TAKE), _worded(_ALSO_A_CLASS)
_ONLY_A_TAKE = re.compile(rf"(?:{_TAKE}|{_ALSO_A_CLASS})?[\W\d_]*\d[\W_]*|[\W_]*", re.IGNORECASE)


def without_number(name: str) -> str:
    return _NUMBERED.sub("", name)


def undated(name: str) -> str:
    """Strip from a name its dates and times, and what a file manager adds to a copy's name."""
    name = _COPY.sub("", name)
    pieces = _DATED.split(name)
    if len(pieces) == 1:
        return name
    first, *rest = (piece.strip("-_ ()[]") for piece in pieces)
    later = "_".join(filter(None, rest))
    if not first:
        return later.lstrip(".")
    return first + later if first.endswith(".") or later.startswith(".") or not later else f"{first}_{later}"


def is_take(name: str) -> bool:
    """Whether a name says only which take it is, as 3, take2 and 2026-03-04 do."""
    return bool(_ONLY_A_TAKE.fullmatch(undated(name)))


def bare_forms(name: str) -> list[str]:
    """Return an undated name, and what it would be without each kind of take number, as in walk_take2 and 01_walk."""
    leading = _LEADING.fullmatch(name)
    return [name, _TAKE_WORD.sub("", name), _MAYBE_TAKE_WORD.sub("", name), leading["name"] if leading else name]


def without_plain_takes(names: Sequence[str]) -> list[str]:
    """Strip from undated names the numbers that are plainly takes: walk_01, walk_take2 and walk_run3."""

    def plain(name: str) -> str:
        return own if (own := _TAKE_WORD.sub("", name)) != name else without_number(name)

    shorter = [_MAYBE_TAKE_WORD.sub("", name) for name in names]
    others = {key(plain(name)) for name, short in zip(names, shorter, strict=True) if name == short}
    # Beside walk_1, slow_run_1 is a take of slow_run.
    return [
        short if short != name and (not others or key(short) in others) else plain(name)
        for name, short in zip(names, shorter, strict=True)
    ]


def without_likely_takes(names: Sequence[str], originals: Sequence[str]) -> list[str]:
    """Strip the numbers from names such as open1 and 01_open, where those numbers run like takes.

    `originals` are the names before plain takes were removed. A name that had several of those is a class as it is.
    """
    takes = Counter(key(name) for name, _ in set(zip(names, (_COPY.sub("", each) for each in originals), strict=True)))
    for pattern in (_LEADING, _JOINED):
        found = [_numbered(name, pattern) for name in names]
        numbers = defaultdict(set)
        for each in filter(None, found):
            numbers[key(each["name"])].add(int(each["number"][:18]))
        bare = {key(name) for name, each in zip(names, found, strict=True) if not each}
        classes = {key(each["name"]) for each in found if each and takes[key(each[0])] > 1}
        merged = _with_takes(numbers, bare, classes, leading=pattern is _LEADING)
        names = [e["name"] if e and key(e["name"]) in merged else n for n, e in zip(names, found, strict=True)]
    return list(names)


def _numbered(name: str, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Split a name into its number and the rest. A leading number with a unit, as in 50 Hz, is no take."""
    found = pattern.fullmatch(name)
    return None if found and pattern is _LEADING and UNIT.fullmatch(found["name"]) else found


def _with_takes(numbers: dict[str, set[int]], bare: set[str], classes: set[str], leading: bool) -> set[str]:
    """Return the names whose `numbers` count takes. `bare` names also come with no number; `classes` keep theirs."""
    merged = {name for name, own in numbers.items() if len(own) + (name in bare) > 1} - classes
    used = {number for name in merged for number in numbers[name]}
    if used and max(used) - min(used) >= SPARSEST * len(used) and min(used) < 10**5:
        return set()
    merged |= {name for name, own in numbers.items() if own <= {0, 1} or (used and leading)} - classes
    return merged if used or len(merged) == len(numbers) > 1 else set()
