"""Vectors for hysteresis and hold: the most evidence that keeps each decision, and the least that changes it."""

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.rules import Hysteresis, evidence, winner
from phiq.hil.verify.vectors.contexts import Contexts, spread
from phiq.hil.verify.vectors.estimates import level_changes
from phiq.hil.verify.vectors.making import middles

DRAWS = 4096
MOST_WEIGHTS = 128
LONGEST_RUN = 1 << 12  # samples; a score too weak to pass the margin in so many is not used


def _choices(design: Design, contexts: Contexts) -> Ints:
    """Return rows of codes with many different scores. None is in a dithered interval, where the score is random."""
    counts = [len(channel.symbols) for channel in design.channels]
    drawn = np.random.RandomState(0).randint(0, counts, (DRAWS, len(counts)))
    rows = np.vstack([contexts.extremes, contexts.boundary, drawn])
    dithered = [channel.dither.interval if channel.dither else -1 for channel in design.channels]
    return middles(design, rows[(rows != dithered).all(axis=1)])


def _either_side(weights: Ints, margin: int) -> list[Ints]:
    """Return two index lists into ascending `weights`: the greatest sum within the margin, and the least beyond."""
    reached = np.arange(margin + 1) == 0
    for weight in weights.tolist():
        while weight <= margin:
            reached[weight:] |= reached[:-weight]
            weight *= 2

    def run(total: int) -> list[int]:
        found = []
        while total:
            fitting = weights[weights <= total]
            found.append(int(np.flatnonzero(reached[total - fitting])[-1]))
            total -= int(weights[found[-1]])
        return found

    sums = np.flatnonzero(reached)
    before = sums[np.searchsorted(sums, margin - weights, side="right")]
    last = int(np.argmin(before + weights))
    return [np.array(run(sums[-1]), np.int64), np.array([*run(before[last]), last])]


def changes(design: Design, contexts: Contexts) -> Ints:
    """Return vectors that test hysteresis and hold, or none if the decision cannot change both ways soon enough."""
    rule, none = design.rule, contexts.extremes[:0]
    if design.target:
        return level_changes(design, contexts)
    if not isinstance(rule, Hysteresis):
        return none
    codes = _choices(design, contexts)
    scores = reference.scores(design, reference.quantize(design, codes))
    sides = []
    for vote, margin in enumerate((rule.fall, rule.rise)):
        own = np.flatnonzero((winner(scores) == vote) & (evidence(scores) * LONGEST_RUN > margin))
        weights, first = np.unique(evidence(scores[own]), return_index=True)
        if not len(own):
            return none
        some = spread(len(weights), MOST_WEIGHTS)
        rows, (within, beyond) = own[first[some]], _either_side(weights[some], margin)
        # Straight after a change the other way, this brings the decision back as soon as the hold allows.
        back = np.repeat(rows[-1], max(rule.hold, margin // weights[-1] + 1) + 1)
        sides.append((rows[within], rows[beyond], back))
    order = []
    for (within, beyond, forth), (_, _, back) in (sides[::-1], sides):
        stay, rest = back[:1], back[: rule.hold]
        order += [within, stay, within, stay, beyond, back, rest, forth, forth[: rule.hold]]
    return codes.take(np.concatenate(order), axis=0)
