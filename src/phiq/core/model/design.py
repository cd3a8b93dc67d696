"""The Design: reading -scale, zero-> code -feature-> value -Q-> symbol -γ-> scores -rule-> class."""

import math
import re
from collections.abc import Iterable
from operator import contains
from typing import Self

from pydantic import Field, model_validator

from phiq.core.frozen import Frozen, swapped
from phiq.core.model.canonical import hash_of
from phiq.core.model.channels import Channel
from phiq.core.model.correction import Knots
from phiq.core.model.estimators import check_estimator
from phiq.core.model.features import Raw, Summary, as_input
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.core.model.integers import IntType, narrowest
from phiq.core.model.labels import Labels
from phiq.core.model.network import Network, Node, Part
from phiq.core.model.provenance import HeldOutEstimates, Provenance
from phiq.core.model.rules import Argmax, Cusum, Debounce, Levels, Rule
from phiq.core.model.setup import Setup
from phiq.core.model.site import Learn, Zero
from phiq.core.model.windows.features import Signal, WindowFeature
from phiq.core.model.windows.window import Motion, Trigger, Window

MAX_CHANNELS = 255
NAME_PATTERN = re.compile(r"\A[A-Za-z][A-Za-z0-9_]{0,39}\Z")


class Design(Frozen):
    """Everything that a mote needs in order to decide."""

    name: str = Field(pattern=NAME_PATTERN)
    labels: Labels = Labels()
    channels: tuple[Channel, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    fusion: Fusion
    rule: Rule = Argmax()
    target: Input | None = None
    """The number that the design estimates, if it gives one. estimators.py says what such a design must hold."""
    zero: Zero | None = None
    learn: Learn | None = None
    """How the design adapts to its site, if it does. Without one, the reference decides as at the site of its log."""
    fits: tuple[Knots, ...] | None = None
    """Each input's fit, in the design as one unit runs it, if it `corrects_inputs`. No file holds these."""
    network: Network | None = None
    part: Part | None = None
    """Marks a file that holds one device's share of a network. `program_of` says what that device does."""
    setup: Setup = Setup()
    made: Provenance | None = None
    """How the design was made and how well it did. Nothing here affects a decision."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_channels()
        if self.target:
            check_estimator(self)
        else:
            self._check_classifier()
        self._check_fusion()
        if self.window:
            self._check_window(self.window)
        for summary in self.summaries:
            if not self.network or self.part or self.of_summary(summary).summaries or summary.fusion.width > 1:
                raise ValueError("a summary is one score of a node's own channels, in a whole network's design")
        if self.network:
            self._check_network(self.network)
        if self.adaptation:
            self._check_adaptation(self.adaptation)
        self.setup.check_alarms(self.labels, self.level_count)
        return self

    def _check_channels(self) -> None:
        if len({channel.name for channel in self.channels}) < len(self.channels):
            raise ValueError("two channels have the same name")
        if len({each.scale.missing for each in self.inputs}) > 1:
            raise ValueError("the channels must all have the same code for no reading, or all have none")
        if any(channel.feature.window != self.window for channel in self.channels):
            raise ValueError("every feature must be of the same window, or of none")
        _ = self.code_type  # It raises if no integer type is wide enough.

    def _check_classifier(self) -> None:
        for channel in self.channels:
            if channel.scale.low in channel.thresholds:  # Only a breakpoint can be at the lowest code.
                raise ValueError(f"thresholds must rise, within {channel.scale.low + 1}..{channel.scale.high}")
        if self.fusion.classes != self.classes:
            raise ValueError("the bias needs a score for each class but the first")
        if self.fusion.width > 1 and self.randomised:
            raise ValueError("a dither needs two classes and one mode")
        if self.classes > 2 and isinstance(self.rule, Cusum | Levels):
            raise ValueError(f"the rule {self.rule.name} needs two classes")
        if isinstance(self.rule, Levels) and (self.remembers or not self.part or self.part.node is None):
            raise ValueError("the rule levels is only for an estimator, or a node's share of a network")

    def _check_fusion(self) -> None:
        if self.fusion.modes and self.fusion.width == 1:
            raise ValueError("there must be at least two modes, or none")
        for number, table in enumerate(self.fusion.tables):
            self._check_table(number, table)
        score_type = self.fusion.score_type  # It raises if no integer type is wide enough.
        if isinstance(self.rule, Cusum) and score_type.bits > 16:
            raise ValueError("a CUSUM needs scores of at most 16 bits")

    def _check_table(self, number: int, table: Table) -> None:
        if len(set(table.channels) & set(range(len(self.channels)))) < len(table.channels):
            raise ValueError(f"table {number} names a channel twice, or one that does not exist")
        if table.cuts is not None and not self._cuts_fit(table.channels, table.cuts):
            raise ValueError(f"table {number} needs rising symbols of each of its channels, from 1, as its cuts")
        if len(table.scores) != (needed := math.prod(self.shape(table)) * self.fusion.width):
            raise ValueError(f"table {number} needs {needed} scores")

    def _cuts_fit(self, channels: tuple[int, ...], cuts: tuple[tuple[int, ...], ...]) -> bool:
        return len(cuts) == len(channels) and all(
            own and list(own) == sorted(set(own) & set(range(1, self.channels[c].levels)))
            for c, own in zip(channels, cuts, strict=True)
        )

    def _check_window(self, window: Window) -> None:
        if self.randomised or self.no_reading is not None:
            raise ValueError("a window cannot be combined with a dither or missing readings")
        if window.trigger and self.network:
            raise ValueError("a network cannot be combined with a trigger")
        both = self.setup.every_ms and self.setup.wake
        if self.setup.scheduled and (both or self.network or window.trigger or window.hop != window.length):
            raise ValueError("a node has one of every_ms and wake, and then no network, trigger or hop")

    def _check_adaptation(self, adaptation: Zero | Learn) -> None:
        others = self.target, self.network, self.randomised, self.no_reading, self.scheduled, self.zero and self.learn
        if any(others) or (self.window and self.zero and self.zero.track) or (self.learn and self.trigger):
            raise ValueError("the design has a part that zero or learn cannot be combined with")
        if len(adaptation.channels) != len(self.watched) or adaptation.quiet >= self.classes:
            raise ValueError("zero needs a class and an entry for each input, and learn an entry for each channel")
        kind, numbers = self.watched_type, [number for each in adaptation.channels for _, number in each]
        if not kind.low <= min(numbers) <= max(numbers) <= kind.high:
            raise ValueError("a number of zero or learn is outside the type of the codes")
        if self.learn and self.fusion.width > 1:
            raise ValueError("a design that learns has one score")

    def _check_network(self, network: Network) -> None:
        if sorted(c for node in network.nodes for c in node.channels) != list(range(len(self.channels))):
            raise ValueError("each channel must be on just one node")
        is_centre = self.part is not None and self.part.node is None
        if not is_centre and any(channel.scale.missing is None for channel in self.channels):
            raise ValueError("in a network, each channel needs a code for no reading")
        for node in network.nodes:
            real = [range(levels - 1) for levels in self.sent_levels(node)]
            if node.quiet and (len(node.quiet) != len(real) or not all(map(contains, real, node.quiet))):
                raise ValueError(f"node {node.name} needs one quiet symbol for each of its channels")
            if len(node.channels) > 1 and any(isinstance(self.channels[c].feature, Summary) for c in node.channels):
                raise ValueError(f"node {node.name} sends a summary, so it can have no other channel")
        if sum(len(self.inputs_of(node)) for node in network.nodes) > len(self.inputs):
            raise ValueError("each input must be on just one node")

    @property
    def classes(self) -> int:
        """Return the number of classes that have names. An estimator's classes are its levels."""
        return len(self.labels.names)

    @property
    def level_count(self) -> int | None:
        """How many levels an estimator has. It is None for any other design."""
        return len(self.rule.thresholds) if self.target and isinstance(self.rule, Levels) else None

    @property
    def has_levels(self) -> bool:
        """Whether the design is an estimator that also gives a level."""
        return bool(self.level_count)

    @property
    def held_out_estimates(self) -> HeldOutEstimates | None:
        return self.made.estimate.held_out if self.made and self.made.estimate else None

    def inputs_of(self, node: Node) -> set[str]:
        """Return the names of the inputs that a node samples."""
        return {each.name for c in node.channels for each in self.channels[c].feature.inputs}

    def sent_levels(self, node: Node) -> list[int]:
        """Return the number of symbols in each field of a node's packets, counting the one for no reading."""
        if isinstance(self.rule, Levels):
            return [len(self.rule.thresholds) + 2]
        return [self.channels[c].levels for c in node.channels]

    @property
    def summaries(self) -> list[Summary]:
        return [channel.feature for channel in self.channels if isinstance(channel.feature, Summary)]

    def of_summary(self, summary: Summary) -> "Design":
        """Return a design whose score is the summary's value."""
        return Design(name=self.name, channels=summary.channels, fusion=summary.fusion)

    @property
    def unsummarised(self) -> "Design":
        """Return the design with each summary replaced by its channels. That keeps the inputs, but drops the scores."""
        if not self.summaries:
            return self
        parts = [part for channel in self.channels for part in channel.parts]
        return self.replace(channels=parts, fusion=self.fusion.replace(tables=()), network=None)

    @property
    def inputs(self) -> tuple[Input, ...]:
        """Return the inputs that the device samples, in the order of its array of codes."""
        watched = [each.input for each in self.motions]
        watched += self.setup.wake.axes if self.window and self.setup.wake else ()
        every = (*watched, *(each for channel in self.channels for each in channel.feature.inputs))
        return tuple({each.name: each for each in every}.values())

    def at_rate(self, rate_hz: float) -> Self:
        """Return the design with its window's sampling rate set. No decision changes, but bands are named in hertz."""
        timed = self.replace(channels=swapped(self.channels, Window, lambda window: window.replace(rate_hz=rate_hz)))
        if not (made := self.made) or not made.anomaly:
            return timed
        ranges = {
            new.name: made.anomaly.ranges[old.name] for old, new in zip(self.channels, timed.channels, strict=True)
        }
        return timed.replace(made=made.replace(anomaly=made.anomaly.replace(ranges=ranges)))

    def with_inputs(self, inputs: Iterable[Input]) -> Self:
        """Return a copy in which each of `inputs` replaces the input of that name."""
        new = {each.name: each for each in (*self.inputs, *inputs)}
        channels, wake = swapped((self.channels, self.setup.wake), Input, lambda old: new.get(old.name, old))
        return self.replace(channels=channels, setup=self.setup.replace(wake=wake))

    @property
    def window(self) -> Window | None:
        return self.channels[0].feature.window

    @property
    def span(self) -> int:
        """The number of samples that one decision sees: the window's length, or 1."""
        return self.window.length if self.window else 1

    @property
    def hop(self) -> int:
        """The number of samples from one decision to the next."""
        return self.window.hop if self.window else 1

    @property
    def trigger(self) -> Trigger | None:
        return self.window.trigger if self.window else None

    @property
    def motions(self) -> tuple[Motion, ...]:
        return self.trigger.motions if self.trigger else ()

    @property
    def rate_hz(self) -> float | None:
        """The window's sampling rate, if there is a window and its rate is known."""
        return self.window.rate_hz if self.window else None

    @property
    def window_features(self) -> list[WindowFeature]:
        every = (part.feature for channel in self.channels for part in channel.parts)
        return [feature for feature in every if isinstance(feature, WindowFeature)]

    def signals_of(self, input: Input) -> list[Signal]:
        statistics = (statistic for each in self.window_features for statistic in each.statistics)
        return [signal for each in statistics for signal in each.signals if signal.input.name == input.name]

    def required_codes(self, input: Input) -> tuple[int, ...]:
        """Return codes that the input's sensor must be able to give: its thresholds, or the middle of its range."""
        if self.window:
            return tuple(sorted({(each.low + each.high) // 2 for each in self.signals_of(input)}))
        if self.learn:  # The node sets its own thresholds.
            own = self.learn.channels[[each.name for each in self.channels].index(input.name)]
            return ((own.low + own.high) // 2,)
        cuts = next(part.cuts for channel in self.channels for part in channel.parts if part.name == input.name)
        return (cuts[0] + 1, *cuts[1:]) if self.target else cuts  # The first breakpoint may be the lowest code.

    @property
    def has_features(self) -> bool:
        """Whether any channel quantizes a computed feature, and not an input's raw code."""
        return not all(isinstance(channel.feature, Raw) for channel in self.channels)

    @property
    def quantized(self) -> str:
        """What the thresholds are compared with, as columns and arrays are named: a code, or a feature's value."""
        return "value" if self.has_features else "code"

    @property
    def on_values(self) -> "Design":
        """Return the design without its feature stage: the features become inputs, with one sample per decision."""
        if not self.has_features:
            return self
        channels = [c.replace(feature=Raw(input=as_input(c.feature))) for c in self.channels]
        return self.replace(channels=channels, fits=None, zero=None)

    @property
    def corrects_inputs(self) -> bool:
        """Whether a unit's calibration corrects each code. In other designs, it moves the thresholds."""
        return bool(self.target or self.window or self.adaptation)

    @property
    def adaptation(self) -> Zero | Learn | None:
        return self.zero or self.learn

    @property
    def watched(self) -> tuple[Input, ...]:
        """What a node watches at its site: the channels' values if it learns, and otherwise the inputs."""
        return self.on_values.inputs if self.learn else self.inputs

    @property
    def watched_type(self) -> IntType:
        return self.on_values.code_type if self.learn else self.code_type

    @property
    def period_us(self) -> int:
        """Return the time from one sample to the next."""
        return round(1e6 / self.rate_hz) if self.rate_hz else 1000 * self.setup.period_ms

    @property
    def decision_ms(self) -> int:
        """Return the time from one decision to the next, as a fusion centre counts it."""
        return max(round(self.hop * self.period_us / 1000), 1)

    @property
    def scheduled(self) -> bool:
        """Whether the design's figures are those of a node that sleeps through some windows."""
        return bool(self.window) and self.setup.scheduled

    @property
    def no_reading(self) -> int | None:
        """The code for a missing reading, if the design allows for one."""
        return self.channels[0].feature.inputs[0].scale.missing

    @property
    def randomised(self) -> bool:
        return any(channel.dither for channel in self.channels)

    @property
    def remembers(self) -> bool:
        """Whether a decision depends on earlier samples."""
        if isinstance(self.rule, Levels):
            return self.rule.falling is not None
        return not isinstance(self.rule, Argmax)

    @property
    def finds_anomalies(self) -> bool:
        """Whether the design was made from normal rows alone."""
        return self.fusion.modes or bool(self.made and self.made.anomaly)

    @property
    def has_sensors(self) -> bool:
        """Whether any input is on a pin or a named sensor."""
        return any(each.source for each in self.inputs)

    @property
    def alarm_withheld(self) -> bool:
        """Whether the design has no alarm pin only because nothing says which classes should raise the alarm."""
        return bool(self.setup.alarm_guessed) and self.setup.alarm_pin == "none" and not self.has_sensors

    def with_no_guessed_alarm(self) -> Self:
        """Turn off the alarm pin if the alarm classes are a guess and the design has no pins or sensors.

        A design that has pins needs an alarm, and is refused later.
        """
        if self.setup.alarm_guessed and not (self.setup.alarm_pin or self.has_sensors):
            return self.replace(setup=self.setup.replace(alarm_pin="none"))
        return self

    @property
    def wired(self) -> bool:
        return self != self.unwired()

    def unwired(self) -> "Design":
        """Return the design without the pins, sensors and settings that belong to one board. No decision changes."""
        bare = self.with_inputs(each.replace(pin=None, sensor=None) for each in self.inputs)
        keys = ("alarm_classes", "alarm_guessed", "made_with", "every_ms", "wake")
        kept = {key: getattr(bare.setup, key) for key in keys}
        if self.made and self.made.period_ms:
            kept["period_ms"] = self.made.period_ms
        return bare.replace(setup=Setup(**kept)).with_no_guessed_alarm()

    def with_scores_raised(self, points: int) -> Self:
        """Return a copy with `points` added to the bias of every score, so that class 0 wins less often."""
        return self.replace(fusion=self.fusion.replace(bias=[bias + points for bias in self.fusion.bias]))

    def shape(self, table: Table) -> tuple[int, ...]:
        if self.target:
            return tuple(len(own) + (self.no_reading is not None) for own in self.breakpoints(table))
        return tuple(len(own) + 1 for own in self.cuts(table))

    def breakpoints(self, table: Table) -> tuple[tuple[int, ...], ...]:
        """Return, for each channel of an estimator's table, the codes at which the table has entries."""
        every = [self.channels[c].cuts for c in table.channels]
        if not table.cuts:
            return tuple(every)
        return tuple(tuple(points[k - 1] for k in own) for points, own in zip(every, table.cuts, strict=True))

    def cuts(self, table: Table) -> tuple[tuple[int, ...], ...]:
        """Return, for each of a table's channels, the symbols that begin a new entry."""
        return table.cuts or tuple(tuple(range(1, self.channels[c].levels)) for c in table.channels)

    def comparisons(self, table: Table) -> list[tuple[int, int, int]]:
        """List (channel, symbol, stride). An entry's number is the sum of the strides whose symbol is reached."""
        shape, axes = self.shape(table), zip(table.channels, self.cuts(table), strict=True)
        return [(c, symbol, math.prod(shape[k + 1 :])) for k, (c, own) in enumerate(axes) for symbol in own]

    @property
    def code_type(self) -> IntType:
        """Return the narrowest integer type that holds every input's codes."""
        scales = [each.scale for each in self.inputs]
        return narrowest(min(scale.low for scale in scales), max(scale.ceiling for scale in scales))

    @property
    def score_type(self) -> IntType:
        """Return the type in which a device gives its scores, or its estimate."""
        if self.target:
            return narrowest(self.target.scale.low, self.target.scale.high, signed=True)
        return IntType(16, signed=True) if self.learn else self.fusion.score_type

    @property
    def format(self) -> int:
        """Return the oldest format of design.json that can hold the design, which is stored and hashed in it."""
        plain = self.fusion.width == 1 and not self.has_features and not any(t.cuts for t in self.fusion.tables)
        return 1 if plain and not self.adaptation and isinstance(self.rule, Argmax | Debounce | Cusum) else 2

    @property
    def hash(self) -> str:
        """Eight hex digits that change whenever a decision could; names and notes do not count."""
        return hash_of(self)
