"""The geometry of small SVG charts. parts.html.j2 draws them."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from phiq.core.log import Log
from phiq.core.words import date

LEFT, RIGHT, TOP, BOTTOM = 44, 16, 8, 34
HUES = 8  # as in page.html.j2


def round_ticks(low: float, high: float, most: int) -> list[float]:
    rough = (high - low) / most
    step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
    return [k * step for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def padded(values: ArrayLike) -> tuple[float, float]:
    """Return a range for an axis that leaves a little room around the values."""
    low, high = float(np.min(values)), float(np.max(values))
    room = 0.04 * (high - low) or 0.04 * abs(high) or 1
    return low - room, high + room


def date_ticks(log: Log) -> dict[float, str]:
    """Return the dates of a few rows, if the log has dates. Rows stay evenly spaced, so that a gap takes no room."""
    if not log.dated or log.times is None:
        return {}
    marks = np.linspace(0, len(log.times), 15, dtype=int)[1::2]
    return {float(row): date(log.times[row]) for row in marks if np.isfinite(log.times[row])}


@dataclass
class Chart:
    title: str
    """What the chart shows, for a screen reader."""
    width: int
    height: int
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    x_label: str
    y_label: str = ""
    """The label of the vertical axis. Without one, the chart has no vertical axis."""
    x_marks: list[float] | None = None
    x_names: dict[float, str] = field(default_factory=dict)
    """Ticks on the x axis with their own text, in place of numbers."""
    paths: list[tuple[str, str]] = field(default_factory=list)
    dots: list[tuple[str, float, float]] = field(default_factory=list)
    """The CSS class, x and y of each dot. Each of the `paths` has its CSS class first too."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The left, right, top and bottom edges of the plot area."""
        return LEFT if self.y_label else RIGHT, self.width - RIGHT, TOP, self.height - BOTTOM

    def _x(self, values: ArrayLike) -> list[float]:
        return [round(float(x), 1) for x in np.interp(np.asarray(values, float), self.x_range, self.box[:2])]

    def _y(self, values: ArrayLike) -> list[float]:
        return [round(float(y), 1) for y in np.interp(np.asarray(values, float), self.y_range, self.box[:1:-1])]

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        if self.x_names:
            return list(zip(self._x(list(self.x_names)), self.x_names.values(), strict=True))
        ticks = self.x_marks or round_ticks(*self.x_range, self.width // 60)
        return list(zip(self._x(ticks), (f"{tick + 0:,.10g}" for tick in ticks), strict=True))

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        ticks = round_ticks(*self.y_range, max(self.height // 45, 2)) if self.y_label else []
        return list(zip(self._y(ticks), (f"{tick:.6g}" for tick in ticks), strict=True))

    def line(self, kind: str, x: ArrayLike, y: ArrayLike) -> None:
        self.paths.append((kind, "M" + " ".join(f"{a:g},{b:g}" for a, b in zip(self._x(x), self._y(y), strict=True))))

    def steps(self, kind: str, edges: ArrayLike, heights: ArrayLike) -> None:
        self.line(kind, np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0])

    def scatter(self, x: ArrayLike, y: ArrayLike) -> None:
        """Draw many small points as one path, which takes far less text than circles."""
        points = dict.fromkeys(zip(self._x(x), self._y(y), strict=True))
        self.paths.append(("scatter", "".join(f"M{a:g},{b:g}h0" for a, b in points)))

    def dot(self, kind: str, x: ArrayLike, y: ArrayLike) -> None:
        self.dots += [(kind, a, b) for a, b in zip(self._x(x), self._y(y), strict=True)]
