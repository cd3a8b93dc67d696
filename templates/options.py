"""How a design is to be written in C."""

from dataclasses import dataclass
from typing import Literal

from phiq.core.errors import InputError

Optimize = Literal["speed", "size"]


@dataclass(frozen=True)
class CodeOptions:
    optimize: Optimize = "speed"
    calibration: bool = False
    unit: str = ""
    """The name of the one unit that the build is for."""

    def __post_init__(self) -> None:
        if self.optimize not in ("speed", "size"):
            raise InputError(f"cannot optimize for {self.optimize!r}; choose speed or size")
