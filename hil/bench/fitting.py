"""From reference points to a unit's thresholds."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method, Point
from phiq.core.model.channels import Channel

MOST_NOISE = 0.05  # of the span of the points' codes
SLIGHT_DRIFT = 1.5  # codes
ROUNDING = 12**-0.5
SMALLEST, LARGEST = 1e-30, 1e30
FINEST_STEP = 1e-12  # between references, as a share of the largest


def checked_point(name: str, reference: float, codes: Sequence[float]) -> Point:
    """Refuse numbers that no instrument gives, and that a fit would overflow on."""
    for what, value in (("reference", reference), *(("code", code) for code in codes)):
        if value and not SMALLEST <= abs(value) <= LARGEST:
            raise InputError(
                f"{name}: the {what} {value:.3g} is out of range; "
                f"correct it to 0, or a size from {SMALLEST:g} to {LARGEST:g}"
            )
    return Point(reference=reference, codes=codes)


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
        raise InputError(
            f"{place} is saturated: its codes, {codes.min():g} to {codes.max():g}, reach an end of the range "
            f"{rails[0]}..{rails[1]}; check the wiring, or choose a point further inside"
        )
    if len(codes) >= 8:
        first, second = np.array_split(codes, 2)
        jitter = np.sqrt(np.mean(np.diff(codes) ** 2) / 2)  # unlike the spread, a trend hardly adds to it
        if (drift := abs(first.mean() - second.mean())) > SLIGHT_DRIFT + 5 * jitter * np.sqrt(4 / len(codes)):
            raise InputError(f"{place} is unsteady: it moved {drift:.1f} codes while it was read; let it settle")


def _along(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Straight between the knots, and straight on beyond them."""
    k = np.searchsorted(knots, x).clip(1, len(knots) - 1)
    return np.asarray(values[k - 1] + (x - knots[k - 1]) * (values[k] - values[k - 1]) / (knots[k] - knots[k - 1]))


def _hysteresis(references: Floats, means: Floats) -> float | None:
    """The widest gap at one reference between coming to it from below and from above."""
    way = np.sign(np.diff(references))
    way = np.r_[way[0], way]
    gaps = [
        abs(means[up].mean() - means[down].mean())
        for reference in np.unique(references)
        if (up := (references == reference) & (way > 0)).any() and (down := (references == reference) & (way < 0)).any()
    ]
    return max(gaps, default=None)


def _merged(points: Sequence[Point]) -> list[Point]:
    runs = groupby(points, lambda point: point.reference)
    return [Point(reference=reference, codes=[c for point in run for c in point.codes]) for reference, run in runs]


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


def fit_channel(channel: Channel, given: Sequence[Point], method: Method, rails: tuple[int, int]) -> Fitted:
    """`rails` are the lowest and highest codes that the unit can give."""
    name, scale, points = channel.name, channel.scale, _merged(given)
    for point in points:
        check_point(channel, point, rails)
    references, means = np.array([p.reference for p in points]), np.array([p.mean for p in points])
    if len(knots := np.unique(references)) < 2:
        raise InputError(f"{name} needs two or more different reference points, and has {len(knots)}; add some")
    if np.diff(knots).min() < FINEST_STEP * np.abs(knots).max():
        k = int(np.diff(knots).argmin())
        raise InputError(
            f"{name}: the references {knots[k]} and {knots[k + 1]} are too close to tell apart, "
            f"beside one of size {np.abs(knots).max():g}; correct them"
        )
    levels = np.array([means[references == knot].mean() for knot in knots])
    spreads = [np.var(point.codes, ddof=1) for point in points if len(point.codes) > 1]
    noise = float(np.sqrt(np.mean(spreads))) if spreads else None
    blur = max(noise or 0, ROUNDING)
    if (steps := np.abs(np.diff(levels))).min() < blur or np.ptp(levels) < 4 * blur:
        k = int(steps.argmin())
        raise InputError(
            f"{name} gives equal codes, within its noise, at {knots[k]:g} and {knots[k + 1]:g}; "
            "check that the source changed and is wired to this channel, or spread the points further"
        )
    if noise and noise > MOST_NOISE * np.ptp(levels):
        raise InputError(
            f"{name} is unsteady: its noise is {noise:.1f} codes, and its points span only {np.ptp(levels):.0f}; "
            "steady the source, or spread the points further"
        )
    if len(set(np.sign(np.diff(levels)))) > 1:
        shown = ", ".join(f"{level:.0f} at {knot:g}" for knot, level in zip(knots, levels, strict=True))
        raise InputError(f"{name}'s codes both rise and fall ({shown}); check those points, and take them again")
    gain, offset = np.polyfit(references, means, 1)
    curve = levels if method == "piecewise" else gain * knots + offset
    residuals = means - _along(references, knots, curve)

    # The design goes up at code t, which is to say from the reading that rounds to it.
    readings = np.array([scale.reading(t - 0.5) for t in channel.cuts])
    exact = np.sort(_along(readings, knots, curve))
    thresholds = distinct(np.floor(exact) + 1, max(rails[0], scale.low) + 1, min(rails[1], scale.high))
    warnings = []
    if (beyond := (exact < rails[0]) | (exact > rails[1])).all():
        raise InputError(
            f"{name}: this unit could reach none of the thresholds, {', '.join(map(scale.show, channel.cuts))}; "
            "check that the references are in the units of the design's log"
        )
    if beyond.any():
        warnings.append("a threshold lies beyond what this unit can read, and was moved to the end of its range")
    if len(exact) > 1 and (gap := np.diff(exact).min()) < max(2 * (noise or 0), 1):
        warnings.append(f"two thresholds lie {gap:.1f} codes apart, closer than the noise can resolve")
    if np.any((readings < knots[0]) | (readings > knots[-1])):
        warnings.append(f"a threshold lies outside the points, {knots[0]:g} to {knots[-1]:g}, and is extrapolated")
    if method == "linear" and (bend := np.abs(levels - curve).max()) > max(2, 3 * blur):
        warnings.append(f"a straight line misses by {bend:.1f} codes; try --method piecewise")
    falling, spare = bool(gain < 0), len(points) - (len(knots) if method == "piecewise" else 2)
    scatter = np.sum(residuals**2) / spare if spare else 0
    inverse = (curve[::-1], knots[::-1]) if falling else (curve, knots)
    return Fitted(
        name=name,
        reading_unit=channel.unit,
        points=points,
        thresholds=(*thresholds, *channel.thresholds[len(thresholds) :]),
        falling=falling != (scale.gain < 0),
        gain=gain,
        offset=offset,
        residuals=(residuals.round(2) + 0.0).tolist(),
        noise=noise,
        hysteresis=_hysteresis(references, means),
        uncertainty=np.sqrt(scatter + blur**2 / min(len(point.codes) for point in points) + ROUNDING**2)
        if spare or spreads
        else None,
        before=max(abs(scale.reading(mean) - reference) for reference, mean in zip(references, means, strict=True)),
        after=np.abs(_along(means, *inverse) - references).max().round(9),
        warnings=warnings,
    )


def distinct(thresholds: Floats, low: int, high: int) -> list[int]:
    """The nearest strictly rising thresholds within low..high."""
    rank = np.arange(len(thresholds))
    return (np.maximum.accumulate(thresholds - rank).clip(low, high + 1 - len(rank)) + rank).astype(int).tolist()  # type: ignore[no-any-return]
