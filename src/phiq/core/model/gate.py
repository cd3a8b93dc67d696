"""What the gate finds when it holds a new design to an old one, and to the limits in [accept]."""

from dataclasses import dataclass
from typing import Literal

from pydantic import computed_field

from phiq.core.arrays import Floats, Ints
from phiq.core.frozen import Frozen
from phiq.core.model.rates import Figure

Unit = Literal["share", "events", "seconds", "rows", "target", "count"]
Outcome = Literal["no worse", "within tolerance", "within chance", "worse"]
TOLERANCE, RMSE_TOLERANCE = 0.25, 0.1  # as shares of the old figure


def allowed_rise(rate: float, tolerance: float = TOLERANCE) -> float:
    """Return how far a rate of errors may rise. The bounds keep that sensible for rates near 0, and for large ones."""
    return tolerance * min(max(rate, 0.01), 0.2)


class Change(Frozen):
    """One figure of the new design in one scenario, beside the old design's if there is one."""

    figure: str
    unit: Unit
    new: Figure
    old: Figure | None = None
    total: int | None = None
    """The number of events, if the figure counts those that were caught."""
    chance: Figure | None = None
    """How often two equally good designs would differ this much for the worse: a one-sided p-value."""
    outcome: Outcome | None = None
    times_longer: int | None = None
    """If the outcome is "within chance", about how many times as much log would show whether the rise is real."""


class LimitCheck(Frozen):
    key: str
    unit: Unit
    limit: float
    value: Figure | None
    """None if the scenario has nothing to measure it on."""
    passed: bool


class LostEvent(Frozen):
    """An event that the old design caught, and the new one misses."""

    file: str
    line: int
    time: str | None
    """Its start, as a date and time or in seconds."""
    label: str
    rows: int
    seconds: Figure | None


class Scenario(Frozen):
    name: str
    rows: int
    trained: bool | None
    """Whether the new design was trained on any of it. None if the design does not record its logs."""
    old_trained: bool | None = None
    figures: tuple[Change, ...]
    limits: tuple[LimitCheck, ...] = ()
    lost_events: tuple[LostEvent, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(each.outcome != "worse" for each in self.figures) and all(each.passed for each in self.limits)

    @property
    def undecided(self) -> Change | None:
        """Of the figures that look worse on too little log, the one that more log would settle first."""
        return min((c for c in self.figures if c.times_longer), key=lambda c: c.times_longer or 0, default=None)


class Entrant(Frozen):
    """A design's identity, and its predicted cost on an ATmega328P."""

    name: str
    hash: str
    inputs: tuple[str, ...]
    flash: int
    cycles: int


class Gate(Frozen):
    new: Entrant
    old: Entrant | None
    target_unit: str | None = None
    scenarios: tuple[Scenario, ...]
    together: Scenario | None = None
    """The scenarios that the new design was not trained on, pooled, if there are several."""
    rewiring: tuple[str, ...] | None = None
    """Each way in which the new design needs other wiring than the old. None unless `same_inputs` asks."""

    @property
    def judged(self) -> tuple[Scenario, ...]:
        return (*self.scenarios, self.together) if self.together else self.scenarios

    @property
    def only_trained(self) -> bool:
        return all(each.trained for each in self.scenarios)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.judged) and not self.only_trained and not self.rewiring


@dataclass(frozen=True)
class Timeline:
    """Where each design errs along one scenario, in equal parts of its rows."""

    edges: Ints
    dates: Floats | None
    """The start of each part in seconds since 1970, if the log has dates."""
    events: Floats | None
    """The share of each part that lies in an event."""
    new: Floats
    """The share of each part's decisions that are wrong or, for a number, their RMSE."""
    old: Floats | None
    lost: Ints
    """The first row of each lost event."""
