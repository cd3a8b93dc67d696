from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

import phiq
from phiq.cli import build, generate, hil, summary
from phiq.cli.design_options import with_design_options
from phiq.cli.help import HelpAllFlag
from phiq.cli.options import (
    BoardOption,
    CalibrationFlag,
    DriftFlag,
    ForceFlag,
    FrameworkOption,
    JsonFlag,
    LoadableFlag,
    LockFlag,
    LowPowerFlag,
    OptimizeOption,
    PlatformOption,
    PortOption,
    ProjectOutput,
    ToolchainOption,
    TrainingLogs,
)
from phiq.cli.output import emit, say
from phiq.core.model.canonical import form_of

if TYPE_CHECKING:
    from phiq.api.pipeline import Run


@with_design_options
def command(
    logs: TrainingLogs = None,
    output: ProjectOutput = Path("out"),
    board: BoardOption = "host",
    framework: FrameworkOption = None,
    platform: PlatformOption = None,
    calibration: CalibrationFlag = False,
    low_power: LowPowerFlag = None,
    loadable: LoadableFlag = False,
    drift: DriftFlag = False,
    lock: LockFlag = None,
    force: ForceFlag = False,
    port: PortOption = None,
    optimize: OptimizeOption = "speed",
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
    help_all: HelpAllFlag = False,
    **options: Any,
) -> None:
    """Design, generate, build and check firmware, in one go."""
    result = phiq.run(
        logs or (),
        output,
        board=board,
        framework=framework,
        platform=platform,
        calibration=calibration,
        low_power=low_power,
        loadable=loadable,
        drift=drift,
        lock=lock,
        force=force or None,
        port=port,
        optimize=optimize,
        toolchain=toolchain,
        **options,
    )
    conclude(result, as_json)


def conclude(result: "Run", as_json: bool) -> None:
    emit(vars(result) | {"design": form_of(result.design)}, as_json, lambda _: show(result))
    if not result.hil.passed:
        raise Exit(1)


def show(result: "Run") -> None:
    say()
    summary.show(result.design)
    say()
    build.show(replace(result.build, over_budget=()))  # the verdict lists the exceeded budgets too
    hil.show(result.hil)
    name = result.design.name
    generate.show_wiring(result.wiring)
    if result.report:
        say(f"\nThe report is {result.report}.")
    if result.usage:
        say(f"The project is in {result.directory}. {result.usage}")
        return
    if result.design.network:
        say(f"The fusion centre's project is {result.directory}, and the nodes' are in {result.directory / 'nodes'}.")
        return
    say(f"The project is in {result.directory}. For your own firmware, take lib/{name}/{name}.h and {name}.c.")
