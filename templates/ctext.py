"""Writes numbers, arrays and users' words as C."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from phiq.core.model.integers import IntType, narrowest


def literal(value: int) -> str:
    """Format an integer as a C literal that is right where int has 16 bits, and converts without a warning."""
    if value == -(1 << 31):
        return "INT32_MIN"
    return f"{value}u" if value >= 1 << 31 else str(value)


def comment(text: object) -> str:
    """Make text safe in a C comment: it cannot end the comment, open another, form a trigraph or reverse the line."""
    visible = "".join(char if char.isprintable() else " " for char in str(text))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible.replace("\\", "/"))


def c_comment(text: str) -> str:
    """Return lines that are already safe as one comment."""
    return "/* " + "\n * ".join(text.splitlines()) + " */"


def string(text: str) -> str:
    """Return a C string literal of the text's UTF-8 bytes."""
    plain = {"\r": "\\r", "\n": "\\n", '"': '\\"'} | {chr(k): chr(k) for k in range(32, 127) if chr(k) not in '"\\?'}
    return '"' + "".join(plain.get(chr(byte), f"\\{byte:03o}") for byte in text.encode(errors="replace")) + '"'


def factor(value: float) -> str:
    text = str(int(value)) if value.is_integer() and abs(value) < 1 << 31 else repr(value)
    return f"({text})" if value < 0 else text


def c_type(kind: IntType) -> str:
    return f"{'' if kind.signed else 'u'}int{kind.bits}_t"


def unsigned_type(bits: int) -> str:
    return c_type(narrowest(0, (1 << bits) - 1))


@dataclass(frozen=True)
class Array:
    """A constant table, which stays in flash."""

    name: str
    values: Sequence[int]
    kind: IntType
    purpose: str

    @classmethod
    def of(cls, name: str, values: Sequence[int], purpose: str, kind: IntType | None = None) -> "Array":
        values = values or [0]  # C has no empty arrays
        signed = max(values) > 255  # unsigned entries would make a sum unsigned where int has 16 bits
        return cls(name, values, kind or narrowest(min(values), max(values), signed=signed), purpose)

    @property
    def lines(self) -> list[str]:
        return textwrap.wrap(", ".join(map(literal, self.values)), 100, break_on_hyphens=False)

    def read(self, address: str) -> str:
        return f"({c_type(self.kind)})READ{self.kind.bits}({address})"

    def at(self, index: str) -> str:
        return self.read(f"&{self.name}[{index}]")
