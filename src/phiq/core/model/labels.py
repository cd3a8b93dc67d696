"""The classes, by the log's own words for them."""

from pydantic import Field

from phiq.core.frozen import Frozen


class Labels(Frozen):
    """The log's label column, and the values in it that mean decision 0 and decision 1."""

    column: str = "label"
    negative: tuple[str, ...] = Field(default=("0",), min_length=1)
    positive: tuple[str, ...] = Field(default=("1",), min_length=1)

    @property
    def names(self) -> tuple[str, str]:
        """What to call decisions 0 and 1."""
        return "|".join(self.negative), "|".join(self.positive)
