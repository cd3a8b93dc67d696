"""The vectors that a run makes for itself.

NAME_decide may keep its own copy of a threshold or a score, and shows only a decision. So each is tried in contexts
where the least change to it would flip the decision.
"""

import math

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.correction import FINE
from phiq.core.model.design import Design
from phiq.core.model.rules import Cusum, Levels
from phiq.hil.curves import Curve
from phiq.hil.verify.vectors import estimates
from phiq.hil.verify.vectors.contexts import Contexts

SOURCES = ("edges", "entries", "scores", "signals", "changes", "packets", "waves", "exhaustive", "logs", "live")
EXHAUSTIVE_CODES = 1 << 16
SIGNAL_ROWS = 128
MOST_REPEATS = 2048


def middles(design: Design, contexts: Ints) -> Ints:
    """Convert contexts to codes in the middle of each interval, so that a mismatch points at one threshold."""
    if design.target:
        return estimates.at_breakpoints(design, contexts)
    edges = [np.array(channel.edges) for channel in design.channels]
    return np.column_stack([(e[:-1] + e[1:] - 1)[contexts[:, c]] // 2 for c, e in enumerate(edges)])


def _flipping(design: Design, contexts: Contexts, channel: int, threshold: int) -> Ints:
    """Return vectors in which a threshold changes the decision, or one other vector if there are none."""
    found = contexts.flips.get((channel, threshold), contexts.extremes[:0])
    return middles(design, found if len(found) else contexts.extremes[:1])


def _with(vectors: Ints, channel: int, codes: Ints | list[int]) -> Ints:
    """Repeat each vector once for each of `codes`, with that code on one channel."""
    rows = np.repeat(vectors, len(codes), axis=0)
    rows[:, channel] = np.tile(codes, len(vectors))
    return rows


def edges(design: Design, contexts: Contexts) -> Ints:
    """Return vectors at t-1, t and t+1 for each threshold t, and at the ends of each channel's range and C type."""
    rows, kind = [], design.code_type
    for c, channel in enumerate(design.channels):
        for k, t in enumerate(channel.thresholds):
            around = _with(_flipping(design, contexts, c, k), c, [max(t - 1, kind.low), t, min(t + 1, kind.high)])
            if (dither := channel.dither) and k in (dither.interval - 1, dither.interval):  # until both outcomes show
                repeats = math.ceil(16 * CERTAIN / min(dither.chance, CERTAIN - dither.chance))
                around = np.tile(around[:3], (min(repeats, MOST_REPEATS), 1))
            rows.append(around)
        low, high = {kind.low, channel.scale.low}, {kind.high, channel.scale.high}
        for k, ends in ((0, low), (len(channel.thresholds) - 1, high)):
            rows.append(_with(_flipping(design, contexts, c, k)[:1], c, sorted(ends)))
    return np.vstack(rows)


def entries(design: Design, contexts: Contexts) -> Ints:
    """Return a vector for each entry of each table. An entry that spans symbols gets its lowest and its highest."""
    if design.target:
        return estimates.entries(design)
    rows = [contexts.boundary[:0], *contexts.by_mode]
    for table in design.fusion.tables:
        count = math.prod(design.shape(table))
        digits = np.unravel_index(np.arange(count), design.shape(table))
        for end in (0, 1) if table.cuts else (0,):
            own = contexts.boundary[(np.arange(count) + end) % len(contexts.boundary)]
            for c, cuts, digit in zip(table.channels, design.cuts(table), digits, strict=True):
                symbol = np.array([0, *cuts, design.channels[c].levels])[digit + end] - end
                own[:, c] = np.unique(design.channels[c].symbols, return_index=True)[1][symbol]
            rows.append(own)
    return middles(design, np.unique(np.vstack(rows), axis=0))


def scores(design: Design, contexts: Contexts) -> Ints:
    rows = middles(design, np.vstack([contexts.boundary, contexts.extremes]))
    return np.vstack([rows, estimates.between(design)]) if design.target else rows


def _across(channel: Channel, share: Floats) -> Ints:
    """Map shares from 0 to 1 to a channel's codes, giving each interval an equal part."""
    edges = np.array(channel.edges)
    codes = np.interp(share, np.linspace(0, 1, len(edges)), edges)
    return np.asarray(np.minimum(np.floor(codes), channel.scale.ceiling), dtype=np.int64)


def signals(design: Design, contexts: Contexts, seed: int) -> Ints:
    """Return vectors of ramps, sines and noise across the intervals, and of steps between the extreme scores."""
    rng, count = np.random.RandomState(seed), len(design.channels)
    rows = SIGNAL_ROWS * (8 if design.remembers or design.randomised else 1)
    turns = np.arange(rows)[:, None] / rng.uniform(20, SIGNAL_ROWS, count) + rng.random_sample(count)
    share = np.vstack([np.abs(turns % 1 * 2 - 1), np.sin(2 * np.pi * turns) / 2 + 0.5, rng.random_sample(turns.shape)])
    waves = np.column_stack([_across(channel, share[:, c]) for c, channel in enumerate(design.channels)])
    long, extremes, classes = 40, middles(design, contexts.extremes), len(contexts.extremes)
    if isinstance(cusum := design.rule, Cusum):  # long enough to run the sum from end to end
        slowest = max(np.abs(reference.answer(design, extremes).score - cusum.offset).min(), 1)
        long = min(long + cusum.limit // int(slowest), MOST_REPEATS * 8)
    dwells = np.r_[[long] * classes, rng.geometric(1 / 4, rows // 4)]
    # The steps often return to a class, so that it gathers votes in broken runs.
    turn = np.cumsum(np.r_[[1] * classes, rng.choice([-1, 1], rows // 4)])
    return np.vstack([np.repeat(extremes[turn % classes], dwells, axis=0), waves])


def quiet_row(design: Design, contexts: Contexts) -> Ints:
    """Return one row of the intervals in which a node falls silent, or no row if none is found."""
    assert design.network
    if not (quiet := design.network.nodes[0].quiet):
        return contexts.extremes[:0]
    if not isinstance(design.rule, Levels):
        return np.array([[channel.symbols.index(z) for channel, z in zip(design.channels, quiet, strict=True)]])
    rows = np.minimum(np.vstack([contexts.extremes, contexts.boundary]), [len(c.cuts) for c in design.channels])
    return np.asarray(rows[reference.sent(design, middles(design, rows))[:, 0] == quiet[0]][:1])


def packets(design: Design, contexts: Contexts, seed: int) -> Ints:
    """Return a node's vectors for full packets, a silence that needs heartbeats, and sensors that fail and recover."""
    assert design.network
    rng, network = np.random.RandomState(seed), design.network
    real = [len(channel.cuts) + 1 for channel in design.channels]
    parts = [rng.randint(0, real, (3 * network.batch + SIGNAL_ROWS, len(real)))]
    parts.append(np.tile(quiet_row(design, contexts), (2 * network.heartbeat + 2, 1)))
    flaky = rng.randint(0, real, (SIGNAL_ROWS, len(real)))
    parts.append(np.where(np.repeat(rng.random_sample((SIGNAL_ROWS // 2, len(real))) < 0.3, 2, axis=0), real, flaky))
    if isinstance(design.rule, Levels):  # every symbol; and it flags a failure only when no sensor is left
        parts += [contexts.boundary, contexts.extremes, np.where(np.eye(len(real)), 0, real), np.array([real] * 2)]
    return middles(design, np.vstack(parts))


def packet_a_sample(design: Design, samples: int) -> Ints:
    """Return a node's vectors in which sensors fail at every other sample, so that each sample ends a packet."""
    assert design.network
    quiet = design.network.nodes[0].quiet
    rows = np.zeros((samples, len(design.channels)), dtype=np.int64)
    rows[:: 1 if quiet else 2] = [len(channel.thresholds) for channel in design.channels]
    return middles(design, rows)


def sweepable(channel: Channel) -> bool:
    return channel.scale.high - channel.scale.low < EXHAUSTIVE_CODES


def exhaustive(design: Design, contexts: Contexts) -> Ints:
    """Return vectors for every code of each channel of up to 16 bits, where the nearest threshold is decisive."""
    rows = [contexts.boundary[:0].astype(design.code_type.dtype)]  # 8 bytes a code would be gigabytes
    for c, channel in enumerate(design.channels):
        if sweepable(channel):
            codes, cuts = np.arange(channel.scale.low, channel.scale.high + 1), np.array(channel.cuts)
            parts = np.split(codes, (cuts[:-1] + cuts[1:]) // 2 - codes[0])
            for k, part in enumerate(parts):
                rows.append(_with(_flipping(design, contexts, c, k)[:1].astype(rows[0].dtype), c, part))
    return np.vstack(rows)


def in_unit_codes(design: Design, codes: Ints) -> Ints:
    """Convert vectors to the codes that a unit corrects to them, as nearly as its fits allow."""
    if not design.fits:
        return codes
    found = codes.astype(np.int64)
    for own, sensor, knots in zip(found.T, design.inputs, design.fits, strict=True):
        if knots:
            low, high, curve = sensor.scale.low, sensor.scale.high, Curve(*np.transpose(knots) / FINE)
            within = (low < own) & (own < high)
            own[within] = np.rint(curve.code(own[within].astype(np.float64))).clip(low, high)
    return found
