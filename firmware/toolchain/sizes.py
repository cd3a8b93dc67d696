"""What an image, and some of the symbols in it, take of flash and static RAM."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

OTHER_MEMORIES = (".eeprom", ".fuse", ".lock", ".signature")
FREE_RAM = (".heap", ".stack", ".stack_dummy", "._user_heap_stack")  # some Arduino cores make sections of it


def _totals(parts: list[tuple[Any, int]]) -> tuple[int, int]:
    """Add up flash and RAM over pairs of a section and a size in it. Initialised data takes both."""
    left_out = OTHER_MEMORIES + FREE_RAM
    loaded = [(s, size) for s, size in parts if s["sh_flags"] & SH_FLAGS.SHF_ALLOC and s.name not in left_out]
    return (
        sum(size for s, size in loaded if s["sh_type"] != "SHT_NOBITS"),
        sum(size for s, size in loaded if s["sh_flags"] & SH_FLAGS.SHF_WRITE),
    )


def measure(program: Path) -> tuple[int, int | None]:
    """Return the bytes of flash and of static RAM that a program takes. The RAM is None if it is not an ELF file."""
    with program.open("rb") as file:
        try:
            return _totals([(section, section["sh_size"]) for section in ELFFile(file).iter_sections()])
        except ELFError:
            return program.stat().st_size, None


def measure_symbols(program: Path, names: Sequence[str]) -> tuple[int | None, int | None]:
    """Return the flash and RAM of these symbols, or two Nones if the first is absent. The others may be inlined."""
    with program.open("rb") as file:
        try:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".symtab")
        except ELFError:
            return None, None
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
        found = [symbol for symbol in symbols if symbol.name.partition(".")[0] in names]  # as in NAME.constprop.0
        if not any(symbol.name.partition(".")[0] == names[0] for symbol in found):
            return None, None
        return _totals([(elf.get_section(symbol["st_shndx"]), symbol["st_size"]) for symbol in found])
