"""Terms: the steps of a feature's arithmetic. Each has its numpy, its range, its code and its cost side by side.

A term is a stream or a total. In numpy a stream has a row for each time that it runs and a column for each window, and
a total has one number for each window. In C, `{me}` is the term's name, `{a}` and `{b}` are its sources', `w` is the
window's state, which starts as zeros, and `count` is the sample's place in the window. Equal terms are worked out once.
MicroPython has the same names in the list `w`. There `{now}` is a stream's newest value, and `{x}` and `{y}` are its
sources'. No statement may need a stack of over four words, as `w[a] += w[b]` does, or each call would allocate.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.model.integers import IntType, literal, narrowest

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
    first: ClassVar[str] = ""
    """C that comes before `each`, the first time in a window."""
    python_first: ClassVar[str] = ""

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
        return {}

    @property
    def each(self) -> str:
        """Return the C for one run of the term."""
        raise NotImplementedError

    @property
    def python(self) -> str:
        """Return the MicroPython for one run of the term."""
        raise NotImplementedError

    def run(self, *sources: Ints) -> Ints:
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
        """The level of the highest code."""
        return int(self.run(np.array([[self.high_code]] * self.stride)).item())

    @property
    def each(self) -> str:
        low, high, top = literal(self.low), literal(self.high_code), self.top
        wide = "uint32_t" if self.shift else "uint16_t"
        above = f"({wide})(({wide}){{a}} - {self.low % (1 << 32 if self.shift else 1 << 16)}u)"
        above = f"(uint16_t)({above} >> {self.shift})" if self.shift else above
        scaled = above if self.factor == 256 else f"((uint16_t)({above} * {self.factor}u) >> 8)"
        return f"const uint8_t {{me}} = (uint8_t)({{a}} <= {low} ? 0 : {{a}} >= {high} ? {top} : (uint8_t){scaled});"

    @property
    def python(self) -> str:
        above = f"code - {self.low}" if self.low >= 0 else f"code + {-self.low}"
        above = f"({above}) >> {self.shift}" if self.shift else above
        scaled = above if self.factor == 256 else f"({above}) * {self.factor} >> 8"
        level = f"0 if code <= {self.low} else {self.top} if code >= {self.high_code} else {scaled}"
        return f"code = {{x}}\n{{now}} = {level}"

    def run(self, *sources: Ints) -> Ints:
        above = sources[0][self.stride - 1 :: self.stride].clip(self.low, self.high_code) - self.low
        return np.asarray((above >> self.shift) * self.factor >> 8, np.int32)

    def price(self, length: int) -> float:
        return (self.cycles - 11 * (self.factor == 256)) / self.every


@dataclass(frozen=True)
class Pending(Term):
    """The sum that an Average is still gathering."""

    source: Term
    cycles = 11
    each = "w->{me} = (uint16_t)(w->{me} + {a});"
    python = "w[{me}] = w[{me}] + {x}"

    @property
    def state(self) -> dict[str, IntType]:
        return {"{me}": WORD}

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(_in_blocks(sources[0], AVERAGED).sum(axis=1, dtype=np.int32))


@dataclass(frozen=True)
class Average(Term):
    """The mean of each four levels, rounded down."""

    source: Pending
    cycles = 22
    each = "const uint8_t {me} = (uint8_t)(w->{a} >> 2);\nw->{a} = 0;"
    python = "{now} = w[{a}] >> 2\nw[{a}] = 0"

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
    first = "w->{me} = {a};"
    each = "const int16_t {me} = (int16_t)({a} - w->{me});\nw->{me} = {a};"
    python_first = "w[{me}] = {x}"
    python = "{now} = {x} - w[{me}]\nw[{me}] = {x}"

    @property
    def state(self) -> dict[str, IntType]:
        return {"{me}": BYTE}

    def run(self, *sources: Ints) -> Ints:
        return np.diff(sources[0], axis=0, prepend=sources[0][:1])


@dataclass(frozen=True)
class Deviation(Term):
    """A level minus its running mean, which starts at the first level and has a time constant of about eight levels."""

    source: Term
    cycles = 22
    first = "w->{me} = (uint16_t)((uint16_t){a} << 8);"
    each = (
        "const int16_t {me} = (int16_t)({a} - (uint8_t)(w->{me} >> 8));\n"
        f"w->{{me}} = (uint16_t)(w->{{me}} + (uint16_t)({{me}} * {FOLLOW}));"
    )
    python_first = "w[{me}] = {x} << 8"
    python = f"{{now}} = {{x}} - (w[{{me}}] >> 8)\nw[{{me}}] = w[{{me}}] + {{now}} * {FOLLOW}"

    @property
    def state(self) -> dict[str, IntType]:
        return {"{me}": WORD}

    def run(self, *sources: Ints) -> Ints:
        mean, deviations = sources[0][0] << 8, np.empty_like(sources[0])
        for level, out in zip(sources[0], deviations, strict=True):
            mean += FOLLOW * np.subtract(level, mean >> 8, out=out)
        return deviations


@dataclass(frozen=True)
class Magnitude(Term):
    source: Step | Deviation
    cycles = 13
    each = "const uint8_t {me} = (uint8_t)({a} < 0 ? -{a} : {a});"
    python = "{now} = abs({x})"

    def run(self, *sources: Ints) -> Ints:
        return np.abs(sources[0])


@dataclass(frozen=True)
class Fourier(Term):
    """One bin of the DFT of each 16 levels. The coefficients sum to 0, so a steady level adds nothing."""

    source: Term
    bin: int
    cycles = 66

    @property
    def coefficients(self) -> Ints:
        """A row for the real part, and one for the imaginary."""
        return np.array([COSINE[(self.bin * np.arange(BLOCK) + lead) % BLOCK] for lead in (0, BLOCK // 4)])

    @property
    def state(self) -> dict[str, IntType]:
        return {"{me}_re": SIGNED_WORD, "{me}_im": SIGNED_WORD}

    @property
    def each(self) -> str:
        place = f"count / {self.every}u" if self.every > 1 else "count"
        return (
            f"const int8_t *const {{me}} = &{{cosine}}[(uint8_t)({place} * {self.bin}u) % {BLOCK}u];\n"
            "w->{me}_re = (int16_t)(w->{me}_re + {a} * (int8_t)READ8({me}));\n"
            f"w->{{me}}_im = (int16_t)(w->{{me}}_im + {{a}} * (int8_t)READ8({{me}} + {BLOCK // 4}));"
        )

    @property
    def python(self) -> str:
        place = f"count // {self.every}" if self.every > 1 else "count"
        return (
            f"{{now}} = {place} * {self.bin} & {BLOCK - 1}\n"
            "w[{me}_re] = {cosine}[{now}] * {x} + w[{me}_re]\n"
            f"w[{{me}}_im] = {{cosine}}[{{now}} + {BLOCK // 4}] * {{x}} + w[{{me}}_im]"
        )

    def run(self, *sources: Ints) -> Ints:
        # Floats hold these sums exactly, and their product is far quicker.
        sums = self.coefficients.astype(np.float32) @ _in_blocks(sources[0], BLOCK).astype(np.float32)
        return np.asarray(sums, np.int32)


@dataclass(frozen=True)
class Amplitude(Term):
    """A bin's magnitude, as its larger part plus half its smaller, over 16. A sine of amplitude 1 gives about 8."""

    source: Fourier
    cycles = 45
    each = "const uint16_t {me} = {amplitude}(w->{a}_re, w->{a}_im);\nw->{a}_re = 0;\nw->{a}_im = 0;"
    python = "{now} = {amplitude}(w[{a}_re], w[{a}_im])\nw[{a}_re] = w[{a}_im] = 0"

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
        return {"{me}": self.kind}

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

    @property
    def _limits(self) -> list[str]:
        return [f"count {sign} {end}" for sign, end in ((">=", self.start), ("<", self.stop)) if end]

    @property
    def each(self) -> str:
        add = f"w->{{me}} = ({self.kind.c_name})(w->{{me}} + {{a}});"
        limits = [f"{limit}u" for limit in self._limits]
        return f"if ({' && '.join(limits)}) {{{{\n    {add}\n}}}}" if limits else add

    @property
    def python(self) -> str:
        add = "w[{me}] = w[{me}] + {x}"
        return f"if {' and '.join(self._limits)}:\n    {add}" if self._limits else add

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0][self.start // self.every :][: self.addends].sum(axis=0))

    def price(self, length: int) -> float:
        part = self.addends * self.every / length
        return (part * (self.cycles + 16 * (self.kind.size > 2)) + 6 * bool(self.start or self.stop)) / self.every


@dataclass(frozen=True)
class Highest(Total):
    source: Term
    cycles = 5
    each = "if ({a} > w->{me}) {{\n    w->{me} = {a};\n}}"
    python = "if {x} > w[{me}]:\n    w[{me}] = {x}"

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0].max(axis=0))


@dataclass(frozen=True)
class Lowest(Total):
    source: Term
    cycles = 5
    first = "w->{me} = {a};"
    each = "if ({a} < w->{me}) {{\n    w->{me} = {a};\n}}"
    python_first = "w[{me}] = {x}"
    python = "if {x} < w[{me}]:\n    w[{me}] = {x}"

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(sources[0].min(axis=0))


@dataclass(frozen=True)
class When(Total):
    """The last `count` at which a stream is at its highest, or its lowest."""

    source: Term
    peak: Highest | Lowest
    length: int
    cycles = 14
    each = "if ({a} == w->{b}) {{\n    w->{me} = count;\n}}"
    python = "if {x} == w[{b}]:\n    w[{me}] = count"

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
    each = "if ((uint8_t)(SIGN({a}) ^ w->{me}_sign)) {{\n    w->{me}_sign = SIGN({a});\n    w->{me}++;\n}}"
    python = "if ({x} ^ w[{me}_sign]) < 0:\n    w[{me}_sign] = {x}\n    w[{me}] += 1"

    @property
    def high(self) -> int:
        return self.length // self.every

    @property
    def state(self) -> dict[str, IntType]:
        return {"{me}": self.kind, "{me}_sign": BYTE}

    def run(self, *sources: Ints) -> Ints:
        return np.asarray(np.diff(sources[0] < 0, axis=0, prepend=False).sum(axis=0))


@dataclass(frozen=True)
class Agreement(Total):
    """How often two streams have the same sign."""

    source: Deviation
    other: Deviation | Step
    length: int
    cycles = 31
    each = "if (({a} ^ {b}) >= 0) {{\n    w->{me}++;\n}}"
    python = "if ({x} ^ {y}) >= 0:\n    w[{me}] += 1"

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
