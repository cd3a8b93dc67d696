"""Checks and adapts the log and the options for an anomaly design."""

from dataclasses import replace

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.words import count
from phiq.designer.problem.options import Cap, SearchOptions, bits_of

FALSE_ALARMS = 0.01
FEWEST_ROWS = 30


def most_glitches(spec: Spec) -> float:
    """Return the share of rows that may be dropped as outliers. They will alarm, so more must stay as a rare mode."""
    return (spec.max_false_alarm or FALSE_ALARMS) / 2 if spec.anomaly else 1


def for_anomalies(options: SearchOptions, rows: int) -> SearchOptions:
    """Return the options with a cap, and the bits shared evenly, since no fault shows which channel matters."""
    cap, levels = options.cap or Cap(FALSE_ALARMS), list(options.levels)
    step = "window" if options.windowed else "row"
    if rows < FEWEST_ROWS:
        raise InputError(f"the log has {count(rows, f'normal {step}')}; an anomaly design needs at least {FEWEST_ROWS}")
    if (options.total_bits or len(levels)) < len(levels):
        raise InputError(
            f"total_bits is {options.total_bits}, but an anomaly design needs a bit for each of its {len(levels)} "
            "channels; raise it, or choose fewer with --channels"
        )
    while options.total_bits and bits_of(levels) > options.total_bits:
        levels[levels.index(max(levels))] //= 2
    return replace(options, cap=cap, levels=tuple(levels))
