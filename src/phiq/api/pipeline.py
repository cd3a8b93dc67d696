"""The whole job, from logs to checked firmware."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from phiq.api.designing import design_from
from phiq.api.firmware import (
    build,
    choose_target,
    code_options,
    flash,
    holds_only_a_refused_design,
    refuse_flags,
    write_project,
)
from phiq.api.hil import Verdict, verify
from phiq.api.reporting import report
from phiq.api.room import on_board
from phiq.core.errors import PhiqError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import DESIGN_FILE, save_design
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.design import Design
from phiq.core.model.labels import names_a_file
from phiq.core.model.provenance import refuse_useless
from phiq.core.outputs import may_replace, refuse_overwrite
from phiq.firmware.boards.routes import find_route
from phiq.firmware.boards.wiring import check_wake_board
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
    """The report's path, or None if a file of the user's own had its name."""
    usage: str | None = None
    """What to do with the project, if it is for a framework that builds its own firmware."""
    wiring: tuple[str, ...] = ()
    """What to connect to which pins, if it has named sensors."""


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

    `options` are those of `design`, and the spec's other keys, such as `lock` and `force`.
    """
    target = choose_target(board, framework, platform)  # a misspelt board should not wait for the design
    flags = {"low_power": options.get("low_power"), "lock": options.get("lock"), "optimize": optimize != "speed"}
    refuse_flags(
        target, calibration=calibration, loadable=loadable, drift=drift, port=port, toolchain=toolchain, **flags
    )
    if port is None:
        check_emulated(target)
    if options.get("wake_on_motion"):
        check_wake_board(target)
    if options.get("name"):
        check_name(str(options["name"]), target)
    folder, file, shape = Path(directory), options.pop("spec", None), options.pop("shape", None)
    stated = load_spec(file, options)
    designed = design_from(logs, on_board(stated, target, calibration=calibration, loadable=loadable), file, shape)
    spans = stated.label if stated.label and names_a_file(stated.label) else None  # a design remembers any other label
    truth = {"label": spans, "reference": stated.reference}
    try:
        refuse_useless(designed.made, stated.force)
    except PhiqError as error:
        raise PhiqError(f"{error}. {_leave_for_reading(designed, logs, folder, truth)}") from None
    code = code_options(designed, target, optimize, calibration, loadable, drift)
    generated = write_project(designed, folder, target, code, stated)
    flashing = port and (target.is_chip or find_route(framework))
    built = flash(folder, port, toolchain=toolchain) if flashing else build(folder, toolchain=toolchain)
    verdict = verify(folder, port=port, data=logs, toolchain=toolchain)
    page, written = folder / "report.html", None
    if page.is_dir() or not may_replace(page, "report"):
        logger.warning(f"{page} is not phiq's, so no report was written; `phiq report` can write one elsewhere")
    else:
        written = report(folder, logs, page, **truth)
    return Run(folder, designed, built, verdict, written, generated.usage, generated.wiring)


def _leave_for_reading(
    useless: Design, logs: StrPath | Sequence[StrPath], directory: Path, truth: dict[str, str | None]
) -> str:
    """Save a refused design and its report, and say where. They never take the place of a working project's."""
    free = holds_only_a_refused_design(directory) or not (directory / DESIGN_FILE).exists()
    prefix = "" if free else "useless-"
    file, page = directory / f"{prefix}{DESIGN_FILE}", directory / f"{prefix}report.html"
    try:
        refuse_overwrite(file, "design")
        save_design(useless, file)
        report(useless, logs, page, **truth)
    except PhiqError as error:
        return f"It could not be saved with its report: {error}"
    return f"It is in {file}, and {page} shows why"
