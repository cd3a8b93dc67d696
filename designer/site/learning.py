"""Sets the constants with which a node learns, by letting it learn on each stretch of the design's own log."""

from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.core.model.integers import narrowest
from phiq.core.model.site import FARTHEST, LONGEST_STRETCH, MOST_LEARNT_CHANNELS, MOST_PEAK, STEPS, Learn, Learnt
from phiq.core.reference.site import peak_distance
from phiq.designer.anomaly.mixture import fit_mixture, least_spreads
from phiq.designer.anomaly.validation import FIT_ROWS, MOST_GROUPS, spread_rows
from phiq.designer.site.limits import steps_of, stretches_of, stuck_below, widest

FEWEST_DECISIONS = 32  # by default, the shortest stretch to learn on; with fewer, a range is mostly luck
UNSTEADY_PEAK = 3  # a stretch is unsteady if its peak distance is this many times the log's usual one
STEADY_DECIBELS = 16  # a level whose range is within this is never unsteady
NO_MARGIN = 32


def runs_of(codes: Ints, visits: Ints) -> list[Ints]:
    """Split the rows into runs of one mode at one site. A machine that changes mode seldom is split there too."""
    some = codes[spread_rows(len(codes), FIT_ROWS)].astype(np.float64)
    mixture = fit_mixture(some, MOST_GROUPS, least_spreads(some, 0.01))
    groups, runs = mixture.groups[mixture.costs(codes.astype(np.float64)).argmin(axis=1)], list[Ints]()
    for rows in (np.flatnonzero(visits == each) for each in np.unique(visits)):
        lasting = np.count_nonzero(np.diff(groups[rows])) * FEWEST_DECISIONS < len(rows)
        runs += [rows[groups[rows] == each] for each in np.unique(groups[rows])] if lasting else [rows]
    return runs


def usual_length(runs: Sequence[Ints]) -> int:
    """Return a third of the run that the log's middle row is in, if the rows are sorted by their runs' lengths."""
    sizes = [len(each) for each in runs]
    return min(max(int(np.median(np.repeat(sizes, sizes))) // 3, FEWEST_DECISIONS), LONGEST_STRETCH)


def fit_learn(inputs: Sequence[Input], runs: Sequence[Ints], length: int, beyond: int) -> Learn:
    """Return the constants for these runs of codes, with no margin yet."""
    if len(inputs) > MOST_LEARNT_CHANNELS:
        raise InputError(f"a node learns at most {MOST_LEARNT_CHANNELS} channels; choose fewer with --channels")
    kind = narrowest(min(each.scale.low for each in inputs), max(each.scale.high for each in inputs))
    stretches, every = stretches_of(runs, length), np.concatenate(runs)
    steps, low, high = steps_of(every), every.min(axis=0), every.max(axis=0)
    slack = np.ceil(
        np.maximum(np.abs(stretches - stretches.mean(axis=1, keepdims=True)).mean(axis=(0, 1)), steps) / STEPS
    )
    # A level in decibels rests at its floor in silence, and is far less steady in noise than in a strong signal.
    per_decibel = np.array([each.scale.gain * (each.unit == "dB") for each in inputs])
    stuck = np.where(per_decibel, kind.low, stuck_below(stretches, steps, kind))
    numbers = np.transpose(
        [np.maximum(widest(stretches, steps), STEADY_DECIBELS * per_decibel), stuck, low, high, slack]
    ).clip(kind.low, kind.high)
    keys = "widest", "stuck_below", "low", "high", "slack"
    channels = [Learnt(**dict(zip(keys, own, strict=True))) for own in numbers.astype(np.int64).tolist()]
    learn = Learn(length=length, channels=channels, least=1, most=1, margin=NO_MARGIN, beyond=beyond)
    usual = max(round(np.median([peak_distance(learn, each) for each in stretches])), 1)
    most = max(UNSTEADY_PEAK * usual, int(learn.points(np.array(2 * STEPS))))
    return learn.replace(least=min(usual, MOST_PEAK), most=min(most, MOST_PEAK))


def as_logged(inputs: Sequence[Input], learn: Learn) -> Design:
    """Return the design that has the whole log's range as its one mode. Its thresholds follow from `learn`."""
    channels = [_channel(each, own) for each, own in zip(inputs, learn.channels, strict=True)]
    tables = [
        Table(channels=(c,), scores=learn.points(np.arange(each.levels)).tolist()) for c, each in enumerate(channels)
    ]
    fusion = Fusion(bias=[-learn.threshold(0)], tables=tables)
    return Design(name="draft", channels=channels, fusion=fusion, learn=learn)


def _channel(input: Input, own: Learnt) -> Channel:
    step, middle = (own.high - own.low) // (2 * STEPS) + own.slack, (own.low + own.high) // 2
    edges = (edge for k in range(1, FARTHEST + 1) for edge in (middle - k * step + 1, middle + k * step))
    thresholds = sorted(edge for edge in edges if input.scale.low < edge <= input.scale.high)
    symbols = [min(abs(start - middle) // step, FARTHEST) for start in (input.scale.low, *thresholds)]
    return Channel.raw(input, thresholds, symbols)
