"""Vectors for an estimator. A clipped estimate hides a fault, so the other channels hold the sum within its range."""

import itertools
from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.maps import Axis, maps_of
from phiq.core.model.rules import Levels
from phiq.core.reference.interpolation import sums
from phiq.hil.verify.vectors.contexts import Contexts

BACKGROUNDS, MOST_TRIED = 48, 1 << 18
STARTS, SWEEPS = 16, 3
DRAWS, ROUNDS = 512, 12


def at_breakpoints(design: Design, contexts: Ints) -> Ints:
    """Convert contexts to the first code of each interval, since an estimator's extremes lie at its breakpoints."""
    return np.column_stack([np.array(channel.edges)[contexts[:, c]] for c, channel in enumerate(design.channels)])


def _drawn(design: Design, count: int) -> Ints:
    """Return random contexts, with each channel at one of its breakpoints."""
    counts = np.array([len(channel.cuts) for channel in design.channels])
    return np.random.RandomState(0).randint(1, counts + 1, (count, len(counts)))


def _best_backgrounds(design: Design, channels: Sequence[int], codes: Ints) -> Ints:
    """For each row of some channels' codes, return the context that puts the sum nearest the middle of its range."""
    assert design.target
    drawn = _drawn(design, min(BACKGROUNDS, MOST_TRIED // len(codes) + 1))
    rows = np.tile(at_breakpoints(design, drawn), (len(codes), 1))
    rows[:, channels] = np.repeat(codes, len(drawn), axis=0)
    middle = (design.target.scale.low + design.target.scale.high) // 2
    return np.asarray(drawn[np.abs(sums(design, rows) - middle).reshape(len(codes), -1).argmin(axis=1)])


def _extreme(design: Design, sign: int) -> Ints:
    """Return the context with the highest sum found, or the lowest, by improving one channel at a time."""
    rows = _drawn(design, STARTS)
    for c in [*range(len(design.channels))] * SWEEPS:
        count = len(design.channels[c].cuts)
        tried = np.repeat(rows, count, axis=0)
        tried[:, c] = np.tile(np.arange(1, count + 1), STARTS)
        rows[:, c] = 1 + (sign * sums(design, at_breakpoints(design, tried))).reshape(STARTS, -1).argmax(axis=1)
    return np.asarray(rows[(sign * sums(design, at_breakpoints(design, rows))).argmax()])


def estimator_contexts(design: Design) -> Contexts:
    """Return, as `flips`, a context for each breakpoint in which the estimate shows it."""
    flips = {}
    for c, channel in enumerate(design.channels):
        for k, row in enumerate(_best_backgrounds(design, [c], np.array(channel.thresholds)[:, None])):
            flips[c, k] = row[None]
    extremes = np.array([_extreme(design, -1), _extreme(design, 1)])
    return Contexts(flips, _drawn(design, STARTS), extremes, exact=True)


def _crossed(design: Design, axes: Sequence[Axis], codes: Sequence[Sequence[int]]) -> Ints:
    """Return a vector for each combination of the axes' codes."""
    channels, own = [axis.channel for axis in axes], np.array(list(itertools.product(*codes)), np.int64)
    rows = at_breakpoints(design, _best_backgrounds(design, channels, own))
    rows[:, channels] = own
    return rows


def entries(design: Design) -> Ints:
    """Return a vector at each entry of each map."""
    missing = () if design.no_reading is None else (design.no_reading,)
    return np.vstack([_crossed(design, m.axes, [a.points + missing for a in m.axes]) for m in maps_of(design)])


def between(design: Design) -> Ints:
    """Return vectors part of the way along each segment of each map, and at its far end, where its slope shows most."""
    rows = []
    for each, share in itertools.product(maps_of(design), (0.37, 1.0)):
        inside = [[p + int(share * (w - 1)) for p, w in zip(a.points, a.widths, strict=False)] for a in each.axes]
        rows.append(_crossed(design, each.axes, inside))
    return np.vstack(rows)


def _either_side(design: Design, ends: Ints, threshold: int) -> Ints:
    """Return codes for the highest estimate found below a threshold, and the lowest that reaches it.

    `ends` are two rows on either side of it. They are brought together by trying random rows between and around them.
    """
    rng, (first, last) = np.random.RandomState(0), np.transpose([(c.cuts[0], c.cuts[-1]) for c in design.channels])
    for _ in range(ROUNDS):
        mixed = ends[0] + rng.random_sample((DRAWS, 1)) * (ends[1] - ends[0])
        jitter = rng.normal(size=mixed.shape) * (last - first) ** rng.uniform(0, 0.8, (DRAWS, 1)) / 2
        rows = np.vstack([ends, np.rint(mixed + jitter).clip(first, last).astype(np.int64)])
        excess = sums(design, rows) - threshold
        ends = rows[[np.where(side, np.abs(excess), np.inf).argmin() for side in (excess < 0, excess >= 0)]]
        if sums(design, ends).tolist() == [threshold - 1, threshold]:
            break
    return ends


def level_changes(design: Design, contexts: Contexts) -> Ints:
    """Return vectors that stop just short of each rising and falling threshold, and then just pass it."""
    rule, ends = design.rule, at_breakpoints(design, contexts.extremes)
    assert isinstance(rule, Levels)
    rows = [ends[:0]]
    for rising, falling in zip(rule.thresholds, rule.falling or rule.thresholds, strict=True):
        (short, reached), (fallen, held) = (_either_side(design, ends, each) for each in (rising, falling))
        rows.append(np.array([ends[0], short, reached, held, fallen, short, ends[1], held, fallen, ends[1], ends[0]]))
    return np.vstack(rows)
