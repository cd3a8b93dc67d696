"""What the checks of a running device found, and what they could not look at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

Part = str
"""The part of a firmware that is at fault, such as "sensor", "period" or "alarm pin"."""


@dataclass(frozen=True)
class Failure:
    stage: str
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
class Played:
    """How far a live stage got."""

    samples: int = 0
    cut_short: bool = False
    alarm_states: set[int] = field(default_factory=set)
    packets: dict[int, bytes] = field(default_factory=dict)
    """The packets that the node sent, by the centre's period."""


@dataclass
class Findings:
    stages: list[str] = field(default_factory=list)
    """The stages that reached a verdict."""
    failures: list[Failure] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The gaps that leave it unknown whether the node works at all."""
    played: Played = field(default_factory=Played)
    power_down: float | None = None

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Record how a stage ends: as a pass, as a failure on WrongFirmware, or as a gap on NoVerdict."""
        try:
            yield
        except WrongFirmware as wrong:
            self.failures.append(Failure(name, wrong.part, wrong.text))
        except NoVerdict as reason:
            self.gaps.append(str(reason))
            return
        if name not in self.stages:
            self.stages.append(name)
