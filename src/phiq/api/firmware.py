"""From a Design to a PlatformIO project, an image and a flashed board."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phiq.core.design import Design
from phiq.core.designfile import as_design
from phiq.core.files import StrPath
from phiq.firmware import build as building
from phiq.firmware.boards import find_board
from phiq.firmware.build import Build as Build
from phiq.firmware.pio import Toolchain
from phiq.firmware.project import open_project, write_project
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
    port: str


def generate(
    design: Design | StrPath,
    directory: StrPath,
    *,
    board: str = "host",
    optimize: Literal["speed", "size"] = "speed",
) -> Generated:
    """Write the design's PlatformIO project. Only files that phiq wrote, and nobody edited, are replaced."""
    target, design = find_board(board), as_design(design)
    logger.info(f"Generating the project for {board}")
    write_project(directory, design, target, optimize, render_project(design, target, optimize))
    return Generated(Path(directory), board, optimize, Path(directory, "lib", design.name))


def build(directory: StrPath, *, toolchain: Toolchain | None = None) -> Build:
    """Compile a generated project as it stands: with compilers on PATH, else with PlatformIO's own."""
    return building.build(open_project(directory), toolchain)


def flash(directory: StrPath, port: str, *, toolchain: Toolchain | None = None) -> Flashed:
    """Build the project and write it to the board at `port`: a serial device, or socket://HOST:PORT."""
    return Flashed(**vars(building.upload(open_project(directory), port, toolchain)), port=port)
