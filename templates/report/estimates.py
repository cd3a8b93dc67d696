"""The report's charts of an estimator: estimate against reference, residuals along the log, and each map."""

from dataclasses import dataclass

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.maps import Map, maps_of
from phiq.core.reference.scoring import in_unit
from phiq.templates.report.charts import HUES, Chart, date_ticks, padded
from phiq.wording.estimates import logged_range

MOST_POINTS, STRETCHES = 1500, 40


@dataclass(frozen=True)
class MapCard:
    title: str
    note: str
    chart: Chart
    rows: list[list[str]]
    """The map as a table, with its heading first."""
    legend: tuple[tuple[str, str], ...] = ()
    """Each line's colour and name, if there are several."""


def fit_charts(design: Design, log: Log, codes: Ints) -> tuple[Chart, Chart]:
    """Chart the estimates against the reference, and their residuals along the log. Each row has a target."""
    assert design.target and log.numbers is not None
    numbers, unit = log.numbers, f", {design.target.unit}" if design.target.unit else ""
    estimates = in_unit(design, reference.answer(design.on_values, codes).estimate)
    residuals, rows = estimates - numbers, np.arange(len(numbers))
    # The largest residuals are always drawn, since they are what a reader looks for.
    some = np.union1d(rows[:: len(rows) // MOST_POINTS + 1], np.argsort(np.abs(residuals))[-20:])
    ends = padded(np.r_[numbers, estimates])
    against = Chart("Estimate against reference", 360, 300, ends, ends, f"reference{unit}", f"estimate{unit}")
    against.scatter(numbers[some], estimates[some])
    against.line("baseline", ends, ends)
    dates, height = date_ticks(log), padded(np.r_[residuals, -residuals])
    label, length = "date" if dates else "row", (0, len(rows))
    along = Chart("Residuals over time", 900, 220, length, height, label, f"estimate - reference{unit}", x_names=dates)
    along.scatter(some, residuals[some])
    parts = np.array_split(rows, max(min(STRETCHES, len(rows) // 10), 1))
    along.line("trend", [each.mean() for each in parts], [residuals[each].mean() for each in parts])
    if held := design.held_out_estimates:
        for end in held.interval:
            along.line("baseline", length, (-end, -end))
    return against, along


def map_cards(design: Design) -> list[MapCard]:
    """Return a card for each map, with those that move the estimate most first."""
    return [_card(design, each) for each in sorted(maps_of(design), key=lambda each: -int(np.ptp(each.entries)))]


def _card(design: Design, table: Map) -> MapCard:
    """Chart a map along its last axis. A grid has a line for each breakpoint of its first."""
    assert design.target
    channels = [design.channels[axis.channel] for axis in table.axes]
    names = [_breakpoints(design, c, axis.points) for c, axis in zip(channels, table.axes, strict=True)]
    across, points = channels[-1], table.axes[-1].points
    values: Floats = np.atleast_2d(in_unit(design, table.entries))
    readings, adds = [across.scale.reading(each) for each in points], f"adds {design.target.unit}".strip()
    title = " by ".join(each.name for each in channels)
    chart = Chart(f"Map of {title}", 290, 190, padded(readings), padded(values), across.unit or across.name, adds)
    note = f"Logged from {logged_range(across)}."
    if len(channels) == 1:
        chart.line("curve", readings, values[0, : len(points)])
        chart.dot("other", readings, values[0, : len(points)])
        return MapCard(title, note, chart, [["reading", adds], *_rows(names[0], values.T)])
    for k, own in enumerate(values):
        chart.line(f"wave hue{k % HUES}", readings, own[: len(points)])
    note = f"Each line is for one value of {channels[0].name}{channels[0].unit and f', in {channels[0].unit}'}:"
    legend = tuple((f"hue{k % HUES}", name) for k, name in enumerate(names[0]))
    return MapCard(title, note, chart, [["", *names[1]], *_rows(names[0], values)], legend)


def _breakpoints(design: Design, channel: Channel, points: tuple[int, ...]) -> list[str]:
    shown = [channel.scale.show(each) for each in points]
    return shown if design.no_reading is None else [*shown, "no reading"]


def _rows(names: list[str], values: Floats) -> list[list[str]]:
    return [[name, *(f"{each:.10g}" for each in own)] for name, own in zip(names, values, strict=True)]
