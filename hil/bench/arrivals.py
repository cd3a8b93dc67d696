"""Estimates when each row was sampled from when it reached the host. Rows arrive in bursts, late but never early."""

from array import array
from itertools import pairwise

import numpy as np

from phiq.core.arrays import Floats

PAUSE_SECONDS = 0.25


class Arrivals:
    def __init__(self, start: float) -> None:
        self.start, self.rows = start, 0
        self._last_rows, self._times = array("d"), array("d")
        self._silences: list[int] = []
        """The indexes of the bursts that came after a silence."""
        self._silent = 0.0

    def add(self, rows: int, time: float, silent: float) -> None:
        """Record a burst of rows. `silent` is the port's total idle time, which a stalled host does not add to."""
        if self.rows and silent - self._silent >= PAUSE_SECONDS:
            self._silences.append(len(self._times))
        self.rows, self._silent = self.rows + rows, silent
        self._last_rows.append(self.rows - 1)
        self._times.append(time)

    @property
    def first(self) -> float:
        return self._times[0]

    def sample_times(self) -> Floats:
        """Estimate each row's sample time. The times are evenly spaced from one pause to the next."""
        rows, times = np.array(self._last_rows), np.array(self._times)

        def between(breaks: list[int]) -> list[Floats]:
            return [
                _below(rows[a:b], times[a:b], np.arange(rows[a - 1] + 1 if a else 0, rows[b - 1] + 1))
                for a, b in pairwise([0, *breaks, len(rows)])
            ]

        # A network may fall silent and then catch up. That is no pause in the sampling.
        later = zip(self._silences, between(self._silences)[1:], strict=True)
        parts = between([at for at, part in later if part[0] - times[at - 1] > PAUSE_SECONDS / 2])
        parts[0] = np.linspace(max(parts[0][0], self.start), max(parts[0][-1], self.start), len(parts[0]))
        return np.maximum.accumulate(np.concatenate(parts))


def _below(rows: Floats, times: Floats, wanted: Floats) -> Floats:
    """Return the `wanted` rows' times, on a line through the least delayed bursts of the first and last thirds."""
    if len(rows) == 1:
        return np.full(len(wanted), times[0])
    third, a, b = max(len(rows) // 3, 1), 0, len(rows) - 1
    for _ in range(5):
        delays = times - rows * (times[b] - times[a]) / (rows[b] - rows[a])
        a, b = int(np.argmin(delays[:third])), len(rows) - third + int(np.argmin(delays[-third:]))
    return np.asarray(times[a] + (wanted - rows[a]) * (times[b] - times[a]) / (rows[b] - rows[a]))
