"""Each channel's codes in a few dozen bins, so that one pass over the rows weighs every threshold worth trying."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phiq.core.arrays import Bools, Floats, Ints
from phiq.designer.problem.sample import Sample
from phiq.designer.search.fit import members

BINS = 40
COARSE_BINS, COARSE_ROWS = 8, 3000
NO_CUT = np.iinfo(np.int64).max


@dataclass
class Bins:
    cuts: Ints
    """A row for each channel: its rising cuts, and then NO_CUT if it has too few codes."""
    index: NDArray[np.uint8]
    """The bin of each row and channel."""

    @classmethod
    def of(cls, sample: Sample, levels: int) -> Self:
        """Bin each channel at quantiles that count all classes alike, finely enough for `levels` symbols."""
        count = max(BINS, levels * 5 // 4)
        cuts, index = np.full((len(sample.channels), count - 1), NO_CUT), np.empty(sample.codes.shape, np.uint8)
        for channel in sample.channels:
            atoms = Sample(sample.codes[:, [channel]], sample.classes, sample.weight).atoms(0, count)  # not cached
            cuts[channel, : len(atoms.cuts)], index[:, channel] = atoms.cuts, atoms.index
        return cls(cuts, index)

    def copy(self) -> Self:
        return replace(self, cuts=self.cuts.copy(), index=self.index.copy())

    @cached_property
    def real(self) -> Bools:
        return np.asarray(self.cuts != NO_CUT)

    def below(self, channels: Ints, values: Floats, cell: Ints | None = None) -> Floats:
        """Total each column of the rows' `values` by cell and channel, over the bins below each edge.

        Those are the result's four axes. The first edge has no bin below it, and the last has them all.
        """
        edges = self.cuts.shape[1] + 2
        places, cells = self.index.take(channels, axis=1) + (edges * np.arange(len(channels)) + 1).astype(np.int32), 1
        if cell is not None:
            places += (len(channels) * edges * cell)[:, None]
            cells += int(cell.max())
        totals = np.ascontiguousarray((members(places, cells * len(channels) * edges) @ values).T)
        return totals.reshape(-1, cells, len(channels), edges).cumsum(axis=-1)

    def coarse_histogram(self, values: Floats) -> Floats:
        """Estimate the total of each column of `values` in a few wide bins of every channel, from some of the rows."""
        stride, matrix = self._coarse
        return np.reshape((matrix @ values[::stride]).T * stride, (-1, len(self.cuts), COARSE_BINS))

    @cached_property
    def _coarse(self) -> tuple[int, sparse.csc_array]:
        stride, bins = -(-len(self.index) // COARSE_ROWS), self.real.sum(axis=1, dtype=np.int32) + 1
        places = self.index[::stride] * np.int32(COARSE_BINS) // bins
        return stride, members(places + COARSE_BINS * np.arange(len(bins), dtype=np.int32), len(bins) * COARSE_BINS)

    def move(self, sample: Sample, channel: int, used: Bools, thresholds: Ints) -> Bools:
        """Replace a channel's `used` cuts with `thresholds`, and return the mask of those among its new cuts."""
        cuts = np.union1d(self.cuts[channel, ~used & self.real[channel]], thresholds)
        self.cuts[channel] = np.pad(cuts, (0, len(used) - len(cuts)), constant_values=NO_CUT)
        self.real[channel] = self.cuts[channel] != NO_CUT
        histogram = sample.histogram(channel)
        self.index[:, channel] = np.searchsorted(cuts, histogram.codes, side="right")[histogram.index]
        return np.isin(self.cuts[channel], thresholds)
