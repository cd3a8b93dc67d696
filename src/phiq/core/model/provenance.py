"""How a design was made and how well it did. Nothing here affects a decision."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from phiq.core.frozen import Frozen

Figure = Annotated[float, AfterValidator(lambda value: float(f"{value:.6g}"))]


class Rates(Frozen):
    """How decisions compare with labels, as fractions. A rate is None where its class has no rows."""

    rows: int
    positives: int
    error: float
    false_alarm: float | None
    miss: float | None

    @classmethod
    def of(
        cls, alarms: NDArray[np.float64], positive: NDArray[np.bool_], counts: NDArray[np.int64] | None = None
    ) -> Self:
        """`alarms` is each row's chance of deciding 1, and `counts` how many rows it stands for, if not one."""
        wrong = np.abs(alarms - positive) * (1 if counts is None else counts)
        false_alarms, misses = np.bincount(positive, wrong, 2)
        negatives, positives = np.bincount(positive, counts, 2).astype(int).tolist()
        return cls(
            rows=negatives + positives,
            positives=positives,
            error=(false_alarms + misses) / (negatives + positives),
            false_alarm=false_alarms / negatives if negatives else None,
            miss=misses / positives if positives else None,
        )

    @property
    def errors(self) -> int:
        return round(self.error * self.rows)

    @property
    def guessing(self) -> float:
        """The error of always answering with the commoner class."""
        return min(self.positives, self.rows - self.positives) / self.rows


class HeldOut(Rates):
    """Each fold's rows, decided by an integer design that was tuned and fitted without them."""

    folds: str
    fold_errors: tuple[Figure, ...]
    interval: tuple[Figure, Figure]
    """95%, for the error: it allows for chance among rows and for differences between folds."""
    uniform_error: Figure
    """The error of evenly spaced thresholds, on the same folds."""
    cost: Figure
    """Expected cost of a decision under the prior and costs. With neither given, it is the error."""
    guessing_cost: Figure
    no_better_than_guessing: bool
    drifts: bool


class Bounds(Frozen):
    """The error bounds hold with 95% confidence if rows are independent and the field is like the log."""

    hold_out: Figure | None = None
    counting: Figure
    risk: Figure
    """The integer design's φ-risk on its training rows."""
    least_risk: Figure
    """No design of this size on these channels has a lower φ-risk on those rows."""


class Capped(Frozen):
    max_false_alarm: float
    confidence: float | None = None
    """If given, the cap holds on new data with this confidence, provided that rows are independent."""
    least_miss: Figure
    """The ROC bound: no rule on these channels' codes misses less on the training rows, under the cap."""


class Silence(Frozen):
    """One node's, on the training rows."""

    node: str
    max_send: float
    send_rate: Figure
    packet_rate: Figure
    """With its heartbeats."""
    risk_gap: Figure
    """With the other channels as they are, no mixture of quiet ranges under the cap lowers the φ-risk by more."""


class CusumFigures(Frozen):
    """Of a CUSUM, in samples."""

    false_alarm_every: Figure
    """As asked."""
    asked_in_samples: bool | None = None
    """Whether it was asked for in samples, not as a time. Older files do not say."""
    if_independent: Figure
    """The mean time to a false alarm, were samples independent."""
    false_alarms: int
    """On the log's negative rows, in order."""
    raised: bool
    """Whether the log had too many at first, so that the limit had to go up."""
    delay: Figure
    """The mean time to detect, were samples independent."""


class Provenance(Frozen):
    loss: str
    fusion: Literal["table", "additive", "pairs"]
    search: str
    solver: str
    ridge: Figure
    candidates: int
    score_unit: Figure
    """Score points for one unit of γ. Under the logistic loss, score / score_unit is the log odds."""
    unused: tuple[str, ...]
    """The channels on offer that the design does not need."""
    training: Rates
    held_out: HeldOut | None = None
    bounds: Bounds
    cap: Capped | None = None
    contamination: float | None = None
    packet_loss: float | None = None
    """The rates above are with this share of each node's samples lost at random."""
    silence: tuple[Silence, ...] = ()
    cusum: CusumFigures | None = None
    period_ms: int | None = None
    """The sampling period that its rule was made for, if that is known."""
    missing_values: dict[str, tuple[float, ...]] | None = None
    """The numbers that stand for no reading in each input's column of a log."""
