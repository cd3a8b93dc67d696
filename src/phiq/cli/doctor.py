from typing import TYPE_CHECKING, Annotated

from typer import Option

import phiq
from phiq.cli.options import FrameworkOption, JsonFlag, PlatformOption, ToolchainOption
from phiq.cli.output import emit, say, table

if TYPE_CHECKING:
    from phiq.api.machine import Diagnosis


def command(
    port: Annotated[str | None, Option(metavar="URL", help="Also name the chips on this board's I2C bus.")] = None,
    board: Annotated[str | None, Option(metavar="NAME", help="First replace its firmware with one that can.")] = None,
    framework: FrameworkOption = None,
    platform: PlatformOption = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the compilers, emulators and serial ports. Say how to get what is missing."""
    emit(phiq.doctor(port, board=board, framework=framework, platform=platform, toolchain=toolchain), as_json, show)


def show(result: "Diagnosis") -> None:
    say(", ".join(f"{name} {version}" for name, version in result.versions.items()))
    say(table([("found" if need.found else "MISSING", need.name, need.purpose) for need in result.needs]))
    for need in result.needs:
        if not need.found:
            say(f"{need.name}: {need.remedy}")
    if result.ports:
        say("Serial ports:")
        say(table(list(result.ports.items())))
    elif result.chips is None:
        say("No serial ports. Plug a board in, or leave out --port to use an emulator.")
    if result.chips is not None:
        say(f"On the I2C bus: {', '.join(result.chips) or 'nothing. Check its power, and its SDA and SCL wires'}.")
