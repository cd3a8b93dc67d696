"""Builds the pool of window features that the search chooses from."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.model.inputs import Input
from phiq.core.model.windows.features import KINDS, QUARTERS, Ratio, Signal, Statistic, WindowFeature
from phiq.core.model.windows.terms import BLOCK, TOP
from phiq.core.model.windows.window import Window
from phiq.core.words import key, listing

TAIL = 0.02  # the share of the windows, at each end, that may saturate
HEADROOM = 0.1
QUIET, FINER = 0.4, 4  # the quietest share of the windows get a range of their own, if it is FINER times narrower
RATES = ((1, 1), (4, 1), (1, 4), (1, 16))
"""The reduced rates on offer, each as a stride and a number of samples averaged."""
NEIGHBOURS = 3  # an input is paired with this many of the inputs that follow it
RELATIVE = ("band", "spread", "range", "largest_step")
"""The kinds also offered as a ratio to their signal's mean step, which gives shape regardless of size."""


def _range(input: Input, lows: Ints, highs: Ints, headroom: float) -> tuple[int, int]:
    low, high = np.quantile(lows, TAIL), np.quantile(highs, 1 - TAIL)
    margin = max(headroom * (high - low), (TOP - (high - low)) / 2)  # a narrower range would gain nothing
    first = int(np.clip(low - margin, input.scale.low, input.scale.high - 1))
    return first, int(np.clip(high + margin, first + 1, input.scale.high))


def signals(input: Input, codes: Ints, headroom: float = HEADROOM) -> list[Signal]:
    """Return an input's full-rate signals, wide and perhaps fine. `codes` has a column for each window."""
    lows, highs = codes.min(axis=0), codes.max(axis=0)
    quiet = highs - lows <= np.quantile(highs - lows, QUIET)
    (low, high), (fine_low, fine_high) = (_range(input, lows[own], highs[own], headroom) for own in (..., quiet))
    fine = [Signal(input=input, low=fine_low, high=fine_high, fine=True)]
    return [Signal(input=input, low=low, high=high), *fine * (FINER * (fine_high - fine_low) <= high - low)]


def _of_one(signal: Signal, window: Window) -> Iterator[WindowFeature]:
    steps = Statistic(kind="steps", signals=[signal], window=window)
    # Skipping samples folds higher frequencies into every band.
    bands = signal.stride == 1 and window.length >= BLOCK * signal.every
    for name, kind in KINDS.items():
        for number in kind.numbers if kind.signals == 1 and (name != "band" or bands) else ():
            yield (statistic := Statistic(kind=name, signals=[signal], number=number, window=window))
            if name in RELATIVE:
                yield Ratio(over=statistic, under=steps)


def _of_two(first: Signal, second: Signal, window: Window) -> Iterator[WindowFeature]:
    for name in (name for name, kind in KINDS.items() if kind.signals == 2):
        yield Statistic(kind=name, signals=[first, second], window=window)
    for name in ("steps", "spread"):
        over, under = (Statistic(kind=name, signals=[each], window=window) for each in (first, second))
        yield Ratio(over=over, under=under)


def pool(offered: Sequence[Sequence[Signal]], window: Window) -> list[WindowFeature]:
    """Return every feature on offer for the window. `offered` has each input's signals at the full rate."""
    fitting = ((s, a) for s, a in RATES if window.length >= min(s * a, 2) * QUARTERS * s * a)
    rates, features = [{"stride": s, "averaged": a} for s, a in fitting], list[WindowFeature]()
    for signal in (each.replace(**rate) for own in offered for each in own for rate in rates):
        features += _of_one(signal, window)
    for (a, first), (b, second) in combinations(enumerate(own[0] for own in offered), 2):
        for rate in rates if b - a <= NEIGHBOURS else ():
            features += _of_two(first.replace(**rate), second.replace(**rate), window)
    return features


def in_decibels(features: Sequence[WindowFeature]) -> list[Ratio]:
    """Return a logarithmic version of each feature that measures a size."""
    sizes = (f for f in features if isinstance(f, Statistic) and KINDS[f.kind].unit == "size" and f.kind != "trend")
    return [Ratio(over=each) for each in sizes]


def listed(names: Sequence[str], features: Sequence[WindowFeature]) -> list[WindowFeature]:
    """Return the features that the user names, as phiq prints them. One frequency means its narrowest band."""
    known = {_spelling(each.name): each for each in (*features, *in_decibels(features))}
    found = [known.get(_spelling(name)) or _band(name, features) or _unknown(name, known) for name in names]
    return list({each.name: each for each in found}.values())


def _spelling(name: str) -> str:
    return "".join(key(name).split())


def _band(name: str, features: Sequence[WindowFeature]) -> Statistic | None:
    if not (found := re.fullmatch(r"(.*):energyat(\d+\.?\d*)(?:to(\d+\.?\d*))?hz", _spelling(name))):
        return None
    if not (rate := features[0].window.rate_hz):
        raise InputError(f"features has {name!r}, but the log has no time to take the rate from; give --rate")
    low, high = float(found[2]) / rate, float(found[3] or found[2]) / rate
    bands = [f for f in features if isinstance(f, Statistic) and f.kind == "band" and not f.signals[0].fine]
    near = [
        each
        for each in bands
        if _spelling(each.inputs[0].name) == found[1] and each.band[0] <= (low + high) / 2 <= each.band[1]
    ]
    return min(near, key=lambda each: abs(each.band[1] - each.band[0] - (high - low)), default=None)


def _unknown(name: str, known: Mapping[str, WindowFeature]) -> WindowFeature:
    near = [repr(known[each].name) for each in difflib.get_close_matches(_spelling(name), known, 3, 0)]
    raise InputError(f"features has {name!r}, which this window does not offer; the nearest are {listing(near, 3)}")
