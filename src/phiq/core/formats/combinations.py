"""Which design options combine. Every combination that is not listed here is honoured."""

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

# Besides the spec's keys, the table names these cases of them.
CENSORING = "max_send below 1"
COSTS = "a prior or costs"
FREE_CELLS = "cells = free"
ONE_TABLE = "fusion = table"
JOINT_TABLES = "fusion = table or pairs"
SENSOR_COST = "a channel's cost"
LONE_LOSS = "packet_loss without nodes"
AUTO_WINDOW = "window = auto"
MANY_CLASSES = "more than two classes"  # the log says this, and not the spec


class Combination(NamedTuple):
    """A rule on how an option combines with others. Breaking "needs" or "excludes" is refused; "yields to" is noted."""

    option: str
    relation: Literal["needs", "excludes", "yields to"]
    others: tuple[str, ...]
    reason: str


_NETWORK = "it is for a network; give each node a [nodes.NAME] table in the spec"
SCHEDULES = ("every", "wake_on_motion")
NEEDS_A_SCHEDULE = (
    "low_power with a window must be told when to wake, since a window needs every sample; design with --every TIME "
    "for one window that often, or with --wake-on-motion for an accelerometer"
)
ADAPTATIONS = ("zero", "learn")
_TABLES = ("bits", "total_bits", "cells", "loss", "ridge")
_ONE_RULE = "a design has one rule, and each of these is one"
_RULES = ("debounce", "hysteresis", "hold", "false_alarm_every")
_WEIGHTS = ("prior", "balanced", "miss_cost", "false_alarm_cost", "class_costs")
_CAP_BALANCES = "the cap sets the balance of misses and false alarms"
_TWO_CLASSES = "leave it out, or make two classes with --positive"
_FOR_CLASSES = (
    *("label", "positive", "negative", "anomaly", "max_false_alarm", "loss", "contamination", "total_bits", "trigger"),
    *(*_WEIGHTS, *_RULES, *SCHEDULES, AUTO_WINDOW, FREE_CELLS, ONE_TABLE, SENSOR_COST),
)
COMBINATIONS = (
    Combination("confidence", "needs", ("max_false_alarm",), "it is the confidence that the cap holds"),
    Combination("randomise", "needs", ("max_false_alarm", CENSORING), "it only serves to use a cap in full"),
    *(
        Combination(option, "needs", ("nodes",), _NETWORK)
        for option in ("batch", "heartbeat", "max_send", "payload_bytes", "spreading_factor", "region")
    ),
    *(
        Combination(option, "needs", ("window",), "it is about a window's features; add one, such as --window auto")
        for option in ("hop", "trigger", "rate", "features")
    ),
    Combination("every", "needs", ("window",), "it is how often one is taken; for single readings, use --period-ms"),
    Combination("wake_on_motion", "needs", ("window",), "the node wakes to take windows; add one, such as --window 1s"),
    Combination("balanced", "excludes", ("prior",), "each sets how much a class weighs"),
    Combination("hysteresis", "excludes", ("debounce", "false_alarm_every"), _ONE_RULE),
    Combination("hold", "excludes", ("debounce", "false_alarm_every"), _ONE_RULE),
    Combination("false_alarm_every", "excludes", ("debounce",), _ONE_RULE),
    Combination(
        "false_alarm_every",
        "excludes",
        (MANY_CLASSES,),
        f"a CUSUM adds up the evidence for one class against one other; {_TWO_CLASSES}",
    ),
    Combination("send_bits", "excludes", (MANY_CLASSES,), f"one score cannot rank them all; {_TWO_CLASSES}"),
    Combination("batch above 1", "excludes", (CENSORING,), "such a node sends each sample at once, or not at all"),
    Combination("anomaly", "excludes", _WEIGHTS, "there are no faults to weigh; set max_false_alarm instead"),
    Combination("anomaly", "excludes", (SENSOR_COST,), "with no faults, nothing shows what a sensor buys"),
    Combination("anomaly", "excludes", (JOINT_TABLES,), "its modes already say how the channels vary together"),
    Combination("anomaly", "excludes", ("send_bits",), "one score cannot say how far a node is from each mode"),
    Combination("anomaly", "excludes", ("wake_on_motion",), "the node must wake for a class that is not normal"),
    Combination(
        "anomaly",
        "excludes",
        (AUTO_WINDOW,),
        "with no faults, nothing shows which length would reveal one; give a few periods of the slowest normal motion",
    ),
    Combination("adapt_for", "needs", ADAPTATIONS, "it is how long the node takes to do that"),
    Combination("button_pin", "needs", ADAPTATIONS, "the button starts that"),
    Combination("track", "needs", ("zero",), "it moves the baseline that zeroing takes"),
    Combination("track", "excludes", ("window",), "it follows each sample's decision"),
    Combination("zero", "excludes", ("anomaly",), "such a design adapts to its site by --learn"),
    Combination(
        "zero", "excludes", ("target",), "an estimate has no classes; use `phiq calibrate --zero` on each unit"
    ),
    Combination("learn", "excludes", _TABLES, "the node's ranges take the place of thresholds and tables"),
    Combination("learn", "excludes", ("confidence", "false_alarm_every"), "those rest on rows that only the site has"),
    Combination(
        "learn", "excludes", ("trigger",), "a triggered node has no output with which to say that it is learning"
    ),
    *(
        combination
        for option in ADAPTATIONS
        for combination in (
            Combination(option, "excludes", ("missing", LONE_LOSS), "the node must have every input at its site"),
            Combination(option, "excludes", ("nodes",), "a packet cannot say that its node is not yet ready"),
            Combination(option, "excludes", SCHEDULES, "the node needs an unbroken stretch at its site"),
        )
    ),
    Combination("reference", "needs", ("target",), "that names its column to estimate"),
    Combination("levels", "needs", ("target",), "they divide an estimate; for classes in the log, use --label"),
    Combination("target", "excludes", _FOR_CLASSES, "that is for classes; to alarm on an estimate, use --levels"),
    Combination("target", "excludes", ("nodes", LONE_LOSS), "a network's packets carry symbols, and not a number"),
    Combination("window", "excludes", ("missing", LONE_LOSS), "its features need every sample"),
    Combination("trigger", "excludes", ("hop",), "its windows begin when motion does"),
    Combination("trigger", "excludes", ("nodes",), "their windows would begin at different times"),
    Combination("trigger", "excludes", _RULES, "each event is decided on its own"),
    Combination("every", "excludes", ("wake_on_motion",), "each says when the node wakes"),
    *(
        combination
        for option in SCHEDULES
        for combination in (
            Combination(option, "excludes", ("hop", "trigger"), "a window then begins when the node wakes"),
            Combination(option, "excludes", ("nodes",), "a fusion centre expects each node's windows without a break"),
        )
    ),
    Combination("wake_on_motion", "excludes", ("power_pin",), "the chip needs power to notice motion"),
    Combination("balanced", "yields to", ("max_false_alarm",), _CAP_BALANCES),
    Combination(COSTS, "yields to", ("max_false_alarm",), _CAP_BALANCES),
    Combination(FREE_CELLS, "yields to", (CENSORING,), "each symbol of such a node is one range of codes"),
    Combination(FREE_CELLS, "yields to", (ONE_TABLE,), "channels that are designed together get one range a symbol"),
    Combination("randomise", "yields to", ("confidence",), "a dither would spend the margin that it needs"),
    Combination(
        "randomise",
        "yields to",
        ("window", "send_bits", "anomaly", "zero", MANY_CLASSES),
        "such a design meets its cap by its scores, and has no dither",
    ),
)


def refusal(used: Set[str], given: Set[str] = frozenset()) -> str | None:
    """Return why the `used` options conflict with each other or with those `given` in a finished design, or None."""
    for option, relation, others, reason in COMBINATIONS:
        present = [other for other in others if other in used or (other in given and option in used)]
        if option in used and relation == "needs" and not present:
            return f"{option} needs {' or '.join(others)}, because {reason}"
        if (option in used or option in given) and relation == "excludes" and present:
            return f"{option} cannot be combined with {present[0]}, because {reason}"
    return None


def power_refusal(low_power: bool | None, used: Set[str]) -> str | None:
    """Return why `low_power` conflicts with the options `used` by the spec and any finished design, or None.

    A schedule implies low power, and low power with a window needs a schedule.
    """
    schedule = next((option for option in SCHEDULES if option in used), None)
    if low_power is False and schedule:
        return f"low_power cannot be turned off, because {schedule} makes the node sleep; design without {schedule}"
    return NEEDS_A_SCHEDULE if low_power and "window" in used and not schedule else None


def overruled(used: Set[str]) -> Iterator[tuple[str, str]]:
    """Yield each of the `used` options that gives way to another, with a note that says so."""
    for option, relation, others, reason in COMBINATIONS:
        present = [other for other in others if other in used]
        if option in used and relation == "yields to" and present:
            yield option, f"{present[0]} takes precedence over {option}, because {reason}"
