"""Which windows a node takes if it sleeps between them, and what it outputs meanwhile.

templates/node/schedule.c.j2 is the same in C. A recording begins with a burst, or with the node asleep until motion.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.log import Log, run_starts
from phiq.core.model.design import Design
from phiq.core.model.wake import Wake, still_samples
from phiq.core.reference.windowing import Segments, by_name, per_decision, segments_of

ASLEEP = -1
_FIRST_BLOCK = 64  # of the chip's readings, searched at once for motion


@dataclass(frozen=True)
class Taken:
    """The windows that the node takes."""

    cut: Segments
    runs: Ints
    """A run number for each window. The rule starts afresh wherever it changes."""
    awake: float
    """The share of the log's time that the node spends sampling."""
    lag: int | None
    """The usual delay in samples from motion to a window's start. None if a decision lasts until the next burst."""

    def standing(self, windows: Segments) -> Ints:
        """For each of `windows`, return the index of the taken window that gives the output then, or ASLEEP."""
        middles, began = windows.starts + windows.length // 2, self.cut.starts - (self.lag or 0)
        latest = np.searchsorted(np.maximum(began, self.cut.firsts), middles, "right") - 1
        if self.lag is None or not len(began):
            return np.asarray(latest)
        covers = (middles < began[latest] + self.cut.length) & (self.cut.firsts[latest] == windows.firsts)
        return np.where(covers, latest, ASLEEP)

    def decisions(self, design: Design, codes: Ints) -> Ints:
        """Return each taken window's decision, followed by class 0, so that the index ASLEEP gives class 0."""
        values = self.cut.values(design.window_features, by_name(design.inputs, codes))
        return np.append(reference.answer(design.on_values, values, 0, self.runs).decision, 0)


def taken_windows(design: Design, codes: Mapping[str, Ints], recordings: Ints) -> Taken:
    """Simulate a node that sleeps on these codes, and return the windows that it takes."""
    length, wake, period_ms = design.span, design.setup.wake, design.period_us / 1000
    axes = np.column_stack([codes[each.name] for each in wake.axes]) if wake else np.empty((len(recordings), 0), int)
    lag = round((wake.start_ms + wake.period_ms / 2) / period_ms) if wake else None
    runs, awake = list[tuple[Ints, int, int]](), 0
    for first, end in pairwise([*run_starts(recordings, recordings).tolist(), len(recordings)]):
        if wake:
            for woke, starts, slept in _wakings(wake, axes[first:end], length, period_ms):
                runs.append((first + np.array(starts), first, end - 1))
                awake += min(slept, end - first) - woke
        else:
            bursts = np.rint(np.arange(first, end, (design.setup.every_ms or 0) / period_ms)).astype(np.int64)
            runs.append((bursts, first, end - 1))
            awake += int(np.minimum(end - bursts, length).sum())
    counts = [len(own) for own, _, _ in runs]
    firsts, lasts = (np.repeat(np.array([run[k] for run in runs], np.int64), counts) for k in (1, 2))
    cut = Segments(length, np.concatenate([np.empty(0, np.int64), *(own for own, _, _ in runs)]), firsts, lasts)
    # A window may run past its recording's end, as if the sensors then stayed still, if most of it is inside.
    kept = cut.starts - (lag or 0) + length // 2 <= cut.lasts
    return Taken(cut[kept], np.repeat(np.arange(len(runs)), counts)[kept], awake / len(recordings), lag)


def chip_stride(wake: Wake, period_ms: float) -> int:
    """Return the number of the log's samples from one of the sleeping chip's readings to the next."""
    return max(round(wake.period_ms / period_ms), 1)


def _wakings(wake: Wake, axes: Ints, length: int, period_ms: float) -> Iterator[tuple[int, list[int], int]]:
    """Yield each waking in one recording, in samples: when the node wakes, its windows' starts, and when it sleeps."""
    stride, still, slept = chip_stride(wake, period_ms), still_samples(length), 0
    while (found := _first_motion(wake, axes[slept::stride])) is not None:
        woke = slept + found * stride
        starts = [woke + round(wake.start_ms / period_ms)]
        while len(following := axes[starts[-1] + length :][:still]) and moves(wake, following):
            starts.append(starts[-1] + length)
        slept = starts[-1] + length + still
        yield woke, starts, slept


def moves(wake: Wake, axes: Ints) -> bool:
    """Whether any sample differs from the first by more than the threshold. The node tests this while it is awake."""
    return bool(np.abs(axes - axes[0]).max() > wake.threshold)


def changes(wake: Wake, readings: Ints) -> Ints:
    """Return the change that the chip compares with its threshold at each reading. The last dimension has the axes."""
    if wake.compares == "reference":
        return np.asarray(np.abs(readings - readings[:1]).max(axis=-1))
    return np.asarray(np.abs(np.diff(readings, axis=0, prepend=readings[:1])).max(axis=-1))


def _first_motion(wake: Wake, readings: Ints) -> int | None:
    """Return the index of the first reading that wakes the node, or None.

    The search widens by doubling, so that its time follows the length of the sleep and not that of the log.
    """
    size = _FIRST_BLOCK
    while not len(found := np.flatnonzero(changes(wake, readings[:size]) > wake.threshold)):
        if size >= len(readings):
            return None
        size *= 2
    return int(found[0])


def per_output(design: Design, log: Log, codes: Ints) -> tuple[Design, Log, Ints, Ints]:
    """Return what `per_decision` does, for just the windows that the node takes, and the rule's run numbers."""
    if not design.scheduled:
        return *per_decision(design, log, codes), log.recordings
    taken = taken_windows(design, by_name(design.inputs, codes), log.recordings)
    return *per_decision(design, log, codes, taken.cut), taken.runs


def outputs(design: Design, log: Log, codes: Ints) -> Ints:
    """Return the node's output during each of the windows that it would take if it never slept."""
    taken = taken_windows(design, by_name(design.inputs, codes), log.recordings)
    return np.asarray(taken.decisions(design, codes)[taken.standing(segments_of(design, log, codes))])
