"""Renders the gate's findings as an HTML page, and as Markdown for a pull request."""

import re
from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.gate import Gate, Timeline
from phiq.core.words import date
from phiq.templates.render import render
from phiq.templates.report.charts import Chart
from phiq.wording import gate as words

MOST_LOST = 50  # events listed for a scenario in Markdown, since a pull request's comment has a limited size


def _strips(timeline: Timeline, of_number: bool) -> list[tuple[str, Chart]]:
    """Chart the events and each design's errors along a scenario, and then their difference."""
    edges, dates, old, new = timeline.edges, timeline.dates, timeline.old, timeline.new
    marks = np.linspace(0, len(edges) - 1, 15, dtype=int)[1::2]
    names = {} if dates is None else {float(edges[k]): date(dates[k]) for k in marks if np.isfinite(dates[k])}
    top = float(max(new.max(), 0 if old is None else old.max()) or 1) if of_number else 1
    errors = "RMSE" if of_number else "wrong decisions"

    def strip(title: str, kind: str, heights: Floats, low: float = 0, high: float = top) -> tuple[str, Chart]:
        chart = Chart(title, 900, 120 if low else 76, (0, edges[-1]), (low, high), "", x_names=names)
        chart.steps(kind, edges, heights)
        return title, chart

    strips = [] if timeline.events is None else [strip("Labelled events", "positive", timeline.events, high=1)]
    if old is None:
        return [*strips, strip(f"The design's {errors}", "wrong", new)]
    title = "Where they differ: the new design is worse above the line, and better below it"
    _, chart = strip(title, "wrong", (new - old).clip(min=0), -top)
    chart.steps("negative", edges, (new - old).clip(max=0))
    chart.dot("point", timeline.lost, np.zeros(len(timeline.lost)))
    title += ". Each dot is a lost event" if len(timeline.lost) else ""
    each = [strip(f"The {name} design's {errors}", "decided", own) for name, own in (("old", old), ("new", new))]
    return [*strips, *each, (title, chart)]


def render_page(gate: Gate, timelines: Sequence[Timeline]) -> str:
    strips = [_strips(each, gate.target_unit is not None) for each in timelines]
    return render("report/gate.html.j2", gate=gate, words=words, strips=strips)


def _text(text: str) -> str:
    """Escape text for Markdown, on one line. A joiner after @ and # keeps a name from becoming a mention or a link."""
    visible = "".join(char if char.isprintable() else " " for char in text)
    escaped = re.sub(r"([\\`*_\[\]<>|&~$#!]|(?<!\d):(?=\S*[:/])|(?<=www)\.)", r"\\\1", visible)
    return re.sub("([@#])", r"\1&zwj;", escaped)


def render_markdown(gate: Gate) -> str:
    return render("report/gate.md.j2", gate=gate, words=words, text=_text, most=MOST_LOST)
