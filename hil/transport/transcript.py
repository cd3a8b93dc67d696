"""The bytes that crossed a link, kept as evidence."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

MOST_BYTES = 1 << 18


class Transcript:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._events: deque[tuple[float, str, bytes]] = deque()
        self._bytes = 0
        self._withheld = False

    @contextmanager
    def withheld(self) -> Iterator[None]:
        """Record nothing during the block, because a key is on the line."""
        self._withheld = True
        try:
            yield
        finally:
            self._withheld = False

    def add(self, direction: str, data: bytes) -> None:
        if data and not self._withheld:
            self._events.append((time.monotonic() - self._start, direction, data))
            self._bytes += len(data)
        while self._bytes > MOST_BYTES and len(self._events) > 1:
            self._bytes -= len(self._events.popleft()[2])

    def __bool__(self) -> bool:
        return bool(self._events)

    def __str__(self) -> str:
        """Format each transfer as its seconds, > for sent or < for received, and its bytes in hex and as text."""
        lines = []
        for seconds, direction, data in list(self._events):
            for part in (data[at : at + 24] for at in range(0, len(data), 24)):
                text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in part)
                lines.append(f"{seconds:9.3f} {direction} {part.hex(' '):71}  {text}\n")
        return "".join(lines)
