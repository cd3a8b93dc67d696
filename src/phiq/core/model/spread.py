"""The distribution of a design's log, kept to tell later whether a sensor has changed."""

from pydantic import Field

from phiq.core.frozen import Frozen
from phiq.core.model.rates import Figure


class ChannelSpread(Frozen):
    """The distribution of one channel in the log: in codes or, with a window, in feature values."""

    quantiles: tuple[tuple[int, ...], ...] = Field(min_length=1)
    """For each class, evenly spaced quantiles from its least value to its greatest."""
    least_step: Figure
    """The mean change between samples, in the calmest stretch that changed at all."""
    rests: tuple[int, int] | None = None
    """The range of the codes at which a whole stretch stood still."""
    longest_rest: int = 0
    """The longest run of rows with no change."""
    wander: Figure
    """How far a stretch's distribution strayed from the whole log's, beyond chance."""

    @property
    def range(self) -> tuple[int, int]:
        return min(map(min, self.quantiles)), max(map(max, self.quantiles))


class Spread(Frozen):
    rows: tuple[int, ...]
    """The number of rows of each class that the log had."""
    channels: tuple[ChannelSpread | None, ...]
    decisions: tuple[int, ...] | None = None
    """How many of those rows the design gave each decision. Older files do not say."""
