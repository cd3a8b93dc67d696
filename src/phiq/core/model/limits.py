"""What a unit must measure to pass its calibration."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from phiq.core.errors import InputError
from phiq.core.frozen import Frozen


def _as_pair(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError("give the least and the most, as shares of the design's, such as [0.9, 1.1]")
    return value


def _either_way(value: object) -> object:
    return (-abs(value), abs(value)) if isinstance(value, int | float) else value


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give the lower end first")
    return pair


_Pair = Annotated[tuple[float, float], AfterValidator(_rising)]
_Codes = Annotated[float, Field(ge=0)] | None


class ChannelLimits(Frozen):
    """The limits on one channel's calibration. All but the gain are in the unit's codes."""

    gain: Annotated[_Pair, BeforeValidator(_as_pair)] | None = None
    """The least and greatest gain, as shares of the design's gain. A reversed sensor's is negative."""
    offset: Annotated[_Pair, BeforeValidator(_either_way)] | None = None
    """The least and greatest difference from the design's offset."""
    residual: _Codes = None
    noise: _Codes = None
    drift: _Codes = None
    """How far a threshold would have to move under other conditions."""


class Limits(ChannelLimits):
    """The limits for every channel, and in `channel` the overrides from a spec's [limits.NAME] tables."""

    channel: dict[str, ChannelLimits] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "channel" in given:
            return given
        own = {name: value for name, value in given.items() if isinstance(value, Mapping)}
        return {key: value for key, value in given.items() if key not in own} | {"channel": own}

    def of(self, name: str) -> ChannelLimits:
        """Return the limits for the named channel: the general ones, overridden by its own."""
        stated = [own for each, own in self.channel.items() if each.strip().casefold() == name.casefold()]
        layers = (each.model_dump(exclude_none=True, exclude={"channel"}) for each in (self, *stated))
        return ChannelLimits(**{key: value for layer in layers for key, value in layer.items()})

    def check_names(self, names: Sequence[str]) -> None:
        for name in self.channel:
            if name.strip().casefold() not in map(str.casefold, names):
                raise InputError(f"the spec has [limits.{name}], but the channels are {', '.join(names)}; correct it")
