from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phiq
from phiq.cli.options import JsonFlag, LabelOption, ReferenceOption, TrainingLogs
from phiq.cli.output import emit, leave_stdout_to, say


def command(
    design: Annotated[Path, Argument(metavar="DESIGN.JSON", help="A design, or a project's folder.")],
    logs: TrainingLogs = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
    label: LabelOption = None,
    reference: ReferenceOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one self-contained HTML page about a design."""
    leave_stdout_to(output)
    written = phiq.report(design, logs or (), output, label=label, reference=reference)
    emit({"output": written}, as_json, lambda _: say(f"Wrote {output}."))
