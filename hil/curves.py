"""The curve from a reading to one unit's code, and the integer form in which a unit stores it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method, Point, Run
from phiq.core.formats.fits import FINE, LARGEST_KNOT, Fit, key_of
from phiq.core.model.design import Design
from phiq.core.model.inputs import Input


def references_and_means(points: Sequence[Point]) -> tuple[Floats, Floats]:
    return np.array([each.reference for each in points]), np.array([each.mean for each in points])


@dataclass(frozen=True)
class Curve:
    """A unit's code as a piecewise linear function of the reading, extrapolated beyond the knots."""

    knots: Floats
    codes: Floats

    @classmethod
    def through(cls, points: Sequence[Point], method: Method) -> "Curve":
        references, means = references_and_means(points)
        knots = np.unique(references)
        if method == "linear":
            return cls(knots[[0, -1]], np.asarray(np.polyval(np.polyfit(references, means, 1), knots[[0, -1]])))
        return cls(knots, np.array([means[references == knot].mean() for knot in knots]))

    def code(self, readings: Floats) -> Floats:
        return _along(readings, self.knots, self.codes)

    def reading(self, codes: Floats) -> Floats:
        way = 1 if self.codes[0] < self.codes[-1] else -1
        return _along(codes, self.codes[::way], self.knots[::way])


def _along(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Interpolate linearly between the knots, and extrapolate beyond them."""
    k = np.searchsorted(knots, x).clip(1, len(knots) - 1)
    return np.asarray(values[k - 1] + (x - knots[k - 1]) * (values[k] - values[k - 1]) / (knots[k] - knots[k - 1]))


def unit_fits(design: Design, run: Run) -> list[Fit]:
    """Convert a run's fits to the integer form that a unit stores."""
    known = {each.name: each for each in run.channels if each.gain is not None}
    return [_unit_fit(each, known[each.name], run.method) for each in design.inputs if each.name in known]


def _unit_fit(sensor: Input, fitted: Fitted, method: Method) -> Fit:
    if not fitted.points:
        return Fit(key_of(sensor), ())
    curve, scale = Curve.through(fitted.points, method), sensor.scale
    nominal = np.unique(np.rint(FINE * (curve.knots * scale.gain + scale.offset)))
    knots = np.c_[nominal, np.rint(FINE * curve.code((nominal / FINE - scale.offset) / scale.gain))]
    if not 2 <= len(knots) <= 255 or np.abs(knots).max() >= LARGEST_KNOT:
        raise InputError(f"{sensor.name}: a unit can keep 2 to 255 points, within the design's codes; take others")
    return Fit(key_of(sensor), tuple((int(x), int(y)) for x, y in knots))
