"""Running `pio run`, on either toolchain, apart from the user's own PlatformIO."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from platformdirs import user_cache_path
from platformio.package.lockfile import LockFile

from phiq.core.errors import DeviceError, InputError
from phiq.firmware.local import furnish
from phiq.firmware.project import INI_FILE, Project, read_settings

logger = logging.getLogger(__name__)

Toolchain = Literal["system", "platformio"]

# These say how to download, not what to build.
HONOURED = ("PLATFORMIO_SETTING_ENABLE_PROXY_STRICT_SSL", "PLATFORMIO_SYSTEM_TYPE")


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    output: str
    program: Path
    """Where the linked program is, if the build got so far."""


def cache_dir() -> Path:
    """phiq's own folder for downloads and tools. It can be deleted at any time."""
    return Path(os.environ.get("PHIQ_CACHE_DIR") or user_cache_path("phiq", appauthor=False)).absolute()


def choose_toolchain(project: Project, wanted: Toolchain | None, *, uploading: bool = False) -> Toolchain:
    """The compilers on PATH if they can do the job, else the official platform."""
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
    """Why the local platform cannot do this job, and how to change that."""
    board, settings = project.board, read_settings(project.directory, project.board)
    offered = {
        "platform": (board.platform, f"platformio/{board.platform}"),
        "board": (board.board_id,),
        "framework": (),
        "lib_deps": (),
        "platform_packages": (),
    }
    for key, values in offered.items():
        if settings.get(key) and settings[key] not in values:
            return f"{project.directory / INI_FILE}: your `{key}` line needs PlatformIO's downloads; undo it"
    tools = {board.compiler: board.packages}
    if uploading and not settings.get("upload_command"):
        tools["avrdude"] = "avrdude"
    for tool, packages in tools.items():
        if not shutil.which(tool):
            return f"{board.name} needs {tool}, which is not on PATH; install it (on Debian: apt install {packages})"
    return None


def run_pio(project: Project, toolchain: Toolchain, *arguments: str, flags: str = "") -> Outcome:
    """`pio run` in the project's folder, with any extra build `flags`."""
    board, directory = project.board, project.directory.resolve()
    # Each toolchain has its own output, so that neither links the other's objects.
    output = directory / ".pio" / ("build" if toolchain == "platformio" else "system")
    try:
        output.parent.mkdir(exist_ok=True)
        with LockFile(str(output)), _core(project, toolchain) as core:
            done = subprocess.run(
                # -P: a Python file in the project must not be taken for a module.
                [sys.executable, "-P", "-m", "platformio", "run", "--environment", board.name, *arguments],
                cwd=directory,
                env=_environment(core, output, flags),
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
    program = output / board.name / ("firmware.elf" if board.is_chip else "program")
    return Outcome(done.returncode == 0, done.stdout, program)


@contextmanager
def _core(project: Project, toolchain: Toolchain) -> Iterator[Path]:
    if toolchain == "system":
        with TemporaryDirectory(prefix="phiq-") as scratch:  # a few small files, so builds need share nothing
            furnish(Path(scratch), project.board)
            yield Path(scratch)
        return
    core = cache_dir() / f"platformio-{version('platformio')}"  # a newer Core would update it unasked
    core.mkdir(parents=True, exist_ok=True)
    if not (core / "platforms" / project.board.platform).is_dir():
        logger.info(f"Downloading PlatformIO's {project.board.platform} platform, once, to {core}")
    yield core  # PlatformIO locks it while installing


def _environment(core: Path, output: Path, flags: str) -> dict[str, str]:
    """These outrank platformio.ini, so it cannot send us into the user's own core directory either."""
    ours = {
        "CORE_DIR": core,
        "PLATFORMS_DIR": core / "platforms",
        "PACKAGES_DIR": core / "packages",
        "CACHE_DIR": core / ".cache",
        "TEST_DIR": core / "no-tests",  # a test folder makes even a plain build download Unity
        "BUILD_DIR": output,
        "BUILD_FLAGS": flags,
        "SETTING_ENABLE_TELEMETRY": "no",
        "DISABLE_UPGRADE_CHECK": "true",
        "NO_ANSI": "true",
    }
    theirs = {
        name: value
        for name, value in os.environ.items()
        if name in HONOURED or not name.startswith(("PLATFORMIO_", "SCONS", "PYTHONEXEPATH"))
    }
    english = {"LANGUAGE": "C", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}  # we read what the tools say
    return theirs | english | {f"PLATFORMIO_{name}": str(value) for name, value in ours.items() if value}
