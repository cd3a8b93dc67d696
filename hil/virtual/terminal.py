"""A serial port that programs may open and close as they like."""

import os
from contextlib import suppress


class Terminal:
    """A pseudo-terminal that, like a wire, never blocks and loses what nobody reads."""

    def __init__(self) -> None:
        import tty  # which Windows lacks

        self._ours, theirs = os.openpty()
        tty.setraw(theirs)
        self.port = os.ttyname(theirs)
        os.close(theirs)
        os.set_blocking(self._ours, False)
        self.in_use = False
        """Whether a program had the port open at the last `read`."""

    def fileno(self) -> int:
        return self._ours

    def read(self, most: int) -> bytes:
        try:
            data = os.read(self._ours, most)
            self.in_use = bool(data)
        except OSError as error:
            data, self.in_use = b"", isinstance(error, BlockingIOError)
        return data

    def write(self, data: bytes) -> None:
        if self.in_use:
            with suppress(OSError):
                os.write(self._ours, data)

    def close(self) -> None:
        os.close(self._ours)
