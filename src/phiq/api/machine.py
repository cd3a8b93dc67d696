"""What this machine has for building, flashing and emulating the boards."""

import logging
import shutil
from dataclasses import dataclass
from importlib.metadata import version

from serial.tools.list_ports import comports

from phiq.api.logger import flashed
from phiq.core.errors import DeviceError, InputError
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.boards.routes import ROUTES
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.toolchain.local import arduino_core
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.logger import logger_for
from phiq.hil.bench.scan import described, scan
from phiq.hil.targets.process import check_emulated
from phiq.hil.targets.target import DEFAULT_BAUD
from phiq.hil.transport.link import open_link
from phiq.hil.transport.session import Locked, Unsupported, open_session

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Need:
    name: str
    purpose: str
    found: bool
    remedy: str


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str]
    needs: tuple[Need, ...]
    ports: dict[str, str]
    """Each serial port, and what the system says is on it."""
    chips: tuple[str, ...] | None = None
    """The chips on the I2C bus of the board at a port, if one was given."""


def _emulator(users: list[Board]) -> Need:
    board = users[0]
    name = "simavr" if board.emulator == "simavr" else f"qemu-system-{board.qemu[0]}"
    purpose = f"emulates {', '.join(user.name for user in users)}"
    try:
        check_emulated(board)
    except DeviceError as error:
        return Need(name, purpose, False, str(error))
    return Need(name, purpose, True, "")


def _chips_at(port: str, board: Board | None, toolchain: Toolchain | None) -> tuple[str, ...]:
    """Name the chips on a board's I2C bus. With `board`, first flash a logger: any logger can search the bus."""
    if board:
        with flashed(logger_for(board, (), ["bme280"], None, None, None), port, toolchain):
            logger.info("Searching the bus")
    try:
        with open_link(port, board.baud if board else DEFAULT_BAUD, board=board) as link, open_session(link) as session:
            return tuple(described(scan(session)))
    except DeviceError as error:
        if board or isinstance(error, Locked):
            raise
        cause = f"{port}: its firmware has no I2C driver of phiq's" if isinstance(error, Unsupported) else error
        raise DeviceError(f"{cause}. Add --board, to replace its firmware with one that can search the bus") from error


def doctor(
    port: str | None = None,
    *,
    board: str | None = None,
    framework: str | None = None,
    platform: str | None = None,
    toolchain: Toolchain | None = None,
) -> Diagnosis:
    """Report what is installed, which serial ports exist, and how to get what is missing.

    With `port`, it also names the chips on that board's I2C bus. With `board` too, it first flashes a logger to ask.
    """
    if (board and not port) or ((framework or platform) and not board):
        raise InputError("--board is for searching a board's I2C bus; give both --port and --board")
    chips = _chips_at(port, choose_board(board, framework, platform) if board else None, toolchain) if port else None
    tools: dict[tuple[str, str], list[str]] = {}
    emulated: dict[tuple[str | None, str], list[Board]] = {}
    for each in BOARDS.values():
        tools.setdefault((each.compiler, each.packages), []).append(each.name)
        if each.is_chip:
            emulated.setdefault((each.emulator, each.qemu[0]), []).append(each)
    wanted = [(tool, f"builds {', '.join(names)}", shutil.which(tool), apt) for (tool, apt), names in tools.items()]
    wanted.append(("avrdude", "flashes AVR boards", shutil.which("avrdude"), "avrdude"))
    core = str(arduino_core()) if arduino_core().is_dir() else None
    wanted.append(("Arduino AVR core", "builds --framework arduino for uno, mega", core, "arduino-core-avr"))
    needs = []
    for name, purpose, place, packages in wanted:
        download = "" if name == BOARDS["host"].compiler else "PlatformIO will download its own; or, "
        needs.append(Need(name, purpose, bool(place), "" if place else f"{download}on Debian: apt install {packages}"))
    for route in ROUTES.values():
        found, purpose = bool(shutil.which(route.tool)), f"optional: builds and checks --framework {route.name}"
        needs.append(Need(route.tool, purpose, found, "" if found else route.install))
    return Diagnosis(
        {name: version(name) for name in ("phiq", "platformio", "pyserial")},
        (*needs, *map(_emulator, emulated.values())),
        {each.device: each.description for each in sorted(comports())},
        chips,
    )
