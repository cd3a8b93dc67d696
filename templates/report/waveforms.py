"""Draws a typical window of each class for the report."""

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.reference.windowing import by_name, cut_log
from phiq.templates.report.charts import HUES, Chart

MOST_POINTS = 600
MOST_COMPARED = 200


def class_examples(design: Design, log: Log, codes: Ints) -> dict[int, Ints]:
    """Return the codes of each class's typical window, with a column for each input.

    The typical window is the one whose features are nearest to the class's medians.
    """
    if not (window := design.window):
        return {}
    cut = cut_log(window, log, named := by_name(design.inputs, codes))
    classes, found = cut.classes(log.classes, bool(window.trigger)), {}
    for each in np.unique(classes[classes >= 0]).tolist():
        own = cut[classes == each]
        own = own[:: len(own) // MOST_COMPARED + 1]
        ranks = own.values(design.window_features, named).argsort(axis=0).argsort(axis=0)
        found[each] = codes[own.rows[:, np.abs(ranks - len(own) / 2).sum(axis=1).argmin()]]
    return found


def waveform_charts(design: Design, examples: dict[int, Ints]) -> list[tuple[str, list[Chart]]]:
    """Chart each class's example window, with a chart for each unit. A unit has the same axis in every class."""
    if not (window := design.window) or not examples:
        return []
    shown = min(window.length, MOST_POINTS)
    times, label = (
        np.arange(shown) * (1000 / window.rate_hz if window.rate_hz else 1),
        "ms" if window.rate_hz else "sample",
    )
    readings = {
        k: [
            (own[:shown] - each.scale.offset) / each.scale.gain
            for each, own in zip(design.inputs, codes.T, strict=True)
        ]
        for k, codes in examples.items()
    }
    charts: dict[int, list[Chart]] = {k: [] for k in examples}
    for unit in dict.fromkeys(each.unit for each in design.inputs):
        columns = [c for c, each in enumerate(design.inputs) if each.unit == unit]
        every = np.array([own[c] for own in readings.values() for c in columns])
        margin = 0.05 * np.ptp(every) or 1
        for k, own in readings.items():
            ends = (every.min() - margin, every.max() + margin)
            chart = Chart(
                f"A window of {design.labels.titles[k]}", 290, 150, (0, times[-1]), ends, label, unit or "reading"
            )
            for c in columns:
                chart.line(f"wave hue{c % HUES}", times, own[c])
            charts[k].append(chart)
    return [(design.labels.titles[k], own) for k, own in charts.items()]
