"""What a spec may change in a finished design, and what it may not."""

import logging
import math
from itertools import product

from phiq.api.design_options import shown_by, stated_options
from phiq.core.errors import InputError
from phiq.core.formats import combinations
from phiq.core.formats.spec import Spec
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.core.model.provenance import Provenance, Reason
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from phiq.core.model.setup import Setup, same_period
from phiq.core.words import duration
from phiq.core.words import key as match_key

logger = logging.getLogger(__name__)


def options_in(design: Design) -> dict[str, bool]:
    """Return whether the design has each option that shows in a design, by its name in the table of combinations."""
    made, steady = design.made, isinstance(design.rule, Hysteresis)
    cap = made and (made.cap or made.anomaly)
    shown = {
        "window": design.window,
        "trigger": design.trigger,
        "every": design.setup.every_ms,
        "wake_on_motion": design.setup.wake,
        "nodes": design.network,
        "send_bits": design.summaries,
        "anomaly": design.finds_anomalies,
        "zero": design.zero,
        "learn": design.learn,
        combinations.MANY_CLASSES: design.fusion.classes > 2,
        "hysteresis": steady,
        "hold": steady,
        "false_alarm_every": isinstance(design.rule, Cusum),
        "max_false_alarm": cap,
        "confidence": cap and cap.confidence,
        "contamination": made and made.contamination,
        "missing": design.no_reading is not None,
    }
    return {option: bool(value) for option, value in shown.items()}


def used_by(design: Design) -> set[str]:
    """Return the design's options that a later spec must combine with."""
    # These are implied by others, so they would clash where the user's own options did not.
    implied = {"missing", "hysteresis"} if design.finds_anomalies or design.network else set()
    return {option for option, has in options_in(design).items() if has} - implied


def set_up(design: Design, spec: Spec) -> Design:
    """Return the design with the pins, period, budgets and debouncing that the spec states."""
    unused = design.made.unused if design.made else ()
    specs = spec.channel_specs([c.name for c in design.inputs], unused, all_columns=False)
    inputs = [each.wire(own) for each, own in zip(specs, design.inputs, strict=True)]
    _check_period(spec, design)
    _check_sensor_timing(spec, design)
    _check_debounce(spec, design)
    _check_design_options(spec, design)
    design = _at_rate(spec, design)
    if network := design.network:
        boards = {name: node.board for name, node in spec.nodes.items() if node.board}
        nodes = [node.replace(board=boards.get(node.name, node.board)) for node in network.nodes]
        design = design.replace(network=network.replace(nodes=nodes))
    setup, rule = _setup(spec, design), spec.debounce or design.rule
    setup.check_alarms(design.labels, design.level_count)
    made, same_alarms = design.made, setup.alarms(design.labels) == design.setup.alarms(design.labels)
    if made and made.cap and not same_alarms:
        raise InputError("alarm_classes cannot change, because the cap on false alarms might not hold; design again")
    if made and rule != design.rule:
        made = _unmeasured(made)
        logger.warning("the design's figures and verdict were without this debounce, so the project has none")
    elif made and made.held_out and not same_alarms:
        made = made.replace(held_out=made.held_out.replace(events=None))
    return design.replace(setup=setup, rule=rule, made=made).with_inputs(inputs).with_no_guessed_alarm()


def _setup(spec: Spec, design: Design) -> Setup:
    stated = {key: getattr(spec, key) for key in Setup.model_fields if key in spec.model_fields_set}
    if spec.currents_ma:
        stated["currents_ma"] = spec.currents_ma
    if spec.sensor:
        kept = design.setup.sensors or {}
        stated["sensors"] = kept | {name: each.over(kept.get(name)) for name, each in spec.sensor.items()}
    if design.alarm_withheld:
        stated.setdefault("alarm_pin", None)
    if spec.alarm_classes is not None or _names_the_sides(spec, design):
        stated["alarm_guessed"] = None
    if "period_ms" in stated:
        stated["period_guessed"] = None
    return design.setup.replace(**stated)


def _names_the_sides(spec: Spec, design: Design) -> bool:
    """Whether the spec gives `positive` or `negative`, just as the design has them."""
    sides = [(spec.positive, design.labels.positive), (spec.negative, design.labels.negative)]
    agree = [{*map(match_key, stated)} == {*map(match_key, own)} for stated, own in sides if stated]
    return bool(agree) and all(agree) and not design.labels.others


def _unmeasured(made: Provenance) -> Provenance:
    """Drop the held-out figures after a change of debounce, and make the verdict doubtful.

    A useless design stays useless, because nothing shows that the new rule mends it.
    """
    reason = Reason(
        why="Its debounce was set after it was designed, and no figure counts it",
        advice="Design again with that debounce, or run `phiq evaluate` on a log",
    )
    if made.verdict == "useless":
        return made.replace(held_out=None, bounds=None, reasons=(*(made.reasons or ()), reason))
    return made.replace(held_out=None, bounds=None, verdict="doubtful", reasons=(reason,))


def _check_design_options(spec: Spec, design: Design) -> None:
    """Refuse a spec whose design options differ from the design's, since only the designer can honour them."""
    remembered, unknown = design.setup.made_with, []
    own = shown_by(design)
    lacking = {option for option, has in options_in(design).items() if not has}
    for key, value, default in stated_options(spec):
        if own.get(key) == value or (key in ("positive", "negative") and _names_the_sides(spec, design)):
            continue
        if (
            key == "bits"
            and key not in (remembered or {})
            and max(each.bits for each in design.unsummarised.channels) <= int(value)
        ):
            continue  # it is a limit, and the design keeps to it
        if remembered is not None:
            differs = value not in remembered.get(key, (default,))
        else:
            differs = (key in own and key != "label") or (key.partition(".")[0] in lacking and value != default)
            unknown.append(key)
        if differs:
            raise InputError(
                f"the spec has {key} = {value}, but the design was not made with that, and only `phiq design` "
                "can honour it; design again with this spec, or leave that key out"
            )
    if unknown:
        logger.warning(f"this design does not record {', '.join(unknown)}; if any has changed, design again")


def _at_rate(spec: Spec, design: Design) -> Design:
    """Give a window the spec's rate if it has none. Refuse a change, since features hold only at their log's rate."""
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


def _check_period(spec: Spec, design: Design) -> None:
    """Refuse a new period in one device of a network, or if the figures depend on it: no log is here to remeasure."""
    made, period = design.made, design.setup.period_ms
    if design.window or "period_ms" not in spec.model_fields_set or spec.period_ms == period:
        return
    if design.part:
        raise InputError("period_ms cannot change in one device of a network; give the whole network's design")
    timed_cusum = made and made.cusum and (spec.has_times or not made.cusum.asked_in_samples)
    if made and (made.period_ms or timed_cusum) and not same_period(spec.period_ms, made.period_ms or period):
        raise InputError(
            f"period_ms cannot change from {period} to {spec.period_ms}, because the design's figures are for a "
            f"sample every {duration(period)}; leave out period_ms, or design again with --period-ms {spec.period_ms}"
        )


def _check_sensor_timing(spec: Spec, design: Design) -> None:
    """Refuse a change to a sensor's period or rate, since the figures depend on how it is held and filtered."""
    if not (design.made and (design.window or design.made.period_ms)):
        return
    kept, used = design.setup.sensors or {}, {each.sensor.partition(".")[0] for each in design.inputs if each.sensor}
    for name, key in product(sorted(spec.sensor.keys() & kept.keys() & used), ("period_ms", "rate_hz")):
        if (value := getattr(spec.sensor[name], key)) not in (None, getattr(kept[name], key)):
            raise InputError(
                f"[sensor.{name}] has {key} = {value:g}, but the design's figures were not measured with that; "
                "design again with this spec, or leave that key out"
            )


def _check_debounce(spec: Spec, design: Design) -> None:
    if spec.debounce is None or spec.debounce == design.rule:
        return
    if program_of(design).sink == "packets":
        raise InputError("debounce is for a network's centre, and this is one node; give the whole network's design")
    if reason := combinations.refusal({"debounce"}, used_by(design)):
        raise InputError(f"{reason}; leave out debounce")
    made = design.made
    if (
        made
        and (made.cap or made.anomaly)
        and not _is_stricter(spec.debounce, design.rule if isinstance(design.rule, Debounce) else None)
    ):
        raise InputError(
            f"debounce cannot change to {spec.debounce.needed}/{spec.debounce.window}, because the cap on false "
            "alarms might not hold; design again with it"
        )


def _is_stricter(new: Debounce, old: Debounce | None) -> bool:
    """Whether `new` has fewer false alarms. A majority does better than one sample, if errors are independent."""
    if old is None:
        return 2 * new.needed > new.window
    return new.needed >= old.needed and new.window - new.needed <= old.window - old.needed
