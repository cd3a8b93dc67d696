"""The Design: reading --scale--> code --Q--> symbol --γ--> score --(> 0)--> decision."""

import hashlib
import json
import math
import re
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from phiq.core.frozen import Frozen
from phiq.core.model.integers import IntType, narrowest
from phiq.core.model.network import Network, Part
from phiq.core.model.provenance import Provenance
from phiq.core.model.setup import Pin, Setup

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

CERTAIN = 1 << 16
MAX_CHANNELS = 255
MAX_THRESHOLDS = 255
MAX_TABLE_ENTRIES = 65536
NAME_PATTERN = re.compile(r"\A[A-Za-z][A-Za-z0-9_]{0,39}\Z")


class Scale(Frozen):
    """code = round(reading * gain + offset), held within low..high."""

    gain: float = 1.0
    offset: float = 0.0
    low: int
    high: int
    missing: int | None = None
    """The code that stands for no reading, if there is one. It is above `high`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gain == 0:
            raise ValueError("gain must not be 0")
        if self.low >= self.high:
            raise ValueError(f"the code range {self.low}..{self.high} is empty")
        if self.missing is not None and self.missing <= self.high:
            raise ValueError("the code for no reading must be above the range")
        narrowest(self.low, self.ceiling)
        return self

    @property
    def ceiling(self) -> int:
        return self.high if self.missing is None else self.missing

    def unclipped(self, readings: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            exact = np.array(readings, dtype=np.float64)
            exact *= self.gain
            exact += self.offset
            return np.rint(exact, out=exact)

    def codes(self, readings: ArrayLike) -> Ints:
        """A reading that is NaN gets the code for none."""
        return np.nan_to_num(np.clip(self.unclipped(readings), self.low, self.high), nan=self.ceiling).astype(np.int64)

    def reading(self, code: float) -> float:
        return (code - self.offset) / self.gain

    def show(self, code: float) -> str:
        """Its reading, to a tenth of a code."""
        if self.missing is not None and code >= self.missing:
            return "none"
        return f"{round(self.reading(code), math.ceil(math.log10(abs(self.gain))) + 1) + 0.0:.12g}"


class Dither(Frozen):
    """One interval sends this symbol in place of its own, `chance` times in CERTAIN."""

    interval: int = Field(ge=0)
    symbol: int = Field(ge=0, le=255)
    chance: int = Field(gt=0, lt=CERTAIN)


class Channel(Frozen):
    """One sensor's scale and Q. Interval k is thresholds[k-1] <= code < thresholds[k] and sends symbols[k]."""

    name: str
    unit: str = ""
    scale: Scale
    thresholds: tuple[int, ...] = Field(max_length=MAX_THRESHOLDS)
    symbols: tuple[Annotated[int, Field(ge=0, le=255)], ...]
    dither: Dither | None = None
    pin: Pin | None = None
    """The ADC pin that gives its codes. Without one, the user's own function does."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError(f"thresholds must rise, within {self.scale.low + 1}..{self.scale.high}")
        if len(self.symbols) != len(self.thresholds) + 1:
            raise ValueError(f"{len(self.thresholds)} thresholds need {len(self.thresholds) + 1} symbols")
        if len(set(self.symbols)) != self.levels:
            raise ValueError("symbols must be numbered from 0 with none left out")
        if self.scale.missing is not None and (
            self.thresholds[-1:] != (self.scale.missing,) or max(self.symbols[:-1]) >= self.symbols[-1]
        ):
            raise ValueError("the code for no reading needs the last threshold, and the last symbol to itself")
        if self.dither and (self.dither.interval >= len(self.symbols) or self.dither.symbol >= self.levels):
            raise ValueError("the dither names an interval or a symbol that does not exist")
        return self

    @property
    def edges(self) -> tuple[int, ...]:
        """Interval k is edges[k] <= code < edges[k + 1]."""
        return self.scale.low, *self.thresholds, self.scale.ceiling + 1

    @property
    def levels(self) -> int:
        return max(self.symbols) + 1

    @property
    def cuts(self) -> tuple[int, ...]:
        """The thresholds between readings: all but the one that sets off the code for none."""
        return self.thresholds if self.scale.missing is None else self.thresholds[:-1]

    @property
    def bits(self) -> int:
        return max(self.symbols[: len(self.cuts) + 1]).bit_length()


class Table(Frozen):
    """One term of γ: a score for each combination of these channels' symbols, the last varying fastest."""

    channels: tuple[int, ...] = Field(min_length=1)
    scores: tuple[int, ...] = Field(max_length=MAX_TABLE_ENTRIES)


class Labels(Frozen):
    """The log's label column, and the values in it that mean decision 0 and decision 1."""

    column: str = "label"
    negative: tuple[str, ...] = Field(default=("0",), min_length=1)
    positive: tuple[str, ...] = Field(default=("1",), min_length=1)

    @property
    def names(self) -> tuple[str, str]:
        """What to call decisions 0 and 1."""
        return "|".join(self.negative), "|".join(self.positive)


class Debounce(Frozen):
    """Decide 1 when at least `needed` of the last `window` samples would."""

    needed: int = Field(ge=1)
    window: int = Field(ge=2, le=32)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.needed > self.window:
            raise ValueError(f"{self.needed} of the last {self.window} samples can never be")
        return self


class Cusum(Frozen):
    """A sum of score − offset, held within 0..limit. The decision goes to 1 at the limit, and back to 0 at 0."""

    offset: int = Field(gt=-(1 << 29), lt=1 << 29)
    limit: int = Field(ge=1, lt=1 << 29)


class Design(Frozen):
    """Everything that a mote needs in order to decide. The score is `bias` plus one entry of each table."""

    name: str = Field(pattern=NAME_PATTERN)
    labels: Labels = Labels()
    channels: tuple[Channel, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    bias: int
    tables: tuple[Table, ...]
    debounce: Debounce | None = None
    cusum: Cusum | None = None
    network: Network | None = None
    part: Part | None = None
    setup: Setup = Setup()
    made: Provenance | None = None
    """How it was made and how well it did. Nothing here affects a decision."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({channel.name for channel in self.channels}) < len(self.channels):
            raise ValueError("two channels have the same name")
        for number, table in enumerate(self.tables):
            if len(set(table.channels) & set(range(len(self.channels)))) < len(table.channels):
                raise ValueError(f"table {number} names a channel twice, or one that does not exist")
            if len(table.scores) != math.prod(self.shape(table)):
                raise ValueError(f"table {number} needs {math.prod(self.shape(table))} scores")
        _ = self.code_type, self.score_type  # each raises if no C type is wide enough
        if self.cusum and (self.debounce or self.score_type.bits > 16):
            raise ValueError("a CUSUM needs scores of at most 16 bits, and takes the place of debouncing")
        if len({channel.scale.missing for channel in self.channels}) > 1:
            raise ValueError("the channels must all have the same code for no reading, or all have none")
        if self.network:
            self._check_network(self.network)
        return self

    def _check_network(self, network: Network) -> None:
        if sorted(c for node in network.nodes for c in node.channels) != list(range(len(self.channels))):
            raise ValueError("each channel must be on just one node")
        if not self.is_centre and self.no_reading is None:
            raise ValueError("in a network, each channel needs a code for no reading")
        for node in network.nodes:
            real = [self.channels[c].levels - 1 for c in node.channels]
            if node.quiet and (len(node.quiet) != len(real) or not all(map(lambda z, n: 0 <= z < n, node.quiet, real))):
                raise ValueError(f"node {node.name} needs one quiet symbol for each of its channels")

    @property
    def no_reading(self) -> int | None:
        return self.channels[0].scale.missing

    @property
    def is_node(self) -> bool:
        """Whether it sends its symbols, and decides nothing."""
        return self.part is not None and self.part.node is not None

    @property
    def is_centre(self) -> bool:
        """Whether its codes are the symbols that nodes sent."""
        return self.part is not None and self.part.node is None

    @property
    def randomised(self) -> bool:
        return any(channel.dither for channel in self.channels)

    @property
    def remembers(self) -> bool:
        """Whether a decision depends on earlier samples."""
        return bool(self.debounce or self.cusum)

    @property
    def stateful(self) -> bool:
        return self.randomised or self.remembers or self.is_node

    @property
    def wired(self) -> bool:
        return self != self.unwired()

    def unwired(self) -> "Design":
        """The same decisions, with nothing that belongs to one board."""
        return self.replace(channels=[channel.replace(pin=None) for channel in self.channels], setup=Setup())

    def shape(self, table: Table) -> tuple[int, ...]:
        return tuple(self.channels[index].levels for index in table.channels)

    @property
    def code_type(self) -> IntType:
        """The one type that holds every channel's codes."""
        return narrowest(min(c.scale.low for c in self.channels), max(c.scale.ceiling for c in self.channels))

    @property
    def score_type(self) -> IntType:
        """A signed type that holds the score, and every partial sum on the way to it, in any order."""
        terms = [(self.bias,), *(table.scores for table in self.tables)]
        return narrowest(sum(min(0, *t) for t in terms), sum(max(0, *t) for t in terms), signed=True)

    @property
    def hash(self) -> str:
        """Eight hex digits that change whenever a decision could; names and notes do not count."""
        wording: dict[str, Any] = dict.fromkeys(("name", "labels", "setup", "made"), True) | {
            "channels": {"__all__": {"name", "unit", "pin"}},
            "network": {"payload_bytes": True, "spreading_factor": True, "nodes": {"__all__": {"name", "board"}}},
        }
        essence = self.model_dump(exclude=wording, exclude_defaults=True)
        return hashlib.sha256(json.dumps(essence, sort_keys=True).encode()).hexdigest()[:8]
