"""Knows a design's training logs again by their readings, whatever their files are called or however they are saved.

A fingerprint has a digest of each whole file, and of short stretches from all along it, so that a part of the log is
found too, alone or within a longer one. Designs store it, so the digests must not change.
"""

import hashlib
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phiq.core.arrays import Ints, blocks
from phiq.core.log import Log, run_starts
from phiq.core.model.design import Design
from phiq.logs.joining import Joined

STRETCH = 16  # rows, a power of two. Two recordings may share fewer by chance.
FEWEST_DISTINCT = 8  # different rows in a copy, since a signal that hardly moves repeats by chance
PARTS = 64  # A stretch is taken from each of about so many parts of the log, and from each file.
SEARCHED = 4096  # rows of a part, in which its most varied stretch is sought
DIGITS = 12
_MASK, _ODD = (1 << 4 * DIGITS) - 1, 0x9E3779B97F4A7C1


def _files(design: Design, log: Log) -> Iterator[Ints]:
    """Yield each file's rows, with one number for the codes of all the design's inputs in a row."""
    log = log.source if isinstance(log, Joined) else log
    log = log.unaveraged or log
    rows = np.zeros(len(log.readings), np.int64)
    for each in design.inputs:
        readings = log.readings[:, log.names.index(each.name)]
        for block in blocks(len(rows)):
            rows[block] = _mixed(rows[block], each.scale.codes(readings[block]))
    files = log.files
    yield from np.split(rows, run_starts(files, files)[1:])


def _mixed(first: Ints, second: Ints) -> Ints:
    """Hash pairs of numbers. The arithmetic wraps around."""
    both = (first * _ODD + second + 1) * _ODD
    return np.asarray(both ^ (both >> 29))


def _whole(rows: Ints) -> int:
    return int(hashlib.sha256(np.ascontiguousarray(rows, "<i8").data).hexdigest()[:DIGITS], 16)


def stretch_digests(rows: Ints) -> Ints:
    """Return a digest of each run of STRETCH rows."""
    for step in (1 << k for k in range(STRETCH.bit_length() - 1)):
        rows = _mixed(rows[:-step], rows[step:])
    return rows & _MASK


def _most_varied(rows: Ints) -> list[int]:
    """Return a list of the most varied stretch's digest. It is empty if another log could have that by chance."""
    if len(rows) < STRETCH:
        return []
    stretches = np.sort(sliding_window_view(rows[:SEARCHED], STRETCH), axis=1)
    distinct = 1 + np.count_nonzero(np.diff(stretches, axis=1), axis=1)
    start = int(distinct.argmax())
    return [int(stretch_digests(rows[start : start + STRETCH])[0])] if distinct[start] >= FEWEST_DISTINCT else []


def fingerprint(design: Design, log: Log) -> str:
    files, digests = list(_files(design, log)), set[int]()
    size = max(sum(map(len, files)) // PARTS, 2 * STRETCH)
    for rows in files:
        digests.add(_whole(rows))
        for start, end in pairwise([*range(0, len(rows), size), len(rows)]):
            digests.update(_most_varied(rows[start:end]))
    return "".join(f"{each:0{DIGITS}x}" for each in sorted(digests))


def was_trained_on(design: Design, log: Log) -> bool | None:
    """Whether the design was made from any of this log. None if the design has no fingerprint."""
    if not (design.made and (text := design.made.fingerprint)):
        return None
    known = [int(text[at : at + DIGITS], 16) for at in range(0, len(text), DIGITS)]
    for rows in _files(design, log):
        parts = (rows[block.start : block.stop + STRETCH - 1] for block in blocks(len(rows) - STRETCH + 1))
        if _whole(rows) in known or any(np.isin(stretch_digests(part), known).any() for part in parts):
            return True
    return False
