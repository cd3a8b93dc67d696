"""A serial port or pyserial URL that carries frames. No call here waits without a limit."""

from collections.abc import Iterator
from contextlib import contextmanager

import serial

from phiq.core.errors import DeviceError
from phiq.firmware.serial_port import open_port
from phiq.hil.frames import Decoder, Frame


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
    with open_port(url, baud) as port:
        yield Link(port, name or url)
