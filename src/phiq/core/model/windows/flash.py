"""The flash that a window's features take on the ATmega328P, predicted without a compiler.

The prices are the least that, with `decision_cost`, put none of 400 random designs under what avr-gcc 5.4 builds.
"""

import math
from collections.abc import Sequence

from phiq.core.model.windows.features import Ratio, WindowFeature
from phiq.core.model.windows.terms import Fourier, Level, Term, with_sources
from phiq.core.model.windows.window import Window

# Bytes once: for any window; if windows take turns; for a trigger; for a 16-bit count; for bands; and for ratios.
WINDOW, TURNS, TRIGGER, WIDE_COUNT, BANDS, RATIOS = 89, 66, 229, 99, 53, 14
# Bytes for each: term; cycle that a term takes; input's level; byte of state; total in a feature; and logarithm.
TERM, CYCLE, LEVEL, STATE_BYTE, TOTAL, LOG = 2.9, 0.7, 27.5, 7.7, 10.1, 24.5
NEAR_STATE, FAR_STATE_BYTE = 60, 11.4  # state beyond so many bytes takes more instructions to reach


def base_flash(window: Window) -> int:
    """Return the bytes that do not depend on the features."""
    parts = ((TURNS, window.hop != window.length), (TRIGGER, window.trigger), (WIDE_COUNT, window.length > 256))
    return WINDOW + sum(size for size, needed in parts if needed)


def term_flash(term: Term) -> float:
    return TERM + CYCLE * term.cycles + STATE_BYTE * term.state_bytes + (LEVEL if isinstance(term, Level) else 0)


def feature_flash(feature: WindowFeature) -> float:
    """Return the bytes that turn a feature's totals into its value."""
    return TOTAL * len(feature.totals) + (LOG * len(feature.statistics) if isinstance(feature, Ratio) else 0)


def window_flash(features: Sequence[WindowFeature]) -> int:
    """Return the bytes of the whole window stage. With `decision_cost`, that makes the decision's bytes."""
    terms = with_sources(total for each in features for total in each.totals)
    size = base_flash(features[0].window) + sum(map(term_flash, terms)) + sum(map(feature_flash, features))
    size += FAR_STATE_BYTE * max(sum(term.state_bytes for term in terms) - NEAR_STATE, 0)
    if any(isinstance(term, Fourier) for term in terms):
        size += BANDS
    if any(isinstance(each, Ratio) for each in features):
        size += RATIOS
    return math.ceil(size)
