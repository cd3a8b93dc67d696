"""Puts a window's terms in running order, and writes the C that stores and updates them."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from phiq.core.model.design import Design
from phiq.core.model.windows import features, terms
from phiq.core.model.windows.terms import Term, with_sources
from phiq.templates.ctext import Array, c_type, unsigned_type
from phiq.templates.languages import C, Language
from phiq.templates.library.inputs import named_inputs
from phiq.templates.library.window_terms import code_of


class Spelling(NamedTuple):
    """How a language writes the parts of a feature's value. Each field is a format string for one expression."""

    total: str
    """Reads a total, given its name."""
    log: str
    """Takes the log of a value."""
    wide: str = "{}"
    """Casts a total to a type that holds its sum with any other total."""


class WindowTerms:
    """The structure of a window's code, in any language. A subclass writes each statement."""

    language: Language
    spelling: Spelling

    def __init__(self, design: Design, prefix: str) -> None:
        """`prefix` comes before the name of each input's index."""
        self.features = design.window_features
        self.indices = {each.input.name: f"{prefix}CH_{each.macro}" for each in named_inputs(design)}
        self.motions = [(self.indices[each.input.name], each.step) for each in design.motions]
        self.terms = with_sources(total for each in self.features for total in each.totals)
        self.names = {term: f"{type(term).__name__.lower()}{k}" for k, term in enumerate(self.terms)}
        self.has_bands = any(isinstance(term, terms.Fourier) for term in self.terms)
        self.has_ratios = any(isinstance(each, features.Ratio) for each in self.features)
        self.log_steps, self.log_floor = features.LOG_STEPS, features.LOG_FLOOR
        self.cosines = [*terms.COSINE.tolist(), *terms.COSINE[: terms.BLOCK // 4].tolist()]

    def each(self, term: Term) -> list[str]:
        raise NotImplementedError

    def first(self, term: Term) -> list[str]:
        """Return lines that initialise a term, the first time in a window that it runs."""
        raise NotImplementedError

    def at_last(self, every: int, lines: list[str]) -> list[str]:
        """Wrap `lines` so that they run on the last of every `every` samples."""
        raise NotImplementedError

    @property
    def take_body(self) -> list[str]:
        """The lines that take in one sample. Slower terms nest within quicker ones, which are their sources."""
        rates = groupby(sorted(self.terms, key=lambda term: term.every), lambda term: term.every)
        blocks = [(every, list(self._at_one_rate(list(group), every))) for every, group in rates]
        lines: list[str] = []
        for every, own in reversed(blocks):
            lines = self.at_last(every, own + lines) if every > 1 else own + lines
        return lines

    @property
    def values(self) -> list[tuple[str, str]]:
        """Each feature's expression, and its name."""
        return [(self._expression(each), each.name) for each in self.features]

    def _expression(self, feature: features.WindowFeature) -> str:
        """Return the code that computes a feature's value from the totals, when a window ends."""
        spelling, unsigned = self.spelling, self.language.unsigned.format
        if isinstance(feature, features.Ratio):
            logs = [spelling.log.format(self._expression(each)) for each in feature.statistics]
            return f"{unsigned(features.LOG_ZERO)} + {' - '.join(logs)}"
        lift, shift, _ = feature.layout(feature.totals)
        first, *subtracted = (spelling.total.format(self.names[each]) for each in feature.totals)
        if lift and shift:
            first = spelling.wide.format(first)
        if lift:
            first += f" + {unsigned(lift)}"
        value = " - ".join([first, *subtracted])
        return f"({value}) >> {shift}" if shift else value

    def _at_one_rate(self, group: list[Term], every: int) -> Iterator[str]:
        """Yield the lines for terms of one rate, finishing with each stream early to hold fewer values in registers."""
        streams = [term for term in group if isinstance(term, terms.Level | terms.Average)]
        rest = [term for term in group if term not in streams]
        for number, stream in enumerate(streams, 1):
            yield from self.each(stream)
            if starting := [term for term in rest if code_of(term).first_c and term.sources[0] == stream]:
                test = f"count == {self.language.unsigned.format(every - 1)}"
                yield from self.language.when(test, [line for term in starting for line in self.first(term)])
            for term in [term for term in rest if set(streams[number:]).isdisjoint(with_sources([term]))]:
                yield from self.each(term)
                rest.remove(term)
        yield from (line for term in rest for line in self.each(term))


class WindowCode(WindowTerms):
    language = C

    def __init__(self, design: Design) -> None:
        super().__init__(design, f"{design.name.upper()}_")
        self._name = name = design.name
        self.spelling = Spelling("w->{}", f"{name}_log((uint16_t)({{}}))", "(uint32_t){}")
        self.count_type = unsigned_type((design.span - 1).bit_length())
        self.wait_type = unsigned_type(max(design.span, design.hop).bit_length())
        self.step_type = unsigned_type(design.code_type.bits)
        cosine = Array.of(f"{name}_cosine", self.cosines, "A turn and a quarter of the cosine")
        self.arrays = [cosine] if self.has_bands else []

    @property
    def fields(self) -> list[str]:
        """The C fields of the terms' state, widest first, so that no chip needs padding between them."""
        own = [(kind, self.names[term] + suffix) for term in self.terms for suffix, kind in term.state.items()]
        return [f"{c_type(kind)} {name};" for kind, name in sorted(own, key=lambda each: -each[0].size)]

    def each(self, term: Term) -> list[str]:
        return self._lines(term, code_of(term).c)

    def first(self, term: Term) -> list[str]:
        return self._lines(term, code_of(term).first_c)

    def at_last(self, every: int, lines: list[str]) -> list[str]:
        return ["FREE_REGISTERS;", *C.when(f"(uint8_t)((uint8_t)count & {every - 1}u) == {every - 1}u", lines)]

    def _lines(self, term: Term, text: str) -> list[str]:
        sources = [self.names[each] for each in term.sources]
        if isinstance(term, terms.Level):
            sources = [f"codes[{self.indices[term.input]}]"]
        shared = {"cosine": f"{self._name}_cosine", "amplitude": f"{self._name}_amplitude"}
        return text.format(me=self.names[term], **dict(zip("ab", sources, strict=False)), **shared).splitlines()
