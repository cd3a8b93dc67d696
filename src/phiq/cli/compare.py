"""`phiq compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import phiq
from phiq.cli.design_options import DESIGN_FLAGS
from phiq.cli.flags import LOGS, command
from phiq.cli.output import emit, table
from phiq.core.model.rates import Evaluation
from phiq.core.words import percent

if TYPE_CHECKING:
    from phiq.api.comparing import Comparison, Experiment

FALSE_ALARMS = (0.001, 0.01, 0.05, 0.1, 0.3)


@command(
    LOGS._replace(
        usage="FILE...",
        help="Designs, then the logs to judge them on. Or a log or spec for each set-up.",
        required=True,
    ),
    *DESIGN_FLAGS,
    main="label positive bits window spec",
)
def compare(logs: list[Path], as_json: bool, **options: Any) -> None:
    """Rank designs or sensor set-ups. Say whether one is better at every balance of misses and false alarms."""
    designs = [file for file in logs if file.suffix.lower() == ".json"]
    result = phiq.compare(designs or logs, [file for file in logs if designs and file not in designs], **options)
    emit(result, as_json, _lines(result))


def _final_rows(decided: Sequence[Evaluation]) -> Iterator[list[str]]:
    yield ["false alarms", *(percent(each.false_alarm) for each in decided)]
    yield ["misses", *(percent(each.miss) for each in decided)]
    if len(events := [each.events for each in decided if each.events]) == len(decided):
        yield ["events caught", *(f"{each.caught:,} of {each.total:,}" for each in events)]
        yield ["separate false alarms", *(f"{each.false_alarms:,}" for each in events)]


def _roc_rows(experiments: Sequence["Experiment"]) -> Iterator[list[str]]:
    for rate in FALSE_ALARMS:
        curves = (np.transpose(each.roc) for each in experiments)
        yield [f"detection at {percent(rate)} false alarms", *(percent(np.interp(rate, *c)) for c in curves)]
    yield ["area under the ROC curve", *(f"{each.area:.4f}" for each in experiments)]


def _lines(result: "Comparison") -> Iterator[str]:
    best = result.experiments
    decided = [each.decided for each in best if each.decided]
    final = len(decided) == len(best)
    title = f"{'error' if final else 'least error'}, at {percent(result.prior)} positives"
    rows = [[title, *(percent(each.error) for each in best)], *(_final_rows(decided) if final else _roc_rows(best))]
    if final and decided[0].many_classes:
        rows.append(["balanced error", *(percent(each.balanced_error) for each in decided)])
    else:
        rows += [[f"{name} divergence", *(f"{e.divergences[name]:.4f}" for e in best)] for name in best[0].divergences]
    yield table([["", *(each.name for each in best)], *rows], indent=0)
    yield ""
    for first, second in result.dominates:
        if (second, first) not in result.dominates:
            yield f"{first} dominates {second}: it is at least as good whatever the costs and the share of positives."
        elif first < second:
            yield f"{first} and {second} tell exactly as much."
    if not any(sum(first == each.name for first, _ in result.dominates) == len(best) - 1 for each in best):
        yield "None is best in every case. By the share of positives, the one that errs least is:"
        for lead in result.leads:
            names = "a tie" if len(lead.names) == len(best) else ", ".join(lead.names)
            yield f"  {percent(lead.low)} to {percent(lead.high)}: {names}"
