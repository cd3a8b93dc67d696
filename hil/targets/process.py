"""Devices that are local processes: the host build itself, or simavr or QEMU running a chip's."""

import hashlib
import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from phiq.core.errors import DeviceError, InputError
from phiq.firmware.boards.routes import find_route
from phiq.firmware.boards.table import Board
from phiq.firmware.core_dir import cache_dir
from phiq.hil.transport.link import Link, open_link

logger = logging.getLogger(__name__)


def check_emulated(board: Board) -> None:
    """Refuse a board that cannot run here."""
    if board.emulator is None:
        raise InputError(f"phiq has no emulator for {board.name} on the Arduino API; give the board's --port")
    if sys.platform == "win32":
        raise DeviceError("virtual devices need Linux, macOS or WSL; on Windows, give a board's --port")
    if route := find_route(board.framework):
        route.find_tool()
    if board.emulator == "qemu" and not shutil.which(qemu := f"qemu-system-{board.qemu[0]}"):
        package = "qemu-system-arm" if board.qemu[0] == "arm" else "qemu-system-misc"
        raise DeviceError(
            f"the emulated {board.name} needs {qemu}, which is not on PATH; install it "
            f"(on Debian: apt install {package}), or give a board's --port"
        )
    if board.emulator == "simavr":
        _avr_runner()


def device_command(board: Board, elf: Path) -> list[str]:
    """Return the command that emulates this board, with its serial line on standard input and output."""
    check_emulated(board)
    if route := find_route(board.framework):
        return route.command(elf.absolute())
    image = str(elf.absolute())
    if board.emulator == "host":
        return [image]
    if board.emulator == "simavr":
        return [str(_avr_runner()), board.mcu, str(board.clock_hz), image]
    bare = ["-M", board.qemu[1], "-nodefaults", "-display", "none"]
    line = ["-chardev", "stdio,id=line,signal=off", "-serial", "chardev:line"]
    return [f"qemu-system-{board.qemu[0]}", *bare, *line, "-kernel", image]


@contextmanager
def start_device(
    command: Sequence[str],
    baud: int,
    name: str,
    environment: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> Iterator[Link]:
    """Run `command` behind a pseudo-terminal, and yield the link. The process ends with phiq, however phiq ends."""
    with ExitStack() as stack:
        complaints = stack.enter_context(tempfile.TemporaryFile())
        device_end, host_end = os.openpty()
        try:
            link = stack.enter_context(open_link(os.ttyname(host_end), baud, name))
            process = subprocess.Popen(
                command,
                stdin=device_end,
                stdout=device_end,
                stderr=complaints,
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,  # so that Ctrl-C does not end it before its store is saved
            )
        except OSError as error:
            raise DeviceError(f"{name}: cannot start {command[0]} ({error.strerror})") from error
        finally:
            os.close(device_end)
            os.close(host_end)
        stack.callback(process.wait)
        stack.callback(process.kill)
        # QEMU and a hung firmware outlive their line. This reads a pipe that closes even if we are killed.
        watchdog = ["sh", "-c", f"read _; kill -9 {process.pid} 2>/dev/null"]
        guard = stack.enter_context(subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True))
        stack.callback(guard.kill)
        try:
            yield link
        except DeviceError as error:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.2)  # its line closes a moment before its status is known
                complaints.seek(0)
                said = complaints.read(1000).decode(errors="replace").strip() or "no message"
                raise DeviceError(
                    f"{name}: the firmware stopped with status {status} ({said}); look at what changed in it"
                ) from error
            raise


def _avr_runner() -> Path:
    source = Path(__file__).with_name("avr_runner.c")
    text = source.read_bytes() + source.with_name("avr_bus.h").read_bytes()
    runner = cache_dir() / f"avr_runner-{hashlib.sha256(text).hexdigest()[:12]}"
    if runner.exists():
        return runner
    logger.info("Building the AVR emulator, once")
    try:
        runner.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=runner.parent) as scratch:  # two runs may get here at once
            draft = Path(scratch, runner.name)
            simavr = shlex.split(_output("pkg-config", "--cflags", "--libs", "simavr"))
            _output("cc", "-O2", "-Wall", "-Werror", "-o", str(draft), str(source), *simavr)
            draft.replace(runner)
    except (OSError, subprocess.SubprocessError) as error:
        detail = str(getattr(error, "stderr", None) or error).strip().partition("\n")[0]
        raise DeviceError(
            f"cannot build the AVR emulator ({detail}); install simavr's library "
            "(on Debian: apt install gcc pkg-config libsimavr-dev libelf-dev), or give a board's --port"
        ) from error
    return runner


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, errors="replace", timeout=120).stdout
