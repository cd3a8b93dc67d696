"""The fusion centre: packets to periods, and periods to decisions. The generated C centre follows the same rules."""

import logging
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phiq.core.formats.packets import HEAD, REMEMBERED, PacketLayout, layouts, sender_of
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.core.model.rules import shown_score
from phiq.core.reference.evaluator import Evaluator
from phiq.core.reference.faults import FaultMonitor, fault_times

logger = logging.getLogger(__name__)

LONGEST_GAP = 100_000  # periods; a clock that jumps further has been set, and is not caught up with
SPARE = 8  # packets that a gap may hold beyond what its time allows, since arrivals jitter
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


class _Fused(NamedTuple):
    time: float
    """When the period began, in seconds."""
    decision: int
    score: int
    """With more than two classes, this is the score of the class decided."""
    symbols: list[int]
    missing: list[str]
    """The nodes that had nothing for this period, and are not just silent."""


class Fused(_Fused):
    """One period's decision. The attributes below are no part of the tuple, which programs unpack as five values."""

    site: str | None = None
    fault: str | None = None
    """A channel that is in fault, if any is."""
    reliable: bool = True
    """False if no channel was heard, or if the decision is no alarm during a fault or while an alarm is held."""
    alarm: bool = False
    """Whether a centre's alarm pin would be on: for the decision, an alarm that is held, or a fault."""


class Centre:
    """The tables, rule and packet layouts that all gateways of one design share."""

    def __init__(self, design: Design) -> None:
        program = program_of(design)
        share = program.design  # its channels are the symbols that the nodes send
        assert share.network
        self.tag, self.period_ms, self.network = program.tag, share.setup.period_ms, share.network
        self.layouts = layouts(share)
        self._order = np.argsort([c for node in share.network.nodes for c in node.channels])
        self._evaluator, self._rule, self._remembers = Evaluator(share), share.rule, share.remembers
        self.fault_times, self.names = fault_times(program), [each.name for each in share.channels]
        self._no_reading = np.array([each.levels - 1 for each in share.channels])
        self._raises, self._fault_alarms = share.setup.alarms(share.labels), share.setup.fault_alarms

    def decide(self, periods: Sequence["Period"]) -> list[Fused]:
        """Decide a batch of periods, since a call costs far more than a period. Each gateway's must be in order."""
        if not periods:
            return []
        gateways, times, rows, missing, suspects = zip(*periods, strict=True)
        symbols = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)[:, self._order].astype(np.int64)
        scores = self._evaluator.scores(symbols)
        if self._remembers:
            decisions, places = np.empty(len(rows), np.int64), dict[Gateway, list[int]]()
            for place, gateway in enumerate(gateways):
                places.setdefault(gateway, []).append(place)
            for gateway, own in places.items():
                decisions[own], gateway.memory = self._rule.run(scores[own], gateway.memory)
        else:
            decisions, _ = self._rule.run(scores)
        shown = shown_score(scores, decisions)
        fused = list(map(Fused, times, decisions.tolist(), shown.tolist(), symbols.tolist(), missing))
        absent: list[list[int]] = [[] for _ in fused]
        for place, channel in np.argwhere(symbols == self._no_reading).tolist():
            absent[place].append(channel)
        for each, gateway, unheard, suspect in zip(fused, gateways, absent, suspects, strict=True):
            each.site = gateway.name
            self._watch(each, gateway.monitor, unheard, suspect)
        return fused

    def _watch(self, fused: Fused, monitor: FaultMonitor, absent: list[int], suspect: Set[int]) -> None:
        raises = self._raises[fused.decision] if len(absent) < len(self.names) else None
        monitor.step(absent, suspect and suspect - {*absent}, raises)
        in_fault = monitor.failed is not None
        fused.fault = None if monitor.failed is None else self.names[monitor.failed]
        fused.alarm = monitor.alarm or (in_fault and self._fault_alarms)
        fused.reliable = raises is not None and (raises or not (monitor.alarm or in_fault))


Period = tuple["Gateway", float, bytes, list[str], Set[int]]
"""A period to be decided: its gateway and time, its symbols in the nodes' order, missing nodes and suspect channels."""


@dataclass(slots=True)
class _Sender:
    layout: PacketLayout
    place: slice
    sequence: int = 0
    seen: int = 0
    """A mask whose bit k says that the sequence number k before the newest has arrived. 0 until the node is heard."""
    heard: int = 0
    """The period of its newest sample."""


class Gateway:
    """Sorts one site's packets into periods, and decides each period once `batch` more have ended.

    Times are in milliseconds, on any clock.
    """

    def __init__(self, design: Design | Centre, name: str | None = None) -> None:
        self.centre = centre = design if isinstance(design, Centre) else Centre(design)
        self.name, self.counts = name, Counts()
        self.memory: Any = None
        """The state that the rule keeps between periods."""
        self.monitor = FaultMonitor(len(centre.names), centre.fault_times)
        self._suspect = frozenset[int]()
        self.tag, self.period_ms = centre.tag, centre.period_ms
        self._wait, self._heartbeat = centre.network.batch, centre.network.heartbeat
        self._nodes, start = [], 0
        for layout in centre.layouts:
            self._nodes.append(_Sender(layout, slice(start, start := start + len(layout.missing))))
        self._blank = bytes([_UNHEARD]) * start
        self._rows = [bytearray(self._blank) for _ in range(self._wait + 2)]
        self._now: int | None = None
        self._first = self._last = self._stale = 0

    @property
    def place(self) -> str:
        """Return the prefix that names this site in a message."""
        return "" if self.name is None else f"site {self.name!r}: "

    def advance(self, now_ms: int) -> Iterator[Fused]:
        """Yield the decisions that have come due. Call this before each `receive`, and whenever time passes."""
        for period in self.due(now_ms):
            yield from self.centre.decide([period])

    def is_due(self, now_ms: int) -> bool:
        """Whether `due` has anything to do at this time. For most packets it has not."""
        return now_ms // self.period_ms != self._now or self._stale >= MOST_STALE

    def due(self, now_ms: int) -> Iterator[Period]:
        """Advance the clock and yield the periods that are ready, undecided, so that many can be decided at once."""
        period = now_ms // self.period_ms
        if clock_ahead := self._stale >= MOST_STALE:  # a wrong time has put the clock ahead of the packets
            logger.warning(
                f"{self.place}packets keep coming with times in the past, "
                "so the gateway has set its clock back to theirs"
            )
        if self._now is None or clock_ahead or abs(period - self._now) > LONGEST_GAP:
            yield from self.waiting()
            self._stale = 0
            self._now, self._first, self._last = period, period + 1, period - self._wait - 1
            for node in self._nodes:
                node.seen = 0
        while self._now < period:
            if closed := self._close():
                yield closed

    def waiting(self) -> Iterator[Period]:
        """Close and yield the periods that have samples and still wait for more, as when the input ends."""
        while self._now is not None and self._now - self._wait <= self._last:
            if closed := self._close():
                yield closed

    def _admits(self, number: int, sequence: int, payload: bytes, period: int, device: str | None) -> bool:
        """Whether to accept a valid packet as coming from node `number`. The C centre accepts them all."""
        return True

    def receive(self, payload: bytes, now_ms: int, device: str | None = None) -> None:
        counts, (period, phase) = self.counts, divmod(now_ms, self.period_ms)
        if len(payload) < HEAD.size:
            counts.damaged += 1
            return
        design_tag, number, sequence, count = HEAD.unpack_from(payload)
        number, suspect = sender_of(number, len(self._nodes))
        if design_tag != self.tag:
            counts.other_design += 1
            return
        if number >= len(self._nodes) or (body := (node := self._nodes[number]).layout.unpack(payload)) is None:
            counts.damaged += 1
            return
        if not self._admits(number, sequence, payload, period, device):
            return
        follows = node.seen and sequence == (node.sequence + 1) & 0xFFFF
        if follows:  # nearly every packet, so skip the call to _is_new
            node.sequence, node.seen = sequence, (node.seen << 1 | 1) & _WINDOW
        elif not self._is_new(node, sequence, period):
            return
        age, samples = body
        end = period - age
        if follows and end != node.heard + count and not node.layout.node.quiet:
            end = self._without_jitter(end, node.heard + count, phase)
        node.heard = end
        if suspect or self._suspect:
            own = set(node.layout.node.channels)
            self._suspect = self._suspect | own if suspect else self._suspect - own
        self._keep(node, samples, end - count + 1, end)

    def _without_jitter(self, end: int, expected: int, phase: int) -> int:
        """Return a packet's last period. A little jitter near a period's edge must not move it to another."""
        just_late = end == expected + 1 and 4 * phase < self.period_ms
        just_early = end == expected - 1 and 4 * phase >= 3 * self.period_ms
        return expected if just_late or just_early else end

    def _keep(self, node: _Sender, samples: Sequence[bytes], start: int, end: int) -> None:
        """Store a packet's samples for the periods from `start` to `end`, unless those are already decided."""
        assert self._now is not None
        counts = self.counts
        if start < (oldest := self._now - self._wait):
            start = oldest
        if start > end:
            counts.late += 1
            self._stale += 1
            return
        counts.accepted, self._stale = counts.accepted + 1, 0
        rows = self._rows
        for at in range(start, end + 1) if start < end else (end,):
            rows[at % len(rows)][node.place] = samples[at - end - 1]
        if start < self._first:
            self._first = start
        if end > self._last:
            self._last = end

    def _is_new(self, node: _Sender, sequence: int, period: int) -> bool:
        """Whether to use a packet that is out of sequence. Count the loss, reboot, repeat or late arrival it shows."""
        ahead, back, idle = (
            (sequence - node.sequence) & 0xFFFF,
            (node.sequence - sequence) & 0xFFFF,
            period - node.heard,
        )
        patience = self._wait if sequence == 0 else 2 * self._wait + 1
        if not node.seen:
            node.seen = 1
        elif 0 < ahead < 0x8000 and not (sequence < node.sequence and self._restarted(sequence, ahead, idle)):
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

    def _restarted(self, sequence: int, ahead: int, idle: int) -> bool:
        """Whether a sequence number that wrapped means a reboot, as the node had no time to send the packets between.

        Its clock may run an eighth fast, and failing sensors may halve its batches.
        """
        return sequence == 0 or (ahead > SPARE and (ahead - ahead // 8 - SPARE) * (self._wait + 1) // 2 > idle)

    def _close(self) -> Period | None:
        """Move on by one period. Return the oldest open one with absent nodes filled in, or None before any data."""
        assert self._now is not None
        period, missing = self._now - self._wait, []
        row = self._rows[period % len(self._rows)]
        for node in self._nodes if _UNHEARD in row else ():
            if row[node.place.start] == _UNHEARD:
                quiet = node.layout.node.quiet
                alive = quiet and node.seen and period - node.heard <= 2 * self._heartbeat
                row[node.place] = bytes(quiet if quiet and alive else node.layout.missing)
                missing += [] if alive else [node.layout.node.name]
        symbols, row[:] = bytes(row), self._blank
        self._now += 1
        return (
            (self, period * self.period_ms / 1000, symbols, missing, self._suspect) if period >= self._first else None
        )
