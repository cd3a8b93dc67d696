"""The whole job, from logs to checked firmware."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from phiq.api.designing import design
from phiq.api.firmware import build, flash, generate
from phiq.api.hil import Verdict, verify
from phiq.api.reporting import report
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths, write_text
from phiq.core.model.design import Design
from phiq.core.outputs import may_replace
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.boards.table import find_board
from phiq.firmware.toolchain.build import Build
from phiq.hil.targets.process import check_emulated
from phiq.templates.node.project import check_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    directory: Path
    design: Design
    build: Build
    hil: Verdict
    report: Path | None
    """None if a file of the user's own had its name."""


def run(
    logs: StrPath | Sequence[StrPath],
    directory: StrPath,
    *,
    board: str = "host",
    framework: str | None = None,
    platform: str | None = None,
    calibration: bool = False,
    port: str | None = None,
    optimize: Literal["speed", "size"] = "speed",
    toolchain: Literal["system", "platformio"] | None = None,
    **options: Any,
) -> Run:
    """Design, generate, build, flash if given a port, check the device on the logs' rows, and write a report.

    `options` are those of `design`.
    """
    target = choose_board(board, framework, platform)  # a misspelt board should not wait for the design
    if port is None:
        check_emulated(target)
    if options.get("name"):
        check_name(str(options["name"]))
    designed = design(logs, **options)
    generate(
        designed,
        directory,
        board=board,
        optimize=optimize,
        framework=framework,
        platform=framework and target.platform,
        calibration=calibration,
    )
    flashing = port and target.is_chip
    built = flash(directory, port, toolchain=toolchain) if flashing else build(directory, toolchain=toolchain)
    verdict = verify(directory, port=port, data=as_paths(logs), toolchain=toolchain)
    page = Path(directory, "report.html")
    if page.is_dir() or not may_replace(page, "report"):
        logger.warning(f"{page} is not phiq's, so no report was written; `phiq report` can write one elsewhere")
        return Run(Path(directory), designed, built, verdict, None)
    return Run(Path(directory), designed, built, verdict, report(directory, logs, page))


def _simulated_log() -> str:
    """A pump, logged through spells of healthy and of worn running. Its supply voltage says nothing."""
    rng, rows = np.random.RandomState(0), 1500  # the one generator whose stream numpy never changes
    worn = np.arange(rows) // 50 % 3 == 2
    columns = {
        "vibration (mg)": np.rint(np.exp(rng.normal(4.6 + 0.7 * worn, 0.3))).astype(int),
        "temperature (°C)": rng.normal(41 + 5 * worn, 3).round(2),
        "supply (V)": rng.normal(3.3, 0.02, rows).round(3),
        "bearing": np.where(worn, "worn", "healthy"),
    }
    return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")


def demo(
    directory: StrPath = "phiq-demo",
    *,
    board: str = "host",
    toolchain: Literal["system", "platformio"] | None = None,
) -> Run:
    """The whole job on a simulated log, which is left in `directory` as simulated-log.csv."""
    find_board(board)
    log, text = Path(directory, "simulated-log.csv"), _simulated_log()
    if log.is_file() and log.read_bytes() != text.encode():
        raise InputError(f"{log}: this is not the demo's own log; move it, or choose another folder with -o")
    write_text(log, text)
    logger.warning("the sensors are simulated: vibration, temperature and supply of a made-up pump")
    return run(log, directory, board=board, toolchain=toolchain, label="bearing", positive="worn", name="pump")
