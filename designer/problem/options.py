"""The options of the search, and the candidates that it chooses among."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from phiq.core.formats.spec import CellKind, FusionKind
from phiq.core.model.rules import Debounce
from phiq.designer.losses.builtin import LOGISTIC, Objective

RIDGES = (0.25, 2.0, 16.0)
"""The ridge penalties to try, in rows: about how much evidence it takes to move a score from 0."""


@dataclass(frozen=True)
class Cap:
    rate: float
    confidence: float | None = None
    randomise: bool = False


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
    classes: int = 2
    fusion: FusionKind = "auto"
    cells: CellKind = "auto"
    total_bits: int | None = None
    ridges: tuple[float, ...] = RIDGES
    seed: int = 0
    bayes: Literal["ignore", "keep", "exact"] = "ignore"
    """Whether the threshold with fewest errors outranks the loss, where γ is unrestricted: up to chance, or exactly."""
    anomaly: bool = False
    """Whether every row is normal."""
    windowed: bool = False
    """Whether the channels are a pool of features to choose among."""
    tune: bool = True
    cap: Cap | None = None
    contamination: float = 0
    noise: tuple[float, ...] = ()
    """The standard deviation of each channel's noise, in codes."""
    nodes: tuple[NodeLimits, ...] = ()
    missing: bool = False
    packet_loss: float = 0
    randomise: bool = False
    """Whether a node may censor at random."""
    debounce: Debounce | None = None
    hysteresis: bool = False
    hold: int = 1
    """The fewest samples that a decision lasts."""
    false_alarm_every: float | None = None
    """The mean number of samples wanted between a CUSUM's false alarms."""
    asked_in_samples: bool = False
    """Whether the user gave `false_alarm_every` in samples, not as a time."""

    @property
    def usual_ridge(self) -> float:
        """The ridge penalty used while searching for thresholds."""
        return self.ridges[len(self.ridges) // 2]

    @property
    def many_classes(self) -> bool:
        return self.classes > 2

    @property
    def noisy(self) -> bool:
        return any(self.noise)

    @property
    def censors(self) -> bool:
        return any(node.max_send for node in self.nodes)

    @property
    def summarises(self) -> bool:
        return any(node.send_bits for node in self.nodes)

    def may_join(self, channels: Collection[int]) -> bool:
        """Whether `channels` may share a joint table, which needs one device to see them all."""
        return all(
            set(node.channels).issuperset(channels) or set(node.channels).isdisjoint(channels)
            for node in self.nodes
            if node.send_bits
        )

    @property
    def remembers(self) -> bool:
        """Whether a decision will depend on earlier samples."""
        return bool(self.debounce or self.hysteresis or self.hold > 1 or self.false_alarm_every)

    @property
    def mergeable(self) -> bool:
        """Whether equal rows may be fitted as one. They may not where each is counted, or has its own random draw."""
        return not (self.cap or self.missing or self.noisy or self.windowed)

    @property
    def budgeted(self) -> bool:
        return bool(self.total_bits) or any(node.total_bits for node in self.nodes)

    def affords(self, levels: Mapping[int, int]) -> bool:
        """Whether channels with these `levels` fit the bit budgets, with a bit kept for each node that has none."""
        own = [bits_of(levels.get(c, 1) for c in node.channels) for node in self.nodes]
        return bits_of(levels.values()) + own.count(0) <= (self.total_bits or math.inf) and all(
            bits <= (node.total_bits or math.inf) for bits, node in zip(own, self.nodes, strict=True)
        )

    def intervals(self, levels: int) -> int:
        """Return the most intervals allowed for `levels` symbols. By default only a 1-bit channel has a spare one."""
        return {"interval": levels, "auto": max(levels, 3), "free": max(2 * levels, 8)}[self.cells]


@dataclass(frozen=True, order=True)
class Candidate:
    """A candidate's size and kind, which mean the same on every fold. Smaller candidates sort first."""

    thresholds: int
    pairs: int = 0
    table: bool = False
    origin: Literal["alone", "joint", "drift_augmented", "best_pair", "from_quantiles", "every_channel"] = "joint"
    """How the thresholds are found.

    In order: for each channel alone; for all together; on rows shifted by drift; for the best pair of channels;
    starting from quantiles; or left at quantiles.
    """
    ridge: float = RIDGES[0]

    @property
    def allows_drift(self) -> bool:
        return self.origin == "drift_augmented"

    @property
    def size(self) -> tuple[int, int, bool]:
        return self.thresholds, self.pairs, self.table
