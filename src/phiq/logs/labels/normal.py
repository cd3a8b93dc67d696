"""Chooses the labels of an anomaly design: some values are normal, and any other is a fault."""

from collections import Counter
from collections.abc import Iterable, Sequence

from phiq.core.errors import InputError
from phiq.core.model.labels import Labels
from phiq.core.words import listing
from phiq.logs.cells import label_key
from phiq.logs.labels.class_names import Sense, plain_alarms, sense_of
from phiq.logs.labels.classes import BLANK, choose_labels

NORMAL, ANOMALY = "normal", "anomaly"
UNLABELLED = Labels(column="", negative=(NORMAL,), positive=(ANOMALY,))


def normal_labels(
    place: str, column: str, found: Counter[str], positive: Sequence[str], negative: Sequence[str]
) -> tuple[Labels, list[str]]:
    """Split a label column's values into normal and faulty, and return the Labels and notes.

    Unlike for `choose_labels`, the log may have only normal rows, or only faults.
    """
    values, notes = _besides(found, ()), []
    if not column:
        return UNLABELLED, []
    if not (positive or negative):
        if len(values) == 2 and plain_alarms(values, column):
            return choose_labels(place, column, found, (), ())
        negative = [_normal_value(place, column, values, has_blanks=bool(found[""]))]
        notes = [f"taking {column} = {negative[0]} as normal; --negative and --positive choose"]
    for each in positive:
        if not _besides([each], negative):
            raise InputError(f"{each} is both --positive and --negative; make it one of them")
    spelt = {"blank": BLANK} | {label_key(each): each for each in values}
    zeros, ones = ([spelt.get(label_key(each), each) for each in side] for side in (negative, positive))
    if absent := [each for each in (*zeros, *ones) if each not in spelt.values()]:
        notes.append(f"no row has {column} = {listing(absent)}; it has {listing(values)}")
    zeros, ones = zeros or _besides(values, ones) or [NORMAL], ones or _besides(values, zeros) or [ANOMALY]
    return Labels(column=column, negative=zeros, positive=ones), notes


def _normal_value(place: str, column: str, values: Sequence[str], has_blanks: bool) -> str:
    """Return the column's only value or, if that names a fault, "blank". Raise InputError if neither is normal."""
    if len(values) == 1 and sense_of(values[0]) != Sense.TROUBLE:
        return values[0]
    if len(values) == 1 and has_blanks:
        return "blank"
    seen = listing(values) or "only empty cells"
    raise InputError(f"{place}: {column} has {seen}; say which values are normal with --negative")


def _besides(values: Iterable[str], named: Sequence[str]) -> list[str]:
    """Return one spelling of each of the `values` that is neither empty nor in `named`."""
    taken = {"", *map(label_key, named)}
    rest = {label_key(each): " ".join(each.split()) for each in values if label_key(each) not in taken}
    return [rest[each] for each in sorted(rest)]
