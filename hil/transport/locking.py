"""Locking a unit, so that it obeys only a host that has the project's key."""

import logging
import secrets

from phiq.core.errors import DeviceError
from phiq.firmware.project.key import Key
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import REFLASH, SALT_SIZE, Command, Unsupported

logger = logging.getLogger(__name__)


def is_locked(device: Device) -> bool:
    """Return whether the device is locked. Raises Unsupported if its firmware has no lock."""
    try:
        return bool(device.session.request(Command.CHALLENGE))
    except Unsupported as error:
        raise Unsupported(f"{device.name}: its firmware cannot be locked; {REFLASH}") from error


def lock(device: Device, key: Key) -> None:
    """Lock the unit if it is open, and check that it then refuses a host until that has answered a challenge."""
    if is_locked(device):
        return
    key.ensure()
    logger.info(f"Locking {device.name} with {key.path}")
    session, salt = device.session, secrets.token_bytes(SALT_SIZE)
    request = bytes([store.slot_to_keep(device)]) + salt + key.for_unit(salt)
    with session.link.transcript.withheld():
        session.request(Command.LOCK, request)
    if not session.is_refused():
        raise DeviceError(f"{device.name}: it is still open after being locked; its store may be worn out")
    session.unlock()
    device.restart()  # its record is now in the other slot
