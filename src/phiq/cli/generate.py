from typing import TYPE_CHECKING

import phiq
from phiq.cli.options import BoardOption, DesignArgument, JsonFlag, OptimizeOption, ProjectOutput
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.firmware import Generated


def command(
    design: DesignArgument,
    output: ProjectOutput,
    board: BoardOption = "host",
    optimize: OptimizeOption = "speed",
    as_json: JsonFlag = False,
) -> None:
    """Write a design as a C library, in a PlatformIO project."""
    emit(phiq.generate(design, output, board=board, optimize=optimize), as_json, show)


def show(result: "Generated") -> None:
    say(f"Wrote a PlatformIO project for {result.board} in {result.directory}, optimized for {result.optimize}.")
    say(f"The C library in {result.library} stands alone. Next: `phiq build` or `phiq hil` on the project.")
