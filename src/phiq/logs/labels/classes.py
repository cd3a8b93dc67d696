"""Turns the values in a label column into classes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.model.labels import MAX_CLASSES, Labels
from phiq.core.words import key, listing
from phiq.logs.cells import is_number, label_key
from phiq.logs.labels.class_names import Sense, quiet_first, sense_of

USUAL_COLUMNS = ("label", "labels", "class", "classes", "target")
MOST_VALUES = 200
FEWEST_ROWS = 3  # rows in each of many classes; fewer are more likely a slip in typing
BLANK = "(blank)"
"""Stands for an empty label, where the user makes that a class."""
IDLE = "idle"
PLACEHOLDERS = ("nan", "na", "n/a", "#n/a", "null", "?")
"""What programs write in a cell that has no value."""
SMALLEST_SHARE = 0.05  # the least share of the rows at which a placeholder is taken as a class

Values = tuple[Ints, list[str]]
"""The labels of a log: each row's index into a list of spellings, and that list."""


def placeholders(found: Counter[str], known: Collection[str]) -> list[str]:
    """Return the spellings in a label column, such as NA and null, that mean no label. `known` values are classes."""
    named = set(map(key, known))
    suspects = [each for each in found if key(each) in PLACEHOLDERS and key(each) not in named]
    others = [each for each in found if each and key(each) not in PLACEHOLDERS]
    if named & {BLANK, "blank"} or not others or all(map(is_number, others)):
        return suspects

    def is_a_class(word: str) -> bool:
        if key(word) not in ("na", "null") or found[word] < max(FEWEST_ROWS, SMALLEST_SHARE * found.total()):
            return False
        # R writes NA and SQL writes NULL for a missing value, but null is a usual name for "no activity".
        alike = not word.isupper() or all(each.isupper() for each in others)
        return alike or found[""] > 0 or len(set(map(key, others))) == 1

    classes = {key(each) for each in suspects if is_a_class(each)}
    return [each for each in suspects if key(each) not in classes]


@dataclass(frozen=True)
class _Tally:
    """The distinct values of a label column. Both mappings are keyed by `label_key`."""

    place: str
    column: str
    spelling: dict[str, str]
    rows: Counter[str]

    def listed(self, values: Sequence[str] | None = None) -> str:
        """List some values, or else the commonest, each with its number of rows."""
        values = values or [each for each, _ in self.rows.most_common(MOST_VALUES)]
        return listing([f"{self.spelling[each]} ({self.rows[each]:,})" for each in values])


def _tally(place: str, column: str, found: Counter[str], blank_is_a_class: bool) -> _Tally:
    """Count the rows of each value, whatever its spelling, or raise InputError if there are under two values."""
    tally = _Tally(place, column, {}, Counter())
    for value, count in found.most_common():
        if label_key(value) or blank_is_a_class:
            tally.spelling.setdefault(each := label_key(value) or BLANK, " ".join(value.split()) or BLANK)
            tally.rows[each] += count
    if len(tally.rows) == 1 and (blanks := found.total() - tally.rows.total()):
        raise InputError(
            f"{place}: {column} has only {tally.listed()}, and {blanks:,} blank labels; "
            "if blank means that nothing happened, add --negative blank"
        )
    if len(tally.rows) < 2:
        raise InputError(
            f"{place}: {column} has only {tally.listed() or 'empty cells'}; a design needs rows of two classes, "
            "or --anomaly to design from normal rows alone"
        )
    return tally


def choose_labels(
    place: str, column: str, found: Counter[str], positive: Sequence[str], negative: Sequence[str], idle: bool = False
) -> tuple[Labels, list[str]]:
    """Group a label column's values into classes, and return the Labels as the log spells them, and notes.

    `found` counts the rows of each spelling. With `idle`, class 0 must mean that nothing is happening, so it is a new
    one unless the log has such a value.
    """
    if "blank" not in map(label_key, found):
        positive, negative = ([BLANK if key(v) == "blank" else v for v in side] for side in (positive, negative))
    tally = _tally(place, column, found, BLANK in map(key, (*positive, *negative)))
    stated, values = bool(positive or negative), len(tally.rows)
    added = [[IDLE]] if idle and not (stated or _quiet(tally.spelling) or label_key("0") in tally.rows) else []
    if values > (MOST_VALUES if stated else MAX_CLASSES - len(added)):
        raise InputError(
            f"{place}: {column} has {values:,} values, so it looks like a measurement or an ID, and is no label. "
            f"A design has at most {MAX_CLASSES} classes; choose another --label, or add a column that names the class"
        )
    if stated:
        return _two_sides(tally, positive, negative)
    if values + len(added) > 2:
        return Labels.of(column, added + _many(place, column, tally.rows, tally.spelling)), []
    return Labels.of(column, [[name] for name in quiet_first([*tally.spelling.values()])]), []


def _two_sides(tally: _Tally, positive: Sequence[str], negative: Sequence[str]) -> tuple[Labels, list[str]]:
    """Make two classes from the values that the user named. If one side is not given, it takes all other values."""
    place, column, spelling, rows = tally.place, tally.column, tally.spelling, tally.rows
    for value in (*positive, *negative):
        if label_key(value) not in rows:
            raise InputError(f"{place}: no row has {column} = {value}; choose among {tally.listed()}")
    ones, zeros = set(map(label_key, positive)), set(map(label_key, negative))
    if ones & zeros:
        raise InputError(f"{spelling[min(ones & zeros)]} is both --positive and --negative; make it one of them")
    notes = []
    if not (ones and zeros) and len(rest := [each for each in rows if each not in ones | zeros]) > 1:
        notes.append(f"taking {column} = {tally.listed(rest)} all as {'negative' if ones else 'positive'}")
    ones, zeros = ones or rows.keys() - zeros, zeros or rows.keys() - ones
    if not (ones and zeros):
        raise InputError(
            f"{place}: every value of {column} is on one side; leave some of {tally.listed()} to the other"
        )
    return Labels.of(column, [[spelling[each] for each in sorted(side)] for side in (zeros, ones)]), notes


def _many(place: str, column: str, rows: Counter[str], spelling: dict[str, str]) -> list[list[str]]:
    """Return a class for each value, in order of number or name, except that one that sounds quiet is class 0."""
    if rare := [spelling[each] for each in rows if rows[each] < FEWEST_ROWS]:
        raise InputError(
            f"{place}: {column} is {listing(rare)} in under {FEWEST_ROWS} rows, too few for a class; correct those "
            "rows, or choose two sides with --positive and --negative"
        )
    order = sorted(rows, key=float if all(map(is_number, spelling.values())) else None)
    return [[spelling[each]] for each in dict.fromkeys([*_quiet(spelling)[:1], *order])]


def _quiet(spelling: dict[str, str]) -> list[str]:
    """Return the values that could be class 0, with the plainly quiet ones first."""
    senses = {each: sense_of(text) for each, text in spelling.items()}
    return sorted((each for each in senses if senses[each] <= Sense.ABSENCE), key=lambda each: (senses[each], each))
