from typing import Annotated

from typer import Option

import phiq
from phiq.cli.options import DesignArgument, JsonFlag, LabelOption, LogsArgument, ReferenceOption
from phiq.cli.output import count, emit, percent, say, table
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.rates import Accuracy, Evaluation
from phiq.wording import estimates
from phiq.wording.sentences import between, class_titles, confusion_table, event_lines, rates_line, row_name


def command(
    design: DesignArgument,
    logs: LogsArgument,
    label: LabelOption = None,
    positive: Annotated[str | None, Option(metavar="A,B", help="An anomaly design's fault values.")] = None,
    negative: Annotated[str | None, Option(metavar="A,B", help="An anomaly design's normal values.")] = None,
    reference: ReferenceOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a design's errors on labelled logs. It decides exactly as the device does."""
    loaded = as_design(design)
    result = phiq.evaluate(loaded, logs, label=label, positive=positive, negative=negative, reference=reference)
    emit(result, as_json, lambda result: show(result, loaded))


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
