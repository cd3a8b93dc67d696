"""Fits a unit's thresholds to its reference points."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method, Point, distinct, input_channels
from phiq.core.formats.fits import Fit, fit_for
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.hil.curves import Curve, references_and_means

MOST_ERROR = 0.05  # as a share of the span of the points
MOST_NOISE = 0.05  # as a share of the span of the points' codes
SLIGHT_DRIFT = 1.5  # codes
ROUNDING = 12**-0.5
FINEST_STEP = 1e-12  # between references, as a share of the largest
FEWEST_BETWEEN, FEWEST_SPANNED = 4, 32  # codes between two thresholds, and across the points
UNTESTED = "the fit passes exactly through its points, so its error is unknown; add --checks"


class Unfit(InputError):
    """The unit's codes cannot be fitted, so the unit fails."""


def threshold_readings(channel: Channel) -> Floats:
    """Return the reading at each threshold: for a threshold t, the reading at which the code starts to round to t."""
    return np.array([channel.scale.reading(t - 0.5) for t in channel.cuts])


def check_point(channel: Channel, point: Point, rails: tuple[int, int]) -> None:
    """Refuse a point that is saturated, or that was still moving."""
    codes, place = np.array(point.codes), f"{channel.name} at {point.reference:g}"
    if codes.min() < rails[0] == 0 and not channel.feature.inputs[0].pin:
        raise InputError(
            f"{place} has the negative code {codes.min():.0f}, but the design's codes are unsigned, and must be signed "
            f"for this unit; design again with a signed range in the spec, such as range = [-8388608, 8388607] "
            f"under [channel.{channel.feature.inputs[0].name}] for a 24-bit ADC"
        )
    if codes.min() < rails[0] or codes.max() > rails[1]:
        raise InputError(
            f"{place} has codes, {codes.min():.10g} to {codes.max():.10g}, outside the range {rails[0]}..{rails[1]}; "
            "correct them, or design again with this sensor's `range` in the spec"
        )
    if codes.min() <= rails[0] or codes.max() >= rails[1]:
        raise Unfit(
            f"{place} is saturated: its codes, {codes.min():g} to {codes.max():g}, reach an end of the range "
            f"{rails[0]}..{rails[1]}; check the wiring, or choose a point further inside"
        )
    if len(codes) >= 8:
        first, second = np.array_split(codes, 2)
        # unlike the standard deviation, this ignores most of a trend
        jitter = np.sqrt(np.mean(np.diff(codes) ** 2) / 2)
        if (drift := abs(first.mean() - second.mean())) > SLIGHT_DRIFT + 5 * jitter * np.sqrt(4 / len(codes)):
            raise Unfit(f"{place} is unsteady: it moved {drift:.1f} codes while it was read; let it settle")


def _hysteresis(references: Floats, means: Floats) -> float | None:
    """Return the largest difference in codes between approaching one reference from below and from above."""
    way = np.sign(np.diff(references))
    way = np.r_[way[0], way]
    gaps = [
        abs(means[up].mean() - means[down].mean())
        for reference in np.unique(references)
        if (up := (references == reference) & (way > 0)).any() and (down := (references == reference) & (way < 0)).any()
    ]
    return max(gaps, default=None)


def skipped(channel: Channel) -> Fitted:
    scale = channel.scale
    return Fitted(
        name=channel.name,
        reading_unit=channel.unit,
        points=(),
        gain=scale.gain,
        offset=scale.offset,
        thresholds=channel.thresholds,
    )


def unfit(channel: Channel, error: Unfit) -> Fitted:
    return skipped(channel).replace(gain=None, offset=None, failures=[str(error)])


def _too_close(channel: Channel, exact: Floats, noise: float) -> list[str]:
    """Return a failure if two thresholds are too close to resolve on this unit.

    The unit is blamed only for a gap that is under half as wide as in the design.
    """
    name, gaps, designed = channel.name, np.abs(np.diff(exact)), np.diff(channel.cuts)
    if len(narrow := np.flatnonzero(gaps < np.minimum(max(FEWEST_BETWEEN, 2 * noise), designed / 2))):
        k = narrow[gaps[narrow].argmin()]
        return [f"{name} cannot resolve the design: thresholds {designed[k]} codes apart lie {gaps[k]:.1f} apart on it"]
    return []


class _Fit:
    """A curve through one channel's points. Making it raises an error if the points allow none."""

    def __init__(self, channel: Channel, points: Sequence[Point], method: Method) -> None:
        self.channel, self.name = channel, channel.name
        self.levels = Curve.through(points, "piecewise")
        """The mean code at each distinct reference."""
        variances = [np.var(point.codes, ddof=1) for point in points if len(point.codes) > 1]
        self.noise = float(np.sqrt(np.mean(variances))) if variances else None
        self.resolution = max(self.noise or 0, ROUNDING)
        """The least difference in codes that means anything."""
        self.span = float(np.ptp(self.levels.codes))
        self._check_levels()
        self.curve = Curve.through(points, method)
        self.exact = self.curve.code(threshold_readings(channel))
        """Where the thresholds lie in this unit's codes."""
        self.bend = np.abs(self.levels.codes - self.curve.code(self.levels.knots)).max()
        """How far the curve misses a level. A piecewise one misses none."""

    def _check_levels(self) -> None:
        """Refuse references that are too few or too close, and codes that do not follow them."""
        name, knots, codes = self.name, self.levels.knots, self.levels.codes
        if len(knots) < 2:
            raise InputError(f"{name} needs two or more different reference points, and has {len(knots)}; add some")
        if np.diff(knots).min() < FINEST_STEP * np.abs(knots).max():
            k = int(np.diff(knots).argmin())
            raise InputError(
                f"{name}: the references {knots[k]} and {knots[k + 1]} are too close to tell apart, "
                f"beside one of size {np.abs(knots).max():g}; correct them"
            )
        if (steps := np.abs(np.diff(codes))).min() < self.resolution or self.span < 4 * self.resolution:
            k = int(steps.argmin())
            raise Unfit(
                f"{name} gives equal codes, within its noise, at {knots[k]:g} and {knots[k + 1]:g}; "
                "check that the source changed and is wired to this channel, or spread the points further"
            )
        if self.noise and self.noise > MOST_NOISE * self.span:
            raise Unfit(
                f"{name} is unsteady: its noise is {self.noise:.1f} codes, and its points span only {self.span:.0f}; "
                "steady the source, or spread the points further"
            )
        if len(set(np.sign(np.diff(codes)))) > 1:
            shown = ", ".join(f"{code:.0f} at {knot:g}" for knot, code in zip(knots, codes, strict=True))
            raise Unfit(f"{name}'s codes both rise and fall ({shown}); check those points, and take them again")

    def failures(self, miss: float, rails: tuple[int, int]) -> Iterator[str]:
        """Yield the reasons why the fit fails. `miss` is its worst error at a check point, in codes."""
        name, channel, span, tolerance = self.name, self.channel, self.span, MOST_ERROR * self.span
        if (beyond := np.abs(self.exact - self.exact.clip(*rails))).all():
            raise Unfit(
                f"{name}: this unit could reach none of the thresholds, "
                f"{', '.join(map(channel.scale.show, channel.cuts))}; "
                "check that the references are in the units of the design's log"
            )
        nominal = np.ptp(self.levels.knots) * abs(channel.scale.gain)
        if crowded := _too_close(channel, self.exact, self.noise or 0):
            yield from crowded
        elif span < min(FEWEST_SPANNED, nominal / 2):
            yield f"{name} cannot resolve the design: points {nominal:.0f} codes apart lie {span:.0f} apart on it"
        if beyond.max() > tolerance:
            yield f"{name} saturates {beyond.max():.0f} codes short of one of the design's thresholds"
        if (error := max(self.bend, miss)) > max(tolerance, 3 * self.resolution):
            yield f"{name}'s fit misses a point by {error:.0f} codes; try more points, and --method piecewise"

    def warnings(self, miss: float, rails: tuple[int, int]) -> Iterator[str]:
        exact, knots, slight = np.sort(self.exact), self.levels.knots, max(2, 3 * self.resolution)
        readings = threshold_readings(self.channel)
        if exact[0] < rails[0] or exact[-1] > rails[1]:
            yield "a threshold lies beyond what this unit can read, and was moved to the end of its range"
        if (gap := np.diff(exact).min(initial=np.inf)) < max(2 * (self.noise or 0), 1):
            yield f"two thresholds lie {gap:.1f} codes apart, closer than the noise can resolve"
        if readings.min() < knots[0] or readings.max() > knots[-1]:
            yield f"a threshold lies outside the points, {knots[0]:g} to {knots[-1]:g}, and is extrapolated"
        if self.bend > slight:
            yield f"a straight line misses by {self.bend:.1f} codes; try --method piecewise"
        if miss > slight:
            yield f"the fit misses a point that it was not fitted to by {miss:.1f} codes"

    def uncertainty(self, points: Sequence[Point], residuals: Floats) -> float | None:
        """Return a threshold's standard uncertainty in codes, if the points say anything of it."""
        freedom = len(points) - len(self.curve.knots)
        if not freedom and self.noise is None:
            return None
        scatter = np.sum(residuals**2) / freedom if freedom else 0
        return float(np.sqrt(scatter + self.resolution**2 / min(len(point.codes) for point in points) + ROUNDING**2))


def fit_channel(
    channel: Channel, given: Sequence[Point], method: Method, rails: tuple[int, int], checks: Sequence[Point] = ()
) -> Fitted:
    """Fit one channel's thresholds to its points. `rails` are the lowest and highest codes that the unit can give."""
    runs = (list(run) for _, run in groupby(given, lambda point: point.reference))
    points = [run[0].replace(codes=[code for point in run for code in point.codes]) for run in runs]
    for point in (*points, *checks):
        check_point(channel, point, rails)
    return fit_points(channel, points, method, rails, checks)


def fit_points(
    channel: Channel, points: Sequence[Point], method: Method, rails: tuple[int, int], checks: Sequence[Point]
) -> Fitted:
    """Fit points that have been checked."""
    fit, scale = _Fit(channel, points, method), channel.scale
    (references, means), (true, checked) = references_and_means(points), references_and_means(checks)
    gain, offset = np.polyfit(references, means, 1)
    residuals, misses = means - fit.curve.code(references), checked - fit.curve.code(true)
    miss = np.abs(misses).max(initial=0)
    thresholds = distinct(np.floor(np.sort(fit.exact)) + 1, max(rails[0], scale.low) + 1, min(rails[1], scale.high))
    tested = bool(checks) or len(fit.levels.knots) > len(fit.curve.knots)
    return skipped(channel).replace(
        points=points,
        thresholds=(*thresholds, *channel.thresholds[len(thresholds) :]),
        falling=bool(gain < 0) != (scale.gain < 0),
        gain=gain,
        offset=offset,
        residuals=(residuals.round(2) + 0.0).tolist(),
        noise=fit.noise,
        hysteresis=_hysteresis(references, means),
        uncertainty=fit.uncertainty(points, residuals),
        before=max(abs(scale.reading(point.mean) - point.reference) for point in points),
        after=np.abs(fit.curve.reading(means) - references).max().round(9),
        checks=checks,
        check_residuals=(misses.round(2) + 0.0).tolist(),
        checked=np.abs(fit.curve.reading(checked) - true).max().round(9) if checks else None,
        residual=max(np.abs(residuals).max(), miss).round(2) if tested else None,
        failures=list(fit.failures(miss, rails)),
        warnings=[*fit.warnings(miss, rails), *([] if tested else [UNTESTED])],
    )


def unresolved(design: Design, fits: Sequence[Fit]) -> list[str]:
    """Return a failure for each channel whose thresholds are too close under fits that were made for another design."""
    found = []
    for sensor, channel in zip(design.inputs, input_channels(design), strict=True):
        if (fit := fit_for(sensor, fits)) and fit.knots and channel.cuts:
            found += _too_close(channel, np.array([*map(fit.threshold, channel.cuts)], float), 0)
    return found
