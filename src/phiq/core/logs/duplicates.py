"""Recordings that repeat another, or a stretch of one. A design would be tested on what it was fitted to."""

import numpy as np
import pandas as pd

from phiq.core.arrays import Ints
from phiq.core.logs.cells import listing
from phiq.core.logs.log import Log

STRETCH = 16  # rows, a power of two. Two recordings may share fewer...
FEWEST_DISTINCT = 8  # ...or as many of a signal that hardly moves, by chance
MOST_TRIES = 4  # places at which one recording is compared, so that the time stays linear


def _stretches(rows: Ints) -> Ints:
    """A hash of the STRETCH rows from each row on."""
    for step in (1 << k for k in range(STRETCH.bit_length() - 1)):
        rows = rows[:-step] * (0x9E3779B97F4A7C1 + 2 * step) + rows[step:]
    return rows


def _copies(log: Log) -> dict[int, int]:
    """The first row of each recording that a longer or an earlier one holds, and the row at which that has it."""
    starts = np.flatnonzero(np.diff(log.recordings, prepend=-1))
    if len(starts) < 2:
        return {}
    sizes = np.diff(starts, append=len(log.recordings))
    rows = pd.util.hash_pandas_object(pd.DataFrame(log.readings, copy=False), index=False).to_numpy().view(np.int64)
    stretches, changes = _stretches(rows), np.cumsum(np.diff(rows, prepend=0) != 0)
    changes = changes[STRETCH - 1 :] - changes[: len(stretches)]
    # Each is looked for by its liveliest stretch.
    anchors = {
        own: start + int(changes[start : start + size - STRETCH + 1].argmax())
        for own, (start, size) in enumerate(zip(starts.tolist(), sizes.tolist(), strict=True))
        if size >= STRETCH
    }
    hits = np.flatnonzero(pd.Index(stretches).isin(stretches[list(anchors.values())]))
    first = pd.Series(hits).groupby(stretches[hits]).head(MOST_TRIES).to_numpy()
    places: dict[int, list[tuple[int, int]]] = {}
    for hit, other in zip(first.tolist(), (np.searchsorted(starts, first, "right") - 1).tolist(), strict=True):
        places.setdefault(stretches[hit], []).append((hit, other))
    copies = dict[int, int]()
    for own, anchor in anchors.items():
        start, size = int(starts[own]), sizes[own]
        for hit, other in places[stretches[anchor]]:
            at, mine = hit - (anchor - start), rows[start : start + size]
            inside = (sizes[other], own) > (size, other) and 0 <= at - starts[other] <= sizes[other] - size
            if inside and np.array_equal(mine, rows[at : at + size]) and len(pd.unique(mine)) >= FEWEST_DISTINCT:
                copies.setdefault(start, at)
    return copies


def duplicates_note(log: Log) -> list[str]:
    def named(row: int) -> str:
        return log.place(row).replace(", line ", " from line ")

    pairs = [f"{named(copy)} repeats {named(original)}" for copy, original in _copies(log).items()]
    remedy = "Keep one of each pair, or the held-out figures may be too good"
    return [f"WARNING: the same readings come twice: {listing(pairs, 4)}. {remedy}"] * bool(pairs)
