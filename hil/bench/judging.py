"""Checks a unit's fit against the limits."""

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.calibration import Fitted, Method
from phiq.core.model.channels import Channel
from phiq.core.model.limits import ChannelLimits
from phiq.hil.bench.fitting import threshold_readings
from phiq.hil.curves import Curve

UNMEASURED = {
    "residual": "the fit passes through every point; add --checks, or a third point for a straight line",
    "noise": "each point has one code; give more",
}


def judged(channel: Channel, fit: Fitted, limits: ChannelLimits) -> Fitted:
    """Return the fit with a failure added for each limit that it exceeds."""
    if fit.gain is None or fit.offset is None or not fit.points:
        return fit.replace(limits=limits)
    name, scale, failures = channel.name, channel.scale, []
    if limits.gain and not limits.gain[0] <= (share := fit.gain / scale.gain) <= limits.gain[1]:
        failures.append(f"{name} gain is {share:.4g} of the design's, outside {_span(limits.gain)}")
    if limits.offset and not limits.offset[0] <= (shift := round(fit.offset - scale.offset, 2)) <= limits.offset[1]:
        failures.append(f"{name} offset is {shift:+g} codes from the design's, outside {_span(limits.offset)}")
    for figure in ("residual", "noise", "drift"):
        value, limit = getattr(fit, figure), getattr(limits, figure)
        if limit is not None and value is None and figure in UNMEASURED:
            raise InputError(f"{name}: its {figure} has a limit, but is unknown, because {UNMEASURED[figure]}")
        if limit is not None and value is not None and value > limit:
            failures.append(f"{name} {figure} is {value:.2f} codes, over {limit:g}")
    return fit.replace(limits=limits, failures=(*fit.failures, *failures))


def _span(pair: tuple[float, float]) -> str:
    return f"{pair[0]:g} to {pair[1]:g}"


def drift(channel: Channel, fits: tuple[Fitted, Fitted], methods: tuple[Method, Method]) -> float | None:
    """Return the largest distance, in codes, that a threshold moves between two fits."""
    if not all(fit.residuals for fit in fits):
        return None
    one, other = (Curve.through(fit.points, method) for fit, method in zip(fits, methods, strict=True))
    readings = threshold_readings(channel)
    return float(np.abs(one.code(readings) - other.code(readings)).max().round(2))
