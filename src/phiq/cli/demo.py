from pathlib import Path

import phiq
from phiq.cli.options import BoardOption, JsonFlag, ProjectOutput, ToolchainOption
from phiq.cli.run import conclude


def command(
    output: ProjectOutput = Path("phiq-demo"),
    board: BoardOption = "host",
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole job on simulated sensors."""
    conclude(phiq.demo(output, board=board, toolchain=toolchain), as_json)
