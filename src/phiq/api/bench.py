"""Watching a device on the bench: recording a log, and live decisions."""

import logging
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import ValidationError

from phiq.api.firmware import flash, write
from phiq.core.errors import DeviceError, InputError, first_fault
from phiq.core.files import StrPath
from phiq.core.logs.adc_width import first_row, keep_width, width_of
from phiq.core.logs.appending import Appender, Heading
from phiq.core.logs.cells import listing
from phiq.core.logs.sheet import find_column
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.setup import Setup
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.boards.table import Board
from phiq.firmware.boards.wiring import DEFAULT_WIDTHS
from phiq.firmware.project.folder import open_project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench import store
from phiq.hil.bench.keys import LabelKeys
from phiq.hil.bench.recording import Listener
from phiq.hil.targets.target import Target
from phiq.hil.transport.link import open_link
from phiq.hil.verify.comparison import Answer
from phiq.templates.options import CodeOptions

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recorded:
    output: Path
    channels: tuple[str, ...]
    rows: int
    skipped_lines: int
    rows_by_label: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Live:
    codes: dict[str, int | None]
    answer: Answer | None
    """None if a sensor gave no reading."""


def _flash_capture(
    board: Board,
    port: str,
    named: Sequence[tuple[str, str]],
    period_ms: int,
    adc_bits: int | None,
    toolchain: Toolchain | None,
) -> None:
    """A node with no thresholds prints its codes like any other."""
    if board.pins.adc_widths and not adc_bits:
        board = replace(board, pins=replace(board.pins, adc_widths=(), adc_bits=16))  # which leaves the width alone
        logger.warning(f"the spec will need this log's adc_bits, which --adc-bits sets. {DEFAULT_WIDTHS}")
    try:
        setup = Setup(period_ms=period_ms, alarm_pin="none", adc_bits=adc_bits)
        scale = Scale(low=0, high=(1 << (adc_bits or board.pins.adc_bits or 16)) - 1)
        channels = [Channel.raw(Input(name=name, pin=pin, scale=scale)) for name, pin in named]
        capture = Design(name="capture", channels=channels, fusion=Fusion(bias=(0,), tables=()), setup=setup)
    except ValidationError as error:
        raise InputError(f"option {first_fault(error)}; give pins like --pins heat=A0,smoke=A1") from error
    with TemporaryDirectory(prefix="phiq-") as folder:
        write(capture, folder, board, CodeOptions())
        flash(folder, port, toolchain=toolchain)


def _width_to_keep(log: Path, bits: int | None) -> int | None:
    """The width of the logger's codes, if that will be the width of every row of the log."""
    kept = width_of([log])
    if kept and kept != bits:
        raise InputError(f"{log}: its codes have {kept} bits; give --adc-bits {kept}, or record to another file")
    return None if first_row(log) else bits


def _places(port: str, listener: Listener, names: Sequence[str]) -> list[int]:
    """Which of the device's numbers each name is for: by name where the device gives those names, or else in order."""
    places = [find_column(listener.names or [], name) for name in names]
    if names and None not in places:
        return [place for place in places if place is not None]
    if names and (len(names) != listener.width or any(place not in (None, k) for k, place in enumerate(places))):
        printed = listing(listener.names) if listener.names else f"{listener.width} numbers a line"
        raise InputError(
            f"{port} prints {printed}, and the columns are {listing(names)}; give each its own name with --channels"
        )
    return list(range(listener.width))


def record(
    port: str,
    label: str | Sequence[str],
    output: StrPath,
    *,
    channels: Sequence[str] = (),
    rows: int | None = None,
    seconds: float | None = None,
    baud: int | None = None,
    timeout: float = 15,
    pins: Sequence[str] = (),
    board: str | None = None,
    framework: str | None = None,
    platform: str | None = None,
    period_ms: int = 100,
    toolchain: Toolchain | None = None,
    adc_bits: int | None = None,
) -> Recorded:
    """Append the rows of numbers that a device prints to a log, with this label, until a limit or Ctrl-C.

    With several labels it starts with the first; the keys 1 to 9 on the terminal choose one, and space pauses.
    With `pins`, such as `["heat=A0"]`, it first flashes `board` with a firmware that prints their codes.
    """
    keys = LabelKeys([label] if isinstance(label, str) else label)
    if min(limit for limit in (rows, seconds, baud, timeout) if limit is not None) <= 0:
        raise InputError("--rows, --seconds, --baud and --timeout must be above 0")
    if pins and board is None:
        raise InputError("--pins needs the --board to build for, such as --board uno")
    if adc_bits is not None and not pins:
        raise InputError("--adc-bits is for the firmware that --pins flashes; add --pins, or leave it out")
    path, target = Path(output), choose_board(board, framework, platform) if board else None
    heading, bits = Heading(path), None
    if target and pins:
        named = [(name.strip() or pin.strip(), pin) for name, _, pin in (each.rpartition("=") for each in pins)]
        heading.places(channels or [name for name, _ in named])  # before the board's own firmware is lost
        bits = _width_to_keep(path, adc_bits or target.pins.adc_bits)
        _flash_capture(target, port, named, period_ms, adc_bits, toolchain)
    count, names = 0, list(channels)
    with (
        open_link(port, baud or (target.baud if target else 115200), board=target) as link,
        keys.reading() as read_keys,
        Listener(link, timeout, read_keys) as listener,
    ):
        try:
            logger.info(f"Listening to {port}")
            if not listener.settle(names or heading.channels):
                logger.warning(f"no row of numbers arrived{listener.heard}")
                return Recorded(path, tuple(names), 0, listener.skipped)
            if listener.calibrated:
                logger.warning("this unit is calibrated, and its raw codes are not those of the design's log")
            places = _places(port, listener, names or ([] if listener.names else heading.channels))
            names = names or listener.names or heading.channels or [f"ch{k + 1}" for k in places]
            logger.info(keys.status())
            deadline = time.monotonic() + (seconds or np.inf)
            with Appender(heading, names) as log:
                try:
                    for burst, heard in listener.bursts(deadline):
                        kept = burst[: rows - count] if rows else burst
                        if held := keys.take(len(kept), heard):
                            log.add([[row[k] for k in places] for row in kept], held, heard)
                            count += len(kept)
                        logger.info(keys.status(), extra={"tick": True})
                        if count == rows:
                            break
                finally:
                    if log.timed and count and path.is_file():
                        log.set_times(keys.without_pauses(listener.sample_times()))
                    if bits and count and path.is_file():
                        keep_width(path, bits)
        except DeviceError as error:
            raise DeviceError(f"{error}. The {count:,} rows received are in {path}" if count else str(error)) from error
    return Recorded(path, tuple(names), count, listener.skipped, dict(keys.rows))


def monitor(
    directory: StrPath, *, port: str | None = None, period_ms: int = 200, toolchain: Toolchain | None = None
) -> Generator[Live, None, None]:
    """A device's codes, and its own answers to them, for as long as you read. Its alarm pin is not updated."""
    target = Target(project := open_project(directory), port, toolchain)
    if nodes := project.nodes:
        raise InputError(
            f"{directory}: a centre has no sensors; monitor a node, such as {min(nodes.values())}, or use `phiq fuse`"
        )
    if project.design.window:
        raise InputError(
            f"{directory}: a window needs every sample on the node's own clock, so monitor cannot pace it; "
            "the node prints each window's features and class, which any serial terminal shows"
        )
    with target.connect(any_unit=True) as device:
        design = device.design
        if project.manifest.calibration:
            logger.warning(f"{target.name} is {store.status(device)}")
        while True:
            codes = {each.name: device.sample(c)[0] for c, each in enumerate(design.inputs)}
            whole = None not in codes.values()
            yield Live(codes, Answer.of(design, device.ask(np.array([[*codes.values()]])), 0) if whole else None)
            time.sleep(max(period_ms, 0) / 1000)
