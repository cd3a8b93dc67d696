"""The C and the MicroPython of each window term, side by side. core/model/windows/terms.py defines the arithmetic.

In C, `{me}` is the term's name, `{a}` and `{b}` are its sources', `w` is the window's state, which starts as zeros, and
`count` is the sample's place in the window. MicroPython has the same names in the list `w`. There `{now}` is a stream's
newest value, and `{x}` and `{y}` are its sources'. No MicroPython statement may need a stack of over four words, as
`w[a] += w[b]` does, or each call would allocate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from phiq.core.model.windows import terms
from phiq.core.model.windows.terms import BLOCK, FOLLOW, Term
from phiq.templates.ctext import c_type, literal


class TermCode(NamedTuple):
    """The statements for one run of a term, and any that come before its first run in a window."""

    c: str
    python: str
    first_c: str = ""
    first_python: str = ""


def _level_in_c(term: terms.Level) -> str:
    low, high = literal(term.low), literal(term.high_code)
    wide = "uint32_t" if term.shift else "uint16_t"
    above = f"({wide})(({wide}){{a}} - {term.low % (1 << 32 if term.shift else 1 << 16)}u)"
    above = f"(uint16_t)({above} >> {term.shift})" if term.shift else above
    scaled = above if term.factor == 256 else f"((uint16_t)({above} * {term.factor}u) >> 8)"
    return f"const uint8_t {{me}} = (uint8_t)({{a}} <= {low} ? 0 : {{a}} >= {high} ? {term.top} : (uint8_t){scaled});"


def _level_in_python(term: terms.Level) -> str:
    above = f"code - {term.low}" if term.low >= 0 else f"code + {-term.low}"
    above = f"({above}) >> {term.shift}" if term.shift else above
    scaled = above if term.factor == 256 else f"({above}) * {term.factor} >> 8"
    return f"code = {{x}}\n{{now}} = 0 if code <= {term.low} else {term.top} if code >= {term.high_code} else {scaled}"


def _fourier(term: terms.Fourier) -> TermCode:
    in_c, in_python = (f"count / {term.every}u", f"count // {term.every}") if term.every > 1 else ("count", "count")
    return TermCode(
        f"const int8_t *const {{me}} = &{{cosine}}[(uint8_t)({in_c} * {term.bin}u) % {BLOCK}u];\n"
        "w->{me}_re = (int16_t)(w->{me}_re + {a} * (int8_t)READ8({me}));\n"
        f"w->{{me}}_im = (int16_t)(w->{{me}}_im + {{a}} * (int8_t)READ8({{me}} + {BLOCK // 4}));",
        f"{{now}} = {in_python} * {term.bin} & {BLOCK - 1}\n"
        "w[{me}_re] = {cosine}[{now}] * {x} + w[{me}_re]\n"
        f"w[{{me}}_im] = {{cosine}}[{{now}} + {BLOCK // 4}] * {{x}} + w[{{me}}_im]",
    )


def _sum(term: terms.Sum) -> TermCode:
    add = TermCode(f"w->{{me}} = ({c_type(term.kind)})(w->{{me}} + {{a}});", "w[{me}] = w[{me}] + {x}")
    if not (limits := [f"count {sign} {end}" for sign, end in ((">=", term.start), ("<", term.stop)) if end]):
        return add
    return TermCode(
        f"if ({' && '.join(f'{limit}u' for limit in limits)}) {{{{\n    {add.c}\n}}}}",
        f"if {' and '.join(limits)}:\n    {add.python}",
    )


_CODE: dict[type[Term], TermCode | Callable[[Any], TermCode]] = {
    terms.Level: lambda term: TermCode(_level_in_c(term), _level_in_python(term)),
    terms.Pending: TermCode("w->{me} = (uint16_t)(w->{me} + {a});", "w[{me}] = w[{me}] + {x}"),
    terms.Average: TermCode(
        "const uint8_t {me} = (uint8_t)(w->{a} >> 2);\nw->{a} = 0;",
        "{now} = w[{a}] >> 2\nw[{a}] = 0",
    ),
    terms.Step: TermCode(
        "const int16_t {me} = (int16_t)({a} - w->{me});\nw->{me} = {a};",
        "{now} = {x} - w[{me}]\nw[{me}] = {x}",
        first_c="w->{me} = {a};",
        first_python="w[{me}] = {x}",
    ),
    terms.Deviation: TermCode(
        "const int16_t {me} = (int16_t)({a} - (uint8_t)(w->{me} >> 8));\n"
        f"w->{{me}} = (uint16_t)(w->{{me}} + (uint16_t)({{me}} * {FOLLOW}));",
        f"{{now}} = {{x}} - (w[{{me}}] >> 8)\nw[{{me}}] = w[{{me}}] + {{now}} * {FOLLOW}",
        first_c="w->{me} = (uint16_t)((uint16_t){a} << 8);",
        first_python="w[{me}] = {x} << 8",
    ),
    terms.Magnitude: TermCode("const uint8_t {me} = (uint8_t)({a} < 0 ? -{a} : {a});", "{now} = abs({x})"),
    terms.Fourier: _fourier,
    terms.Amplitude: TermCode(
        "const uint16_t {me} = {amplitude}(w->{a}_re, w->{a}_im);\nw->{a}_re = 0;\nw->{a}_im = 0;",
        "{now} = {amplitude}(w[{a}_re], w[{a}_im])\nw[{a}_re] = w[{a}_im] = 0",
    ),
    terms.Sum: _sum,
    terms.Highest: TermCode("if ({a} > w->{me}) {{\n    w->{me} = {a};\n}}", "if {x} > w[{me}]:\n    w[{me}] = {x}"),
    terms.Lowest: TermCode(
        "if ({a} < w->{me}) {{\n    w->{me} = {a};\n}}",
        "if {x} < w[{me}]:\n    w[{me}] = {x}",
        first_c="w->{me} = {a};",
        first_python="w[{me}] = {x}",
    ),
    terms.When: TermCode("if ({a} == w->{b}) {{\n    w->{me} = count;\n}}", "if {x} == w[{b}]:\n    w[{me}] = count"),
    terms.SignChanges: TermCode(
        "if ((uint8_t)(SIGN({a}) ^ w->{me}_sign)) {{\n    w->{me}_sign = SIGN({a});\n    w->{me}++;\n}}",
        "if ({x} ^ w[{me}_sign]) < 0:\n    w[{me}_sign] = {x}\n    w[{me}] += 1",
    ),
    terms.Agreement: TermCode("if (({a} ^ {b}) >= 0) {{\n    w->{me}++;\n}}", "if ({x} ^ {y}) >= 0:\n    w[{me}] += 1"),
}


def code_of(term: Term) -> TermCode:
    code = _CODE[type(term)]
    return code if isinstance(code, TermCode) else code(term)
