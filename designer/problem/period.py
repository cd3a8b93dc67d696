"""The period that a design runs at. One that remembers earlier samples holds only at its log's."""

import logging

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.logs.assembly import SAME_PERIOD
from phiq.core.logs.log import Log
from phiq.core.model.design import Design
from phiq.core.model.setup import LONGEST_PERIOD_MS
from phiq.core.windows.window import FASTEST_HZ
from phiq.core.words import duration

logger = logging.getLogger(__name__)

GUESSED_PERIOD_MS = 10
CLOCK_SLACK = 0.005  # about what a ceramic resonator is off by


def at_log_period(spec: Spec, log: Log) -> Spec:
    stated, logged = "period_ms" in spec.model_fields_set, log.period_ms
    if spec.window:
        return _at_log_rate(spec, logged)
    if not spec.remembers:
        return spec
    if logged is None:
        if spec.has_times and not stated:
            logger.warning("the log has no time to take the period from, so it is taken as 1 s; --period-ms sets it")
        return spec
    if not stated and 1 <= round(logged) <= LONGEST_PERIOD_MS:
        return spec.model_copy(update={"period_ms": round(logged)})
    if abs(spec.period_ms - logged) > SAME_PERIOD * logged:
        conflict = f"period_ms is {spec.period_ms:,}, but the log has a sample every {duration(logged)}"
        if spec.has_times:
            raise InputError(f"{conflict}, and a time is counted in the log's samples; leave out period_ms")
        logger.warning(f"{conflict}; the figures hold only at the log's period")
    return spec


def _at_log_rate(spec: Spec, logged: float | None) -> Spec:
    if spec.rate or "period_ms" in spec.model_fields_set:
        if logged and abs(spec.sample_ms - logged) > SAME_PERIOD * logged:
            logger.warning(
                f"the node will sample at {1000 / spec.sample_ms:g} Hz, but the log's times say "
                f"{1000 / logged:.4g} Hz; the design holds only at the rate that the log was truly taken at"
            )
        return spec.model_copy(update={"rate": 1000 / spec.sample_ms})
    if logged and 1000 / logged <= FASTEST_HZ:
        return spec.model_copy(update={"rate": float(f"{1000 / logged:.4g}")})
    if spec.has_times:
        raise InputError("an option is given as a time, but the log has none to take the rate from; give --rate")
    logger.warning(
        f"the log has no time to take the rate from, so the node will sample at {1000 // GUESSED_PERIOD_MS} Hz; "
        "it must sample as the log did, so give --rate"
    )
    return spec.model_copy(update={"period_ms": GUESSED_PERIOD_MS})


def check_centre_period(design: Design) -> None:
    """A fusion centre counts whole milliseconds."""
    if design.network and design.window:
        exact = design.window.hop * design.period_us / 1000
        if abs(design.decision_ms - exact) > CLOCK_SLACK * exact:
            raise InputError(
                f"a window ends every {exact:.4g} ms, but a fusion centre counts whole milliseconds; "
                f"choose a --hop that lasts a whole number of them, or at least {0.5 / CLOCK_SLACK:.0f} ms"
            )


def depends_on_period(spec: Spec, log: Log) -> bool:
    """Whether its figures are known to hold at the spec's period, and at no other. A window keeps its own rate."""
    if spec.window:
        return False
    logged = log.period_ms or 0
    return spec.has_times or (spec.remembers and abs(spec.period_ms - logged) <= SAME_PERIOD * logged)
