"""A design's shape: what a loadable image fixes. Its thresholds, tables and rule's constants can then be replaced."""

import json
import zlib

from phiq.core.errors import InputError
from phiq.core.model.canonical import form_of, without_nulls
from phiq.core.model.channels import Channel, Quantizer
from phiq.core.model.design import Design
from phiq.core.model.features import Feature
from phiq.core.model.inputs import Input
from phiq.core.model.integers import IntType
from phiq.core.model.rules import MAX_HOLD, MAX_MARGIN, MAX_VOTES, Cusum, Debounce, Hysteresis, Levels, Rule
from phiq.core.model.sensors import Sensor
from phiq.core.model.setup import Setup, same_period
from phiq.core.words import count

LARGEST_CODE = 1 << 25  # so that a unit's fit cannot overflow on the device
_NOT_IN_THE_IMAGE = {"budget", "battery", "currents_ma", "limits", "made_with", "alarm_guessed", "period_guessed"}
_RULES = {"debounce": "no rule, or debounce", "hysteresis": "hysteresis or hold", "cusum": "false_alarm_every"}


def check_loadable(design: Design) -> None:
    """Raise InputError if no loadable image can run the design."""
    for option, used in (("network", design.network), ("randomise", design.randomised)):
        if used:
            raise InputError(f"--loadable cannot be combined with the design's {option}; flash a new image instead")
    if design.adaptation:
        raise InputError(
            "--loadable cannot be combined with zero or learn, because a node adapts to its site for just one design"
        )
    check_fits_codes(design, "--loadable")


def check_fits_codes(design: Design, flag: str) -> None:
    """Raise InputError if a device could not apply a unit's fit to the design's codes."""
    if wide := [each.name for each in design.inputs if max(-each.scale.low, each.scale.high) >= LARGEST_CODE]:
        raise InputError(
            f"{flag} needs codes of at most 25 bits, and {wide[0]} has more; design with its `range` in the spec"
        )


def widest_rule(rule: Rule) -> Rule:
    """Return the largest rule of this kind, for which an image reserves room. No rule counts as a 1-of-1 debounce."""
    if isinstance(rule, Hysteresis):
        return Hysteresis(rise=MAX_MARGIN, fall=MAX_MARGIN, hold=MAX_HOLD)
    return rule if isinstance(rule, Cusum | Levels) else Debounce(needed=1, window=MAX_VOTES)


def widest_score(design: Design) -> IntType:
    """Return the type in which an image keeps its scores, which holds those of any design that it may load."""
    return IntType(16 if isinstance(design.rule, Cusum) else 32, signed=True)


def shape_hash(design: Design) -> int:
    """Return a CRC of the inputs, classes and kind of rule. An image reports it, and runs only designs that match."""
    inputs = [[each.name, each.scale.model_dump()] for each in design.inputs]
    classes = design.labels.names if design.classes > 2 else None  # which the node prints
    shape: list[object] = [inputs, classes, widest_rule(design.rule).name]
    if design.target:
        shape += [design.target.scale.gain, len(design.rule.constants)]
    if design.window:
        form = without_nulls(form_of(design))
        shape += [form["window"], [each["feature"] for each in form["channels"]]]
    return zlib.crc32(json.dumps(shape, sort_keys=True).encode())


def _input_differences(design: Design, sensor: Input, old: Input) -> list[str]:
    new, name, found = sensor.scale, sensor.name, []
    if (new.gain, new.offset) != (old.scale.gain, old.scale.offset):
        each = [f"reading * {scale.gain:g} + {scale.offset:g}" for scale in (new, old.scale)]
        found.append(f"its code for {name} is {each[0]}, not {each[1]}")
    elif any(not old.scale.low < cut <= old.scale.high for cut in design.required_codes(sensor)):
        found.append(f"it has a threshold of {name} outside the codes {old.scale.low}..{old.scale.high}")
    if (source := sensor.source) not in (None, old.source):
        found.append(f"it reads {name} on {source}, not {f'on {old.source}' if old.source else 'by read_sensor'}")
    return found


def _kind(design: Design) -> str:
    """Describe what an image fixes of a design's output and rule."""
    if not (target := design.target):
        return _RULES[widest_rule(design.rule).name]
    levels = count(len(design.rule.constants) // 2, "level")
    return f"an estimate in steps of {1 / target.scale.gain:g} {target.unit}".rstrip() + f" with {levels}"


def _feature_differences(new: Design, old: Design) -> list[str]:
    """List what `new` needs of a window that the image of `old` does not compute."""
    if not (new.window and old.window):
        return [f"it has {'a' if new.window else 'no'} window"] if new.window or old.window else []
    known = {each.name for each in old.inputs}
    if any(each.name not in known for each in new.inputs):
        return ["its features are of other inputs"]
    own = new.with_inputs(old.inputs)
    if own.window != old.window:
        return ["its window has another length, hop, rate or trigger"]
    features = [channel.feature for channel in old.channels]
    return [f"it needs the feature {c.name}, computed its own way" for c in own.channels if c.feature not in features]


def differences(new: Design, old: Design) -> list[str]:
    """List the reasons why a loadable image of `old` cannot run `new`, other than lack of room."""
    if new.network or new.randomised:
        return ["it has a network or a dither"]
    known, found = {each.name.casefold(): each for each in old.inputs}, _feature_differences(new, old)
    for sensor in new.inputs:
        own = known.get(sensor.name.casefold())
        found += _input_differences(new, sensor, own) if own else [f"it needs {sensor.name}, which is not sampled"]
    if (new.no_reading is None) != (old.no_reading is None):
        found.append(f"it was designed {'without' if new.no_reading is None else 'with'} --missing")
    ours, theirs = new.labels.names, old.labels.names
    if ours != theirs and max(len(ours), len(theirs)) > 2:
        found.append(f"its classes are [{', '.join(ours)}], where the image has [{', '.join(theirs)}]")
    elif ours != theirs and (ours[0] == theirs[1] or ours[1] == theirs[0]):
        found.append(f"it alarms at {ours[1]}, where the image alarms at {theirs[1]}")
    if len(set(rules := [_kind(new), _kind(old)])) > 1:
        found.append(f"it has {rules[0]}, where the image has {rules[1]}")
    return found + _sensor_differences(new, old) + _setup_differences(new, old)


def _sensor_differences(new: Design, old: Design) -> list[str]:
    """List how the named sensors' settings differ. An address or a pin that `new` leaves out is no difference."""
    ours, theirs, found = new.setup.sensors or {}, old.setup.sensors or {}, []
    for name in sorted(ours.keys() & {each.sensor.partition(".")[0] for each in new.inputs if each.sensor}):
        own, kept = ({**dict(each), **each.settings} for each in (ours[name], theirs.get(name, Sensor())))
        for key, value in own.items():
            if key == "settings" or value == kept.get(key) or (key in ("address", "pin") and value is None):
                continue
            found.append(f"its {name} has another {key}" + _both(key, value, kept.get(key)))
    return found


def _both(key: str, ours: object, theirs: object) -> str:
    """Format two differing values for a message, or return nothing if they are not numbers."""
    if not (isinstance(ours, int | float) and isinstance(theirs, int | float)):
        return ""
    return f" ({ours:#x}, not {theirs:#x})" if key == "address" else f" ({ours:g}, not {theirs:g})"


def _setup_differences(new: Design, old: Design) -> list[str]:
    """List the settings that `new` states and that the image was built without."""
    stated = {key: value for key, value in new.setup if value != getattr(Setup(), key) and key not in _NOT_IN_THE_IMAGE}
    if new.made and new.made.period_ms:
        stated["period_ms"] = new.made.period_ms
    if same_period(old.setup.period_ms, stated.get("period_ms", 0)):
        del stated["period_ms"]
    if new.alarm_withheld:
        del stated["alarm_pin"]
    if old.setup.adc_bits is None:  # its board has just one width, or it has no pins
        stated.pop("adc_bits", None)
    stated.pop("sensors", None)
    same_classes = new.labels.names == old.labels.names
    if same_classes and (new.setup.alarm_guessed or new.setup.alarms(new.labels) == old.setup.alarms(old.labels)):
        stated.pop("alarm_classes", None)
    found = [
        f"its {key} is {value}, not {'the default' if kept is None else kept}"
        for key, value in stated.items()
        if value != (kept := getattr(old.setup, key))
    ]
    if new.setup.alarm_guessed and not same_classes and old.setup.alarm_pin != "none":
        found.append("nothing says which of its classes should raise the alarm")
    return found


def _on_feature(old: Design, feature: Feature, own: Channel | None) -> Channel:
    """Return a channel of the image with the thresholds of `own`. With no `own`, it can affect nothing."""
    missing = [] if feature.scale.missing is None else [feature.scale.missing]
    if old.target:
        return Channel.interpolated(feature, own.cuts if own else (feature.scale.low, feature.scale.high))
    thresholds, symbols = ([*own.cuts, *missing], own.symbols) if own else (missing, range(1 + len(missing)))
    return Channel(feature=feature, quantizer=Quantizer(thresholds=thresholds, symbols=symbols))


def in_shape(new: Design, old: Design) -> Design:
    """Return `new` rearranged onto the channels and wiring of `old`. A channel that `new` lacks has no effect."""
    names = [each.name.casefold() for each in old.channels]
    places = [names.index(channel.name.casefold()) for channel in new.channels]
    own = dict(zip(places, new.channels, strict=True))
    channels = [_on_feature(old, each.feature, own.get(k)) for k, each in enumerate(old.channels)]
    tables = [table.replace(channels=[places[c] for c in table.channels]) for table in new.fusion.tables]
    if made := new.made:
        sampled = {each.name.casefold() for each in old.inputs}
        made = made.replace(unused=[name for name in made.unused if name.casefold() not in sampled])
        if anomaly := made.anomaly:
            ranges = {each.name: (each.scale.low, each.scale.high) for each in old.channels}
            ranges |= {old.channels[k].name: anomaly.ranges[each.name] for k, each in own.items()}
            made = made.replace(anomaly=anomaly.replace(ranges=ranges))
        if made.spread:
            spreads = dict(zip(places, made.spread.channels, strict=False))
            made = made.replace(spread=made.spread.replace(channels=[*map(spreads.get, range(len(names)))]))
    fusion = new.fusion.replace(tables=tables)
    setup = old.setup.replace(made_with=new.setup.made_with)
    return new.replace(name=old.name, channels=channels, fusion=fusion, setup=setup, made=made)
