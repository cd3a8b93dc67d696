"""Thins a log to the rows that a node with another period would have sampled."""

from dataclasses import replace

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.log import Log
from phiq.core.model.setup import same_period
from phiq.core.words import count, duration


def sampled_every(log: Log, period_ms: float, remembers: bool) -> Log:
    """Return the log as a node would sample it every `period_ms`.

    `remembers` is whether the node's rule has memory. If the log cannot show what happens at that period, it keeps all
    its rows.
    """
    logged = log.period_ms
    if logged is None or same_period(period_ms, logged) or (remembers and period_ms < logged):
        return log
    # Where no recording changes its class, the log does not show how long an event lasts.
    one_class_each = len(log.stretches) == len(np.unique(log.recordings))
    if period_ms < logged or (one_class_each and not remembers):
        # One sample is decided alike at any period. With no period, no figure is given in seconds or by the day.
        return replace(log, period_ms=None)
    sampled, unseen = thinned(log, period_ms / logged)
    rows = count(len(sampled.lines), "row")
    note = f"the node samples every {duration(period_ms)}, so the figures are of {rows} that far apart"
    if unseen:
        events = count(int(np.sum(log.classes[log.stretches] > 0)), "event")
        note += f"; {unseen:,} of the log's {events} fall between them"
    return replace(sampled, period_ms=period_ms, file_periods_ms={}, unseen_events=unseen, notes=(*log.notes, note))


def thinned(log: Log, step: float | Floats) -> tuple[Log, int]:
    """Keep one row in every `step`, and return that log and the number of events that fall between kept rows.

    Such an event gives its class to the next kept row, so that it counts as missed.
    """
    since_start = np.arange(len(log.recordings)) - np.searchsorted(log.recordings, log.recordings)
    kept = np.flatnonzero(np.floor(since_start / step + 1e-9) > np.floor((since_start - 1) / step + 1e-9))
    starts, classes = log.stretches, log.classes.copy()
    next_sample = kept[np.searchsorted(kept, starts).clip(max=len(kept) - 1)]
    ends = np.r_[starts[1:], len(classes)]
    unseen = (classes[starts] > 0) & ((next_sample >= ends) | (next_sample < starts))
    missed = unseen & (classes[next_sample] == 0)
    classes[next_sample[missed]] = classes[starts[missed]]
    return replace(log, classes=classes).rows(kept), int(unseen.sum())
