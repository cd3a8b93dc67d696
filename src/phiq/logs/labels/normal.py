"""Chooses the labels of an anomaly design: some values are normal, and any other is a fault."""

from collections.abc import Iterable, Sequence

from phiq.core.errors import InputError
from phiq.core.model.labels import Labels
from phiq.core.words import listing
from phiq.logs.cells import label_key
from phiq.logs.labels.class_names import Sense, plain_alarms, sense_of
from phiq.logs.labels.classes import BLANK, RowLabels, choose_labels

NORMAL, ANOMALY = "normal", "anomaly"


def normal_labels(place: str, rows: RowLabels, positive: Sequence[str], negative: Sequence[str]) -> Labels:
    """Split the rows' labels into normal and faulty, and add to the rows' notes what was assumed.

    Unlike for `choose_labels`, the log may have only normal rows, or only faults.
    """
    if not (column := rows.column):
        return Labels(column="", negative=(NORMAL,), positive=(ANOMALY,))
    values = _besides(found := rows.rows_by_spelling(), ())
    if not (positive or negative):
        if len(values) == 2 and plain_alarms(values, column):
            return choose_labels(place, rows, (), ())
        negative = [_normal_value(place, column, values, has_blanks=bool(found[""]))]
        rows.notes.append(f"taking {column} = {negative[0]} as normal; --negative and --positive choose")
    for each in positive:
        if not _besides([each], negative):
            raise InputError(f"{each} is both --positive and --negative; make it one of them")
    spelt = {"blank": BLANK} | {label_key(each): each for each in values}
    zeros, ones = ([spelt.get(label_key(each), each) for each in side] for side in (negative, positive))
    if absent := [each for each in (*zeros, *ones) if each not in spelt.values()]:
        rows.notes.append(f"no row has {column} = {listing(absent)}; it has {listing(values)}")
    zeros, ones = zeros or _besides(values, ones) or [NORMAL], ones or _besides(values, zeros) or [ANOMALY]
    return Labels(column=column, negative=zeros, positive=ones)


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
