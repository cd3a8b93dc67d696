"""`make renode`: the STM32F405's image keeps a calibration and a lock in flash, which QEMU cannot write.

Renode's flash controller has the unlock keys, the lock bit and the erasing of sectors. The flash is plain memory,
so the model ignores PG, PSIZE, the busy and error flags, the caches, and a write to a word that was not erased.
"""

import logging
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from renode import started

import phiq
from phiq.core.model.setup import Setup
from phiq.firmware.project.folder import open_project
from phiq.hil.targets.target import Target
from support import wired_design

PLATFORM = """
nvic: IRQControllers.NVIC @ sysbus 0xE000E000
    systickFrequency: 16000000
    -> cpu@0
cpu: CPU.CortexM @ sysbus
    cpuType: "cortex-m4"
    nvic: nvic
flash: Memory.MappedMemory @ sysbus 0x08000000
    size: 0x100000
ram: Memory.MappedMemory @ sysbus 0x20000000
    size: 0x20000
controller: MTD.STM32F4_FlashController @ sysbus 0x40023C00
    flash: flash
uart: UART.STM32_UART @ sysbus <0x40011000, +0x100>
    -> nvic@37
"""
FLASH, SECTOR = 0x08000000, 0x20000
# Sectors 9, 10 and 11. The last two are the slots.
WATCHED = FLASH + 5 * SECTOR
# Each ends with a mark, which only an erase turns to ones.
UNUSED_SECTOR = b"\xff" * (SECTOR - 4) + bytes(4)


@contextmanager
def powered(folder):
    """Yields the port. Only the watched sectors outlast it, in the file `sectors`."""
    sectors, saved = folder / "sectors", folder / "saved"
    lines = [f"sysbus LoadELF @{phiq.build(folder).elf}", f"sysbus LoadBinary @{sectors} {WATCHED:#x}"]
    lines += [f"cpu VectorTableOffset {FLASH:#x}"]
    # With the usual quantum of 100 µs, a busy computer carries too few bytes a second for the protocol.
    lines += ['emulation SetGlobalQuantum "0.01"', "emulation SetGlobalSerialExecution true"]
    with started(folder, PLATFORM, lines) as (port, process):
        yield str(port)
        read = f"self.Machine.SystemBus.ReadBytes({WATCHED}, {3 * SECTOR})"
        save = f"import System; System.IO.File.WriteAllBytes('{saved}', {read})"
        process.communicate(f'pause\npython "{save}"\nquit\n'.encode(), timeout=120)
    saved.replace(sectors)


def check(claim, holds):
    print(" ", "ok" if holds else "WRONG", claim, flush=True)
    if not holds:
        sys.exit(1)


def erased(folder):
    data = (folder / "sectors").read_bytes()
    return [data[end - 4 : end] != bytes(4) for end in (SECTOR, 2 * SECTOR, 3 * SECTOR)]


def calibrate(folder, port, offset, **options):
    rows = [f"{name},{at},{at + offset}\n" for name in ("heat", "smoke") for at in (200, 800)]
    (folder / "points.csv").write_text("channel,reference,code\n" + "".join(rows))
    done = phiq.calibrate(folder, port=port, unit="SN1", points=folder / "points.csv", replace=True, **options)
    check(f"a calibration with an offset of {offset} is stored", done.passed and done.record.stored == "flash")


def unit_at(folder, port):
    with Target(open_project(folder), port, None).connect() as device:
        return device.session.identity.unit


def refusal(folder, port):
    try:
        phiq.verify(folder, port=port)
    except phiq.DeviceError as error:
        return str(error)
    return ""


def check_store(folder):
    key = folder / "key" / "phiq.key"
    (folder / "sectors").write_bytes(3 * UNUSED_SECTOR)
    with powered(folder) as port:
        check("a new chip has no unit", not unit_at(folder, port))
        calibrate(folder, port, 10)
        calibrate(folder, port, 20)
        calibrate(folder, port, 30, lock=True)
    check("both slots were erased, and the sector below them was not", erased(folder) == [False, True, True])
    with powered(folder) as port:
        check("after a power cut, it is the same unit", unit_at(folder, port) == "SN1")
        check("HIL passes with the last calibration", phiq.verify(folder, port=port, require_calibration=True).passed)
        key.write_text("0" * 64)
        check("another key is refused", "locked with another key" in refusal(folder, port))
        key.unlink()
        check("so is a host with no key", "is locked" in refusal(folder, port))


def generate(folder):
    design = wired_design(None, None, setup=Setup(period_ms=20))
    phiq.generate(design, folder, board="stm32f405", calibration=True)


def main():
    print("The STM32F405's store")
    with tempfile.TemporaryDirectory() as name:
        generate(Path(name))
        check_store(Path(name))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
