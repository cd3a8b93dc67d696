"""Checks and adapts the log and the options for an anomaly design."""

from dataclasses import replace

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.words import count
from phiq.designer.anomaly.mixture import Mixture, fit_mixture, least_spreads
from phiq.designer.anomaly.validation import FIT_ROWS, MOST_GROUPS
from phiq.designer.objectives.losses import LOSSES
from phiq.designer.problem.options import Cap, SearchOptions, bits_of

FALSE_ALARMS = 0.01
FEWEST_ROWS = 30
HELLINGER = replace(LOSSES["exponential"], name="hellinger")
FAR = 4  # standard deviations from its mode, beyond which a row may be a fault
TRIMMINGS = 3  # each fit is made without the faults that the one before it found


def most_glitches(spec: Spec) -> float:
    """Return the share of rows that may be dropped as outliers. They will alarm, so more must stay as a rare mode."""
    return (spec.max_false_alarm or FALSE_ALARMS) / 2 if spec.anomaly else 1


def for_anomalies(options: SearchOptions, spec: Spec, rows: int) -> SearchOptions:
    """Return the options with an anomaly design's defaults.

    Bits are shared evenly, since no fault shows which channel matters.
    """
    step, levels = "window" if options.windowed else "row", np.array(options.levels)
    if rows < FEWEST_ROWS:
        raise InputError(f"the log has {count(rows, f'normal {step}')}; an anomaly design needs at least {FEWEST_ROWS}")
    for columns, most in reversed(options.bit_limits):
        if most < len(columns):
            raise InputError(
                f"total_bits is {most}, but an anomaly design needs a bit for each of its {len(columns)} "
                "channels; raise it, or choose fewer with --channels"
            )
        while bits_of(levels[columns].tolist()) > most:
            levels[columns[levels[columns].argmax()]] //= 2
    if options.cells == "interval" and levels.min() < 4:
        raise InputError(
            "with cells = interval, an anomaly design needs 2 bits for each channel, to tell normal readings from "
            "low and high ones; allow more bits, or leave out cells"
        )
    cap, loss = options.cap or Cap(FALSE_ALARMS), options.loss if spec.loss else HELLINGER
    return replace(options, cap=cap, loss=loss, ridges=(spec.ridge or 0,), levels=tuple(levels.tolist()))


def likely_faults(rows: Floats, share: float, seed: int) -> Bools:
    """Return a mask of at most `share` of the rows: those that lie far from every mode with more rows than that."""
    some = np.random.default_rng(seed).permutation(len(rows))[:FIT_ROWS]
    least, faulty = least_spreads(rows[some], 0.01), np.zeros(len(rows), bool)
    for _ in range(TRIMMINGS):
        found = fit_mixture(rows[some[~faulty[some]]], MOST_GROUPS, least, seed)
        sizes = np.bincount(found.groups, found.shares)[found.groups]
        large = (sizes > share) | (sizes == sizes.max())
        normal = Mixture(found.shares[large], found.means[large], found.spreads[large])
        distances = np.nan_to_num(np.abs(normal.deviations(rows))).max(axis=1)
        faulty = distances > max(np.quantile(distances, 1 - share, method="higher"), FAR)
    return faulty
