"""Detecting when two devices send as one node: by their ids, and failing that by their sequence numbers."""

from array import array
from enum import Enum, auto
from typing import NamedTuple

from phiq.core.formats.packets import REMEMBERED

TURNS = 16  # switches between two rising sequences before they count as two devices
PATIENCE = 8  # packets that a device may lose in a row, and still count as live
MOST_FORMER = 4  # replaced devices that are remembered
MOST_STRAYS = 1024  # packets in a row that continue neither sequence, before both are given up
_MARKS = 256
_SKIPPED, _BEFORE = 0, -1


class Finding(Enum):
    REPLACED = auto()
    """This device has taken another's place."""
    STRAGGLER = auto()
    """An old packet of a device that has been replaced."""
    CLASH = auto()


class _SenderHistory(NamedTuple):
    """The periods in which a device was first and last heard, and its last sequence number."""

    first: int
    last: int
    sequence: int


class _Run:
    """A rising sequence, with the hashes of its latest packets."""

    __slots__ = ("head", "marks")

    def __init__(self, sequence: int, mark: int) -> None:
        self.head, self.marks = sequence, array("q", [_BEFORE]) * _MARKS
        self.marks[sequence % _MARKS] = mark

    def explains(self, sequence: int, mark: int) -> bool:
        """Whether a packet repeats one of this run's, or is one of them that arrived late. `mark` is its hash."""
        back, own = (self.head - sequence) & 0xFFFF, self.marks[sequence % _MARKS]
        return back < _MARKS and (own in (mark, _SKIPPED) or (own == _BEFORE and back < REMEMBERED))

    def extend(self, sequence: int, mark: int) -> None:
        while (head := (self.head + 1) & 0xFFFF) != sequence:
            self.head, self.marks[head % _MARKS] = head, _SKIPPED
        self.head, self.marks[sequence % _MARKS] = sequence, mark


class CollisionDetector:
    """Tracks which device sends as one node. Its size is bounded, however many devices claim the node."""

    def __init__(self, batch: int, heartbeat: int) -> None:
        """`heartbeat` is 1 for a node that is never silent."""
        self.rivals: tuple[str, str] | tuple[int, int] | None = None
        """While there is a clash: the two devices, or the numbers that the two sequences have reached."""
        self._patience, self._absence = PATIENCE * heartbeat, REMEMBERED * batch * heartbeat
        self._device: str | None = None
        self._former: dict[str, _SenderHistory] = {}
        self._first = self._last = self._sequence = 0
        self._run: _Run | None = None
        self._other: _Run | None = None
        self._turns = self._alone = self._strays = 0

    def hear(self, sequence: int, payload: bytes, period: int, device: str | None) -> Finding | None:
        """Record a packet. Return what it shows about the node's device, or None if there is nothing to report."""
        if device is not None:
            if device != self._device and (finding := self._change(device, sequence, period)):
                return finding
            self._last, self._sequence = period, sequence
        run = self._run
        if run and sequence == run.head + 1 and not (self._other or self.rivals):  # nearly every packet
            run.head, run.marks[sequence % _MARKS] = sequence, hash(payload)
            return None
        self._follow(sequence, hash(payload))
        return Finding.CLASH if self.rivals else None

    def _change(self, device: str, sequence: int, period: int) -> Finding | None:
        earlier = self._former.get(device)
        recent = earlier and period - earlier.last <= self._absence
        if earlier and recent and sequence and 0 <= earlier.sequence - sequence < REMEMBERED and not self.rivals:
            return Finding.STRAGGLER
        before, spell = self._device, _SenderHistory(self._first, self._last, self._sequence)
        self._device, self._first, self._last, self._sequence = device, period, period, sequence
        if before is None:
            return None
        self._former.pop(device, None)
        if len(self._former) >= MOST_FORMER:
            # Among many devices that take turns, only one that is kept for long is ever seen to come back.
            gone = [name for name, each in self._former.items() if period - each.last > self._absence]
            del self._former[(gone or [*self._former])[-1]]
        self._former[before] = spell
        self._run, self._other, self._turns, self._alone = None, None, 0, 0
        # A device that is back from repair has been away for long, and has rebooted since.
        stayed_on = earlier and (recent or sequence > earlier.sequence)
        overlaps = spell.first <= period < spell.last - 1  # as when two rooms' files are joined end to end
        if stayed_on or overlaps or self.rivals:
            self.rivals = before, device
            return Finding.CLASH
        return Finding.REPLACED

    def _follow(self, sequence: int, mark: int) -> None:
        """Assign a packet to one of two rising sequences, and declare a clash if both keep rising.

        One device cannot cause that: repeats and late packets raise no sequence, and after a reboot only one rises.
        """
        runs = [run for run in (self._run, self._other) if run]
        ahead = {run: steps for run in runs if 0 < (steps := (sequence - run.head) & 0xFFFF) <= REMEMBERED}
        if any(run.explains(sequence, mark) for run in runs):
            return
        if not ahead:
            self._strays += 1
            if not self._other or sequence == 0 or self._strays > MOST_STRAYS:
                self._run, self._other = _Run(sequence, mark), self._run
                self._turns = self._alone = self._strays = 0
            return
        run, self._strays = min(ahead, key=ahead.__getitem__), 0
        run.extend(sequence, mark)
        if run is self._run:
            self._alone += 1
            if self._alone > self._patience:
                self._other, self._turns, self.rivals = None, 0, None
        else:
            self._run, self._other, self._turns, self._alone = run, self._run, self._turns + 1, 0
            if self._turns >= TURNS and self._other:
                self.rivals = self._other.head, sequence
