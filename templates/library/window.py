"""Puts a window's terms in running order, and writes the C that stores and updates them."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from phiq.core.model.design import Design
from phiq.core.model.integers import IntType, narrowest
from phiq.core.model.windows import features, terms
from phiq.core.model.windows.terms import Term, with_sources
from phiq.templates.ctext import Array, c_type, comment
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
    unsigned: str = "{}"
    """Writes an unsigned constant."""


class WindowTerms:
    """The structure of a window's code, in any language. A subclass writes each statement."""

    def __init__(self, design: Design) -> None:
        assert design.window
        self.window, self.features = design.window, design.window_features
        self.terms = with_sources(total for each in self.features for total in each.totals)
        self.names = {term: f"{type(term).__name__.lower()}{k}" for k, term in enumerate(self.terms)}
        self.has_bands = any(isinstance(term, terms.Fourier) for term in self.terms)
        self.has_ratios = any(isinstance(each, features.Ratio) for each in self.features)
        self.log_steps, self.log_floor = features.LOG_STEPS, features.LOG_FLOOR
        self.cosines = [*terms.COSINE.tolist(), *terms.COSINE[: terms.BLOCK // 4].tolist()]

    def each(self, term: Term) -> list[str]:
        raise NotImplementedError

    def at_first(self, every: int, starting: list[Term]) -> list[str]:
        """Return lines that initialise the `starting` terms, the first time in a window that they run."""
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

    def expression(self, feature: features.WindowFeature, spelling: Spelling) -> str:
        """Return the code that computes a feature's value from the totals, when a window ends."""
        if isinstance(feature, features.Ratio):
            logs = [spelling.log.format(self.expression(each, spelling)) for each in feature.statistics]
            return f"{spelling.unsigned.format(features.LOG_ZERO)} + {' - '.join(logs)}"
        lift, shift, _ = feature.layout(feature.totals)
        first, *subtracted = (spelling.total.format(self.names[each]) for each in feature.totals)
        if lift and shift:
            first = spelling.wide.format(first)
        if lift:
            first += f" + {spelling.unsigned.format(lift)}"
        value = " - ".join([first, *subtracted])
        return f"({value}) >> {shift}" if shift else value

    def _at_one_rate(self, group: list[Term], every: int) -> Iterator[str]:
        """Yield the lines for terms of one rate, finishing with each stream early to hold fewer values in registers."""
        streams = [term for term in group if isinstance(term, terms.Level | terms.Average)]
        rest = [term for term in group if term not in streams]
        for number, stream in enumerate(streams, 1):
            yield from self.each(stream)
            if starting := [term for term in rest if code_of(term).first_c and term.sources[0] == stream]:
                yield from self.at_first(every, starting)
            for term in [term for term in rest if set(streams[number:]).isdisjoint(with_sources([term]))]:
                yield from self.each(term)
                rest.remove(term)
        yield from (line for term in rest for line in self.each(term))


class WindowCode(WindowTerms):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._name = design.name
        self._indices = {each.input.name: each.index for each in named_inputs(design)}
        self.count_type = c_type(narrowest(0, self.window.length - 1))
        self.wait_type = c_type(narrowest(0, max(self.window.length, self.window.hop)))
        self.step_type = c_type(IntType(design.code_type.bits, False))
        self.motions = [(self._indices[each.input.name], each.step) for each in self.window.motions]

    @property
    def arrays(self) -> list[Array]:
        if not self.has_bands:
            return []
        return [Array.of(f"{self._name}_cosine", self.cosines, "A turn and a quarter of the cosine")]

    @property
    def fields(self) -> list[str]:
        """The C fields of the terms' state, widest first, so that no chip needs padding between them."""
        own = [(kind, self.names[term] + suffix) for term in self.terms for suffix, kind in term.state.items()]
        return [f"{c_type(kind)} {name};" for kind, name in sorted(own, key=lambda each: -each[0].size)]

    def each(self, term: Term) -> list[str]:
        return self._lines(term, code_of(term).c)

    def at_first(self, every: int, starting: list[Term]) -> list[str]:
        lines = [f"    {line}" for term in starting for line in self._lines(term, code_of(term).first_c)]
        return [f"if (count == {every - 1}u) {{", *lines, "}"]

    def at_last(self, every: int, lines: list[str]) -> list[str]:
        test = f"if ((uint8_t)((uint8_t)count & {every - 1}u) == {every - 1}u) {{"
        return ["FREE_REGISTERS;", test, *(f"    {line}" for line in lines), "}"]

    def _lines(self, term: Term, text: str) -> list[str]:
        sources = [self.names[each] for each in term.sources]
        if isinstance(term, terms.Level):
            sources = [f"codes[{self._indices[term.input]}]"]
        shared = {"cosine": f"{self._name}_cosine", "amplitude": f"{self._name}_amplitude"}
        return text.format(me=self.names[term], **dict(zip("ab", sources, strict=False)), **shared).splitlines()

    @property
    def values(self) -> list[tuple[str, str]]:
        """Each feature's expression, and its name as a comment."""
        spelling = Spelling("w->{}", f"{self._name}_log((uint16_t)({{}}))", "(uint32_t){}", "{}u")
        return [(self.expression(each, spelling), comment(each.name)) for each in self.features]
