"""Re-zeroing: one reference point corrects a calibrated unit's offset, and its gain is kept."""

from collections.abc import Iterator, Sequence

import numpy as np

from phiq.core.formats.calibration import Calibration, Fitted, Method, Point, Rezero, Run, input_channels, now
from phiq.core.formats.fits import FINE, fit_for
from phiq.core.formats.slots import Slot
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.hil.bench.fitting import MOST_ERROR, MOST_NOISE, ROUNDING, UNTESTED, check_point, fit_points, skipped
from phiq.hil.bench.units import Units, WrongUnit
from phiq.hil.curves import Curve, unit_fits


def last_calibration(units: Units, unit: str, design: Design, slot: Slot | None) -> Run:
    """Return the calibration whose gains a re-zero keeps. `slot` is what the unit holds, if anything.

    That is the unit's latest record that agrees with the slot, or else a run that is made from the slot's own fits.
    """
    held = slot if slot and (slot.fits or slot.placed) else None
    for record in units.ever_stored(unit):
        if held is None or _agrees(design, record, held):
            return record
    if held and held.fits:
        return _run_of(design, held)
    if held:
        raise WrongUnit(
            f"unit {unit} holds only thresholds, which do not give its gain, and {units.folder} has no record of them; "
            "copy its record there, or calibrate it with two or more points, without --zero"
        )
    raise WrongUnit(f"unit {unit} has no gain to keep; first calibrate it with two or more points, without --zero")


def _agrees(design: Design, record: Calibration, slot: Slot) -> bool:
    if slot.fits:
        return set(unit_fits(design, record)) == set(slot.fits)
    return [(c.thresholds, c.falling) for c in record.channels] == [(c.thresholds, c.falling) for c in slot.placed]


def _run_of(design: Design, slot: Slot) -> Run:
    """Return a run whose points are the knots of the unit's own fits."""
    channels = []
    for sensor, channel in zip(design.inputs, input_channels(design), strict=True):
        knots = fit.knots if (fit := fit_for(sensor, slot.fits or ())) else ()
        points = [Point(reference=sensor.scale.reading(x / FINE), codes=[y / FINE]) for x, y in knots]
        channels.append(skipped(channel).replace(points=points))
    bent = any(len(each.points) > 2 for each in channels)
    return Run(date=now(), method="piecewise" if bent else "linear", channels=channels)


def moved_to(measured: Fitted, before: Sequence[Point], method: Method) -> Fitted:
    """Move the points of a channel's last fit, so that the fit passes through the one point that was `measured`.

    If none was, the points stay where they are.
    """
    if measured.failures:
        return measured.replace(rezero=Rezero())
    if not measured.points:
        return measured.replace(points=before, rezero=Rezero())
    point = measured.points[0].replace(codes=[code for each in measured.points for code in each.codes])
    moved = round(point.mean - float(Curve.through(before, method).code(np.array([point.reference]))[0]), 6) + 0.0
    points = [each.replace(codes=[round(code + moved, 6) for code in each.codes]) for each in before]
    return measured.replace(points=points, rezero=Rezero(point=point, moved=moved))


def fit_rezeroed(channel: Channel, measured: Fitted, method: Method, rails: tuple[int, int]) -> Fitted:
    """Fit a channel's moved points. Its noise and its errors are only those of the new point and the new checks."""
    assert measured.rezero
    point, moved = measured.rezero.point, measured.rezero.moved
    for each in filter(None, (point, *measured.checks)):  # The moved points were not read, so may pass the rails.
        check_point(channel, each, rails)
    fit = fit_points(channel, measured.points, method, rails, measured.checks)
    fit = fit.replace(
        residual=max(map(abs, fit.check_residuals), default=None),
        warnings=[each for each in fit.warnings if each != UNTESTED],
    )
    if point is None:
        return fit
    curve, failures = Curve.through(fit.points, method), list(fit.failures)
    noise = float(np.std(point.codes, ddof=1)) if len(point.codes) > 1 else None
    if noise and noise > MOST_NOISE * np.ptp(curve.codes):
        failures.append(f"{channel.name} is unsteady: its noise is {noise:.1f} codes; steady the source")
    own = max(noise or 0, ROUNDING) ** 2 / len(point.codes)
    return fit.replace(
        noise=noise,
        uncertainty=fit.uncertainty and (fit.uncertainty**2 + own) ** 0.5,
        before=abs(curve.reading(np.array([point.mean + moved]))[0] - point.reference).round(9),
        failures=failures,
        warnings=[*fit.warnings, *_doubts(curve, point, moved)],
    )


def _doubts(curve: Curve, point: Point, moved: float) -> Iterator[str]:
    if abs(moved) > MOST_ERROR * np.ptp(curve.codes):
        yield f"its offset moved by {moved:+.1f} codes, which is far; check that it really was at {point.reference:g}"
    low, high = curve.knots[[0, -1]]
    if not -MOST_ERROR <= (point.reference - low) / (high - low) <= 1 + MOST_ERROR:
        yield f"the gain was measured from {low:g} to {high:g}, and is extrapolated to {point.reference:g}"
