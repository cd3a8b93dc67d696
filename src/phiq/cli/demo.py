from pathlib import Path
from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import BoardOption, JsonFlag, ProjectOutput, ToolchainOption
from phiq.cli.output import complain
from phiq.cli.run import conclude


def command(
    output: ProjectOutput = Path("phiq-demo"),
    board: BoardOption = "host",
    toolchain: ToolchainOption = None,
    waveforms: Annotated[bool, Option("--waveforms", help="Of a vibrating motor, not of slow sensors.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole job on simulated sensors."""
    complain(f"The sensors are simulated: those of a made-up {'motor' if waveforms else 'pump'}.")
    conclude(phiq.demo(output, board=board, toolchain=toolchain, waveforms=waveforms), as_json)
