from pathlib import Path
from typing import Annotated, Any

from typer import Option

import phiq
from phiq.cli import summary
from phiq.cli.design_options import with_design_options
from phiq.cli.help import HelpAllFlag
from phiq.cli.options import JsonFlag, TrainingLogs, VerboseFlag
from phiq.cli.output import leave_stdout_to, say
from phiq.core.formats.design_file import design_text
from phiq.core.formats.spans import reference_file
from phiq.core.outputs import refuse_overwrite


@with_design_options
def command(
    logs: TrainingLogs = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The design file to write.")] = Path(
        "design.json"
    ),
    shape: Annotated[
        Path | None, Option(metavar="DIR", help="Fit the design to this --loadable project's image.")
    ] = None,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
    help_all: HelpAllFlag = False,
    **options: Any,
) -> None:
    """Choose thresholds and a decision table from labelled logs."""
    inputs = [*(logs or ()), *filter(None, [options["spec"]]), *reference_file(options["reference"])]
    refuse_overwrite(output, "design", inputs)
    design = phiq.design(logs or (), shape=shape, **options)
    phiq.save_design(design, output)
    leave_stdout_to(output)
    if as_json:
        say(design_text(design).rstrip())
    else:
        summary.show(design, verbose)
        say("\nCost:")
        summary.show_cost(design)
        useless = design.made and design.made.verdict == "useless"
        step = f"phiq load {shape} {output}" if shape else f"phiq generate {output} --board uno -o firmware"
        summary.show_next(design, f"Saved {output}." + ("" if useless else f" For firmware: {step}"), verbose)
