"""What a named chip costs a node on the Uno, and the time that reading it takes on the emulated one."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import phiq
from phiq.firmware.boards.arduino import choose_board
from phiq.firmware.project.folder import open_project
from phiq.firmware.sensors.description import shipped_chips
from phiq.firmware.sensors.steps import steps_of
from phiq.firmware.sensors.wired import wired_chips
from phiq.hil.targets.target import Target
from phiq.hil.transport.session import Command

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import chip_design


def sizes(design, folder, framework):
    phiq.generate(design, folder, board="uno", framework=framework)
    built = phiq.build(folder)
    return np.array([built.flash_bytes, built.ram_bytes])


def reading_ms(folder):
    """By the chip's cycles: how much longer the node takes to answer with a reading than to refuse a request."""
    target = Target(open_project(Path(folder)), None, None)
    with target.connect() as device:
        target.emulator.watch_part("serial")
        for command in (Command.SAMPLE, Command.CYCLES, Command.SAMPLE):
            device.session.request(command, b"\0")
        times = [each.ms for each in target.emulator.events() if each.kind in ("heard", "answered")]
    return (times[-1] - times[-2]) - (times[-3] - times[-4])


def row(name, framework):
    design = chip_design([f"{name}.{each}" for each in shipped_chips()[name].quantities], period_ms=1000)
    with tempfile.TemporaryDirectory() as wired, tempfile.TemporaryDirectory() as bare:
        flash, ram = sizes(design, wired, framework) - sizes(design.unwired(), bare, framework)
        board = choose_board("uno", framework)
        allowed = 1000 * steps_of(wired_chips(design)[0]).seconds(board.clock_hz, board.i2c_byte_cycles)
        through = ", through `Wire`" if framework else ""
        return f"| {name}{through} | {flash:,} | {ram} | {reading_ms(wired):.2f} | {allowed:.2f} |"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Chip | Flash, B | Static RAM, B | A reading, ms | Allowed for, ms |")
    for name in sys.argv[1:] or shipped_chips():
        print(row(name, None))
    print(row("mpu6050", "arduino"))
