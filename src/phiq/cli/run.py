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
    VerboseFlag,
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
    verbose: VerboseFlag = False,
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
    conclude(result, as_json, verbose)


def conclude(result: "Run", as_json: bool, verbose: bool) -> None:
    emit(vars(result) | {"design": form_of(result.design)}, as_json, lambda _: show(result, verbose))
    if not result.hil.passed:
        raise Exit(1)


def show(result: "Run", verbose: bool) -> None:
    say()
    summary.show(result.design, verbose)
    say("\nCost:")
    build.show(replace(result.build, over_budget=()), indent="  ")  # the verdict lists the exceeded budgets too
    summary.show_cost(result.design, measured=bool(result.build.decision_flash_bytes and result.hil.cycles))
    say()
    hil.show(result.hil, verbose)
    generate.show_wiring(result.wiring)
    report = f"The report is {result.report}.\n" if result.report else ""
    summary.show_next(result.design, report + _whereabouts(result), verbose)


def _whereabouts(result: "Run") -> str:
    name, folder = result.design.name, result.directory
    if result.usage:
        return f"The project is in {folder}. {result.usage}"
    if result.design.network:
        return f"The fusion centre's project is {folder}, and the nodes' are in {folder / 'nodes'}."
    return f"The project is in {folder}. For your own firmware, take lib/{name}/{name}.h and {name}.c."
