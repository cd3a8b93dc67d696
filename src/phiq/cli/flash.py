from typing import TYPE_CHECKING, Annotated

from typer import Option

import phiq
from phiq.cli import build
from phiq.cli.options import JsonFlag, ProjectArgument, ToolchainOption
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.firmware import Flashed


def command(
    directory: ProjectArgument,
    port: Annotated[str | None, Option(metavar="URL", help="The board's serial port, or socket://HOST:PORT.")] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Build a project and write it to a board."""
    emit(phiq.flash(directory, port, toolchain=toolchain), as_json, show)


def show(result: "Flashed") -> None:
    build.show(result)
    say(f"Flashed the board. To check it, run `phiq hil` with --port {result.port or 'PORT'}.")
