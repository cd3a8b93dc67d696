"""Appends the rows that a device prints to a log, as readings with a label and a time."""

import logging
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from phiq.core.errors import DeviceError, InputError
from phiq.core.words import listing
from phiq.firmware.boards.table import Board
from phiq.firmware.sensors.library import FLOAT_BITS, WiredLibrary, is_library
from phiq.firmware.sensors.matching import named_by, sensor_of
from phiq.firmware.sensors.wired import WiredChip
from phiq.hil.bench.keys import LabelKeys
from phiq.hil.bench.listener import Listener
from phiq.hil.bench.logger import Logger
from phiq.hil.targets.target import DEFAULT_BAUD
from phiq.hil.transport.link import open_link
from phiq.logs.appending import Appender, Heading
from phiq.logs.log_setup import LogSetup, first_row, keep_setup, kept_setup
from phiq.logs.sheet import find_column

logger = logging.getLogger(__name__)

GAP_PERIODS = 10  # the shortest gap between two recordings, so that the log's reader keeps them apart


@dataclass(frozen=True)
class Recorded:
    output: Path
    channels: tuple[str, ...]
    rows: int
    skipped_lines: int
    rows_by_label: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Recording:
    """One session of recording to a log. It ends after `rows` or `seconds`, if either is given."""

    heading: Heading
    keys: LabelKeys
    channels: Sequence[str]
    rows: int | None
    seconds: float | None

    def check_logger(self, made: Logger) -> None:
        """Refuse a logger whose columns or set-up are not those of the log."""
        self.heading.places(self.channels or [each.name for each in made.inputs])
        _check_same_setup(self.heading.path, made.setup)

    def take(self, port: str, board: Board | None, baud: int | None, timeout: float, flashed: bool) -> Recorded:
        """Listen at the port, and append its rows. `flashed` says that it has just been given phiq's logger."""
        heading, keys, channels = self.heading, self.keys, self.channels
        from_logger = flashed or kept_setup(heading.path) or any(named_by(name, {}) for name in heading.channels)
        with (
            open_link(port, baud or (board.baud if board else DEFAULT_BAUD), board=board) as link,
            keys.reading() as read_keys,
            Listener(link, timeout, read_keys) as listener,
        ):
            logger.info(f"Listening to {port}")
            if not listener.settle(channels or heading.channels, ask=bool(from_logger)):
                logger.warning(f"no row of numbers arrived{link.only_heard}")
                return Recorded(heading.path, tuple(channels), 0, listener.skipped)
            _check_device(listener, heading)
            places = _places(port, listener, channels or ([] if listener.names else heading.channels))
            names = channels or listener.names or heading.channels or [f"ch{k + 1}" for k in places]
            try:
                self._append(listener, Appender(heading, names), places)
            except DeviceError as error:
                kept = f". The {keys.rows.total():,} rows received are in {heading.path}" if keys.rows.total() else ""
                raise DeviceError(f"{error}{kept}") from error
        return Recorded(heading.path, tuple(names), keys.rows.total(), listener.skipped, dict(keys.rows))

    def _append(self, listener: Listener, log: Appender, places: Sequence[int]) -> None:
        keys, rows, seconds = self.keys, self.rows, self.seconds
        columns, is_new = [(place, _as_reading(listener, place)) for place in places], not first_row(log.path)
        logger.info(keys.status())
        with log:
            try:
                for burst, heard in listener.bursts(time.monotonic() + (seconds or np.inf)):
                    kept = burst[: rows - keys.rows.total()] if rows else burst
                    if held := keys.take(len(kept), heard):
                        log.add([[reading(row[place]) for place, reading in columns] for row in kept], held, heard)
                    logger.info(keys.status(), extra={"tick": True})
                    if keys.rows.total() == rows:
                        break
            finally:
                if keys.rows.total() and log.path.is_file():
                    _finish(listener, keys, log, is_new)


def _check_same_setup(log: Path, setup: LogSetup) -> None:
    if not (kept := kept_setup(log)):
        return
    if kept.adc_bits and kept.adc_bits != setup.adc_bits:
        raise InputError(
            f"{log}: its codes have {kept.adc_bits} bits; give --adc-bits {kept.adc_bits}, or record to another file"
        )
    if kept.period_ms != setup.period_ms:
        raise InputError(
            f"{log}: it has a row every {kept.period_ms} ms, not {setup.period_ms}; "
            f"flash the logger with --period-ms {kept.period_ms}, or record to another file"
        )
    if difference := kept.difference(setup):
        raise InputError(f"{log} and this logger have {difference}; set it up as before, or record to another file")


def _check_device(listener: Listener, heading: Heading) -> None:
    """Refuse a device whose numbers would not mean what those of the log do."""
    port, kept = listener.link.name, kept_setup(heading.path)
    if listener.setup:
        _check_same_setup(heading.path, listener.setup)
    elif listener.prints_chip_codes or (kept and kept.sensors):
        raise InputError(f"{port} does not run phiq's logger for these sensors; flash that, with --board and --sensors")
    elif listener.lacks_setup and any(named_by(name, {}) for name in listener.names or ()):
        raise DeviceError(
            f"{port} prints codes, and the line that says how they become readings did not arrive; "
            "check the cable and try again, or flash the logger with --board and --sensors"
        )
    if listener.calibrated:
        logger.warning("this unit is calibrated, and its raw codes are not those of the design's log")


def _places(port: str, listener: Listener, names: Sequence[str]) -> list[int]:
    """Return the index of each name among the device's numbers: by name if it prints those names, else in order."""
    places = [find_column(listener.names or [], name) for name in names]
    if names and None not in places:
        return [place for place in places if place is not None]
    if names and (len(names) != listener.width or any(place not in (None, k) for k, place in enumerate(places))):
        printed = listing(listener.names) if listener.names else f"{listener.width} numbers a line"
        raise InputError(
            f"{port} prints {printed}, and the columns are {listing(names)}; give each its own name with --channels"
        )
    return list(range(listener.width))


def _as_reading(listener: Listener, place: int) -> Callable[[str], str]:
    """Return a function that converts a column's text, a chip's code or a float's bits, to the sensor's unit."""
    setup, names = listener.setup, listener.names
    if not (setup and names and "." in names[place] and (name := sensor_of(names[place])) in setup.sensors):
        return str
    if name in setup.from_spec:
        return _as_float
    if not (named := named_by(names[place], setup.sensors)):
        return str
    wiring = name, setup.sensors[name], 1000 * setup.period_ms
    called = is_library(name, setup.sensors[name])
    scale = WiredLibrary(*wiring).logged_as(named[1]) if called else WiredChip(*wiring).scale(named[1])
    return _as_float if scale == FLOAT_BITS else lambda code: code and scale.show(float(code))


def _as_float(code: str) -> str:
    """Return the shortest text that gives the float with these bits."""
    try:
        return str(np.frombuffer(struct.pack("<i", int(code)), "<f4")[0])
    except (ValueError, struct.error):  # the link damaged it
        return ""


def _finish(listener: Listener, keys: LabelKeys, log: Appender, is_new: bool) -> None:
    """Write the rows' times, and a new log's set-up. A logger's rows are timed by its period, as the node's will be."""
    if log.timed:
        times = listener.sample_times()
        if listener.setup:
            period = listener.setup.period_ms / 1000
            times = max(times[0], log.last_time + GAP_PERIODS * period) + period * np.arange(len(times))
        log.set_times(keys.without_pauses(times))
    if listener.setup and is_new:
        keep_setup(log.path, listener.setup)
