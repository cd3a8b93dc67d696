"""Finds recordings that repeat all or part of another, which would test a design on what it was fitted to."""

from collections import defaultdict

import numpy as np
import pandas as pd

from phiq.core.arrays import BLOCK, Floats, Ints, blocks
from phiq.core.log import Log, run_starts
from phiq.core.words import listing
from phiq.logs.fingerprint import FEWEST_DISTINCT, STRETCH, stretch_digests

MOST_TRIES = 4  # places at which one recording is compared, so that the time stays linear


def _hashes(readings: Floats) -> Ints:
    """Return a hash of each row."""
    return pd.util.hash_pandas_object(pd.DataFrame(readings, copy=False), index=False).to_numpy().view(np.int64)


def _most_varied(readings: Floats) -> int:
    """Return the first row of the run of STRETCH rows in which the readings change most often."""
    bits = readings.view(np.int64)
    changes = np.concatenate([[0], np.cumsum((bits[1:] != bits[:-1]).any(axis=1))])
    return int((changes[STRETCH - 1 :] - changes[: len(changes) - STRETCH + 1]).argmax())


def _places(readings: Floats, sought: Ints) -> dict[int, list[int]]:
    """Return the first few rows at which a stretch begins, for each stretch whose hash is in `sought`."""
    places: dict[int, list[int]] = defaultdict(list)
    for rows in blocks(len(readings) - STRETCH + 1):
        stretches = stretch_digests(_hashes(readings[rows.start : rows.stop + STRETCH - 1]))
        hits = np.flatnonzero(pd.Index(stretches).isin(sought))
        for hit in pd.Series(hits).groupby(stretches[hits]).head(MOST_TRIES).tolist():
            if len(found := places[stretches[hit]]) < MOST_TRIES:
                found.append(rows.start + hit)
    return places


def _repeats(mine: Floats, theirs: Floats) -> bool:
    same = all(np.array_equal(mine[rows], theirs[rows], equal_nan=True) for rows in blocks(len(mine)))
    return same and any(len(pd.unique(_hashes(mine[rows]))) >= FEWEST_DISTINCT for rows in blocks(len(mine)))


def _copies(log: Log) -> dict[int, int]:
    """Map the first row of each recording that a longer or earlier one contains to the matching row of that one."""
    readings, starts = log.readings, run_starts(log.recordings, log.recordings)
    sizes = np.diff(starts, append=len(readings))
    if len(starts) < 2 or sizes.max() < STRETCH:
        return {}
    # Each recording is searched for by the stretch of its first block that changes most.
    anchors = {
        own: start + _most_varied(readings[start : start + min(size, BLOCK)])
        for own, (start, size) in enumerate(zip(starts.tolist(), sizes.tolist(), strict=True))
        if size >= STRETCH
    }
    sought = stretch_digests(_hashes(readings[np.add.outer(list(anchors.values()), range(STRETCH)).ravel()]))[::STRETCH]
    places, copies = _places(readings, sought), dict[int, int]()
    for (own, anchor), stretch in zip(anchors.items(), sought.tolist(), strict=True):
        start, size = int(starts[own]), sizes[own]
        for hit in places[stretch]:
            at, other = hit - (anchor - start), int(np.searchsorted(starts, hit, "right")) - 1
            inside = (sizes[other], own) > (size, other) and 0 <= at - starts[other] <= sizes[other] - size
            if inside and _repeats(readings[start : start + size], readings[at : at + size]):
                copies.setdefault(start, at)
    return copies


def duplicates_note(log: Log) -> list[str]:
    def named(row: int) -> str:
        return log.place(row).replace(", line ", " from line ")

    pairs = [f"{named(copy)} repeats {named(original)}" for copy, original in _copies(log).items()]
    remedy = "Keep one of each pair, or the held-out figures may be too good"
    return [f"WARNING: the same readings come twice: {listing(pairs, 4)}. {remedy}"] if pairs else []
