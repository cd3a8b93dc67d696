"""Which design options combine. Every combination that is not listed here is honoured."""

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

# Besides the spec's keys, the table names these cases of them.
CENSORING = "max_send below 1"
COSTS = "a prior or costs"
FREE_CELLS = "cells = free"
ONE_TABLE = "fusion = table"
TOO_FEW_BITS = "fewer total_bits than nodes"
NOT_LOG_ODDS = "this loss"
SENSOR_COST = "a channel's cost"
PAIRS = "fusion = pairs"
OTHER_LOSS = "a loss other than logistic"
OWN_BITS = "bits for one channel"
NETWORK_BITS = "total_bits in a network"
LONE_LOSS = "packet_loss without nodes"
AUTO_WINDOW = "window = auto"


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
_OTHER_RULES = ("debounce", "false_alarm_every")
_RUNS = "the confidence is worked out for independent decisions, and these come in runs"
_WEIGHTS = ("prior", "balanced", "miss_cost", "false_alarm_cost", "class_costs")
_NEED_FAULTS = ("loss", "ridge", "contamination", "false_alarm_every", "hysteresis")
_INDEPENDENT = ("confidence", "false_alarm_every")
_CHOSEN = "its features are chosen by the logistic loss, each with a table of ranges"
COMBINATIONS = (
    Combination("confidence", "needs", ("max_false_alarm",), "it is the confidence that the cap holds"),
    Combination("randomise", "needs", ("max_false_alarm", CENSORING), "it only serves to use a cap in full"),
    Combination("batch", "needs", ("nodes",), _NETWORK),
    Combination("heartbeat", "needs", ("nodes",), _NETWORK),
    Combination("max_send", "needs", ("nodes",), _NETWORK),
    Combination("payload_bytes", "needs", ("nodes",), _NETWORK),
    Combination("spreading_factor", "needs", ("nodes",), _NETWORK),
    Combination("region", "needs", ("nodes",), _NETWORK),
    Combination("batch above 1", "excludes", (CENSORING,), "such a node sends each sample at once, or not at all"),
    Combination("nodes", "excludes", (TOO_FEW_BITS,), "each node keeps at least one bit"),
    Combination("send_bits", "excludes", ("total_bits",), "each says what is sent; other nodes may have their own"),
    Combination("send_bits", "excludes", (ONE_TABLE,), "no table can span both a node and the centre"),
    Combination("send_bits", "excludes", ("randomise",), "a node's score is fine enough to meet a cap without it"),
    Combination("confidence", "excludes", ("randomise",), "a randomised design spends the margin that it needs"),
    Combination(
        "contamination",
        "excludes",
        ("missing", "packet_loss", "nodes"),
        "its worst case is worked out for complete readings",
    ),
    Combination("false_alarm_every", "excludes", ("debounce",), "a design has one rule, a CUSUM or debouncing"),
    Combination("false_alarm_every", "excludes", ("max_false_alarm",), "each sets the rate of false alarms"),
    Combination("false_alarm_every", "excludes", (NOT_LOG_ODDS,), "a CUSUM adds up log odds; use the logistic loss"),
    Combination("balanced", "excludes", ("prior",), "each sets how much a class weighs"),
    Combination("balanced", "yields to", ("max_false_alarm",), "the cap sets the balance of misses and false alarms"),
    Combination("hysteresis", "excludes", _OTHER_RULES, "a design has one rule, and each of these is one"),
    Combination("hold", "excludes", _OTHER_RULES, "a design has one rule, and each of these is one"),
    Combination("hysteresis", "excludes", ("confidence",), _RUNS),
    Combination("hold", "excludes", ("confidence",), _RUNS),
    Combination("subject", "excludes", ("confidence",), "that cap is tested on rows of the same subjects"),
    Combination(COSTS, "yields to", ("max_false_alarm",), "the cap sets the balance of misses and false alarms"),
    Combination(FREE_CELLS, "yields to", (CENSORING,), "each symbol of such a node is one range of codes"),
    Combination(FREE_CELLS, "yields to", (ONE_TABLE,), "channels that are designed together get one range a symbol"),
    Combination("anomaly", "excludes", _WEIGHTS, "there are no faults to weigh; set max_false_alarm instead"),
    Combination("anomaly", "excludes", _NEED_FAULTS, "that is fitted to both classes, and no fault has been seen"),
    Combination("anomaly", "excludes", ("fusion", "cells"), "each channel has its own table, of ranges and one guard"),
    Combination("anomaly", "excludes", ("confidence", "randomise"), "its threshold is set on held-out stretches"),
    Combination("anomaly", "excludes", ("nodes", "packet_loss"), "a network carries one sum, not one for each mode"),
    Combination("anomaly", "excludes", ("noise",), "it learns the noise from the log; log under noisier conditions"),
    Combination("anomaly", "excludes", (SENSOR_COST,), "with no faults, nothing shows what a sensor buys"),
    *(
        Combination(option, "needs", ("window",), "it is about a window's features; add one, such as --window auto")
        for option in ("hop", "trigger", "rate", "features")
    ),
    Combination("rate", "excludes", ("period_ms",), "each says how often the node samples"),
    Combination("window", "excludes", ("missing", LONE_LOSS), "its features need every sample"),
    Combination("window", "excludes", (NETWORK_BITS,), "all features have as many bits; give each node send_bits"),
    Combination("trigger", "excludes", ("nodes",), "their windows would begin at different times"),
    Combination("window", "excludes", ("noise", "contamination"), "that is worked out for single readings"),
    Combination("window", "excludes", _INDEPENDENT, "that counts on independent decisions, and windows are not"),
    Combination("window", "excludes", ("randomise",), "features are fine enough to meet a cap without it"),
    Combination("window", "excludes", (OTHER_LOSS, ONE_TABLE, PAIRS, FREE_CELLS), _CHOSEN),
    Combination("window", "excludes", (OWN_BITS,), "bits are for features, and all have as many"),
    Combination("window", "excludes", (SENSOR_COST,), "choose its inputs with --channels"),
    Combination("every", "needs", ("window",), "it is how often one is taken; for single readings, use --period-ms"),
    Combination("wake_on_motion", "needs", ("window",), "the node wakes to take windows; add one, such as --window 1s"),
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
    Combination("wake_on_motion", "excludes", ("anomaly",), "its threshold lies between a quiet class and the others"),
    Combination(
        AUTO_WINDOW,
        "excludes",
        ("anomaly",),
        "with no faults, nothing shows which length would reveal one; give a few periods of the slowest normal motion",
    ),
    Combination("trigger", "excludes", ("hop",), "its windows begin when motion does"),
    Combination("trigger", "excludes", ("debounce", "hysteresis", "hold"), "each event is decided on its own"),
)

_WEIGH = "to weigh the classes, use --balanced or --class-costs"
_ADDED = "with more, each channel has a table of its own"
TWO_CLASSES_ONLY = {
    "nodes": "a network's packets and centre carry one score",
    "packet_loss": "it is for a network; --missing allows for failed sensors",
    "prior": _WEIGH,
    "miss_cost": _WEIGH,
    "false_alarm_cost": _WEIGH,
    "max_false_alarm": _WEIGH,
    "false_alarm_every": "to smooth decisions over time, use --debounce",
    "hysteresis": "to smooth decisions over time, use --debounce",
    "hold": "to smooth decisions over time, use --debounce",
    "contamination": "its worst case is worked out for one score",
    OTHER_LOSS: "with more, the loss is the multinomial logistic",
    ONE_TABLE: _ADDED,
    PAIRS: _ADDED,
    FREE_CELLS: "with more, each symbol is one range of codes",
}


def refusal_for_many_classes(used: Set[str]) -> str | None:
    for option, remark in TWO_CLASSES_ONLY.items():
        if option in used:
            return f"{option} is for two classes only ({remark}); leave it out, or make two classes with --positive"
    return None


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


def notes(used: Set[str]) -> Iterator[str]:
    for option, relation, others, reason in COMBINATIONS:
        if option in used and relation == "yields to" and not used.isdisjoint(others):
            yield f"{' or '.join(others)} takes precedence over {option}, because {reason}"
