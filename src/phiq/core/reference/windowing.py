"""From samples to windows: where each begins, its features' values, and its row in a log of windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.inputs import Input
from phiq.core.model.windows.features import WindowFeature
from phiq.core.model.windows.terms import TermCache
from phiq.core.model.windows.window import Window
from phiq.core.words import count

_CHUNK = 1 << 18  # samples at a time


def by_name(inputs: Sequence[Input], codes: Ints) -> dict[str, Ints]:
    return {each.name: column for each, column in zip(inputs, codes.T, strict=True)}


@dataclass(frozen=True)
class Segments:
    """The positions of some windows in a log. Past either end of its recording, a window repeats the sample there."""

    length: int
    starts: Ints
    firsts: Ints
    lasts: Ints
    """The first and the last row of each window's recording."""

    @classmethod
    def of(cls, window: Window, codes: Mapping[str, Ints], recordings: Ints | None = None) -> "Segments":
        """Return every window that a device would begin on these codes."""
        rows = len(next(iter(codes.values())))
        edges = np.r_[0, np.flatnonzero(np.diff([0] if recordings is None else recordings)) + 1, rows]
        starts = [
            first + window.starts({name: own[first:end] for name, own in codes.items()})
            for first, end in pairwise(edges)
        ]
        counts = list(map(len, starts))
        return cls(window.length, np.concatenate(starts), edges[:-1].repeat(counts), edges[1:].repeat(counts) - 1)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | Ints | Bools) -> "Segments":
        return Segments(self.length, self.starts[which], self.firsts[which], self.lasts[which])

    @property
    def ends(self) -> Ints:
        """Return each window's last row."""
        return np.minimum(self.starts + self.length - 1, self.lasts)

    @property
    def finished(self) -> "Segments":
        return self[self.starts + self.length - 1 <= self.lasts]

    @property
    def rows(self) -> Ints:
        """Return the row numbers of the samples, with a column for each window."""
        return np.asarray((self.starts + np.arange(self.length)[:, None]).clip(self.firsts, self.lasts))

    @property
    def covered(self) -> int:
        """Return the number of samples that are in at least one window."""
        return int(np.minimum(np.diff(np.sort(self.starts)), self.length).sum()) + self.length

    def apart_from(self, others: "Segments") -> Bools:
        """Whether each window shares no sample with any window in `others`."""
        starts, ends = np.sort(np.maximum(others.starts, others.firsts)), np.sort(others.ends)
        begun = np.searchsorted(starts, self.ends, "right")
        return np.asarray(begun == np.searchsorted(ends, np.maximum(self.starts, self.firsts)))

    def chunks(self) -> list["Segments"]:
        size = _CHUNK // self.length
        return [self[at : at + size] for at in range(0, len(self), size)]

    def samples(self, codes: Mapping[str, Ints]) -> dict[str, Ints]:
        rows = self.rows
        return {name: own[rows] for name, own in codes.items()}

    def values(self, features: Sequence[WindowFeature], codes: Mapping[str, Ints]) -> Ints:
        parts = [values_of(features, chunk.samples(codes)) for chunk in self.chunks()]
        return np.asfortranarray(np.vstack([np.empty((0, len(features)), np.int64), *parts]))

    def classes(self, classes: Ints, triggered: bool) -> Ints:
        """Return the class of most of each window's samples. If `triggered`, any other class outranks class 0."""
        if not len(self):
            return np.empty(0, np.int64)
        known = np.unique(classes)
        totals = (np.r_[0, np.cumsum(classes == each)] for each in known)
        counts = np.array([each[self.ends + 1] - each[np.maximum(self.starts, self.firsts)] for each in totals])
        counts[known > 0] *= self.length if triggered else 1
        return np.asarray(known[counts.argmax(axis=0)])

    def means(self, numbers: Floats) -> Floats:
        """Return the mean of each window's numbers, leaving out NaN. It is NaN if the window has none."""
        known, first, end = ~np.isnan(numbers), np.maximum(self.starts, self.firsts), self.ends + 1
        middle = numbers[known.argmax()]  # taken away first, so that long sums keep their precision
        totals, counts = (np.r_[0, np.cumsum(each)] for each in (np.where(known, numbers - middle, 0), known))
        sizes = counts[end] - counts[first]
        return np.asarray(middle + (totals[end] - totals[first]) / np.where(sizes, sizes, np.nan))


def values_of(features: Sequence[WindowFeature], samples: Mapping[str, Ints]) -> Ints:
    """Return the features' values, a row per window. `samples` has each input's codes, with a column per window."""
    cache = TermCache(samples)
    return np.array([feature.values(cache) for feature in features], np.int64).T


def window_log(log: Log, cut: Segments, window: Window, features: Sequence[WindowFeature], values: Ints) -> Log:
    """Return a log with a row for each window, which has the line and the time of the window's last sample."""
    period = 1000 / window.rate_hz if window.rate_hz else log.period_ms
    return replace(
        log.rows(cut.ends),
        names=tuple(each.name for each in features),
        units=tuple(each.unit for each in features),
        readings=values.astype(np.float64),
        classes=cut.classes(log.classes, bool(window.trigger)),
        numbers=None if log.numbers is None else cut.means(log.numbers),
        period_ms=period * window.hop if period and not window.trigger else None,
    )


def cut_log(window: Window, log: Log, codes: Mapping[str, Ints]) -> Segments:
    """Return the log's windows that end within their recording. A triggered one may run on, as if the sensors froze."""
    cut = Segments.of(window, codes, log.recordings)
    if not window.trigger and not len(cut := cut.finished):
        longest = int(np.bincount(log.recordings).max())
        raise InputError(
            f"{log.paths[0] if log.paths else 'the log'}: its longest recording has {longest:,} samples, "
            f"and a window takes {window.length:,}; record for longer, or design with a shorter --window"
        )
    return cut


def segments_of(design: Design, log: Log, codes: Ints) -> Segments:
    """Return the samples of each decision on the log, for a device that never sleeps. A reading is a window of one."""
    if design.window:
        return cut_log(design.window, log, by_name(design.inputs, codes))
    rows = np.arange(len(codes))
    return Segments(1, rows, rows, rows)


def short_recordings(window: Window | None, log: Log) -> list[str]:
    """Return a note on the recordings that are too short for a window, if there are any."""
    sizes = np.bincount(log.recordings)
    if not window or window.trigger or not len(short := np.flatnonzero((sizes > 0) & (sizes < window.length))):
        return []
    first = log.place(int(np.argmax(log.recordings == short[0])))
    return [f"left out {count(len(short), 'recording')} shorter than the window, the first at {first}"]


def _summarised(design: Design, parts: Ints) -> Ints:
    """Return each channel's values, given those of its parts: a summary's score, or a plain channel's own values."""
    shares = np.split(parts, np.cumsum([len(channel.parts) for channel in design.channels])[:-1], axis=1)
    return np.column_stack(
        [
            reference.summary(design.of_summary(c.feature).on_values, own) if isinstance(c.feature, Summary) else own
            for c, own in zip(design.channels, shares, strict=True)
        ]
    )


def per_decision(design: Design, log: Log, codes: Ints, cut: Segments | None = None) -> tuple[Design, Log, Ints]:
    """Compute the features, and return the design, log and codes that follow them, with a row for each decision.

    `cut` has the windows to decide, if they are not all of the log's.
    """
    if design.summaries:
        _, log, parts = per_decision(design.unsummarised, log, codes)
        values, decided = _summarised(design, parts), design.on_values
        names, units = zip(*((each.name, each.unit) for each in design.channels), strict=True)
        return decided, replace(log, names=names, units=units, readings=values.astype(np.float64)), values
    if not (window := design.window):
        return design, log, codes
    cut = segments_of(design, log, codes) if cut is None else cut
    values = cut.values(design.window_features, by_name(design.inputs, codes))
    return design.on_values, window_log(log, cut, window, design.window_features, values), values


def untriggered(design: Design, log: Log, codes: Ints) -> Ints:
    """Return the first row of each labelled stretch that triggered no window, and so was taken for class 0."""
    return missed_stretches(log, segments_of(design, log, codes)) if design.trigger else np.empty(0, np.int64)


def missed_stretches(log: Log, cut: Segments) -> Ints:
    """Return the first row of each labelled stretch that no window of that class touches."""
    firsts = log.stretches
    lasts, classes, own = np.r_[firsts[1:], len(log.classes)] - 1, log.classes[firsts], cut.classes(log.classes, True)
    seen = classes == NO_CLASS
    for each in np.unique(own):
        starts, ends = cut.starts[own == each], cut.ends[own == each]
        seen |= (classes == each) & (np.searchsorted(starts, lasts, "right") > np.searchsorted(ends, firsts))
    return np.asarray(firsts[~seen])


@dataclass(frozen=True)
class Stream:
    """A device's windows, feature values and decisions over one recording, sample by sample."""

    ends: Ints
    """The sample at which each window ends."""
    values: Ints
    answers: reference.Answers
    latest: Ints
    """The decision that the device returns at each sample."""

    @cached_property
    def changes(self) -> set[int]:
        """Return the samples at which the returned decision changes."""
        return set(np.flatnonzero(np.diff(self.latest, prepend=0)).tolist())


def stream(design: Design, codes: Ints) -> Stream:
    """Run a design with a window over one recording's codes, sample by sample, as a device does."""
    window = design.window
    assert window
    named = by_name(design.inputs, corrected(design, codes))
    values = (cut := Segments.of(window, named).finished).values(design.window_features, named)
    answers = reference.answer(design.on_values, values)
    ended = np.searchsorted(cut.ends, np.arange(len(codes)), "right")
    latest = np.r_[0, answers.decision][ended]
    if trigger := window.trigger:  # the class lasts until the trigger is armed again
        moves = trigger.moves(named)
        moves[cut.ends[cut.ends + 1 < len(codes)] + 1], moves[cut.ends] = False, True
        still = np.arange(len(codes)) - np.maximum.accumulate(np.where(moves, np.arange(len(codes)), 0))
        armed = np.cumsum(still >= trigger.quiet)
        latest[armed > np.r_[0, armed[cut.ends]][ended]] = 0
    return Stream(cut.ends, values, answers, latest)
