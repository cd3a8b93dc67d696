"""A Spec: every design option, and what follows from them."""

import logging
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from phiq.core.errors import InputError
from phiq.core.formats import combinations
from phiq.core.formats.spans import AUTO, as_auto, as_hertz, parse_span, parse_time
from phiq.core.formats.spec_accept import Accept
from phiq.core.formats.spec_limits import STORE_FLASH, Limit, Room, node_size
from phiq.core.formats.spec_tables import ChannelSpec, NodeSpec
from phiq.core.formats.spec_values import (
    Bits,
    ClassCosts,
    Cost,
    Names,
    Noise,
    Numbers,
    Rate,
    Share,
    Text,
    Votes,
    rising,
)
from phiq.core.frozen import Frozen
from phiq.core.model.design import NAME_PATTERN
from phiq.core.model.labels import MAX_CLASSES, Labels
from phiq.core.model.limits import Limits
from phiq.core.model.network import NODE_PATTERN, Batch, Heartbeat, PayloadBytes, SpreadingFactor
from phiq.core.model.pins import AlarmPin
from phiq.core.model.rules import MAX_HOLD
from phiq.core.model.sensors import Sensor, SensorName
from phiq.core.model.setup import (
    LONGEST_PERIOD_MS,
    AdcBits,
    Battery,
    Budget,
    Lower,
    OnFault,
    Period,
    Settling,
    Setup,
    same_period,
)
from phiq.core.model.windows.window import FASTEST_HZ, LONGEST, LONGEST_HOP, MOST_OPEN, SHORTEST
from phiq.core.words import key as match_key
from phiq.core.words import twins

logger = logging.getLogger(__name__)

MOST_LISTED = 64
TUNED_BITS, FEATURE_BITS = 5, 3  # the tuner takes only as many as help
FEW_BITS = 2  # where all are used, each is sent by radio, or each doubles one table
ANOMALY_BITS = 4  # with no fault to aim a threshold at, it takes more to outline what is normal


FusionKind = Literal["auto", "table", "additive", "pairs"]
CellKind = Literal["auto", "interval", "free"]


class Spec(Frozen):
    """Every design option. Each field is a key of the spec file, a flag and a Python keyword."""

    label: Text | None = None
    positive: Names = ()
    negative: Names = ()
    target: Text | None = None
    reference: Text | None = None
    levels: Annotated[Numbers, AfterValidator(rising)] = Field(default=(), max_length=MAX_CLASSES - 1)
    channels: Names = ()
    ignore: Names = ()
    subject: Text | None = None
    anomaly: bool = False
    zero: Text | None = None
    learn: bool = False
    adapt_for: Text | None = None
    track: Text | None = None
    window: Annotated[str, BeforeValidator(as_auto)] | None = None
    hop: Text | None = None
    trigger: bool = False
    rate: Annotated[float, BeforeValidator(as_hertz), Field(ge=1e-3, le=FASTEST_HZ)] | None = None
    features: Names = Field(default=(), max_length=MOST_LISTED)
    max_flash: int | None = Field(default=None, ge=1)
    max_cycles: int | None = Field(default=None, ge=1)
    max_ram: int | None = Field(default=None, ge=1)
    name: str = "mote"
    seed: int = Field(default=0, ge=0)
    bits: Bits | None = None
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
    class_costs: ClassCosts = Field(default_factory=dict)
    max_false_alarm: Share | None = None
    confidence: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    randomise: bool = False
    contamination: float = Field(default=0, ge=0, lt=0.5)
    noise: Noise = 0
    debounce: Votes = None
    hysteresis: bool = False
    hold: Text | None = None
    false_alarm_every: Text | None = None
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
    button_pin: AlarmPin | None = None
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
    accept: Accept | None = None
    channel: dict[str, ChannelSpec] = Field(default_factory=dict)
    sensor: dict[SensorName, Sensor] = Field(default_factory=dict)
    _room: Room = PrivateAttr(Room())

    @model_validator(mode="before")
    @classmethod
    def _learning_finds_anomalies(cls, given: Any) -> Any:
        return given | {"anomaly": True} if isinstance(given, dict) and given.get("learn") is True else given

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

    @model_validator(mode="after")
    def _check_values_agree(self) -> Self:
        if self.rate and "period_ms" in self.model_fields_set and not same_period(self.period_ms, self.sample_ms):
            raise ValueError(f"rate is {self.rate:g} Hz, but period_ms is {self.period_ms}; leave out one of them")
        least = sum(node.send_bits or 1 for node in self.nodes.values())
        if self.total_bits and self.total_bits < least:
            raise ValueError(
                f"total_bits is {self.total_bits}, but each node keeps at least one bit, or its send_bits; "
                f"raise it to {least}"
            )
        return self

    @property
    def in_use(self) -> set[str]:
        """Return the options that are switched on, by their names in the table of combinations."""
        stated = self.model_fields_set & {"max_send", "heartbeat", "payload_bytes", "batch", "spreading_factor"}
        cases = {
            combinations.SENSOR_COST: any(each.cost for each in self.channel.values()),
            combinations.AUTO_WINDOW: self.window == AUTO,
            "batch above 1": (self.batch or 1) > 1,
            combinations.CENSORING: self.censors,
            combinations.COSTS: self.prior or self.miss_cost != self.false_alarm_cost or self.class_costs,
            combinations.FREE_CELLS: self.cells == "free",
            combinations.ONE_TABLE: self.fusion == "table",
            combinations.JOINT_TABLES: self.fusion in ("table", "pairs"),
            "send_bits": any(node.send_bits for node in self.nodes.values()),
            combinations.LONE_LOSS: self.packet_loss and not self.nodes,
        }
        changed = {key for key, value in self if value and value != Spec.model_fields[key].default}
        return stated | changed | {case for case, holds in cases.items() if holds}

    @property
    def usual_bits(self) -> int:
        """Return the most bits for a channel that has no limit of its own."""
        if self.bits or self.anomaly:
            return self.bits or ANOMALY_BITS
        sends_symbols = any(not node.send_bits for node in self.nodes.values())
        if sends_symbols or not self.tune or self.fusion == "table":
            return FEW_BITS
        return FEATURE_BITS if self.window else TUNED_BITS

    @property
    def room(self) -> Room:
        return self._room

    def with_room(self, room: Room) -> Self:
        spec = self.model_copy()
        spec._room = room
        return spec

    def image_limit(self, resource: Literal["flash", "ram"], most: int, name: str) -> Limit:
        """Return a limit on the whole image, of which the decision may have what the node leaves."""
        store, channels = self.room.store, self.channel.values()
        has = {
            "pins": any(each.pin for each in channels),
            "sensors": self.sensor or any(each.sensor for each in channels),
            "window": self.window,
            "network": self.nodes,
            "site": self.zero or self.learn,
            store or "lock": store or self.lock,
        }
        beside = getattr(node_size([part for part, needed in has.items() if needed]), resource)
        return Limit(resource, most, name, beside + (self._store_flash if resource == "flash" else 0), whole=True)

    @property
    def _store_flash(self) -> int:
        return STORE_FLASH[self.room.store] if self.room.store else 0

    @property
    def stated_limits(self) -> list[Limit]:
        """Return the user's limits on the design's cost."""
        budget = self.budget
        stated = [
            (self.max_flash, Limit("flash", 0, "--max-flash", self._store_flash)),
            (self.max_cycles, Limit("cycles", 0, "--max-cycles")),
            (self.max_ram, Limit("ram", 0, "--max-ram")),
            (budget.decision_flash, Limit("flash", 0, "[budget] decision_flash", self._store_flash)),
            (budget.cycles, Limit("cycles", 0, "[budget] cycles", slowest=True)),
            (budget.flash, self.image_limit("flash", 0, "[budget] flash")),
            (budget.ram, self.image_limit("ram", 0, "[budget] ram")),
        ]
        return [limit._replace(most=most) for most, limit in stated if most is not None]

    @property
    def cost_limits(self) -> list[Limit]:
        return [*self.stated_limits, *self.room.limits]

    @property
    def assumed_prior(self) -> float | None:
        """Return the share of positives to design for, or None to use the log's."""
        return 0.5 if self.balanced else self.prior

    def costs_of(self, labels: Labels) -> list[float]:
        """Return the cost of deciding a row of each class wrongly, from `class_costs`. The default is 1."""
        costs = [1.0] * len(labels.names)
        for name, cost in self.class_costs.items():
            costs[labels.number_of(name, "class_costs")] = cost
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

    def noise_of(self, name: str) -> float:
        """Return the standard deviation of the noise to allow for on a column, in codes."""
        own = self.channel_spec(name).noise
        return self.noise if own is None else own

    def missing_values_of(self, name: str) -> tuple[float, ...]:
        """Return the numbers that stand for no reading in a column."""
        own = self.channel_spec(name).missing_values
        return self.missing_values if own is None else own

    @property
    def remembers(self) -> bool:
        return bool(self.debounce or self.hysteresis or self.hold or self.false_alarm_every)

    @property
    def has_times(self) -> bool:
        """Whether an option is given as a time, and not in samples."""
        given = {"false_alarm_every": self.false_alarm_every or None, "hold": self.hold}
        given |= {"adapt_for": self.adapt_for, "track": self.track}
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
    def samples_a_decision(self) -> float:
        if self.every_ms:
            return self.every_ms / self.sample_ms
        return self.window_samples[1] if self.window else 1

    @property
    def decisions_between_false_alarms(self) -> float | None:
        if self.false_alarm_every is None:
            return None
        samples = parse_span(self.false_alarm_every, "false_alarm_every").samples(self.sample_ms)
        if not (least := 2 * self.samples_a_decision) <= samples <= 1e10:
            raise InputError(
                f"false_alarm_every is {samples:.3g} samples at this period; make it from {least:g} to 1e10"
            )
        return samples / self.samples_a_decision

    @property
    def samples_held(self) -> int:
        """Return the fewest decisions that last as long as `hold`."""
        if self.hold is None:
            return 1
        samples = math.ceil(round(parse_span(self.hold, "hold").samples(self.sample_ms) / self.samples_a_decision, 6))
        if not 1 <= samples <= MAX_HOLD:
            raise InputError(f"hold is {samples:,.6g} samples at this period; make it from 1 to {MAX_HOLD:,}")
        return samples

    @property
    def sample_ms(self) -> float:
        return 1000 / self.rate if self.rate else self.period_ms

    @property
    def window_samples(self) -> tuple[int, int]:
        """Return the window's length and its hop, both in samples."""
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
        known = {match_key(name) for name in (*names, *others, *self.ignore, self.target or "")}
        if strays := sorted(name for name in self.channel if match_key(name) not in known):
            fault = f"the spec has [channel.{strays[0]}], but the channels are {', '.join(names)}"
            if all_columns or not self.channels:
                raise InputError(f"{fault}; correct the name, or add it to `ignore`")
            logger.warning(f"{fault}, so it is not used")
        if self.limits and (all_columns or not self.channels):
            self.limits.check_names([*names, *others, *self.ignore])
        return [self.channel_spec(name) for name in names]
