"""A Spec: every design option, and what follows from them."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from phiq.core.errors import InputError, first_fault
from phiq.core.formats import combinations
from phiq.core.formats.spans import AUTO, as_auto, as_hertz, parse_span, parse_time
from phiq.core.frozen import Frozen
from phiq.core.model.design import NAME_PATTERN
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.core.model.limits import Limits
from phiq.core.model.network import NODE_PATTERN, Batch, Heartbeat, PayloadBytes, SpreadingFactor
from phiq.core.model.pins import AlarmPin, Pin
from phiq.core.model.rules import MAX_HOLD, Debounce
from phiq.core.model.sensors import NO_SENSOR, Quantity, Sensor, SensorName
from phiq.core.model.setup import (
    LONGEST_PERIOD_MS,
    AdcBits,
    Battery,
    Budget,
    Current,
    Lower,
    OnFault,
    Period,
    Settling,
    Setup,
)
from phiq.core.model.windows.window import FASTEST_HZ, LONGEST, LONGEST_HOP, MOST_OPEN, SHORTEST
from phiq.core.words import key as match_key

logger = logging.getLogger(__name__)

MOST_LISTED = 64
ANOMALY_BITS = 4  # with no fault to aim a threshold at, it takes more to outline what is normal


def _as_names(value: object) -> object:
    """Return a list of names from one name, a comma-separated string or a list. Numbers count: a label may be 1."""
    items = value.split(",") if isinstance(value, str) else value
    return [text for item in (items if isinstance(items, list | tuple) else [items]) if (text := str(item).strip())]


def _as_debounce(value: object) -> object:
    if not isinstance(value, str | int | float):
        return value
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:/|of)\s*(\d{1,9})\s*", str(value), re.IGNORECASE)):
        raise ValueError('write it like "3/5", for 3 of the last 5 samples')
    return {"needed": found[1], "window": found[2]}


def _as_costs(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(name): cost for name, cost in value.items()}
    pairs = [item.rpartition("=") for item in str(value).split(",")]
    if not all(name.strip() for name, _, _ in pairs):
        raise ValueError('write it like "Smoke=5,Perfume=2"')
    if len(costs := {name.strip(): cost for name, _, cost in pairs}) < len(pairs):
        raise ValueError("it names a class twice")
    return costs


def twins(names: Iterable[str], meaning: Callable[[str], str]) -> str | None:
    """Return the first two names with the same `meaning`, quoted for a message, or None."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(meaning(name), name)) != name:
            return f"{first!r} and {name!r}"
    return None


Text = Annotated[str, BeforeValidator(str)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_as_names)]
Bits = Annotated[int, Field(ge=1, le=6)]
Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Cost = Annotated[float, Field(ge=1e-6, le=1e6)]
Noise = Annotated[float, Field(ge=0, le=1e9)]
FusionKind = Literal["auto", "table", "additive", "pairs"]
CellKind = Literal["auto", "interval", "free"]


class ChannelSpec(Frozen):
    """What a log cannot say about one channel. Its ADC's transfer is code = reading * gain + offset."""

    unit: str | None = None
    bits: Bits | None = None
    gain: float | None = None
    offset: float | None = None
    noise: Noise | None = None
    range: tuple[int, int] | None = None
    pin: Pin | None = None
    sensor: Quantity | None = None
    """A named sensor's quantity, such as mpu6050.ax; or "none", for a column that only looks like one."""
    cost: float = Field(default=0, ge=0, le=1e9)
    """The percentage points of error that the channel must save in order to be kept."""
    current_ma: Current | None = None
    missing_values: Numbers | None = None
    positive: Any = None
    """In place of a log: a scipy distribution, or its name and parameters as a table."""
    negative: Any = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.range is None and (self.gain, self.offset) != (None, None):
            raise ValueError("a gain or offset needs the codes' range too, such as range = [0, 1023]")
        if self.pin and self.sensor not in (None, NO_SENSOR):
            raise ValueError("it has both a pin and a sensor; keep the one that gives its readings")
        if (self.positive is None) != (self.negative is None):
            raise ValueError("give a distribution for both classes, `positive` and `negative`")
        try:
            _ = self.scale
        except ValidationError as error:
            raise ValueError(first_fault(error)) from None
        return self

    @property
    def scale(self) -> Scale | None:
        if self.range is None:
            return None
        gain = 1 if self.gain is None else self.gain
        return Scale(gain=gain, offset=self.offset or 0, low=self.range[0], high=self.range[1])

    def wire(self, channel: Input, whole: bool = True) -> Input:
        """Return the input with this spec's sensor or pin. `whole` is whether its readings are whole numbers."""
        if self.sensor:
            channel = channel.replace(pin=None, sensor=None if self.sensor == NO_SENSOR else self.sensor)
        if self.pin is None:
            return channel
        if self.scale not in (None, channel.scale.replace(missing=None)):
            raise InputError(f"[channel.{channel.name}]: the design has another gain, offset or range; design again")
        if self.gain is None and (channel.unit or not whole or channel.scale.gain != 1):
            raise InputError(
                f"[channel.{channel.name}]: pin {self.pin} gives raw ADC codes, but the log is in "
                f"{channel.unit or 'other units'}; design with the ADC's transfer, code = reading * gain + offset, "
                "as `gain`, `offset` and `range`; or leave out `pin`, and read the sensor in src/sensors.c"
            )
        return channel.replace(pin=self.pin, sensor=None)


class NodeSpec(Frozen):
    channels: Names = Field(min_length=1)
    """Names, or patterns such as "S1_*"."""
    board: str | None = None
    total_bits: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("total_bits", "bits"))
    send_bits: Bits | None = None
    """If given, the node sends one symbol of this many bits, for its score of its own channels."""
    max_send: Rate | None = None

    @field_validator("send_bits", mode="before")
    @classmethod
    def _is_a_count(cls, bits: object) -> object:
        if isinstance(bits, bool) or (isinstance(bits, int) and not 1 <= bits <= 6):
            raise ValueError("give from 1 to 6 bits, or leave it out to send a symbol for each channel")
        return bits

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.send_bits and self.total_bits:
            raise ValueError("send_bits cannot be combined with total_bits, because each says what the node sends")
        return self


class Spec(Frozen):
    label: Text | None = None
    positive: Names = ()
    negative: Names = ()
    channels: Names = ()
    ignore: Names = ()
    subject: Text | None = None
    anomaly: bool = False
    window: Annotated[str, BeforeValidator(as_auto)] | None = None
    hop: Text | None = None
    trigger: bool = False
    rate: Annotated[float, BeforeValidator(as_hertz), Field(ge=1e-3, le=FASTEST_HZ)] | None = None
    features: Names = Field(default=(), max_length=MOST_LISTED)
    max_cycles: int | None = Field(default=None, ge=1)
    max_ram: int | None = Field(default=None, ge=1)
    name: str = "mote"
    seed: int = Field(default=0, ge=0)
    bits: Bits = 2
    total_bits: int | None = Field(default=None, ge=1)
    loss: Annotated[Any, Lower] = None
    """A name or, from Python, a Loss, a Divergence or a function of the margin."""
    fusion: Annotated[FusionKind, Lower] = "auto"
    cells: Annotated[CellKind, Lower] = "auto"
    tune: bool = True
    ridge: float | None = Field(default=None, ge=0, le=1e9)
    prior: Share | None = None
    balanced: bool = False
    miss_cost: Cost = 1
    false_alarm_cost: Cost = 1
    class_costs: Annotated[dict[str, Cost], BeforeValidator(_as_costs)] = Field(default_factory=dict)
    max_false_alarm: Share | None = None
    confidence: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    randomise: bool = False
    contamination: float = Field(default=0, ge=0, lt=0.5)
    noise: Noise = 0
    debounce: Annotated[Debounce | None, BeforeValidator(_as_debounce)] = None
    hysteresis: bool = False
    hold: Text | None = None
    false_alarm_every: Annotated[str | None, BeforeValidator(str)] = None
    missing: bool = False
    missing_values: Numbers = ()
    nodes: dict[Annotated[str, Field(pattern=NODE_PATTERN)], NodeSpec] = Field(default_factory=dict)
    packet_loss: float = Field(default=0, ge=0, le=0.9)
    max_send: Rate | None = None
    heartbeat: Heartbeat = 60
    payload_bytes: PayloadBytes = 51
    batch: Batch | None = None
    spreading_factor: SpreadingFactor = 7
    region: Text | None = None
    period_ms: Period = Setup().period_ms
    alarm_pin: AlarmPin | None = None
    alarm_classes: Names | None = None
    fault_pin: AlarmPin | None = None
    on_fault: OnFault | None = None
    lock: bool | None = None
    force: bool = False
    adc_bits: AdcBits | None = None
    budget: Budget = Budget()
    low_power: bool | None = None
    every: Text | None = None
    wake_on_motion: bool = False
    power_pin: AlarmPin | None = None
    settle_ms: Settling | None = None
    battery: Battery | None = None
    limits: Limits | None = None
    channel: dict[str, ChannelSpec] = Field(default_factory=dict)
    sensor: dict[SensorName, Sensor] = Field(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _names_c_functions(cls, name: str) -> str:
        if not NAME_PATTERN.fullmatch(name):
            raise ValueError("it names C functions, so use a letter, then up to 39 letters, digits or _")
        return name

    @field_validator("channel")
    @classmethod
    def _names_each_once(cls, channels: dict[str, ChannelSpec]) -> dict[str, ChannelSpec]:
        if pair := twins(channels, match_key):
            raise ValueError(f"{pair} are the same channel, so join their tables")
        return channels

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        """Refuse options that conflict with each other or with a finished design's, which `info.context` holds."""
        _ = self.has_times  # it raises if a time cannot be read
        used, given = self.in_use, info.context or frozenset()
        if reason := combinations.refusal(used, given) or combinations.power_refusal(self.low_power, {*used, *given}):
            raise ValueError(reason)
        return self

    @property
    def in_use(self) -> set[str]:
        """Return the options that are switched on, by their names in the table of combinations."""
        stated = self.model_fields_set & {"max_send", "heartbeat", "payload_bytes", "batch", "spreading_factor"}
        cases = {
            "noise": any(each.noise for each in self.channel.values()),
            combinations.SENSOR_COST: any(each.cost for each in self.channel.values()),
            combinations.AUTO_WINDOW: self.window == AUTO,
            "ridge": self.ridge is not None,
            combinations.OWN_BITS: any(each.bits for each in self.channel.values()),
            "batch above 1": (self.batch or 1) > 1,
            combinations.CENSORING: self.censors,
            combinations.COSTS: self.prior or self.miss_cost != self.false_alarm_cost or self.class_costs,
            combinations.FREE_CELLS: self.cells == "free",
            combinations.ONE_TABLE: self.fusion == "table",
            combinations.PAIRS: self.fusion == "pairs",
            combinations.OTHER_LOSS: self.loss not in (None, "logistic"),
            "send_bits": any(node.send_bits for node in self.nodes.values()),
            combinations.NETWORK_BITS: any(self.total_bits or node.total_bits for node in self.nodes.values()),
            combinations.LONE_LOSS: self.packet_loss and not self.nodes,
            combinations.TOO_FEW_BITS: (self.total_bits or math.inf) < len(self.nodes),
        }
        changed = {key for key, value in self if value and value != Spec.model_fields[key].default}
        return stated | changed | {case for case, holds in cases.items() if holds}

    @property
    def usual_bits(self) -> int:
        """Return the most bits for a channel that has no limit of its own."""
        return ANOMALY_BITS if self.anomaly and "bits" not in self.model_fields_set else self.bits

    @property
    def assumed_prior(self) -> float | None:
        """The share of positives to design for, if not the log's."""
        return 0.5 if self.balanced else self.prior

    def costs_of(self, labels: Labels) -> list[float]:
        """Return the cost of deciding a row of each class wrongly, from `class_costs`. The default is 1."""
        known = {match_key(name): number for number, name in enumerate(labels.names)}
        costs = [1.0] * len(labels.names)
        for name, cost in self.class_costs.items():
            if match_key(name) not in known:
                raise InputError(f"class_costs names {name!r}, but the classes are {', '.join(labels.names)}")
            costs[known[match_key(name)]] = cost
        return costs

    @property
    def currents_ma(self) -> dict[str, float] | None:
        return {name: each.current_ma for name, each in self.channel.items() if each.current_ma is not None} or None

    @property
    def sensors(self) -> dict[str, Sensor] | None:
        return self.sensor or None

    @property
    def setup(self) -> Setup:
        setup = Setup(**{key: getattr(self, key) for key in Setup.model_fields if hasattr(self, key)})
        return setup.replace(low_power=True) if self.every or self.wake_on_motion else setup

    @property
    def every_ms(self) -> int | None:
        return None if self.every is None else parse_time(self.every, "every", LONGEST_PERIOD_MS)

    @property
    def censors(self) -> bool:
        return any(map(self.cap_on, self.nodes.values()))

    def cap_on(self, node: NodeSpec) -> float | None:
        """Return the largest share of its samples that a node may send, or None if it may send all."""
        return None if (cap := node.max_send or self.max_send) == 1 else cap

    def channel_spec(self, name: str) -> ChannelSpec:
        """Return the spec's table for a column, however either spells the name, or an empty table."""
        own = (each for stated, each in self.channel.items() if match_key(stated) == match_key(name))
        return next(own, ChannelSpec())

    def missing_values_of(self, name: str) -> tuple[float, ...]:
        """The numbers that stand for no reading in a column."""
        own = self.channel_spec(name).missing_values
        return self.missing_values if own is None else own

    @property
    def remembers(self) -> bool:
        return bool(self.debounce or self.hysteresis or self.hold or self.false_alarm_every)

    @property
    def has_times(self) -> bool:
        """Whether an option is given as a time, and not in samples."""
        given = {"false_alarm_every": self.false_alarm_every or None, "hold": self.hold}
        given |= {"window": None if self.window == AUTO else self.window, "hop": self.hop}
        spans = [parse_span(text, option) for option, text in given.items() if text is not None]
        return bool(self.every_ms) or any(span.is_time for span in spans)

    @property
    def allows_missing(self) -> bool:
        """Whether a channel has a symbol for no reading."""
        return self.missing or bool(self.nodes) or self.packet_loss > 0

    @property
    def keeps_incomplete_rows(self) -> bool:
        return self.allows_missing and not self.window

    @property
    def samples_between_false_alarms(self) -> float | None:
        if self.false_alarm_every is None:
            return None
        samples = parse_span(self.false_alarm_every, "false_alarm_every").samples(self.period_ms)
        if not 2 <= samples <= 1e10:
            raise InputError(f"false_alarm_every is {samples:.3g} samples at this period; make it from 2 to 1e10")
        return samples

    @property
    def samples_held(self) -> int:
        """The fewest decisions that last as long as `hold`."""
        if self.hold is None:
            return 1
        span, hop = parse_span(self.hold, "hold"), self.window_samples[1] if self.window else 1
        apart = self.every_ms / self.sample_ms if self.every_ms else hop
        samples = math.ceil(round(span.samples(self.sample_ms) / apart, 6))
        if not 1 <= samples <= MAX_HOLD:
            raise InputError(f"hold is {samples:,.6g} samples at this period; make it from 1 to {MAX_HOLD:,}")
        return samples

    @property
    def sample_ms(self) -> float:
        return 1000 / self.rate if self.rate else self.period_ms

    @property
    def window_samples(self) -> tuple[int, int]:
        """The window's length, and its hop."""
        spans = {"window": self.window or "", "hop": self.hop or self.window or ""}
        length, hop = (round(parse_span(text, option).samples(self.sample_ms)) for option, text in spans.items())
        if not SHORTEST <= length <= LONGEST:
            raise InputError(f"window is {length:,} samples; make it from {SHORTEST} to {LONGEST:,}")
        if not (least := math.ceil(length / MOST_OPEN)) <= hop <= LONGEST_HOP:
            raise InputError(
                f"hop is {hop:,} samples; make it from {least:,} to {LONGEST_HOP:,}, "
                f"since a device keeps at most {MOST_OPEN} windows open"
            )
        return length, hop

    def with_window(self, length: int) -> Self:
        return self.model_copy(update={"window": str(length)})

    def channel_specs(
        self, names: Sequence[str], others: Sequence[str] = (), *, all_columns: bool = True
    ) -> list[ChannelSpec]:
        """Return the spec's table for each of `names`. A table may also be for one of `others`, or an ignored column.

        Any other table is refused, unless `all_columns` is false and it may be for a column that `channels` left out.
        """
        known = {match_key(name) for name in (*names, *others, *self.ignore)}
        if strays := sorted(name for name in self.channel if match_key(name) not in known):
            fault = f"the spec has [channel.{strays[0]}], but the channels are {', '.join(names)}"
            if all_columns or not self.channels:
                raise InputError(f"{fault}; correct the name, or add it to `ignore`")
            logger.warning(f"{fault}, so it is not used")
        if self.limits and (all_columns or not self.channels):
            self.limits.check_names([*names, *others, *self.ignore])
        stated = {match_key(name): each for name, each in self.channel.items()}
        return [stated.get(match_key(name), ChannelSpec()) for name in names]
