"""The sensor chips that a board has on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from phiq.core.errors import InputError
from phiq.firmware.sensors.description import find_chip
from phiq.firmware.sensors.wired import WiredChip


@dataclass(frozen=True)
class OwnSensors:
    addresses: Mapping[str, int] = field(default_factory=dict)
    """By the chip's name."""
    bus: str = ""
    """The core's name for their bus, if they are not on the one that the board's header has."""
    revisions: str = ""
    """A sentence on boards with the same id and other chips."""

    def hint(self, board: str) -> str:
        """A sentence that names them, or nothing."""
        if not self.addresses:
            return ""
        return f"{board} has {' and '.join(self.addresses)} on it. {self.revisions}".rstrip()

    def _address_of(self, wired: WiredChip) -> int | None:
        """That of the board's own chip of this kind, whichever of its names is used."""
        return next((at for name, at in self.addresses.items() if find_chip(name) is wired.chip), None)

    def holds(self, wired: WiredChip) -> bool:
        return self._address_of(wired) == wired.address

    def placed(self, wired: WiredChip, board: str) -> WiredChip:
        """With no address stated, a chip is the board's own if it has one of that kind, and else is clear of those."""
        is_described = wired.sensor.description is not None  # which may be a variant of the board's own
        taken = {} if self.bus or is_described else {at: name for name, at in self.addresses.items()}
        free = next((each for each in wired.chip.addresses if each not in taken), wired.address)
        address = wired.sensor.address or self._address_of(wired) or free
        if address in taken and address != self._address_of(wired):
            raise InputError(
                f"{wired.name} cannot be at 0x{address:02X}, where {board} has its own {taken[address]}; "
                f"wire it for another address, and give that under [sensor.{wired.name}]"
            )
        return wired if address == wired.address else wired.set_up(address=address)

    def on_their_bus(self, chips: Iterable[WiredChip]) -> list[int]:
        """The addresses that are called there: all of theirs, but for any that a chip on the header has."""
        on_header = {each.address for each in chips if not (self.holds(each) or each.sensor.description)}
        return [each for each in self.addresses.values() if self.bus and each not in on_header]
