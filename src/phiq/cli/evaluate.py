"""`phiq evaluate`, `predict` and `report`, which each run a design over logs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import phiq
from phiq.cli.flags import DESIGN, LOGS, Flag, command
from phiq.cli.output import emit, leave_stdout_to, table
from phiq.core.files import write_text
from phiq.core.formats.csv_cells import as_text
from phiq.core.formats.design_file import as_design
from phiq.core.formats.spans import reference_file
from phiq.core.model.design import Design
from phiq.core.model.gate import Gate
from phiq.core.model.rates import Accuracy, Evaluation
from phiq.core.outputs import refuse_overwrite
from phiq.core.words import count, percent
from phiq.wording import estimates
from phiq.wording import gate as words
from phiq.wording.nouns import nouns
from phiq.wording.sentences import between, class_titles, confusion_table, event_lines, rates_line

LOST_SHOWN = 30  # for each scenario
SOME_LOGS = LOGS._replace(help="Sensor logs, or folders of them.", required=True)
LABEL = Flag("--label COL|FILE", str, "The label column, or a file of spans. Default: as for the design.")
REFERENCE = Flag("--reference FILE", str, "The file with an estimate's target, if the logs lack it. Joined by time.")


@command(
    DESIGN,
    SOME_LOGS,
    LABEL,
    Flag("--against OLD.JSON", Path, "Fail if worse than this design on any file or folder given."),
    Flag("--spec FILE", Path, "Fail if over a limit in this spec's [accept]."),
    Flag("--output -o FILE", list[Path], "Write the gate's result as .md or .html. May be repeated."),
    Flag("--junit FILE", Path, "Write the gate's result as JUnit XML."),
    Flag("--positive A,B", str, "An anomaly design's fault values."),
    Flag("--negative A,B", str, "An anomaly design's normal values."),
    REFERENCE,
    main="label against spec output junit",
)
def evaluate(design: Path, as_json: bool, **options: Any) -> None:
    """Measure a design's errors on labelled logs, exactly as the device decides. Or gate it against an old design."""
    # The gate loads the design itself, once it has marked its JUnit file as unfinished.
    loaded = design if options.keys() & {"against", "spec"} else as_design(design)
    result = phiq.evaluate(loaded, **options)
    if isinstance(result, Gate):
        leave_stdout_to(options.get("junit"), *options.get("output", ()))
        emit(result, as_json, _gate_lines(result), result.passed)
    else:
        emit(result, as_json, _figure_lines(result, as_design(loaded)))


def _gate_lines(gate: Gate) -> Iterator[str]:
    yield table(words.cost_table(gate), indent=0)
    for scenario in gate.judged:
        yield f"\n{words.title(scenario)}"
        yield table(words.figure_table(gate, scenario))
        yield from (f"  {line}." for line in words.limit_lines(gate, scenario))
        if lost := scenario.lost_events:
            yield f"  {words.lost_title(scenario)}:"
            yield table([[words.lost_line(event)] for event in lost[:LOST_SHOWN]], indent=4)
        if len(lost) > LOST_SHOWN:
            yield f"    ... and {len(lost) - LOST_SHOWN:,} more, which --json and the page list."
    yield f"\n{words.verdict(gate)}."
    yield from (f"  {line}." for line in (*words.failures(gate), *words.cautions(gate)))


def _figure_lines(result: Evaluation | Accuracy, design: Design) -> Iterator[str]:
    if isinstance(result, Accuracy):
        yield from _accuracy_lines(result, design)
    if isinstance(result, Evaluation):
        yield from _rate_lines(result, design)


def _accuracy_lines(result: Accuracy, design: Design) -> Iterator[str]:
    yield table(estimates.accuracy_table(design, {count(result.rows, nouns(design).row): result}), indent=0)
    yield from estimates.later_lines(design, result)
    if (held := design.held_out_estimates) and result.rmse > held.rmse_range[1]:
        expected = estimates.span(design, held.rmse_range)
        yield f"WARNING: its RMSE is above the {expected} that its own log led it to expect."
    if design.has_levels:
        yield "\nIts levels:"


def _rate_lines(result: Evaluation, design: Design) -> Iterator[str]:
    assert result.confusion and result.class_errors
    row = nouns(design).row
    titles, fixed = class_titles(design), f"One fixed answer errs {percent(result.guessing)}."
    if result.many_classes:
        yield f"{count(result.rows, row)}: {rates_line(result)}. {fixed}"
        yield table(confusion_table(result, design.labels))
    else:
        yield f"{count(result.rows, row)}, {result.positives:,} positive: {rates_line(result)}"
        if result.positives:
            yield f"Balanced error is {percent(result.balanced_error)}. {fixed}"
        rows = (
            (title, *(f"{each:,}" for each in counts), percent(error))
            for title, counts, error in zip(titles, result.confusion, result.class_errors, strict=True)
        )
        yield table([("truly", *(f"decided {name}" for name in design.labels.names), "wrong"), *rows])
    if result.events:
        yield from event_lines(result.events, result)
    given = [title for title, *counts in zip(titles, *result.confusion, strict=True) if any(counts)]
    if len(given) == 1 and result.error:
        yield f"WARNING: it always gives one answer on these logs: {given[0]}."
    if held := design.made and design.made.held_out:
        for kind, rate, limits in held.exceeded(result, design.labels):
            yield f"WARNING: {percent(rate)} {kind} is above the {between(limits)} that its own log led it to expect."


@command(DESIGN, SOME_LOGS, Flag("--output -o FILE", Path, "The CSV file to write.", required=True), REFERENCE)
def predict(design: Path, logs: list[Path], output: Path, as_json: bool, reference: str | None = None) -> None:
    """Write each row's codes, symbols, score and decision, or its estimate. The logs need no labels."""
    refuse_overwrite(output, "table of predictions", [design, *logs, *reference_file(reference)])
    rows = phiq.predict(made := phiq.load_design(design), logs, reference=reference)
    for column in rows.columns.intersection(["label", "file", "strangest"]):
        rows[column] = rows[column].map({text: as_text(text) for text in rows[column].unique()})
    write_text(output, rows.to_csv(index=False, lineterminator="\n"))
    leave_stdout_to(output)
    counts, said = {"rows": len(rows)}, [f"Wrote {count(len(rows), 'row')} to {output}"]
    if "decision" in rows:
        waiting = rows["decision"] == made.classes
        if made.adaptation:
            counts["not_ready"] = int(waiting.sum())
            said.append(f"{counts['not_ready']:,} went to {made.adaptation.doing}")
        counts["alarms"] = int(((rows["decision"] != 0) & ~waiting).sum())
        said.append(f"{counts['alarms']:,} decide {'other than 0' if {'score_0', 'estimate'} & {*rows} else 1}")
    if "outside" in rows:
        counts["outside"] = int(rows["outside"].sum())
        said.append(f"{counts['outside']:,} have a reading outside the logged range")
    emit({**counts, "output": output}, as_json, [f"{'; '.join(said)}."])


@command(
    DESIGN._replace(help="A design, or a project's folder."),
    LOGS,
    Flag("--output -o FILE", Path, "The page to write. Default: report.html."),
    LABEL,
    REFERENCE,
)
def report(as_json: bool, **options: Any) -> None:
    """Write one self-contained HTML page about a design."""
    leave_stdout_to(options.get("output"))
    written = phiq.report(**options)
    emit({"output": written}, as_json, [f"Wrote {written}."])
