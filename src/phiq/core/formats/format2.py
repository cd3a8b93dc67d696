"""Format 2 of design.json, and its hash: the model as it is, for each design that does not fit format 1.

Flashed boards carry the hash, so no key here may change. The format grows by a new `kind` of feature or rule, or by a
key that is None, and so is left out, in every design that could be stored before.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, NonNegativeInt, model_validator

from phiq.core.frozen import Frozen
from phiq.core.model.features import Feature, Raw, Summary
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import Provenance
from phiq.core.model.rules import Rule
from phiq.core.model.setup import Setup
from phiq.core.model.windows.features import Ratio

if TYPE_CHECKING:
    from phiq.core.model.design import Design

_RULES = {rule.name: rule for rule in get_args(Rule)}
_UNHASHED: dict[str, Any] = dict.fromkeys(("name", "labels", "setup", "made"), True) | {
    "inputs": {"__all__": {"name", "unit", "pin", "sensor", "logged"}},
    "window": {"rate_hz"},
    "channels": {"__all__": {"feature": {"node"}}},
    "network": {
        "payload_bytes": True,
        "spreading_factor": True,
        "region": True,
        "nodes": {"__all__": {"name", "board"}},
    },
}


class _Stored(Frozen):
    model_config = ConfigDict(from_attributes=True)


class _Labels(_Stored):
    column: str
    classes: tuple[tuple[str, ...], ...]
    """For each class, the log's words for it."""


class _Scale(_Stored):
    gain: float
    offset: float
    low: int
    high: int
    missing: int | None = None


class _Input(_Stored):
    name: str
    unit: str = ""
    scale: _Scale
    pin: str | None = None
    sensor: str | None = None
    logged: tuple[int, int] | None = None


class _Raw(_Stored):
    kind: Literal["raw"]
    inputs: tuple[NonNegativeInt]


class _Motion(_Stored):
    input: NonNegativeInt
    step: int


class _Trigger(_Stored):
    motions: tuple[_Motion, ...]
    quiet: int


class _Window(_Stored):
    length: int
    hop: int
    trigger: _Trigger | None = None
    rate_hz: float | None = None
    missing: int | None = None


class _Signal(_Stored):
    input: NonNegativeInt
    low: int
    high: int
    stride: int
    averaged: int
    fine: bool


class _Statistic(_Stored):
    kind: Literal["statistic"]
    name: str
    number: int
    signals: tuple[_Signal, ...]


class _Ratio(_Stored):
    kind: Literal["ratio"]
    over: _Statistic
    under: _Statistic | None = None


class _Dither(_Stored):
    interval: int
    symbol: int
    chance: int


class _Quantizer(_Stored):
    thresholds: tuple[int, ...]
    symbols: tuple[int, ...]
    dither: _Dither | None = None


class _Table(_Stored):
    channels: tuple[int, ...]
    cuts: tuple[tuple[int, ...], ...] | None = None
    scores: tuple[int, ...]


class _Fusion(_Stored):
    bias: tuple[int, ...]
    tables: tuple[_Table, ...]
    modes: Literal[True] | None = None


class _Summarised(_Stored):
    feature: Annotated[_Raw | _Statistic | _Ratio, Field(discriminator="kind")]
    quantizer: _Quantizer


class _Summary(_Stored):
    kind: Literal["summary"]
    node: str
    channels: tuple[_Summarised, ...]
    fusion: _Fusion


_Feature = _Raw | _Statistic | _Ratio | _Summary


class _Channel(_Stored):
    feature: Annotated[_Feature, Field(discriminator="kind")]
    quantizer: _Quantizer


def _stored_sums(owner: "Design | Summary", place: Mapping[str, int]) -> dict[str, Any]:
    """Return the stored form of a design's or summary's channels and fusion. `place` numbers the inputs by name."""
    return {
        "channels": [{"feature": _stored(c.feature, place), "quantizer": c.quantizer} for c in owner.channels],
        "fusion": {**dict(owner.fusion), "modes": owner.fusion.modes or None},
    }


def _sums_fields(owner: "StoredDesign | _Summary", inputs: Sequence[object], window: object) -> dict[str, Any]:
    channels = [c.model_dump() | {"feature": _fields(c.feature, inputs, window)} for c in owner.channels]
    return {"channels": channels, "fusion": owner.fusion.model_dump(exclude_none=True)}


def _stored(feature: Feature, place: Mapping[str, int]) -> dict[str, Any]:
    if isinstance(feature, Summary):
        return {"kind": "summary", "node": feature.node, **_stored_sums(feature, place)}
    if isinstance(feature, Raw):
        return {"kind": "raw", "inputs": [place[feature.name]]}
    if isinstance(feature, Ratio):
        return {"kind": "ratio", **{key: _stored(each, place) for key, each in feature if each}}
    signals = [dict(each) | {"input": place[each.input.name]} for each in feature.signals]
    return {"kind": "statistic", "name": feature.kind, "number": feature.number, "signals": signals}


def _numbers(feature: _Feature) -> list[int]:
    """Return the numbers of the inputs that a stored feature uses."""
    if isinstance(feature, _Summary):
        return [number for each in feature.channels for number in _numbers(each.feature)]
    if isinstance(feature, _Ratio):
        return [number for each in (feature.over, feature.under) if each for number in _numbers(each)]
    return list(feature.inputs) if isinstance(feature, _Raw) else [each.input for each in feature.signals]


def _fields(feature: _Feature, inputs: Sequence[object], window: object) -> dict[str, Any]:
    """Return the model's fields for a stored feature, with its input numbers replaced by the inputs."""
    if isinstance(feature, _Summary):
        return {"node": feature.node, **_sums_fields(feature, inputs, window)}
    if isinstance(feature, _Raw):
        return {"input": inputs[feature.inputs[0]]}
    if isinstance(feature, _Ratio):
        return {key: _fields(each, inputs, window) for key, each in feature if isinstance(each, _Statistic)}
    signals = [dict(each) | {"input": inputs[each.input]} for each in feature.signals]
    return {"kind": feature.name, "number": feature.number, "signals": signals, "window": window}


class _Argmax(_Stored):
    kind: Literal["argmax"]


class _Debounce(_Stored):
    kind: Literal["debounce"]
    needed: int
    window: int


class _Hysteresis(_Stored):
    kind: Literal["hysteresis"]
    rise: int
    fall: int
    hold: int


class _Cusum(_Stored):
    kind: Literal["cusum"]
    offset: int
    limit: int


class _Levels(_Stored):
    kind: Literal["levels"]
    thresholds: tuple[int, ...]


class _Node(_Stored):
    name: str
    board: str | None = None
    channels: tuple[int, ...]
    quiet: tuple[int, ...] | None = None


class _Network(_Stored):
    nodes: tuple[_Node, ...]
    batch: int
    heartbeat: int
    payload_bytes: int
    spreading_factor: int
    region: str | None = None


class _Part(_Stored):
    tag: int
    node: int | None = None


class StoredDesign(_Stored):
    """A design in format 2. The model, not this class, checks ranges and consistency."""

    name: str
    labels: _Labels
    inputs: tuple[_Input, ...]
    window: _Window | None = None
    channels: tuple[_Channel, ...]
    fusion: _Fusion
    rule: Annotated[_Argmax | _Debounce | _Hysteresis | _Cusum | _Levels, Field(discriminator="kind")]
    network: _Network | None = None
    part: _Part | None = None
    setup: Setup = Setup()
    made: Provenance | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        watched = [each.input for each in self.window.trigger.motions] if self.window and self.window.trigger else []
        axes = [each.name for each in self.setup.wake.axes] if self.window and self.setup.wake else []
        watched += [number for number, each in enumerate(self.inputs) if each.name in axes]
        if {*watched, *(n for each in self.channels for n in _numbers(each.feature))} != set(range(len(self.inputs))):
            raise ValueError("the features must use every input, and none that does not exist")
        if len(self.labels.classes) < 2:
            raise ValueError("there must be at least two classes")
        return self

    @classmethod
    def of(cls, design: "Design") -> Self:
        inputs, labels = design.inputs, design.labels
        place = {each.name: number for number, each in enumerate(inputs)}
        window = design.window and design.window.model_dump()
        for motion in window["trigger"]["motions"] if window and window["trigger"] else ():
            motion["input"] = place[motion["input"]["name"]]
        return cls(
            name=design.name,
            labels={"column": labels.column, "classes": labels.classes},
            inputs=inputs,
            window=window,
            **_stored_sums(design, place),
            rule={"kind": design.rule.name, **dict(design.rule)},
            network=design.network,
            part=design.part,
            setup=design.setup,
            made=design.made,
        )

    def design_fields(self) -> dict[str, Any]:
        """Return the fields that make a Design of this content."""
        fields = self.model_dump()
        inputs, window, rule = fields.pop("inputs"), fields.pop("window"), fields["rule"]
        for motion in window["trigger"]["motions"] if window and window["trigger"] else ():
            motion["input"] = inputs[motion["input"]]
        return fields | {
            "labels": Labels.of(self.labels.column, self.labels.classes),
            **_sums_fields(self, inputs, window),
            "rule": _RULES[rule.pop("kind")].model_validate(rule),
        }

    @property
    def hash(self) -> str:
        """Hash the canonical JSON: no nulls, no unhashed keys, sorted keys and no spaces."""
        hashed = {"format": 2, **self.model_dump(exclude=_UNHASHED, exclude_none=True)}
        return hashlib.sha256(json.dumps(hashed, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:8]
