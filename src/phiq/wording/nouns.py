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


def nouns(design: Design) -> Nouns:
    if not design.window:
        return Nouns("row", "sample", "channel")
    return Nouns("event" if design.trigger else "window", "window", "feature")
