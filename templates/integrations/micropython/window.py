"""A window's terms as lines of MicroPython."""

from phiq.core.model.design import Design
from phiq.core.model.windows.terms import Level, Term
from phiq.templates.languages import PYTHON
from phiq.templates.library.window import Spelling, WindowTerms
from phiq.templates.library.window_terms import code_of

# A frame stays off the heap with 11 words: _take's two arguments, `count`, `code`, these and a stack of four.
LOCALS = ("r", "q", "p")


class PythonWindow(WindowTerms):
    """A stream's newest value is in a local variable while one is free, and otherwise in the window's list."""

    language = PYTHON
    spelling = Spelling("w[_{}]", "_log({})")

    def __init__(self, design: Design) -> None:
        super().__init__(design, "")
        self.slots = [f"_{self.names[term]}{suffix}" for term in self.terms for suffix in term.state]
        """The name of each place in a window's list, after its count."""
        self._free, self._newest = list(LOCALS), dict[Term, str]()
        self._unwritten = set(self.terms)
        self.body = self.take_body

    def each(self, term: Term) -> list[str]:
        if "{now}" in code_of(term).python:
            self._newest[term] = self._place(term)
        lines = self._lines(term, code_of(term).python)
        self._unwritten.remove(term)
        needed = {source for later in self._unwritten for source in later.sources}
        for done in [each for each in self._newest if each not in needed]:
            if (place := self._newest.pop(done)) in LOCALS:
                self._free.append(place)
        return lines

    def _place(self, term: Term) -> str:
        if self._free:
            return self._free.pop()
        self.slots.append(f"_{self.names[term]}_now")
        return f"w[{self.slots[-1]}]"

    def first(self, term: Term) -> list[str]:
        return self._lines(term, code_of(term).first_python)

    def at_last(self, every: int, lines: list[str]) -> list[str]:
        return PYTHON.when(f"count & {every - 1} == {every - 1}", lines)

    def _lines(self, term: Term, text: str) -> list[str]:
        names = {"me": f"_{self.names[term]}", "cosine": "_COSINE", "amplitude": "_amplitude"}
        names |= {key: f"_{self.names[each]}" for key, each in zip("ab", term.sources, strict=False)}
        streams = zip(("now", "x", "y"), (term, *term.sources), strict=False)
        names |= {key: self._newest[each] for key, each in streams if each in self._newest}
        if isinstance(term, Level):
            names["x"] = f"codes[{self.indices[term.input]}]"
        return text.format_map(names).splitlines()
