"""A calibration as a device stores it, in either of two slots. docs/protocol.md has the layout."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Placed, calibrated
from phiq.core.formats.fits import Fit, cannot_correct, knots_of, most_segments
from phiq.core.model.design import Design

VERSION, FITS_VERSION = 1, 2
FIT_HEAD, KNOT = struct.Struct("<IB"), struct.Struct("<ii")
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
    """The unit's fits, which a record has if the image is loadable, or corrects its inputs."""

    def on(self, design: Design) -> Design:
        """Return the design as a unit with this record runs it."""
        if design.corrects_inputs:
            return design.replace(fits=knots_of(design, self.fits) if self.fits else None)
        return calibrated(design, self.placed)


def slot_size(design: Design) -> int:
    """Return the bytes in one of the design's slots, counting the padding and the CRC."""
    body = sum(len(channel.thresholds) * design.code_type.size + 1 for channel in design.channels)
    if design.corrects_inputs:  # the count of fits, each one's head and knots, and their CRC
        body = 1 + len(design.inputs) * (FIT_HEAD.size + KNOT.size) + most_segments(design) * KNOT.size + 4
    return -(-(HEAD.size + body) // WORD) * WORD + 4


def pack(design: Design, generation: int, unit: str, placed: Sequence[Placed]) -> bytes:
    """Return the bytes of a slot that holds one unit's thresholds."""
    thresholds = np.array([t for each in placed for t in each.thresholds], design.code_type.dtype)
    body = HEAD.pack(VERSION, generation, int(design.hash, 16), unit.encode()) + thresholds.tobytes()
    return sealed((body + bytes(each.falling for each in placed)).ljust(slot_size(design) - 4, b"\0"))


def fits_part(design: Design, generation: int, image: int, unit: str, fits: Sequence[Fit]) -> bytes:
    """Return the sealed start of a record of version 2. `image` is the hash of the image that its design is for."""
    if design.corrects_inputs and (fault := cannot_correct(design, fits)):
        raise InputError(f"unit {unit}: {fault}")
    head = HEAD.pack(FITS_VERSION, generation, image, unit.encode()) + bytes([len(fits)])
    knots = (FIT_HEAD.pack(fit.key, len(fit.knots)) + b"".join(KNOT.pack(*knot) for knot in fit.knots) for fit in fits)
    return sealed(head + b"".join(knots))


def pack_fits(design: Design, generation: int, unit: str, fits: Sequence[Fit]) -> bytes:
    """Return the bytes of a slot that holds only a unit's fits, for a design that corrects its inputs."""
    return fits_part(design, generation, 0, unit, fits).ljust(slot_size(design), b"\0")


def read_head(data: bytes) -> tuple[int, int, int, str]:
    """Return a record's version, its generation, the hash that it was made for, and its unit."""
    version, generation, made_for, unit = HEAD.unpack_from(data)
    return version, generation, made_for, unit.rstrip(b"\0").decode(errors="replace")


def read_fits(design: Design, data: bytes) -> tuple[Fit, ...] | None:
    """Return the fits of a record of version 2, or None if a device must find them damaged."""
    fits, at = [], HEAD.size + 1
    try:
        for _ in range(data[HEAD.size]):
            key, count = FIT_HEAD.unpack_from(data, at)
            at += FIT_HEAD.size + count * KNOT.size
            fits.append(Fit(key, tuple(KNOT.iter_unpack(data[at - count * KNOT.size : at]))))
    except struct.error:
        return None
    whole = at + 8 <= len(data) and is_sealed(data[: at + 4])
    return tuple(fits) if whole and not (design.corrects_inputs and cannot_correct(design, fits)) else None


def sealed(body: bytes) -> bytes:
    """Return the bytes with their CRC-32 appended."""
    return body + zlib.crc32(body).to_bytes(4, "little")


def is_sealed(data: bytes) -> bool:
    return sealed(data[:-4]) == data


def read(design: Design, data: bytes) -> tuple[str, Slot | None]:
    """Return a slot's state, one of STATES, as a device must find it, and its content if it is good."""
    data = data[: slot_size(design)]
    version, generation, design_hash, unit = read_head(data)
    if version == FITS_VERSION and design.corrects_inputs:
        fits = read_fits(design, data)
        return ("damaged", None) if fits is None else ("good", Slot(generation, unit, (), fits))
    if version != VERSION:
        return "blank" if version in (0, 0xFF) else "of another version", None
    if design.corrects_inputs or design_hash != int(design.hash, 16):
        return "for another design", None
    if not is_sealed(data):
        return "damaged", None
    counts = [len(channel.thresholds) for channel in design.channels]
    thresholds = np.frombuffer(data, design.code_type.dtype, sum(counts), HEAD.size)
    parts, falling = np.split(thresholds, np.cumsum(counts)[:-1]), data[HEAD.size + thresholds.nbytes :]
    placed = tuple(Placed(thresholds=part.tolist(), falling=bool(falling[c])) for c, part in enumerate(parts))
    return "good", Slot(generation, unit, placed) if pack(design, generation, unit, placed) == data else None


def is_damaged(design: Design, data: bytes) -> bool:
    """Whether a record is damaged, even in its version or hash, where a device takes it for another design's."""
    _, generation, _, unit = HEAD.unpack_from(data)
    if design.corrects_inputs:
        restored = bytes([FITS_VERSION]) + data[1:]
    else:
        restored = HEAD.pack(VERSION, generation, int(design.hash, 16), unit) + data[HEAD.size :]
    return read(design, data)[0] == "damaged" or (restored != data and read(design, restored)[0] == "good")
