"""The features of a window. Each has a value from 0 to 65,535, made from totals when the window ends."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from phiq.core.arrays import Floats, Ints
from phiq.core.frozen import Frozen
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.windows import terms
from phiq.core.model.windows.terms import BLOCK, Term, TermCache, Total
from phiq.core.model.windows.window import Window

QUARTERS = 4
LOG_STEPS, LOG_FLOOR, LOG_ZERO = 128, 16, 2048  # steps per octave; the least input to log; the value of a ratio of 1
_DB = LOG_STEPS / (20 * math.log10(2))


class Signal(Frozen):
    """An input as a stream of bytes: its codes from `low` to `high`, scaled to about 0 to 255."""

    input: Input
    low: int
    high: int
    stride: Literal[1, 4] = 1
    """The signal keeps only the last of every `stride` samples."""
    averaged: Literal[1, 4, 16] = 1
    """After the stride, the signal takes the mean of each `averaged` samples."""
    fine: bool = False
    """Whether low..high covers only the quieter windows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.input.scale.low <= self.low < self.high <= self.input.scale.high:
            raise ValueError(f"a signal's range must lie within that of {self.input.name}")
        return self

    @property
    def name(self) -> str:
        notes = ["fine"] if self.fine else []
        if self.stride > 1:
            notes.append(f"every {self.stride}th")
        if self.averaged > 1:
            notes.append(f"mean of {self.averaged}")
        return f"{self.input.name} ({'; '.join(notes)})" if notes else self.input.name

    @property
    def every(self) -> int:
        return self.stride * self.averaged

    @property
    def level(self) -> terms.Level:
        return terms.Level(self.input.name, self.low, self.high, self.stride)

    @property
    def stream(self) -> Term:
        stream: Term = self.level
        while stream.every < self.every:
            stream = terms.Average(terms.Pending(stream))
        return stream


class Kind(NamedTuple):
    title: str
    unit: Literal["level", "size", "a window", "samples"]
    """A level is in the input's own units. So is a size, which is a distance between levels."""
    totals: Callable[..., tuple[Total, ...]]
    """Builds the totals from the window's length, the statistic's number and the streams. Two totals are subtracted."""
    signals: int = 1
    numbers: range = range(1)


def _quarter(length: int, number: int, x: Term) -> terms.Sum:
    size = length // (QUARTERS * x.every) * x.every
    return terms.Sum(x, length, (number - 1) * size, None if number * size >= length else number * size)


def _sizes(x: terms.Step | terms.Deviation, length: int) -> terms.Sum:
    return terms.Sum(terms.Magnitude(x), length)


KINDS = {
    "mean": Kind("mean", "level", lambda n, _, x: (terms.Sum(x, n),)),
    "quarter": Kind("mean of quarter", "level", lambda n, k, x: (_quarter(n, k, x),), numbers=range(1, QUARTERS + 1)),
    "trend": Kind("trend", "size", lambda n, _, x: (_quarter(n, QUARTERS, x), _quarter(n, 1, x))),
    "highest": Kind("highest", "level", lambda n, _, x: (terms.Highest(x),)),
    "lowest": Kind("lowest", "level", lambda n, _, x: (terms.Lowest(x),)),
    "range": Kind("range", "size", lambda n, _, x: (terms.Highest(x), terms.Lowest(x))),
    "when_highest": Kind("time of highest", "samples", lambda n, _, x: (terms.When(x, terms.Highest(x), n),)),
    "when_lowest": Kind("time of lowest", "samples", lambda n, _, x: (terms.When(x, terms.Lowest(x), n),)),
    "steps": Kind("mean step", "size", lambda n, _, x: (_sizes(terms.Step(x), n),)),
    "largest_step": Kind("largest step", "size", lambda n, _, x: (terms.Highest(terms.Magnitude(terms.Step(x))),)),
    "turns": Kind("turns", "a window", lambda n, _, x: (terms.SignChanges(terms.Step(x), n),)),
    "spread": Kind("spread", "size", lambda n, _, x: (_sizes(terms.Deviation(x), n),)),
    "crossings": Kind("crossings", "a window", lambda n, _, x: (terms.SignChanges(terms.Deviation(x), n),)),
    "band": Kind(
        "energy",
        "size",
        lambda n, k, x: (terms.Sum(terms.Amplitude(terms.Fourier(x, k)), n),),
        numbers=range(1, BLOCK // 2 + 1),
    ),
    "agreement": Kind(
        "agreement", "a window", lambda n, _, x, y: (terms.Agreement(terms.Deviation(x), terms.Deviation(y), n),), 2
    ),
    "rotation": Kind(
        "rotation", "a window", lambda n, _, x, y: (terms.Agreement(terms.Deviation(x), terms.Step(y), n),), 2
    ),
}


class Statistic(Frozen):
    kind: str
    signals: tuple[Signal, ...] = Field(min_length=1)
    number: int = 0
    """Which quarter or frequency band the statistic is of."""
    window: Window

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind = KINDS.get(self.kind)
        if not kind or len(self.signals) != kind.signals or self.number not in kind.numbers:
            raise ValueError(f"there is no statistic {self.kind} {self.number} of {len(self.signals)} signals")
        if len({each.every for each in self.signals}) > 1:
            raise ValueError("a statistic's signals must run at one rate")
        if self.window.length < self.signals[0].every * (BLOCK if self.kind == "band" else QUARTERS):
            raise ValueError(f"the window is too short for {self.name}")
        return self

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(each.input for each in self.signals)

    @property
    def statistics(self) -> tuple["Statistic", ...]:
        return (self,)

    @property
    def band(self) -> tuple[float, float]:
        """Return the frequencies between which the band is within 4 dB of its peak, in cycles per sample."""
        width = 1 / (BLOCK * self.signals[0].every)
        return (self.number - 0.5) * width, min(self.number + 0.5, BLOCK / 2) * width

    @property
    def title(self) -> str:
        title, (low, high), rate = KINDS[self.kind].title, self.band, self.window.rate_hz
        if self.kind != "band":
            return f"{title} {self.number}" if self.number else title
        if rate:
            return f"{title} at {_rounded(low * rate)} to {_rounded(high * rate)} Hz"
        return f"{title} at periods of {_rounded(1 / high)} to {_rounded(1 / low)} samples"

    @property
    def name(self) -> str:
        return f"{' and '.join(each.name for each in self.signals)}: {self.title}"

    @property
    def unit(self) -> str:
        return self.signals[0].input.unit if (unit := KINDS[self.kind].unit) in ("level", "size") else unit

    @property
    def totals(self) -> tuple[Total, ...]:
        return KINDS[self.kind].totals(self.window.length, self.number, *(each.stream for each in self.signals))

    def layout(self, totals: tuple[Total, ...]) -> tuple[int, int, int]:
        """Return the offset that keeps a difference non-negative, the shift that fits 16 bits, and the top value."""
        lift = totals[1].high if isinstance(totals[-1], terms.Sum) and len(totals) > 1 else 0
        shift = max((totals[0].high + lift).bit_length() - 16, 0)
        shift += totals[0].high + lift >> shift == self.window.missing
        return lift, shift, totals[0].high + lift >> shift

    @property
    def scale(self) -> Scale:
        (lift, shift, high), total = self.layout(totals := self.totals), totals[0]
        signal, unit = self.signals[0], KINDS[self.kind].unit
        span = {"low": 0, "high": high, "missing": self.window.missing}
        if unit not in ("level", "size"):
            return Scale(**span)
        per_code = signal.level.gain * (total.addends if isinstance(total, terms.Sum) else 1) / (1 << shift)
        per_code *= BLOCK // 2 if self.kind == "band" else 1
        gain = per_code * signal.input.scale.gain
        if unit == "level":
            return Scale(gain=gain, offset=per_code * (signal.input.scale.offset - signal.low), **span)
        return Scale(gain=gain if lift else abs(gain), offset=lift / (1 << shift), **span)

    def values(self, cache: TermCache) -> Ints:
        lift, shift, _ = self.layout(totals := self.totals)
        return np.asarray(cache[totals[0]] + lift - sum(cache[each] for each in totals[1:]) >> shift)

    def hardest(self) -> list[Floats]:
        """Return waveforms that drive the statistic to its extremes, from 0 to 1: steady, steps and square waves."""
        times = np.arange(self.window.length) // self.signals[0].every
        turns = times * (self.number / BLOCK if self.kind == "band" else 0.5)
        ramp = np.linspace(0, 1, len(times))
        squares = [(turns + phase) % 1 < 0.5 for phase in (0, 0.125, 0.25, 0.5, 0.75)]
        return [np.asarray(each, np.float64) for each in (ramp * 0, ramp >= 0, ramp < 0.5, ramp > 0.5, *squares)]


class Ratio(Frozen):
    """The log of one statistic over another, or of one alone. A sensor's gain cancels in a ratio."""

    over: Statistic
    under: Statistic | None = None

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return (self.over, self.under) if self.under else (self.over,)

    @property
    def window(self) -> Window:
        return self.over.window

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(each for statistic in self.statistics for each in statistic.inputs)

    @property
    def name(self) -> str:
        if not self.under:
            return f"{self.over.name} in dB"
        return f"{self.over.name} / {self.under.title if self.under.signals == self.over.signals else self.under.name}"

    @property
    def unit(self) -> str:
        return "dB"

    @property
    def totals(self) -> tuple[Total, ...]:
        return tuple(total for statistic in self.statistics for total in statistic.totals)

    @property
    def scale(self) -> Scale:
        gains = [abs(each.scale.gain) for each in self.statistics]
        offset = LOG_ZERO + LOG_STEPS * math.log2(gains[0] / math.prod(gains[1:]))
        return Scale(gain=_DB, offset=offset, low=0, high=2 * LOG_ZERO - 1, missing=self.window.missing)

    def values(self, cache: TermCache) -> Ints:
        logs = [log(each.values(cache)) for each in self.statistics]
        return LOG_ZERO + logs[0] - sum(logs[1:])


WindowFeature = Statistic | Ratio


def log(values: Ints) -> Ints:
    """Return 128 times the log to base 2, interpolated linearly within each octave."""
    mantissa, exponent = np.frexp(np.maximum(values, LOG_FLOOR))
    return np.asarray(LOG_STEPS * (exponent - 2) + np.floor(2 * LOG_STEPS * mantissa), np.int64)


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}') if number < 10 else round(number):g}"
