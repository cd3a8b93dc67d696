"""Readings that lie far from all the rest: glitches and sentinels, or rare real events."""

import logging
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.logs.cells import listing
from phiq.core.logs.log import NO_CLASS, Log
from phiq.core.words import count

logger = logging.getLogger(__name__)

FEW = 0.05  # of the rows, at each end
FAR = 10  # times the range of the rest
OVERFLOW = 1000  # times the range of the rest; one value so far out is wild however often it comes
CHANCE = 0.02
USUAL_SENTINELS = (-99, -127, -200, -999, -9999, -32768, 9999, 32767, 65535)


def far_out(readings: Floats) -> Bools:
    """The few that a wide, empty stretch separates from the rest. A long tail has no such stretch."""
    present, far = readings[~np.isnan(readings)], np.zeros(len(readings), dtype=bool)
    few = max(int(FEW * len(present)), 1)
    if len(present) < 10:
        return far
    ends = np.partition(present, (few, len(present) - few - 1))
    low, high = ends[few], ends[-few - 1]
    for sign, tail, other in ((1, ends[-few - 1 :], low), (-1, -ends[: few + 1], -high)):
        tail = np.sort(tail)
        # A sensor that mostly rests at one value has no range to judge by, until some of its tail is counted in.
        if len(jumps := np.flatnonzero((np.diff(tail) > FAR * (tail[:-1] - other)) & (tail[:-1] > other))):
            far |= sign * readings > tail[jumps[0]]
    return far


def _wild_groups(readings: Floats) -> list[Bools]:
    """Each is judged alone, so that a sentinel is not kept for lying beyond a real event."""
    groups, rest = [], readings.copy()
    for end in (np.nanmin(readings), np.nanmax(readings)):
        others = rest[(rest != end) & ~np.isnan(rest)]
        if 2 * len(others) > len(rest) and np.abs(others - end).min() / OVERFLOW > np.ptp(others) > 0:
            groups.append(rest == end)
            rest[groups[-1]] = np.nan
    far, middle = far_out(rest), np.nanmedian(rest[:: len(rest) // 1000 + 1])
    for side in (rest > middle, rest < middle) if far.any() else ():
        distances = np.unique(np.abs(rest[far & side] - middle))
        tier = np.searchsorted(distances[:-1][distances[1:] / FAR > distances[:-1]], np.abs(rest - middle))
        groups += [far & side & (tier == each) for each in np.unique(tier[far & side])]
    return groups


def _tell_a_class(classes: Ints, rows: Bools) -> bool:
    """Whether some class has more of these rows than chance would give it, or would lose most of its own."""
    everywhere, here = np.bincount(classes), np.bincount(classes[rows], minlength=classes.max() + 1)
    luck = bdtrc(here - 1, rows.sum(), everywhere / len(classes))
    return bool(np.any((here > 0) & ((luck < CHANCE) | (2 * here >= everywhere))))


def without_glitches(log: Log, most: float = 1) -> Log:
    """Rows with a wild reading lose their class, so nothing is fitted to them.

    They keep it if they tell of a class, or are more than the share `most` of all rows.
    """
    counted, classes = np.flatnonzero(log.counted), log.classes.copy()
    for name, column in zip(log.names, log.readings.T, strict=True):
        readings = column[counted]
        far, groups = np.zeros(len(readings), dtype=bool), _wild_groups(readings)
        for rows in groups:
            far |= rows
            values = listing([f"{value:.10g}" for value in np.unique(readings[rows])], 3)
            found = f"{count(int(rows.sum()), 'row')} with {name} far from the rest ({values})"
            if _tell_a_class(log.classes[counted], rows):
                logger.warning(f"kept {found}, from {log.place(counted[rows][0])}: they go with one class")
            elif rows.sum() > max(most * len(rows), 1):
                logger.warning(
                    f"kept {found}, from {log.place(counted[rows][0])}, as normal; delete them if they are not"
                )
            else:
                logger.warning(f"left out {found}, from {log.place(counted[rows][0])}")
                classes[counted[rows]] = NO_CLASS
        _note_sentinel(name, readings[~far])
    return replace(log, classes=classes)


def _note_sentinel(name: str, readings: Floats) -> None:
    """One that is too common, or too near, to be called wild."""
    for end in {np.nanmin(readings), np.nanmax(readings)}.intersection(USUAL_SENTINELS):
        rest = readings[(readings != end) & ~np.isnan(readings)]
        if len(rest) > 1 and np.abs(rest - end).min() > 0.1 * np.ptp(rest) > 0:
            logger.warning(
                f"{name} is {end:g} in {count(int(np.sum(readings == end)), 'row')}; "
                f"if that means no reading, add --missing-values={end:g}"
            )
