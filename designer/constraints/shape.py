"""Designing for an image that is already in the field."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from phiq.core.errors import InputError
from phiq.core.formats.loadable import parameters
from phiq.core.formats.spans import AUTO
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.formats.spec_limits import Limit, Room
from phiq.core.formats.spec_tables import ChannelSpec
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.design import Design
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.sensors import NO_SENSOR
from phiq.core.model.shape import differences, in_shape
from phiq.core.reference.scoring import levels_of
from phiq.core.words import key


def shaped_spec(spec: Spec, old: Design, capacity: int, takes_cuts: bool) -> Spec:
    """Return the spec with `old`'s inputs, units and scales, and by default its labels, period and rule too.

    Its image has room for `capacity` bytes of parameters, and may be too old for tables over comparisons.
    """
    stated, channel = {name: getattr(spec, name) for name in spec.model_fields_set}, _channels_of(old, spec)
    usual = {"channels": list(channel), "missing": old.no_reading is not None, **_output_of(old, spec)}
    usual |= {} if spec.remembers else _rule_of(old)
    usual |= {"period_ms": old.setup.period_ms, "sensor": old.setup.sensors, **_window_of(old)}
    if not (takes_cuts or (usual | stated).get("anomaly") or spec.fusion == "table"):
        if spec.fusion == "pairs":
            raise InputError("--shape: an image from an earlier phiq cannot run --fusion pairs; leave that out")
        stated["fusion"] = "additive"
    limit = Limit("record", capacity, "the image of --shape", measure=partial(_bytes_in_shape, old=old))
    spec = load_spec(None, usual | stated | {"channel": channel})
    if (own := old.window) and (spec.window == AUTO or spec.window_samples != (own.length, own.hop)):
        raise InputError(
            f"--shape: the image's window of {own.length:,} samples cannot change; leave out --window and --hop"
        )
    if own and spec.trigger != bool(own.trigger):
        raise InputError("--shape: the image's trigger cannot change; leave out --trigger")
    return spec.with_room(Room((limit,), features=tuple(old.window_features)))


def _window_of(old: Design) -> dict[str, object]:
    """Return the options that give `old`'s window."""
    if not (window := old.window):
        return {}
    starts = {"trigger": True} if window.trigger else {"hop": str(window.hop)}
    pace = {"rate": window.rate_hz, "period_ms": None} if window.rate_hz else {}
    return {"window": str(window.length), **starts, **pace}


def _channels_of(old: Design, spec: Spec) -> dict[str, ChannelSpec]:
    """Return the spec's table for each of `old`'s inputs, with its scale, and by default its unit and sensor."""
    given, channel = {key(name): each for name, each in spec.channel.items()}, {}
    for each in old.inputs:
        scale = {"gain": each.scale.gain, "offset": each.scale.offset, "range": (each.scale.low, each.scale.high)}
        own = given.get(key(each.name), ChannelSpec())
        sensor = own.sensor or each.sensor or NO_SENSOR
        channel[each.name] = own.replace(unit=own.unit or each.unit or None, sensor=sensor, **scale)
    return channel


def _output_of(old: Design, spec: Spec) -> dict[str, object]:
    """Return the options that give `old`'s number, anomalies or classes, unless the spec asks for others."""
    if old.target or spec.target:
        return {"target": old.target.name, "levels": tuple(levels_of(old))} if old.target and not spec.label else {}
    if old.finds_anomalies:
        return {} if spec.label else {"anomaly": True}
    if spec.anomaly or key(spec.label or old.labels.column) != key(old.labels.column):
        return {}
    if old.fusion.classes > 2 or spec.positive or spec.negative:
        return {"label": old.labels.column}
    return {"label": old.labels.column, "positive": old.labels.positive}


def _rule_of(old: Design) -> dict[str, object]:
    """Return the options that give `old`'s rule."""
    if isinstance(rule := old.rule, Hysteresis):
        return {"hysteresis": bool(rule.rise or rule.fall), "hold": str(rule.hold) if rule.hold > 1 else None}
    if isinstance(rule, Cusum) and old.made and old.made.cusum:
        return {"false_alarm_every": str(round(old.made.cusum.false_alarm_every))}
    return {"debounce": rule if isinstance(rule, Debounce) else None}


def _bytes_in_shape(new: Design, old: Design) -> int:
    """Return the bytes that a design takes in `old`'s image, or 0 if the image cannot run its kind."""
    ours, theirs = ({each.name.casefold() for each in own.channels} for own in (new, old))
    return len(parameters(in_shape(new, old))) if ours <= theirs and not new.network else 0


def _in_order(log: Log, old: Design) -> Log:
    """Renumber the log's classes as in `old`, since the node prints each class's name by its number."""
    names, wanted = log.labels.names, old.labels.names
    if len(names) == 2 or sorted(names) != sorted(wanted):
        return log
    numbers = np.array([*map(wanted.index, names), NO_CLASS])
    return replace(log, labels=old.labels.replace(column=log.labels.column), classes=numbers[log.classes])


def design_in_shape(log: Log, spec: Spec, old: Design, design: Callable[[Log, Spec], Design]) -> Design:
    """Design for `old`'s image. The spec is one from `shaped_spec`."""
    log = _in_order(log, old)
    if log.labels.others and log.labels.names == old.labels.names and spec.alarm_classes is None:
        raised = compress(old.labels.names, old.setup.alarms(old.labels))
        spec = spec.model_copy(update={"alarm_classes": tuple(raised)})
    new = design(log, spec)
    if found := differences(new, old):
        raise InputError(f"--shape: the image cannot run this design, because {'; '.join(found)}; leave that out")
    return in_shape(new, old)
