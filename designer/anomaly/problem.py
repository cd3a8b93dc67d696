"""What an anomaly design asks of its log and its spec."""

from dataclasses import replace

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.words import count
from phiq.designer.problem.options import Cap, SearchOptions, bits_of

FALSE_ALARMS = 0.01
FEWEST_ROWS = 30


def most_glitches(spec: Spec) -> float:
    """The share of rows that may be left out as wild. They will alarm, so more would be a rare mode, and must stay."""
    return (spec.max_false_alarm or FALSE_ALARMS) / 2 if spec.anomaly else 1


def for_anomalies(options: SearchOptions, rows: int) -> SearchOptions:
    """With a cap, and with the bits shared evenly: no fault has been seen, so none says which channel matters."""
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
