"""Packets as they arrive: on serial ports, or as lines of JSON."""

import base64
import logging
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import BinaryIO

from pydantic_core import from_json

from phiq.core.errors import DeviceError
from phiq.core.formats.packets import from_line
from phiq.hil.transport.link import Link

logger = logging.getLogger(__name__)

LONGEST_LINE = 1 << 16
TICK_SECONDS = 0.05
GRACE_SECONDS = 2.0  # before a pause in dated lines counts as time passing
LATEST = 1e11
Batches = queue.Queue[tuple[float, list[bytes]] | None]
Arrival = tuple[int, bytes | None]
"""A time in milliseconds, and a payload. That is None if only time has passed, and empty for a damaged line."""


def _parse(line: bytes) -> tuple[float | None, bytes | None]:
    """The line's own time, if it has one, and its payload."""
    if (start := line.find(b"{")) < 0:
        return None, from_line(line)
    try:
        message = from_json(line[start:])  # several times as fast as the json module
        if uplink := message.get("uplink_message"):
            when, payload = message.get("received_at"), base64.b64decode(uplink["frm_payload"], validate=True)
        elif "end_device_ids" in message:  # a join, or some other news
            return None, None
        else:
            when, payload = message.get("time"), bytes.fromhex(message["payload"])
        if isinstance(when, str):
            moment = datetime.fromisoformat(when)
            when = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return (when, payload) if when is None or abs(when) < LATEST else (None, b"")
    except (ValueError, KeyError, TypeError):
        return None, b""


def _from_port(link: Link) -> bytes:
    """It waits for as long as it must, since a gateway outlives a pulled cable."""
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


def _pump(read: Callable[[], bytes], batches: Batches) -> None:
    rest = b""
    with suppress(OSError, ValueError):
        while data := read():
            *lines, rest = (rest[-LONGEST_LINE:] + data).split(b"\n")
            if lines:
                batches.put((time.time(), lines))
    batches.put((time.time(), [rest]))
    batches.put(None)


def arrivals(links: Sequence[Link], stream: BinaryIO | None, tag: bytes) -> Generator[Arrival, None, None]:
    """Until the stream ends, or for ever if there are ports. Only payloads that start with `tag` are dated."""
    batches: Batches = queue.Queue(8)
    readers = [partial(_from_port, link) for link in links]
    readers += [partial(getattr(stream, "read1", stream.read), LONGEST_LINE)] if stream else []
    threads = [threading.Thread(target=_pump, args=(read, batches), daemon=True) for read in readers]
    for thread in threads:
        thread.start()
    try:
        yield from _dated(batches, len(threads), bool(links), tag)
    finally:
        for link in links:
            link.cancelled.set()
        for thread in threads[: len(links)]:  # or its port would be closed under it
            thread.join(4 * TICK_SECONDS)


def _dated(batches: Batches, running: int, live: bool, tag: bytes) -> Iterator[Arrival]:
    warned, last, lead = False, None, 0.0  # `lead` is how far the lines' clock is ahead of ours
    while running:
        try:
            batch = batches.get(timeout=TICK_SECONDS)
        except queue.Empty:
            if last is not None or live:
                yield int(1000 * (time.time() + lead - GRACE_SECONDS * bool(lead))), None
            continue
        if batch is None:
            running -= 1
            continue
        for line in batch[1]:
            when, payload = _parse(line)
            if payload == b"" and not warned:
                logger.warning(f"not a packet, or a damaged one: {repr(line[:200])[1:]}. Any more are only counted")
                warned = True
            if payload and payload.startswith(tag):
                lead = lead if when is None else when - batch[0]
                last = round(1000 * (batch[0] + lead))
            if payload is not None:
                yield last or 0, payload
