"""The fusion centre: packets to periods, and periods to decisions. The generated C centre follows the same rules."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phiq.core.formats.packets import HEAD, PacketLayout, layouts
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.core.runtime.reference import Evaluator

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
class _Sender:
    layout: PacketLayout
    place: slice
    sequence: int = 0
    seen: int = 0
    """Bit k is for the sequence number k before the newest. 0 until it has been heard."""
    heard: int = 0
    """The period of its newest sample."""


class Gateway:
    """Times are in milliseconds, on any clock. A period is decided once `batch` more have ended."""

    def __init__(self, design: Design) -> None:
        centre = program_of(design)
        design = centre.design  # its channels are the symbols that the nodes send
        assert design.network
        self.counts = Counts()
        self.tag, self.period_ms = centre.tag, design.setup.period_ms
        self._wait, self._heartbeat = design.network.batch, design.network.heartbeat
        self._nodes, start = [], 0
        for layout in layouts(design):
            self._nodes.append(_Sender(layout, slice(start, start := start + len(layout.missing))))
        self._order = np.argsort([c for node in design.network.nodes for c in node.channels])
        self._blank = bytes([_UNHEARD]) * len(design.channels)
        self._rows = [bytearray(self._blank) for _ in range(self._wait + 2)]
        self._now: int | None = None
        self._first = self._last = self._stale = 0
        self._evaluator = Evaluator(design)

    @property
    def clock_ahead(self) -> bool:
        """Whether a wrong time has taken its clock ahead of the packets'."""
        return self._stale >= MOST_STALE

    def advance(self, now_ms: int) -> Iterator[Fused]:
        """The decisions that have come due. Call it before each `receive`, and whenever time passes."""
        period = now_ms // self.period_ms
        if self.clock_ahead:
            logger.warning(
                "packets keep coming with times in the past, so the gateway has set its clock back to theirs"
            )
        if self._now is None or self.clock_ahead or abs(period - self._now) > LONGEST_GAP:
            yield from self.flush()
            self._stale = 0
            self._now, self._first, self._last = period, period + 1, period - self._wait - 1
            for node in self._nodes:
                node.seen = 0
        while self._now < period:
            yield from self._close()

    def flush(self) -> Iterator[Fused]:
        """At the end: the periods that have samples, and still wait for more."""
        while self._now is not None and self._now - self._wait <= self._last:
            yield from self._close()

    def receive(self, payload: bytes, now_ms: int) -> None:
        counts, (period, phase) = self.counts, divmod(now_ms, self.period_ms)
        if len(payload) < HEAD.size:
            counts.damaged += 1
            return
        design_tag, number, sequence, count = HEAD.unpack_from(payload)
        if design_tag != self.tag:
            counts.other_design += 1
            return
        if number >= len(self._nodes) or (body := (node := self._nodes[number]).layout.unpack(payload)) is None:
            counts.damaged += 1
            return
        assert self._now is not None
        follows = node.seen and sequence == (node.sequence + 1) & 0xFFFF
        if follows:  # nearly every packet, so it is spared the call
            node.sequence, node.seen = sequence, (node.seen << 1 | 1) & _WINDOW
        elif not self._is_new(node, sequence, period):
            return
        age, samples = body
        end = period - age
        # A node whose packets come near the edge of a period must not hop between two on a little jitter.
        expected = node.heard + count
        just_late = end == expected + 1 and 4 * phase < self.period_ms
        just_early = end == expected - 1 and 4 * phase >= 3 * self.period_ms
        if (just_late or just_early) and follows and not node.layout.node.quiet:
            end = expected
        node.heard, start = end, max(end - count + 1, self._now - self._wait)
        if start > end:
            counts.late += 1
            self._stale += 1
            return
        counts.accepted, self._stale = counts.accepted + 1, 0
        for at in range(start, end + 1):
            self._rows[at % len(self._rows)][node.place] = samples[at - end - 1]
        if start < self._first:
            self._first = start
        if end > self._last:
            self._last = end

    def _is_new(self, node: _Sender, sequence: int, period: int) -> bool:
        """For a packet that is not simply the next."""
        ahead, back, idle = (
            (sequence - node.sequence) & 0xFFFF,
            (node.sequence - sequence) & 0xFFFF,
            period - node.heard,
        )
        patience = self._wait if sequence == 0 else 2 * self._wait + 1
        if not node.seen:
            node.seen = 1
        elif 0 < ahead < 0x8000 and sequence != 0:
            self.counts.lost += ahead - 1
            node.seen = (node.seen << min(ahead, REMEMBERED) | 1) & _WINDOW
        elif back >= REMEMBERED or idle >= patience:
            self.counts.reboots += 1
            node.seen = 1
        elif node.seen >> back & 1:
            self.counts.repeated += 1
            return False
        else:  # it was overtaken, so its arrival says nothing of when it was sampled
            self.counts.late += 1
            self.counts.lost -= self.counts.lost > 0
            node.seen |= 1 << back
            return False
        node.sequence = sequence
        return True

    def _close(self) -> Iterator[Fused]:
        assert self._now is not None
        period, missing = self._now - self._wait, []
        row = self._rows[period % len(self._rows)]
        for node in self._nodes if _UNHEARD in row else ():
            if row[node.place.start] == _UNHEARD:
                quiet = node.layout.node.quiet
                alive = quiet and node.seen and period - node.heard <= 2 * self._heartbeat
                row[node.place] = bytes(quiet if quiet and alive else node.layout.missing)
                missing += [] if alive else [node.layout.node.name]
        symbols = np.frombuffer(row, np.uint8)[self._order].astype(np.int64)
        row[:] = self._blank
        self._now += 1
        if period >= self._first:
            answer, time = self._evaluator.run(symbols[None]), period * self.period_ms / 1000
            yield Fused(time, answer.decision.item(), answer.score.item(), symbols.tolist(), missing)
