"""Finds outliers (wild readings), and tells glitches and sentinels from rare real events."""

import logging
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import NO_CLASS, Log
from phiq.core.words import count, listing

logger = logging.getLogger(__name__)

FEW = 0.05  # the share of the rows, at each end, that may be outliers
FAR = 10  # the gap before an outlier, as a multiple of the range of the other readings
OVERFLOW = 1000  # a value this many ranges from the others is an outlier however often it occurs
CHANCE = 0.02
USUAL_SENTINELS = (-99, -127, -200, -999, -9999, -32768, 9999, 32767, 65535)


def far_out(readings: Floats) -> Bools:
    """Return a mask of the few readings that a wide gap separates from the rest. A long tail has no such gap."""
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


def wild_groups(readings: Floats) -> list[Bools]:
    """Return a mask for each group of outliers, so that a sentinel beyond a real event is judged apart from it."""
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
    """Whether some class has more of `rows` than chance would give it, or has at least half its rows among them."""
    everywhere, here = np.bincount(classes), np.bincount(classes[rows], minlength=classes.max() + 1)
    luck = bdtrc(here - 1, rows.sum(), everywhere / len(classes))
    return bool(np.any((here > 0) & ((luck < CHANCE) | (2 * here >= everywhere))))


def without_glitches(log: Log, most: float = 1) -> Log:
    """Return the log with no class on the rows that have an outlier, so that nothing is fitted to them.

    A group of outliers stays if it goes with one class or a target's peaks, or is over the share `most` of all rows.
    """
    counted, classes = np.flatnonzero(log.counted), log.classes.copy()
    cause, causes = ("one class", log.classes) if log.numbers is None else ("the target's peaks", far_out(log.numbers))
    for name, column in zip(log.names, log.readings.T, strict=True):
        readings = column[counted]
        far, groups = np.zeros(len(readings), dtype=bool), wild_groups(readings)
        for rows in groups:
            far |= rows
            found = _described(name, readings[rows], log.place(counted[rows][0]))
            if _tell_a_class(causes[counted].astype(np.int64), rows):
                logger.warning(f"kept {found}: they go with {cause}")
            elif rows.sum() > max(most * len(rows), 1):
                logger.warning(f"kept {found}, as normal; delete them if they are not")
            else:
                logger.warning(f"left out {found}")
                classes[counted[rows]] = NO_CLASS
        _note_sentinel(name, readings[~far])
    numbers = None if log.numbers is None else np.where(classes == NO_CLASS, np.nan, log.numbers)
    return replace(log, classes=classes, numbers=numbers)


def without_wild_targets(log: Log) -> Log:
    """Take the class from the rows whose target, if any, is an outlier. One that a channel shares is a real peak."""
    if log.numbers is None:
        return log
    numbers, classes, name = np.where(log.counted, log.numbers, np.nan), log.classes.copy(), log.labels.column
    for rows in wild_groups(numbers):
        others = log.readings[log.counted & ~rows]
        beyond = (log.readings[rows] < np.nanmin(others, axis=0)) | (log.readings[rows] > np.nanmax(others, axis=0))
        # A sentinel is one number, however the channels read.
        if beyond.mean(axis=0).max() <= 0.5 or np.ptp(numbers[rows]) == 0:
            logger.warning(f"left out {_described(name, numbers[rows], log.target_place(int(rows.argmax())))}")
            classes[rows], numbers[rows] = NO_CLASS, np.nan
    _note_sentinel(name, numbers)
    return replace(log, classes=classes, numbers=numbers)


def _described(name: str, outliers: Floats, place: str) -> str:
    values = listing([f"{value:.10g}" for value in np.unique(outliers)], 3)
    return f"{count(len(outliers), 'row')} with {name} far from the rest ({values}), from {place}"


def _note_sentinel(name: str, readings: Floats) -> None:
    """Warn of an extreme reading that is a usual sentinel, but is too common or too near to be an outlier."""
    for end in {np.nanmin(readings), np.nanmax(readings)}.intersection(USUAL_SENTINELS):
        rest = readings[(readings != end) & ~np.isnan(readings)]
        if len(rest) > 1 and np.abs(rest - end).min() > 0.1 * np.ptp(rest) > 0:
            logger.warning(
                f"{name} is {end:g} in {count(int(np.sum(readings == end)), 'row')}; "
                f"if that means no reading, add --missing-values={end:g}"
            )
