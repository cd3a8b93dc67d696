"""A calibration as a device stores it, in either of two slots. docs/protocol.md has the layout."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.formats.calibration import Placed
from phiq.core.formats.fits import Fit
from phiq.core.model.design import Design

VERSION = 1
HEAD = struct.Struct("<BII16s")
HASH_AT, UNIT_AT = 5, 9
WORD = 4  # flash is written a word at a time
LOCK_BYTES = 32  # at the end of a slot, in firmware that can be locked
STATES = ("good", "blank", "damaged", "for another design", "of another version")


@dataclass(frozen=True)
class Slot:
    generation: int
    """A counter. Of two good slots, the one with the higher generation is active."""
    unit: str
    placed: tuple[Placed, ...]
    fits: tuple[Fit, ...] | None = None
    """The unit's fits, which only a loadable image's record has."""


def slot_size(design: Design) -> int:
    """Return the bytes in one of the design's slots, counting the padding and the CRC."""
    body = sum(len(channel.thresholds) * design.code_type.size + 1 for channel in design.channels)
    return -(-(HEAD.size + body) // WORD) * WORD + 4


def pack(design: Design, generation: int, unit: str, placed: Sequence[Placed]) -> bytes:
    """Return the bytes of a slot that holds one unit's thresholds."""
    thresholds = np.array([t for each in placed for t in each.thresholds], design.code_type.dtype)
    body = HEAD.pack(VERSION, generation, int(design.hash, 16), unit.encode()) + thresholds.tobytes()
    return sealed((body + bytes(each.falling for each in placed)).ljust(slot_size(design) - 4, b"\0"))


def sealed(body: bytes) -> bytes:
    """Return the bytes with their CRC-32 appended."""
    return body + zlib.crc32(body).to_bytes(4, "little")


def is_sealed(data: bytes) -> bool:
    return sealed(data[:-4]) == data


def unpack(design: Design, data: bytes) -> Slot | None:
    """Unpack a slot, or return None unless it is an intact record of this design."""
    _, generation, _, unit = HEAD.unpack_from(data)
    counts = [len(channel.thresholds) for channel in design.channels]
    thresholds = np.frombuffer(data, design.code_type.dtype, sum(counts), HEAD.size)
    parts = np.split(thresholds, np.cumsum(counts)[:-1])
    falling = data[HEAD.size + thresholds.nbytes :]
    placed = tuple(Placed(thresholds=part.tolist(), falling=bool(falling[c])) for c, part in enumerate(parts))
    slot = Slot(generation, unit.rstrip(b"\0").decode(errors="replace"), placed)
    return slot if pack(design, generation, slot.unit, placed) == data else None


def state_of(design: Design, data: bytes) -> str:
    """Return a slot's state, one of STATES, as a device must find it."""
    version, _, design_hash, _ = HEAD.unpack_from(data)
    if version != VERSION:
        return "blank" if version in (0, 0xFF) else "of another version"
    if design_hash != int(design.hash, 16):
        return "for another design"
    return "good" if is_sealed(data) else "damaged"


def read(design: Design, data: bytes) -> tuple[str, Slot | None]:
    """Return a slot's state, one of STATES, and its content if it is good."""
    own = data[: slot_size(design)]
    return state_of(design, own), unpack(design, own)


def is_damaged(design: Design, data: bytes) -> bool:
    """Whether a record is damaged, even in its version or hash, where a device takes it for another design's."""
    _, generation, _, unit = HEAD.unpack_from(data)
    restored = HEAD.pack(VERSION, generation, int(design.hash, 16), unit) + data[HEAD.size :]
    return state_of(design, data) == "damaged" or (restored != data and state_of(design, restored) == "good")
