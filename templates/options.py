"""The options for writing a design in C."""

from dataclasses import dataclass
from typing import Literal

from phiq.core.errors import InputError
from phiq.core.formats.loadable import Image

Optimize = Literal["speed", "size"]


@dataclass(frozen=True)
class CodeOptions:
    optimize: Optimize = "speed"
    calibration: bool = False
    unit: str = ""
    """The name of the one unit that the build is for."""
    image: Image | None = None
    """The loadable image, if the build is one. It then has calibration too."""
    drift: bool = False
    log_setup: str = ""
    """A logger's sensor set-up, as one line of JSON that it prints before its header. Empty for other builds."""

    def __post_init__(self) -> None:
        if self.optimize not in ("speed", "size"):
            raise InputError(f"cannot optimize for {self.optimize!r}; choose speed or size")
