"""Infers a node's alarm classes and ADC width from the log, where the spec does not give them."""

from itertools import compress

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.words import listing
from phiq.logs.labels.class_names import Sense, plain_alarms, sense_of

_ONE_SIDED = ("max_false_alarm", "false_alarm_every", "prior", "miss_cost", "false_alarm_cost")


def alarms_of(labels: Labels, spec: Spec) -> tuple[tuple[str, ...] | None, bool]:
    """Return the design's `alarm_classes`, and whether they are only a guess."""
    if spec.alarm_classes is not None or spec.positive or spec.negative or spec.anomaly or spec.target:
        return spec.alarm_classes, False
    names, plain = labels.names, plain_alarms(labels.names, labels.column)
    if len(names) == 2:
        return None, plain != (False, True)
    raised = tuple(compress(names, plain or [sense_of(name) != Sense.QUIET for name in names]))
    return None if raised in (names, names[1:], ()) else raised, plain is None


def check_sides(labels: Labels, spec: Spec) -> None:
    """Refuse an option that treats misses and false alarms differently, if the alarm class is only a guess."""
    used = [option for option in _ONE_SIDED if option in spec.in_use]
    if not (used and alarms_of(labels, spec)[1]):
        return
    if labels.others:
        raise InputError(
            f"{used[0]} depends on which of {listing(labels.names, 6)} raise the alarm, and their names do not say; "
            "choose with --alarm-classes"
        )
    raise InputError(
        f"{used[0]} depends on which of {' and '.join(labels.names)} is the alarm, and their names do not say; "
        "choose with --positive"
    )


def adc_bits_of(log: Log, spec: Spec) -> int | None:
    """Return the log's ADC width, or the spec's if the log has none or a gain converts it to another ADC's codes."""
    if log.adc_bits is None or any(each.gain not in (None, 1) for each in spec.channel.values()):
        return spec.adc_bits
    if spec.adc_bits not in (None, log.adc_bits):
        raise InputError(f"adc_bits is {spec.adc_bits}, but the log was recorded with {log.adc_bits}; leave it out")
    return log.adc_bits
