from typing import TYPE_CHECKING

import phiq
from phiq.cli.options import JsonFlag, ProjectArgument, ToolchainOption
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.firmware import Build


def command(directory: ProjectArgument, toolchain: ToolchainOption = None, as_json: JsonFlag = False) -> None:
    """Compile a project with PlatformIO, and report its size."""
    emit(phiq.build(directory, toolchain=toolchain), as_json, show)


def show(result: "Build") -> None:
    ram = "" if result.ram_bytes is None else f" and {result.ram_bytes:,} B of static RAM"
    say(f"The whole firmware takes {result.flash_bytes:,} B of flash{ram} ({result.toolchain} toolchain).")
    say(f"  {result.elf}")
