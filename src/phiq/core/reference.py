"""The integer evaluation of a Design. Devices are held to it, and every reported rate comes from it."""

from dataclasses import dataclass

import numpy as np

from phiq.core.design import Design, Ints


@dataclass(frozen=True)
class Answers:
    """What a mote makes of each row of codes."""

    symbols: Ints
    score: Ints
    decision: Ints


def quantize(design: Design, codes: Ints) -> Ints:
    symbols = np.empty(codes.shape, dtype=np.int64, order="F")
    for index, channel in enumerate(design.channels):
        interval = np.searchsorted(np.array(channel.thresholds, np.int64), codes[:, index], side="right")
        symbols[:, index] = np.array(channel.symbols)[interval]
    return symbols


def score(design: Design, symbols: Ints) -> Ints:
    total = np.full(len(symbols), design.bias, dtype=np.int64)
    for table in design.tables:
        total += np.reshape(table.scores, design.shape(table))[tuple(symbols[:, c] for c in table.channels)]
    return total


def answer(design: Design, codes: Ints) -> Answers:
    """`codes` has one row a vector, and one column for each of the design's channels."""
    symbols = quantize(design, codes)
    total = score(design, symbols)
    return Answers(symbols, total, (total > 0).astype(np.int64))
