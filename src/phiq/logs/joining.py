"""Joining the files that a logger wrote one after another.

Taken apart, each file would be an event of its own, and its neighbours in time would sit in the other folds.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.formats.spec import Spec
from phiq.core.log import GAP, Log, run_starts
from phiq.core.model.design import Design
from phiq.logs.files.sources import natural_order

LONGEST_PAUSE = 3600  # seconds; a file that starts later than this is another session
FEWEST_SEAMS = 8  # joins between files that are needed for the readings alone to show continuity
NEARER = 0.5  # the largest step across a join, as a share of the step to an unrelated file

Chain = list[int]
"""Files by their numbers, in the order that they were written."""


@dataclass(frozen=True, kw_only=True)
class Joined(Log):
    """A log in which each chain of files is one file. Its `lines` are row numbers in `source`."""

    source: Log

    def place(self, row: int) -> str:
        return self.source.place(self.lines[row])


def joined(log: Log, made_for: Spec | Design) -> Log:
    """Return the log as if the files that follow each other had been saved as one.

    The times show which files follow each other. Failing that, the readings may, unless they are for windows.
    """
    if len(set(log.paths)) < 2 or isinstance(log, Joined):
        return log
    files = np.split(np.arange(len(log.lines)), run_starts(log.files, log.files)[1:])
    by_name = sorted(range(len(files)), key=lambda k: natural_order(log.paths[log.recordings[files[k][0]]]))
    chains, longest_step = _by_time(log, files, by_name)
    if len(chains) == len(files) and not made_for.window and _readings_run_on(log, [files[k] for k in by_name]):
        chains, longest_step = _linked([[k] for k in by_name], _same_subject(log, files)), np.inf
    if len(chains) == len(files):
        return log
    return _as_files(log, [np.concatenate([files[k] for k in chain]) for chain in sorted(chains)], longest_step)


def _linked(chains: list[Chain], follows: Callable[[int, int], bool]) -> list[Chain]:
    linked = [[*chains[0]]]
    for chain in chains[1:]:
        if follows(linked[-1][-1], chain[0]):
            linked[-1] += chain
        else:
            linked.append([*chain])
    return linked


def _same_subject(log: Log, files: list[Ints]) -> Callable[[int, int], bool]:
    subjects = log.subjects
    return lambda before, after: subjects is None or subjects[files[before][-1]] == subjects[files[after][0]]


def _by_time(log: Log, files: list[Ints], by_name: list[int]) -> tuple[list[Chain], float]:
    """Chain the files by their times. Return the chains, and the longest step in time that is not a gap."""
    chains = [[k] for k in by_name]
    if log.times is None:
        return chains, 0
    steps = np.concatenate([np.diff(log.times[rows]) for rows in files])
    if not np.any(steps > 0):
        return chains, 0
    longest_step = GAP * float(np.quantile(steps[steps > 0], 0.9, method="lower"))
    spans, same_subject = [_span(log.times[rows]) for rows in files], _same_subject(log, files)

    def within(pause: float) -> Callable[[int, int], bool]:
        return lambda before, after: 0 <= spans[after][0] - spans[before][1] <= pause and same_subject(before, after)

    # Names go first, because the times of two devices, or of two boots, can overlap.
    chains = sorted(_linked(chains, within(longest_step)), key=lambda chain: spans[chain[0]][0])
    return _linked(chains, within(max(longest_step, LONGEST_PAUSE if log.period_ms else 0))), longest_step


def _span(times: Floats) -> tuple[float, float]:
    """Return a file's first and last time. With no times, return a span that can join no other."""
    known = times[np.isfinite(times)]
    return (float(known[0]), float(known[-1])) if len(known) else (np.inf, -np.inf)


def _readings_run_on(log: Log, files: list[Ints]) -> bool:
    """Whether each file starts far nearer to where the previous one ended than unrelated files of its class do."""
    seams = np.array([(one[-1], other[0]) for one, other in pairwise(files)], np.int64).reshape(-1, 2)
    seams = seams[log.classes[seams[:, 0]] == log.classes[seams[:, 1]]]
    if len(seams) < FEWEST_SEAMS:
        return False
    ends, starts = seams[np.argsort(log.classes[seams[:, 0]], kind="stable")].T
    by_class = np.split(starts, run_starts(log.classes[starts], log.classes[starts])[1:])
    unrelated = np.concatenate([np.roll(own, len(own) // 2) for own in by_class])
    near, far = (np.nansum(np.abs(log.readings[ends] - log.readings[rows]), axis=0) for rows in (starts, unrelated))
    return bool(far.any() and np.median(near[far > 0] / far[far > 0]) < NEARER)


def _as_files(log: Log, chains: list[Ints], longest_step: float) -> Joined:
    """Make one file of each chain of rows, with a new recording only where a single file would have had one."""
    order, sizes = np.concatenate(chains), [len(rows) for rows in chains]
    moved, chain = log.rows(order), np.repeat(np.arange(len(chains)), sizes)
    runs_on = np.diff(moved.files) != 0
    if moved.times is not None:
        runs_on &= ~(np.diff(moved.times) > longest_step)
    starts = np.r_[True, (np.diff(chain) != 0) | ((np.diff(moved.recordings) != 0) & ~runs_on)]
    names = [log.paths[log.recordings[rows[0]]] for rows in chains]
    changed = {"recordings": np.cumsum(starts) - 1, "paths": tuple(names[k] for k in chain[starts]), "lines": order}
    return Joined(**{each.name: getattr(moved, each.name) for each in fields(Log)} | changed, source=log)
