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
EMPTY = {"empty.c": "unsigned char decide(const void *codes) { return 0; }\n"}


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
        search = [f"-I{path}" for path in (HERE.parent / "firmware" / "agent", *includes)]
        defines = [f"-DDECIDE={function}", f"-DCHANNELS={codes.shape[1]}"]
        subprocess.run(["avr-gcc", *FLAGS, *search, *defines, *sources, "-o", elf], check=True)
        command, replies = device_command(BOARDS["uno"], elf), b""
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chip:
            chip.stdout.read(1)
            for rows in np.array_split(codes.astype("<i2", order="C"), -(-codes.size // 1000)):
                chip.stdin.write(rows.tobytes())
                chip.stdin.flush()
                replies += chip.stdout.read(3 * len(rows))
        table = np.frombuffer(replies, [("decision", "u1"), ("cycles", "<u2")])
        return Cost(table["decision"], table["cycles"].astype(int), *measure(elf))


def cost(files, function, codes, includes=()):
    """`files` has each source's text by its name, and `function` takes one row of `codes`."""
    full, empty = _run(files, function, codes, includes), _run(EMPTY, "decide", codes[:1], ())
    return Cost(full.decisions, full.cycles - empty.cycles, full.flash - empty.flash, full.ram - empty.ram)
