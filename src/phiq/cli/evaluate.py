from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import phiq
from phiq.cli.options import DesignArgument, JsonFlag, LabelOption, LogsArgument, ReferenceOption
from phiq.cli.output import count, emit, leave_stdout_to, percent, say, table
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.gate import Gate
from phiq.core.model.rates import Accuracy, Evaluation
from phiq.wording import estimates
from phiq.wording import gate as words
from phiq.wording.sentences import between, class_titles, confusion_table, event_lines, rates_line, row_name

LOST_SHOWN = 30  # for each scenario


def command(
    design: DesignArgument,
    logs: LogsArgument,
    label: LabelOption = None,
    positive: Annotated[str | None, Option(metavar="A,B", help="An anomaly design's fault values.")] = None,
    negative: Annotated[str | None, Option(metavar="A,B", help="An anomaly design's normal values.")] = None,
    reference: ReferenceOption = None,
    against: Annotated[
        Path | None, Option(metavar="OLD.JSON", help="Fail if worse than this design on any file or folder given.")
    ] = None,
    spec: Annotated[Path | None, Option(metavar="FILE", help="Fail if over a limit in this spec's [accept].")] = None,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", metavar="FILE", help="Write the gate's result as .md or .html. May be repeated."),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the gate's result as JUnit XML.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a design's errors on labelled logs, exactly as the device decides. Or gate it against an old design."""
    loaded = design if against or spec else as_design(design)  # the gate first marks its JUnit file as unfinished
    truth: dict[str, Any] = {"label": label, "positive": positive, "negative": negative, "reference": reference}
    result = phiq.evaluate(loaded, logs, against=against, spec=spec, output=output or (), junit=junit, **truth)
    if not isinstance(result, Gate):
        emit(result, as_json, lambda result: show(result, as_design(loaded)))
        return
    leave_stdout_to(junit, *(output or ()))
    emit(result, as_json, _show_gate)
    if not result.passed:
        raise Exit(1)


def _show_gate(gate: Gate) -> None:
    say(table(words.cost_table(gate), indent=0))
    for scenario in gate.judged:
        say(f"\n{words.title(scenario)}")
        say(table(words.figure_table(gate, scenario)))
        for line in words.limit_lines(gate, scenario):
            say(f"  {line}.")
        if lost := scenario.lost_events:
            say(f"  {words.lost_title(scenario)}:")
            say(table([[words.lost_line(event)] for event in lost[:LOST_SHOWN]], indent=4))
        if len(lost) > LOST_SHOWN:
            say(f"    ... and {len(lost) - LOST_SHOWN:,} more, which --json and the page list.")
    say(f"\n{words.verdict(gate)}.")
    for line in (*words.failures(gate), *words.cautions(gate)):
        say(f"  {line}.")


def show(result: Evaluation | Accuracy, design: Design) -> None:
    if isinstance(result, Accuracy):
        _show_accuracy(result, design)
    if isinstance(result, Evaluation):
        _show_rates(result, design)


def _show_accuracy(result: Accuracy, design: Design) -> None:
    say(table(estimates.accuracy_table(design, {count(result.rows, row_name(design)): result}), indent=0))
    for line in estimates.later_lines(design, result):
        say(line)
    if (held := design.held_out_estimates) and result.rmse > held.rmse_range[1]:
        expected = estimates.span(design, held.rmse_range)
        say(f"WARNING: its RMSE is above the {expected} that its own log led it to expect.")
    if design.has_levels:
        say("\nIts levels:")


def _show_rates(result: Evaluation, design: Design) -> None:
    assert result.confusion and result.class_errors
    row = row_name(design)
    titles, fixed = class_titles(design), f"One fixed answer errs {percent(result.guessing)}."
    if result.many_classes:
        say(f"{count(result.rows, row)}: {rates_line(result)}. {fixed}")
        say(table(confusion_table(result, design.labels)))
    else:
        say(f"{count(result.rows, row)}, {result.positives:,} positive: {rates_line(result)}")
        if result.positives:
            say(f"Balanced error is {percent(result.balanced_error)}. {fixed}")
        rows = (
            (title, *(f"{each:,}" for each in counts), percent(error))
            for title, counts, error in zip(titles, result.confusion, result.class_errors, strict=True)
        )
        say(table([("truly", *(f"decided {name}" for name in design.labels.names), "wrong"), *rows]))
    for line in event_lines(result.events) if result.events else ():
        say(line)
    given = [title for title, *counts in zip(titles, *result.confusion, strict=True) if any(counts)]
    if len(given) == 1 and result.error:
        say(f"WARNING: it always gives one answer on these logs: {given[0]}.")
    if held := design.made and design.made.held_out:
        for kind, rate, limits in held.exceeded(result, design.labels):
            say(f"WARNING: {percent(rate)} {kind} is above the {between(limits)} that its own log led it to expect.")
