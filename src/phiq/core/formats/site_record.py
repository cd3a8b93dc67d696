"""What a node took at its site, as it stores that in a slot, after any calibration. docs/protocol.md has the layout."""

import struct
import zlib

import numpy as np

from phiq.core.formats.slots import WORD, slot_size
from phiq.core.model.design import Design
from phiq.core.model.integers import IntType
from phiq.core.model.site import Mode, Site

VERSION = 3
HEAD = struct.Struct("4B")  # the version, the generation, the count of entries less one, and the unlike channel
NO_CHANNEL = 255


def stored_type(design: Design) -> IntType:
    """Return the type of the record's numbers. It has at least 16 bits, since a threshold is one of them."""
    return kind if (kind := design.watched_type).bits > 8 else IntType(16, signed=True)


def entry_numbers(design: Design) -> int:
    """Return how many numbers an entry has: a baseline for each input, or a mode's ranges and its threshold."""
    return 2 * len(design.channels) + 1 if design.learn else len(design.inputs)


def start_of(design: Design, calibrated: bool) -> int:
    """Return where the site's part of a slot begins."""
    return slot_size(design) if calibrated else 0


def record_size(design: Design, calibrated: bool) -> int:
    """Return the bytes of a slot's whole record: any calibration, and any site."""
    if not design.adaptation:
        return start_of(design, calibrated)
    entries = (design.learn.modes if design.learn else 1) * entry_numbers(design) * stored_type(design).size
    return start_of(design, calibrated) + -(-(HEAD.size + entries) // WORD) * WORD + WORD


def within(design: Design, room: int, calibrated: bool) -> Design:
    """Return the design with as many modes as a record of `room` bytes can hold, but at least one."""
    while design.learn and design.learn.modes > 1 and record_size(design, calibrated) > room:
        design = design.replace(learn=design.learn.replace(modes=design.learn.modes - 1))
    return design


def _crc(design: Design, data: bytes) -> int:
    """Return the register of a CRC-32 that starts from the design's hash, and is not inverted at the end."""
    return zlib.crc32(data, int(design.hash, 16) ^ 0xFFFFFFFF) ^ 0xFFFFFFFF


def pack(design: Design, site: Site, generation: int, calibration: bytes = b"") -> bytes:
    """Return the bytes that a node writes. `calibration` is the start of the slot, in firmware that has one."""
    entries = [[*np.column_stack([m.low, m.high]).ravel(), m.threshold] for m in site.modes] or [list(site.baselines)]
    head = HEAD.pack(VERSION, generation % 256, len(entries) - 1, NO_CHANNEL if site.unlike is None else site.unlike)
    body = calibration + head + np.array(entries, stored_type(design).dtype).tobytes()
    body = body.ljust(record_size(design, bool(calibration)) - WORD, b"\xff")
    return body + _crc(design, body).to_bytes(WORD, "little")


def read(design: Design, data: bytes, calibrated: bool) -> Site | None:
    """Return the site in a slot, or None unless the slot has an intact one of this design."""
    at, numbers = start_of(design, calibrated), entry_numbers(design)
    version, _, earlier, unlike = HEAD.unpack_from(data, at)
    fits = earlier < (design.learn.modes if design.learn else 1)
    if _crc(design, data[: record_size(design, calibrated)]) or version != VERSION or not fits:
        return None
    entries = np.frombuffer(data, stored_type(design).dtype, (earlier + 1) * numbers, at + HEAD.size)
    site = Site(unlike=unlike if unlike < len(design.watched) else None)
    if design.zero:
        return site._replace(baselines=tuple(entries.tolist()))
    modes = (Mode(tuple(own[:-1:2]), tuple(own[1::2]), own[-1]) for own in entries.reshape(-1, numbers).tolist())
    return site._replace(modes=tuple(modes))
