"""Lines as they arrive from ports, a stream and a broker, each of which has a thread."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

from phiq.core.errors import DeviceError
from phiq.hil.transport.link import Link

logger = logging.getLogger(__name__)

LONGEST_LINE = 1 << 16
TICK_SECONDS = 0.05
CALM_SECONDS = 1.0  # since the last full read, before a stream is taken to have no backlog


class Delivery(NamedTuple):
    time: float
    lines: list[bytes]
    """Empty if only time has passed."""
    source: str | None = None
    """The port or the topic."""
    backlog: bool = False
    """More lines were waiting behind these, so a site that is not among them may not be silent."""


def _from_port(link: Link) -> bytes:
    """Return a port's next bytes. If the port breaks, wait for it to come back: a gateway outlives a pulled cable."""
    while not link.cancelled.is_set():
        try:
            if data := link.read(1):
                return data
        except DeviceError as error:
            if not link.cancelled.is_set():
                logger.warning(f"{error}. Waiting for it to come back")
            while not link.cancelled.is_set() and not link.reopen():
                pass
    return b""


class Inbox:
    """Merges the lines from all sources. Iteration ends with the stream, or never if a port or a broker feeds it."""

    def __init__(self) -> None:
        self.recorded = False
        """Whether it reads only a file, in which no time passes between the lines."""
        self._queue: queue.Queue[Delivery | None] = queue.Queue(8)
        self._closed, self._open = False, 0
        self._ports: list[tuple[Link, threading.Thread]] = []

    def read_port(self, link: Link) -> None:
        self._ports.append((link, self._start(partial(_from_port, link), link.name)))

    def read_stream(self, stream: BinaryIO) -> None:
        """Start reading a stream. Call this after adding the other sources."""
        self.recorded = not self._open and getattr(stream, "seekable", bool)()
        self._start(partial(getattr(stream, "read1", stream.read), LONGEST_LINE), None)

    def listen(self) -> Callable[[str, bytes], None]:
        """Return the callback that a broker's thread calls with each topic and message."""
        self._open += 1
        return lambda topic, message: self._put(Delivery(time.time(), [message[:LONGEST_LINE]], topic))

    def __iter__(self) -> Iterator[Delivery]:
        while self._open:
            try:
                delivery = self._queue.get(timeout=TICK_SECONDS)
            except queue.Empty:
                delivery = Delivery(time.time(), [])
            if delivery:
                yield delivery
            else:
                self._open -= 1

    def close(self) -> None:
        self._closed = True
        for link, _ in self._ports:
            link.cancelled.set()
        for _, thread in self._ports:  # otherwise a port could be closed while its thread reads it
            thread.join(4 * TICK_SECONDS)

    def _start(self, read: Callable[[], bytes], source: str | None) -> threading.Thread:
        self._open += 1
        thread = threading.Thread(target=self._pump, args=(read, source), daemon=True)
        thread.start()
        return thread

    def _pump(self, read: Callable[[], bytes], source: str | None) -> None:
        rest, calm = b"", 0.0
        with suppress(OSError, ValueError):
            while not self._closed and (data := read()):
                *lines, rest = (rest[-LONGEST_LINE:] + data).split(b"\n")
                full = 2 * len(data) > LONGEST_LINE
                if lines:
                    self._put(Delivery(now := time.time(), lines, source, full or now < calm))
                if full:
                    calm = time.time() + CALM_SECONDS
        self._put(Delivery(time.time(), [rest], source, backlog=True))
        self._put(None)

    def _put(self, delivery: Delivery | None) -> None:
        """Queue a delivery, waiting for room so that a fast source cannot fill the memory."""
        while not self._closed:
            with suppress(queue.Full):
                return self._queue.put(delivery, timeout=TICK_SECONDS)
        return None
