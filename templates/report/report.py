"""Renders the report, which is one HTML page that needs no other file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Table
from phiq.core.model.rates import Accuracy, Evaluation, Rates, mistakes
from phiq.templates.render import render
from phiq.templates.report.charts import HUES, Chart, date_ticks
from phiq.templates.report.estimates import fit_charts, map_cards
from phiq.templates.report.waveforms import waveform_charts
from phiq.wording import estimates, sentences
from phiq.wording.airtime import airtime_warnings, daily_traffic
from phiq.wording.nouns import nouns
from phiq.wording.site import site_lines

BINS, STRETCHES = 40, 300


@dataclass(frozen=True)
class Evidence:
    """What labelled logs show of a design."""

    name: str
    log: Log
    """The logs, with only the rows that have a class."""
    codes: Ints
    alarms: Floats
    """Each row's chance of deciding 1 or, with many classes, the class decided."""
    result: Evaluation | Accuracy
    examples: dict[int, Ints]
    """An example window of each class. With windows, the other fields' rows are windows, and `codes` are features."""
    trained: bool | None
    """Whether the design was made from any of these rows. None if the design does not record its logs."""
    notes: list[str]
    """What the figures leave out."""
    scores: Ints | None = None
    """Each row's score, if the codes do not tell it, because the node adapted to its site."""


class Card(NamedTuple):
    channel: Channel
    chart: Chart | None
    rows: list[tuple[str, int, list[int] | None]]
    """Each interval's readings, its symbol, and its scores if they depend on no other channel."""


class Grid(NamedTuple):
    down: str
    across: str
    columns: list[str]
    rows: list[tuple[str, list[int]]]


class Scores(NamedTuple):
    """The report's view of one device's scores: a card for each channel, and grids for the joint tables."""

    cards: list[Card]
    grids: list[Grid]
    peak: int


def _kinds(classes: int) -> list[str]:
    """Return each class's CSS class."""
    return ["negative", "positive"] if classes == 2 else [f"hue{k % HUES}" for k in range(classes)]


def _histogram(channel: Channel, codes: Ints, classes: Ints, kinds: Sequence[str]) -> Chart:
    """Chart a channel's readings by class, over the bulk of each and every threshold. End bins take the outliers."""
    sides = [classes == k for k in range(len(kinds))]
    bulk = [np.quantile(codes[side], (0.005, 0.995)) for side in sides if side.any()]
    low, high = (float(f(np.concatenate([*bulk, channel.cuts]))) for f in (np.min, np.max))
    step = math.ceil((high - low + 1) / (BINS - 2))
    edges = math.floor(low) - 0.5 + step * np.arange(-1, math.ceil((high - low + 1) / step) + 2)
    readings = [channel.scale.reading(edge) for edge in edges]
    shares = [np.histogram(codes[side].clip(edges[0], edges[-1]), edges)[0] / max(side.sum(), 1) for side in sides]
    heights = np.sqrt(shares)  # so that one tall bin does not flatten the rest
    chart = Chart(
        f"Readings of {channel.name}", 290, 130, (min(readings), max(readings)), (0, heights.max()), channel.unit
    )
    for kind, own in zip(kinds, heights, strict=True):
        chart.steps(kind, readings, own)
    for threshold in channel.cuts:
        chart.line("threshold", [channel.scale.reading(threshold - 0.5)] * 2, chart.y_range)
    return chart


def _card(design: Design, c: int, evidence: Evidence | None) -> Card:
    channel = design.channels[c]
    tables = [table.scores for table in design.fusion.tables if table.is_own and table.channels == (c,)]
    own = np.sum(tables, axis=0).reshape(channel.levels, -1).tolist() if tables else [None] * channel.levels
    under, over = ("below", "from") if channel.scale.gain > 0 else ("above", "up to")
    cuts = [*map(channel.scale.show, channel.cuts)]
    spans = [f"{low} to {high}" for low, high in pairwise(cuts)]
    spans = [f"{under} {cuts[0]}", *spans, f"{over} {cuts[-1]}"] if cuts else ["any"]
    rows = [(span, z, own[z]) for span, z in zip([*spans, "no reading"], channel.symbols, strict=False)]
    if evidence is None or not (present := evidence.codes[:, c] <= channel.scale.high).any():
        return Card(channel, None, rows)
    kinds = _kinds(design.fusion.classes)
    return Card(channel, _histogram(channel, evidence.codes[present, c], evidence.log.classes[present], kinds), rows)


def _entries(design: Design, table: Table, axis: int) -> list[str]:
    """Name a table's entries along one axis, by their symbols: 3, or 0-2 for several."""
    edges = [0, *design.cuts(table)[axis], design.channels[table.channels[axis]].levels]
    return [str(low) if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(edges)]


def _grid(design: Design, table: Table, column: int) -> Grid:
    half, axes = (len(table.channels) + 1) // 2, [_entries(design, table, k) for k in range(len(table.channels))]
    names, between = [design.channels[c].name for c in table.channels], ", " if table.cuts else " "
    down, across = ([between.join(z) for z in product(*part)] for part in (axes[:half], axes[half:]))
    scores = np.reshape(table.scores[column :: len(design.fusion.bias)], (len(down), -1)).tolist()
    whose = f"For {design.labels.names[column + 1]}: " if design.fusion.classes > 2 else ""
    return Grid(whose + ", ".join(names[:half]), ", ".join(names[half:]), across, list(zip(down, scores, strict=True)))


def _roc(score: Ints, positive: Bools, rates: Rates) -> Chart:
    level = np.unique(-score, return_inverse=True)[1]
    false, hits = (100 * np.r_[0, np.bincount(level, side).cumsum() / side.sum()] for side in (~positive, positive))
    chart = Chart("ROC curve", 290, 230, (0, 100), (0, 100), "false alarms, %", "detected, %")
    some = np.unique(np.linspace(0, len(false) - 1, 400, dtype=int))
    chart.line("baseline", (0, 100), (0, 100))
    chart.line("curve", false[some], hits[some])
    chart.dot("point", [100 * (rates.false_alarm or 0)], [100 - 100 * (rates.miss or 0)])
    return chart


def _frontier(design: Design) -> list[Chart]:
    """Chart each size's error against its flash, and against its cycles."""
    sizes, charts = (design.made and design.made.frontier) or (), []
    factor, measure, least = (1, "RMSE", 0) if design.target else (100, "error, %", 0.1)
    labels = {"flash": "bytes of flash", "cycles": f"cycles a {nouns(design).timed}"}
    for resource, label in labels.items() if len(sizes) > 1 else ():
        x, y = np.array(sorted((getattr(each, resource), factor * each.error) for each in sizes)).T
        top = max(y.max(), least) or 1
        chart = Chart(f"Error against {label}", 290, 230, (0, 1.1 * max(x[-1], 1)), (0, 1.15 * top), label, measure)
        chart.line("curve", x, y)
        for each in sizes:
            chart.dot("point" if each.chosen else "other", [getattr(each, resource)], [factor * each.error])
        charts.append(chart)
    return charts


def _timeline(design: Design, alarms: Floats, log: Log) -> list[tuple[str, Chart]]:
    edges, event = np.linspace(0, len(alarms), min(len(alarms), STRETCHES) + 1, dtype=int), log.labels.titles[1]
    strips, dates = [], date_ticks(log)
    series: list[tuple[str, str, Bools | Floats]]
    if len(titles := log.labels.titles) > 2:
        series = [(f"Truly {titles[k]}", kind, log.classes == k) for k, kind in enumerate(_kinds(len(titles)))]
    else:
        decided = sentences.class_titles(design)[1]
        series = [(f"Truly {event}", "positive", log.positive), (f"Decided {decided}", "decided", alarms)]
    for title, kind, values in (*series, ("Wrong", "wrong", mistakes(alarms, log.classes))):
        label = ("date" if dates else "row") * (kind == "wrong")
        chart = Chart(f"{title}, along the log", 900, 76, (0, len(alarms)), (0, 1), label, x_names=dates)
        chart.steps(kind, edges, np.add.reduceat(values * 1.0, edges[:-1]) / np.diff(edges))
        strips.append((title, chart))
    return strips


def _scores(design: Design, evidence: Evidence | None) -> Scores:
    def sway(c: int) -> float:
        mine = (table for table in design.fusion.tables if c in table.channels)
        return sum(np.ptp(np.reshape(t.scores, (*design.shape(t), -1)), axis=t.channels.index(c)).mean() for t in mine)

    cards = [_card(design, c, evidence) for c in sorted(range(len(design.channels)), key=lambda c: -sway(c))]
    joint = sorted((t for t in design.fusion.tables if not t.is_own), key=lambda t: -float(np.std(t.scores)))
    grids = [_grid(design, t, k) for t in joint for k in range(design.fusion.width)]
    return Scores(
        cards, grids, max((abs(score) for table in design.fusion.tables for score in table.scores), default=0) or 1
    )


def render_report(design: Design, evidence: Evidence | None, device: Mapping[str, Any]) -> str:
    """Render the report's HTML. `device` has a project's `board`, and its last `build` and `hil` as JSON, or Nones."""
    shown: dict[str, Any] = dict.fromkeys(("rates", "dates", "roc", "timeline", "accuracy"))
    if evidence and isinstance(evidence.result, Accuracy):
        shown |= {"accuracy": evidence.result, "fit_charts": fit_charts(design, evidence.log, evidence.codes)}
    if evidence and isinstance(evidence.result, Evaluation):
        positive, rates = evidence.log.positive, evidence.result
        shown |= {
            "rates": rates,
            "dates": evidence.log.dates,
            "timeline": _timeline(design, evidence.alarms, evidence.log),
        }
        if 0 < rates.positives < rates.rows and not (rates.many_classes or design.target):
            scores = evidence.scores if design.adaptation else reference.answer(design.on_values, evidence.codes).score
            assert scores is not None
            shown["roc"] = _roc(scores, positive, rates)
    return render(
        "report/report.html.j2",
        design=design,
        logs=evidence and evidence.name,
        left_out=evidence.notes if evidence else [],
        trained=evidence and evidence.trained,
        nouns=nouns(design),
        sentences=sentences,
        site_lines=site_lines(design),
        estimates=estimates,
        kinds=_kinds(design.classes),
        waveforms=waveform_charts(design, evidence.examples if evidence else {}),
        hues=HUES,
        frontier=_frontier(design),
        scores=None if design.target else _scores(design, evidence),
        maps=map_cards(design) if design.target else [],
        summaries=[(each, _scores(design.of_summary(each), None)) for each in design.summaries],
        airtime_warnings=[*airtime_warnings(design)] if design.network else [],
        traffic=daily_traffic(design) if design.network else {},
        **shown,
        **device,
    )
