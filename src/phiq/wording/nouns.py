"""What a design's rows, steps and channels are called, which depends on whether it has a window."""

from typing import NamedTuple

from phiq.core.model.design import Design


class Nouns(NamedTuple):
    row: str
    """What a decision on a log is about."""
    step: str
    """What a device decides once for."""
    channel: str
    """What has thresholds."""
    reading: str
    """What gives each channel one number."""
    timed: str
    """What cycles are counted for."""


def nouns(design: Design) -> Nouns:
    if not design.window:
        return Nouns(row="row", step="sample", channel="channel", reading="reading", timed="decision")
    row = "event" if design.trigger else "window"
    return Nouns(row=row, step="window", channel="feature", reading="window", timed="sample")
