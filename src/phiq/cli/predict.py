from pathlib import Path
from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import DesignArgument, JsonFlag, LogsArgument
from phiq.cli.output import count, emit, leave_stdout_to, say
from phiq.core.files import write_text
from phiq.core.formats.csv_cells import as_text
from phiq.core.outputs import refuse_overwrite


def command(
    design: DesignArgument,
    logs: LogsArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The CSV file to write.")],
    as_json: JsonFlag = False,
) -> None:
    """Write each row's codes, symbols, score and decision. The logs need no labels."""
    refuse_overwrite(output, "table of predictions", [design, *logs])
    table = phiq.predict(design, logs)
    for column in table.columns.intersection(["label", "file", "strangest"]):
        table[column] = table[column].map({text: as_text(text) for text in table[column].unique()})
    write_text(output, table.to_csv(index=False, lineterminator="\n"))
    leave_stdout_to(output)
    rows, alarms = len(table), int((table["decision"] != 0).sum())
    text = f"Wrote {count(rows, 'row')} to {output}; {alarms:,} decide {'other than 0' if 'score_0' in table else 1}."
    emit({"rows": rows, "alarms": alarms, "output": output}, as_json, lambda _: say(text))
