"""A serial port or pyserial URL that carries frames. No call here waits without a limit."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import serial
from serial.urlhandler import protocol_socket

from phiq.core.errors import DeviceError
from phiq.firmware.boards.serial_port import open_port
from phiq.firmware.boards.table import Board
from phiq.hil.transport.frames import Decoder, Frame
from phiq.hil.transport.transcript import Transcript

LINE_SECONDS = 10.0


class Interruption(DeviceError):
    """The device was reset, or its port went away. A new greeting may recover the link."""


class Link:
    def __init__(self, port: serial.Serial, name: str, url: str | None) -> None:
        self.name = name
        self.byte_seconds = 10 / port.baudrate
        self.last_heard = b""
        """The last bytes that the device sent, to show in error messages."""
        self.transcript = Transcript()
        self.cancelled = threading.Event()
        """Another thread may set this, to end the use of the link."""
        self._port, self._url = port, url
        self._decoder = Decoder()

    def send(self, data: bytes) -> None:
        self.transcript.add(">", data)
        with self._guarded():
            self._port.write(data)

    def read(self, wanted: int) -> bytes:
        """Return the bytes that arrive within the port's short timeout, or sooner once `wanted` bytes have come."""
        if self.cancelled.is_set():
            raise DeviceError(f"{self.name}: interrupted, so there is no verdict")
        with self._guarded():
            # A socket cannot say how much is waiting, and reading it byte by byte is slow.
            data = self._port.read(max(self._port.in_waiting, wanted))
        return self._noted(data)

    def _noted(self, data: bytes) -> bytes:
        self.transcript.add("<", data)
        self.last_heard = (self.last_heard + data)[-40:]
        return data

    @property
    def only_heard(self) -> str:
        """Words that show the last bytes, if any came, to follow a message that something else did not come."""
        return f", only {repr(self.last_heard)[1:]}" if self.last_heard else ""

    def read_waiting(self) -> bytes:
        """Return all the waiting bytes, as soon as there are any. A longer `read` would lose them if the link broke."""
        data = self.read(1)
        if data and isinstance(self._port, protocol_socket.Serial):
            usual, self._port.timeout = self._port.timeout, 0
            with suppress(OSError):  # the next read raises the error again
                data += self._noted(self._port.read(1 << 16))
            self._port.timeout = usual
        return data

    def receive(self, payload_size: int) -> list[Frame]:
        """Return the frames that arrive within the port's timeout, or sooner once one of this size could be whole."""
        return self._decoder.feed(self.read(self._decoder.lacks(payload_size)))

    def take_lines(self) -> list[str]:
        """Return the lines that the device printed since the last call, up to its last frame."""
        return re.findall(r".*\n|.+", self._decoder.take_text().decode(errors="replace"))

    def await_line(self) -> list[str]:
        """Wait for and return the line that a stopped emulator has printed, before it has sent any frame."""
        text, deadline = self._decoder.take_text(idle=True), time.monotonic() + LINE_SECONDS
        while not text.endswith(b"\n") and time.monotonic() < deadline:
            text += self.read(1)
        return [text.decode(errors="replace")]

    def reopen(self) -> bool:
        """Open the port again if it broke, as a USB port does when its board is reset. False if it stays away."""
        if not self._port.is_open and self._url:
            with suppress(DeviceError):
                self._port = open_port(self._url, self._port.baudrate, self._port.dtr, self._port.rts)
        return self._port.is_open

    def fileno(self) -> int:
        """Return a local port's file descriptor, for `select`."""
        return self._port.fileno()

    def close(self) -> None:
        with suppress(OSError):
            self._port.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            if not self._port.is_open:
                raise serial.PortNotOpenError
            yield
        except OSError as error:
            self.close()
            raise Interruption(
                f"{self.name}: the link broke ({error}); check the cable, and that no other program reads the port"
            ) from error


@contextmanager
def open_link(url: str, baud: int, virtual: str | None = None, *, board: Board | None = None) -> Iterator[Link]:
    """Open a port, and yield its Link. `virtual` names a local process behind the port, which is never reopened."""
    port = open_port(url, baud, board.dtr, board.rts) if board else open_port(url, baud)
    with closing(Link(port, virtual or url, None if virtual else url)) as link:
        yield link
