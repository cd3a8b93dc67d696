from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import phiq
from phiq.cli.options import DesignArgument, JsonFlag
from phiq.cli.output import count, emit, percent, say, table

if TYPE_CHECKING:
    from phiq.api.drifting import Drift


def command(
    design: DesignArgument,
    logs: Annotated[list[Path] | None, Argument(metavar="LOG...", help="Logs, which need no labels.")] = None,
    port: Annotated[str | None, Option(metavar="URL", help="Or a node that was generated with --drift.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find sensors that have shifted, stuck or left their range. Exit 1 if any has."""
    result = phiq.drift(design, logs or (), port=port)
    emit(result, as_json, show)
    if not result.passed:
        raise Exit(1)


def show(result: "Drift") -> None:
    if result.shares:
        rows = ((each.decision, percent(each.now), percent(each.designed)) for each in result.shares)
        say(table([("decision", "in these logs", "in the design's"), *rows], indent=0))
    for finding in result.findings:
        say(f"{finding.channel} is {finding.kind}: {finding.text}.")
    if result.passed:
        say(f"No drift: over {count(result.rows, 'decision')}, each channel is like the design's log.")
    else:
        say("Check the sensor and calibrate it. If its surroundings have changed, design again from a new log.")
