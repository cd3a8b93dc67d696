"""The fixed-width integer types that Python, the generated C and the wire share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IntType:
    bits: int
    signed: bool

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def dtype(self) -> str:
        """Return numpy's name for this type, in the wire's byte order."""
        return f"<{'i' if self.signed else 'u'}{self.size}"


def narrowest(low: int, high: int, *, signed: bool = False) -> IntType:
    """Return the smallest type that holds low..high. It is unsigned where it can be, unless `signed`."""
    for bits in (8, 16, 32):
        kind = IntType(bits, signed or low < 0)
        if kind.low <= low and high <= kind.high:
            return kind
    raise ValueError(f"no 32-bit integer holds both {low} and {high}")
