"""The whole job, from logs to checked firmware."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from phiq.api.designing import design
from phiq.api.firmware import build, flash, generate
from phiq.api.hil import Verdict, verify
from phiq.api.reporting import report
from phiq.core.files import StrPath, as_paths
from phiq.core.model.design import Design
from phiq.core.outputs import may_replace
from phiq.firmware.boards.arduino import choose_board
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
    loadable: bool = False,
    drift: bool = False,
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
        loadable=loadable,
        drift=drift,
    )
    flashing = port and target.is_chip
    built = flash(directory, port, toolchain=toolchain) if flashing else build(directory, toolchain=toolchain)
    verdict = verify(directory, port=port, data=as_paths(logs), toolchain=toolchain)
    page = Path(directory, "report.html")
    if page.is_dir() or not may_replace(page, "report"):
        logger.warning(f"{page} is not phiq's, so no report was written; `phiq report` can write one elsewhere")
        return Run(Path(directory), designed, built, verdict, None)
    return Run(Path(directory), designed, built, verdict, report(directory, logs, page))
