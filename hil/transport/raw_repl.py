"""MicroPython's raw REPL: running statements on a board, through its console."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from phiq.core.errors import DeviceError
from phiq.hil.transport.link import Link
from phiq.hil.transport.session import GOODBYE, GREETING_SECONDS, REPLY_SECONDS

_RAW, _FRIENDLY, _INTERRUPT, _END = b"\x01", b"\x02", b"\x03", b"\x04"  # Ctrl-A to Ctrl-D
_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
_TRY_SECONDS, _QUIET_SECONDS = 0.5, 0.1
_LONGEST = 200  # bytes of a literal in one statement. The console has no flow control, and may buffer only 256


class RawRepl:
    def __init__(self, link: Link) -> None:
        self._link, self._heard = link, b""

    def _until(self, *marks: bytes, seconds: float = REPLY_SECONDS) -> bytes | None:
        """Read up to the end of the first of these marks to arrive. Returns None if none arrives in time."""
        deadline = time.monotonic() + seconds
        while not (ends := [self._heard.index(mark) + len(mark) for mark in marks if mark in self._heard]):
            if time.monotonic() > deadline:
                return None
            self._heard += self._link.read(1)
        taken, self._heard = self._heard[: min(ends)], self._heard[min(ends) :]
        return taken

    def enter(self) -> None:
        """Interrupt the board, and enter the raw REPL. Opening the port resets some boards, so this keeps trying."""
        deadline = time.monotonic() + GREETING_SECONDS
        while time.monotonic() < deadline:
            self._link.send(b"\r" + _INTERRUPT * 2 + b"\r" + _RAW)
            if self._until(_BANNER, seconds=_TRY_SECONDS):
                while self._until(_BANNER, seconds=_QUIET_SECONDS):  # a slow board answers every try
                    pass
                return
            self._link.send(GOODBYE)  # an agent left by a killed run ignores Ctrl-C
        raise DeviceError(
            f"{self._link.name}: no MicroPython prompt in {GREETING_SECONDS:g} s{self._link.only_heard}; check that "
            "this is the board's port, that it runs MicroPython, and that its program does not catch KeyboardInterrupt"
        )

    def soft_reset(self) -> None:
        """Soft-reset the board, to free the heap, stop timers and forget imports. The raw REPL does not run main.py."""
        self._link.send(_END)
        self._until(_BANNER, b">>> ")  # boot.py runs first, and must not be interrupted
        self.enter()

    def run(self, statements: str, until: bytes = _END + b">") -> str:
        """Run statements, and return their output. With `until`, return once that is printed, and let them run on."""
        self._heard = b""
        self._link.send(statements.encode() + _END)
        if (said := self._until(b"OK") and self._until(until, _END + b">")) is None:
            raise DeviceError(f"{self._link.name}: MicroPython stopped answering; reset the board, and run again")
        printed, _, error = said.decode(errors="replace").removesuffix("\x04>").partition("\x04")
        if error.strip():
            raise BoardError(self._link.name, error.strip().splitlines()[-1])
        return printed.strip()

    def feed(self, function: str, data: bytes) -> None:
        """Call a function on the board with each piece of the data in turn."""
        at = 0
        while at < len(data):
            size = next(size for size in range(_LONGEST, 0, -10) if len(repr(data[at : at + size])) <= _LONGEST)
            self.run(f"{function}({data[at : at + size]!r})")
            at += size


class BoardError(DeviceError):
    """An exception on the board."""

    def __init__(self, name: str, exception: str) -> None:
        super().__init__(f"{name}: MicroPython raised {exception}")
        self.exception = exception


@contextmanager
def raw_repl(link: Link) -> Iterator[RawRepl]:
    """Interrupt the board's own program, yield its raw REPL, and start the program again at the end."""
    repl = RawRepl(link)
    repl.enter()
    try:
        repl.soft_reset()
        yield repl
    finally:
        with suppress(DeviceError):
            repl.enter()
            link.send(_FRIENDLY + _END)
