"""Tells a node to zero or learn at its site, follows it meanwhile, and reads back what it stored."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from phiq.core.errors import DeviceError, InputError
from phiq.core.formats import lines, site_record
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input
from phiq.core.model.site import Site, Watched
from phiq.core.reference.site_logs import unlike_note
from phiq.core.words import duration
from phiq.firmware.project.folder import Project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.site_notes import is_adapting, site_note
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.hil.transport.link import Link

logger = logging.getLogger(__name__)

MOST_STRETCHES, SPARE_SECONDS = 3, 10.0  # how long to wait for a node that says nothing of its site
LONGEST_LINE = 4096
WAYS_OUT = {
    "unsteady": "wait until the site is steady, and run this again",
    "stuck": "check that sensor and its wires, and run this again",
    "emulated": "give the --port of a node, or of `phiq emulate DIR --data LOG`, since nothing drives this emulator",
    "not stored": "its store may be worn out",
    "no room": "to forget its modes and start afresh, add --replace",
}


@dataclass(frozen=True)
class Baseline:
    """One input's quiet level, in its own unit: at the site, and in the design's log."""

    name: str
    unit: str
    level: float
    logged: float


@dataclass(frozen=True)
class Range:
    """One channel's normal range, in its own unit: at the site, and in the design's log."""

    name: str
    unit: str
    low: float
    high: float
    logged_low: float
    logged_high: float


@dataclass(frozen=True)
class LearntMode:
    ranges: tuple[Range, ...]
    threshold: int
    """The distance that raises the alarm. It sums each channel's steps from its middle, and a range is about 8 wide."""


@dataclass(frozen=True)
class Adapted:
    """The site that a node has stored. With neither baselines nor modes, it has none."""

    passed: bool = True
    baselines: tuple[Baseline, ...] = ()
    modes: tuple[LearntMode, ...] = ()
    warnings: tuple[str, ...] = ()
    failure: str | None = None
    """Why the node stored nothing new, and the way out."""


def show_site(project: Project, port: str | None, toolchain: Toolchain | None) -> Adapted:
    target = _target(project, port, toolchain)
    with target.connect() as device:
        return _described(device.design, _stored(target, device)[1])


def adapt(project: Project, port: str | None, toolchain: Toolchain | None, afresh: bool) -> Adapted:
    """Make a node take its site. One that learns keeps its earlier modes, unless it is to start `afresh`."""
    target, design = _target(project, port, toolchain), project.design
    with ExitStack() as power:
        link = power.enter_context(target.open())
        with target.greet(link) as device:
            # Opening the port may have reset a node with no site, which then took one by itself.
            by_itself = lines.STORED in link.take_lines()
            before, old = _stored(target, device)
            further = design.learn and old and not afresh and not (by_itself and len(old.modes) == 1)
            device.adapt(bool(further))
            if target.emulator:
                target.emulator.keep_real_time()
        # Left alone, the node would try on, and replace its site unseen. A greeting makes it load the stored one.
        try:
            failure = _follow(target, link)
        except (KeyboardInterrupt, DeviceError):
            with suppress(DeviceError), _greeted_again(target, link, power):
                pass
            raise
        with _greeted_again(target, link, power) as device:
            after, site = _stored(target, device)
    found = _described(design, site)
    if site and after != before:  # A later stretch may have passed before the greeting.
        doubts = [f"at first, {failure.partition('; ')[0]}"] if failure else []
        return replace(found, warnings=(*found.warnings, *doubts))
    if failure and not port and not failure.endswith(WAYS_OUT["no room"]):
        failure = f"{failure.partition('; ')[0]}; {WAYS_OUT['emulated']}"
    return replace(found, passed=False, failure=failure or f"its site did not read back; {WAYS_OUT['not stored']}")


def _target(project: Project, port: str | None, toolchain: Toolchain | None) -> Target:
    if not project.design.adaptation:
        raise InputError(
            f"{project.directory}: its design neither zeroes nor learns, so a node has no site to show; "
            "`phiq fleet` lists the calibrations"
        )
    if project.board.store == "none" or "src/store_none.c" in project.manifest.files:
        raise InputError(
            f"{project.directory}: phiq has no store on {project.board.name}, so the node starts "
            f"{project.design.adaptation.doing} at each reset; reset it, and watch with `phiq monitor`"
        )
    if port is None and not project.board.emulates_store:
        raise InputError(f"{project.directory}: no emulator can write the store of {project.board.name}; give a --port")
    return Target(project, port, toolchain)


@contextmanager
def _greeted_again(target: Target, link: Link, power: ExitStack) -> Iterator[Device]:
    if target.port and target.program.low_power:  # It listens only after a reset, which opening the port may cause.
        power.close()
        link = power.enter_context(target.open())
    with target.greet(link) as device:
        yield device


def _stored(target: Target, device: Device) -> tuple[int | None, Site | None]:
    """Return the slot that the node uses, and the site that is in it."""
    assert target.project
    design, calibrated = device.design, target.project.manifest.calibration
    if (slot := store.status(device).active) is None:
        return None, None
    data = store.read_slot(device, slot, site_record.record_size(design, calibrated))
    return slot, site_record.read(design, data, calibrated)


def _follow(target: Target, link: Link) -> str | None:
    """Read the node's lines until it has stored a site. Returns the cause and the way out, if it fails to."""
    design, header, starts = target.program.design, "".join(lines.header(target.program)).strip(), 0
    running = False
    for line in _lines_of_stretch(design, link):
        running |= is_adapting(design, line)
        if (note := site_note(design, line)) and note.kind != "unlike":
            return None if note.kind == "stored" else f"{note.text}; {WAYS_OUT[note.kind]}"
        if line.startswith(lines.FAULT):
            return f"the sensor of {line.removeprefix(lines.FAULT)} is in fault; {WAYS_OUT['stuck']}"
        starts += line == header
        if starts > 1:
            raise DeviceError(f"{link.name}: the node was reset meanwhile; check its power, and run this again")
    if running:
        return "it keeps starting again, since a sensor drops out or touches a rail; find which with `phiq monitor`"
    raise DeviceError(f"{link.name}: the node says nothing of its site{link.only_heard}; check its power and its cable")


def _lines_of_stretch(design: Design, link: Link) -> Iterator[str]:
    """Yield what the node prints, and show the time that is left, until the stretch is long overdue."""
    assert design.adaptation
    samples = (design.learn.length - 1) * design.hop + design.span if design.learn else design.adaptation.length
    doing, expected = design.adaptation.doing.capitalize(), samples * design.period_us / 1e6
    wanted = f"the site in class {design.labels.names[design.zero.quiet]}" if design.zero else "it running normally"
    logger.info(f"{doing} takes about {duration(1000 * expected)}. Keep {wanted}")
    start, shown, unfinished = time.monotonic(), 0, b""
    while (passed := time.monotonic() - start) < MOST_STRETCHES * expected + SPARE_SECONDS:
        if shown < int(passed) < expected:
            shown = int(passed)
            progress = {"tick": True, "done": shown / expected}
            logger.info(f"{doing}: {duration(1000 * math.ceil(expected - shown))} left. Keep {wanted}", extra=progress)
        *whole, unfinished = (unfinished[-LONGEST_LINE:] + link.read_waiting()).split(lines.END.encode())
        yield from (each.decode(errors="replace") for each in whole)


def _described(design: Design, site: Site | None) -> Adapted:
    if site is None:
        return Adapted()
    warnings = () if site.unlike is None else (unlike_note(design, site.unlike),)
    if design.zero:
        baselines = (
            Baseline(each.name, each.unit, _reading(each, code), _reading(each, zeroed.level))
            for each, zeroed, code in zip(design.watched, design.zero.channels, site.baselines, strict=True)
        )
        return Adapted(baselines=tuple(baselines), warnings=warnings)
    assert design.learn
    modes = (
        LearntMode(tuple(map(_range, design.watched, design.learn.channels, mode.low, mode.high)), mode.threshold)
        for mode in site.modes
    )
    return Adapted(modes=tuple(modes), warnings=warnings)


def _reading(watched: Input, code: int) -> float:
    return float(watched.scale.rounded(watched.scale.reading(code)))


def _range(watched: Input, logged: Watched, low: int, high: int) -> Range:
    own, usual = (sorted(_reading(watched, code) for code in pair) for pair in ((low, high), (logged.low, logged.high)))
    return Range(watched.name, watched.unit, own[0], own[1], usual[0], usual[1])
