"""Encodes and decodes the frames that docs/protocol.md describes."""

import struct
import zlib
from typing import NamedTuple

from cobs import cobs

_HEAD = struct.Struct("<BH")
_CRC_SIZE = 4
_LONGEST = 1 << 17  # no frame is this long, even encoded


class Frame(NamedTuple):
    type: int
    sequence: int
    payload: bytes


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_SIZE, "little")


def encode(frame: Frame) -> bytes:
    """Return a frame's bytes on the wire. The leading zero cuts off any noise that came before."""
    body = _HEAD.pack(frame.type, frame.sequence) + frame.payload
    return b"".join((b"\0", cobs.encode(body + _crc(body)), b"\0"))


class Decoder:
    """Picks the intact frames out of a stream, however it is split and whatever else it holds."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._text = b""

    def feed(self, data: bytes) -> list[Frame]:
        *pieces, rest = (self._unfinished + data).split(b"\0")
        self._unfinished = rest[-_LONGEST:]
        frames = []
        for piece in pieces:
            try:
                whole = cobs.decode(piece)
            except cobs.DecodeError:
                whole = b""
            body = whole[:-_CRC_SIZE]
            if len(body) >= _HEAD.size and whole[-_CRC_SIZE:] == _crc(body):
                frames.append(Frame._make((*_HEAD.unpack_from(body), body[_HEAD.size :])))
            else:
                self._text = (self._text + piece)[-_LONGEST:]
        return frames

    def take_text(self, *, idle: bool = False) -> bytes:
        """Return and clear the text that came between frames. On an `idle` line, unfinished bytes are text too."""
        text, self._text = self._text, b""
        if idle:
            text, self._unfinished = text + self._unfinished, b""
        return text

    def lacks(self, payload_size: int) -> int:
        """Return the fewest further bytes that could complete a frame with this much payload."""
        return max(1, _HEAD.size + payload_size + _CRC_SIZE + 2 - len(self._unfinished))
