from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import phiq
from phiq.cli.options import (
    BoardOption,
    CalibrationFlag,
    DesignArgument,
    DriftFlag,
    ForceFlag,
    FrameworkOption,
    JsonFlag,
    LoadableFlag,
    LockFlag,
    LowPowerFlag,
    OptimizeOption,
    PlatformOption,
    ProjectOutput,
)
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.firmware import Generated


def command(
    design: DesignArgument,
    output: ProjectOutput,
    board: BoardOption = "host",
    optimize: OptimizeOption = "speed",
    framework: FrameworkOption = None,
    platform: PlatformOption = None,
    spec: Annotated[Path | None, Option(metavar="FILE", help="Take pins, period and budgets from this spec.")] = None,
    calibration: CalibrationFlag = False,
    low_power: LowPowerFlag = None,
    loadable: LoadableFlag = False,
    drift: DriftFlag = False,
    lock: LockFlag = None,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a design as a C library, in a PlatformIO project."""
    result = phiq.generate(
        design,
        output,
        board=board,
        optimize=optimize,
        framework=framework,
        platform=platform,
        spec=spec,
        calibration=calibration,
        low_power=low_power,
        loadable=loadable,
        drift=drift,
        lock=lock,
        force=force,
    )
    emit(result, as_json, show)


def show(result: "Generated") -> None:
    if result.usage:
        say(f"Wrote {result.library}. {result.usage}")
        return
    say(f"Wrote a PlatformIO project for {result.board} in {result.directory}, optimized for {result.optimize}.")
    if result.nodes:
        say(f"It is the fusion centre. The nodes' projects are {', '.join(map(str, result.nodes.values()))}.")
        say(f"{result.directory / 'decoder.js'} is for The Things Stack.")
    say(f"The C library in {result.library} stands alone. Next: `phiq build` or `phiq hil` on the project.")
    show_wiring(result.wiring)


def show_wiring(lines: tuple[str, ...]) -> None:
    if lines:
        say("\nWiring:")
        for line in lines:
            say(f"  {line}")
