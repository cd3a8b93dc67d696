"""An emulated I2C bus, which an emulated board reaches through a socket.

A request is the address with its read bit, a count, and 32 bytes of which so many are written. A reply is whether a
chip acknowledged, the level of the chips' interrupt line, and the 32 bytes that a read would give.
"""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Self

from phiq.core.model.design import Design
from phiq.firmware.sensors.wired import WiredChip, wired_chips
from phiq.hil.targets.chips import READ_BYTES, EmulatedChip, emulated
from phiq.hil.targets.motion import Detector

MESSAGE_BYTES = 2 + READ_BYTES


class Bus:
    def __init__(self, chips: Mapping[int, EmulatedChip]) -> None:
        self.chips = dict(chips)
        """The emulated chips, by address."""
        self.unplugged: set[int] = set()
        self.unreadable: set[int] = set()
        """The addresses of chips that acknowledge nothing, and of those that acknowledge only writes."""
        self.asked: set[int] = set()
        """Every address that was called since power-up."""
        self.detector: Detector | None = None
        """The motion detector of the chip whose interrupt is wired to the board."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """Make a bus with each of the design's chips, at the address that the design gives it."""
        chips, wake = wired_chips(design), design.setup.wake
        bus = cls({each.address: emulated(each.chip, each.settings) for each in chips})
        for each in chips:
            if wake and wake.sensor == each.name and each.chip.motion:
                bus.detector = Detector(bus.chips[each.address], each.chip.motion)
        return bus

    def set(self, wired: WiredChip, input: int, code: int) -> None:
        """Give a chip the reading for which, in the design's range, it would give this code."""
        quantity = wired.inputs[input]
        self.chips[wired.address].readings[quantity] = wired.scale(quantity).reading(code)

    def plug_in(self, address: int) -> None:
        """Put an unplugged chip back. It has lost its settings."""
        self.chips[address].reset()
        self.unplugged.remove(address)

    def answer(self, request: bytes) -> bytes:
        address, reads = divmod(request[0], 2)
        self.asked.add(address)
        chip, data = None if address in self.unplugged else self.chips.get(address), None
        detector = self.detector if self.detector and self.detector.chip is chip else None
        if chip and reads:
            data = None if address in self.unreadable else chip.read()
            if detector and data:
                detector.after_read()
        elif chip:
            data = b""
            if request[1]:
                chip.write(request[2 : 2 + request[1]])
                if detector:
                    detector.after_write(request[2:])
        level = self.detector is None or self.detector.level
        return bytes([data is not None, level]) + (data or b"").ljust(READ_BYTES, b"\xff")

    @contextmanager
    def powered(self) -> Iterator[socket.socket]:
        """Reset the chips, and serve the bus until the block ends. Yields the board's end of the socket."""
        self.asked.clear()
        for chip in self.chips.values():
            chip.reset()
        ours, theirs = socket.socketpair()
        server = threading.Thread(target=self._serve, args=(ours,), daemon=True)
        with ours, theirs:
            server.start()
            try:
                yield theirs
            finally:
                with suppress(OSError):
                    ours.shutdown(socket.SHUT_RDWR)
                server.join()

    def _serve(self, end: socket.socket) -> None:
        with suppress(OSError):
            while len(request := end.recv(MESSAGE_BYTES, socket.MSG_WAITALL)) == MESSAGE_BYTES:
                end.sendall(self.answer(request))
