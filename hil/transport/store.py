"""The two slots in which a device keeps its calibration, and what it took at its site."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from phiq.core.errors import DeviceError
from phiq.core.formats import site_record, slots
from phiq.core.formats.calibration import UNIT_PATTERN, Placed
from phiq.core.formats.fits import Fit
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import REFLASH, Command, Unsupported

PIECE = 16


@dataclass(frozen=True)
class Stored:
    """The state of a device's two slots, and which one is in use."""

    active: int | None
    states: tuple[str, str]

    @property
    def calibration(self) -> int | None:
        """The slot whose calibration is in use. The active slot may have only a site."""
        return self.active if self.active is not None and self.states[self.active] == "good" else None

    def __str__(self) -> str:
        each = " and ".join(f"slot {slot} is {state}" for slot, state in enumerate(self.states))
        if self.calibration is None:
            return f"not calibrated, because {each}"
        return f"calibrated from slot {self.active}; {each}"

    @property
    def announced(self) -> str:
        """The lines about its slots that the device prints at boot."""
        return "".join(
            f"# calibration slot {slot} {state}{', in use' if slot == self.active else ''}\r\n"
            for slot, state in enumerate(self.states)
        )


def status(device: Device) -> Stored:
    try:
        active, *states = struct.unpack("<bBB", device.session.request(Command.STATUS))
        return Stored(None if active < 0 else active, (slots.STATES[states[0]], slots.STATES[states[1]]))
    except (Unsupported, struct.error, IndexError) as error:
        raise Unsupported(f"{device.name}: its firmware was not generated with --calibration; {REFLASH}") from error


def read_slot(device: Device, slot: int, size: int | None = None) -> bytes:
    """Read the first `size` bytes of a slot, or else its calibration and any loaded design."""
    if size is None:
        size = device.image.record_size if device.image else slots.slot_size(device.design)
    requests = [struct.pack("<BHB", slot, at, min(PIECE, size - at)) for at in range(0, size, PIECE)]
    return b"".join(device.session.exchange(Command.READ, requests, PIECE)).ljust(size)


def contents(device: Device, data: bytes) -> tuple[str, slots.Slot | None]:
    """Parse a slot's bytes as the device should. Returns the slot's state, and its record if that is good."""
    return (device.image or slots).read(device.design, data)


def active_slot(device: Device, stored: Stored) -> slots.Slot | None:
    if stored.calibration is None:
        return None
    if (slot := contents(device, read_slot(device, stored.calibration))[1]) is None:
        raise DeviceError(f"{device.name}: it uses a calibration that reads back damaged; calibrate it again")
    return slot


def serial_of(device: Device) -> str:
    """Return the unit's name, even if its record is for another design. It is empty for a blank board."""
    if device.session.identity.unit:
        return device.session.identity.unit
    return _newest_name(device)[1]


def _newest_name(device: Device) -> tuple[int, str]:
    """Return the slot of the newest record that names the unit, and that name."""
    heads = [slots.HEAD.unpack_from(read_slot(device, slot)) for slot in (0, 1)]
    named = [(head[1], slot, head[3].rstrip(b"\0").decode(errors="replace")) for slot, head in enumerate(heads)]
    return max((each for each in named if UNIT_PATTERN.fullmatch(each[2])), default=(0, 0, ""))[1:]


def slot_to_keep(device: Device) -> int:
    """Return the slot in use or, if none is, one that names the unit."""
    try:
        stored = status(device)
    except Unsupported:
        return 0
    if stored.active is not None:
        return stored.active
    if device.design.adaptation and stored.states == ("blank", "blank"):  # Its record may be too short for a name.
        return 0
    return _newest_name(device)[0]


def is_blank(device: Device) -> bool:
    try:
        return status(device).states == ("blank", "blank")
    except Unsupported:
        return True


def write_slot(device: Device, slot: int, data: bytes) -> bool:
    """Write a slot, and return whether it reads back as written."""
    for at in range(0, len(data), PIECE):
        device.session.request(Command.WRITE, struct.pack("<BH", slot, at) + data[at : at + PIECE])
    return read_slot(device, slot, len(data)) == data


def write(device: Device, unit: str, placed: Sequence[Placed]) -> None:
    _replace(device, lambda generation: slots.pack(device.design, generation, unit, placed))


def write_fits(device: Device, unit: str, fits: Sequence[Fit]) -> None:
    """Store the unit's fits. A loadable image gets `device.design` with them, and then runs that."""
    pack = device.image.pack if device.image else slots.pack_fits
    _replace(device, lambda generation: pack(device.design, generation, unit, fits))
    device.any_design = False
    device.restart()


def _replace(device: Device, record: Callable[[int], bytes]) -> None:
    """Write a new record into the slot that is not in use, so that the old one stands until the new is whole."""
    before = status(device)
    old = active_slot(device, before)
    slot = 1 - before.active if before.active is not None else int(before.states[0] != before.states[1] == "blank")
    data = record(old.generation + 1 if old else 1)
    if device.design.adaptation:  # Some stores commit a record only at its last word, so the site is written blank.
        data = data.ljust(site_record.record_size(device.design, calibrated=True), b"\xff")
    whole = write_slot(device, slot, data)
    device.restart()  # this makes it load its calibration, as it does at boot
    if not whole or status(device).active != slot:
        raise DeviceError(f"{device.name}: the record did not read back as written; its store may be worn out")
