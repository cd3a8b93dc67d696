"""Watching a device's live decisions."""

import logging
import re
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats import lines
from phiq.core.model.design import Design
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.site_notes import is_adapting, site_note
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.verify.live import judge
from phiq.hil.verify.vectors.comparison import Answer

logger = logging.getLogger(__name__)

PAUSE_MS = 200
LONGEST_LINE = 4096


@dataclass(frozen=True)
class Live:
    codes: dict[str, int | None]
    answer: Answer | None
    """None if a sensor gave no reading."""


@dataclass(frozen=True)
class LiveWindow:
    """A line from a node that has a window, or that zeroes or learns. One with a `fault` or a `note` has only that."""

    values: dict[str, int] = field(default_factory=dict)
    """Each feature's value, by name. With no window, the code of each input that gave a reading."""
    missed: int = 0
    """The samples that the node missed since the last window."""
    decision: int | None = None
    label: str | None = None
    """The class's name; or, with no decision, "zeroing" or "learning" until the node is ready."""
    fault: str | None = None
    """The input that has failed."""
    estimate: float | None = None
    """An estimator's number, in the target's unit."""
    outside: bool | None = None
    note: str | None = None
    """What the node said of its site."""


def monitor(
    directory: StrPath, *, port: str | None = None, period_ms: int | None = None, toolchain: Toolchain | None = None
) -> Generator[Live | LiveWindow, None, None]:
    """Yield a device's codes, and its own answers to them, for as long as you read. Its alarm pin is not updated.

    With a window, or a design that zeroes or learns, these are the lines that the node prints as it runs.
    """
    target = Target(project := open_project(directory, "monitor"), port, toolchain)
    if nodes := project.nodes:
        raise InputError(
            f"{directory}: a centre has no sensors; monitor a node, such as {min(nodes.values())}, or use `phiq fuse`"
        )
    if not (project.design.window or project.design.adaptation):
        yield from _samples(target, PAUSE_MS if period_ms is None else period_ms)
    elif project.program.sink != "alarm":
        raise InputError(f"{directory}: a network's node prints its windows only as packets; `phiq fuse` reads those")
    elif period_ms is not None:
        raise InputError(f"{directory}: this node samples on its own clock; leave out --period-ms")
    else:
        yield from _printed(target)


def _samples(target: Target, pause_ms: int) -> Iterator[Live]:
    with target.connect(any_unit=True) as device:
        design = device.design
        if target.project and target.project.manifest.calibration:
            logger.warning(f"{target.name} is {store.status(device)}")
        while True:
            codes = {each.name: device.sample(c)[0] for c, each in enumerate(design.inputs)}
            whole = None not in codes.values()
            yield Live(codes, Answer.of(design, device.ask(np.array([[*codes.values()]])), 0) if whole else None)
            time.sleep(max(pause_ms, 0) / 1000)


def _printed(target: Target) -> Iterator[LiveWindow]:
    """Check by a greeting that the node holds this design, then yield what it prints as it runs."""
    with target.open() as link:
        with target.greet(link, any_unit=True) as device:
            program, unfinished = device.program, b""
            if target.emulator:
                target.emulator.keep_real_time()
        while True:
            *whole, unfinished = (unfinished[-LONGEST_LINE:] + link.read_waiting()).split(lines.END.encode())
            for line in (each.decode(errors="replace") for each in whole):
                if line.startswith(lines.FAULT):
                    yield LiveWindow(fault=line.removeprefix(lines.FAULT))
                elif note := site_note(program.design, line):
                    yield LiveWindow(note=note.text)
                elif is_adapting(program.design, line) or judge.results(program, [line + lines.END]):
                    yield _window(program.design, line.split(","))


def _window(design: Design, cells: list[str]) -> LiveWindow:
    names = [each.name for each in design.channels]
    values = {name: int(cell) for name, cell in zip(names, cells, strict=False) if re.fullmatch(r"-?\d+", cell)}
    missed, *rest = cells[len(names) :] if design.window else ["0", *cells[len(names) :]]
    decided = "".join(rest[2:3] if design.target else rest[:1])
    if design.adaptation and decided == design.adaptation.doing:
        return LiveWindow(values, int(missed), label=decided)
    if not decided.isdigit() or int(decided) >= design.classes:
        return LiveWindow(values, int(missed))
    window = LiveWindow(values, int(missed), int(decided), design.labels.names[int(decided)])
    if design.target and re.fullmatch(r"-?\d+(\.\d+)?", rest[0]):
        return replace(window, estimate=float(rest[0]), outside=rest[1] == "1")
    return window
