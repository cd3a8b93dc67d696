"""Works out from a log's times the order of its rows, where each recording ends, and the sampling period."""

import numpy as np
import pandas as pd

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import GAP
from phiq.logs.sheet import Sheet
from phiq.logs.timing.clock import filled

SHORTEST_BURST = 3  # rows; blank lines that come more often are only spacing
SHUFFLED = 0.2  # rows are shuffled if more than this share of the steps go back in time
BUNCHED = 0.25  # rows arrive in bunches if the usual steps cover less than this share of the time
TIMED_ROWS = 16  # the fewest rows whose period is trusted


def _steps(times: Floats) -> Floats:
    """Return each row's step in time from the row before. A row with no time takes the last time above it."""
    if np.isnan(times).any():
        return np.asarray(pd.Series(times).ffill().diff().fillna(0), np.float64)
    return np.diff(times, prepend=times[:1])  # pandas costs more than a short file's rows do


def _jumps(times: Floats) -> Bools:
    steps = np.abs(_steps(times))
    moving = steps[steps > 0]
    return np.asarray(steps > GAP * (np.quantile(moving, 0.9, method="lower") if len(moving) else np.inf))


def in_time_order(times: Floats) -> tuple[Ints, str | None]:
    """Return the row indices in time order, and what was wrong with the order in the file, if anything.

    If the clock only restarts, the rows stay as they are.
    """
    steps, order = _steps(times), np.arange(len(times))
    back = float(np.sum(steps < 0)) / max(int(np.sum(steps != 0)), 1)
    if not back:
        return order, None
    if back > 1 - SHUFFLED:
        return order[::-1], "newest first"
    if back > SHUFFLED:
        return np.argsort(filled(times), kind="stable"), "out of order"
    if np.any((steps < 0) & ~(jumps := _jumps(times))):
        return np.lexsort((filled(times), np.cumsum(jumps))), "slightly out of order"
    return order, None


def recording_starts(sheet: Sheet) -> Bools:
    """Mark the rows that begin a recording: after a gap in time or, with no times, a blank line between bursts."""
    starts = np.zeros(len(sheet) + 1, dtype=bool)
    if sheet.clock:
        starts[:-1] = _jumps(sheet.times)
    elif sheet.blank_lines:
        after = np.unique(np.searchsorted(sheet.lines, sheet.blank_lines))
        starts[after] = len(sheet) >= SHORTEST_BURST * len(after)
    starts[0] = True
    return starts[:-1]


def is_steady(times: Floats, period: float) -> bool:
    """Whether most steps are close to `period`, in ms. A host's clock, or a coarse one, is less even."""
    return len(times) > 1 and bool(np.mean(np.abs(np.diff(times) * 1000 - period) <= 0.2 * period) >= 0.8)


def _step_of_bunches(steps: Floats) -> float:
    """Return the mean step of rows that arrive in bunches, from the start of the second bunch to that of the last."""
    pauses = np.flatnonzero(steps > steps.mean())
    return float(steps[pauses[0] + 1 : pauses[-1] + 1].mean() if len(pauses) > 1 else steps.mean())


def period_ms(times: Floats, recordings: Ints) -> float | None:
    """Return the sampling period in ms: the usual step within a recording, to three or four figures."""
    steps = np.diff(times)
    steps = steps[(np.diff(recordings) == 0) & ~np.isnan(steps)]
    if not np.any(steps > 0):
        return None
    usual = float(np.median(steps[steps > 0]))
    if np.mean(steps == 0) > 0.1:  # the clock is coarser than the samples
        ticks = np.flatnonzero(steps > 0)
        mean = float(steps[ticks[0] + 1 : ticks[-1] + 1].mean()) if len(ticks) > 1 else float(steps.mean())
    else:  # leaving out the steps over a lost row, unless the rows were stamped in bunches
        whole = steps[steps < 1.6 * usual]
        bunched = whole.sum() < BUNCHED * steps.sum() and len(whole) < 0.95 * len(steps)
        mean = _step_of_bunches(steps) if bunched else float(whole.mean())
    jitter = 1.5e-6 < abs(mean - usual) < 0.01 * usual  # any less is the rounding of the times
    # With jitter either may be nearer the truth, and a logger's period is usually a round number.
    spelt = [f"{1000 * step:.4g}" for step in ((usual, mean) if jitter else (mean,))]
    return float(min(spelt, key=lambda text: len(text.replace(".", "").strip("0"))))
