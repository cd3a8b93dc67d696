"""Features: the values that are quantized, each a function of the inputs' codes."""

from collections.abc import Mapping

from phiq.core.arrays import Ints
from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input, Scale


class Raw(Frozen):
    """One input's code, as it is."""

    input: Input

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.input,)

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

    def values(self, codes: Mapping[str, Ints]) -> Ints:
        """`codes` has each input's, by name."""
        return codes[self.input.name]


Feature = Raw
