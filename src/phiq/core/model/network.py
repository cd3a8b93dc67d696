"""Which node has which channels, and how the nodes send them."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from phiq.core.frozen import Frozen

CENTRE = "centre"
NODE_PATTERN = re.compile(r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,19}\Z")
Batch = Annotated[int, Field(ge=1, le=255)]
Heartbeat = Annotated[int, Field(ge=1, le=10_000)]
PayloadBytes = Annotated[int, Field(ge=8, le=242)]
SpreadingFactor = Annotated[int, Field(ge=7, le=12)]


class Node(Frozen):
    name: str = Field(pattern=NODE_PATTERN)
    board: str | None = None
    channels: tuple[int, ...] = Field(min_length=1)
    quiet: tuple[int, ...] | None = None
    """A symbol for each channel. While every channel gives its quiet symbol, the node sends only heartbeats."""


class Network(Frozen):
    nodes: tuple[Node, ...] = Field(min_length=1)
    batch: Batch = 1
    """The number of samples in a packet."""
    heartbeat: Heartbeat = 60
    """The most periods from one packet of a node to its next."""
    payload_bytes: PayloadBytes = 51
    spreading_factor: SpreadingFactor = 7
    region: str | None = None
    """The LoRaWAN region whose limits its packets were fitted to."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({node.name.lower().replace("-", "_") for node in self.nodes} - {CENTRE}) < len(self.nodes):
            raise ValueError(f"each node needs a name of its own, and none can be {CENTRE}")
        if self.batch > 1 and any(node.quiet for node in self.nodes):
            raise ValueError("nodes that keep silent send one sample a packet")
        return self


class Part(Frozen):
    """Marks a design as one device's share of a network's design."""

    tag: int = Field(ge=0, lt=1 << 16)
    """The low half of the whole design's hash, which every packet carries."""
    node: int | None = Field(default=None, ge=0, le=255)
    """The node's number, or None for the fusion centre."""
