"""A serial port or pyserial URL that carries frames. No call here waits without a limit."""

import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager

import serial

from phiq.core.errors import DeviceError, InputError
from phiq.hil.frames import Decoder, Frame

OPEN_SECONDS = 3.0  # a USB port vanishes for a moment after an upload
READ_SECONDS = 0.05
WRITE_SECONDS = 5.0


class Link:
    def __init__(self, port: serial.Serial, name: str) -> None:
        self.name = name
        self.byte_seconds = 10 / port.baudrate
        self.last_heard = b""
        """The end of what the device sent, as evidence when it makes no sense."""
        self._port = port
        self._decoder = Decoder()

    def send(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise self._lost(error) from error

    def receive(self, payload_size: int) -> list[Frame]:
        """Whatever frames arrive within a moment. It returns early once one of this size could be whole."""
        try:
            # A socket cannot say how much is waiting, and reading it byte by byte is slow.
            data = self._port.read(max(self._port.in_waiting, self._decoder.lacks(payload_size)))
        except OSError as error:
            raise self._lost(error) from error
        self.last_heard = (self.last_heard + data)[-40:]
        return self._decoder.feed(data)

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(
            f"{self.name}: the link broke ({error}); check the cable, and that no other program reads the port"
        )


@contextmanager
def open_link(url: str, baud: int, name: str | None = None) -> Iterator[Link]:
    """`name` is what messages call the device, if not `url`."""
    try:
        port = serial.serial_for_url(url, baud, timeout=READ_SECONDS, exclusive=True, do_not_open=True)
    except (ValueError, OSError) as error:
        raise InputError(f"{url}: not a port or a pyserial URL ({error}); {_EXAMPLES}") from error
    if not url.lower().startswith("rfc2217:"):  # which refuses this setting, and has a limit of its own
        port.write_timeout = WRITE_SECONDS
    _open(port, url)
    with port:
        yield Link(port, name or url)


_EXAMPLES = "ports look like /dev/ttyACM0, COM3 or socket://HOST:PORT"


def _open(port: serial.Serial, url: str) -> None:
    deadline = time.monotonic() + OPEN_SECONDS
    while True:
        try:
            port.open()
            return
        except (OSError, ValueError) as error:
            if time.monotonic() >= deadline:
                raise DeviceError(f"{url}: {_why_closed(error)}") from error
        time.sleep(READ_SECONDS)


def _why_closed(error: Exception) -> str:
    number = getattr(error, "errno", None)
    # On Windows pyserial gives no number, and "access denied" means that another program has the port.
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return "the port is busy; close the serial monitor or other program that holds it"
    if number == errno.ENOENT or "FileNotFoundError" in str(error):
        return "no such port; plug the board in, and find its port with `pio device list`"
    if number == errno.EACCES:
        return "no permission to open the port; on Linux, join the group that owns it (dialout or uucp)"
    return f"cannot open the port ({error}); {_EXAMPLES}"
