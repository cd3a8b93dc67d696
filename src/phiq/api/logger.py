"""Writes and flashes the logger that `phiq record` reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from phiq.api.firmware import flash, write
from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.firmware.project.folder import open_project
from phiq.firmware.project.manifest import MANIFEST
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.logger import Logger, check_sensors
from phiq.hil.targets.target import Target
from phiq.templates.options import CodeOptions


def write_logger(made: Logger, directory: StrPath) -> None:
    if Path(directory, MANIFEST).exists() and open_project(directory).design.name != made.design.name:
        raise InputError(f"{directory}: it holds a project, which the logger would replace; give a new folder")
    write(made.design, directory, made.board, CodeOptions(log_setup=made.setup.text))


@contextmanager
def flashed(made: Logger, port: str, toolchain: Toolchain | None) -> Iterator[Target]:
    if not made.board.is_chip:
        raise InputError(
            "--board host cannot be flashed with a logger; give your board, "
            "or leave --board out and use the port of `phiq emulate DIR --sensors CHIP`"
        )
    with TemporaryDirectory(prefix="phiq-") as folder:
        write_logger(made, folder)
        flash(folder, port, toolchain=toolchain)
        yield Target(open_project(folder), port, toolchain)


def flash_logger(made: Logger, port: str, toolchain: Toolchain | None) -> None:
    """Flash a logger and check its sensors. If a chip is at its other address, flash again for that address."""
    with flashed(made, port, toolchain) as target:
        moved = check_sensors(made, target)
    if moved:
        flash_logger(made.with_addresses(moved), port, toolchain)
