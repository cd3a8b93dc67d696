"""The label of a recording, which keys switch while it runs."""

import atexit
import logging
import os
import select
import signal
import sys
import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.words import listing
from phiq.logs.cells import label_key

DIGITS = "123456789"
PAUSE, CTRL_C, ESCAPE = " ", "\x03", "\x1b"

logger = logging.getLogger(__name__)


class LabelKeys:
    """Tracks which label applied at each moment, and counts each label's rows. With one label, it reads no keys."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = [label.strip() for label in labels]
        if not self.labels or not all(label and label.isprintable() for label in self.labels):
            raise InputError("the label is empty or has a line break; give a word such as --label empty")
        if len(self.labels) > len(DIGITS):
            raise InputError(f"--label has {len(self.labels)} labels, and the keys are 1 to 9; record in two sittings")
        if len(set(map(label_key, self.labels))) < len(self.labels):
            raise InputError(f"--label has {listing(self.labels)}, of which two are the same; give each once")
        if len(self.labels) > 1 and not (sys.stdin and sys.stdin.isatty()):
            raise InputError(
                "keys switch between several labels, and the input is not a terminal; give one --label for each run"
            )
        self.rows = Counter(dict.fromkeys(self.labels, 0))
        self._chosen = self.labels[0]
        self._since = [-np.inf]
        self._held: list[str | None] = [self._chosen]
        """The label from each time in `_since` on. None is a pause."""
        self._kept = bytearray()
        """For each row that arrived, whether it went into the log."""

    @contextmanager
    def reading(self) -> Iterator[Callable[[float], None] | None]:
        """Yield a function that acts on newly typed keys, or None for one label. Call it often, with the time."""
        if len(self.labels) == 1:
            yield None
            return
        with _single_keys() as typed:
            yield lambda now: self._press(typed(), now)

    def take(self, rows: int, time: float) -> str | None:
        """Counts rows that arrived at this time, and returns their label, or None during a pause."""
        label = self._held[bisect_right(self._since, time) - 1]
        self._kept += bytes([label is not None]) * rows
        if label is not None:
            self.rows[label] += rows
        return label

    def without_pauses(self, times: Floats) -> Floats:
        """Return the times of the rows in the log, given the times of all the rows that arrived."""
        return times[np.flatnonzero(self._kept)]

    def status(self) -> str:
        label = self._held[-1]
        rows = f": {self.rows[label]:,} rows" if label and self.rows[label] else ""
        state = f"Recording {label}{rows}" if label else "Paused"
        if len(self.labels) == 1:
            return f"{state}. Ctrl-C ends it"
        keys = ", ".join(f"{digit}={each}" for digit, each in zip(DIGITS, self.labels, strict=False))
        return f"{state}. Keys: {keys}; space {'pauses' if label else 'resumes'}; Ctrl-C ends it"

    def _press(self, typed: str, now: float) -> None:
        if CTRL_C in typed:  # the terminal sends no signals while it passes single keys
            signal.raise_signal(signal.SIGINT)
        choices = dict(zip(DIGITS, self.labels, strict=False))
        for key in typed.partition(ESCAPE)[0]:  # keys such as Delete send an escape and then digits
            if key in choices or key == PAUSE:
                self._chosen = choices.get(key, self._chosen)
                self._held.append(None if key == PAUSE and self._held[-1] else self._chosen)
                self._since.append(now)
                logger.info(self.status())


@contextmanager
def _single_keys() -> Iterator[Callable[[], str]]:
    """Has the terminal pass each key at once, with no echo. Gives a function that returns the keys that are waiting."""
    from serial.tools.miniterm import Console

    with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):  # on Windows, Console replaces these streams
        console = Console()
    atexit.unregister(console.cleanup)

    def restore() -> None:
        with suppress(Exception):  # the terminal has been closed
            console.cleanup()

    def terminate(*_: object) -> None:
        restore()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    with ExitStack() as stack:
        stack.callback(restore)
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        console.setup()
        yield lambda: _waiting(console)


def _waiting(console: Any) -> str:
    """Return the keys typed so far, without blocking. A thread that blocked in `getkey` could not be ended."""
    if sys.platform == "win32":
        import msvcrt

        return console.getkey() if msvcrt.kbhit() else ""
    return os.read(console.fd, 1024).decode(errors="replace") if select.select([console.fd], [], [], 0)[0] else ""
