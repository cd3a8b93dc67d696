"""Judges a design ready, doubtful or useless, and says why and what to do next."""

import math
from collections.abc import Iterator

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly, HeldOut, Provenance, Reason
from phiq.core.model.rates import Accuracy, Evaluation, Rates
from phiq.core.words import count, listing, percent
from phiq.designer.assessment.chatter import chatters
from phiq.designer.assessment.comparison import decided_laws
from phiq.designer.assessment.estimate_verdict import (
    DOES_WELL,
    MORE_CONDITIONS,
    VALIDATED_ESTIMATE,
    beyond_its_range,
    doubts_of_estimate,
    useless_estimate,
)
from phiq.logs.labels.class_names import plain_alarms
from phiq.wording.sentences import MISSES_UNKNOWN, between, catches, rates_line

LEAST_EDGE = 0.1  # the least detection beyond false alarms; less is next to chance
GOOD_EDGE = 0.5  # a balanced error of 25%
MOST = 0.5
FEWEST_EVENTS = 5
CLEARLY_LESS = 0.8  # a baseline clearly wins if its cost is under this share of the design's
SLEEP_COST = 0.05  # the error that sleeping may add to that of a node that never sleeps
FEWEST_WINDOWS = 10
MOST_UNSEEN = 0.1  # the share of the events that may fall between samples

WITH_FAULTS = "Run phiq evaluate on a log with labelled faults; if you have none, cause or record some"
CONFIRM = "If these figures suit the job, confirm them with phiq evaluate on a log from another day"
LONGER_WAKING = "Use a longer --window, which keeps it awake through longer pauses; for brief events, use --trigger"
SHORTER_PERIOD = "Use a shorter period_ms, or leave it out to sample as often as the log does"
BETTER_LOG = "Check the labels, log more events, or add a sensor that responds to them"
VALIDATED = Reason(why=DOES_WELL, advice=CONFIRM)
STEADY = Reason(why="Its false alarms are steady from one part of the log to the next", advice=WITH_FAULTS)


def _confusion(rates: Rates) -> Floats:
    """Return the rows of each true class by decision. An older file has only the rates of two classes."""
    if isinstance(rates, Evaluation) and rates.many_classes:
        return np.array(rates.confusion, np.float64)
    return decided_laws(rates)[::-1] * [[rates.rows - rates.positives], [rates.positives]]


def _edge_and_luck(counts: Floats) -> tuple[float, float]:
    """Return a confusion matrix's edge over guessing, and two standard errors of a random guess's edge.

    The edge is 1 with no errors, and 0 for any guess. For two classes it is detection less false alarms (Youden's J).
    """
    logged = counts.sum(axis=1) > 0
    rows, shares = counts.sum(axis=1)[logged], counts.sum(axis=0)[logged] / counts.sum()
    right, others = np.sum(counts.diagonal()[logged] / rows), max(logged.sum() - 1, 1)
    return (right - 1) / others, 2 * math.sqrt(np.sum(shares * (1 - shares) / rows)) / others


def edge(rates: Rates) -> float:
    return _edge_and_luck(_confusion(rates))[0]


def does_badly(held: HeldOut) -> bool:
    """Whether a design tells the classes apart poorly, or gets most of one class wrong."""
    errors = held.class_errors or (held.miss, held.false_alarm)
    return (held.balanced_error or 0) > (1 - GOOD_EDGE) / 2 or any((each or 0) > MOST for each in errors)


def judged(design: Design) -> Design:
    """Return the design with a verdict in `made`. Only the figures there are used, so older files can be judged."""
    if not (made := design.made):
        return design
    verdict, reasons = "useless", [*_useless(design, made)]
    if not reasons or _log_is_too_brief(design, made):
        verdict, reasons = "doubtful", [] if reasons else [*_doubts(design, made)]
    if not (reasons := [*_asleep(design, made), *reasons]):
        verdict, reasons = "ready", [STEADY if made.anomaly else VALIDATED_ESTIMATE if design.target else VALIDATED]
    if made.anomaly:
        reasons.append(Reason(why=MISSES_UNKNOWN, advice=WITH_FAULTS))
    return design.replace(made=made.replace(verdict=verdict, reasons=reasons))


def with_later_log(design: Design, rates: Evaluation | Accuracy, name: str) -> Design:
    """Update the verdict from a later log. The design is doubtful if `rates` exceed the ranges it predicted."""
    if not (made := design.made) or made.verdict == "useless":
        return design
    broken = tuple(beyond_its_range(design, rates, name)) if isinstance(rates, Accuracy) else ()
    if isinstance(rates, Evaluation) and (held := made.held_out):
        if made.anomaly and rates.positives:
            design = design.replace(made=(made := _with_faults(design, made, rates.miss or 0, name)))
        for kind, rate, limits in held.exceeded(rates, design.labels):
            why = f"On {name} it has {percent(rate)} {kind}, above the {between(limits)} expected"
            broken += (Reason(why=why, advice=MORE_CONDITIONS),)
    earlier = (made.reasons or ()) if made.verdict == "doubtful" else ()
    return design.replace(made=made.replace(verdict="doubtful", reasons=broken + earlier)) if broken else design


def _with_faults(design: Design, made: Provenance, miss: float, name: str) -> Provenance:
    """Update an anomaly design's verdict with its miss rate on the log `name`, which has faults."""
    why, poor = f"On {name} it misses {percent(miss)} of the faulty rows", miss > MOST
    advice = "Raise --max-false-alarm, or design from both classes, without --anomaly" if poor else CONFIRM
    reasons = (*_asleep(design, made), *_doubts(design, made), Reason(why=why, advice=advice))
    return made.replace(verdict="doubtful" if poor else made.verdict, reasons=reasons)


def _unsteady_normal(held: HeldOut, anomaly: Anomaly) -> Iterator[Reason]:
    """Yield the reasons to doubt that a log of normal rows shows the false alarms of a later one."""
    cap = anomaly.max_false_alarm
    if lone := anomaly.lone_states:
        why = f"No other file is like {listing(lone, 4)}, so a new recording may have many more false alarms"
        yield Reason(why=why, advice="Record each normal state again, on another day, and design from all the logs")
    if anomaly.drifting:
        why = f"The log drifts in {listing(anomaly.drifting)}, so a later log may have many more false alarms"
        remedy = "; or --ignore what drifts" if len(anomaly.drifting) < len(anomaly.ranges) else ""
        yield Reason(why=why, advice=MORE_CONDITIONS + remedy)
    if held.drifts and anomaly.without_allowance:
        first = f"Otherwise it would have had {percent(anomaly.without_allowance)} false alarms"
        why = f"Parts of the log differ, so phiq made it less sensitive. {first}"
        yield Reason(why=why, advice=MORE_CONDITIONS)
    elif held.drifts and not anomaly.drifting:
        worst = f"one part of it has {percent(max(held.fold_errors))} false alarms"
        yield Reason(why=f"The log drifts, or has a state that comes only once: {worst}", advice=MORE_CONDITIONS)
    elif held.rows * cap < FEWEST_EVENTS:
        why = f"{held.rows:,} decisions are too few to confirm false alarms as rare as {percent(cap)}"
        yield Reason(why=why, advice=f"Log {FEWEST_EVENTS / cap / held.rows:.1f} times as long")


def _broken_cap(made: Provenance) -> Iterator[Reason]:
    capped, held = made.cap or made.anomaly, made.capped_rates[1]
    if capped and held and (held.false_alarm or 0) > (cap := capped.max_false_alarm):
        why = f"On unseen rows it has {percent(held.false_alarm)} false alarms, which is over the cap of {percent(cap)}"
        yield Reason(why=why, advice=MORE_CONDITIONS)


def _samples_too_seldom(made: Provenance) -> bool:
    events = made.held_out and made.held_out.events
    return bool(events and (made.unseen_events or 0) > MOST_UNSEEN * events.total)


def _limit_to_relax(design: Design, made: Provenance) -> str | None:
    """Return advice to relax a period, a budget, a cap or a CUSUM, if one of them may be why the design errs."""
    if _samples_too_seldom(made):
        return SHORTER_PERIOD
    if resource := next((each.stopped_by for each in made.frontier or () if each.stopped_by), None):
        return f"Its size was limited, so allow more with --max-{resource}"
    if made.cap and design.remembers:
        return "Raise --max-false-alarm, or use a quicker rule: an alarm that outlasts its event counts against the cap"
    if made.cap:
        return "Raise --max-false-alarm, or add a sensor that responds to the events"
    if made.cusum:
        return "Shorten --false-alarm-every, or add a sensor that responds to the events"
    return None


def _remedy(design: Design, made: Provenance) -> str:
    """Return the advice for a design that gets most of one class wrong."""
    if advice := _limit_to_relax(design, made):
        return advice
    held = made.held_out
    if held and (points := [each for each in held.operating_points or () if each.miss < (held.miss or 0)]):
        return f"Design again with {' or '.join(each.flag for each in points[:2])}, which should miss less"
    if held and held.many_classes and not held.weighted:
        return "Try --balanced or --class-costs, or add a sensor"
    untried = not held or (held.operating_points is None and not held.weighted)
    return "Try --balanced, or log more of the rarer class" if untried else BETTER_LOG


def _useless(design: Design, made: Provenance) -> Iterator[Reason]:
    if design.target:
        yield from useless_estimate(design, estimates) if (estimates := design.held_out_estimates) else ()
        return
    held, titles = made.held_out, design.labels.titles
    least = 0 if made.cap or made.cusum else LEAST_EDGE  # a cap or a CUSUM gives up detection on purpose

    def is_guessing(rates: Rates) -> bool:
        own, by_luck = _edge_and_luck(_confusion(rates))
        return own <= max(by_luck, least)

    if made.only_answer is not None:
        why = f"It always gives one answer: {titles[made.only_answer]}, on every row of its log"
    elif not (held and held.positives):
        return
    elif held.only_answer is not None:
        why = f"It always gives one answer on unseen rows: {titles[held.only_answer]}"
    elif is_guessing(held) and held.many_classes:
        wrong = f"on average it gets {percent(held.balanced_error)} of a class wrong"
        why = f"It is little or no better than guessing: {wrong}"
    elif (alarm := _alarm_rates(design, held)) and is_guessing(alarm):
        rates = f"it misses {percent(alarm.miss)}, with {percent(alarm.false_alarm)} false alarms"
        why = f"{'Its alarm' if held.many_classes else 'It'} is little or no better than guessing: {rates}"
    else:
        return
    yield Reason(why=why, advice=_remedy(design, made))


def _alarm_rates(design: Design, held: HeldOut) -> Rates | None:
    """Return the alarm pin's error rates, or None if nothing says which classes raise it."""
    if not held.many_classes:
        return held
    if design.setup.alarm_classes is None and not plain_alarms(design.labels.names):
        return None
    raised, counts = np.array(design.setup.alarms(design.labels)), np.array(held.confusion)
    due, quiet = counts[raised], counts[~raised]
    if not (due.sum() and quiet.sum()):
        return None
    miss, false_alarm = due[:, ~raised].sum() / due.sum(), quiet[:, raised].sum() / quiet.sum()
    return Rates(rows=held.rows, positives=int(due.sum()), error=held.error, miss=miss, false_alarm=false_alarm)


def _doubts(design: Design, made: Provenance) -> Iterator[Reason]:
    if estimates := design.held_out_estimates:
        yield from doubts_of_estimate(design, estimates)
        return
    if not (held := made.held_out):
        why = "It was not measured on unseen rows, and its own rows flatter it"
        yield Reason(why=why, advice="Run phiq evaluate on another log")
        return
    if made.anomaly:
        yield from _unsteady_normal(held, made.anomaly)
        yield from _broken_cap(made)
        return
    yield from _weakness(design, made, held)
    yield from _broken_cap(made)
    yield from _chatter(design, held)
    yield from _baselines(held, bool(made.silence))
    yield from _unsteadiness(design, held)


def _log_is_too_brief(design: Design, made: Provenance) -> bool:
    """Whether a design tells the classes apart, and fails only because the log's states end between its bursts.

    They may last far longer in the field than they were recorded for.
    """
    held, awake = made.held_out, made.sleep.error_awake if made.sleep else None
    if not (design.setup.every_ms and held) or awake is None:
        return False
    return awake < (1 - GOOD_EDGE) * held.guessing and held.error > awake + SLEEP_COST


def _asleep(design: Design, made: Provenance) -> Iterator[Reason]:
    """Yield a reason for doubt if sleeping adds much error, or leaves too few windows to judge by."""
    held, sleep = made.held_out, made.sleep
    if not (held and sleep and sleep.error_awake is not None):
        return
    if held.error > sleep.error_awake + SLEEP_COST:
        why = "It sleeps through events, which adds much to its error"
        advice = "Shorten --every, or if the states last far longer than in this log, record each in a file of its own"
        yield Reason(why=why, advice=advice if design.setup.every_ms else LONGER_WAKING)
    elif sleep.windows < FEWEST_WINDOWS:
        why = f"The node would take only {count(sleep.windows, 'window')} of this log, and its figures rest on those"
        yield Reason(why=why, advice="Record for longer, or in more sessions")


def _chatter(design: Design, held: HeldOut) -> Iterator[Reason]:
    if not (held.events and chatters(held.events)):
        return
    why = "It chatters: the decision switches on and off when the label does not"
    if design.scheduled:
        yield Reason(why=why, advice=LONGER_WAKING if design.setup.wake else "Try a rule, such as --debounce 2/3")
        return
    if not (rule := held.steadier):
        stricter = "a lower --max-false-alarm" if design.made and design.made.cap else "a higher --false-alarm-cost"
        remedy = "a sensor that tells the classes apart" if held.many_classes else f"{stricter}, or another sensor"
        yield Reason(why=why, advice=f"Try {remedy}. No rule that phiq tried stops the chatter without losing events")
        return
    events, place = rule.events, " in place of its rule" if design.rule.name != "argmax" else ""
    rates = f"error {percent(rule.rates.error)}" if held.many_classes else rates_line(rule.rates)
    figures = f"{catches(events).lower()}. It would have {count(events.false_alarms, 'separate false alarm')} ({rates})"
    yield Reason(why=why, advice=f"Design again with {rule.flag}{place}. That design {figures}")


def _weakness(design: Design, made: Provenance, held: HeldOut) -> Iterator[Reason]:
    """Yield a reason for doubt if the design misses most of some class, or tells the classes apart poorly."""
    errors = held.class_errors if held.class_errors and held.many_classes else (held.false_alarm, held.miss)
    first = 0 if held.many_classes else 1  # of two classes, class 0's errors are false alarms
    by_class = zip(design.labels.titles[first:], errors[first:], strict=True)
    missed = [f"{percent(error)} of the rows with {title}" for title, error in by_class if (error or 0) > MOST]
    balanced = float(np.mean([each for each in errors if each is not None]))
    if _samples_too_seldom(made):
        why = f"The node samples too seldom: {made.unseen_events:,} of the log's events fall between its samples"
        yield Reason(why=why, advice=SHORTER_PERIOD)
    elif missed:
        yield Reason(why=f"It misses {listing(missed, 3)}", advice=_remedy(design, made))
    elif balanced > (1 - GOOD_EDGE) / 2:
        why = f"It tells the classes apart poorly: on average it gets {percent(balanced)} of a class wrong"
        yield Reason(why=why, advice=BETTER_LOG)


def _baselines(held: HeldOut, censors: bool) -> Iterator[Reason]:
    if held.no_better_than_guessing:
        why = "It is not clearly better than always giving the same answer"
        advice = "If a miss is worse than a false alarm, say so with --balanced or --miss-cost"
        if held.many_classes:
            advice = "If the rarer classes matter more, say so with --balanced or --class-costs"
        yield Reason(why=why, advice=BETTER_LOG if held.weighted else advice)
    even = None if censors else held.uniform_cost  # the baseline always sends, so it is no fair rival
    if even is not None and even < min(CLEARLY_LESS * held.cost, held.cost - 2 * math.sqrt(held.cost / held.rows)):
        why = "Evenly spaced thresholds do clearly better than the ones that it chose"
        yield Reason(why=why, advice="Log more data, or keep every channel with --no-tune")


def _unsteadiness(design: Design, held: HeldOut) -> Iterator[Reason]:
    events = held.events.total if held.events else FEWEST_EVENTS
    if events < FEWEST_EVENTS:
        why = f"The log has only {count(events, 'event')}, and the next may be different"
        yield Reason(why=why, advice=f"Log at least {FEWEST_EVENTS} separate events")
    if held.drifts:
        ends = f"{percent(min(held.fold_errors))} on one part of it, and {percent(max(held.fold_errors))} on another"
        yield Reason(why=f"The log probably drifts: the error is {ends}", advice=MORE_CONDITIONS)
    limits = held.limits(held, design.labels)
    if wide := [f"{percent(to[1])} {kind}" for kind, rate, to in limits if to and (rate or 0) <= MOST < to[1]]:
        kinds = listing(wide, 3) if len(wide) > 2 else " and ".join(wide)
        yield Reason(why=f"A later log could have up to {kinds}", advice=MORE_CONDITIONS)
