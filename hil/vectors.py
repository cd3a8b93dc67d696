"""Vectors on both sides of every threshold.

NAME_decide may keep its own copies of a threshold, and shows only a decision. So each threshold is tried
in contexts, choices of the other channels' intervals, where crossing it flips the decision.
"""

import math

import numpy as np

from phiq.core import reference
from phiq.core.design import Design, Ints

GRID_LIMIT = 1 << 16
"""Up to this many combinations of intervals, all are examined. Beyond it, contexts are searched for."""
CONTEXT_BUDGET = 4096
"""Contexts in a run, shared among the thresholds. Each gets at least one."""
_SEARCH_ROUNDS = 6
_SEARCH_CONTEXTS = 4
_SEARCH_MOVES = 8


def edge_vectors(design: Design) -> Ints:
    """Each channel's lowest and highest code, and t-1, t and t+1 for each threshold t in each context."""
    firsts = [np.array((c.scale.low, *c.thresholds)) for c in design.channels]
    lasts = [np.array((*c.thresholds, c.scale.high + 1)) - 1 for c in design.channels]
    ends = np.array([[first[0] for first in firsts], [last[-1] for last in lasts]])
    # An edge is a channel, and the interval below the threshold.
    edges = [(c, k) for c, channel in enumerate(design.channels) for k in range(len(channel.thresholds))]
    if not edges:
        return ends
    small = math.prod(map(len, firsts)) <= GRID_LIMIT
    contexts = _from_grid(design, edges) if small else _from_search(design, edges)
    intervals = np.concatenate(contexts)
    channel, below = np.repeat(edges, [len(found) for found in contexts], axis=0).T
    # The other channels rest mid-interval, so that a mismatch points at one threshold.
    codes = np.column_stack([(firsts[c] + lasts[c])[intervals[:, c]] // 2 for c in range(len(firsts))])
    threshold = np.array([firsts[c][k + 1] for c, k in zip(channel, below, strict=True)])
    codes = np.repeat(codes, 3, axis=0)
    around = np.minimum(threshold[:, None] + (-1, 0, 1), ends[1, channel, None])
    codes[np.arange(len(codes)), np.repeat(channel, 3)] = around.ravel()
    return np.vstack([codes, ends])


def _symbols(design: Design, intervals: Ints) -> Ints:
    return np.column_stack([np.take(c.symbols, intervals[:, i]) for i, c in enumerate(design.channels)])


def _from_grid(design: Design, edges: list[tuple[int, int]]) -> list[Ints]:
    """Every context in which an edge flips the decision, thinned evenly if there are too many."""
    counts = [len(channel.symbols) for channel in design.channels]
    strides = [math.prod(counts[c + 1 :]) for c in range(len(counts))]
    grid = np.arange(math.prod(counts))[:, None] // strides % counts
    decision = reference.score(design, _symbols(design, grid)) > 0
    cells = []
    for channel, below in edges:
        under = np.flatnonzero(grid[:, channel] == below)
        flips = under[decision[under] != decision[under + strides[channel]]]
        cells.append(flips if len(flips) else under[:1])
    share = max(map(len, cells))
    while share > 1 and sum(min(len(found), share) for found in cells) > CONTEXT_BUDGET:
        share = share * 3 // 4
    return [grid[found[np.linspace(0, len(found) - 1, min(len(found), share), dtype=int)]] for found in cells]


def _from_search(design: Design, edges: list[tuple[int, int]]) -> list[Ints]:
    """Descend from random contexts, again and again for the edges that have flipped nothing yet."""
    rng = np.random.RandomState(0)  # the one generator whose stream numpy never changes
    counts = [len(channel.symbols) for channel in design.channels]
    wanted = min(_SEARCH_CONTEXTS, max(1, CONTEXT_BUDGET // len(edges)))
    contexts = [np.zeros((1, len(counts)), dtype=np.int64)] * len(edges)
    unsolved = list(range(len(edges)))
    for _ in range(_SEARCH_ROUNDS):
        tries = max(1, min(256, CONTEXT_BUDGET // len(unsolved)))
        channel, below = np.repeat([edges[edge] for edge in unsolved], tries, axis=0).T
        intervals = rng.randint(0, counts, (len(channel), len(counts)), dtype=np.int64)
        flips = _descend(design, intervals, channel, below, rng).reshape(-1, tries) == 0
        for edge, tried, good in zip(unsolved, np.split(intervals, len(unsolved)), flips, strict=True):
            if good.any():
                contexts[edge] = tried[good][:wanted]
        unsolved = [edge for edge, good in zip(unsolved, flips, strict=True) if not good.any()]
        if not unsolved:
            break
    return contexts


def _shortfall(scores: Ints) -> Ints:
    """How far the scores on an edge's two sides are from deciding differently."""
    distance: Ints = np.maximum(scores.min(axis=0), 0) + np.maximum(1 - scores.max(axis=0), 0)
    return distance


def _descend(design: Design, intervals: Ints, channel: Ints, below: Ints, rng: np.random.RandomState) -> Ints:
    """Move each row of `intervals`, a channel at a time, toward a flip at its edge. Returns what is short."""
    sides = []
    for side in (0, 1):
        intervals[np.arange(len(intervals)), channel] = below + side
        sides.append(_symbols(design, intervals).astype(np.uint8))
    scores = np.stack([reference.score(design, side.astype(np.int64)) for side in sides])
    symbols = np.stack([side.T for side in sides], axis=1)  # channel, side, row
    tables = [(table.channels, np.reshape(table.scores, design.shape(table))) for table in design.tables]
    for moved in [*rng.permutation(len(design.channels)), *rng.permutation(len(design.channels))]:
        touched = [(scope, table) for scope, table in tables if moved in scope]
        others = scores - sum(table[tuple(symbols[c] for c in scope)] for scope, table in touched)
        for interval in rng.permutation(len(design.channels[moved].symbols))[:_SEARCH_MOVES]:
            symbol = design.channels[moved].symbols[interval]
            trial = others + sum(
                table[tuple(symbol if c == moved else symbols[c] for c in scope)] for scope, table in touched
            )
            better = (_shortfall(trial) < _shortfall(scores)) & (channel != moved)
            scores[:, better] = trial[:, better]
            symbols[moved][:, better] = symbol
            intervals[better, moved] = interval
    return _shortfall(scores)
