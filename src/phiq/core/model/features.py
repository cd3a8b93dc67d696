"""Features: the values that are quantized, each a function of the inputs' codes."""

from typing import TYPE_CHECKING

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.windows.features import Ratio, Statistic
from phiq.core.model.windows.window import Window

if TYPE_CHECKING:
    from phiq.core.model.channels import Channel


class Raw(Frozen):
    """One input's code, as it is."""

    input: Input

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.input,)

    @property
    def window(self) -> None:
        return None

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def unit(self) -> str:
        return self.input.unit

    @property
    def scale(self) -> Scale:
        """Return the range of the feature's values, and what they mean in the user's units."""
        return self.input.scale


class Summary(Frozen):
    """A feature that is a node's score of its own channels. It is missing only when they all are."""

    node: str
    channels: tuple["Channel", ...] = Field(min_length=1)
    fusion: Fusion

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(each for channel in self.channels for each in channel.feature.inputs)

    @property
    def window(self) -> Window | None:
        return self.channels[0].feature.window

    @property
    def name(self) -> str:
        return f"{self.node}: score"

    @property
    def unit(self) -> str:
        return "points"

    @property
    def scale(self) -> Scale:
        low, high = (self.fusion.bias[0] + sum(end(t.scores) for t in self.fusion.tables) for end in (min, max))
        return Scale(low=low, high=max(high, low + 1), missing=self.channels[0].scale.missing)


Feature = Raw | Statistic | Ratio | Summary


def as_input(feature: Feature) -> Input:
    """Return an Input whose codes are the feature's values, as if a sensor gave them."""
    return Input(name=feature.name, unit=feature.unit, scale=feature.scale)
