"""The boards that phiq knows, and what this machine has for them."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version

from serial.tools.list_ports import comports

from phiq.core.errors import DeviceError
from phiq.firmware.boards.table import BOARDS, Board
from phiq.firmware.toolchain.local import arduino_core
from phiq.hil.targets.process import check_emulated


@dataclass(frozen=True)
class Listed:
    name: str
    title: str
    chip: str
    tested: str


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


def _tested(board: Board) -> str:
    if board.emulator == "host":
        return "HIL, as a local process"
    if board.emulator == "qemu":
        pins = " pins," * board.mcu.startswith("stm32")  # QEMU has no GPIO for them
        return f"HIL on QEMU; its clocks,{pins} ADC and flashing have never run"
    return "HIL, ADC and alarm pin on simavr" + (
        "; flashing too" if board.name == "uno" else "; flashing has never run"
    )


def boards() -> tuple[Listed, ...]:
    """phiq's own boards, and how far each has been tested. None has been on real hardware."""
    return tuple(Listed(board.name, board.title, board.mcu, _tested(board)) for board in BOARDS.values())


def _emulator(users: list[Board]) -> Need:
    board = users[0]
    name = "simavr" if board.emulator == "simavr" else f"qemu-system-{board.qemu[0]}"
    purpose = f"emulates {', '.join(user.name for user in users)}"
    try:
        check_emulated(board)
    except DeviceError as error:
        return Need(name, purpose, False, str(error))
    return Need(name, purpose, True, "")


def doctor() -> Diagnosis:
    """What is installed, which serial ports exist, and how to get what is missing."""
    tools: dict[tuple[str, str], list[str]] = {}
    emulated: dict[tuple[str | None, str], list[Board]] = {}
    for board in BOARDS.values():
        tools.setdefault((board.compiler, board.packages), []).append(board.name)
        if board.is_chip:
            emulated.setdefault((board.emulator, board.qemu[0]), []).append(board)
    wanted = [(tool, f"builds {', '.join(names)}", shutil.which(tool), apt) for (tool, apt), names in tools.items()]
    wanted.append(("avrdude", "flashes AVR boards", shutil.which("avrdude"), "avrdude"))
    core = str(arduino_core()) * arduino_core().is_dir()
    wanted.append(("Arduino AVR core", "builds --framework arduino for uno, mega", core, "arduino-core-avr"))
    needs = []
    for name, purpose, place, packages in wanted:
        download = "" if name == BOARDS["host"].compiler else "PlatformIO will download its own; or, "
        needs.append(Need(name, purpose, bool(place), "" if place else f"{download}on Debian: apt install {packages}"))
    return Diagnosis(
        {name: version(name) for name in ("phiq", "platformio", "pyserial")},
        (*needs, *map(_emulator, emulated.values())),
        {port.device: port.description for port in sorted(comports())},
    )
