"""Finds a log's target, whether in its own column or in a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS
from phiq.core.words import listing
from phiq.logs.quantities import Quantity, with_names
from phiq.logs.sheet import find_column
from phiq.logs.targets.column import Target, check_mostly_present, missing_note, target_column
from phiq.logs.targets.reference import Reference, read_reference
from phiq.logs.timing.recordings import TimedSheet


class Truth(NamedTuple):
    name: str
    column: str
    """The log's own column that holds the target, or "". Beside a reference, a column of that name is a sensor's."""
    classes: Ints
    """0 for each row that may have a target, and NO_CLASS for the others."""
    values: Quantity | None
    """Each row's target, unless a reference is still to be joined."""
    reference: Reference | None
    notes: list[str]


def read_truth(timed: Sequence[TimedSheet], target: Target, inputs: Sequence[str] = ()) -> Truth:
    """Read the target. `inputs` are those of a finished design, if the logs are to measure one."""
    if target.reference:
        reference = read_reference(target, [path for each in timed for path in each.files])
        classes: Ints = np.zeros(sum(len(each.starts) for each in timed), np.int8)
        return Truth(reference.name, reference.name if reference.is_the_log else "", classes, None, reference, [])
    sheets = [each.sheet for each in (with_names(timed, [target.name]) if inputs else timed)]
    first = sheets[0]
    if inputs and find_column(first.names, target.name) in (None, *first.places(inputs)):
        raise InputError(
            f"{first.path}: no column has the true {target.name} to compare with; give its file with --reference. "
            f"The log has {listing(first.names, 30)}"
        )
    name, values = target_column(sheets, target)
    check_mostly_present(first.path, name, values, timed=all(each.clock for each in timed))
    classes = np.where(np.isnan(values.readings), NO_CLASS, 0).astype(np.int8)
    return Truth(name, name, classes, values, None, missing_note(name, values))
