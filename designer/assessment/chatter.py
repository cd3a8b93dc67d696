"""Detects a decision that chatters, and finds a rule that would steady it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.provenance import SuggestedRule
from phiq.core.model.rates import Events, Rates
from phiq.core.model.rules import Debounce
from phiq.core.reference.scoring import count_events
from phiq.designer.assessment.fold_designs import FoldDesigns
from phiq.designer.problem.options import SearchOptions
from phiq.designer.steps.finishing import finish

FALSE_SHARE, FLIPS = 0.5, 2  # the most false alarms for each event, and flips for each flip of the label
STRAY = 2  # false alarms that any log may have
CALM = 0.25  # a rule within this share of those limits is steady enough to be chosen for its speed
KEPT = 0.9  # the share of the caught events that a rule must still catch
VOTES = ((2, 3), (3, 4), (3, 5), (4, 6), (4, 7), (5, 9), (6, 9), (8, 15), (10, 15), (12, 23), (16, 31), (21, 31))
DEBOUNCES_MEASURED = 2
HYSTERESIS_ROWS = 50_000  # beyond which choosing its margins on each fold would slow the design too much

NO_RULE = {"debounce": None, "hysteresis": False, "hold": 1, "false_alarm_every": None}


def _excess(events: Events) -> float:
    """Return false alarms or needless flips, whichever are worse, as a share of the limit for a steady design."""
    due = max(events.label_flips, events.total)  # an event that fills its recording has no flip
    false_alarms = events.false_alarms / max(FALSE_SHARE * events.total, STRAY)
    return max(false_alarms, (events.flips - due) / max((FLIPS - 1) * due, 2 * STRAY))


def chatters(events: Events | None) -> bool:
    return events is not None and _excess(events) > 1


def steadier(held: Events, designs: FoldDesigns) -> SuggestedRule | None:
    """Find a rule that stops the chatter and keeps the events, or return None."""
    problem, alarming = designs.problem, designs.problem.options.alarming
    designs = replace(designs, problem=replace(problem, timeline=problem.columns.timeline())).with_options(**NO_RULE)
    log = problem.columns.log.rows(problem.sample.place)
    votes = designs.decisions(map(finish, designs.drafts())).round().astype(np.int64)
    for flag, rule in _worth_measuring(votes, log, problem.options, held.caught):
        with_rule = designs.with_options(**rule)
        try:
            decisions = with_rule.under_cap(with_rule.decisions(map(finish, with_rule.drafts())))[1]
        except InputError:  # the log is too short to confirm the cap under this rule
            continue
        if _mends(events := count_events(decisions.astype(np.int64), log, alarming), held.caught):
            return SuggestedRule(flag=flag, rates=Rates.of(decisions, log.classes), events=events)
    return None


def _mends(events: Events, caught: int) -> bool:
    return not chatters(events) and events.caught >= KEPT * caught


def _worth_measuring(
    votes: Ints, log: Log, options: SearchOptions, caught: int
) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield the rules worth measuring: the debounces that do best in a quick test on `votes`, then hysteresis."""
    scores, ranked = np.eye(options.classes, dtype=np.int64)[votes, 1:], []
    for needed, window in VOTES:
        rule = Debounce(needed=needed, window=window)
        events = count_events(reference.decisions(rule, scores, log.recordings), log, options.alarming)
        if _mends(events, caught) and rule != options.debounce:
            ranked.append(((events.caught < caught, max(_excess(events), CALM)), rule))
    for _, rule in sorted(ranked, key=lambda each: each[0])[:DEBOUNCES_MEASURED]:
        yield f"--debounce {rule.needed}/{rule.window}", {"debounce": rule}
    if not options.hysteresis and len(votes) <= HYSTERESIS_ROWS:
        yield "--hysteresis", {"hysteresis": True}
