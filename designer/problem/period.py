"""Chooses a design's sampling period: the log's, unless the user states one that can be measured on the log."""

import logging

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.setup import LONGEST_PERIOD_MS, same_period
from phiq.core.model.windows.window import FASTEST_HZ
from phiq.core.words import duration
from phiq.logs.rates.sampling import sampled_every

logger = logging.getLogger(__name__)

NOMINAL_PERIOD_MS = 10  # for the airtime of a window with no rate, which gives no firmware
FEWEST_SAMPLES = 5  # the fewest samples of each class that must be left at the node's period


def node_period(spec: Spec, logged: float) -> int:
    """Return the spec's period in ms if it states one, or else the nearest to `logged` that a node can keep."""
    return spec.period_ms if "period_ms" in spec.model_fields_set else min(max(round(logged), 1), LONGEST_PERIOD_MS)


def as_node_samples(log: Log, spec: Spec) -> tuple[Log, Spec]:
    """Return the log resampled at the node's period, so that figures hold there, and the spec with that period."""
    if spec.window or log.period_ms is None:
        return log, spec
    if log.unaveraged:  # its rows are the reference's, and the node samples as the sensor did
        return log, spec.model_copy(update={"period_ms": node_period(spec, log.unaveraged.period_ms or log.period_ms)})
    period = node_period(spec, log.period_ms)
    sampled = sampled_every(log, period, spec.remembers)
    had, left = (np.bincount(each.classes[each.counted], minlength=len(log.labels.names)) for each in (log, sampled))
    if np.any((left < had) & (left < FEWEST_SAMPLES)):
        raise InputError(
            f"the log has a sample every {duration(log.period_ms)}, and too few are left to measure a node that takes "
            f"one every {duration(period)}; record for longer, or use a shorter period_ms"
        )
    return sampled, spec.model_copy(update={"period_ms": period})


def at_log_period(spec: Spec, log: Log) -> Spec:
    """Return the spec with its period or rate taken from the log. Refuse a stated one that disagrees with the log."""
    logged = log.period_ms
    if spec.window:
        return _at_log_rate(spec, logged)
    if log.unaveraged:
        return spec
    if logged is None:
        if spec.has_times and "period_ms" not in spec.model_fields_set:
            logger.warning("the log has no time, so times are counted at the node's period of 1 s; --period-ms sets it")
        return spec
    if not same_period(period := node_period(spec, logged), logged):
        raise InputError(
            f"the node would sample every {duration(period)}, but the log has a sample every {duration(logged)}, so "
            "the rule cannot be measured; give the log's period_ms or a longer one, or record at the node's"
        )
    return spec.model_copy(update={"period_ms": period})


def _at_log_rate(spec: Spec, logged: float | None) -> Spec:
    if spec.rate or "period_ms" in spec.model_fields_set:
        if logged and not same_period(spec.sample_ms, logged):
            raise InputError(
                f"the node would sample at {1000 / spec.sample_ms:g} Hz, but the log's times say {1000 / logged:.4g} "
                "Hz, and a window's features hold only at that; leave out rate and period_ms, or if those times are "
                "wrong, delete their column"
            )
        return spec.model_copy(update={"rate": 1000 / spec.sample_ms})
    if logged and 1000 / logged <= FASTEST_HZ:
        return spec.model_copy(update={"rate": float(f"{1000 / logged:.4g}")})
    if spec.has_times:
        raise InputError("an option is given as a time, but the log has none to take the rate from; give --rate")
    return spec.model_copy(update={"period_ms": NOMINAL_PERIOD_MS})


def period_is_guessed(spec: Spec, log: Log) -> bool:
    """Whether the log's times are in an unknown unit, so that the default period is probably not the log's.

    Steps of 1 are seconds or the rows' numbers, and the default suits both.
    """
    if spec.window or log.period_ms or log.times is None or "period_ms" in spec.model_fields_set:
        return False
    steps = np.diff(log.times)[np.diff(log.recordings) == 0]
    return bool(np.any(steps > 0) and np.median(steps[steps > 0]) != 1)


def depends_on_period(spec: Spec, log: Log) -> bool:
    """Whether the design's figures are known to hold only at the spec's period. A window keeps its own rate."""
    if spec.window:
        return False
    stated = "period_ms" in spec.model_fields_set
    return spec.has_times or log.period_ms is not None or (stated and (spec.remembers or log.times is not None))
