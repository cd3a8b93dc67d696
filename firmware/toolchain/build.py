"""Building and uploading a project, and saying plainly why either failed."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from phiq.core.errors import DeviceError, InputError, PhiqError
from phiq.core.formats.design_file import DESIGN_FILE
from phiq.firmware.boards.serial_port import uploader_port
from phiq.firmware.project.folder import Project, keep_result
from phiq.firmware.toolchain.pio import PioRun, Toolchain, choose_toolchain, run_pio
from phiq.firmware.toolchain.sizes import measure, measure_symbols

logger = logging.getLogger(__name__)

STACK_BYTES = 128
MOST_LINES = 20

OVERFLOW = re.compile(r"region .\w+. overflowed|not within region|greater than maximum allowed")
HUGE_ARRAY = re.compile(r"size of (array|variable) .* (is too large|exceeds maximum)")
NO_DOWNLOAD = re.compile(r"^(HTTPClient|InternetConnection|UnknownPackage)Error|^PackageException|^requests\.", re.M)
ERROR = re.compile(r"\b[Ee]rror:|undefined reference|multiple definition|cannot find -l")
PROGRESS = re.compile(
    r"If you like|- (star|follow|try) |Processing |Verbose mode|CONFIGURATION:|PLATFORM:|HARDWARE:|DEBUG:|PACKAGES:"
    r"| - |LDF|Found \d|Scanning "
    r"|Dependency Graph|No dependencies|\|-- |Building |Compiling |Archiving |Indexing |Linking |Checking size"
    r"|Advanced Memory|RAM: |Flash: |Configuring upload|AVAILABLE:|CURRENT:|Uploading |\*|[-=]{5}|\s*$"
)


@dataclass(frozen=True)
class Build:
    """A built image and its size, which includes the decision code, the node, the agent and start-up."""

    flash_bytes: int | None
    """The image's size in flash. It is None for a route, whose own tools make the board's image."""
    ram_bytes: int | None
    """The static data, without the stack. It is None for a host program that is not ELF, as on macOS."""
    decision_flash_bytes: int | None
    """The size of NAME_decide or NAME_step and all that it needs. It is None if the optimiser inlined it."""
    decision_ram_bytes: int | None
    elf: Path
    toolchain: str
    """What built it: system, platformio or a route's name. It is empty if the files went to a board unbuilt."""
    over_budget: tuple[str, ...]
    parts: dict[str, "Build"] = field(default_factory=dict, kw_only=True)
    """Each node's build, in a network. The sizes above are then the fusion centre's."""


def _check_buildable(project: Project, toolchain: Toolchain | None) -> None:
    """Refuse a toolchain for a route, and code that is older than design.json, unless the image is loadable."""
    if project.route:
        project.route.refuse({"--toolchain": toolchain})
    if project.manifest.design_hash != project.design.hash and not project.manifest.capacity:
        flag = f"--framework {project.route.name}" if project.route else f"--board {project.board.name}"
        raise InputError(
            f"{project.directory / DESIGN_FILE}: it has changed since the code was generated, which still holds the "
            f"old design; run `phiq generate` on it with {flag}, or restore it"
        )


def build(project: Project, toolchain: Toolchain | None = None) -> Build:
    _check_buildable(project, toolchain)
    route = project.route
    built: Build = route.build(project) if route else _compile(project, choose_toolchain(project, toolchain))
    if not project.nodes:  # the caller saves a network's result, with those of its nodes
        keep_result(project, "build", built)
    return built


def _compile(project: Project, toolchain: Toolchain) -> Build:
    logger.info(f"Building for {project.board.name}")
    run = run_pio(project, toolchain)
    if not run.succeeded:
        raise _failure(project, toolchain, run)
    if not run.program.is_file():
        raise DeviceError(f"{run.program}: the build did not make it; undo any renaming in platformio.ini")
    flash, ram = measure(run.program)
    if refusal := _too_big(project, flash, ram):
        raise refusal
    decision = measure_symbols(run.program, project.manifest.decision_symbols)
    over = project.design.setup.budget.exceeded(flash=flash, ram=ram, decision_flash=decision[0])
    return Build(flash, ram, *decision, run.program, toolchain, over)


def upload(project: Project, port: str | None, toolchain: Toolchain | None = None) -> Build:
    """Build, then write the image to the board: at `port`, or through its debug probe."""
    board, route = project.board, project.route
    _check_buildable(project, toolchain)
    if port is None and (route or board.upload_protocol):
        raise InputError(f"{board.name} is flashed over serial; give its --port, which `phiq doctor` lists")
    if route and route.upload:
        route.upload(project, port)
        library = project.directory / route.library.format(name=project.design.name)
        return Build(None, None, None, None, library, "", ())
    if not board.is_chip:
        raise InputError(
            f"{project.directory}: this project is for {board.name}, which has nothing to flash; "
            "generate it again with your --board"
        )
    # A probe has no serial port, and the board's own may be away until the upload ends.
    place = ["--upload-port", uploader_port(port, board.baud)] if port and not board.origins else []
    built = build(project, toolchain := choose_toolchain(project, toolchain, uploading=True))
    if built.over_budget:
        raise PhiqError(
            f"{project.directory}: not flashed, because {built.over_budget[0]}; shrink it, or raise the budget"
        )
    logger.info(f"Flashing {board.name}")
    run = run_pio(project, toolchain, "--target", "upload", *place)
    if not run.succeeded:
        raise _no_download(project, run) or DeviceError(
            f"{port or board.name}: the upload failed; check the cable, that this is the {board.name}'s port, "
            f"and that no serial monitor has it open. The uploader said:\n{tool_messages(run.output)}"
        )
    return built


def _failure(project: Project, toolchain: Toolchain, run: PioRun) -> PhiqError:
    """Return the error for a failed build: too big for the board, a failed download, or the compiler's messages."""
    if OVERFLOW.search(run.output):
        # The linker leaves nothing to measure unless it is told to.
        forced = run_pio(project, toolchain, flags="-Wl,--noinhibit-exec").program
        if forced.is_file():
            sizes = measure(forced)
            for image in forced.parent.glob(f"{forced.stem}.*"):
                image.unlink()
            if refusal := _too_big(project, *sizes):
                return refusal
    if HUGE_ARRAY.search(run.output) and f"{project.design.name}.c" in run.output:
        entries = sum(len(table.scores) for table in project.design.fusion.tables)
        return _refusal(project, f"{entries:,} scores of up to {project.design.fusion.score_type.size} B in flash")
    return _no_download(project, run) or DeviceError(
        f"{project.directory}: the build for {project.board.name} failed:\n{tool_messages(run.output)}"
    )


def _too_big(project: Project, flash: int, ram: int | None) -> InputError | None:
    board = project.board
    if board.flash_bytes and ram is not None and (flash > board.flash_bytes or ram + STACK_BYTES > board.ram_bytes):
        return _refusal(project, f"{flash:,} B of flash and {ram:,} B of RAM, plus {STACK_BYTES} B of stack")
    return None


def _refusal(project: Project, need: str) -> InputError:
    board = project.board
    room = f", and the board has {board.flash_bytes:,} B of flash and {board.ram_bytes:,} B of RAM"
    return InputError(
        f"{project.directory}: too big for {board.name}. It needs {need}{room if board.flash_bytes else ''}; "
        "try --optimize size, or design again with a smaller --max-flash or --max-ram"
    )


def _no_download(project: Project, run: PioRun) -> DeviceError | None:
    if not (found := NO_DOWNLOAD.search(run.output)):
        return None
    board, said = project.board, run.output[found.start() :].partition("\n")[0].strip(": ")
    offline = (
        f", or build offline with --toolchain system, which needs {board.compiler} on PATH "
        f"(on Debian: apt install {board.packages})"
    )
    return DeviceError(
        f"PlatformIO could not download what {board.name} needs ({said}); "
        f"check the network{offline if board.compiler else ''}"
    )


def tool_messages(output: str) -> str:
    """Return the compiler's or uploader's own lines, shortened, without PlatformIO's progress messages."""
    lines = [line for line in output.splitlines() if not PROGRESS.match(line)] or output.splitlines()
    if len(lines) > MOST_LINES and (errors := [k for k, line in enumerate(lines) if ERROR.search(line)]):
        shown = sorted({k + after for k in errors for after in range(3)})  # with the source line and its caret
        lines = [lines[k] for k in shown if k < len(lines) and (k in errors or ": warning:" not in lines[k])]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 3 : -2] = [f"... {len(lines) - MOST_LINES + 1} more lines ..."]
    return "\n".join(f"  {line}" for line in lines)
