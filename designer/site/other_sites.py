"""Varies a zeroed log's rows as other units at other sites would give them, so that thresholds keep a margin."""

from collections.abc import Sequence

import numpy as np

from phiq.core.model.inputs import Input
from phiq.designer.problem.sample import Sample

GAIN_SPREAD = 0.15  # the standard deviation of the log of an input's sensitivity, from one unit or site to the next
OFFSET_SPREAD = 0.03  # the standard deviation of what zeroing leaves, as a share of the input's usual response
MOST_COPIES, MOST_ROWS = 8, 10_000


def at_other_sites(rows: Sample, whole: Sample, quiet: int, inputs: Sequence[Input], seed: int, most: int) -> Sample:
    """Return varied copies of `rows`, about `most` in all. `whole` is the zeroed log that they are from."""
    level = np.median(whole.codes[whole.classes == quiet], axis=0)
    response = np.median(np.abs(whole.codes[whole.classes != quiet] - level), axis=0)
    more = rows.repeated(min(max(min(most, MOST_ROWS) // len(rows), 1), MOST_COPIES))
    gains, offsets = np.random.default_rng(seed).normal(size=(2, *more.codes.shape))
    varied = level + (more.codes - level) * np.exp(GAIN_SPREAD * gains) + OFFSET_SPREAD * response * offsets
    more.codes[:] = np.rint(varied).clip([each.scale.low for each in inputs], [each.scale.high for each in inputs])
    return more
