import phiq
from phiq.cli.options import DesignArgument, JsonFlag, LogsArgument
from phiq.cli.output import count, emit, percent, say
from phiq.core.model.provenance import Rates


def command(design: DesignArgument, logs: LogsArgument, as_json: JsonFlag = False) -> None:
    """Measure a design on labelled logs, deciding exactly as the device does."""
    emit(phiq.evaluate(design, logs), as_json, show)


def rates_line(rates: Rates) -> str:
    return f"error {percent(rates.error)}, false alarms {percent(rates.false_alarm)}, misses {percent(rates.miss)}"


def show(rates: Rates) -> None:
    say(f"{count(rates.rows, 'row')}, {rates.positives:,} positive: {rates_line(rates)}")
    say(f"Always guessing errs {percent(rates.guessing)}.")
