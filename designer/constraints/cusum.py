"""A CUSUM's limit, from the mean time between false alarms that is wanted."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.provenance import Alarming
from phiq.core.model.rules import Cusum

STATES = 400
HIGHEST = (1 << 29) - 1
CHECKED_ROWS = 200_000


def run_length(steps: Ints, chances: Floats, limit: int) -> float:
    """The mean number of independent samples that the sum takes from 0 to the limit.

    It is exact up to STATES; beyond, steps are rounded up to a coarser grid, which can only shorten it.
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


def with_cusum(design: Design, score: Ints, positive: Bools, odds: float, every: float) -> tuple[Design, Alarming]:
    """`score` is each row's, in the order logged. `odds` is the share of a score that is the prior's."""
    offset = math.ceil(odds)  # so that the log-likelihood ratio is rounded down
    laws = [np.unique(score[side] - offset, return_counts=True) for side in (~positive, positive)]
    quiet, event = ((steps, counts / counts.sum()) for steps, counts in laws)
    if quiet[0] @ quiet[1] >= 0 or event[0] @ event[1] <= 0:
        raise InputError(
            "the scores do not tell the classes apart, so no sum of them will; leave out false_alarm_every"
        )
    calm = score[~positive][:CHECKED_ROWS, None]

    def false_alarms(limit: int) -> int:
        return int(np.sum(np.diff(Cusum(offset=offset, limit=limit).run(calm)[0], prepend=0) > 0))

    def least(start: int, enough: Callable[[int], bool]) -> int:
        low, high = start, start
        while not enough(high) and high < HIGHEST:
            low, high = high + 1, min(2 * high, HIGHEST)
        return low + bisect_left(range(low, high), True, key=enough)

    # A log may never show a negative row that argues for an alarm, but the field will.
    planned = least(
        max(int(np.median(score[positive] - offset)) * (quiet[0].max() <= 0), 1),
        lambda limit: run_length(*quiet, limit) >= every,
    )
    expected = len(calm) / every
    limit = least(planned, lambda limit: false_alarms(limit) <= expected + 2 * math.sqrt(expected))
    figures = Alarming(
        false_alarm_every=every,
        if_independent=min(run_length(*quiet, limit), 1e13),
        false_alarms=false_alarms(limit),
        raised=limit > planned,
        delay=min(run_length(*event, limit), 1e13),
    )
    return design.replace(cusum=Cusum(offset=offset, limit=limit)), figures
