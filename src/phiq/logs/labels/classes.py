"""Turns the values in a label column into classes."""

from collections import Counter
from collections.abc import Collection, Sequence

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


def choose_labels(
    place: str, column: str, found: Counter[str], positive: Sequence[str], negative: Sequence[str], idle: bool = False
) -> tuple[Labels, list[str]]:
    """Group a label column's values into classes, and return the Labels as the log spells them, and notes.

    `found` counts the rows of each spelling. With `idle`, class 0 must mean that nothing is happening, so it is a new
    one unless the log has such a value.
    """
    spelling: dict[str, str] = {}
    if "blank" not in map(label_key, found):
        positive, negative = (
            [BLANK if key(value) == "blank" else value for value in side] for side in (positive, negative)
        )
    blank_is_a_class = BLANK in map(key, (*positive, *negative))
    rows: Counter[str] = Counter()
    for value, count in found.most_common():
        if each := label_key(value) or BLANK * blank_is_a_class:
            spelling.setdefault(each, " ".join(value.split()) if label_key(value) else BLANK)
            rows[each] += count
    seen = listing([f"{spelling[each]} ({count:,})" for each, count in rows.most_common(MOST_VALUES)])
    if len(rows) == 1 and (blanks := found.total() - rows.total()):
        raise InputError(
            f"{place}: {column} has only {seen}, and {blanks:,} blank labels; "
            "if blank means that nothing happened, add --negative blank"
        )
    if len(rows) < 2:
        raise InputError(
            f"{place}: {column} has only {seen or 'empty cells'}; a design needs rows of two classes, "
            "or --anomaly to design from normal rows alone"
        )
    idle = idle and not (positive or negative or _quiet(spelling) or label_key("0") in rows)
    if len(rows) > (MOST_VALUES if positive or negative else MAX_CLASSES - idle):
        raise InputError(
            f"{place}: {column} has {len(rows):,} values, so it looks like a measurement or an ID, and is no label. "
            f"A design has at most {MAX_CLASSES} classes; choose another --label, or add a column that names the class"
        )
    if len(rows) + idle > 2 and not (positive or negative):
        classes = [[IDLE]] * idle + _many(place, column, rows, spelling)
        return Labels.of(column, classes), []
    for value in (*positive, *negative):
        if label_key(value) not in rows:
            raise InputError(f"{place}: no row has {column} = {value}; choose among {seen}")
    ones, zeros = ({label_key(value) for value in values} for values in (positive, negative))
    if ones & zeros:
        raise InputError(f"{spelling[min(ones & zeros)]} is both --positive and --negative; make it one of them")
    notes = []
    if not (ones or zeros):
        ones = {label_key(quiet_first([*spelling.values()])[1])}
    if not (ones and zeros) and len(rest := [each for each in rows if each not in ones | zeros]) > 1:
        others = listing([f"{spelling[each]} ({rows[each]:,})" for each in rest])
        notes.append(f"taking {column} = {others} all as {'negative' if ones else 'positive'}")
    ones, zeros = ones or rows.keys() - zeros, zeros or rows.keys() - ones
    if not (ones and zeros):
        raise InputError(f"{place}: every value of {column} is on one side; leave some of {seen} to the other")
    names = [tuple(spelling[each] for each in sorted(side)) for side in (zeros, ones)]
    return Labels(column=column, negative=names[0], positive=names[1]), notes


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
    """The values that could be class 0, with the plainly quiet ones first."""
    senses = {each: sense_of(text) for each, text in spelling.items()}
    return sorted((each for each in senses if senses[each] <= Sense.ABSENCE), key=lambda each: (senses[each], each))
