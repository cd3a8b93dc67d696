"""Reads format 2 of design.json, which is the model with its inputs by number. model/canonical.py writes it.

The classes here name only the keys that are shaped otherwise than in the model. Every other key goes to the model,
which checks it and refuses one that it does not know.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field, NonNegativeInt, field_validator

from phiq.core.frozen import Frozen
from phiq.core.model.design import Design
from phiq.core.model.features import Raw, Summary
from phiq.core.model.inputs import Input
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Rule
from phiq.core.model.windows.features import Ratio, Statistic
from phiq.core.model.windows.window import Window

_RULES = {rule.name: rule for rule in get_args(Rule)}
_Inputs = tuple[Input, ...]


class _Stored(Frozen):
    model_config = ConfigDict(extra="allow")


class _Labels(Frozen):
    column: str
    classes: tuple[tuple[str, ...], ...] = Field(min_length=2)


def _input(inputs: _Inputs, number: int) -> Input:
    if number >= len(inputs):
        raise ValueError(f"there is no input {number}")
    return inputs[number]


class _Numbered(_Stored):
    """A signal or a motion."""

    input: NonNegativeInt

    def fields(self, inputs: _Inputs) -> dict[str, Any]:
        return {**dict(self), "input": _input(inputs, self.input)}


class _Trigger(_Stored):
    motions: tuple[_Numbered, ...]


class _Window(_Stored):
    trigger: _Trigger | None = None

    def build(self, inputs: _Inputs) -> Window:
        own = self.trigger
        trigger = own and {**dict(own), "motions": [each.fields(inputs) for each in own.motions]}
        return Window.model_validate({**dict(self), "trigger": trigger})


class _Raw(Frozen):
    kind: Literal["raw"]
    inputs: tuple[NonNegativeInt]

    def build(self, inputs: _Inputs, window: Window | None) -> Raw:
        return Raw(input=_input(inputs, self.inputs[0]))


class _Statistic(Frozen):
    kind: Literal["statistic"]
    name: str
    number: int
    signals: tuple[_Numbered, ...]

    def build(self, inputs: _Inputs, window: Window | None) -> Statistic:
        signals = [each.fields(inputs) for each in self.signals]
        return Statistic(kind=self.name, number=self.number, signals=signals, window=window)


class _Ratio(Frozen):
    kind: Literal["ratio"]
    over: _Statistic
    under: _Statistic | None = None

    def build(self, inputs: _Inputs, window: Window | None) -> Ratio:
        return Ratio(over=self.over.build(inputs, window), under=self.under and self.under.build(inputs, window))


class _Summary(Frozen):
    kind: Literal["summary"]
    node: str
    channels: tuple["_Channel", ...]
    fusion: Any

    def build(self, inputs: _Inputs, window: Window | None) -> Summary:
        channels = [each.fields(inputs, window) for each in self.channels]
        return Summary(node=self.node, channels=channels, fusion=self.fusion)


class _Channel(_Stored):
    feature: Annotated[_Raw | _Statistic | _Ratio | _Summary, Field(discriminator="kind")]

    def fields(self, inputs: _Inputs, window: Window | None) -> dict[str, Any]:
        return {**dict(self), "feature": self.feature.build(inputs, window)}


class StoredDesign(_Stored):
    labels: _Labels
    inputs: _Inputs
    window: _Window | None = None
    channels: tuple[_Channel, ...]
    rule: Rule

    @field_validator("rule", mode="before")
    @classmethod
    def _choose_rule(cls, stored: object) -> object:
        if not isinstance(stored, dict) or str(stored.get("kind")) not in _RULES:
            raise ValueError(f"its kind must be one of {', '.join(_RULES)}")
        return _RULES[stored["kind"]].model_validate({key: value for key, value in stored.items() if key != "kind"})

    def design(self) -> Design:
        if "fits" in (self.model_extra or {}):
            raise ValueError("a unit's fits belong in its record")
        window = self.window.build(self.inputs) if self.window else None
        design = Design(
            **(self.model_extra or {}),
            labels=Labels.of(self.labels.column, self.labels.classes),
            channels=[each.fields(self.inputs, window) for each in self.channels],
            rule=self.rule,
        )
        if set(design.inputs) != set(self.inputs):
            raise ValueError("the features must use every input")
        return design
