"""The result of a run, on one device or on several."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from phiq.hil.verify.live.findings import Failure
from phiq.hil.verify.vectors.comparison import EXAMPLES, Mismatch
from phiq.hil.verify.vectors.coverage import Coverage, Unreached
from phiq.hil.verify.vectors.diagnosis import Suspect


@dataclass(frozen=True)
class Cycles:
    """The cycles that a step takes, less an empty function's. The mean is over the logs' rows, if any were sent."""

    mean: float
    worst: int


@dataclass(frozen=True, kw_only=True)
class Verdict:
    passed: bool = field(init=False)
    checked: Literal["node", "library"]
    """What a pass covers: only the library if no sensor is wired, or if the running node was left out."""
    vectors: int
    mismatches: int
    device: Literal["host", "emulator", "port"]
    board: str
    unit: str
    """The board and the unit are as the device gave them."""
    design_hash: str
    log_rows: int
    """How many of the vectors came from logs."""
    streamed_samples: int = 0
    """The waveform samples sent to a design with a window. Each window that they made counts as a vector."""
    resent_frames: int
    resets: int
    cycles: Cycles | None
    power_down: float | None = None
    """The share of its time that a low-power node spent in power-down, on an emulated AVR."""
    calibration: str | None
    """Which record the device uses, or why none. None if the project has no calibration."""
    first_mismatches: tuple[Mismatch, ...]
    suspect: Suspect | None
    replay: str | None
    """A command that shows the first mismatch again."""
    stages: tuple[str, ...]
    """The stages that reached a verdict, such as live, boot and calibration."""
    live_samples: int
    failures: tuple[Failure, ...]
    """The failures that the stages found."""
    warnings: tuple[str, ...]
    """The gaps in coverage that leave it unknown whether the node works at all."""
    over_budget: tuple[str, ...]
    regressions: tuple[str, ...]
    faults: tuple[str, ...]
    """Trouble with a link that cut short a run in which the firmware had already been found wrong."""
    coverage: Coverage
    unreached: Unreached
    unreached_by_logs: Unreached | None
    parts: dict[str, "Verdict"] = field(default_factory=dict)
    """With several devices, each one's own verdict. The counts above are then totals."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "passed", not (self.failed or self.faults))

    @property
    def failed(self) -> bool:
        """Whether the firmware is at fault."""
        return bool(self.mismatches or self.failures or self.over_budget or self.regressions)


def combined(parts: Mapping[str, Verdict]) -> Verdict:
    """Merge several devices' verdicts. The details are those of the first device that failed, or else of the first."""
    each = list(parts.values())
    lead = next((part for part in each if part.failed), each[0])
    if len(each) == 1:
        return lead
    counts = ("vectors", "mismatches", "log_rows", "streamed_samples", "live_samples", "resent_frames", "resets")
    lists = ("failures", "warnings", "over_budget", "regressions", "faults", "first_mismatches")
    totals = {key: sum(getattr(part, key) for part in each) for key in counts}
    joined = {key: tuple(item for part in each for item in getattr(part, key)) for key in lists}
    joined["first_mismatches"] = joined["first_mismatches"][:EXAMPLES]
    checked = "node" if all(part.checked == "node" for part in each) else "library"
    return replace(lead, **totals, **joined, checked=checked, parts=dict(parts))  # type: ignore[arg-type]
