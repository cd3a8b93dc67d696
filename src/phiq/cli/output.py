"""Results go to standard output, as text or JSON. Progress and notes go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from phiq.core.errors import InputError
from phiq.core.words import count as count
from phiq.core.words import percent as percent

Result = TypeVar("Result")

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_spinner = Progress(
    SpinnerColumn("line"),
    TextColumn("{task.description}", markup=False),
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
)


def _plain(text: str) -> str:
    """Control characters in a user's names must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def pause_progress() -> None:
    """Clear the spinner. The next step starts it again."""
    if _spinner.task_ids:
        _spinner.stop()
        _spinner.remove_task(_spinner.task_ids[0])


def say(text: str = "") -> None:
    pause_progress()
    print(_plain(text), flush=True)


def complain(text: str) -> None:
    _console.print(_plain(text))


def ask(question: str) -> str:
    pause_progress()
    _console.print(_plain(question), end="")
    if not (answer := sys.stdin.readline()):
        raise InputError("the input ended before its answer; to run unattended, give --unit, --points and --source")
    return answer


def table(rows: Iterable[Sequence[str]], indent: int = 2) -> str:
    """Aligned columns. No cell is wrapped or cut, so that each row can be searched for."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(_plain(cell)) for cell in row))
    console = Console(width=1 << 16, color_system=None)
    lines = console.render_lines(grid, pad=False)
    return "\n".join((" " * indent + "".join(piece.text for piece in line)).rstrip() for line in lines)


def emit(result: Result, as_json: bool, show: Callable[[Result], None]) -> None:
    """Print a result: a dataclass or dict as one JSON object, or through `show` for people."""
    if as_json:
        say(json.dumps(to_jsonable_python(result, inf_nan_mode="null"), indent=2))
    else:
        show(result)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.WARNING:
            complain(f"note: {text}")
        elif not _console.is_terminal:
            if not getattr(record, "tick", False):  # a count within a step is for the spinner alone
                complain(f"{text} ...")
        elif _spinner.task_ids:
            _spinner.update(_spinner.task_ids[0], description=_plain(text))
        else:
            _spinner.add_task(_plain(text))
            _spinner.start()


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
