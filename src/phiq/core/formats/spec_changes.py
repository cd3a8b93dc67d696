"""What a spec may change in a finished design, and what it may not."""

import logging
import math

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.model.design import Design
from phiq.core.model.rules import Debounce, Hysteresis
from phiq.core.model.setup import Setup

logger = logging.getLogger(__name__)


def set_up(design: Design, spec: Spec) -> Design:
    """The design with the pins, period, budgets and debouncing that the spec states."""
    unused = design.made.unused if design.made else ()
    specs = spec.channel_specs([c.name for c in design.inputs], unused, all_columns=False)
    stated = {key: getattr(spec, key) for key in Setup.model_fields if key in spec.model_fields_set}
    inputs = [each.wire(own) for each, own in zip(specs, design.inputs, strict=True)]
    _check_promises(spec, design)
    design = _at_rate(spec, design)
    if network := design.network:
        boards = {name: node.board for name, node in spec.nodes.items() if node.board}
        nodes = [node.replace(board=boards.get(node.name, node.board)) for node in network.nodes]
        design = design.replace(network=network.replace(nodes=nodes))
    if spec.currents_ma:
        stated["currents_ma"] = spec.currents_ma
    setup = design.setup.replace(**stated)
    setup.alarms(design.labels)
    return design.with_inputs(inputs).replace(setup=setup, rule=spec.debounce or design.rule)


def _at_rate(spec: Spec, design: Design) -> Design:
    """A window's features hold only at its log's rate, so that can be supplied, but not changed."""
    if not (window := design.window) or not (spec.rate or "period_ms" in spec.model_fields_set):
        return design
    if window.rate_hz is None:
        return design.at_rate(1000 / spec.sample_ms)
    if not math.isclose(window.rate_hz, 1000 / spec.sample_ms, rel_tol=1e-3):
        raise InputError(
            f"the rate cannot change from {window.rate_hz:g} to {1000 / spec.sample_ms:g} Hz, because the design's "
            "features count samples; leave out rate and period_ms, or design from a log at the new rate"
        )
    return design


def _check_promises(spec: Spec, design: Design) -> None:
    """Refuse a change that would break a rate of false alarms that the design was made for."""
    made, period = design.made, design.setup.period_ms
    if made and made.cusum and "period_ms" in spec.model_fields_set and spec.period_ms != period:
        samples = made.cusum.false_alarm_every
        wanted = spec.samples_between_false_alarms or (samples if made.cusum.asked_in_samples else 0)
        if not math.isclose(wanted, samples, rel_tol=1e-5):
            raise InputError(
                f"period_ms cannot change from {period} to {spec.period_ms}, because the design's CUSUM counts "
                "samples, so its time between false alarms would change too; design again with the new period, "
                f"or accept that by adding false_alarm_every = {samples:.0f} (samples) to the spec"
            )
    if isinstance(design.rule, Hysteresis):
        _check_hysteresis(spec, design, design.rule.hold)
    if spec.debounce is None or spec.debounce == design.rule:
        return
    if design.cusum:
        raise InputError("debounce cannot be combined with the design's CUSUM; leave out debounce")
    if made and (made.cap or made.anomaly) and not _is_stricter(spec.debounce, design.debounce):
        raise InputError(
            f"debounce cannot change to {spec.debounce.needed}/{spec.debounce.window}, because the cap on false "
            "alarms might not hold; design again with it"
        )
    if made:
        logger.warning("the design's figures were measured without this debounce; `phiq evaluate` counts it")


def _check_hysteresis(spec: Spec, design: Design, hold: int) -> None:
    if spec.debounce:
        raise InputError("debounce cannot be combined with the design's hysteresis or hold; leave out debounce")
    timed = hold > 1 and design.made and design.made.period_ms and "period_ms" in spec.model_fields_set
    if timed and spec.period_ms != design.setup.period_ms and spec.samples_held != hold:
        raise InputError(
            f"period_ms cannot change from {design.setup.period_ms} to {spec.period_ms}, because the design's hold "
            "counts samples, so its time would change too; design again with the new period, "
            f"or accept that by adding hold = {hold} (samples) to the spec"
        )


def _is_stricter(new: Debounce, old: Debounce | None) -> bool:
    """Whether `new` has fewer false alarms. A majority does better than one sample, if errors are independent."""
    if old is None:
        return 2 * new.needed > new.window
    return new.needed >= old.needed and new.window - new.needed <= old.window - old.needed
