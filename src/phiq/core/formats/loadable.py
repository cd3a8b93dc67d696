"""The record of a loadable image: a unit's fit, and a design's parameters. docs/protocol.md has the layout."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats import slots
from phiq.core.formats.fits import Fit, placed
from phiq.core.formats.map_bytes import map_lines
from phiq.core.formats.spec_limits import smaller_design
from phiq.core.model.design import Design
from phiq.core.model.estimators import MAX_ESTIMATE
from phiq.core.model.integers import narrowest
from phiq.core.model.maps import WIDE_SLOPE
from phiq.core.model.rules import Constant
from phiq.core.model.shape import shape_hash

PARAMETERS_HEAD = struct.Struct("<IBB")
FRAMING = slots.HEAD.size + 1 + 2 * 4  # with the count of fits, and two CRCs
RECORD_SIZES = (512, 1024, 2048, 4096)
LEAST_CAPACITY = 256
HAS_CUTS = 0x80  # added to a table's size of score
IMAGE_REPLY = struct.Struct("<IIHH")


def constants(design: Design) -> list[Constant]:
    """Return the rule's constants and, for an estimator, then its bias and the ends of its range."""
    found = list(design.rule.constants.values())
    if target := design.target:
        own = (design.fusion.bias[0], target.scale.low, target.scale.high)
        found += [Constant(each, -MAX_ESTIMATE, MAX_ESTIMATE) for each in own]
    return found


def parameters(design: Design) -> bytes:
    """Return the design's rule, thresholds and tables as the bytes that a loadable image reads."""
    fusion, values = design.fusion, design.on_values
    data = PARAMETERS_HEAD.pack(int(design.hash, 16), design.score_type.size, fusion.width)
    data += np.array([each.value for each in constants(design)], "<i4").tobytes()
    if design.target:
        return data + b"".join(part for part, _ in map_lines(values, WIDE_SLOPE))
    data += bytes(each.levels - 1 for each in design.channels)
    for channel in design.channels:
        thresholds = np.array(channel.thresholds, values.code_type.dtype)
        data += bytes([len(thresholds)]) + thresholds.tobytes() + bytes(channel.symbols)
    data += _table(fusion.bias, (), None)
    return data + b"".join(_table(table.scores, table.channels, table.cuts) for table in fusion.tables) + b"\0"


def _table(scores: Sequence[int], channels: Sequence[int], cuts: Sequence[Sequence[int]] | None) -> bytes:
    kind = narrowest(min(scores), max(scores), signed=True)
    head = [kind.size, len(channels), *channels]
    if cuts:
        axes = [byte for c, own in zip(channels, cuts, strict=True) for byte in (c, len(own), *own)]
        head = [kind.size | HAS_CUTS, len(channels), *axes]
    return bytes(head) + np.array(scores, kind.dtype).tobytes()


def record_bytes(design: Design) -> int:
    """Return the least size of a record with the design's parameters and a linear fit for each input."""
    return FRAMING + len(design.inputs) * (slots.FIT_HEAD.size + 2 * slots.KNOT.size) + len(parameters(design))


def _record_sizes(slot_bytes: int, lock: bool | None) -> list[int]:
    room = slot_bytes if lock is False else slot_bytes - slots.LOCK_BYTES
    return [min(size, room) for size in RECORD_SIZES if size <= slot_bytes]


def largest_record(slot_bytes: int, lock: bool | None) -> int:
    return _record_sizes(slot_bytes, lock)[-1]


@dataclass(frozen=True)
class Image:
    """The shape, built-in design and capacity that a loadable firmware reports."""

    shape: int
    built_in: int
    """The hash of the design that it runs until it is given another."""
    capacity: int
    """The most bytes of parameters."""
    record_size: int
    takes_cuts: bool = True
    """Whether it can run a table over comparisons. The first loadable images could not."""

    @classmethod
    def unpack(cls, reply: bytes) -> "Image":
        """Read a device's reply to IMAGE."""
        shape, built_in, capacity, record_size = IMAGE_REPLY.unpack_from(reply)
        return cls(shape, built_in, capacity, record_size, takes_cuts=any(reply[IMAGE_REPLY.size :]))

    @classmethod
    def around(cls, design: Design, slot_bytes: int) -> "Image":
        """Size an image for a design: room for a linear fit per input and, if a slot allows, for twice the design."""
        needed = len(parameters(design))
        fixed = record_bytes(design) - needed
        wanted, sizes = max(2 * needed, LEAST_CAPACITY), _record_sizes(slot_bytes, design.setup.lock)
        size = next((size for size in sizes if size >= fixed + wanted), sizes[-1])
        if fixed + needed > size:
            raise InputError(
                f"--loadable: this design and a unit's fit take {fixed + needed:,} B, and the board has {size:,} B "
                f"for them; {smaller_design(design, size / (fixed + needed), '--loadable')}"
            )
        return cls(shape_hash(design), int(design.hash, 16), min(wanted, size - fixed), size)

    @property
    def hash(self) -> int:
        """Hash the built-in design and the sizes.

        A record's parameters count only on an image with this hash, so that flashing a new one takes effect.
        """
        return zlib.crc32(struct.pack("<IHH", self.built_in, self.capacity, self.record_size))

    def pack(self, design: Design, generation: int, unit: str, fits: Sequence[Fit]) -> bytes:
        if not self.takes_cuts and any(table.cuts for table in design.fusion.tables):
            raise InputError(
                "this design has tables over comparisons, which an image from an earlier phiq cannot run; "
                "generate the project again with --loadable and flash it, or design with --fusion additive"
            )
        head = slots.fits_part(design, generation, self.hash, unit, fits)
        own, room = parameters(design), min(self.capacity, self.record_size - len(head) - 4)
        if len(own) > room:
            raise InputError(
                f"the design takes {len(own):,} B, and beside its fit this unit has room for {max(room, 0):,}; "
                "design with a smaller --max-flash, or calibrate with fewer points or --method linear"
            )
        return slots.sealed((head + own).ljust(self.record_size - 4, b"\0"))

    def read(self, design: Design, data: bytes) -> tuple[str, slots.Slot | None]:
        """Return a record's state in slots.STATES, as a device must find it, and a good record's Slot for `design`."""
        version, generation, made_for, unit = slots.read_head(data)
        if version == slots.FITS_VERSION:
            fits = slots.read_fits(design, data)
            if fits is None or (made_for == self.hash and not slots.is_sealed(data)):
                return "damaged", None
            return "good", slots.Slot(generation, unit, placed(design, fits), fits)
        if version == slots.VERSION and not design.corrects_inputs:
            if made_for != self.built_in:
                return "for another design", None
            if made_for != int(design.hash, 16):  # so its size is unknown
                whole = any(slots.is_sealed(data[:size]) for size in range(32, len(data), slots.WORD))
                return ("good", slots.Slot(generation, unit, ())) if whole else ("damaged", None)
        return slots.read(design, data)
