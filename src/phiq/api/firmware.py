"""From a Design to a PlatformIO project, an image and a flashed board."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phiq.core.design import Design
from phiq.core.designfile import as_design
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.setup import Setup
from phiq.core.spec import load_spec
from phiq.firmware import build as building
from phiq.firmware.arduino import choose_board
from phiq.firmware.boards import Board
from phiq.firmware.build import Build as Build
from phiq.firmware.pio import Toolchain
from phiq.firmware.project import open_project, write_project
from phiq.templates.library import choose_style, describe
from phiq.templates.options import Options
from phiq.templates.project import render_project

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Generated:
    directory: Path
    board: str
    optimize: str
    library: Path
    """The folder of the stand-alone C library."""


@dataclass(frozen=True)
class Flashed(Build):
    port: str | None


def generate(
    design: Design | StrPath,
    directory: StrPath,
    *,
    board: str = "host",
    optimize: Literal["speed", "size"] = "speed",
    framework: str | None = None,
    platform: str | None = None,
    spec: StrPath | None = None,
    calibration: bool = False,
) -> Generated:
    """Write the design's PlatformIO project. Only files that phiq wrote, and nobody edited, are replaced.

    With `framework="arduino"`, `board` is any of PlatformIO's ids. `spec` changes how it is wired.
    `calibration` lets each unit store thresholds of its own.
    """
    target, design = choose_board(board, framework, platform), as_design(design)
    if spec is not None:
        design = (stated := load_spec(spec, {})).set_up(design)
        if unread := sorted(stated.model_fields_set - {*Setup.model_fields, "channel", "debounce"}):
            logger.warning(f"{spec}: only `phiq design` reads {', '.join(unread)}; to change any, design again")
    with suppress(InputError):  # there may be no project yet
        if open_project(directory).design.wired and not design.wired:
            logger.warning(f"{directory} had pins, a period or budgets, and now has none; give --spec to keep them")
    logger.info(f"Generating the project for {target.name}")
    write(design, directory, target, Options(optimize, calibration))
    if target.is_chip:
        _note_unread(design, Path(directory))
    return Generated(Path(directory), target.name, optimize, Path(directory, "lib", design.name))


def write(design: Design, directory: StrPath, board: Board, options: Options) -> None:
    sources, symbols = render_project(design, board, options), choose_style(design, options).decision_symbols
    recorded = {"optimize": options.optimize, "calibration": options.calibration, "decision_symbols": symbols}
    write_project(directory, design, board, sources, **recorded)


def _note_unread(design: Design, directory: Path) -> None:
    file = max(directory.glob("src/sensors.c*"), key=lambda path: path.suffix in (".c", ".cpp"))
    untouched = f"src/{file.name}" in open_project(directory).manifest.files
    mentioned = set() if untouched else set(re.findall(r"\w+", file.read_text(errors="replace")))
    channels = describe(design, Options())["channels"]
    if unread := [each.channel.name for each in channels if not each.channel.pin and each.index not in mentioned]:
        logger.warning(
            f"to run on its own, the node needs {', '.join(unread)}: "
            f"give each a `pin` in the spec, or read it in {file}"
        )


def build(directory: StrPath, *, toolchain: Toolchain | None = None) -> Build:
    """Compile a generated project as it stands: with compilers on PATH, else with PlatformIO's own."""
    return building.build(open_project(directory), toolchain)


def flash(directory: StrPath, port: str | None = None, *, toolchain: Toolchain | None = None) -> Flashed:
    """Build the project and write it to the board. `port` is a serial device, or socket://HOST:PORT."""
    return Flashed(**vars(building.upload(open_project(directory), port, toolchain)), port=port)
