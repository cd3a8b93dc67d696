"""The sensor chips that a board has on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from phiq.core.errors import InputError
from phiq.firmware.sensors.description import find_chip
from phiq.firmware.sensors.wired import WiredChip


@dataclass(frozen=True)
class OwnSensors:
    addresses: Mapping[str, int] = field(default_factory=dict)
    """The I2C address of each chip, by the chip's name."""
    bus: str = ""
    """The Arduino core's name for the chips' I2C bus, if that is not the bus on the board's header."""
    revisions: str = ""
    """A sentence for users about revisions of the board that have the same id but other chips."""

    def hint(self, board: str) -> str:
        """Return a sentence that names the board's own chips, or "" if it has none."""
        if not self.addresses:
            return ""
        return f"{board} has {' and '.join(self.addresses)} on it. {self.revisions}".rstrip()

    def _address_of(self, wired: WiredChip) -> int | None:
        """Return the address of the board's own chip of the same kind as `wired`, or None."""
        return next((at for name, at in self.addresses.items() if find_chip(name) is wired.chip), None)

    def holds(self, wired: WiredChip) -> bool:
        """Whether `wired` is one of the chips that the board has on it."""
        return self._address_of(wired) == wired.address

    def placed(self, wired: WiredChip, board: str) -> WiredChip:
        """Give a chip with no stated address that of the board's own of its kind, or else one that is free."""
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
        """Return the addresses to reach through the board's internal bus, leaving out any used on the header."""
        on_header = {each.address for each in chips if not (self.holds(each) or each.sensor.description)}
        return [each for each in self.addresses.values() if self.bus and each not in on_header]
