"""Detects a decision that chatters, and finds a rule that would steady it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.log import Log
from phiq.core.model.provenance import SuggestedRule
from phiq.core.model.rates import Events, Rates
from phiq.core.model.rules import Debounce
from phiq.core.reference.scoring import count_events
from phiq.designer.assessment.fold_designs import Changes, FoldDesigns
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.trace import Timeline

FALSE_SHARE, FLIPS = 0.5, 2  # the most false alarms for each event, and flips for each flip of the label
STRAY = 2  # false alarms that any log may have
CALM = 0.25  # a rule within this share of those limits is steady enough to be chosen for its speed
KEPT = 0.9  # the share of the caught events that a rule must still catch
VOTES = ((2, 3), (3, 4), (3, 5), (4, 6), (4, 7), (5, 9), (6, 9), (8, 15), (10, 15), (12, 23), (16, 31), (21, 31))
DEBOUNCES_MEASURED = 2
HYSTERESIS_ROWS = 50_000  # beyond which choosing its margins on each fold would slow the design too much

NO_RULE: Changes = {"debounce": None, "hysteresis": False, "hold": 1, "false_alarm_every": None}


def _excess(events: Events) -> float:
    """Return false alarms or needless flips, whichever are worse, as a share of the limit for a steady design."""
    due = max(events.label_flips, events.total)  # an event that fills its recording has no flip
    false_alarms = events.false_alarms / max(FALSE_SHARE * events.total, STRAY)
    return max(false_alarms, (events.flips - due) / max((FLIPS - 1) * due, 2 * STRAY))


def chatters(events: Events | None) -> bool:
    return events is not None and _excess(events) > 1


def steadier(held: Events, designs: FoldDesigns, log: Log, alarming: tuple[bool, ...]) -> SuggestedRule | None:
    """Find a rule that stops the chatter and keeps the events, or return None. `log` has a row for each decision."""
    problem = designs.problem
    assert problem.sample.place is not None
    codes = log.readings.astype(np.int64) if problem.windows else log.scaled(problem.inputs)[0]
    whole = Sample(codes, log.classes.clip(min=0), np.ones(len(codes)), np.isnan(log.readings))
    designs = replace(designs, problem=replace(problem, timeline=Timeline(whole, log.recordings)))
    log, votes = log.rows(problem.sample.place), designs.alarms(NO_RULE).round().astype(np.int64)
    for flag, rule in _worth_measuring(votes, log, alarming, problem.options, held.caught):
        changes = {**NO_RULE, **rule}
        decisions = designs.under_cap(changes, designs.alarms(changes))[1]
        if _mends(events := count_events(decisions.astype(np.int64), log, alarming), held.caught):
            return SuggestedRule(flag=flag, rates=Rates.of(decisions, log.classes), events=events)
    return None


def _mends(events: Events, caught: int) -> bool:
    return not chatters(events) and events.caught >= KEPT * caught


def _worth_measuring(
    votes: Ints, log: Log, alarming: tuple[bool, ...], options: SearchOptions, caught: int
) -> Iterator[tuple[str, Changes]]:
    """Yield the rules worth measuring: the debounces that do best in a quick test on `votes`, then hysteresis."""
    scores, ranked = np.eye(options.classes, dtype=np.int64)[votes, 1:], []
    for needed, window in VOTES:
        rule = Debounce(needed=needed, window=window)
        events = count_events(reference.decisions(rule, scores, log.recordings), log, alarming)
        if _mends(events, caught) and rule != options.debounce:
            ranked.append(((events.caught < caught, max(_excess(events), CALM)), rule))
    for _, rule in sorted(ranked, key=lambda each: each[0])[:DEBOUNCES_MEASURED]:
        yield f"--debounce {rule.needed}/{rule.window}", {"debounce": rule}
    refused = options.many_classes or (options.cap and options.cap.confidence)
    if not (refused or options.hysteresis) and len(votes) <= HYSTERESIS_ROWS:
        yield "--hysteresis", {"hysteresis": True}
