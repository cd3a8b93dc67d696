"""The options of the search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.formats.spec import CellKind, FusionKind
from phiq.core.model.inputs import Input
from phiq.core.model.rules import Debounce
from phiq.designer.objectives.losses import LOGISTIC, Objective
from phiq.designer.problem.tactics import READINGS, Tactics

RIDGES = (0.5, 3.0, 15.0, 75.0)
"""The ridge penalties to try, in rows: about how much evidence it takes to move a score from 0."""
TABLE_ENTRIES = 4096  # the most in one table over all channels
PAIRS, MOST_TABLES = 10, 200  # the most joint tables, if pairs are asked for and otherwise


@dataclass(frozen=True)
class NodeLimits:
    """One node's channels, and what it may send."""

    channels: tuple[int, ...]
    total_bits: int | None = None
    max_send: float | None = None
    send_bits: int | None = None
    name: str = ""


def bits_of(levels: Iterable[int]) -> int:
    return sum((each - 1).bit_length() for each in levels)


@dataclass(frozen=True)
class SearchOptions:
    levels: tuple[int, ...]
    """The most symbols that each channel may send."""
    loss: Objective = LOGISTIC
    alarming: tuple[bool, ...] = (False, True)
    """Whether each class raises the alarm."""
    fusion: FusionKind = "auto"
    centre_fusion: FusionKind = "auto"
    """The fusion at the centre, if some nodes send a score. `fusion` is then that of each node's own channels."""
    cells: CellKind = "auto"
    total_bits: int | None = None
    ridges: tuple[float, ...] = RIDGES
    seed: int = 0
    bayes: Literal["ignore", "keep", "exact"] = "ignore"
    """Whether the threshold with fewest errors outranks the loss, where γ is unrestricted: up to chance, or exactly."""
    tactics: Tactics = READINGS
    most_modes: int | None = None
    """The most modes of normal running that the budget has room for."""
    target: Input | None = None
    """The number to estimate, if the design is an estimator."""
    uses_all: bool = False
    """Whether every column must be used, as when the user lists the features."""
    tune: bool = True
    cap: float = 0
    """The most false alarms, as a share of the negative rows; or 0 for no cap."""
    confidence: float | None = None
    """The confidence with which the cap must be shown to hold."""
    contamination: float = 0
    noise: tuple[float, ...] = ()
    """The standard deviation of each channel's noise, in codes."""
    nodes: tuple[NodeLimits, ...] = ()
    quiet: int | None = None
    """The class that the log was zeroed on, if it was."""
    missing: bool = False
    packet_loss: float = 0
    randomise: bool = False
    """Whether a dither may be used to meet a cap on false alarms or on sending in full."""
    debounce: Debounce | None = None
    hysteresis: bool = False
    hold: int = 1
    """The fewest samples that a decision lasts."""
    false_alarm_every: float | None = None
    """The mean number of decisions wanted between a CUSUM's false alarms."""

    @property
    def usual_ridge(self) -> float:
        """The ridge penalty used while searching for thresholds."""
        return self.ridges[(len(self.ridges) - 1) // 2]

    @property
    def classes(self) -> int:
        return len(self.alarming)

    def alarm_on(self, decisions: Floats | Ints | Bools) -> Floats:
        """Return the chance that the alarm is on, given each row's class or, of two classes, its chance of class 1."""
        return np.asarray(np.interp(decisions, range(self.classes), self.alarming))

    @property
    def noisy(self) -> bool:
        return any(self.noise)

    @property
    def censors(self) -> bool:
        return any(node.max_send for node in self.nodes)

    @property
    def summarises(self) -> bool:
        return any(node.send_bits for node in self.nodes)

    @property
    def order(self) -> int:
        """The most channels that one joint table may be over."""
        if self.fusion == "additive":
            return 1
        # A table takes the whole symbol of a channel that is censored or has free cells, and so grows quickly.
        if self.fusion == "pairs" or (self.fusion == "auto" and (self.censors or self.cells == "free")):
            return 2
        return 3 if self.missing else len(self.levels)  # no reading is one more entry along each axis

    @property
    def most_tables(self) -> int:
        return PAIRS if self.fusion == "pairs" else MOST_TABLES

    def may_join(self, channels: Sequence[int], others: Ints) -> Bools:
        """Whether each of `others` may share a table with `channels`, which needs one device to see them all."""
        allowed = np.ones(len(others), bool)
        for node in self.nodes:
            if node.send_bits and channels:
                allowed &= np.isin(others, node.channels) == (channels[0] in node.channels)
        return allowed

    @property
    def required(self) -> list[tuple[int, ...]]:
        """Groups of columns, of each of which the design must use one."""
        return [(c,) for c in range(len(self.levels))] if self.uses_all else [node.channels for node in self.nodes]

    @property
    def remembers(self) -> bool:
        """Whether a decision will depend on earlier samples."""
        return bool(self.debounce or self.hysteresis or self.hold > 1 or self.false_alarm_every)

    @property
    def mergeable(self) -> bool:
        """Whether equal rows may be fitted as one. They may not where each is counted, or has its own random draw."""
        return not (self.cap or self.missing or self.noisy or self.tactics.alike) and self.quiet is None

    @property
    def budgeted(self) -> bool:
        return bool(self.total_bits) or any(node.total_bits for node in self.nodes)

    @cached_property
    def bit_limits(self) -> list[tuple[list[int], int]]:
        """Groups of columns, each with the most bits that they may have together."""
        every, table = list(range(len(self.levels))), TABLE_ENTRIES.bit_length() - 1 if self.fusion == "table" else None
        limits = [(every, self.total_bits), (every, table), *((list(n.channels), n.total_bits) for n in self.nodes)]
        if self.total_bits and self.summarises:  # a node's score takes its share, whatever bits lie behind it
            sent = [c for node in self.nodes if not node.send_bits for c in node.channels]
            limits[0] = sent, self.total_bits - sum(node.send_bits or 0 for node in self.nodes)
        return [(columns, most) for columns, most in limits if most and columns]

    def intervals(self, levels: Ints) -> Ints:
        """Return the most intervals allowed for `levels` symbols. By default only a 1-bit channel has a spare one."""
        if self.cells == "interval" or self.fusion == "table":
            return levels
        return np.maximum(levels, 3) if self.cells == "auto" else np.maximum(2 * levels, 8)
