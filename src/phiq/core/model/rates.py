"""How decisions compare with labels, row by row and event by event; and how estimates compare with their target."""

from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.frozen import Frozen

Figure = Annotated[float, AfterValidator(lambda value: float(f"{value:.6g}"))]
Confusion = tuple[tuple[int, ...], ...]
"""Counts of rows: a row for each true class, and a column for each decision."""


def mistakes(alarms: Floats, classes: Ints | Bools) -> Floats:
    """Return each row's chance of a wrong decision.

    `alarms` is each row's chance of deciding 1 or, with more than two classes, its decision.
    """
    return np.minimum(np.abs(alarms - classes), 1)


class Rates(Frozen):
    """How decisions compare with labels, as fractions. A rate is None where its class has no rows.

    With more than two classes, all but class 0 are positive, and such a row is missed unless its own class is decided.
    """

    rows: int
    positives: int
    error: float
    false_alarm: float | None = None
    miss: float | None = None

    @classmethod
    def of(cls, alarms: Floats, classes: Ints | Bools, counts: Ints | None = None) -> Self:
        """Measure the rates of `alarms` against `classes`. `counts` is how many rows each entry stands for."""
        wrong, positive = mistakes(alarms, classes) * (1 if counts is None else counts), classes != 0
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
    def only_answer(self) -> int | None:
        """Return the decision that every row got, or None if they differ. In a log of events alone, it is no fault."""
        if self.miss in (1, None) and not self.false_alarm:
            return 0
        return 1 if self.false_alarm == 1 and not self.miss else None

    @property
    def guessing(self) -> float:
        """The error of always answering with the commoner class."""
        return min(self.positives, self.rows - self.positives) / self.rows


class Events(Frozen):
    """Counts of events and alarms, with delays.

    An event is an unbroken run of rows of one class that alarms, and an alarm is such a run of decisions.
    Figures in seconds or by the day are None if the log has no period.
    """

    total: int
    caught: int
    """The number of events during which the right class was decided at least once."""
    false_alarms: int
    """Alarms that overlap no event of their class."""
    false_alarms_per_day: Figure | None = None
    """The false alarms to expect in a day with no event."""
    delay_samples: Figure | None = None
    """The median delay from the start of a caught event to its first right decision."""
    delay_seconds: Figure | None = None
    worst_delay_samples: int | None = None
    worst_delay_seconds: Figure | None = None
    flips: int
    """How often the decision changes."""
    label_flips: int
    """How often the label changes."""


class Evaluation(Rates):
    """A design's rates, confusion matrix and events on labelled rows. An older design file has only the rates."""

    balanced_error: Figure | None = None
    """The mean of `class_errors`, if at least two classes have rows."""
    class_errors: tuple[Figure | None, ...] | None = None
    """The share of each class's rows that were decided wrongly."""
    confusion: Confusion | None = None
    events: Events | None = None

    @property
    def many_classes(self) -> bool:
        return len(self.confusion or ()) > 2

    @property
    def only_answer(self) -> int | None:
        if not self.many_classes:
            return super().only_answer
        answers = np.flatnonzero(np.sum(self.confusion or (), axis=0))
        return int(answers[0]) if len(answers) == 1 else None

    @property
    def guessing(self) -> float:
        return 1 - max(map(sum, self.confusion or ())) / self.rows if self.many_classes else super().guessing


class Accuracy(Frozen):
    """How estimates compare with their target, in its unit."""

    rows: int
    rmse: Figure
    mae: Figure
    """The mean absolute error."""
    bias: Figure
    """The mean of the estimate less the target."""
    r2: Figure | None = None
    """The share of the target's variance that the estimates explain. It is None if the target is constant."""
    within_interval: Figure | None = None
    """On a later log, the share of the rows whose target lies in the design's 90% interval."""
    outside: int | None = None
    """On a later log, the number of rows with a reading outside the design's logged range."""

    @classmethod
    def between(cls, estimates: Floats, numbers: Floats) -> Self:
        errors = estimates - numbers
        square = np.mean(errors**2)
        r2 = 1 - square / numbers.var() if np.ptp(numbers) else None
        return cls(rows=len(errors), rmse=np.sqrt(square), mae=np.abs(errors).mean(), bias=errors.mean(), r2=r2)


class LevelEvaluation(Evaluation, Accuracy):
    """The figures of an estimate and of its levels."""
