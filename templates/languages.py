"""How C and MicroPython spell the statements that phiq writes in both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from phiq.templates.ctext import literal


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


@dataclass(frozen=True)
class Language:
    """Each text is a format string."""

    statement: str
    opening: str
    """The first line of an `if`, given its test."""
    chained: str
    """The line that puts another `if` after an `else`, given that one's first line."""
    otherwise: str
    closing: tuple[str, ...]
    choice: str
    """The expression that is a value if a test holds, and otherwise 0."""
    unsigned: str
    literal: Callable[[int], str]

    def when(self, test: str, lines: Sequence[str]) -> list[str]:
        return [self.opening.format(test), *indented(lines), *self.closing]

    def tree(self, thresholds: Sequence[int], leaves: Sequence[list[str]]) -> list[str]:
        """Return the comparisons that run leaves[k] when `code` lies in interval k."""
        changes = [k for k in range(len(thresholds)) if leaves[k] != leaves[k + 1]]
        if not changes:
            return leaves[0]
        middle = changes[len(changes) // 2]
        cut = self.literal(thresholds[middle])
        below = self.tree(thresholds[:middle], leaves[: middle + 1])
        above = self.tree(thresholds[middle + 1 :], leaves[middle + 1 :])
        if not (below and above):
            return self.when(f"code {'<' if below else '>='} {cut}", below or above)
        head = [self.opening.format(f"code < {cut}"), *indented(below)]
        if above[0].startswith("if "):
            return [*head, self.chained.format(above[0]), *above[1:]]
        return [*head, self.otherwise, *indented(above), *self.closing]


C = Language("{};", "if ({}) {{", "}} else {}", "} else {", ("}",), "({test} ? {value}u : 0u)", "{}u", literal)
PYTHON = Language("{}", "if {}:", "el{}", "else:", (), "({value} if {test} else 0)", "{}", str)
