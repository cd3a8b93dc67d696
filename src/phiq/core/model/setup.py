"""How a node runs its design: the period, the pins, the budgets and the battery. None of it changes the library."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from phiq.core.errors import InputError
from phiq.core.frozen import Frozen
from phiq.core.model.labels import Labels
from phiq.core.model.limits import Limits
from phiq.core.model.pins import AlarmPin
from phiq.core.model.sensors import Sensor, SensorName
from phiq.core.model.wake import Wake

LONGEST_PERIOD_MS = 7 * 24 * 3600 * 1000
Period = Annotated[int, Field(ge=1, le=LONGEST_PERIOD_MS)]
AdcBits = Annotated[int, Field(ge=8, le=16)]
Settling = Annotated[int, Field(ge=0, le=3000)]
Current = Annotated[float, Field(ge=0, le=1e6)]
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OnFault = Annotated[Literal["alarm", "hold"], Lower]
_Positive = Annotated[float, Field(gt=0, le=1e9)]
_Limit = Annotated[int, Field(ge=0)] | None
DAY_MS = 86_400_000
SAME_PERIOD = 0.05


def same_period(period_ms: float, logged_ms: float) -> bool:
    """Whether a period is close enough to a log's to count as the same."""
    return abs(period_ms - logged_ms) <= SAME_PERIOD * logged_ms


class Budget(Frozen):
    """Limits on the bytes of the whole image and of the decision code, and on the cycles of the slowest decision."""

    flash: _Limit = None
    ram: _Limit = None
    decision_flash: _Limit = None
    cycles: _Limit = None

    def exceeded(self, **measured: int | None) -> tuple[str, ...]:
        """Return a sentence for each measured figure that is over its budget."""
        return tuple(
            f"{name} is {figure:,}, over its budget of {limit:,}"
            for name, figure in measured.items()
            if figure is not None and (limit := getattr(self, name)) is not None and figure > limit
        )


class Battery(Frozen):
    """Inputs to the report's estimate of battery life. The chip's currents are phiq's own figures unless given."""

    capacity_mah: _Positive = 2000
    board_ua: Current = 0
    """Whatever else draws all the time, such as a regulator, an LED or a radio that is asleep."""
    radio_ma: Current = 30
    awake_ma: _Positive | None = None
    asleep_ua: _Positive | None = None


class Setup(Frozen):
    period_ms: Period = 1000
    period_guessed: bool | None = None
    """Whether the log has times in an unknown unit, and the user gave no period. No node with sensors is made then."""
    alarm_pin: AlarmPin | None = None
    """None means the board's default pin, "none" means no pin, and a leading ! means active low."""
    alarm_classes: tuple[str, ...] | None = None
    """With more than two classes, those that raise the alarm pin. None means all but class 0."""
    alarm_guessed: bool | None = None
    """Whether neither the user nor the classes' names said which class is the alarm. No pin is driven then."""
    fault_pin: AlarmPin | None = None
    """A pin that is on while a sensor has failed. A leading ! means active low."""
    button_pin: AlarmPin | None = None
    """A button that starts zeroing or learning. It connects the pin to ground or, with a leading !, to the supply."""
    on_fault: OnFault | None = None
    """What a failed sensor does to the alarm pin. If None, it raises the alarm unless there is a fault pin."""
    lock: bool | None = None
    """Whether the firmware can be locked, so that it obeys only a host that has the project's key."""
    adc_bits: AdcBits | None = None
    """The width of the ADC codes in the log, and so of those that the pins must give."""
    sensors: dict[SensorName, Sensor] | None = None
    """How each named sensor is set up, where that is not the default."""
    budget: Budget = Budget()
    low_power: bool | None = None
    every_ms: Period | None = None
    """With a window: the node takes one this often, and sleeps between."""
    wake: Wake | None = None
    """With a window: the node sleeps until this chip finds motion."""
    power_pin: AlarmPin | None = None
    """A pin that powers the sensors while they are read. A leading ! means active low."""
    settle_ms: Settling | None = None
    battery: Battery | None = None
    currents_ma: dict[str, Current] | None = None
    """The current that each sensor draws while it has power."""
    limits: Limits | None = None
    made_with: dict[str, tuple[str, ...]] | None = None
    """The design options that a later spec may repeat. None in older designs."""

    @property
    def scheduled(self) -> bool:
        """Whether the node takes only some of its windows."""
        return bool(self.every_ms or self.wake)

    @property
    def settling_ms(self) -> int:
        return 0 if not self.power_pin else 10 if self.settle_ms is None else self.settle_ms

    @property
    def fault_alarms(self) -> bool:
        """Whether a fault raises the alarm pin."""
        has_pin = (self.fault_pin or "none").lower() != "none"
        return self.on_fault == "alarm" or not (self.on_fault or has_pin)

    def alarms(self, labels: Labels) -> tuple[bool, ...]:
        """Whether each class raises the alarm pin."""
        names = [name.casefold() for name in labels.names]
        if self.alarm_classes is None:
            return False, *[True] * (len(names) - 1)
        for name in self.alarm_classes:
            if name.casefold() not in names:
                raise InputError(f"alarm_classes has {name}, but the classes are {', '.join(labels.names)}")
        return tuple(name in map(str.casefold, self.alarm_classes) for name in names)

    def check_alarms(self, labels: Labels, levels: int | None) -> None:
        """Refuse `alarm_classes` that do not suit the labels. `levels` is how many an estimator has, or else None."""
        if self.alarm_classes is None:
            return
        if levels == 0:
            raise InputError("alarm_classes chooses among an estimate's levels, and there are none; give --levels")
        if levels is None and not labels.others:
            raise InputError("alarm_classes needs three or more classes; of two, --positive says which is the alarm")
        if sum(self.alarms(labels)) != 1 and levels == 1:
            sides = " or ".join(map(repr, labels.names))
            raise InputError(f"with one level, alarm_classes takes one side of it: {sides}")
