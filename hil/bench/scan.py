"""Finding which chips are on a board's I2C bus, through its firmware."""

from phiq.firmware.sensors.description import Chip, shipped_chips
from phiq.hil.targets.chips import Sensirion, sensirion_crc
from phiq.hil.transport.session import Command, Session

ADDRESSES = range(0x08, 0x78)


def _transfer(session: Session, address: int, count: int, out: bytes = b"") -> bytes:
    """Make one I2C transfer, and return the bytes read, or none if the chip did not acknowledge."""
    return session.request(Command.BUS, bytes([address, count]) + out)


def is_at(session: Session, chip: Chip, address: int) -> bool:
    """Return whether the device at an address could be this chip. With no identity register, any answer will do."""
    if chip.identity:
        return any(byte in chip.identity.values for byte in _transfer(session, address, 1, bytes([chip.identity.at])))
    if chip.kind == "sensirion":
        _transfer(session, address, 0, Sensirion.STATUS)  # sent apart from the read, since it needs a millisecond
        status = _transfer(session, address, 3)
        return len(status) == 3 and sensirion_crc(status[:2]) == status[2]
    return bool(_transfer(session, address, 1))


def _is_known(session: Session, chip: Chip, address: int) -> bool:
    """Like `is_at`, but a chip with no identity must have its check register as a reset or the driver leaves it."""
    if chip.identity or chip.check_at is None:
        return is_at(session, chip, address)
    held = _transfer(session, address, chip.register_bytes, bytes([chip.check_at]))
    due = chip.values_at(chip.check_at) | {dict(chip.power_on).get(chip.check_at, 0)}
    return bool(held) and int.from_bytes(held, chip.byte_order) in due


def scan(session: Session) -> dict[int, list[str]]:
    """Return each address that answers, with the chips that it could be."""
    found = {}
    for address in ADDRESSES:
        names = [n for n, c in shipped_chips().items() if address in c.addresses and _is_known(session, c, address)]
        if names or _transfer(session, address, 1):
            found[address] = names
    return found


def described(found: dict[int, list[str]]) -> list[str]:
    return [f"{' or '.join(names) or 'an unknown chip'} at 0x{address:02X}" for address, names in found.items()]
