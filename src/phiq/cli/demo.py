from pathlib import Path
from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import BoardOption, JsonFlag, ProjectOutput, ToolchainOption, VerboseFlag
from phiq.cli.output import complain
from phiq.cli.run import conclude


def command(
    output: ProjectOutput = Path("phiq-demo"),
    board: BoardOption = "host",
    toolchain: ToolchainOption = None,
    waveforms: Annotated[bool, Option("--waveforms", help="Of a vibrating motor, not of slow sensors.")] = False,
    numbers: Annotated[bool, Option("--numbers", help="Of a gas sensor, whose concentration it estimates.")] = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole job on simulated sensors."""
    device = "motor" if waveforms else "gas monitor" if numbers else "pump"
    complain(f"The sensors are simulated: those of a made-up {device}.")
    result = phiq.demo(output, board=board, toolchain=toolchain, waveforms=waveforms, numbers=numbers)
    conclude(result, as_json, verbose)
