"""Sends vectors to a device that holds a design, and reads its answers."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from phiq.core.arrays import Ints
from phiq.core.errors import DeviceError
from phiq.core.formats.loadable import Image
from phiq.core.model.program import Program
from phiq.core.model.shape import shape_hash
from phiq.core.reference.evaluator import Answers
from phiq.core.reference.windowing import Stream
from phiq.hil.transport.link import Interruption
from phiq.hil.transport.session import MOST_TRIES, REFLASH, Command, Session, Unsupported

Result = TypeVar("Result")
CHUNK = 4096
UNCOUNTED = 0xFFFF
FLOATING, UNKNOWN_LEVEL = 2, 3  # a pin's level, when it is neither 0 nor 1


class SiteAction(IntEnum):
    """What a SITE request asks for. The first three are for the node's loop, and the rest for the state of VECTORS."""

    AFRESH = 1
    FURTHER = 2
    AS_STORED = 3
    BEGIN = 4
    ADD_MODE = 5
    LOAD = 6
    SAVE = 7
    REPORT = 8


@dataclass(frozen=True)
class Timing:
    calls: int = 0
    total: int = 0
    worst: int = 0

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.calls + other.calls, self.total + other.total, max(self.worst, other.worst))


def _answers(table: NDArray[np.void]) -> Answers:
    symbols, scores, decision = (table[field].astype(np.int64) for field in ("symbols", "scores", "decision"))
    if "outside" not in (table.dtype.names or ()):
        return Answers(symbols, scores, decision)
    # A flag above 1 says that NAME_estimate or NAME_outside disagrees with NAME_step. It must mismatch.
    return Answers(symbols, scores, decision, table["outside"].copy())


class Device:
    def __init__(self, session: Session, program: Program, remedy: str = REFLASH, any_design: bool = False) -> None:
        """`remedy` is the advice if the device holds another design. `any_design` allows one of the same shape."""
        self.any_design = any_design
        self.session, self.program, self.design, self._remedy = session, program, program.design, remedy
        self._values = program.design.on_values
        self.name = session.link.name
        self.resets = 0
        self.timing = Timing()
        """The cycle counts of the last run. There are no calls if the device cannot count cycles."""
        self._counts_cycles = True
        self._confirm()

    @cached_property
    def image(self) -> Image | None:
        """The description of the device's loadable image, or None if its firmware is not loadable."""
        try:
            return Image.unpack(self.session.request(Command.IMAGE))
        except (Unsupported, struct.error):
            return None

    def restart(self, seed: int = 0) -> None:
        self.session.greet(seed)
        self._confirm()

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Call `attempt`, and call it again after each reset or lost link, a few times. It must restart the device."""
        for _ in range(MOST_TRIES):
            try:
                return attempt()
            except Interruption:
                if not self.session.link.reopen():
                    raise
                self.resets += 1
        return attempt()

    def run(self, codes: Ints, seed: int) -> Iterator[tuple[int, Answers]]:
        """Restart the device from `seed`, and yield its answers in chunks, each with its first row's number."""
        self.timing = Timing()
        reached: int | None = None

        def chunk(start: int) -> Answers:
            nonlocal reached
            in_step, reached = reached == start, None
            if not in_step:
                self.restart(seed)
                for at in range(0, start if self.program.stateful else 0, CHUNK):  # a reset loses the state
                    self.ask(codes[at : at + CHUNK])
                self._take_timing()  # discard the counts of earlier calls
            answers = self.ask(codes[start : start + CHUNK])
            self.timing += self._take_timing()
            reached = start + CHUNK
            return answers

        for start in range(0, len(codes), CHUNK):
            yield start, self.retrying(partial(chunk, start))

    def ask(self, codes: Ints) -> Answers:
        """Return the device's answers to these vectors, from its present state. With a window, send feature values."""
        identity, answer, misfit = self.session.identity, self._answer_type, self._misfit
        vectors = codes.astype(self._values.code_type.dtype, order="C")
        batch = min(identity.request_payload // vectors[0].nbytes, identity.reply_payload // answer.itemsize)
        if batch == 0:
            raise misfit
        batches = [vectors[start : start + batch] for start in range(0, len(vectors), batch)]
        typical = len(batches[0]) * answer.itemsize
        replies = self.session.exchange(Command.VECTORS, [b.tobytes() for b in batches], typical)
        if any(len(reply) != len(b) * answer.itemsize for reply, b in zip(replies, batches, strict=True)):
            raise misfit
        return _answers(np.frombuffer(b"".join(replies), answer))

    def stream(self, codes: Ints, due: Stream, seed: int, actions: Sequence[SiteAction] = ()) -> Stream:
        """Stream samples to the device, and return its windows. Stops if a window or a class ends sooner than `due`."""
        return self.retrying(lambda: self._stream(codes, due, seed, actions))

    def _stream(self, codes: Ints, due: Stream, seed: int, actions: Sequence[SiteAction]) -> Stream:
        self.restart(seed)
        for action in actions:
            self.act(action)
        self._take_timing()
        samples, values = codes.astype(self.design.code_type.dtype, order="C"), self._values
        ended = np.dtype([("values", values.code_type.dtype, (len(values.inputs),)), *self._answer_type.descr])
        if (most := (self.session.identity.request_payload - 1) // samples[0].nbytes) == 0:
            raise self._misfit
        stops = sorted({0, len(codes), *(due.ends + 1).tolist(), *(each + 1 for each in due.changes)})
        spans = [(at, min(at + most, end)) for start, end in pairwise(stops) for at in range(start, end, most)]
        before, latest, ends, windows, timing = np.r_[0, due.latest], list[int](), list[int](), [], Timing()
        for number, (start, end) in enumerate(spans, 1):
            reply = self.session.request(Command.STREAM, bytes([before[start]]) + samples[start:end].tobytes())
            if number % (CHUNK // most) == 0 or end == len(codes):  # before its counts can wrap
                timing += self._take_timing()
            if len(reply) not in (2, 2 + ended.itemsize) or not reply[0]:
                raise self._misfit
            latest += [before[start]] * (reply[0] - 1) + [reply[1]]
            if len(reply) > 2:
                ends.append(len(latest) - 1)
            windows.append(reply[2:])
            if len(latest) < end:
                break
        self.timing, table = timing, np.frombuffer(b"".join(windows), ended)
        return Stream(np.array(ends, np.int64), table["values"].astype(np.int64), _answers(table), np.array(latest))

    @property
    def _answer_type(self) -> np.dtype[np.void]:
        design = self.design
        scores = ("scores", design.score_type.dtype, (design.fusion.classes - 1,))
        if design.target:
            return np.dtype([("symbols", "u1", (0,)), ("outside", "u1"), scores, ("decision", "u1")])
        return np.dtype([("symbols", "u1", (len(design.channels),)), scores, ("decision", "u1")])

    @property
    def _misfit(self) -> DeviceError:
        return DeviceError(
            f"{self.name}: the firmware's channels or types are not this design's; run `phiq generate`, then {REFLASH}"
        )

    def packets(self, codes: Ints, seed: int, sequence: int = 0) -> list[tuple[int, bytes]]:
        """Return the packets that a node started from `seed` would send, each with the number of its row.

        Raises Unsupported if it cannot start from a `sequence` number other than 0.
        """
        return self.retrying(lambda: self._packets(codes, seed, sequence))

    def _packets(self, codes: Ints, seed: int, sequence: int) -> list[tuple[int, bytes]]:
        vectors, found, at = codes.astype(self._values.code_type.dtype, order="C"), list[tuple[int, bytes]](), 0
        self.restart(seed)
        most = min(self.session.identity.request_payload // vectors[0].nbytes, 255)
        if sequence:
            self.session.request(Command.SEQUENCE, struct.pack("<H", sequence))
        while at < len(vectors):
            reply = self.session.request(Command.PACK, vectors[at : at + most].tobytes())
            if not reply or not reply[0]:
                raise self._misfit
            at += reply[0]
            if len(reply) > 1:
                found.append((at - 1, reply[1:]))
        return found

    def sample(self, channel: int, count: int = 1) -> list[int | None]:
        """Read fresh codes from one of the device's sensors. None stands for no reading."""
        kind = self.design.code_type
        replies = self.session.exchange(Command.SAMPLE, [bytes([channel])] * count, kind.size)
        return [int.from_bytes(reply, "little", signed=kind.signed) if reply else None for reply in replies]

    def adapt(self, further: bool = False) -> None:
        """Make the node zero or learn afresh when its loop next runs, or with `further` learn one more mode."""
        self.act(SiteAction.FURTHER if further else SiteAction.AFRESH)

    def act(self, action: SiteAction) -> bytes:
        return self.session.request(Command.SITE, bytes([action]))

    def _take_timing(self) -> Timing:
        if self._counts_cycles:
            try:
                return Timing(*struct.unpack("<HIH", self.session.request(Command.CYCLES)))
            except (Unsupported, struct.error):
                self._counts_cycles = False
        return Timing()

    def _confirm(self) -> None:
        if self.any_design and not (self.image and self.image.shape == shape_hash(self.design)):
            fault = "has other inputs, classes or rules than this project's" if self.image else "is not loadable"
            raise DeviceError(f"{self.name}: its image {fault}; use the project that it was flashed from, or {REFLASH}")
        if not self.any_design and (held := self.session.identity.design_hash) != self.design.hash:
            raise DeviceError(f"{self.name}: it holds design {held}, not {self.design.hash}; {self._remedy}")
