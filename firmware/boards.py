"""The board table. A new board is one entry here and one file in ports/."""

from dataclasses import dataclass
from typing import Literal

from phiq.core.errors import InputError


@dataclass(frozen=True)
class Board:
    name: str
    mcu: str
    clock_hz: int
    port: str
    """Its file in ports/."""
    emulator: Literal["host", "simavr"]
    platform: str
    """PlatformIO's official platform for it."""
    compiler: str
    """The C compiler's name on PATH. The other tools have the same prefix."""
    packages: str
    """The Debian packages that hold that compiler."""
    board_id: str = ""
    """Its name on the official platform. Only the host has none."""
    machine_flags: tuple[str, ...] = ()
    """What the official platform would pass to compiler and linker for this chip."""
    baud: int = 115200
    flash_bytes: int = 0
    """Room for the program, less any bootloader."""
    ram_bytes: int = 0
    upload_protocol: str = ""
    upload_baud: int = 0

    @property
    def is_chip(self) -> bool:
        return bool(self.board_id)


BOARDS = {
    board.name: board
    for board in (
        Board(
            name="host",
            mcu="host",
            clock_hz=0,
            port="host.c",
            emulator="host",
            platform="native",
            compiler="cc",
            packages="gcc",
        ),
        Board(
            name="uno",
            mcu="atmega328p",
            clock_hz=16_000_000,
            port="avr.c",
            emulator="simavr",
            platform="atmelavr",
            compiler="avr-gcc",
            packages="gcc-avr avr-libc",
            board_id="uno",
            machine_flags=("-mmcu=atmega328p",),
            flash_bytes=32256,
            ram_bytes=2048,
            upload_protocol="arduino",
            upload_baud=115200,
        ),
    )
}


def find_board(name: str) -> Board:
    if name not in BOARDS:
        raise InputError(f"there is no board called {name!r}; choose one of: {', '.join(BOARDS)}")
    return BOARDS[name]
