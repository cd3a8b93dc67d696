"""When a session repeats a request, on a simulated clock."""

import struct
from collections import deque
from types import SimpleNamespace

import pytest

from phiq.hil.transport import session
from phiq.hil.transport.frames import Decoder, Frame
from phiq.hil.transport.session import Command, Session


class Line:
    """A device that takes `seconds` over each new request, behind a line that loses the sends numbered in `lost`."""

    name, byte_seconds, last_heard = "line", 0.0, b""

    def __init__(self, seconds, lost=()):
        self.seconds, self.lost, self.now, self.free_at, self.sends, self.served = seconds, lost, 0.0, 0.0, 0, 0
        self.replies = deque()

    def send(self, wire):
        [frame] = Decoder().feed(wire)
        self.sends += 1
        if self.sends in self.lost:
            return
        if frame.type == Command.HELLO:
            frame = frame._replace(payload=struct.pack("<B4sIHHHB", 1, frame.payload[:4], 0, 0, 240, 240, 1))
        self.free_at = max(self.free_at, self.now) + (self.seconds if frame.sequence != self.served else 0)
        self.served = frame.sequence
        self.replies.append((self.free_at, Frame(frame.type | 0x80, frame.sequence, frame.payload)))

    def receive(self, _):
        self.now += 0.005
        return [self.replies.popleft()[1]] if self.replies and self.replies[0][0] <= self.now else []


def exchanged(line, monkeypatch):
    monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: line.now))
    opened, requests = Session(line), [bytes([k]) for k in range(40)]
    assert [opened.request(Command.VECTORS, each) for each in requests] == requests
    return opened.resent


@pytest.mark.parametrize("seconds", [0.3, 1, 4])
def test_a_slow_device_is_not_buried_in_repeats(seconds, monkeypatch):
    assert exchanged(Line(seconds), monkeypatch) <= 6


def test_a_lossy_line_stays_quick(monkeypatch):
    line = Line(0.01, lost={k for k in range(3, 200) if k % 3})
    assert exchanged(line, monkeypatch) > 70
    assert line.now < 6
