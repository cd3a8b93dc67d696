"""A channel: one feature, and the quantizer that turns its value into a symbol."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from phiq.core.frozen import Frozen
from phiq.core.model.features import Feature, Raw, Summary
from phiq.core.model.inputs import Input, Scale

CERTAIN = 1 << 16
MAX_THRESHOLDS = 255


class Dither(Frozen):
    """A random choice in one interval, which sends `symbol` in place of its own `chance` times in CERTAIN."""

    interval: int = Field(ge=0)
    symbol: int = Field(ge=0, le=255)
    chance: int = Field(gt=0, lt=CERTAIN)


class Quantizer(Frozen):
    """Maps a value to a symbol. Interval k is thresholds[k-1] <= value < thresholds[k], and sends symbols[k]."""

    thresholds: tuple[int, ...] = Field(max_length=MAX_THRESHOLDS)
    symbols: tuple[Annotated[int, Field(ge=0, le=255)], ...]
    dither: Dither | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.symbols) != len(self.thresholds) + 1:
            raise ValueError(f"{len(self.thresholds)} thresholds need {len(self.thresholds) + 1} symbols")
        if len(set(self.symbols)) != self.levels:
            raise ValueError("symbols must be numbered from 0 with none left out")
        if self.dither and (self.dither.interval >= len(self.symbols) or self.dither.symbol >= self.levels):
            raise ValueError("the dither names an interval or a symbol that does not exist")
        return self

    @property
    def levels(self) -> int:
        return max(self.symbols) + 1


class Channel(Frozen):
    feature: Feature
    quantizer: Quantizer

    @classmethod
    def raw(cls, input: Input, thresholds: Sequence[int] = (), symbols: Sequence[int] = (0,)) -> Self:
        return cls(feature=Raw(input=input), quantizer=Quantizer(thresholds=thresholds, symbols=symbols))

    @classmethod
    def interpolated(cls, feature: Feature, breakpoints: Sequence[int]) -> Self:
        """Return an estimator's channel. The breakpoints rise, and the first and last enclose the logged range."""
        thresholds = [*breakpoints] if feature.scale.missing is None else [*breakpoints, feature.scale.missing]
        return cls(feature=feature, quantizer=Quantizer(thresholds=thresholds, symbols=range(len(thresholds) + 1)))

    def with_quantizer(self, **changes: object) -> Self:
        """Return a copy with some of the quantizer's fields changed."""
        return self.replace(quantizer=self.quantizer.replace(**changes))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.edges[0] > self.edges[1] or any(low >= high for low, high in pairwise(self.edges[1:])):
            raise ValueError(f"thresholds must rise, within {self.scale.low + 1}..{self.scale.high}")
        if self.scale.missing is not None and (
            self.thresholds[-1:] != (self.scale.missing,) or max(self.symbols[:-1]) >= self.symbols[-1]
        ):
            raise ValueError("the code for no reading needs the last threshold, and the last symbol to itself")
        if isinstance(self.feature, Summary) and (self.dither or self.symbols != tuple(range(len(self.symbols)))):
            raise ValueError("a summary's symbols must count up with its score, and have no dither")
        return self

    @property
    def name(self) -> str:
        return self.feature.name

    @property
    def unit(self) -> str:
        return self.feature.unit

    @property
    def scale(self) -> Scale:
        return self.feature.scale

    @property
    def thresholds(self) -> tuple[int, ...]:
        return self.quantizer.thresholds

    @property
    def symbols(self) -> tuple[int, ...]:
        return self.quantizer.symbols

    @property
    def dither(self) -> Dither | None:
        return self.quantizer.dither

    @property
    def levels(self) -> int:
        return self.quantizer.levels

    @property
    def edges(self) -> tuple[int, ...]:
        """Return the intervals' bounds: interval k is edges[k] <= value < edges[k + 1]."""
        return self.scale.low, *self.thresholds, self.scale.ceiling + 1

    @property
    def cuts(self) -> tuple[int, ...]:
        """Return the thresholds, without the one that separates the code for a missing reading."""
        return self.thresholds if self.scale.missing is None else self.thresholds[:-1]

    @property
    def bits(self) -> int:
        return max(self.symbols[: len(self.cuts) + 1]).bit_length()

    @property
    def parts(self) -> tuple["Channel", ...]:
        """Return the channels that this one summarises, or just this channel if it is not a summary."""
        return self.feature.channels if isinstance(self.feature, Summary) else (self,)


Summary.model_rebuild()
