"""What a decision function costs on an emulated ATmega328P, beyond what an empty one does."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phiq.firmware.boards.table import BOARDS
from phiq.firmware.toolchain.sizes import measure
from phiq.hil.targets.process import device_command

HERE = Path(__file__).resolve().parent
FLAGS = ["-mmcu=atmega328p", "-Os", "-std=gnu99", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
FLAGS += ["-Wl,--noinhibit-exec"]  # so that a model too large for the chip can be measured
EMPTY = {"empty.c": "unsigned char decide(const void *codes) { return 0; }\n"}
FLASH, RAM, STACK = 32768, 2048, 128


class TooLarge(Exception):
    pass


@dataclass
class Cost:
    decisions: np.ndarray
    cycles: np.ndarray
    flash: int
    ram: int


def _run(files, function, codes, includes):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        sources, elf = [HERE / "on_avr.c", *Path(folder).glob("*.c")], Path(folder, "a.elf")
        search = [f"-I{path}" for path in includes]
        defines = [f"-DDECIDE={function}", f"-DBYTES={codes[0].nbytes}"]
        subprocess.run(["avr-gcc", *FLAGS, *search, *defines, *sources, "-o", elf], check=True)
        flash, ram = measure(elf)
        if flash > FLASH or ram > RAM - STACK:
            raise TooLarge(f"{flash:,} B of flash and {ram:,} B of RAM")
        command, replies = device_command(BOARDS["uno"], elf), b""
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chip:
            chip.stdout.read(1)
            for rows in np.array_split(codes, -(-codes.nbytes // 2000)):
                chip.stdin.write(rows.tobytes())
                chip.stdin.flush()
                replies += chip.stdout.read(5 * len(rows))
        table = np.frombuffer(replies, [("decision", "u1"), ("cycles", "<u4")])
        return Cost(table["decision"], table["cycles"].astype(int), flash, ram)


def cost(files, function, codes, includes=(), kind="<i2"):
    """`files` has each source's text by its name, and `function` takes one row of `codes`, of that `kind`."""
    codes = codes.astype(kind, order="C")
    full, empty = _run(files, function, codes, includes), _run(EMPTY, "decide", codes[:1], ())
    return Cost(full.decisions, full.cycles - empty.cycles, full.flash - empty.flash, full.ram - empty.ram)
