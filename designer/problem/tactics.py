"""How the search treats each kind of column. The columns bring their tactics, and an estimator amends them."""

import math
from typing import NamedTuple

WORTHWHILE = 0.01  # a smaller share of the loss is not worth a larger design, or each doubling of its size


class Prior(NamedTuple):
    """The weights of the penalty on the scores, for a ridge of 1."""

    level: float
    """On the mean square of a channel's own scores."""
    slope: float
    """On the slope of a straight line through them, in score for each standard deviation of the readings."""
    step: float
    """For each symbol, on how far each step between neighbouring scores is from that line's."""
    joint: float
    """On each score of a joint table."""


class Leeway(NamedTuple):
    """How far above the least a candidate's loss may be, for it to count as good: the largest of these."""

    share: float = WORTHWHILE
    alone: float = 0.08
    """The share if the best candidate has one sensor. A smaller gain only refines the odds, and changes no decision."""
    amount: float = 0
    rows: int = 2
    """The loss of so many wrong rows."""


class Margins(NamedTuple):
    """How much an anomaly design takes to be normal, beyond what its log shows."""

    narrowest: float
    """A mode's least spread, as a share of its channel's."""
    guard: float
    """The least gap between the logged range and a guard interval, as a share of that range."""
    tail_weight: float
    beyond: int
    """For a node that learns: how much more a step counts outside a channel's normal range."""


class Tactics(NamedTuple):
    row: str
    """What a row is called in messages."""
    prior: Prior
    leeway: Leeway
    margins: Margins
    pooled: bool = False
    """Whether the columns are a large pool to choose from, so that no design, pilot or baseline uses them all."""
    alike: bool = False
    """Whether the rows of one recording are so alike that folds keep it whole, and copies of them are varied."""
    smooth: bool = False
    """Whether thresholds go only at quantiles, and not in the gaps between classes, which another site would move."""
    clearly: float = -math.inf
    """The share of the rows that a weaker ridge must put right, to be tried."""


# Faults push a raw reading outward, so of two that are equally rare, the outer one is stranger.
READINGS = Tactics("row", Prior(level=0.1, slope=0.05, step=0.4, joint=1), Leeway(), Margins(0.01, 0.05, 1, 3))
FEATURES = Tactics(
    "window",
    # One recording's features can be far from another's, so no feature may be trusted much, or followed along a line.
    Prior(level=12, slope=1000, step=0.4, joint=12),
    # So small a gain only makes right decisions surer, as more features always do.
    Leeway(amount=0.002),
    # Any one of many features can trip a guard, and a few recordings show little of their range.
    Margins(0.45, 1, 0, 0),
    pooled=True,
    alike=True,
    clearly=0.02,  # recordings differ more than folds show
)


def for_zeroed(tactics: Tactics, smooth: bool) -> Tactics:
    """Return the tactics for zeroed readings. Scores that are nearly straight lines carry best to another site."""
    return (
        tactics if tactics.pooled else tactics._replace(prior=tactics.prior._replace(step=30, joint=30), smooth=smooth)
    )


def for_numbers(tactics: Tactics) -> Tactics:
    """Return the tactics of an estimator, whose loss is a squared error and counts no rows."""
    leeway = Leeway(share=0.05, alone=WORTHWHILE, rows=0)
    return tactics._replace(prior=Prior(level=1, slope=30, step=3, joint=60), leeway=leeway, clearly=-math.inf)
