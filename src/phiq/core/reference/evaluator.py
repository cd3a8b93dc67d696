"""The one evaluation of a Design in Python. Devices are held to it, and every reported rate comes from it.

Codes have a column for each channel. For a design with features, get the codes and the design from `per_decision`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.channels import CERTAIN, Channel
from phiq.core.model.correction import corrected
from phiq.core.model.design import Design
from phiq.core.model.rules import Levels, Rule, winner
from phiq.core.reference.interpolation import estimates, outside

MULTIPLIER, INCREMENT = 1664525, 1013904223  # the full-period generator of Numerical Recipes
_BLOCK = 1 << 16  # lookups at a time; this many stay in the processor's cache


@dataclass(frozen=True)
class Answers:
    """The symbols, scores and decision that a mote gives for each row of codes."""

    symbols: Ints
    scores: Ints
    """A column for each class from 1."""
    decision: Ints
    outside: Bools | None = None
    """For an estimator, whether any reading was outside the logged range."""

    @property
    def estimate(self) -> Ints:
        """Return an estimator's number, in the target's codes. It is the design's one score."""
        return self.scores[:, 0]

    @property
    def score(self) -> Ints:
        """Return the scores of class 1, which with two classes are the only scores."""
        return self.scores[:, 0]

    def __getitem__(self, rows: slice | Ints) -> "Answers":
        flags = None if self.outside is None else self.outside[rows]
        return Answers(self.symbols[rows], self.scores[rows], self.decision[rows], flags)


class Evaluator:
    """Applies a design's tables and rule to symbols, which may come in any number of batches."""

    def __init__(self, design: Design) -> None:
        assert not design.target, "an estimate depends on the codes, and not only on their symbols; use `answer`"
        tables, self._rule, self._modes = design.fusion.tables, design.rule, design.fusion.modes
        self._bias = np.array(design.fusion.bias, dtype=np.int64)
        self._entries = np.array([s for table in tables for s in table.scores], np.int64).reshape(-1, len(self._bias))
        self._starts = np.cumsum([0, *(len(table.scores) // len(self._bias) for table in tables)])[:-1]
        compared = sorted({(c, at) for table in tables if table.cuts for c, at, _ in design.comparisons(table)})
        self._channels, self._least = np.array(compared, np.int64).reshape(-1, 2).T
        # There is a row for each channel's symbol, then for each comparison. Floats multiply far quicker.
        self._strides = np.zeros((len(design.channels) + len(compared), len(tables)))
        for column, table in zip(self._strides.T, tables, strict=True):
            for c, at, stride in design.comparisons(table):
                column[len(design.channels) + compared.index((c, at)) if table.cuts else c] = stride
        self._memory: Any = None

    def entries(self, symbols: Ints) -> Ints:
        """Return the number of the entry that each row selects, with a column for each table."""
        digits: Ints = np.concatenate([symbols, symbols[:, self._channels] >= self._least], axis=1)
        return np.asarray(digits @ self._strides, np.int64)

    def sums(self, symbols: Ints) -> Ints:
        """Return the bias plus the tables' entries, with a column for each class from 1, or for each mode."""
        total, step = np.empty((len(symbols), len(self._bias)), np.int64), _BLOCK // max(len(self._starts), 1) + 1
        for at in range(0, len(symbols), step):
            places = self.entries(symbols[at : at + step]).T + self._starts[:, None]
            total[at : at + step] = self._bias + self._entries.take(places, axis=0).sum(axis=0)
        return total

    def scores(self, symbols: Ints) -> Ints:
        sums = self.sums(symbols)
        return sums.min(axis=1, keepdims=True) if self._modes else sums

    def run(self, symbols: Ints) -> Answers:
        """Score and decide rows of symbols, carrying on the rule's state from the last call."""
        total = self.scores(symbols)
        decision, self._memory = self._rule.run(total, self._memory)
        return Answers(symbols, total, decision)


def intervals(channel: Channel, own: Ints) -> Ints:
    """Return the number of the channel's interval in which each value lies."""
    return np.searchsorted(np.array(channel.thresholds, np.int64), own, side="right")


def quantize(design: Design, codes: Ints) -> Ints:
    """Return the symbol of each code's interval, before any dither."""
    symbols = np.empty((len(codes), len(design.channels)), dtype=np.int64, order="F")
    for column, channel, own in zip(symbols.T, design.channels, codes.T, strict=True):
        column[:] = np.array(channel.symbols)[intervals(channel, own)]
    return symbols


def scores(design: Design, symbols: Ints) -> Ints:
    """Return the scores for each row of symbols, with a column for each class from 1."""
    return Evaluator(design).scores(symbols)


def decide(design: Design, symbols: Ints) -> Ints:
    """Return each sample's highest-scoring class, before any rule with memory."""
    return winner(scores(design, symbols))


def strangest(design: Design, symbols: Ints) -> Ints:
    """Return the channel that adds most to each row's anomaly score, in the normal mode nearest to that row."""
    if design.learn:  # Its symbols are those of the nearest mode already, and each adds itself.
        return np.asarray(symbols.argmax(axis=1))
    evaluator = Evaluator(design)
    mode, added = evaluator.sums(symbols).argmin(axis=1), np.zeros(symbols.shape, np.int64)
    for table, entry in zip(design.fusion.tables, evaluator.entries(symbols).T, strict=True):
        added[:, list(table.channels)] += np.reshape(table.scores, (-1, design.fusion.width))[entry, mode][:, None]
    return np.asarray(added.argmax(axis=1))


def draws(seed: int, count: int) -> Ints:
    """Return the top 16 bits of the random generator's next `count` states."""
    powers = np.cumprod(np.r_[1, np.full(count, MULTIPLIER)], dtype=np.uint32)
    states = powers[1:] * np.uint32(seed) + np.cumsum(powers[:-1], dtype=np.uint32) * np.uint32(INCREMENT)
    return (states >> 16).astype(np.int64)


def _dithers(design: Design, codes: Ints) -> list[tuple[int, Bools, int, int]]:
    """List each dither's channel, the rows that lie in its interval, its symbol and its chance."""
    return [
        (c, intervals(channel, own) == dither.interval, dither.symbol, dither.chance)
        for c, (channel, own) in enumerate(zip(design.channels, codes.T, strict=True))
        if (dither := channel.dither)
    ]


def answer(design: Design, codes: Ints, seed: int = 0, recordings: Ints | None = None) -> Answers:
    """Run the design on each row of codes, as a mote seeded with `seed` does. The rule restarts at each recording."""
    codes = corrected(design, codes)
    if learn := design.learn:  # Its thresholds and tables say the same, but only within each channel's scale.
        symbols = learn.symbols(codes, *np.transpose([(each.low, each.high) for each in learn.channels]))
        total = learn.points(symbols).sum(axis=1, keepdims=True) - learn.threshold(0)
        return Answers(symbols, total, decisions(design.rule, total, recordings))
    symbols, dithers = quantize(design, codes), _dithers(design, codes)
    if design.target:
        total = estimates(design, codes)[:, None]
        return Answers(symbols, total, decisions(design.rule, total, recordings), outside(design, codes))
    # Every step draws once for each dither, whether or not its value is in the interval.
    luck = draws(seed, len(codes) * len(dithers)).reshape(len(codes), len(dithers))
    for (c, inside, symbol, chance), drawn in zip(dithers, luck.T, strict=True):
        symbols[inside & (drawn < chance), c] = symbol
    total = scores(design, symbols)
    return Answers(symbols, total, decisions(design.rule, total, recordings))


def summary(scorer: Design, codes: Ints) -> Ints:
    """Return the values of a node's summary, given the design whose score the summary is."""
    return np.where((codes == scorer.no_reading).all(axis=1), codes[:, 0], answer(scorer, codes).score)


def sent(node: Design, codes: Ints, seed: int = 0) -> Ints:
    """Return the symbols that a node puts in its packets for each row, given its share of a design."""
    answers = answer(node, codes, seed)
    if not isinstance(node.rule, Levels):
        return answers.symbols
    return np.where((codes == node.no_reading).all(axis=1), len(node.rule.thresholds) + 1, answers.decision)[:, None]


def decisions(rule: Rule, total: Ints, recordings: Ints | None = None) -> Ints:
    """Apply the rule to each row of scores, starting afresh wherever `recordings` changes."""
    starts = np.flatnonzero(np.diff([0] if recordings is None else recordings)) + 1
    return np.concatenate([rule.run(own)[0] for own in np.split(total, starts)])


def alarms(design: Design, codes: Ints, recordings: Ints | None = None) -> Floats:
    """Return each row's chance of deciding 1, over the dithers. For a rule with memory, return one run's decisions."""
    if design.remembers or design.target:
        return answer(design, codes, 0, recordings).decision.astype(np.float64)
    evaluator, dithers = Evaluator(design), _dithers(design, codes)

    def expected(symbols: Ints, rows: Ints, first: int) -> Floats:
        total = evaluator.run(symbols).decision.astype(np.float64)
        for k, (c, within, symbol, chance) in reversed(list(enumerate(dithers))[first:]):
            other = symbols[inside := within[rows]]
            other[:, c] = symbol
            total[inside] += chance / CERTAIN * (expected(other, rows[inside], k + 1) - total[inside])
        return total

    return expected(quantize(design, codes), np.arange(len(codes)), 0)
