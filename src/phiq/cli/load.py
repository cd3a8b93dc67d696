from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import phiq
from phiq.cli import hil
from phiq.cli.options import DesignArgument, JsonFlag, PortOption, ProjectArgument, ToolchainOption
from phiq.cli.output import emit, say

if TYPE_CHECKING:
    from phiq.api.loading import Loaded


def command(
    directory: ProjectArgument,
    design: DesignArgument,
    port: PortOption = None,
    lock: Annotated[bool, Option("--lock", help="Lock the unit, so that it obeys only this project's key.")] = False,
    force: Annotated[
        bool, Option("--force", help="Send a useless design, or one that the unit cannot follow.")
    ] = False,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Send a new design to a unit without reflashing it.

    The unit's firmware must have been generated with --loadable. It is then checked as by `phiq hil`.
    """
    result = phiq.load(directory, design, port=port, toolchain=toolchain, lock=lock or None, force=force)
    emit(result, as_json, show)
    if not result.passed:
        raise Exit(1)


def show(result: "Loaded") -> None:
    hil.show(result.hil)
    unit = f"Unit {result.unit}" if result.unit else "The unit"
    say(f"{unit} had design {result.previous_hash}, and now has {result.design_hash}.")
