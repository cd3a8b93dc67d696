"""Results go to standard output, as text or JSON. Progress and notes go to standard error."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import IO, Any, TextIO, cast

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text
from typer import Exit

from phiq.core.errors import InputError
from phiq.core.files import DESCRIPTORS, StrPath

BROKEN_PIPE = 141  # what a shell reports of a tool that SIGPIPE has ended


def _discard(stream: IO[str]) -> None:
    """Point a broken stream at the null device, or Python would try the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Exit with BROKEN_PIPE. Rich would exit with 1, which means that a check failed."""
        _discard(self.file)
        sys.exit(BROKEN_PIPE)


_console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bar = Progress(
    BarColumn(20),
    TextColumn("{task.description}", markup=False, table_column=Column()),  # a long line wraps, and is not cut
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
)


def _plain(text: str) -> str:
    """Replace control characters, so that a user's names cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def pause_progress() -> None:
    """Clear the bar. The next step starts it again."""
    if _bar.task_ids:
        _bar.stop()
        _bar.remove_task(_bar.task_ids[0])


def say(text: str) -> None:
    pause_progress()
    print(_plain(text), flush=True)


def complain(text: str) -> None:
    _console.print(_plain(text))


def ask(question: str) -> str:
    pause_progress()
    _console.print(_plain(question), end="")
    if not (answer := sys.stdin and sys.stdin.readline()):
        raise InputError("the input ended before its answer; to run unattended, give --unit, --points and --source")
    return answer


def table(rows: Iterable[Sequence[str]], indent: int = 2) -> str:
    """Format rows as aligned columns. No cell is wrapped or cut, so that each row can be searched for."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(_plain(cell)) for cell in row))
    console = Console(width=1 << 16, color_system=None)
    lines = console.render_lines(grid, pad=False)
    return "\n".join((" " * indent + "".join(piece.text for piece in line)).rstrip() for line in lines)


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def emit(result: object, as_json: bool, lines: Iterable[str], passed: bool = True) -> None:
    """Print a dataclass or dict as one JSON object, or else its `lines` for people. Exit 1 unless it `passed`."""
    if as_json:
        lines = [json.dumps(to_jsonable_python(result, inf_nan_mode="null"), indent=2)]
    for line in lines:
        say(line)
    if not passed:
        raise Exit(1)


def leave_stdout_to(*outputs: StrPath | None) -> None:
    """If one of these files is /dev/stdout, the rest of what this command says goes to standard error."""
    if any(DESCRIPTORS.get(str(output)) == 1 for output in outputs):
        sys.stdout = cast(TextIO, _Checked(sys.stderr))


class _Checked:
    """Wraps standard output, so that a failed write raises one of phiq's errors, whoever was printing."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if text == "":  # typer probes with this, and would swallow the error
            return 0
        try:
            written = self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            _discard(self._stream)
            if isinstance(error, BrokenPipeError):  # the reader has closed the pipe, as `head` does
                sys.exit(BROKEN_PIPE)
            raise InputError(f"standard output: cannot write it ({error.strerror}); redirect it elsewhere") from error
        return written


@contextmanager
def checking_stdout() -> Iterator[None]:
    if sys.stdout is None:
        raise InputError("standard output is closed; to discard it, redirect it to /dev/null")
    with redirect_stdout(cast(TextIO, _Checked(sys.stdout))):
        yield


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.WARNING:
            complain(f"note: {text}")
        elif not _console.is_terminal:
            if not getattr(record, "tick", False):  # a count within a step is for the bar alone
                complain(f"{text} ...")
        else:
            if not _bar.task_ids:
                _bar.add_task("", total=None)
                _bar.start()
            task = _bar.tasks[0]
            task.completed = getattr(record, "done", 0)
            task.total = 1 if task.completed else None  # a step of unknown length pulses
            task.description = _plain(text)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show phiq's log: info as the step under way, warnings as notes."""
    logger, handler = logging.getLogger("phiq"), _Handler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        pause_progress()
