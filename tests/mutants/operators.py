"""The generic changes to a C file: constants, operators, conditions and statements."""

import re
import subprocess
from dataclasses import dataclass

SWAPS = {"<": ["<=", ">="], "<=": ["<", ">"], ">": [">=", "<="], ">=": [">", "<"], "==": ["!="], "!=": ["=="]}
for one, other in map(str.split, ("+ -", "* /", "<< >>", "& |", "&& ||", "+= -=", "<<= >>=", "&= |=")):
    SWAPS |= {one: [other], other: [one]}
SWAPS |= {"%": ["/"], "^": ["|"], "^=": ["|="]}
WORDS = {"true": "false", "false": "true", "++": "--", "--": "++", "!": "", "~": ""}
NOT_CODE = r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^#(?!define)[^\n]*"""
STATEMENT = r"^ +(?!(?:static|const|bool|int|unsigned|FILE|case|default|\w+_t)\b)([\w*(][^\n{}]*;) *$"


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    function: str
    """Empty outside any."""
    start: int
    end: int
    new: str
    shown: str
    """The line, with the change as [old -> new]."""

    def __str__(self):
        return f"{self.file}:{self.line} {self.function}: {self.shown}"


def _compiled_lines(folder, file, flags, compiler):
    """The numbers of those that no #ifdef leaves out."""
    lines, own, number = set(), False, 0
    for line in subprocess.check_output([compiler, "-E", "-dD", *flags, file], cwd=folder, text=True).splitlines():
        if marker := re.match(r'# (\d+) "(.*)"', line):
            own, number = marker[2] == file, int(marker[1])
            continue
        lines |= {number} if own and line.strip() else set()
        number += 1
    return lines


def _closing(code, opening):
    depth = 0
    for at in range(opening, len(code)):
        if not (depth := depth + (code[at] == "(") - (code[at] == ")")):
            return at
    raise ValueError(code[opening:])


def _changes(code):
    for found in re.finditer(r"(?<![\w.])(?:0x[\dA-F]+|\d+)(?=[uL]?\b)|'\\?.'", code):
        for step in (-1, 1):
            if found[0][0] == "'":
                yield *found.span(), f"({found[0]} + {step})"
            elif (value := int(found[0], 0) + step) >= 0:
                yield *found.span(), hex(value) if "x" in found[0] else str(value)
    for found in re.finditer(r"(?<= )[-+*/%<>=!&|^]+(?=\s)", code):
        yield from ((*found.span(), new) for new in SWAPS.get(found[0], ()))
    for found in re.finditer(r"\btrue\b|\bfalse\b|\+\+|--|!(?!=)|~", code):
        yield *found.span(), WORDS[found[0]]
    for found in re.finditer(r"\b(?:if|while) \((?!!\w+\))", code):
        end = _closing(code, found.end() - 1)
        yield found.end(), end, f"!({code[found.end() : end]})"
    for found in re.finditer(STATEMENT, code, re.MULTILINE):
        if not re.match(r"return [^0]|\(void\)\w+;", found[1]):
            yield *found.span(1), ";"


def mutants_of(folder, file, flags, compiler="cc"):
    text, compiled = (folder / file).read_text(), _compiled_lines(folder, file, flags, compiler)
    code = re.sub(NOT_CODE, lambda found: re.sub(r"[^\n]", " ", found[0]), text, flags=re.DOTALL | re.MULTILINE)
    functions = list(re.finditer(r"^\w[^\n(]*?(\w+)\([^\n]*\)\n{\n.*?^}", code, re.DOTALL | re.MULTILINE))
    for start, end, new in sorted(_changes(code)):
        if (line := code.count("\n", 0, start) + 1) in compiled:
            before, after = code[code.rfind("\n", 0, start) + 1 : start], code[end : code.find("\n", end)]
            function = next((each[1] for each in functions if each.start() <= start < each.end()), "")
            shown = " ".join(f"{before}[{code[start:end]} -> {new}]{after}".split())
            yield Mutant(file, line, function, start, end, new, shown)
