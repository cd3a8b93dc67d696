"""Turns the values in a label column into classes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from phiq.core.arrays import Ints, blocks
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS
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


@dataclass
class RowLabels:
    """The label of each row of the logs."""

    column: str
    """The label's name, which is empty if the logs have none and every row is taken as normal."""
    index: Ints
    """Each row's index into `spellings`."""
    spellings: list[str]
    notes: list[str] = field(default_factory=list)

    def rows_by_spelling(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for block in blocks(len(self.index)):
            for spelling, rows in zip(self.spellings, np.bincount(self.index[block]).tolist(), strict=False):
                found[spelling] += rows
        return +found

    def classes(self, labels: Labels) -> Ints:
        """Return each row's class, or NO_CLASS if its label belongs to no class."""
        decision = {label_key(value): k for k, side in enumerate(labels.classes) for value in side}
        classes = [decision.get(label_key(spelling) or BLANK, NO_CLASS) for spelling in self.spellings]
        return np.array(classes, np.min_scalar_type(-len(labels.classes) - 1))[self.index]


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


class _Tally:
    """The distinct values of a label column, of which there must be two. Both mappings are keyed by `label_key`."""

    def __init__(self, place: str, column: str, found: Counter[str], blank_is_a_class: bool) -> None:
        self.place, self.column, self.spelling, self.rows = place, column, dict[str, str](), Counter[str]()
        for value, count in found.most_common():
            if label_key(value) or blank_is_a_class:
                self.spelling.setdefault(each := label_key(value) or BLANK, " ".join(value.split()) or BLANK)
                self.rows[each] += count
        if len(self.rows) == 1 and (blanks := found.total() - self.rows.total()):
            raise InputError(
                f"{place}: {column} has only {self.listed()}, and {blanks:,} blank labels; "
                "if blank means that nothing happened, add --negative blank"
            )
        if len(self.rows) < 2:
            raise InputError(
                f"{place}: {column} has only {self.listed() or 'empty cells'}; a design needs rows of two classes, "
                "or --anomaly to design from normal rows alone"
            )

    def listed(self, values: Sequence[str] | None = None) -> str:
        """List some values, or else the commonest, each with its number of rows."""
        values = values or [each for each, _ in self.rows.most_common(MOST_VALUES)]
        return listing([f"{self.spelling[each]} ({self.rows[each]:,})" for each in values])


def choose_labels(
    place: str, rows: RowLabels, positive: Sequence[str], negative: Sequence[str], idle: bool = False
) -> Labels:
    """Group the rows' labels into classes, as the log spells them, and add to the rows' notes what was assumed.

    With `idle`, class 0 must mean that nothing is happening, so it is a new one unless the log has such a value.
    """
    column, found = rows.column, rows.rows_by_spelling()
    if "blank" not in map(label_key, found):
        positive, negative = ([BLANK if key(v) == "blank" else v for v in side] for side in (positive, negative))
    tally = _Tally(place, column, found, BLANK in map(key, (*positive, *negative)))
    stated, values = bool(positive or negative), len(tally.rows)
    added = [[IDLE]] if idle and not (stated or _quiet(tally.spelling) or label_key("0") in tally.rows) else []
    if values > (MOST_VALUES if stated else MAX_CLASSES - len(added)):
        raise InputError(
            f"{place}: {column} has {values:,} values, so it looks like a measurement or an ID, and is no label. "
            f"A design has at most {MAX_CLASSES} classes; choose another --label, or add a column that names the class"
        )
    if stated:
        return _two_sides(tally, positive, negative, rows.notes)
    if values + len(added) > 2:
        return Labels.of(column, added + _many(tally))
    return Labels.of(column, [[name] for name in quiet_first([*tally.spelling.values()])])


def _two_sides(tally: _Tally, positive: Sequence[str], negative: Sequence[str], notes: list[str]) -> Labels:
    """Make two classes from the values that the user named. If one side is not given, it takes all other values."""
    place, column, spelling, rows = tally.place, tally.column, tally.spelling, tally.rows
    for value in (*positive, *negative):
        if label_key(value) not in rows:
            raise InputError(f"{place}: no row has {column} = {value}; choose among {tally.listed()}")
    ones, zeros = set(map(label_key, positive)), set(map(label_key, negative))
    if ones & zeros:
        raise InputError(f"{spelling[min(ones & zeros)]} is both --positive and --negative; make it one of them")
    if not (ones and zeros) and len(rest := [each for each in rows if each not in ones | zeros]) > 1:
        notes.append(f"taking {column} = {tally.listed(rest)} all as {'negative' if ones else 'positive'}")
    ones, zeros = ones or rows.keys() - zeros, zeros or rows.keys() - ones
    if not (ones and zeros):
        raise InputError(
            f"{place}: every value of {column} is on one side; leave some of {tally.listed()} to the other"
        )
    return Labels.of(column, [[spelling[each] for each in sorted(side)] for side in (zeros, ones)])


def _many(tally: _Tally) -> list[list[str]]:
    """Return a class for each value, in order of number or name, except that one that sounds quiet is class 0."""
    spelling, rows = tally.spelling, tally.rows
    if rare := [spelling[each] for each in rows if rows[each] < FEWEST_ROWS]:
        raise InputError(
            f"{tally.place}: {tally.column} is {listing(rare)} in under {FEWEST_ROWS} rows, too few for a class; "
            "correct those rows, or choose two sides with --positive and --negative"
        )
    order = sorted(rows, key=float if all(map(is_number, spelling.values())) else None)
    return [[spelling[each]] for each in dict.fromkeys([*_quiet(spelling)[:1], *order])]


def _quiet(spelling: dict[str, str]) -> list[str]:
    """Return the values that could be class 0, with the plainly quiet ones first."""
    senses = {each: sense_of(text) for each, text in spelling.items()}
    return sorted((each for each in senses if senses[each] <= Sense.ABSENCE), key=lambda each: (senses[each], each))
