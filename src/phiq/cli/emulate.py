"""`phiq emulate`."""

import json
import math
import os
import re
import select
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.flags import PROJECT, TOOLCHAIN, Flag, command, names
from phiq.cli.monitor import estimate_cells
from phiq.cli.output import complain, say
from phiq.core.errors import InputError
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design

if TYPE_CHECKING:
    from phiq.api.emulating import Emulated

WATCH_SECONDS = 0.02
_SETTING = re.compile(r"[\s,]*([^=\s][^=]*)=\s*([^\s,=]+)[\s,]*")


@command(
    PROJECT,
    Flag("--data LOG", list[Path], "Feed the sensors from this log: a row a period, looping."),
    Flag("--set NAME=VALUE", list[str], "Set a sensor of the running emulator, or else start with it set.", "settings"),
    Flag("--sensors CHIP,...", names, "First make the folder a logger of these chips, for `phiq record`."),
    TOOLCHAIN,
)
def emulate(directory: Path, as_json: bool, settings: Sequence[str] = (), **options: Any) -> None:
    """Run a project's node behind a serial port, until Ctrl-C.

    Type lines like `heat=600 smoke=20` to set its sensors, in the log's units. `heat=none` makes one fail.
    """
    from phiq.api.emulating import set_running

    readings = {name: value for text in settings for name, value in _readings(text).items()}
    if readings and not options.keys() & {"data", "sensors"} and (port := set_running(directory, readings)):
        if as_json:
            say(json.dumps({"port": port}))
        return
    for ending in (signal.SIGINT, signal.SIGTERM):  # a script's background job starts with SIGINT ignored
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), phiq.emulate(directory, readings=readings, **options) as node:
        say(json.dumps({"port": node.port}) if as_json else node.port)
        complain(f"Running {node.name}. Type NAME=VALUE to set a sensor. Ctrl-C ends it")
        _attend(node, as_design(directory), complain if as_json else say)


def _readings(text: str) -> dict[str, float | None]:
    if _SETTING.sub("", text) or not text:
        raise InputError(f"{text!r} does not set a sensor; give NAME=VALUE, such as heat=600")
    return {name.strip(): _reading(name, value) for name, value in _SETTING.findall(text)}


def _reading(name: str, value: str) -> float | None:
    if value.lower() == "none":
        return None
    with suppress(ValueError):
        if math.isfinite(float(value)):
            return float(value)
    raise InputError(f"{name} cannot be set to {value!r}; give a number, or `none` for a failed sensor")


def _typed() -> Iterator[str]:
    """Yield each line of standard input, and "" after each WATCH_SECONDS without one, even once the input ends."""
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # Otherwise, reading the terminal would suspend a background job.
    sources, unfinished = [sys.stdin] if sys.stdin else [], b""
    while True:
        data = b""
        if select.select(sources, [], [], WATCH_SECONDS)[0]:
            with suppress(OSError):
                data = os.read(sys.stdin.fileno(), 4096)
            sources, data = (sources, data) if data else ([], b"\n")
        *lines, unfinished = (unfinished[-4096:] + data).split(b"\n")
        yield from (line.decode(errors="replace").strip() for line in lines or [b""])


def _attend(node: "Emulated", design: Design, tell: Callable[[str], None]) -> None:
    shown, watching, last_answer = None, True, None
    for line in _typed():
        node.check()
        try:
            if line:
                node.set(_readings(line))
        except InputError as error:
            complain(f"error: {error}")
        if (answer := node.answer) != last_answer and answer and answer.estimate is not None:
            tell(estimate_cells(design, answer.estimate, answer.outside, answer.decision))
        last_answer = answer
        for note in node.notes():
            tell(f"note: {note}")
        try:
            alarm = node.alarm if watching else None
        except InputError as error:
            complain(f"note: {error}")
            alarm, watching = None, False
        if (state := _state(design, alarm, node.adapting)) not in (shown, None):
            tell(state)
        shown = state


def _state(design: Design, alarm: bool | None, adapting: bool) -> str | None:
    if design.adaptation and adapting and not alarm:
        return design.adaptation.doing
    return None if alarm is None else f"alarm {'on' if alarm else 'off'}"
