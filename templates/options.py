"""How a design is to be written in C."""

from dataclasses import dataclass
from typing import Literal

from phiq.core.errors import InputError
from phiq.core.formats.loadable import Image
from phiq.core.model.rules import Rule
from phiq.core.model.shape import widest_rule

Optimize = Literal["speed", "size"]


@dataclass(frozen=True)
class CodeOptions:
    optimize: Optimize = "speed"
    calibration: bool = False
    unit: str = ""
    """The name of the one unit that the build is for."""
    image: Image | None = None
    """If it is loadable. It then has calibration too."""
    drift: bool = False
    log_setup: str = ""
    """If it is a logger: how its sensors are set up, as one line of JSON, which it prints before its header."""

    def __post_init__(self) -> None:
        if self.optimize not in ("speed", "size"):
            raise InputError(f"cannot optimize for {self.optimize!r}; choose speed or size")

    def widest(self, rule: Rule) -> Rule:
        """The rule that the code must have room for."""
        return widest_rule(rule) if self.image else rule
