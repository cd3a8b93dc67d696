"""The fusion centre: packets to periods, and periods to decisions. The generated C centre follows the same rules."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phiq.core.formats.packets import HEAD, Layout, layouts
from phiq.core.model.design import Design
from phiq.core.model.program import tag
from phiq.core.runtime.reference import Memory

logger = logging.getLogger(__name__)

REMEMBERED = 32  # sequence numbers
LONGEST_GAP = 100_000  # periods; a clock that jumps further has been set, and is not caught up with
MOST_STALE = 3  # packets in a row
_UNHEARD = 255
_WINDOW = (1 << REMEMBERED) - 1


@dataclass
class Counts:
    accepted: int = 0
    lost: int = 0
    late: int = 0
    repeated: int = 0
    reboots: int = 0
    other_design: int = 0
    damaged: int = 0


class Fused(NamedTuple):
    time: float
    """When the period began, in seconds."""
    decision: int
    score: int
    symbols: list[int]
    missing: list[str]
    """The nodes that had nothing for this period, and are not just silent."""


@dataclass(slots=True)
class _Peer:
    layout: Layout
    place: slice
    sequence: int = 0
    seen: int = 0
    """Bit k is for the sequence number k before the newest. 0 until it has been heard."""
    heard: int = 0
    """The period of its newest sample."""


class Gateway:
    """Times are in milliseconds, on any clock. A period is decided once `batch` more have ended."""

    def __init__(self, design: Design) -> None:
        assert design.network
        self.counts = Counts()
        self._design, self._tag, self._period = design, tag(design), design.setup.period_ms
        self._wait, self._heartbeat = design.network.batch, design.network.heartbeat
        self._peers, start = [], 0
        for layout in layouts(design):
            self._peers.append(_Peer(layout, slice(start, start := start + len(layout.missing))))
        self._order = np.argsort([c for node in design.network.nodes for c in node.channels])
        self._blank = bytes([_UNHEARD]) * len(design.channels)
        self._rows = [bytearray(self._blank) for _ in range(self._wait + 2)]
        self._now: int | None = None
        self._first = self._last = self._stale = 0
        self._memory = Memory(design)
        self._strides = np.zeros((len(design.tables), len(design.channels)))
        for row, table in zip(self._strides, design.tables, strict=True):
            row[list(table.channels)] = np.cumprod([1, *design.shape(table)[:0:-1]])[::-1]
        self._starts = np.cumsum([0, *(len(table.scores) for table in design.tables)])[:-1]
        self._scores = np.array([score for table in design.tables for score in table.scores], dtype=np.int64)

    @property
    def adrift(self) -> bool:
        """Whether a wrong time has taken its clock ahead of the packets'."""
        return self._stale >= MOST_STALE

    def advance(self, now_ms: int) -> Iterator[Fused]:
        """The decisions that have come due. Call it before each `receive`, and whenever time passes."""
        period = now_ms // self._period
        if self.adrift:
            logger.warning(
                "packets keep coming with times in the past, so the gateway has set its clock back to theirs"
            )
        if self._now is None or self.adrift or abs(period - self._now) > LONGEST_GAP:
            yield from self.flush()
            self._stale = 0
            self._now, self._first, self._last = period, period + 1, period - self._wait - 1
            for peer in self._peers:
                peer.seen = 0
        while self._now < period:
            yield from self._close()

    def flush(self) -> Iterator[Fused]:
        """At the end: the periods that have samples, and still wait for more."""
        while self._now is not None and self._now - self._wait <= self._last:
            yield from self._close()

    def receive(self, payload: bytes, now_ms: int) -> None:
        counts, (period, phase) = self.counts, divmod(now_ms, self._period)
        if len(payload) < HEAD.size:
            counts.damaged += 1
            return
        design_tag, number, sequence, count = HEAD.unpack_from(payload)
        if design_tag != self._tag:
            counts.other_design += 1
            return
        if number >= len(self._peers) or (body := (peer := self._peers[number]).layout.unpack(payload)) is None:
            counts.damaged += 1
            return
        assert self._now is not None
        follows = peer.seen and sequence == (peer.sequence + 1) & 0xFFFF
        if follows:  # nearly every packet, so it is spared the call
            peer.sequence, peer.seen = sequence, (peer.seen << 1 | 1) & _WINDOW
        elif not self._is_new(peer, sequence, period):
            return
        age, samples = body
        end = period - age
        # A node whose packets come near the edge of a period must not hop between two on a little jitter.
        expected = peer.heard + count
        just_late = end == expected + 1 and 4 * phase < self._period
        just_early = end == expected - 1 and 4 * phase >= 3 * self._period
        if (just_late or just_early) and follows and not peer.layout.node.quiet:
            end = expected
        peer.heard, start = end, max(end - count + 1, self._now - self._wait)
        if start > end:
            counts.late += 1
            self._stale += 1
            return
        counts.accepted, self._stale = counts.accepted + 1, 0
        for at in range(start, end + 1):
            self._rows[at % len(self._rows)][peer.place] = samples[at - end - 1]
        if start < self._first:
            self._first = start
        if end > self._last:
            self._last = end

    def _is_new(self, peer: _Peer, sequence: int, period: int) -> bool:
        """For a packet that is not simply the next."""
        ahead, back, idle = (
            (sequence - peer.sequence) & 0xFFFF,
            (peer.sequence - sequence) & 0xFFFF,
            period - peer.heard,
        )
        patience = self._wait if sequence == 0 else 2 * self._wait + 1
        if not peer.seen:
            peer.seen = 1
        elif 0 < ahead < 0x8000 and sequence != 0:
            self.counts.lost += ahead - 1
            peer.seen = (peer.seen << min(ahead, REMEMBERED) | 1) & _WINDOW
        elif back >= REMEMBERED or idle >= patience:
            self.counts.reboots += 1
            peer.seen = 1
        elif peer.seen >> back & 1:
            self.counts.repeated += 1
            return False
        else:  # it was overtaken, so its arrival says nothing of when it was sampled
            self.counts.late += 1
            self.counts.lost -= self.counts.lost > 0
            peer.seen |= 1 << back
            return False
        peer.sequence = sequence
        return True

    def _close(self) -> Iterator[Fused]:
        assert self._now is not None
        period, missing = self._now - self._wait, []
        row = self._rows[period % len(self._rows)]
        for peer in self._peers if _UNHEARD in row else ():
            if row[peer.place.start] == _UNHEARD:
                quiet = peer.layout.node.quiet
                alive = quiet and peer.seen and period - peer.heard <= 2 * self._heartbeat
                row[peer.place] = bytes(quiet if quiet and alive else peer.layout.missing)
                missing += [] if alive else [peer.layout.node.name]
        symbols = np.frombuffer(row, np.uint8)[self._order]
        row[:] = self._blank
        self._now += 1
        if period >= self._first:
            score = self._design.bias + int(self._scores[self._starts + (self._strides @ symbols).astype(int)].sum())
            yield Fused(period * self._period / 1000, int(self._memory.step(score)), score, symbols.tolist(), missing)
