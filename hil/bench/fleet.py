"""Compares the calibrations of one design's units, and flags outliers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Literal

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
    passed: bool
    failures: tuple[str, ...]
    due: str | None
    verdict: Literal["passed", "failed", "unfinished"]
    locked: bool


@dataclass(frozen=True)
class Spread:
    """The statistics of one figure, over the units that passed."""

    least: float
    median: float
    most: float
    deviation: float


@dataclass(frozen=True)
class Totals:
    tested: int
    failed: int
    yield_share: float
    spread: dict[str, Spread]
    unfinished: int


def _outliers(name: str, figure: str, values: dict[str, float], failed: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each unit whose value is far from those of the units that did not fail, with its flag."""
    if len(usual := [value for unit, value in values.items() if unit not in failed]) < FEWEST_UNITS:
        return
    median = float(np.median(usual))
    # Without a least spread, a few nearly identical units would make the others outliers.
    least = {"gain": 0.005 * abs(median), "offset": 1, "noise": max(0.25 * median, 0.25)}[figure]
    spread = max(1.4826 * float(np.median([abs(value - median) for value in usual])), least)
    for unit, value in values.items():
        if abs(value - median) > FAR * spread:
            yield unit, f"outlier: {name} {figure} is {value:.4g}, and the median {median:.4g}"


def _own_flags(record: Calibration, design_hash: str | None) -> Iterator[str]:
    if design_hash not in (None, record.design_hash):
        yield "calibrated for another design"
    if record.mismatches:
        yield "failed HIL"
    if record.due and record.due < date.today().isoformat():
        yield "overdue"


def summarise(
    records: Sequence[Calibration], design_hash: str | None, unfinished: Collection[str] = ()
) -> tuple[Unit, ...]:
    """Return the fleet table's row for each record."""
    flags = {record.unit: list(_own_flags(record, design_hash)) for record in records}
    table: dict[tuple[str, str], dict[str, float]] = {}
    for record in records:
        for channel, figure in product(record.channels, FIGURES):
            if channel.points and (value := getattr(channel, figure)) is not None:
                table.setdefault((channel.name, figure), {})[record.unit] = value
    failed = {record.unit for record in records if record.failures}
    for (name, figure), values in table.items():
        for unit, flag in _outliers(name, figure, values, failed):
            flags[unit].append(flag)
    return tuple(
        Unit(
            r.unit,
            r.date,
            {" ".join(column): values.get(r.unit) for column, values in table.items()},
            tuple(flags[r.unit]),
            r.passed,
            r.failures if r.failures or r.passed else ("failed HIL",),
            r.due,
            "unfinished" if r.unit in unfinished else "passed" if r.passed else "failed",
            r.locked,
        )
        for r in records
    )


def totals(units: Sequence[Unit]) -> Totals:
    good, spread = [unit for unit in units if unit.passed], {}
    for figure in units[0].figures:
        if values := [value for unit in good if (value := unit.figures[figure]) is not None]:
            deviation = float(np.std(values, ddof=int(len(values) > 1)))
            spread[figure] = Spread(min(values), float(np.median(values)), max(values), deviation)
    verdicts = [unit.verdict for unit in units]
    return Totals(len(units), verdicts.count("failed"), len(good) / len(units), spread, verdicts.count("unfinished"))


def fleet_csv(units: Sequence[Unit]) -> str:
    rows = [["unit", "date", "flags", *units[0].figures, "verdict", "failures", "due", "locked"]]
    for u in units:
        figures = ("" if value is None else f"{value:g}" for value in u.figures.values())
        outcome = u.verdict, "; ".join(u.failures), u.due or "", "yes" if u.locked else "no"
        rows.append([u.unit, u.date, "; ".join(u.flags), *figures, *outcome])
    return "".join(",".join(cell and csv_cell(cell) for cell in row) + "\n" for row in rows)
