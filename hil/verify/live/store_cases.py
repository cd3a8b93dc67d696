"""The records that the calibration stage writes to an emulated unit, which is powered up with each in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core.formats import slots
from phiq.core.formats.calibration import Placed, distinct
from phiq.core.formats.fits import FINE, Fit, key_of, placed
from phiq.core.formats.loadable import Image
from phiq.core.model.correction import SPARE_SEGMENTS
from phiq.core.model.design import Design
from phiq.hil.targets.rig import Wiring
from phiq.hil.transport.store import Stored
from phiq.hil.verify.live.other_designs import other_designs

LATER_VERSION = 0x7F


@dataclass(frozen=True)
class StoreCase:
    """What is written before a power-up, and what the unit must then make of its store."""

    title: str
    writes: dict[int, bytes]
    stored: Stored
    slot: slots.Slot | None = None
    design: Design | None = None
    """The design that the unit must then run, if that is not the built-in one."""


def _moved(design: Design, wiring: Wiring, by: int, falling: Sequence[bool]) -> tuple[Placed, ...]:
    moved = []
    for k, channel in enumerate(design.channels):
        low, high = wiring.within(k, channel.scale.low), wiring.within(k, channel.scale.high)
        cuts = distinct(np.array(channel.cuts, float) + by, low + 1, high)
        moved.append(Placed(thresholds=(*cuts, *channel.thresholds[len(cuts) :]), falling=falling[k % len(falling)]))
    return tuple(moved)


def _fitted(design: Design, wiring: Wiring, generation: int, way: int) -> slots.Slot:
    """Make a record whose fits each span nine tenths of a sensor's codes, and rise and fall by turns."""
    fits = []
    for k, sensor in enumerate(design.inputs):
        low, high = wiring.within(k, sensor.scale.low), wiring.within(k, sensor.scale.high)
        own = [FINE * low + (high - low) * share for share in (1, FINE - 1)][:: way * (-1) ** k]
        fits.append(Fit(key_of(sensor), tuple(zip((FINE * low, FINE * high), own, strict=True))))
    return slots.Slot(generation, f"hil-{generation}", placed(design, fits), tuple(fits))


def _bent(slot: slots.Slot) -> slots.Slot:
    """Put a third knot, off the straight line, into the first fits of a record."""
    fits = list(slot.fits or ())
    for k, fit in enumerate(fits[:SPARE_SEGMENTS]):
        (x0, y0), (x1, y1) = fit.knots
        fits[k] = fit._replace(knots=((x0, y0), ((x0 + x1) // 2, (3 * y0 + 2 * y1) // 5), (x1, y1)))
    return replace(slot, fits=tuple(fits))


def _records(design: Design, wiring: Wiring) -> tuple[slots.Slot, slots.Slot, slots.Slot]:
    """Return three records, each newer than the last. The second has falling sensors."""
    if design.corrects_inputs:
        return (
            _fitted(design, wiring, 0xFF, 1),
            _fitted(design, wiring, 0x100, -1),
            _bent(_fitted(design, wiring, 1 << 24, 1)),
        )
    return (
        slots.Slot(0xFF, "hil-good", _moved(design, wiring, 3, [False])),
        slots.Slot(0x100, "hil-falling-0016", _moved(design, wiring, -2, [True, True, False])),
        slots.Slot(1 << 24, "hil-newest", _moved(design, wiring, 5, [False, True])),
    )


def _flipped(data: bytes, at: int) -> bytes:
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def store_cases(design: Design, wiring: Wiring, image: Image | None) -> Iterator[StoreCase]:
    """Yield the calibration records to test. The slot in use is never written over, so the order matters."""
    good, falling, newest = _records(design, wiring)

    def packed(slot: slots.Slot) -> bytes:
        if slot.fits:
            return slots.pack_fits(design, slot.generation, slot.unit, slot.fits)
        return slots.pack(design, slot.generation, slot.unit, slot.placed)

    foreign = slots.sealed(bytes([slots.VERSION]) + _flipped(packed(good), slots.HASH_AT + 3)[1:-4])
    later = slots.sealed(bytes([LATER_VERSION]) + packed(good)[1:-4])
    damaged = _flipped(packed(newest), slots.HEAD.size)
    yield StoreCase("a blank store", {}, Stored(None, ("blank", "blank")))
    yield StoreCase("a damaged record", {0: damaged}, Stored(None, ("damaged", "blank")))
    yield StoreCase(
        "foreign records", {0: foreign, 1: later}, Stored(None, ("for another design", "of another version"))
    )
    yield StoreCase("a good record", {0: packed(good)}, Stored(0, ("good", "of another version")), good)
    yield StoreCase("a newer, falling record", {1: packed(falling)}, Stored(1, ("good", "good")), falling)
    yield StoreCase("a newer, damaged record", {0: damaged}, Stored(1, ("damaged", "good")), falling)
    yield StoreCase("a newer record in slot 0", {0: packed(newest)}, Stored(0, ("good", "good")), newest)
    if image:
        own, kept = _fitted(design, wiring, 1 << 25, 1), _fitted(design, wiring, 1 << 26, -1)
        whole = image.pack(design, own.generation, own.unit, own.fits or ())
        other = design.replace(fusion=design.fusion.replace(bias=[each - 1 for each in design.fusion.bias], tables=()))
        left = replace(image, built_in=image.built_in ^ 1).pack(other, kept.generation, kept.unit, kept.fits or ())
        yield StoreCase(
            "a damaged design", {1: _flipped(whole, len(whole) - 5)}, Stored(0, ("good", "damaged")), newest
        )
        yield StoreCase("a design and a fit", {1: whole}, Stored(1, ("good", "good")), own)
        yield StoreCase("the fit that another image left", {0: left}, Stored(0, ("good", "good")), kept)


def loading_cases(built_in: Design, wiring: Wiring, image: Image, gaps: list[str]) -> Iterator[StoreCase]:
    """Yield the loaded designs to test, and add to `gaps` those that the image has no room for.

    They must follow `store_cases`, which leave slot 0 in use.
    """
    place = 0
    for number, (title, design) in enumerate(other_designs(built_in, wiring, image)):
        if design is None:
            gaps.append(f"a loaded design with {title}, for which the image has no room")
            continue
        place, slot = 1 - place, _fitted(design, wiring, 1 << 27 + number, 1)
        if number:  # one is moved by a fit, and the others run as they are
            slot = replace(slot, placed=placed(design, ()), fits=())
        record = image.pack(design, slot.generation, slot.unit, slot.fits or ())
        yield StoreCase(f"a loaded design with {title}", {place: record}, Stored(place, ("good", "good")), slot, design)
