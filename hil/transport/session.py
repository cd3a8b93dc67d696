"""The host's end of the protocol: a greeting, then requests that each get their reply or raise DeviceError."""

import os
import struct
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from phiq.core.errors import DeviceError
from phiq.firmware.project.key import Key
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.link import Interruption, Link
from phiq.hil.transport.siphash import siphash

VERSION = 1
GREETING_SECONDS = 8.0  # opening the port resets many boards, and a bootloader runs first
REPLY_SECONDS = 10.0
RESEND_SECONDS = 0.25
BACK_OFF = 1.5  # each further repeat of a request waits this much longer
MOST_TRIES = 3  # after resets, with no progress between them
SALT_SIZE = 8
CHALLENGES = 4  # the last challenge depends on when each request arrived, which makes it harder to replay

REFLASH = "flash it again with `phiq flash`"
_REPLY, _REFUSAL, _NO_SESSION, _UNKNOWN_TYPE, _STATEFUL = 0x80, 0xFF, b"\x01", b"\x02", 1
_LOCKED = b"\x04"
_IDENTITY = struct.Struct("<B4sIHHHB")


class Command(IntEnum):
    HELLO = 1
    GOODBYE = 2
    VECTORS = 3
    CYCLES = 4
    SAMPLE = 5
    STATUS = 6
    READ = 7
    WRITE = 8
    PACK = 9
    SEQUENCE = 10
    PLAY = 11
    FEED = 12
    FEED_NOTICE = 13
    STREAM = 14
    IMAGE = 15
    COUNTS = 16
    KEEP_FEEDS = 17
    CHALLENGE = 18
    UNLOCK = 19
    LOCK = 20
    BUS = 21
    INPUT = 22
    PUBLISH = 23
    SITE = 24


GOODBYE = encode(Frame(Command.GOODBYE, 0, b""))
"""The bytes that hand a device back to its own work."""


@dataclass(frozen=True)
class Identity:
    """What a device says of itself."""

    design_hash: str
    board: str
    unit: str
    window: int
    request_payload: int
    reply_payload: int
    stateful: bool


class Unsupported(DeviceError):
    """The device does not know a command."""


class Locked(DeviceError):
    """The device is locked, and this host has not shown that it has the key."""


class _Sent(NamedTuple):
    request: int
    sequence: int
    wire: bytes


class Session:
    def __init__(self, link: Link, key: Key | None = None) -> None:
        self.link, self._key = link, key
        self.resent = 0
        """Frames sent again because they, or their replies, were lost."""
        self._slowest: float | None = None
        """About the longest that a recent reply took, in seconds."""
        self._repeated: tuple[int, float] | None = None
        """The number of the last request that was answered after a repeat, and how long that took."""
        self._unlocked = False
        self.greet(0)

    def greet(self, seed: int) -> None:
        """Start a new session, in which the device restarts its state from `seed`."""
        self.identity, self._sequence = _greet(self.link, seed), 0
        if self._unlocked and self.is_refused():  # a greeting alone does not stop a locked unit's loop
            self.unlock()

    def request(self, command: Command, payload: bytes = b"") -> bytes:
        return self.exchange(command, [payload], 0)[0]

    def exchange(self, command: Command, requests: Sequence[bytes], reply_size: int) -> list[bytes]:
        """Send requests, and return their replies. `reply_size` is a typical reply's, and only affects the waiting."""
        try:
            return self._exchange(command, requests, reply_size)
        except Locked:  # a unit locks itself again after a silence, and a refused request has not run
            self.unlock()
            return self._exchange(command, requests, reply_size)

    def unlock(self) -> None:
        """Answer the device's challenge, if it is locked. Raises Unsupported if its firmware has no lock."""
        if not (challenge := self._exchange(Command.CHALLENGE, [b""], 0)[0]):
            return
        name = f"{self.link.name}: {f'unit {self.identity.unit}' if self.identity.unit else 'the unit'}"
        if self._key is None:
            raise Locked(f"{name} is locked; give the folder of its project, which has the key")
        if not self._key.path.exists():
            raise Locked(f"{name} is locked, and there is no {self._key.path}; copy it from the project that locked it")
        for _ in range(CHALLENGES - 1):
            challenge = self._exchange(Command.CHALLENGE, [b""], 0)[0]
        answer = siphash(self._key.for_unit(challenge[:SALT_SIZE]), challenge[SALT_SIZE:])
        try:
            self._exchange(Command.UNLOCK, [answer], 0)
        except Locked:
            raise Locked(
                f"{name} is locked with another key than {self._key.path}; use the project that locked it"
            ) from None
        self._unlocked = True

    def is_refused(self) -> bool:
        """Whether the device turns down a request because it is locked."""
        try:
            self._exchange(Command.VECTORS, [b""], 0)
        except Locked:
            return True
        return False

    def _exchange(self, command: Command, requests: Sequence[bytes], reply_size: int) -> list[bytes]:
        replies = [b""] * len(requests)
        unsent = deque(range(len(requests)))
        unanswered: deque[_Sent] = deque()
        answered_at = tried_at = time.monotonic()
        repeats = 0
        while unsent or unanswered:
            self._send_more(command, requests, unsent, unanswered)
            for frame in self.link.receive(reply_size):
                if frame.type & _REPLY and any(sent.sequence == frame.sequence for sent in unanswered):
                    self._check(command, frame)
                    # A line keeps its order, so whatever went out before this request is lost.
                    while (sent := unanswered.popleft()).sequence != frame.sequence:
                        unsent.appendleft(sent.request)
                        self.resent += 1
                    replies[sent.request] = frame.payload
                    if repeats:  # there is no telling yet which copy was answered
                        self._repeated = frame.sequence, time.monotonic() - answered_at
                    else:
                        self._note_delay(time.monotonic() - answered_at)
                    answered_at = tried_at = time.monotonic()
                    repeats = 0
                elif frame.type & _REPLY and self._repeated and self._repeated[0] == frame.sequence:
                    self._note_delay(self._repeated[1])  # a second answer shows that the first was only slow
            if not unanswered:
                continue
            on_the_line = (len(unanswered[0].wire) + reply_size) * len(unanswered) * self.link.byte_seconds
            if time.monotonic() - answered_at > REPLY_SECONDS + on_the_line:
                raise DeviceError(
                    f"{self.link.name}: the device stopped answering in mid-run, so there is no verdict "
                    f"(its last bytes were {repr(self.link.last_heard[-16:])[1:]}); "
                    "check its cable and power, and run again"
                )
            if time.monotonic() - tried_at > self._resend_delay() * BACK_OFF**repeats + on_the_line:
                self.link.send(unanswered[0].wire)  # under its old number, so that it cannot run twice
                self.resent += 1
                tried_at, repeats = time.monotonic(), repeats + 1
        return replies

    def _note_delay(self, seconds: float) -> None:
        self._slowest = max((self._slowest or 0) * 0.95, seconds)

    def _resend_delay(self) -> float:
        """Return the seconds to wait for a reply before a request's first repeat."""
        if self._slowest is None:
            return RESEND_SECONDS
        delay = min(2 * self._slowest + 0.02, REPLY_SECONDS / 2)
        # Once the line has shown that it loses frames, silence soon means another loss.
        return delay if self.resent else max(delay, RESEND_SECONDS)

    def _send_more(
        self, command: Command, requests: Sequence[bytes], unsent: deque[int], unanswered: deque[_Sent]
    ) -> None:
        """Send as many requests as fit: the agent holds the oldest frame, and its window holds those behind it."""
        # A device with state can repeat only its last reply, so it gets one request at a time.
        room = 0 if self.identity.stateful else self.identity.window
        room -= sum(len(sent.wire) for sent in list(unanswered)[1:])
        burst = []
        while unsent:
            sequence = (self._sequence + 1) & 0xFFFF
            wire = encode(Frame(command, sequence, requests[unsent[0]]))
            if unanswered and (room := room - len(wire)) < 0:
                break
            self._sequence = sequence
            unanswered.append(_Sent(unsent.popleft(), sequence, wire))
            burst.append(wire)
        if burst:
            self.link.send(b"".join(burst))

    def _check(self, command: Command, reply: Frame) -> None:
        """Raise the error for a reply that is a refusal."""
        if reply.type == _REFUSAL and reply.payload == _NO_SESSION:
            raise Interruption(
                f"{self.link.name}: the device keeps being reset in mid-run, so there is no verdict; "
                "check its power and watchdog, and run again"
            )
        if reply.type == _REFUSAL and reply.payload == _LOCKED:
            raise Locked(
                f"{self.link.name}: the unit locked itself again in mid-run, so there is no verdict; run again"
            )
        if reply.type != command | _REPLY:
            raise (Unsupported if reply.payload == _UNKNOWN_TYPE else DeviceError)(
                f"{self.link.name}: the device refused {command.name} (reason {reply.payload.hex()}); {REFLASH}"
            )


@contextmanager
def open_session(link: Link, key: Key | None = None) -> Iterator[Session]:
    """Greet the device, and hand it back to its own work at the end."""
    session = Session(link, key)
    try:
        yield session
    finally:
        with suppress(DeviceError):  # a device that misses the goodbye times out later
            link.send(GOODBYE)


def _greet(link: Link, seed: int) -> Identity:
    nonce = os.urandom(4)  # tells our reply from one that an earlier run left in a buffer
    hello = encode(Frame(Command.HELLO, 0, nonce + seed.to_bytes(4, "little")))
    start = next_try = time.monotonic()
    breaks = 0
    while (now := time.monotonic()) < start + GREETING_SECONDS:
        try:
            if now >= next_try:
                link.send(hello)
                next_try = now + RESEND_SECONDS + 100 * link.byte_seconds
            frames = link.receive(_IDENTITY.size)
        except Interruption:  # just after an upload, the port may still be the bootloader's
            if (breaks := breaks + 1) > MOST_TRIES or not link.reopen():
                raise
            continue
        for frame in frames:
            if frame.type == Command.HELLO | _REPLY and frame.payload[1:5] == nonce:
                return _identity(link, frame.payload)
    silence = f"{link.name}: no answer in {GREETING_SECONDS:g} s"
    if link.last_heard:
        raise DeviceError(
            f"{silence}, only other bytes ({repr(link.last_heard)[1:]}); "
            f"it runs other firmware or another baud rate, so {REFLASH}"
        )
    raise DeviceError(f"{silence}; check that this is the board's port, and that `phiq flash` was run")


def _identity(link: Link, payload: bytes) -> Identity:
    if payload[0] != VERSION or len(payload) < _IDENTITY.size:
        raise DeviceError(
            f"{link.name}: the device speaks protocol {payload[0]} and this phiq speaks {VERSION}; "
            f"run `phiq generate`, then {REFLASH}"
        )
    _, _, design_hash, window, request, reply, flags = _IDENTITY.unpack_from(payload)
    board, _, unit = payload[_IDENTITY.size :].decode(errors="replace").partition("\0")
    return Identity(f"{design_hash:08x}", board, unit, window, request, reply, bool(flags & _STATEFUL))
