"""How a design adapts to where it is installed: by zeroing its inputs there, or by learning what is normal there.

Either way the node watches a stretch of samples, and decides nothing until one stretch has passed its checks.
reference/site.py does that in Python, and firmware/site/ in C.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Ints
from phiq.core.frozen import Frozen

LONGEST_STRETCH = 32_767  # so that the sum of a stretch's 16-bit codes fits 32 bits
MOST_LEARNT_CHANNELS, MOST_MODES = 64, 8
FARTHEST = 31  # the highest symbol of a learnt channel
STEPS = 4  # symbols from the middle of a normal range to its end
MARGIN_SHIFT = 5
MOST_PEAK = 4000  # so that a threshold fits 16 bits, whatever the margin
UNLIKE_SHARE = 4  # a range of over `widest` divided by this is unlike the log's


class Watched(Frozen):
    """What a node expects of one channel during a stretch, in that channel's codes."""

    widest: int = Field(ge=0)
    """A wider range than this is unsteady, and the node starts again.

    When learning, so is one that is unlike the log's in width, if the stretch's second half keeps to one side of it.
    """
    stuck_below: int
    """A value under this that never changes is from a dead sensor, and the node starts again."""
    low: int
    high: int
    """A range whose middle is outside low..high is unlike the log's. The node takes it, and says so."""


class Zeroed(Watched):
    level: int
    """The code that the site's baseline is moved to, which is the log's own quiet level."""
    ratio: bool = False
    """Whether codes are scaled by level / baseline, and not shifted by level − baseline."""
    reach: int = Field(default=0, ge=0)
    """The furthest that the tracker may move the baseline."""
    floor: int
    ceiling: int
    """A baseline outside floor..ceiling is from a dead sensor, even if it is noisy, and the node starts again."""


class Learnt(Watched):
    slack: int = Field(ge=1, lt=1 << 30)
    """Added to the step from one symbol to the next, since a short stretch does not show all of a range."""


class Zero(Frozen):
    """Each input is moved so that its mean over a quiet stretch at the site is at the log's quiet level."""

    doing: ClassVar[str] = "zeroing"
    length: int = Field(ge=2, le=LONGEST_STRETCH)
    """The samples in a stretch."""
    quiet: int = Field(ge=0)
    """The class that the site must be in meanwhile."""
    channels: tuple[Zeroed, ...] = Field(min_length=1)
    """One for each input."""
    track: int | None = Field(default=None, lt=1 << 31)
    """After each run of this many quiet decisions, the baseline moves halfway to the mean of the last stretch."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.track is not None and self.track < self.length:
            raise ValueError("the tracker needs at least a stretch of samples")
        if any(each.ratio and each.level < 1 for each in self.channels):
            raise ValueError("a ratio needs a level above 0")
        return self


class Learn(Frozen):
    """Each channel's normal range, and the alarm threshold, come from a stretch at the site.

    The design's own thresholds and tables are what it would be with `low`..`high` as the ranges.
    """

    doing: ClassVar[str] = "learning"
    quiet: ClassVar[int] = 0
    length: int = Field(ge=4, le=LONGEST_STRETCH)
    """The decisions in a stretch."""
    channels: tuple[Learnt, ...] = Field(min_length=1, max_length=MOST_LEARNT_CHANNELS)
    least: int = Field(ge=1, le=MOST_PEAK)
    most: int = Field(ge=1, le=MOST_PEAK)
    """A stretch's peak distance counts as at least `least`. One over `most` is unsteady."""
    margin: int = Field(ge=1, le=255)
    """The alarm threshold is the peak distance times this, in 32nds."""
    beyond: int = Field(default=0, ge=0, le=4)
    """The further points that each step adds to a distance, once it is past the end of its range."""
    modes: int = Field(default=MOST_MODES, ge=1, le=MOST_MODES)
    """How many modes the node's record has room for. It depends on the board, so it is not hashed."""

    def symbols(self, values: Ints, low: Ints, high: Ints) -> Ints:
        """Return how many steps each value is from the middle of its range."""
        steps = (high - low) // (2 * STEPS) + [each.slack for each in self.channels]
        return np.asarray(np.minimum(np.abs(values - (low + high) // 2) // steps, FARTHEST))

    def points(self, symbols: Ints) -> Ints:
        """Return what each symbol adds to its row's distance."""
        return np.asarray(symbols + self.beyond * (symbols - STEPS).clip(min=0))

    def threshold(self, peak: int) -> int:
        return max(peak, self.least) * self.margin >> MARGIN_SHIFT


class Mode(NamedTuple):
    """One kind of normal running: each channel's range, and the distance beyond which a row is not of this kind."""

    low: tuple[int, ...]
    high: tuple[int, ...]
    threshold: int


class Site(NamedTuple):
    """What a node has taken at its site: baselines if it zeroes, and modes if it learns."""

    baselines: tuple[int, ...] = ()
    modes: tuple[Mode, ...] = ()
    unlike: int | None = None
    """The first channel that was unlike the log's, if any was."""
