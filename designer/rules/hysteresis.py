"""Chooses the margins of hysteresis by replaying the training rows."""

from itertools import product

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.model.design import Design
from phiq.core.model.rules import MAX_MARGIN, Hysteresis, evidence, winner
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.trace import Trace

LENGTHS = (1, 2, 3, 4, 6, 8, 16, 32)  # the margins to try, as multiples of a typical sample's evidence
FRACTIONS = (0, 0.25, 0.5)  # smaller rises to try too, which stop weak scores and do not delay a typical one


def fit_hysteresis(design: Design, trace: Trace, rows: Sample, hold: int) -> Hysteresis:
    """Choose the least rise and most fall that lose no event and cost within a standard error of the best.

    A rise delays every alarm, and would lose an event briefer than any in the log, so it is kept small. A fall can lose
    no event. It is at least one typical sample, so that alternating readings cannot pass. `rows` are the rows that the
    trace counts.
    """
    assert trace.counted is not None and trace.recordings is not None
    scores = reference.answer(design, trace.codes).scores
    own, positive = scores[trace.counted], rows.positive
    falls = _margins(own[winner(own) == 0], LENGTHS)
    # With no event in the log, nothing shows that a rise would keep them.
    rises = _margins(own[winner(own) > 0], FRACTIONS + LENGTHS) if positive.any() else [0]
    event = _event_numbers(trace.counted[positive], trace.recordings) * rows.class_count + rows.classes[positive]
    tried, first = [], None
    for rise, fall in product(rises, falls):
        rule = Hysteresis(rise=rise, fall=fall, hold=hold)
        wrong = reference.decisions(rule, scores, trace.recordings)[trace.counted] != rows.classes
        caught = np.bincount(event, ~wrong[positive]) > 0
        first = caught if first is None else first
        if caught[first].all():
            cost = rows.weight * wrong
            tried.append((cost.sum(), np.sqrt(cost.var() * len(cost)), rule))
    least, standard_error = min(each[:2] for each in tried)
    return min((rule for cost, _, rule in tried if cost <= least + standard_error), key=lambda r: (r.rise, -r.fall))


def _margins(scores: Ints, lengths: tuple[float, ...]) -> list[int]:
    own = evidence(scores)
    typical = int(np.median(own)) if len(own) else 1
    return [min(int(typical * length), MAX_MARGIN) for length in lengths]


def _event_numbers(places: Ints, recordings: Ints) -> Ints:
    """Number the unbroken stretches among the log's rows at `places`, and return each row's number."""
    ordered = np.sort(places)
    starts = ordered[1:][(np.diff(ordered) > 1) | (np.diff(recordings[ordered]) != 0)]
    return np.searchsorted(starts, places, side="right")
