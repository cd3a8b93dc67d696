"""Downsamples one sensor's signals, so that nothing aliases and nothing shows which were recorded faster."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from phiq.core.arrays import Floats

ZERO_CROSSINGS = 24  # on each side of the filter, which is then flat to nine tenths of the new band
SHORTEST = 16  # samples, for a spectrum
LONGEST = 1 << 14


@lru_cache(8)
def _taps(down: int) -> Floats:
    from scipy.signal import firwin

    return np.asarray(firwin(2 * ZERO_CROSSINGS * down + 1, 1 / down, window=("kaiser", 7.0)))


def _decimated(signal: Floats, ratio: Fraction) -> Floats:
    from scipy.signal import resample_poly

    if ratio == 1 or len(signal) < 2:
        return signal
    # The filter's gain is not exactly 1 for a constant, which would put a ripple on a large offset.
    mean, up, down = signal.mean(), ratio.denominator, ratio.numerator
    return np.asarray(resample_poly(signal - mean, up, down, window=_taps(down), padtype="antireflect") + mean)


def _noise_floor(signals: Sequence[Floats], above: float) -> float:
    """Estimate the variance of the signals' white noise from their spectrum `above` a share of the band, less tones."""
    powers = [np.empty(0)]
    for signal in (each[:LONGEST] for each in signals if len(each) >= SHORTEST):
        taper = np.hanning(len(signal))
        power = np.abs(np.fft.rfft((signal - signal.mean()) * taper)) ** 2 / np.sum(taper**2)
        powers.append(power[int(above * len(power)) :])
    pooled = np.concatenate(powers)
    return float(np.median(pooled) / np.log(2)) if len(pooled) else 0  # the median of an exponential distribution


def at_lower_rates(signals: Sequence[Floats], ratios: Sequence[Fraction]) -> list[Floats]:
    """Downsample each signal to one sample for every `ratio` that it had.

    Filtering also takes away part of a sensor's own noise, which a slow recording keeps, and a design would learn the
    rate from that. So white noise is put back, until it matches the slow recordings' or is all that was taken.
    """
    lowered = [_decimated(signal, ratio) for signal, ratio in zip(signals, ratios, strict=True)]
    floor = _noise_floor([signal for signal, ratio in zip(signals, ratios, strict=True) if ratio == 1], 0.5)
    rng = np.random.default_rng(0)
    for ratio in sorted(set(ratios) - {1}):
        alike = [k for k, own in enumerate(ratios) if own == ratio]
        taken = _noise_floor([signals[k] for k in alike], 1 / float(ratio)) * (1 - 1 / float(ratio))
        lacking = np.clip(floor - _noise_floor([lowered[k] for k in alike], 0.5), 0, taken)
        for k in alike:
            lowered[k] = lowered[k] + rng.normal(0, np.sqrt(lacking), len(lowered[k]))
    return lowered
