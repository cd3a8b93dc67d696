"""Terms are the steps of a window feature's arithmetic. Each has its numpy, its range and its cost.

A term is a stream or a total. In numpy, a stream has a row for each time that it runs and a column for each window, and
a total has one number for each window. Equal terms are computed once, however many features use them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.integers import IntType, narrowest

TOP = 255  # the highest level
AVERAGED = 4
FOLLOW = 33  # in 256ths. It is no power of two, since an AVR multiplies faster than it shifts
BLOCK = 16
COSINE = np.rint(BLOCK * np.cos(2 * np.pi * np.arange(BLOCK) / BLOCK)).astype(np.int32)
BYTE, WORD, SIGNED_WORD = IntType(8, False), IntType(16, False), IntType(16, True)


@dataclass(frozen=True)
class Term:
    cycles: ClassVar[float]
    """The cycles that one run of the term takes on an ATmega328P."""
    keeps: ClassVar[dict[str, IntType]] = {}
    """The variables that the term keeps between samples, other than a total's own, by the suffixes of their names."""

    @property
    def sources(self) -> tuple["Term", ...]:
        return tuple(value for name in self.__dataclass_fields__ if isinstance(value := getattr(self, name), Term))

    @property
    def every(self) -> int:
        """Return the number of samples from one run of the term to the next. It runs at the last of them."""
        return self.sources[0].every

    @property
    def high(self) -> int:
        """Return the greatest magnitude that the term can have."""
        return TOP

    @property
    def state(self) -> dict[str, IntType]:
        return self.keeps

    @property
    def state_bytes(self) -> int:
        return sum(kind.size for kind in self.state.values())

    def run(self, *sources: Ints) -> Ints:
        """Return the term's values, given those of its sources."""
        raise NotImplementedError

    def price(self, length: int) -> float:
        """Return the term's mean cycles per sample, in a window of this length."""
        return self.cycles / self.every


@dataclass(frozen=True)
class Level(Term):
    """An input's code, held within low..high and scaled to a byte. Nothing that follows can then overflow."""

    input: str
    low: int
    high_code: int
    stride: int = 1
    cycles = 22

    @property
    def every(self) -> int:
        return self.stride

    @property
    def shift(self) -> int:
        return max((self.high_code - self.low).bit_length() - 16, 0)

    @property
    def factor(self) -> int:
        """Return the multiplier that scales a shifted code to a byte, in 256ths."""
        return min(0xFFFF // (self.high_code - self.low >> self.shift), 256)

    @property
    def gain(self) -> float:
        return self.factor / (256 << self.shift)

    @property
    def top(self) -> int:
        """Return the level that the highest code gives."""
        return int(self.run(np.array([[self.high_code]] * self.stride)).item())

    def run(self, *sources: Ints) -> Ints:
        above = sources[0][self.stride - 1 :: self.stride].clip(self.low, self.high_code) - self.low
        return np.asarray((above >> self.shift) * self.factor >> 8, np.int32)

    def price(self, length: int) -> float:
        multiply = 11  # cycles, which a factor of 256 saves
        return (self.cycles - multiply if self.factor == 256 else self.cycles) / self.every


@dataclass(frozen=True)
class Pending(Term):
    """The sum that an Average is still gathering."""

    source: Term
    cycles = 11
    keeps: ClassVar = {"": WORD}

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(_in_blocks(sources[0], AVERAGED).sum(axis=1, dtype=np.int32))


@dataclass(frozen=True)
class Average(Term):
    """The mean of each four levels, rounded down."""

    source: Pending
    cycles = 22

    @property
    def every(self) -> int:
        return AVERAGED * self.source.every

    def run(self, *sources: Ints) -> Ints:
        return sources[0] >> 2


@dataclass(frozen=True)
class Step(Term):
    """The difference between a level and the one before. The first is 0."""

    source: Term
    cycles = 11
    keeps: ClassVar = {"": BYTE}

    def run(self, *sources: Ints) -> Ints:
        return np.diff(sources[0], axis=0, prepend=sources[0][:1])


@dataclass(frozen=True)
class Deviation(Term):
    """A level minus its running mean, which starts at the first level and has a time constant of about eight levels."""

    source: Term
    cycles = 22
    keeps: ClassVar = {"": WORD}

    def run(self, *sources: Ints) -> Ints:
        mean, deviations = sources[0][0] << 8, np.empty_like(sources[0])
        for level, out in zip(sources[0], deviations, strict=True):
            mean += FOLLOW * np.subtract(level, mean >> 8, out=out)
        return deviations


@dataclass(frozen=True)
class Magnitude(Term):
    source: Step | Deviation
    cycles = 13

    def run(self, *sources: Ints) -> Ints:
        return np.abs(sources[0])


@dataclass(frozen=True)
class Fourier(Term):
    """One bin of the DFT of each 16 levels. The coefficients sum to 0, so a steady level adds nothing."""

    source: Term
    bin: int
    cycles = 66
    keeps: ClassVar = {"_re": SIGNED_WORD, "_im": SIGNED_WORD}

    @property
    def coefficients(self) -> Ints:
        """Return the DFT's coefficients, with a row for the real part and one for the imaginary."""
        return np.array([COSINE[(self.bin * np.arange(BLOCK) + lead) % BLOCK] for lead in (0, BLOCK // 4)])

    def run(self, *sources: Ints) -> Ints:
        # Floats hold these sums exactly, and their product is far quicker.
        sums = self.coefficients.astype(np.float32) @ _in_blocks(sources[0], BLOCK).astype(np.float32)
        return np.asarray(sums, np.int32)


@dataclass(frozen=True)
class Amplitude(Term):
    """A bin's magnitude, as its larger part plus half its smaller, over 16. A sine of amplitude 1 gives about 8."""

    source: Fourier
    cycles = 45

    @property
    def every(self) -> int:
        return BLOCK * self.source.every

    @property
    def high(self) -> int:
        return int(self.run(TOP * self.source.coefficients.clip(min=0).sum(axis=1)[None, :, None]).item())

    def run(self, *sources: Ints) -> Ints:
        parts = np.abs(sources[0])
        return np.asarray(parts.max(axis=1) + (parts.min(axis=1) >> 1) >> 4)


@dataclass(frozen=True)
class Total(Term):
    """A term that has one number when its window ends."""

    @property
    def state(self) -> dict[str, IntType]:
        return {"": self.kind, **self.keeps}

    @cached_property
    def kind(self) -> IntType:
        return narrowest(0, self.high)


@dataclass(frozen=True)
class Sum(Total):
    """The sum of the source over the samples start <= count < stop. `stop` is None for the window's end."""

    source: Term
    length: int
    start: int = 0
    stop: int | None = None
    cycles = 8

    @property
    def addends(self) -> int:
        return (self.stop or self.length) // self.every - self.start // self.every

    @property
    def high(self) -> int:
        return self.addends * self.source.high

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0][self.start // self.every :][: self.addends].sum(axis=0))

    def price(self, length: int) -> float:
        part = self.addends * self.every / length
        adding = self.cycles + 16 if self.kind.size > 2 else self.cycles
        testing = 6 if self.start or self.stop else 0
        return (part * adding + testing) / self.every


@dataclass(frozen=True)
class Highest(Total):
    source: Term
    cycles = 5

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0].max(axis=0))


@dataclass(frozen=True)
class Lowest(Total):
    source: Term
    cycles = 5

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0].min(axis=0))


@dataclass(frozen=True)
class When(Total):
    """The last `count` at which a stream is at its highest, or its lowest."""

    source: Term
    peak: Highest | Lowest
    length: int
    cycles = 14

    @property
    def high(self) -> int:
        return self.length - 1

    def run(self, *sources: Ints) -> Ints:
        stream, peak = sources
        return np.asarray((len(stream) - (stream[::-1] == peak).argmax(axis=0)) * self.every - 1)


@dataclass(frozen=True)
class SignChanges(Total):
    """How often a stream changes sign. 0 counts as positive, and so does what came before the window."""

    source: Step | Deviation
    length: int
    cycles = 12
    keeps: ClassVar = {"_sign": BYTE}

    @property
    def high(self) -> int:
        return self.length // self.every

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(np.diff(sources[0] < 0, axis=0, prepend=False).sum(axis=0))


@dataclass(frozen=True)
class Agreement(Total):
    """How often two streams have the same sign."""

    source: Deviation
    other: Deviation | Step
    length: int
    cycles = 31

    @property
    def high(self) -> int:
        return self.length // self.every

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(np.sum((sources[0] < 0) == (sources[1] < 0), axis=0))


def _in_blocks(stream: Ints, size: int) -> Ints:
    """Split a stream into blocks of `size` rows, dropping what is left over at the window's end."""
    return stream[: len(stream) // size * size].reshape(-1, size, stream.shape[1])


def with_sources(terms: Iterable[Term]) -> list[Term]:
    """Return the terms and all that they depend on, once each, with every term after its sources."""
    return list(dict.fromkeys(each for term in terms for each in (*with_sources(term.sources), term)))


class TermCache(dict[Term, Ints]):
    """A cache of each term's values for some windows, computed when first asked for."""

    def __init__(self, codes: Mapping[str, Ints]) -> None:
        """`codes` has each input's codes by name, with a row for each sample and a column for each window."""
        self._codes = codes

    def __missing__(self, term: Term) -> Ints:
        sources = [self._codes[term.input]] if isinstance(term, Level) else [self[each] for each in term.sources]
        self[term] = found = term.run(*sources)
        return found
