from collections.abc import Iterator
from typing import TYPE_CHECKING

from typer import Exit

import phiq
from phiq.cli.options import JsonFlag, ProjectArgument, ToolchainOption
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.firmware import Build


def command(directory: ProjectArgument, toolchain: ToolchainOption = None, as_json: JsonFlag = False) -> None:
    """Compile a project with PlatformIO, and report its size."""
    result = phiq.build(directory, toolchain=toolchain)
    emit(result, as_json, show)
    if result.over_budget:
        raise Exit(1)


def _sizes(flash: int | None, ram: int | None) -> str:
    return f"{flash:,} B of flash" + ("" if ram is None else f" and {ram:,} B of static RAM")


def _lines(result: "Build") -> Iterator[str]:
    if result.flash_bytes is None:
        if result.toolchain:
            yield f"It builds with {result.toolchain}, for this computer. That says nothing of its size on a board."
        return
    for name, part in result.parts.items():
        yield f"Node {name} takes {_sizes(part.flash_bytes, part.ram_bytes)}."
    if result.parts:
        yield "In the fusion centre:"
    if result.decision_flash_bytes is not None:
        yield f"The decision code takes {_sizes(result.decision_flash_bytes, result.decision_ram_bytes)}."
    yield f"The whole firmware takes {_sizes(result.flash_bytes, result.ram_bytes)} ({result.toolchain} toolchain)."
    yield f"  {result.elf}"
    for excess in result.over_budget:
        yield f"OVER BUDGET: {excess}."


def show(result: "Build", indent: str = "") -> None:
    for line in _lines(result):
        say(indent + line)
