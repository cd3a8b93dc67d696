"""Draws a typical window of each class for the report."""

import numpy as np

from phiq.core.arrays import Ints
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.reference.windowing import by_name, cut_log
from phiq.templates.report.charts import HUES, Chart, padded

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
    shown = min(design.span, MOST_POINTS)
    step, label = (1000 / design.rate_hz, "ms") if design.rate_hz else (1, "sample")
    times, scales = np.arange(shown) * step, [each.scale for each in design.inputs]
    offsets, gains = [each.offset for each in scales], [each.gain for each in scales]
    readings = {design.labels.titles[k]: (codes[:shown] - offsets) / gains for k, codes in examples.items()}

    def chart(title: str, unit: str) -> Chart:
        columns = [c for c, each in enumerate(design.inputs) if each.unit == unit]
        ends = padded([own[:, columns] for own in readings.values()])
        made = Chart(f"A window of {title}", 290, 150, (0, times[-1]), ends, label, unit or "reading")
        for c in columns:
            made.line(f"wave hue{c % HUES}", times, readings[title][:, c])
        return made

    units = dict.fromkeys(each.unit for each in design.inputs)
    return [(title, [chart(title, unit) for unit in units]) for title in readings]
