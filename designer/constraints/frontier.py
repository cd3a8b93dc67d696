"""The trade between error and cost among the designs that tuning tried."""

from collections.abc import Sequence

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.design import Design
from phiq.core.model.provenance import SizeTrial
from phiq.core.reference.costs import design_cost
from phiq.designer.search.prices import CYCLES, FLASH
from phiq.designer.search.selection import Point, Tuned

APART = 1.2  # the least ratio between the flash of two points
FULL = 0.8  # a design that takes this share of a limit has reached it
GAINING = 0.02  # the share of the error that the last step must save, for another to look worthwhile
LIMITED = ("flash", "cycles", "ram")


def frontier(tuned: Tuned, design: Design, limits: Floats) -> tuple[SizeTrial, ...] | None:
    """Return the sizes that no smaller one beats, and the chosen one, at prices scaled to the finished `design`."""
    if not (chosen := tuned.chosen):
        return None
    tried = _unbeaten([each for each in tuned.tried if np.all(each.cost <= limits)])
    if np.any(chosen.cost > limits):  # it was grown again with less room, so its error lies between two trials'
        cost, line = chosen.cost * np.min(limits / chosen.cost.clip(min=1e-9)), [*tried, chosen]
        error = np.interp(cost[FLASH], [each.cost[FLASH] for each in line], [each.error for each in line])
        chosen = Point(cost, float(error))
    points = _spaced(tried, chosen)
    exact = design_cost(design)
    scale = np.array(exact[:2]) / chosen.cost[:2]
    return tuple(
        SizeTrial(
            flash=round(each.cost[FLASH] * scale[FLASH]),
            cycles=round(each.cost[CYCLES] * scale[CYCLES]),
            error=each.error,
            chosen=each is chosen or None,
            stopped_by=_stopped_by(points, limits) if each is chosen else None,
        )
        for each in points
    )


def _unbeaten(points: Sequence[Point]) -> list[Point]:
    kept: list[Point] = []
    for each in sorted(points, key=lambda each: (each.cost[FLASH], each.error)):
        if not kept or each.error < kept[-1].error:
            kept.append(each)
    return kept


def _spaced(unbeaten: Sequence[Point], chosen: Point) -> list[Point]:
    """Return the chosen point among the others, without any that is nearly the size of its neighbour."""
    points = [chosen]
    for each in reversed(unbeaten):
        if each.cost[FLASH] * APART <= points[0].cost[FLASH]:
            points.insert(0, each)
    for each in unbeaten:
        if each.cost[FLASH] >= points[-1].cost[FLASH] * APART and each.error < points[-1].error:
            points.append(each)
    return points


def _stopped_by(points: Sequence[Point], limits: Floats) -> str | None:
    """Return the resource whose limit the largest size has reached, if that size was still gaining."""
    shares = points[-1].cost[: len(LIMITED)] / limits[: len(LIMITED)]
    gaining = len(points) == 1 or points[-1].error < (1 - GAINING) * points[-2].error
    return LIMITED[int(shares.argmax())] if gaining and points[-1].error > 0 and shares.max() >= FULL else None
