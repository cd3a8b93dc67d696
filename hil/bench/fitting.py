"""Fits a unit's thresholds to its reference points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method, Point, distinct, input_channels
from phiq.core.formats.fits import Fit, fit_for
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.hil.curves import Curve

MOST_ERROR = 0.05  # as a share of the span of the points
MOST_NOISE = 0.05  # as a share of the span of the points' codes
SLIGHT_DRIFT = 1.5  # codes
ROUNDING = 12**-0.5
SMALLEST, LARGEST = 1e-30, 1e30
FINEST_STEP = 1e-12  # between references, as a share of the largest
FEWEST_BETWEEN, FEWEST_SPANNED = 4, 32  # codes between two thresholds, and across the points


class Unfit(InputError):
    """The unit's codes cannot be fitted, so the unit fails."""


def threshold_readings(channel: Channel) -> Floats:
    """Return the reading at each threshold: for a threshold t, the reading at which the code starts to round to t."""
    return np.array([channel.scale.reading(t - 0.5) for t in channel.cuts])


def checked_point(name: str, reference: float, codes: Sequence[float], time: str | None = None) -> Point:
    """Make a Point, refusing numbers that no instrument gives and that would overflow a fit."""
    for what, value in (("reference", reference), *(("code", code) for code in codes)):
        if value and not SMALLEST <= abs(value) <= LARGEST:
            raise InputError(
                f"{name}: the {what} {value:.3g} is out of range; "
                f"correct it to 0, or a size from {SMALLEST:g} to {LARGEST:g}"
            )
    return Point(reference=reference, codes=codes, time=time)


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


def _merged(points: Sequence[Point]) -> list[Point]:
    runs = (list(run) for _, run in groupby(points, lambda point: point.reference))
    return [run[0].replace(codes=[code for point in run for code in point.codes]) for run in runs]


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


def _too_close(channel: Channel, exact: Floats, noise: float) -> list[str]:
    """Return a failure if two thresholds are too close to resolve on this unit.

    The unit is blamed only for a gap that is under half as wide as in the design.
    """
    name, gaps, designed = channel.name, np.abs(np.diff(exact)), np.diff(channel.cuts)
    if len(narrow := np.flatnonzero(gaps < np.minimum(max(FEWEST_BETWEEN, 2 * noise), designed / 2))):
        k = narrow[gaps[narrow].argmin()]
        return [f"{name} cannot resolve the design: thresholds {designed[k]} codes apart lie {gaps[k]:.1f} apart on it"]
    return []


@dataclass(frozen=True)
class _Levels:
    """A channel's mean code at each distinct reference, in ascending order of reference."""

    references: Floats
    codes: Floats
    noise: float | None
    """The standard deviation of the codes at one point, if any point has several."""

    @classmethod
    def of(cls, points: Sequence[Point]) -> "_Levels":
        curve = Curve.through(points, "piecewise")
        variances = [np.var(point.codes, ddof=1) for point in points if len(point.codes) > 1]
        return cls(curve.knots, curve.codes, float(np.sqrt(np.mean(variances))) if variances else None)

    @property
    def resolution(self) -> float:
        """Return the least difference in codes that means anything: the noise, or else the rounding error."""
        return max(self.noise or 0, ROUNDING)

    @property
    def span(self) -> float:
        return float(np.ptp(self.codes))


def _check_levels(name: str, levels: _Levels) -> None:
    """Refuse references that are too few or too close, and codes that do not follow them."""
    knots, codes, noise = levels.references, levels.codes, levels.noise
    if len(knots) < 2:
        raise InputError(f"{name} needs two or more different reference points, and has {len(knots)}; add some")
    if np.diff(knots).min() < FINEST_STEP * np.abs(knots).max():
        k = int(np.diff(knots).argmin())
        raise InputError(
            f"{name}: the references {knots[k]} and {knots[k + 1]} are too close to tell apart, "
            f"beside one of size {np.abs(knots).max():g}; correct them"
        )
    if (steps := np.abs(np.diff(codes))).min() < levels.resolution or levels.span < 4 * levels.resolution:
        k = int(steps.argmin())
        raise Unfit(
            f"{name} gives equal codes, within its noise, at {knots[k]:g} and {knots[k + 1]:g}; "
            "check that the source changed and is wired to this channel, or spread the points further"
        )
    if noise and noise > MOST_NOISE * levels.span:
        raise Unfit(
            f"{name} is unsteady: its noise is {noise:.1f} codes, and its points span only {levels.span:.0f}; "
            "steady the source, or spread the points further"
        )
    if len(set(np.sign(np.diff(codes)))) > 1:
        shown = ", ".join(f"{code:.0f} at {knot:g}" for knot, code in zip(knots, codes, strict=True))
        raise Unfit(f"{name}'s codes both rise and fall ({shown}); check those points, and take them again")


def _failures(channel: Channel, levels: _Levels, curve: Curve, misses: Floats, rails: tuple[int, int]) -> list[str]:
    """Return the reasons why a fit fails. `misses` are its errors at the check points, in codes."""
    name, exact, tolerance = channel.name, curve.code(threshold_readings(channel)), MOST_ERROR * levels.span
    if ((exact < rails[0]) | (exact > rails[1])).all():
        shown = ", ".join(map(channel.scale.show, channel.cuts))
        raise Unfit(
            f"{name}: this unit could reach none of the thresholds, {shown}; "
            "check that the references are in the units of the design's log"
        )
    found, nominal = _too_close(channel, exact, levels.noise or 0), np.ptp(levels.references) * abs(channel.scale.gain)
    if not found and levels.span < min(FEWEST_SPANNED, nominal / 2):
        found = [
            f"{name} cannot resolve the design: points {nominal:.0f} codes apart lie {levels.span:.0f} apart on it"
        ]
    if (moved := np.abs(exact - exact.clip(*rails)).max()) > tolerance:
        found.append(f"{name} saturates {moved:.0f} codes short of one of the design's thresholds")
    error = np.abs(np.r_[levels.codes - curve.code(levels.references), misses]).max()
    if error > max(tolerance, 3 * levels.resolution):
        found.append(f"{name}'s fit misses a point by {error:.0f} codes; try more points, and --method piecewise")
    return found


def _warnings(readings: Floats, levels: _Levels, curve: Curve, misses: Floats, rails: tuple[int, int]) -> Iterator[str]:
    """Yield the doubts about a fit. `readings` are those at the thresholds."""
    exact, knots, slight = np.sort(curve.code(readings)), levels.references, max(2, 3 * levels.resolution)
    if exact[0] < rails[0] or exact[-1] > rails[1]:
        yield "a threshold lies beyond what this unit can read, and was moved to the end of its range"
    if len(exact) > 1 and (gap := np.diff(exact).min()) < max(2 * (levels.noise or 0), 1):
        yield f"two thresholds lie {gap:.1f} codes apart, closer than the noise can resolve"
    if np.any((readings < knots[0]) | (readings > knots[-1])):
        yield f"a threshold lies outside the points, {knots[0]:g} to {knots[-1]:g}, and is extrapolated"
    if (error := np.abs(levels.codes - curve.code(knots)).max()) > slight:  # a piecewise fit has no such error
        yield f"a straight line misses by {error:.1f} codes; try --method piecewise"
    if len(misses) and (miss := np.abs(misses).max()) > slight:
        yield f"the fit misses a point that it was not fitted to by {miss:.1f} codes"
    if not len(misses) and len(knots) == len(curve.knots):
        yield "the fit passes exactly through its points, so its error is unknown; add --checks"


def _uncertainty(points: Sequence[Point], levels: _Levels, residuals: Floats, spare: int) -> float | None:
    """Return a threshold's standard uncertainty in codes. `spare` is the fit's residual degrees of freedom."""
    if not spare and levels.noise is None:
        return None
    scatter = np.sum(residuals**2) / spare if spare else 0
    return float(np.sqrt(scatter + levels.resolution**2 / min(len(point.codes) for point in points) + ROUNDING**2))


def fit_channel(
    channel: Channel, given: Sequence[Point], method: Method, rails: tuple[int, int], checks: Sequence[Point] = ()
) -> Fitted:
    """Fit one channel's thresholds to its points. `rails` are the lowest and highest codes that the unit can give."""
    name, scale, points = channel.name, channel.scale, _merged(given)
    for point in (*points, *checks):
        check_point(channel, point, rails)
    _check_levels(name, levels := _Levels.of(points))
    references, means = np.array([p.reference for p in points]), np.array([p.mean for p in points])
    true, given_codes = np.array([p.reference for p in checks]), np.array([p.mean for p in checks])
    gain, offset = np.polyfit(references, means, 1)
    curve, readings = Curve.through(points, method), threshold_readings(channel)
    residuals, misses = means - curve.code(references), given_codes - curve.code(true)
    codes = np.floor(np.sort(curve.code(readings))) + 1
    thresholds = distinct(codes, max(rails[0], scale.low) + 1, min(rails[1], scale.high))
    tested = bool(checks) or len(levels.references) > len(curve.knots)
    return Fitted(
        name=name,
        reading_unit=channel.unit,
        points=points,
        thresholds=(*thresholds, *channel.thresholds[len(thresholds) :]),
        falling=bool(gain < 0) != (scale.gain < 0),
        gain=gain,
        offset=offset,
        residuals=(residuals.round(2) + 0.0).tolist(),
        noise=levels.noise,
        hysteresis=_hysteresis(references, means),
        uncertainty=_uncertainty(points, levels, residuals, len(points) - len(curve.knots)),
        before=max(abs(scale.reading(mean) - reference) for reference, mean in zip(references, means, strict=True)),
        after=np.abs(curve.reading(means) - references).max().round(9),
        checks=checks,
        check_residuals=(misses.round(2) + 0.0).tolist(),
        checked=np.abs(curve.reading(given_codes) - true).max().round(9) if checks else None,
        residual=np.abs(np.r_[residuals, misses]).max().round(2) if tested else None,
        failures=_failures(channel, levels, curve, misses, rails),
        warnings=list(_warnings(readings, levels, curve, misses, rails)),
    )


def unresolved(design: Design, fits: Sequence[Fit]) -> list[str]:
    """Return a failure for each channel whose thresholds are too close under fits that were made for another design."""
    found = []
    for sensor, channel in zip(design.inputs, input_channels(design), strict=True):
        if (fit := fit_for(sensor, fits)) and fit.knots and channel.cuts:
            found += _too_close(channel, np.array([*map(fit.threshold, channel.cuts)], float), 0)
    return found
