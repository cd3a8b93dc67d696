"""How decisions compare with labels: row by row, and event by event."""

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
