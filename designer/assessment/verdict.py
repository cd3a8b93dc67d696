"""Judges a design ready, doubtful or useless, and says why and what to do next."""

import math
from collections.abc import Iterator

import numpy as np

from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly, HeldOut, Provenance, Reason
from phiq.core.model.rates import Evaluation, Rates
from phiq.core.words import count, listing, percent
from phiq.designer.assessment.chatter import chatters
from phiq.logs.labels.class_names import plain_alarms
from phiq.wording.sentences import MISSES_UNKNOWN, between, catches, chatter, rates_line

LEAST_EDGE = 0.1  # the least detection beyond false alarms; less is next to chance
GOOD_EDGE = 0.5  # a balanced error of 25%
MOST = 0.5
FEWEST_EVENTS = 5
CLEARLY_LESS = 0.8  # a baseline clearly wins if its cost is under this share of the design's
SLEEP_COST = 0.05  # the error that sleeping may add to that of a node that never sleeps
FEWEST_WINDOWS = 10
MOST_UNSEEN = 0.1  # the share of the events that may fall between samples

MORE_CONDITIONS = "Log under more conditions, such as on other days, and design from all the logs"
WITH_FAULTS = "Run phiq evaluate on a log with labelled faults; if you have none, cause or record some"
CONFIRM = "If these rates suit the job, confirm them with phiq evaluate on a log from another day"
LONGER_WAKING = "Use a longer --window, which keeps it awake through longer pauses; for brief events, use --trigger"
SHORTER_PERIOD = "Use a shorter period_ms, or leave it out to sample as often as the log does"
BETTER_LOG = "Check the labels, log more events, or add a sensor that responds to them"


def edge(rates: Rates) -> float:
    """Return the detection rate less the false-alarm rate (Youden's J). It is 0 for any guess."""
    return 1 - (rates.miss or 0) - (rates.false_alarm or 0)


def _edge_by_luck(rates: Rates) -> float:
    """Return two standard errors of `edge`, for a random guess that alarms as often as `rates` show."""
    negatives = rates.rows - rates.positives
    alarms = ((1 - (rates.miss or 0)) * rates.positives + (rates.false_alarm or 0) * negatives) / rates.rows
    return 2 * math.sqrt(alarms * (1 - alarms) * (1 / rates.positives + 1 / negatives))


def _class_edge(held: HeldOut) -> float:
    """Return the counterpart of `edge` for many classes: 1 with no errors, and 0 for any guess."""
    assert held.class_errors and held.balanced_error is not None
    return 1 - held.balanced_error / (1 - 1 / sum(each is not None for each in held.class_errors))


def _class_edge_by_luck(held: HeldOut) -> float:
    """Return two standard errors of `_class_edge`, for a random guess that gives each answer as often."""
    counts = np.array(held.confusion)
    rows = counts.sum(axis=1)
    shares, rows = counts.sum(axis=0)[rows > 0] / counts.sum(), rows[rows > 0]
    return 2 * math.sqrt(np.sum(shares * (1 - shares) / rows)) / (len(rows) - 1)


def does_badly(held: HeldOut) -> bool:
    """Whether a design tells the classes apart poorly, or gets most of one class wrong."""
    errors = held.class_errors or (held.miss, held.false_alarm)
    return (held.balanced_error or 0) > (1 - GOOD_EDGE) / 2 or any((each or 0) > MOST for each in errors)


def judged(design: Design) -> Design:
    """Return the design with a verdict in `made`. Only the figures there are used, so older files can be judged."""
    if not (made := design.made):
        return design
    if made.anomaly:
        return design.replace(made=_without_faults(made, made.anomaly))
    if reasons := tuple(_useless(design, made)):
        if _log_is_too_brief(design, made):
            return design.replace(made=made.replace(verdict="doubtful", reasons=tuple(_asleep(design, made))))
        return design.replace(made=made.replace(verdict="useless", reasons=(*_asleep(design, made), *reasons)))
    if reasons := (*_asleep(design, made), *_doubts(design, made)):
        return design.replace(made=made.replace(verdict="doubtful", reasons=reasons))
    why = "It does well on every part of its log, each decided by a design made without it"
    return design.replace(made=made.replace(verdict="ready", reasons=(Reason(why=why, advice=CONFIRM),)))


def with_later_log(design: Design, rates: Evaluation, name: str) -> Design:
    """Update the verdict from a later log. The design is doubtful if `rates` exceed the ranges it predicted."""
    if not (made := design.made) or not (held := made.held_out) or made.verdict == "useless":
        return design
    if made.anomaly and rates.positives:
        design = design.replace(made=(made := _with_faults(made, made.anomaly, rates.miss or 0, name)))
    broken = tuple(
        Reason(
            why=f"On {name} it has {percent(rate)} {kind}, above the {between(limits)} expected", advice=MORE_CONDITIONS
        )
        for kind, rate, limits in held.exceeded(rates, design.labels)
    )
    earlier = (made.reasons or ()) if made.verdict == "doubtful" else ()
    return design.replace(made=made.replace(verdict="doubtful", reasons=broken + earlier)) if broken else design


def _without_faults(made: Provenance, anomaly: Anomaly) -> Provenance:
    """Judge an anomaly design that has seen no faults, by its false alarms alone."""
    doubts = tuple(_false_alarm_doubts(made.held_out, anomaly))
    steady = Reason(why="Its false alarms are steady on the held-out parts of its log", advice=WITH_FAULTS)
    reasons = (*(doubts or [steady]), Reason(why=MISSES_UNKNOWN, advice=WITH_FAULTS))
    return made.replace(verdict="doubtful" if doubts else "ready", reasons=reasons)


def _with_faults(made: Provenance, anomaly: Anomaly, miss: float, name: str) -> Provenance:
    """Update an anomaly design's verdict with its miss rate on the log `name`, which has faults."""
    why, poor = f"On {name} it misses {percent(miss)} of the faulty rows", miss > MOST
    advice = "Raise --max-false-alarm, or design from both classes, without --anomaly" if poor else CONFIRM
    doubts = _false_alarm_doubts(made.held_out, anomaly)
    verdict = "doubtful" if poor else made.verdict
    return made.replace(verdict=verdict, reasons=(*doubts, Reason(why=why, advice=advice)))


def _false_alarm_doubts(held: HeldOut | None, anomaly: Anomaly) -> Iterator[Reason]:
    cap = anomaly.max_false_alarm
    if anomaly.drifting:
        why = f"The log drifts in {listing(anomaly.drifting)}, so a later log may have many more false alarms"
        some_steady = len(anomaly.drifting) < len(anomaly.ranges)
        yield Reason(why=why, advice=MORE_CONDITIONS + "; or --ignore what drifts" * some_steady)
    if not held:
        yield Reason(why="It was not measured on unseen rows", advice="Run phiq evaluate on another log")
    elif held.drifts and anomaly.without_allowance:
        first = f"without that, unseen rows have {percent(anomaly.without_allowance)} false alarms"
        why = f"Parts of the log differ, so it was made less sensitive to keep to the cap; {first}"
        yield Reason(why=why, advice=MORE_CONDITIONS)
    elif held.drifts and not anomaly.drifting:
        worst = f"one held-out part has {percent(max(held.fold_errors))} false alarms"
        yield Reason(why=f"The log drifts, or has a mode that comes only once: {worst}", advice=MORE_CONDITIONS)
    elif held.rows * cap < FEWEST_EVENTS:
        why = f"{held.rows:,} decisions are too few to confirm false alarms as rare as {percent(cap)}"
        yield Reason(why=why, advice=f"Log {FEWEST_EVENTS / cap / held.rows:.1f} times as long")
    else:
        yield from _broken_cap(held, cap)


def _broken_cap(held: HeldOut, cap: float) -> Iterator[Reason]:
    if (held.false_alarm or 0) > cap:
        why = f"On unseen rows it has {percent(held.false_alarm)} false alarms, which is over the cap of {percent(cap)}"
        yield Reason(why=why, advice=MORE_CONDITIONS)


def _samples_too_seldom(made: Provenance) -> bool:
    events = made.held_out and made.held_out.events
    return bool(events and (made.unseen_events or 0) > MOST_UNSEEN * events.total)


def _remedy(made: Provenance) -> str:
    """Return the advice for a design that gets most of one class wrong."""
    if _samples_too_seldom(made):
        return SHORTER_PERIOD
    if made.cap:
        return "Raise --max-false-alarm, or add a sensor that responds to the events"
    if made.cusum:
        return "Shorten --false-alarm-every, or add a sensor that responds to the events"
    held = made.held_out
    if held and (points := [each for each in held.operating_points or () if each.miss < (held.miss or 0)]):
        return f"Design again with {' or '.join(each.flag for each in points[:2])}, which should miss less"
    untried = not held or (held.operating_points is None and not held.weighted)
    return "Try --balanced, or log more of the rarer class" if untried else BETTER_LOG


def _useless(design: Design, made: Provenance) -> Iterator[Reason]:
    held, answer = made.held_out, made.training.only_answer
    least = 0 if made.cap or made.cusum else LEAST_EDGE  # a cap or a CUSUM gives up detection on purpose
    if answer is not None:
        why = f"It always gives one answer: {design.labels.titles[answer]}, on every row of its log"
        yield Reason(why=why, advice=_remedy(made))
    elif held and held.only_answer is not None:
        why = f"It always gives one answer on unseen rows: {design.labels.titles[held.only_answer]}"
        yield Reason(why=why, advice=_remedy(made))
    elif held and held.many_classes:
        if _class_edge(held) <= max(_class_edge_by_luck(held), least):
            why = f"It is little or no better than guessing, with a balanced error of {percent(held.balanced_error)}"
            yield Reason(why=why, advice=_remedy(made))
        elif (alarm := _alarm_rates(design, held)) and edge(alarm) <= max(_edge_by_luck(alarm), least):
            rates = f"it misses {percent(alarm.miss)}, with {percent(alarm.false_alarm)} false alarms"
            yield Reason(why=f"Its alarm is little or no better than guessing: {rates}", advice=_remedy(made))
    elif held and edge(held) <= max(_edge_by_luck(held), least):
        rates = f"it misses {percent(held.miss)}, with {percent(held.false_alarm)} false alarms"
        yield Reason(why=f"It is little or no better than guessing: {rates}", advice=_remedy(made))


def _alarm_rates(design: Design, held: HeldOut) -> Rates | None:
    """Return the alarm pin's error rates for many classes, or None if nothing says which classes raise it."""
    if design.setup.alarm_classes is None and not plain_alarms(design.labels.names):
        return None
    raised, counts = np.array(design.setup.alarms(design.labels)), np.array(held.confusion)
    due, quiet = counts[raised], counts[~raised]
    if not (due.sum() and quiet.sum()):
        return None
    miss, false_alarm = due[:, ~raised].sum() / due.sum(), quiet[:, raised].sum() / quiet.sum()
    return held.replace(positives=int(due.sum()), miss=float(miss), false_alarm=float(false_alarm))


def _doubts(design: Design, made: Provenance) -> Iterator[Reason]:
    if not (held := made.held_out):
        why = "It was not measured on unseen rows, and its own rows flatter it"
        yield Reason(why=why, advice="Run phiq evaluate on another log")
        return
    if _samples_too_seldom(made):
        why = f"The node samples too seldom: {made.unseen_events:,} of the log's events fall between its samples"
        yield Reason(why=why, advice=SHORTER_PERIOD)
    elif held.many_classes:
        yield from _weak_classes(design, held)
    elif (held.miss or 0) > MOST:
        why = f"It misses {percent(held.miss)} of the rows with {design.labels.titles[1]}"
        yield Reason(why=why, advice=_remedy(made))
    elif edge(held) < GOOD_EDGE:
        why = f"It tells the classes apart poorly, with a balanced error of {percent((1 - edge(held)) / 2)}"
        yield Reason(why=why, advice=BETTER_LOG)
    if made.cap:
        yield from _broken_cap(held, made.cap.max_false_alarm)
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
        why = (
            f"It sleeps through events: it errs {percent(held.error)}, and would err {percent(sleep.error_awake)} awake"
        )
        advice = "Shorten --every, or if the states last far longer than in this log, record each in a file of its own"
        yield Reason(why=why, advice=advice if design.setup.every_ms else LONGER_WAKING)
    elif sleep.windows < FEWEST_WINDOWS:
        why = f"The node would take only {count(sleep.windows, 'window')} of this log, and its figures rest on those"
        yield Reason(why=why, advice="Record for longer, or in more sessions")


def _chatter(design: Design, held: HeldOut) -> Iterator[Reason]:
    if not (held.events and chatters(held.events)):
        return
    why = f"It chatters, with {chatter(held.events)}"
    if design.scheduled:
        yield Reason(why=why, advice=LONGER_WAKING if design.setup.wake else "Try a rule, such as --debounce 2/3")
        return
    if not (rule := held.steadier):
        wary = "a lower --max-false-alarm" if design.made and design.made.cap else "a higher --false-alarm-cost"
        remedy = "a sensor that tells the classes apart" if held.many_classes else f"{wary}, or another sensor"
        yield Reason(why=why, advice=f"No rule that phiq tried steadies it and keeps its events; try {remedy}")
        return
    events, place = rule.events, " in place of its rule" if design.rule.name != "argmax" else ""
    rates = f"error {percent(rule.rates.error)}" if held.many_classes else rates_line(rule.rates)
    figures = f"{catches(events).lower()}, and has {chatter(events)} ({rates})"
    yield Reason(why=why, advice=f"Design again with {rule.flag}{place}. On unseen rows, that {figures}")


def _weak_classes(design: Design, held: HeldOut) -> Iterator[Reason]:
    errors = zip(design.labels.titles, held.class_errors or (), strict=True)
    if missed := [f"{percent(error)} of the rows with {title}" for title, error in errors if (error or 0) > MOST]:
        advice = BETTER_LOG if held.weighted else "Try --balanced or --class-costs, or add a sensor"
        yield Reason(why=f"It misses {listing(missed, 3)}", advice=advice)
    elif (held.balanced_error or 0) > (1 - GOOD_EDGE) / 2:
        why = f"It tells the classes apart poorly, with a balanced error of {percent(held.balanced_error)}"
        yield Reason(why=why, advice=BETTER_LOG)


def _baselines(held: HeldOut, censors: bool) -> Iterator[Reason]:
    if held.no_better_than_guessing:
        why = "It does not clearly beat the simplest baseline, which is to give one fixed answer"
        advice = "If a miss is worse than a false alarm, say so with --balanced or --miss-cost"
        if held.many_classes:
            advice = "If the rarer classes matter more, say so with --balanced or --class-costs"
        yield Reason(why=why, advice=BETTER_LOG if held.weighted else advice)
    even = None if censors else held.uniform_cost  # the baseline always sends, so it is no fair rival
    if even is not None and even < min(CLEARLY_LESS * held.cost, held.cost - 2 * math.sqrt(held.cost / held.rows)):
        why = "A simple baseline wins: evenly spaced thresholds do clearly better on unseen rows"
        yield Reason(why=why, advice="Log more; or, if it was tuned, keep every channel with --no-tune")


def _unsteadiness(design: Design, held: HeldOut) -> Iterator[Reason]:
    events = held.events.total if held.events else FEWEST_EVENTS
    if events < FEWEST_EVENTS:
        why = f"The log has only {count(events, 'event')}, and the next may be different"
        yield Reason(why=why, advice=f"Log at least {FEWEST_EVENTS} separate events")
    if held.drifts:
        errors = ", ".join(map(percent, held.fold_errors))
        yield Reason(why=f"The log probably drifts: its parts err {errors}", advice=MORE_CONDITIONS)
    limits = held.limits(held, design.labels)
    if wide := [f"{percent(to[1])} {kind}" for kind, rate, to in limits if to and (rate or 0) <= MOST < to[1]]:
        kinds = listing(wide, 3) if len(wide) > 2 else " and ".join(wide)
        yield Reason(why=f"A later log could have up to {kinds}", advice=MORE_CONDITIONS)
