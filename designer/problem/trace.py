"""Deciding some of a log's rows as a device would, having seen the rows before them."""

from dataclasses import dataclass

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.design import Design


@dataclass(frozen=True)
class Trace:
    """The codes that one design is fed, in order."""

    codes: Ints
    recordings: Ints | None = None
    counted: Ints | None = None
    """The indices of the rows whose decisions are wanted, or None for all rows."""

    def answers(self, design: Design) -> reference.Answers:
        answers = reference.answer(design, self.codes, 0, self.recordings)
        return answers if self.counted is None else answers[self.counted]

    def alarms(self, design: Design) -> Floats:
        """Return each counted row's probability that the final decision is 1."""
        alarms = reference.alarms(design, self.codes, self.recordings)
        return alarms if self.counted is None else alarms[self.counted]
