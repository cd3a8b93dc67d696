"""Running `pio run`, on either toolchain, apart from the user's own PlatformIO."""

import logging
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from platformio.package.lockfile import LockFile

from phiq.core.errors import DeviceError, InputError
from phiq.firmware.boards.table import Board
from phiq.firmware.core_dir import PIO, official_core, pio_environment
from phiq.firmware.project.folder import INI_FILE, Project, read_settings
from phiq.firmware.project.libraries import LOCAL
from phiq.firmware.toolchain.local import arduino_core, install_local_platform

logger = logging.getLogger(__name__)

Toolchain = Literal["system", "platformio"]


@dataclass(frozen=True)
class PioRun:
    succeeded: bool
    output: str
    program: Path
    """Where the linked program is, if the build got so far."""


def choose_toolchain(project: Project, wanted: Toolchain | None, *, uploading: bool = False) -> Toolchain:
    """Return the `wanted` toolchain, or else `system` if the compilers on PATH can do the job, or `platformio`."""
    if wanted not in (None, *get_args(Toolchain)):
        raise InputError(f"there is no toolchain called {wanted!r}; choose system or platformio")
    board = project.board
    if not board.is_chip:
        if sys.platform == "win32":
            raise DeviceError("the host board needs Linux, macOS or WSL; on Windows, choose another --board")
        if not (shutil.which(board.compiler) or shutil.which("gcc")):  # the official platform brings none
            raise DeviceError(
                "the host board needs a C compiler, and there is no cc or gcc on PATH; install one "
                f"(on Debian: apt install {board.packages}; on macOS: xcode-select --install)"
            )
    if wanted == "platformio":
        return wanted
    obstacle = _obstacle(project, uploading)
    if obstacle and wanted:
        raise DeviceError(f"{obstacle}, or use --toolchain platformio")
    return "platformio" if obstacle else "system"


def _obstacle(project: Project, uploading: bool) -> str | None:
    """Return why the local platform cannot do this job and how to change that, or None if it can."""
    board, settings = project.board, read_settings(project.directory, project.board)
    if not board.compiler:
        return f"only PlatformIO has the Arduino core for {board.name}; leave --toolchain out"
    if board.framework and not arduino_core().is_dir():
        return "the Arduino AVR core is missing; install it (on Debian: apt install arduino-core-avr)"
    offered: dict[str, tuple[object, ...]] = {
        "platform": (board.platform, f"platformio/{board.platform}"),
        "board": (board.board_id,),
        "framework": ([board.framework],),
        "platform_packages": (),
    }
    for key, values in offered.items():
        if settings.get(key) and settings[key] not in values:
            return f"{project.directory / INI_FILE}: your `{key}` line needs PlatformIO's downloads; undo it"
    if fetched := [each for each in settings.get("lib_deps", []) if not each.startswith(LOCAL)]:
        return (
            f"{project.directory / INI_FILE}: `lib_deps` has {fetched[0]}, which needs PlatformIO's downloads; "
            "put that library in lib/ and take it out of `lib_deps`"
        )
    tools = {board.compiler: board.packages}
    if uploading and not settings.get("upload_command"):
        if not board.upload_protocol:
            return f"{board.name} is flashed by PlatformIO's tools; set upload_command in {INI_FILE}"
        tools["avrdude"] = "avrdude"
    for tool, packages in tools.items():
        if not shutil.which(tool):
            return f"{board.name} needs {tool}, which is not on PATH; install it (on Debian: apt install {packages})"
    return None


def run_pio(project: Project, toolchain: Toolchain, *arguments: str, flags: str = "") -> PioRun:
    """Run `pio run` in the project's folder, with any extra build `flags`."""
    board, directory = project.board, project.directory.resolve()
    # Each toolchain has its own output, so that neither links the other's objects.
    output = directory / ".pio" / ("build" if toolchain == "platformio" else "system")
    try:
        output.parent.mkdir(exist_ok=True)
        with LockFile(str(output)), TemporaryDirectory(prefix="phiq-") as scratch:
            core = _core(board, toolchain, Path(scratch, "core"))
            place = _mirror(directory, Path(scratch, "project")) if "$" in str(directory) else directory
            if "$" in f"{core}{place}":
                raise DeviceError(
                    f"{core if '$' in str(core) else place}: PlatformIO cannot build with a $ in this path; "
                    "set TMPDIR and PHIQ_CACHE_DIR to folders without one"
                )
            done = subprocess.run(
                [*PIO, "run", "--environment", board.environment, *arguments],
                cwd=place,
                env=pio_environment(core, place / output.relative_to(directory), flags),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
    except OSError as error:
        raise DeviceError(
            f"{error.filename or directory}: the build cannot write here ({error.strerror}); "
            "it needs the project's folder, and the cache, which PHIQ_CACHE_DIR moves"
        ) from error
    program = output / board.environment / ("firmware.elf" if board.is_chip else "program")
    return PioRun(done.returncode == 0, done.stdout, program)


def _mirror(directory: Path, links: Path) -> Path:
    """Fill a new folder with links to the project's contents, since SCons takes a $ in a path for a variable."""
    try:
        links.mkdir()
        for entry in directory.iterdir():
            (links / entry.name).symlink_to(entry, entry.is_dir())
    except OSError as error:  # Windows allows links only in developer mode
        raise InputError(f"{directory}: PlatformIO cannot build with a $ in the path; rename the folder") from error
    return links


def _core(board: Board, toolchain: Toolchain, scratch: Path) -> Path:
    """Return the PlatformIO core directory for a toolchain."""
    if toolchain == "system":
        install_local_platform(scratch, board)  # a few small files, so builds need share nothing
        return scratch
    core = official_core()
    if not (core / "platforms" / board.platform).is_dir():
        logger.info(f"Downloading PlatformIO's {board.platform} platform, once, to {core}")
    return core  # PlatformIO locks it while installing
