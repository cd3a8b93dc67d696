"""A window's terms, as the lines of C that keep them and work them out."""

from collections.abc import Iterator
from itertools import groupby

from phiq.core.model.design import Design
from phiq.core.model.integers import IntType, narrowest
from phiq.core.windows import features, terms
from phiq.core.windows.terms import Term, with_sources
from phiq.templates.ctext import Array, comment
from phiq.templates.library.inputs import named_inputs


class WindowCode:
    def __init__(self, design: Design) -> None:
        assert design.window
        self.window, self.features, self._name = design.window, design.window_features, design.name
        self._terms = with_sources(total for each in self.features for total in each.totals)
        self._names = {term: f"{type(term).__name__.lower()}{k}" for k, term in enumerate(self._terms)}
        self._indices = {each.input.name: each.index for each in named_inputs(design)}
        self.count_type = narrowest(0, self.window.length - 1).c_name
        self.wait_type = narrowest(0, max(self.window.length, self.window.hop)).c_name
        self.step_type = IntType(design.code_type.bits, False).c_name
        self.motions = [(self._indices[each.input.name], each.step) for each in self.window.motions]
        self.has_bands = any(isinstance(term, terms.Fourier) for term in self._terms)
        self.has_ratios = any(isinstance(each, features.Ratio) for each in self.features)
        self.log_steps, self.log_floor = features.LOG_STEPS, features.LOG_FLOOR

    @property
    def arrays(self) -> list[Array]:
        cosines = [*terms.COSINE.tolist(), *terms.COSINE[: terms.BLOCK // 4].tolist()]
        return [Array.of(f"{self._name}_cosine", cosines, "A turn and a quarter of the cosine")] * self.has_bands

    @property
    def fields(self) -> list[str]:
        """The widest come first, so that no chip needs padding between them."""
        own = [(kind, name.format(me=self._names[term])) for term in self._terms for name, kind in term.state.items()]
        return [f"{kind.c_name} {name};" for kind, name in sorted(own, key=lambda each: -each[0].size)]

    @property
    def take_body(self) -> list[str]:
        """Slower terms nest within quicker ones, which are their sources."""
        lines, depth = list[str](), 0
        for every, group in groupby(sorted(self._terms, key=lambda term: term.every), lambda term: term.every):
            if every > 1:
                lines.append("    " * depth + "FREE_REGISTERS;")
                lines.append("    " * depth + f"if ((uint8_t)((uint8_t)count & {every - 1}u) == {every - 1}u) {{")
                depth += 1
            lines += ["    " * depth + line for line in self._at_one_rate(list(group), every)]
        return lines + ["    " * level + "}" for level in reversed(range(depth))]

    def _at_one_rate(self, group: list[Term], every: int) -> Iterator[str]:
        """Each stream is finished with as soon as it can be, which leaves fewer to hold in registers."""
        streams = [term for term in group if isinstance(term, terms.Level | terms.Average)]
        rest = [term for term in group if term not in streams]
        for number, stream in enumerate(streams, 1):
            yield from self._lines(stream, stream.each)
            if firsts := [term for term in rest if term.first and term.sources[0] == stream]:
                yield f"if (count == {every - 1}u) {{"
                yield from (f"    {line}" for term in firsts for line in self._lines(term, term.first))
                yield "}"
            for term in [term for term in rest if set(streams[number:]).isdisjoint(with_sources([term]))]:
                yield from self._lines(term, term.each)
                rest.remove(term)
        yield from (line for term in rest for line in self._lines(term, term.each))

    def _lines(self, term: Term, text: str) -> list[str]:
        sources = [self._names[each] for each in term.sources]
        if isinstance(term, terms.Level):
            sources = [f"codes[{self._indices[term.input]}]"]
        shared = {"cosine": f"{self._name}_cosine", "amplitude": f"{self._name}_amplitude"}
        return text.format(me=self._names[term], **dict(zip("ab", sources, strict=False)), **shared).splitlines()

    @property
    def values(self) -> list[tuple[str, str]]:
        """Each feature's expression, and its name as a comment."""
        totals = {term: f"w->{name}" for term, name in self._names.items()}
        return [(each.c_value(totals, f"{self._name}_log"), comment(each.name)) for each in self.features]
