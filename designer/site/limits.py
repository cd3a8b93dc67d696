"""What a node should expect of each channel while it zeroes or learns, from the quiet stretches of the design's log."""

from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec import Spec
from phiq.core.model.integers import IntType
from phiq.core.model.site import LONGEST_STRETCH

UNSTEADY = 8  # a stretch is unsteady if its range is this many times the log's widest
LIVELY = 4  # a channel that moves by this many of its steps in every stretch is dead if it stays still
NEAR_END = 16  # a channel is near an end of its scale at its distance from there in the log, divided by this


def stated_length(spec: Spec, samples_a_row: float, fewest: int) -> int | None:
    """Return `adapt_for` in rows, or None if the spec leaves it to phiq."""
    if spec.adapt_for is None:
        return None
    length = round(parse_span(spec.adapt_for, "adapt_for").samples(spec.sample_ms) / samples_a_row)
    if not fewest <= length <= LONGEST_STRETCH:
        raise InputError(f"adapt_for is {length:,} decisions long; make it from {fewest} to {LONGEST_STRETCH:,}")
    return length


def stretches_of(runs: Sequence[Ints], length: int) -> Ints:
    """Cut runs of rows into whole stretches. The axes are the stretch, the row and the channel."""
    return np.concatenate([run[: len(run) // length * length].reshape(-1, length, run.shape[1]) for run in runs])


def steps_of(codes: Ints) -> Ints:
    """Return each channel's resolution: the least difference between its codes."""
    return np.array([np.diff(np.unique(own)).min() if np.ptp(own) else 1 for own in codes.T])


def widest(stretches: Ints, steps: Ints) -> Ints:
    return np.asarray(UNSTEADY * (np.ptp(stretches, axis=1).max(axis=0) + steps))


def near_zero(stretches: Ints, steps: Ints, kind: IntType) -> Ints:
    """Return, for each channel, the code under which it is near 0. A channel that was so in the log has none."""
    lowest = stretches.min(axis=(0, 1))
    return np.asarray(np.where(lowest > NEAR_END * steps, lowest // NEAR_END, kind.low))


def near_top(stretches: Ints, steps: Ints, tops: Ints) -> Ints:
    """Return, for each channel, the code over which it is near the top of its scale. That may be the top itself."""
    room = tops - stretches.max(axis=(0, 1))
    return np.asarray(tops - np.where(room > NEAR_END * steps, room // NEAR_END, 0))


def stuck_below(stretches: Ints, steps: Ints, kind: IntType) -> Ints:
    """Return, for each channel, the code under which a value that never changes is from a dead sensor."""
    lively = np.ptp(stretches, axis=1).min(axis=0) >= LIVELY * steps
    return np.asarray(np.where(lively, kind.high, near_zero(stretches, steps, kind)))
