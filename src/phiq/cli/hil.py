from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import phiq
from phiq.cli.options import JsonFlag, PortOption, ProjectArgument, ToolchainOption
from phiq.cli.output import count, emit, say

if TYPE_CHECKING:
    from phiq.api.hil import Verdict


def command(
    directory: ProjectArgument,
    port: PortOption = None,
    data: Annotated[
        list[Path] | None, Option(metavar="LOG", help="Also send this log's rows. May be repeated.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the result as JUnit XML.")] = None,
    toolchain: ToolchainOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check over serial that the firmware decides exactly as its design does."""
    verdict = phiq.verify(directory, port=port, data=data or (), junit=junit, toolchain=toolchain)
    emit(verdict, as_json, show)
    if verdict.mismatches:
        raise Exit(1)


def show(verdict: "Verdict") -> None:
    device = {
        "host": "The firmware, run as a local process,",
        "emulator": f"The emulated {verdict.board}",
        "port": f"The {verdict.board} {verdict.unit}".rstrip() + " on the port",
    }[verdict.device]
    edges = f"{verdict.vectors - verdict.log_rows:,} at thresholds and range ends"
    say(
        f"{device} {'DISAGREES' if verdict.mismatches else 'agrees'} with the design: "
        f"{verdict.mismatches:,} {'mismatch' if verdict.mismatches == 1 else 'mismatches'} "
        f"in {count(verdict.vectors, 'vector')} ({count(verdict.log_rows, 'log row')}, {edges})."
    )
    for who, gaps in (("No vector", verdict.unreached), ("No log row", verdict.unreached_by_logs)):
        if gaps is not None and (gaps.decisions or gaps.symbols):
            missed = [f"decision {decision}" for decision in gaps.decisions]
            missed += [f"{name} symbol {', '.join(map(str, z))}" for name, z in gaps.symbols.items()]
            say(f"{who} reached {'; '.join(missed)}.")
    if verdict.resent_frames:
        say(f"The link was lossy or slow: {count(verdict.resent_frames, 'frame')} had to be sent again.")
    for mismatch in verdict.first_mismatches:
        say(f"\n{mismatch}")
    if verdict.mismatches > len(verdict.first_mismatches):
        say(f"\n... and {verdict.mismatches - len(verdict.first_mismatches):,} more.")
