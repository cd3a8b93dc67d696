"""A Log: labelled readings in memory, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.model.design import Bools, Channel, Design, Floats, Ints, Labels


@dataclass(frozen=True)
class Log:
    """Rows are in the order logged. Every reading is finite, or NaN where a design allows for none."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    readings: Floats
    """One row a sample and one column a channel."""
    labels: Labels
    positive: Bools | None
    """Each row's class, or None if the log was read without its labels."""
    files: Ints
    """Which file each row came from, counting from 0."""
    notes: tuple[str, ...] = ()
    """Whatever was left out or assumed, one sentence each, for the user."""

    def codes(self, design: Design) -> tuple[Ints, list[str]]:
        """The codes that the design's channels would see, and a note for each channel that saturates."""
        return self.scaled(design.channels)

    def scaled(self, channels: Sequence[Channel]) -> tuple[Ints, list[str]]:
        codes = np.empty((len(self.readings), len(channels)), dtype=np.int64, order="F")
        notes = []
        for index, channel in enumerate(channels):
            readings, scale = self.readings[:, self.names.index(channel.name)], channel.scale
            exact = scale.unclipped(readings)
            beyond = np.count_nonzero(exact < scale.low) + np.count_nonzero(exact > scale.high)
            codes[:, index] = np.fmin(np.clip(exact, scale.low, scale.high, out=exact), scale.ceiling, out=exact)
            if beyond:
                low, high = sorted((scale.reading(scale.low), scale.reading(scale.high)))
                share = f"{beyond:,} of {len(readings):,} readings"
                notes.append(f"{channel.name}: {share} lie outside {low:g}..{high:g} and saturate")
        return codes, notes
