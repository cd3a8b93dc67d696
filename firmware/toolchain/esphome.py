"""Building a component for ESPHome's host platform: ESPHome writes the C++, and the local compiler builds it."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from phiq.core.errors import DeviceError
from phiq.core.files import write_text
from phiq.core.model.design import Design
from phiq.firmware.core_dir import cache_dir
from phiq.firmware.project.folder import Project
from phiq.firmware.toolchain.build import Build, tool_messages

logger = logging.getLogger(__name__)

CXX = ("c++", "-std=gnu++20", "-DUSE_HOST", "-fno-exceptions", "-w")
CC = ("cc", "-Wall", "-Wextra", "-Werror")
BUILD_INFO = "build_info_data.cpp"  # it has the time of the build
PRIVATE_CONSTANT = re.compile(r"^static (?:const|constexpr) [^=(]*?\b([A-Z][A-Z\d_]+)(?:\[\w*\])? =", re.MULTILINE)


def class_states(design: Design) -> list[str]:
    """Return the text sensor's state for each class, avoiding the two that Home Assistant uses for no state."""
    return [f"{name} (class)" if name in ("unknown", "unavailable") else name for name in design.labels.names]


def build(project: Project) -> Build:
    assert project.route
    tool, name, directory = project.route.find_tool(), project.design.name, project.directory.absolute()
    if not (compiler := shutil.which(CXX[0])):
        raise DeviceError("ESPHome's host platform needs c++ on PATH; install it (on Debian: apt install g++)")
    folder, yaml = directory / ".pio" / "esphome", directory / f"{name}-host.yaml"
    if not yaml.is_file():
        raise DeviceError(f"{yaml}: no such file; run `phiq generate` again")
    own = [yaml, *(path for path in (directory / "components" / name).glob("*") if path.is_file())]
    program, stamp, due = folder / "program", folder / "built-from", _digest(own, directory, tool, compiler)
    if not (program.is_file() and stamp.is_file() and stamp.read_text() == due):
        logger.info("Building for ESPHome's host platform")
        write_text(stamp, "")
        places = {"ESPHOME_DATA_DIR": str(folder), "ESPHOME_BUILD_PATH": "build"}
        _run([tool, "compile", "--only-generate", yaml], directory, places)
        _compile(folder / "build" / "phiq-host" / "src", name, compiler, program)
        write_text(stamp, due)
    return Build(None, None, None, None, program, project.route.name, ())


def command(program: Path) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("esphome_uart.py")), str(program)]


def _compile(source: Path, name: str, compiler: str, program: Path) -> None:
    """Compile and link the component. Its C++ files are compiled as one, since ESPHome's headers take most time."""
    component = source / "esphome" / "components" / name
    core = _core_object(source, component, compiler)
    with TemporaryDirectory(dir=program.parent) as text:
        scratch = Path(text)
        files = [*sorted(component.glob("*.cpp")), *source.rglob(BUILD_INFO), source / "main.cpp"]
        (scratch / "all.cpp").write_text("".join(_include(path, source) for path in files))
        _run([*CC, "-c", *component.glob("*.c")], scratch)
        _run([*CXX, "-I", source, "all.cpp", *scratch.glob("*.o"), core, "-o", "program"], scratch)
        (scratch / "program").replace(program)


def _core_object(source: Path, component: Path, compiler: str) -> Path:
    """Return an object file of ESPHome's own code, which is cached for each set of its files and settings."""
    every = (path for path in sorted((source / "esphome").rglob("*")) if path.is_file())
    files = [path for path in every if component not in path.parents and path.name != BUILD_INFO]
    kept = cache_dir() / "esphome" / f"{_digest(files, source, compiler)}.o"
    if kept.is_file():
        return kept
    logger.info("Building ESPHome itself, once")
    headers = [line for line in (source / "esphome.h").read_text().splitlines() if f"/{component.name}/" not in line]
    lines = [line + "\n" for line in headers if line.startswith("#include")]
    for number, path in enumerate(path for path in files if path.suffix == ".cpp"):
        private = sorted({*PRIVATE_CONSTANT.findall(path.read_text(encoding="utf-8"))})  # such as each file's TAG
        lines += [*(f"#define {each} {each}_{number}\n" for each in private), _include(path, source)]
        lines += [f"#undef {each}\n" for each in private]
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=kept.parent) as scratch:  # two runs may get here at once
            Path(scratch, "core.cpp").write_text("".join(lines))
            _run([*CXX, "-I", source, "-c", "core.cpp"], Path(scratch))
            Path(scratch, "core.o").replace(kept)
    except OSError as error:
        raise DeviceError(f"{kept.parent}: {error.strerror}; set PHIQ_CACHE_DIR to another folder") from error
    return kept


def _include(path: Path, source: Path) -> str:
    return f'#include "{path.relative_to(source).as_posix()}"\n'


def _digest(files: Iterable[Path], root: Path, *tools: str) -> str:
    """Hash the files, and the time at which each tool was installed."""
    total = hashlib.sha256(repr([CXX, *((tool, Path(tool).stat().st_mtime_ns) for tool in tools)]).encode())
    for path in sorted(files):
        total.update(bytes(path.relative_to(root)) + hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:16]


def _run(words: list[str | Path], folder: Path, variables: dict[str, str] | None = None) -> None:
    environment, tool = os.environ | (variables or {}), Path(words[0]).name
    environment.pop("PYTHONPATH", None)  # ESPHome has a Python of its own
    try:
        done = subprocess.run(
            words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    except OSError as error:
        raise DeviceError(f"cannot start {words[0]} ({error.strerror}); install it again") from error
    if done.returncode:
        raise DeviceError(
            f"the build for ESPHome's host platform failed in {tool}:\n{tool_messages(done.stderr + done.stdout)}"
        )
