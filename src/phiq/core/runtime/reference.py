"""The integer evaluation of a Design. Devices are held to it, and every reported rate comes from it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from phiq.core.model.design import CERTAIN, Bools, Channel, Design, Floats, Ints

MULTIPLIER, INCREMENT = 1664525, 1013904223  # the full-period generator of Numerical Recipes


@dataclass(frozen=True)
class Answers:
    """What a mote makes of each row of codes."""

    symbols: Ints
    score: Ints
    decision: Ints

    def __getitem__(self, rows: slice | Ints) -> "Answers":
        return Answers(self.symbols[rows], self.score[rows], self.decision[rows])


def intervals(channel: Channel, codes: Ints) -> Ints:
    return np.searchsorted(np.array(channel.thresholds, np.int64), codes, side="right")


def quantize(design: Design, codes: Ints) -> Ints:
    """Each interval's own symbol, before any dither."""
    symbols = np.empty(codes.shape, dtype=np.int64, order="F")
    for index, channel in enumerate(design.channels):
        symbols[:, index] = np.array(channel.symbols)[intervals(channel, codes[:, index])]
    return symbols


def score(design: Design, symbols: Ints) -> Ints:
    total = np.full(len(symbols), design.bias, dtype=np.int64)
    for table in design.tables:
        total += np.reshape(table.scores, design.shape(table))[tuple(symbols[:, c] for c in table.channels)]
    return total


def draws(seed: int, count: int) -> Ints:
    """The top halves of the generator's next 32-bit states."""
    powers = np.cumprod(np.r_[1, np.full(count, MULTIPLIER)], dtype=np.uint32)
    states = powers[1:] * np.uint32(seed) + np.cumsum(powers[:-1], dtype=np.uint32) * np.uint32(INCREMENT)
    return (states >> 16).astype(np.int64)


def _dithered(channel: Channel, codes: Ints) -> Bools:
    assert channel.dither
    return np.asarray(intervals(channel, codes) == channel.dither.interval)


class Memory:
    """Decisions from scores that come one at a time."""

    def __init__(self, design: Design) -> None:
        self._debounce, self._cusum = design.debounce, design.cusum
        self._recent = deque([False], maxlen=design.debounce.window if design.debounce else 1)
        self._sum, self._alarm = 0, False

    def step(self, score: int) -> bool:
        if self._cusum:
            self._sum = min(max(self._sum + score - self._cusum.offset, 0), self._cusum.limit)
            self._alarm = self._sum == self._cusum.limit or (self._alarm and self._sum > 0)
            return self._alarm
        self._recent.append(score > 0)
        return sum(self._recent) >= (self._debounce.needed if self._debounce else 1)


def answer(design: Design, codes: Ints, seed: int = 0) -> Answers:
    """`codes` has a column for each channel, and a row for each step of a mote that starts from `seed`."""
    symbols = quantize(design, codes)
    dithers = [(c, channel.dither) for c, channel in enumerate(design.channels) if channel.dither]
    # Every step draws once for each dither, whether or not its code is in the interval.
    luck = draws(seed, len(codes) * len(dithers)).reshape(len(codes), len(dithers))
    for (c, dither), drawn in zip(dithers, luck.T, strict=True):
        symbols[_dithered(design.channels[c], codes[:, c]) & (drawn < dither.chance), c] = dither.symbol
    total = score(design, symbols)
    decision = total > 0
    if design.debounce:
        recent = np.convolve(decision, np.ones(design.debounce.window, dtype=np.int64))[: len(codes)]
        decision = recent >= design.debounce.needed
    elif design.cusum:
        decision = np.fromiter(map(Memory(design).step, total.tolist()), bool, len(total))
    return Answers(symbols, total, decision.astype(np.int64))


def alarms(design: Design, codes: Ints) -> Floats:
    """Each row's chance of deciding 1. For a design that remembers, it is the outcome of one run."""
    if design.remembers:
        return answer(design, codes).decision.astype(np.float64)

    def chance(symbols: Ints, rows: Ints, first: int) -> Floats:
        total = (score(design, symbols) > 0).astype(np.float64)
        for c in reversed(range(first, len(design.channels))):
            if dither := design.channels[c].dither:
                inside = _dithered(design.channels[c], codes[rows, c])
                other = symbols[inside]
                other[:, c] = dither.symbol
                total[inside] += dither.chance / CERTAIN * (chance(other, rows[inside], c + 1) - total[inside])
        return total

    return chance(quantize(design, codes), np.arange(len(codes)), 0)
