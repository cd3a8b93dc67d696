"""Building and uploading a project, and saying plainly why either failed."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from phiq.core.errors import DeviceError, InputError, PhiqError
from phiq.firmware.manifest import read_manifest
from phiq.firmware.pio import Outcome, Toolchain, choose_toolchain, run_pio
from phiq.firmware.pio import cache_dir as cache_dir
from phiq.firmware.project import DESIGN_FILE, Project
from phiq.firmware.serial_port import uploader_port

logger = logging.getLogger(__name__)

STACK_BYTES = 128
OTHER_MEMORIES = (".eeprom", ".fuse", ".lock", ".signature")
MOST_LINES = 20

OVERFLOW = re.compile(r"region .\w+. overflowed|not within region|greater than maximum allowed")
HUGE_ARRAY = re.compile(r"size of (array|variable) .* (is too large|exceeds maximum)")
NO_DOWNLOAD = re.compile(r"^(HTTPClient|InternetConnection|UnknownPackage)Error|^PackageException|^requests\.", re.M)
CHATTER = re.compile(
    r"Processing |Verbose mode|CONFIGURATION:|PLATFORM:|HARDWARE:|DEBUG:|PACKAGES:| - |LDF|Found \d|Scanning "
    r"|Dependency Graph|No dependencies|\|-- |Building |Compiling |Archiving |Indexing |Linking |Checking size"
    r"|Advanced Memory|RAM: |Flash: |Configuring upload|AVAILABLE:|CURRENT:|Uploading |\*|[-=]{5}|\s*$"
)


@dataclass(frozen=True)
class Build:
    """The whole image: decision code, protocol agent and start-up."""

    flash_bytes: int
    ram_bytes: int | None
    """Static data, without the stack. Unknown for a host program that is not ELF, as on macOS."""
    elf: Path
    toolchain: Toolchain


def build(project: Project, toolchain: Toolchain | None = None) -> Build:
    toolchain = choose_toolchain(project, toolchain)
    manifest = read_manifest(project.directory)
    if manifest and manifest.design_hash != project.design.hash:
        logger.warning(
            f"{project.directory / DESIGN_FILE} has changed since the C was generated, so this builds the old "
            f"design; for the new one, run `phiq generate` on it with --board {project.board.name}"
        )
    logger.info(f"Building for {project.board.name}")
    outcome = run_pio(project, toolchain)
    if not outcome.succeeded:
        raise _failure(project, toolchain, outcome)
    if not outcome.program.is_file():
        raise DeviceError(f"{outcome.program}: the build did not make it; undo any renaming in platformio.ini")
    flash, ram = measure(outcome.program)
    if refusal := _too_big(project, flash, ram):
        raise refusal
    return Build(flash, ram, outcome.program, toolchain)


def upload(project: Project, port: str, toolchain: Toolchain | None = None) -> Build:
    """Build, then write the image to the board at `port`."""
    board = project.board
    if not board.is_chip:
        raise InputError(
            f"{project.directory}: this project is for {board.name}, which has nothing to flash; "
            "generate it again with your --board"
        )
    target = uploader_port(port, board.baud)
    built = build(project, choose_toolchain(project, toolchain, uploading=True))
    logger.info(f"Flashing {board.name} at {port}")
    outcome = run_pio(project, built.toolchain, "--target", "upload", "--upload-port", target)
    if not outcome.succeeded:
        raise _no_download(project, outcome) or DeviceError(
            f"{port}: the upload failed; check the cable, that this is the {board.name}'s port, "
            f"and that no serial monitor has it open. The uploader said:\n{_gist(outcome.output)}"
        )
    return built


def measure(program: Path) -> tuple[int, int | None]:
    """Bytes of flash and of static RAM. Initialised data takes both."""
    with program.open("rb") as file:
        try:
            sections = list(ELFFile(file).iter_sections())
        except ELFError:
            return program.stat().st_size, None
    loaded = [s for s in sections if s["sh_flags"] & SH_FLAGS.SHF_ALLOC and s.name not in OTHER_MEMORIES]
    return (
        sum(s["sh_size"] for s in loaded if s["sh_type"] != "SHT_NOBITS"),
        sum(s["sh_size"] for s in loaded if s["sh_flags"] & SH_FLAGS.SHF_WRITE),
    )


def _failure(project: Project, toolchain: Toolchain, outcome: Outcome) -> PhiqError:
    if OVERFLOW.search(outcome.output):
        # The linker leaves nothing to measure unless it is told to.
        forced = run_pio(project, toolchain, flags="-Wl,--noinhibit-exec").program
        if forced.is_file():
            sizes = measure(forced)
            for image in forced.parent.glob(f"{forced.stem}.*"):
                image.unlink()
            if refusal := _too_big(project, *sizes):
                return refusal
    if HUGE_ARRAY.search(outcome.output) and f"{project.design.name}.c" in outcome.output:
        entries = sum(len(table.scores) for table in project.design.tables)
        return _refusal(project, f"{entries:,} scores of up to {project.design.score_type.size} B in flash")
    return _no_download(project, outcome) or DeviceError(
        f"{project.directory}: the build for {project.board.name} failed:\n{_gist(outcome.output)}"
    )


def _too_big(project: Project, flash: int, ram: int | None) -> InputError | None:
    board = project.board
    if board.is_chip and ram is not None and (flash > board.flash_bytes or ram + STACK_BYTES > board.ram_bytes):
        return _refusal(project, f"{flash:,} B of flash and {ram:,} B of RAM, plus {STACK_BYTES} B of stack")
    return None


def _refusal(project: Project, need: str) -> InputError:
    board = project.board
    return InputError(
        f"{project.directory}: too big for {board.name}. It needs {need}, and the board has "
        f"{board.flash_bytes:,} B of flash and {board.ram_bytes:,} B of RAM; try --optimize size, "
        "or design again with fewer --bits, fewer --channels or --fusion additive"
    )


def _no_download(project: Project, outcome: Outcome) -> DeviceError | None:
    if not (found := NO_DOWNLOAD.search(outcome.output)):
        return None
    board, said = project.board, outcome.output[found.start() :].partition("\n")[0].strip(": ")
    return DeviceError(
        f"PlatformIO could not download what {board.name} needs ({said}); check the network, or build offline "
        f"with --toolchain system, which needs {board.compiler} on PATH (on Debian: apt install {board.packages})"
    )


def _gist(output: str) -> str:
    """The tools' own lines, without PlatformIO's account of its progress."""
    lines = [line for line in output.splitlines() if not CHATTER.match(line)] or output.splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 3 : -2] = [f"... {len(lines) - MOST_LINES + 1} more lines ..."]
    return "\n".join(f"  {line}" for line in lines)
