"""The units of one design, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.formats.calibration import Calibration
from phiq.core.formats.csv_cells import csv_cell

FEWEST_UNITS = 4
FAR = 3.5  # robust standard deviations from the median
FIGURES = ("gain", "offset", "noise")


@dataclass(frozen=True)
class Unit:
    unit: str
    date: str
    figures: dict[str, float | None]
    """Each channel's gain, offset and noise."""
    flags: tuple[str, ...]


def _floor(figure: str, median: float) -> float:
    """The least spread to assume, so that near twins do not make an outlier of a third."""
    return {"gain": 0.005 * abs(median), "offset": 1, "noise": max(0.25 * median, 0.25)}[figure]


def summarise(records: Sequence[Calibration], design_hash: str) -> tuple[Unit, ...]:
    flags: dict[str, list[str]] = {record.unit: [] for record in records}
    table: dict[tuple[str, str], dict[str, float]] = {}
    for record in records:
        flags[record.unit] += ["calibrated for another design"] * (record.design_hash != design_hash)
        flags[record.unit] += ["failed HIL"] * (not record.passed)
        for channel in (channel for channel in record.channels if channel.points):
            for figure in FIGURES:
                if (value := getattr(channel, figure)) is not None:
                    table.setdefault((channel.name, figure), {})[record.unit] = value
    for (name, figure), values in table.items():
        median = float(np.median(list(values.values())))
        spread = max(
            1.4826 * float(np.median([abs(value - median) for value in values.values()])), _floor(figure, median)
        )
        for unit, value in values.items():
            if len(values) >= FEWEST_UNITS and abs(value - median) > FAR * spread:
                flags[unit].append(f"outlier: {name} {figure} is {value:.4g}, and the median {median:.4g}")
    return tuple(
        Unit(
            r.unit,
            r.date,
            {" ".join(column): values.get(r.unit) for column, values in table.items()},
            tuple(flags[r.unit]),
        )
        for r in records
    )


def fleet_csv(units: Sequence[Unit]) -> str:
    rows = [["unit", "date", "flags", *units[0].figures]]
    rows += [
        [u.unit, u.date, "; ".join(u.flags), *("" if v is None else f"{v:g}" for v in u.figures.values())]
        for u in units
    ]
    return "".join(",".join(cell and csv_cell(cell) for cell in row) + "\n" for row in rows)
