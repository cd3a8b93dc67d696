"""What a node sends. docs/protocol.md has the layout."""

import binascii
import math
import re
import struct
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from phiq.core.model.design import Design
from phiq.core.model.network import Node
from phiq.core.model.program import Program

HEAD = struct.Struct("<HBHB")
REMEMBERED = 32  # A centre remembers this many of a node's sequence numbers, to tell a repeat from a late packet.
SUSPECT = 0x80
"""Added to a node's number while one of its sensors is bad in a way that its symbols do not show."""
_LINE = re.compile(rb"\$((?:[0-9A-Fa-f]{2})+)(?:\*([0-9A-Fa-f]{4}))?\s*\Z")


class Packet(NamedTuple):
    sequence: int
    age: int
    """How many periods before its sending the last sample was taken: 0 or 1."""
    samples: list[bytes]
    """Oldest first. Each has a symbol for each of the node's channels."""


class PacketLayout:
    """The bit layout of one node's packets, with their packing and unpacking."""

    def __init__(self, design: Design, node: Node) -> None:
        assert design.network
        self.node, self.batch = node, design.network.batch
        self.missing = [levels - 1 for levels in design.sent_levels(node)]
        self.widths = [(symbol - 1).bit_length() for symbol in self.missing]
        self._lead, self._sample = 1 + len(self.widths), sum(self.widths)
        self._fields = [(sum(self.widths[:k]), (1 << width) - 1) for k, width in enumerate(self.widths)]
        self._recall = lru_cache(256)(self._unpack)  # short packets are many, and much alike

    def size(self, count: int) -> int:
        return HEAD.size + (self._lead + count * self._sample + 7) // 8

    def most_samples(self, payload_bytes: int) -> int:
        return min((8 * (payload_bytes - HEAD.size) - self._lead) // max(self._sample, 1), 255)

    def failed(self, sample: Sequence[int]) -> list[bool]:
        return [symbol == missing for symbol, missing in zip(sample, self.missing, strict=True)]

    def pack(self, design_tag: int, number: int, packet: Packet) -> bytes:
        failed = self.failed(packet.samples[0])
        bits = packet.age + sum(flag << 1 + k for k, flag in enumerate(failed))
        for place, sample in enumerate(packet.samples):
            own = sum(z << at for z, flag, (at, _) in zip(sample, failed, self._fields, strict=True) if not flag)
            bits |= own << self._lead + place * self._sample
        count = len(packet.samples)
        return HEAD.pack(design_tag, number, packet.sequence, count) + bits.to_bytes(
            self.size(count) - HEAD.size, "little"
        )

    def unpack(self, payload: bytes) -> tuple[int, list[bytes]] | None:
        """Return a packet's age and samples, or None if it is damaged. `payload` must have at least a header."""
        body = payload[HEAD.size - 1 :]
        return self._recall(body) if len(body) <= 3 else self._unpack(body)

    def _unpack(self, body: bytes) -> tuple[int, list[bytes]] | None:
        """Unpack a packet's body, which starts at the header's last byte, the count of samples."""
        count, bits = body[0], int.from_bytes(body[1:], "little")
        if not 0 < count <= self.batch - (bits & 1) or len(body) + HEAD.size - 1 != self.size(count):
            return None
        rows = [bits >> self._lead + place * self._sample for place in range(count)]
        columns = []
        for k, (at, mask) in enumerate(self._fields):
            if bits >> 1 + k & 1:
                columns.append([self.missing[k]] * count)
            elif max(column := [row >> at & mask for row in rows]) < self.missing[k]:
                columns.append(column)
            else:
                return None
        return bits & 1, [*map(bytes, zip(*columns, strict=True))]


def layouts(design: Design) -> list[PacketLayout]:
    assert design.network
    return [PacketLayout(design, node) for node in design.network.nodes]


def sender_of(number: int, nodes: int) -> tuple[int, bool]:
    """Return the node that a packet's node number stands for among `nodes`, and whether its symbols are suspect."""
    return (number, False) if number < max(nodes, SUSPECT) else (number - SUSPECT, True)


def send(
    node: Program,
    samples: Iterable[Sequence[int]],
    sequence: int = 0,
    suspect: Container[int] = (),
    hurried: Container[int] = (),
) -> Iterator[tuple[int, bytes]]:
    """Yield each packet that a node must send for these samples, after the number of the sample at which it goes.

    A packet that goes at a `suspect` sample is marked so. A silent node sends its `hurried` samples even if quiet.
    """
    network = node.design.network
    assert network and node.node is not None
    [layout], last_sent = layouts(node.design), -math.inf
    waiting: list[bytes] = []
    for step, sample in enumerate(map(bytes, samples)):
        quiet = layout.node.quiet and sample == bytes(layout.node.quiet)
        if quiet and step - last_sent < network.heartbeat and step not in hurried:
            continue
        # A packet says once which sensors have failed, so a change in that ends it.
        if waiting and layout.failed(sample) != layout.failed(waiting[0]):
            packet, waiting = Packet(sequence, 1, waiting), [sample]
        elif len(waiting := [*waiting, sample]) == layout.batch:
            packet, waiting = Packet(sequence, 0, waiting), []
        else:
            continue
        yield step, layout.pack(node.tag, node.node | SUSPECT if step in suspect else node.node, packet)
        sequence, last_sent = (sequence + 1) & 0xFFFF, step


def from_line(line: bytes) -> bytes | None:
    """Return the packet in a serial line like $A1B2*1D0F: empty if the line is damaged, and None for other text."""
    if not (found := _LINE.search(line)):
        return b"" if line.startswith(b"$") else None
    payload = bytes.fromhex(found[1].decode())
    return payload if not found[2] or int(found[2], 16) == binascii.crc_hqx(payload, 0xFFFF) else b""
