"""What the stages that watch a running device found, and what they could not look at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["bus", "boot", "live", "schedule", "network", "calibration", "node"]
Part = Literal[
    "start-up",
    "sensor",
    "address",
    "set-up",
    "range",
    "byte order",
    "axis",
    "sign",
    "sampling",
    "period",
    "decision",
    "line",
    "alarm pin",
    "power pin",
    "header",
    "packet",
    "centre",
    "record",
    "fault",
    "sleep",
    "threshold",
    "interrupt",
]


@dataclass(frozen=True)
class Failure:
    stage: Stage
    part: Part
    text: str

    def __str__(self) -> str:
        return f"{self.stage} stage, {self.part}: {self.text}"


class WrongFirmware(Exception):
    """A fault in the firmware. It ends its stage, because later checks would only repeat it."""

    def __init__(self, part: Part, text: str) -> None:
        self.part, self.text = part, text


class NoVerdict(Exception):
    """A stage could not be judged. The message says what was not covered."""


@dataclass
class Findings:
    stages: list[Stage] = field(default_factory=list)
    """The stages that reached a verdict."""
    failures: list[Failure] = field(default_factory=list)
    power_down: float | None = None
    gaps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The gaps that leave it unknown whether the node works at all."""

    @contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        try:
            yield
        except WrongFirmware as wrong:
            self.failures.append(Failure(name, wrong.part, wrong.text))
        if name not in self.stages:
            self.stages.append(name)
