"""Recording a labelled log from a device."""

import logging
from collections.abc import Sequence
from pathlib import Path

from phiq.api.logger import flash_logger
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.keys import LabelKeys
from phiq.hil.bench.logger import logger_for
from phiq.hil.bench.recording import Recorded as Recorded
from phiq.hil.bench.recording import Recording
from phiq.logs.appending import Heading

logger = logging.getLogger(__name__)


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
    sensors: Sequence[str] = (),
    spec: StrPath | None = None,
    board: str | None = None,
    framework: str | None = None,
    platform: str | None = None,
    period_ms: int | None = None,
    toolchain: Toolchain | None = None,
    adc_bits: int | None = None,
) -> Recorded:
    """Append the rows of numbers that a device prints to a log, with this label, until a limit or Ctrl-C.

    With several labels it starts with the first; the keys 1 to 9 on the terminal choose one, and space pauses.
    With `pins`, such as `["heat=A0"]`, or `sensors`, such as `["mpu6050"]`, it first flashes `board` with a logger
    for them. `spec` has [sensor.NAME] tables, for sensors that are not set up in the usual way.
    """
    keys, flashes = LabelKeys([label] if isinstance(label, str) else label), bool(pins or sensors or spec)
    if min(limit for limit in (rows, seconds, baud, timeout) if limit is not None) <= 0:
        raise InputError("--rows, --seconds, --baud and --timeout must be above 0")
    if flashes and board is None:
        raise InputError("--pins, --sensors and --spec need the --board to build for, such as --board uno")
    if adc_bits is not None and not pins:
        raise InputError("--adc-bits is for the firmware that --pins flashes; add --pins, or leave it out")
    if period_ms is not None and not flashes:
        raise InputError("--period-ms is for the logger that --pins or --sensors flashes; add one, or leave it out")
    log = Recording(Heading(Path(output)), keys, channels, rows, seconds)
    target = choose_board(board, framework, platform) if board else None
    if target and flashes:
        made = logger_for(target, pins, sensors, spec, period_ms, adc_bits)
        log.check_logger(made)  # before the board's own firmware is lost
        flash_logger(made, port, toolchain)
    elif target and (hint := target.sensors.hint(target.name)):
        logger.info(f"{hint} To flash a logger for a chip, add --sensors {next(iter(target.sensors.addresses))}")
    return log.take(port, target, baud, timeout, flashed=flashes)
