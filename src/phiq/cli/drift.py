"""`phiq drift`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import phiq
from phiq.cli.flags import DESIGN, LOGS, Flag, command
from phiq.cli.output import emit, table
from phiq.core.words import count, percent

if TYPE_CHECKING:
    from phiq.api.drifting import Drift


@command(
    DESIGN,
    LOGS._replace(help="Logs, which need no labels."),
    Flag("--port URL", str, "Or a node that was generated with --drift."),
)
def drift(as_json: bool, **options: Any) -> None:
    """Find sensors that have shifted, stuck or left their range. Exit 1 if any has."""
    result = phiq.drift(**options)
    emit(result, as_json, _lines(result), result.passed)


def _lines(result: "Drift") -> Iterator[str]:
    if result.shares:
        rows = ((each.decision, percent(each.now), percent(each.designed)) for each in result.shares)
        yield table([("decision", "in these logs", "in the design's"), *rows], indent=0)
    for finding in result.findings:
        yield f"{finding.channel} is {finding.kind}: {finding.text}."
    if result.passed:
        yield f"No drift: over {count(result.rows, 'decision')}, each channel is like the design's log."
    else:
        yield "Check the sensor and calibrate it. If its surroundings have changed, design again from a new log."
