"""Sets a CUSUM's limit from the wanted mean time between false alarms."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.core.model.provenance import CusumFigures
from phiq.core.model.rules import Cusum
from phiq.designer.problem.sample import Sample
from phiq.designer.search.rounding import Rounded

STATES = 400
HIGHEST = (1 << 29) - 1
CHECKED_ROWS = 200_000


def run_length(steps: Ints, chances: Floats, limit: int) -> float:
    """Return the mean number of independent samples that a CUSUM takes from 0 to `limit`.

    It is exact for a limit up to STATES. Beyond, steps are rounded up to a coarser grid, which can only shorten it.
    """
    grain = math.ceil(limit / STATES)
    steps, limit = -(-steps // grain), -(-limit // grain)
    if steps[chances > 0].max() <= 0:
        return math.inf
    chance = np.bincount(steps.clip(-limit, limit) + limit, chances, 2 * limit + 1)
    moves = chance[np.arange(limit) - np.arange(limit)[:, None] + limit]
    moves[:, 0] = np.cumsum(chance)[limit - np.arange(limit)]
    try:
        length = float(np.linalg.solve(np.eye(limit) - moves, np.ones(limit))[0])
    except np.linalg.LinAlgError:
        return math.inf
    return length if 0 < length < 1e13 else math.inf  # beyond that, rounding error swamps the answer


def accumulates(rounded: Rounded, sample: Sample, cusum: Cusum) -> bool:
    """Whether the sum tends to fall on negative rows, and to rise on positive ones."""
    steps = rounded.scores(sample.codes) - cusum.offset
    return bool(steps[~sample.positive].mean() < 0 < steps[sample.positive].mean())


def fit_cusum(rounded: Rounded, sample: Sample, every: float) -> tuple[Cusum, CusumFigures]:
    """Fit a CUSUM with at most one false alarm in `every` samples. The sample's rows must be in the order logged."""
    score, positive = rounded.scores(sample.codes), sample.positive
    prior_odds = np.log(sample.weight[positive].sum() / sample.weight[~positive].sum())
    offset = math.ceil(rounded.score_scale * prior_odds)  # so that the log-likelihood ratio is rounded down
    laws = [np.unique(score[side] - offset, return_counts=True) for side in (~positive, positive)]
    normal, event = ((steps, counts / counts.sum()) for steps, counts in laws)
    negatives = score[~positive][:CHECKED_ROWS, None]

    def false_alarms(limit: int) -> int:
        decisions = Cusum(offset=offset, limit=limit).run(negatives)[0]
        return int(np.sum(np.diff(decisions, prepend=0) > 0))

    def least(start: int, enough: Callable[[int], bool]) -> int:
        low, high = start, start
        while not enough(high) and high < HIGHEST:
            low, high = high + 1, min(2 * high, HIGHEST)
        return low + bisect_left(range(low, high), True, key=enough)

    # A log may have no negative row that raises the sum, but the field will.
    planned = least(
        max(int(np.median(score[positive] - offset)) * (normal[0].max() <= 0), 1),
        lambda limit: run_length(*normal, limit) >= every,
    )
    expected = len(negatives) / every
    limit = least(planned, lambda limit: false_alarms(limit) <= expected + 2 * math.sqrt(expected))
    figures = CusumFigures(
        false_alarm_every=every,
        if_independent=min(run_length(*normal, limit), 1e13),
        false_alarms=false_alarms(limit),
        raised=limit > planned,
        delay=min(run_length(*event, limit), 1e13),
    )
    return Cusum(offset=offset, limit=limit), figures
