from pathlib import Path
from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import DesignArgument, JsonFlag, LogsArgument, ReferenceOption
from phiq.cli.output import count, emit, leave_stdout_to, say
from phiq.core.files import write_text
from phiq.core.formats.csv_cells import as_text
from phiq.core.formats.spans import reference_file
from phiq.core.outputs import refuse_overwrite


def command(
    design: DesignArgument,
    logs: LogsArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The CSV file to write.")],
    reference: ReferenceOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write each row's codes, symbols, score and decision, or its estimate. The logs need no labels."""
    refuse_overwrite(output, "table of predictions", [design, *logs, *reference_file(reference)])
    table = phiq.predict(design, logs, reference=reference)
    for column in table.columns.intersection(["label", "file", "strangest"]):
        table[column] = table[column].map({text: as_text(text) for text in table[column].unique()})
    write_text(output, table.to_csv(index=False, lineterminator="\n"))
    leave_stdout_to(output)
    counts, said = {"rows": len(table)}, [f"Wrote {count(len(table), 'row')} to {output}"]
    if "decision" in table:
        counts["alarms"] = int((table["decision"] != 0).sum())
        said.append(f"{counts['alarms']:,} decide {'other than 0' if {'score_0', 'estimate'} & {*table} else 1}")
    if "outside" in table:
        counts["outside"] = int(table["outside"].sum())
        said.append(f"{counts['outside']:,} have a reading outside the logged range")
    emit({**counts, "output": output}, as_json, lambda _: say(f"{'; '.join(said)}."))
