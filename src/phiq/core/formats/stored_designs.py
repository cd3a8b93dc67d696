"""Reads the two formats of design.json into a Design. model/canonical.py writes them.

Each class names only the keys that are shaped otherwise than in the model. Every other key goes to the model, which
checks it and refuses one that it does not know.
"""

from typing import Any, get_args

from pydantic import ConfigDict, Field, ValidationError

from phiq.core.errors import first_fault
from phiq.core.frozen import Frozen
from phiq.core.model.channels import Quantizer
from phiq.core.model.design import Design
from phiq.core.model.features import Raw, Summary
from phiq.core.model.inputs import Input
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Argmax, Cusum, Debounce, Rule
from phiq.core.model.windows.features import Ratio, Statistic

_KINDS: dict[str, type[Frozen]] = {"ratio": Ratio, "summary": Summary, **{rule.name: rule for rule in get_args(Rule)}}


class _Channel(Input, Quantizer):
    """A channel's input and quantizer, which format 1 stores as one object."""

    def fields(self) -> dict[str, Any]:
        own, quantizer = ({key: getattr(self, key) for key in part.model_fields} for part in (Input, Quantizer))
        return {"feature": {"input": own}, "quantizer": quantizer}


class Format1(Frozen):
    """A two-class design on raw codes."""

    model_config = ConfigDict(extra="allow")
    channels: tuple[_Channel, ...]
    bias: int
    tables: Any
    debounce: Debounce | None = None
    cusum: Cusum | None = None
    # These are format 2's, and are refused here.
    fusion: None = None
    rule: None = None

    def design(self) -> Design:
        if self.debounce and self.cusum:
            raise ValueError("a CUSUM cannot be combined with debouncing")
        return Design(
            **(self.model_extra or {}),
            channels=[each.fields() for each in self.channels],
            fusion={"bias": [self.bias], "tables": self.tables},
            rule=self.debounce or self.cusum or Argmax(),
        )


class _Labels(Frozen):
    column: str
    classes: tuple[tuple[str, ...], ...] = Field(min_length=2)


class Format2(Frozen):
    """Any design. Its inputs go by number, its window is stored once, and each feature and rule has a `kind`."""

    model_config = ConfigDict(extra="allow")
    labels: _Labels
    inputs: tuple[Input, ...]
    window: dict[str, Any] | None = None
    channels: list[Any]
    rule: dict[str, Any]
    fits: None = None  # A unit's fits belong in its record.

    def design(self) -> Design:
        design = Design(
            **(self.model_extra or {}),
            labels=Labels.of(self.labels.column, self.labels.classes),
            channels=self._restored(self.channels, "channels"),
            rule=self._restored(self.rule, "rule"),
        )
        if set(design.inputs) != set(self.inputs):
            raise ValueError("the features must use every input")
        return design

    def _input(self, number: object) -> Input:
        if not (isinstance(number, int) and 0 <= number < len(self.inputs)):
            raise ValueError(f"there is no input {number}")
        return self.inputs[number]

    def _restored(self, stored: object, place: str) -> object:
        """Return the JSON value at `place` as the model takes it, with each input, feature and rule in it built."""
        if isinstance(stored, list):
            return [self._restored(each, f"{place}.{k}") for k, each in enumerate(stored)]
        if not isinstance(stored, dict):
            return stored
        fields = {key: self._restored(each, f"{place}.{key}") for key, each in stored.items()}
        match fields:
            case {"input": number}:
                return fields | {"input": self._input(number)}
            case {"kind": "raw", "inputs": [number], **rest}:
                return _built(Raw, rest | {"input": self._input(number)}, place)
            case {"kind": "statistic", "name": name, **rest}:
                return _built(Statistic, rest | {"kind": name, "window": self._restored(self.window, "window")}, place)
            case {"kind": str(kind), **rest} if kind in _KINDS:
                return _built(_KINDS[kind], rest, place)
            case {"kind": kind}:
                raise ValueError(f"{place}: it is incomplete, or there is no kind {kind!r}")
        return fields


def _built(kind: type[Frozen], fields: dict[str, Any], place: str) -> Frozen:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ValueError(first_fault(error, place)) from error
