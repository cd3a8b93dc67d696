"""Features: the values that are quantized, each a function of the inputs' codes."""

from collections.abc import Mapping

from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input, Scale
from phiq.core.windows.features import Ratio, Statistic
from phiq.core.windows.window import Window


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
        """The range of its values, and what they mean in the user's units."""
        return self.input.scale

    def on(self, inputs: Mapping[str, Input], window: Window | None) -> "Raw":
        """The same feature of the inputs that have its own inputs' names."""
        return Raw(input=inputs[self.name])


Feature = Raw | Statistic | Ratio


def as_input(feature: Feature) -> Input:
    """Its values, as if a sensor gave them."""
    return Input(name=feature.name, unit=feature.unit, scale=feature.scale)
