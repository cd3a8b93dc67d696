"""`phiq generate`, `build` and `flash`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import phiq
from phiq.cli.flags import BOARD, DESIGN, FRAMEWORK, PROJECT, TOOLCHAIN, Flag, command, toggle, topic
from phiq.cli.output import emit, indented

if TYPE_CHECKING:
    from phiq.api.firmware import Build, Generated

FIRMWARE_FLAGS = [
    BOARD,
    *topic(
        "The firmware",
        Flag("--optimize", Literal["speed", "size"], "Unrolled code (speed), or table loops (size). Default: speed."),
        Flag("--calibration", bool, "Let each unit store its own calibration."),
        toggle("low-power", "For a battery: sleep deeply, and print only changes."),
        Flag("--loadable", bool, "Let `phiq load` replace the design. Units keep their calibration through that."),
        Flag("--drift", bool, "Count each sensor's codes on the node, for `phiq drift --port`."),
        toggle("lock", "Let units be locked, to obey only a host with the project's key."),
        Flag("--force", bool, "Go on with a useless design, or without settings that the project had."),
    ),
    *topic("Arduino boards", *FRAMEWORK),
]


@command(
    DESIGN,
    Flag("--output -o DIR", Path, "Folder for the project.", required=True),
    Flag("--spec FILE", Path, "Take pins, period and budgets from this spec."),
    *FIRMWARE_FLAGS,
    main="output board spec",
)
def generate(output: Path, as_json: bool, **options: Any) -> None:
    """Write a design as a C library, in a PlatformIO project."""
    result = phiq.generate(directory=output, **options)
    emit(result, as_json, _generated_lines(result))


def _generated_lines(result: "Generated") -> Iterator[str]:
    if result.usage:
        yield f"Wrote {result.library}. {result.usage}"
        return
    yield f"Wrote a PlatformIO project for {result.board} in {result.directory}, optimized for {result.optimize}."
    if result.nodes:
        yield f"It is the fusion centre. The nodes' projects are {', '.join(map(str, result.nodes.values()))}."
        yield f"{result.directory / 'decoder.js'} is for The Things Stack."
    yield f"The C library in {result.library} stands alone. Next: `phiq build` or `phiq hil` on the project."
    yield from wiring_lines(result.wiring)


def wiring_lines(wiring: tuple[str, ...]) -> list[str]:
    return ["\nWiring:", *indented(wiring)] if wiring else []


@command(PROJECT, TOOLCHAIN)
def build(as_json: bool, **options: Any) -> None:
    """Compile a project with PlatformIO, and report its size."""
    result = phiq.build(**options)
    lines = [*size_lines(result), *(f"OVER BUDGET: {excess}." for excess in result.over_budget)]
    emit(result, as_json, lines, passed=not result.over_budget)


@command(PROJECT, Flag("--port URL", str, "The board's serial port, or socket://HOST:PORT."), TOOLCHAIN)
def flash(as_json: bool, **options: Any) -> None:
    """Build a project and write it to a board."""
    result = phiq.flash(**options)
    done = f"Flashed the board. To check it, run `phiq hil` with --port {result.port or 'PORT'}."
    emit(result, as_json, [*size_lines(result), done])


def _sizes(flash: int | None, ram: int | None) -> str:
    return f"{flash:,} B of flash" + ("" if ram is None else f" and {ram:,} B of static RAM")


def size_lines(built: "Build") -> Iterator[str]:
    if built.flash_bytes is None:
        if built.toolchain:
            yield f"It builds with {built.toolchain}, for this computer. That says nothing of its size on a board."
        return
    for name, part in built.parts.items():
        yield f"Node {name} takes {_sizes(part.flash_bytes, part.ram_bytes)}."
    if built.parts:
        yield "In the fusion centre:"
    if built.decision_flash_bytes is not None:
        yield f"The decision code takes {_sizes(built.decision_flash_bytes, built.decision_ram_bytes)}."
    yield f"The whole firmware takes {_sizes(built.flash_bytes, built.ram_bytes)} ({built.toolchain} toolchain)."
    yield f"  {built.elf}"
