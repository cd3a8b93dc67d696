"""SipHash-2-4, the MAC of Aumasson and Bernstein (2012), with which a host answers a locked unit's challenge."""

import struct

_MASK = (1 << 64) - 1
_START = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> (64 - bits)) & _MASK


def _rounds(v: list[int], count: int) -> None:
    for a, b, bits, turn in ((0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)) * count:
        total = (v[a] + v[b]) & _MASK
        v[a], v[b] = _rotated(total, turn), _rotated(v[b], bits) ^ total


def siphash(key: bytes, message: bytes) -> bytes:
    v: list[int] = [start ^ half for start, half in zip(_START, struct.unpack("<2Q", key) * 2, strict=True)]
    padded = message + bytes(7 - len(message) % 8) + bytes([len(message) % 256])
    for (word,) in struct.iter_unpack("<Q", padded):
        v[3] ^= word
        _rounds(v, 2)
        v[0] ^= word
    v[2] ^= 0xFF
    _rounds(v, 4)
    return (v[0] ^ v[1] ^ v[2] ^ v[3]).to_bytes(8, "little")
