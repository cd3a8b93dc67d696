"""The ports alone, under small programs of their own."""

import struct
import subprocess
import time

import pytest

from phiq.firmware.boards.table import BOARDS
from phiq.hil.targets.process import device_command, start_device
from phiq.templates.render import render
from support import ROOT


def compiled(board, folder, *sources):
    ports = ROOT / "firmware" / "ports"
    flags = [*board.machine_flags, *board.defines, f"-DF_CPU={board.clock_hz}UL", f"-DPHIQ_BAUD={board.baud}"]
    if board.origins:
        (folder / "chip.ld").write_text(render("node/chip.ld.j2", board=board))
        flags += ["-ffreestanding", "-nostdlib", "-T", folder / "chip.ld", "-lgcc"]
    files = [*sources, *(ports / file for file in board.port if file.endswith(".c"))]
    subprocess.run([board.compiler, "-Os", f"-I{ports}", *files, *flags, "-o", folder / "probe.elf"], check=True)
    return folder / "probe.elf"


@pytest.mark.parametrize("name", ["host", "uno", "iris", "microbit", "stm32f100", "stm32f405", "hifive1"])
def test_microseconds_never_go_back_and_keep_pace_with_milliseconds(tmp_path, name):
    board = BOARDS[name]
    command = device_command(board, compiled(board, tmp_path, ROOT / "tests" / "firmware" / "clock_probe.c"))
    if board.emulator == "qemu":  # so that its time does not depend on this machine's load
        command += ["-icount", "shift=8"]
    said, deadline = b"", time.monotonic() + 30
    with start_device(command, board.baud, name) as link:
        while len(said) < 8 and time.monotonic() < deadline:
            said += link.read(8)
    longest, total = struct.unpack("<II", said)
    assert longest < (5000 if board.is_chip else 1 << 31)  # a step back wraps, at 16 bits or at 32
    assert not board.is_chip or total == pytest.approx(300_000, abs=1000 + 2 * longest)
