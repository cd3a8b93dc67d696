"""An anomaly design that learns what is normal at its site. Its log only shows which features to use, and how."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly
from phiq.core.model.site import Learn
from phiq.core.reference.scoring import rates_of
from phiq.core.reference.site import peak_distance
from phiq.core.words import count
from phiq.designer.assessment.figures import with_held_out
from phiq.designer.assessment.held_out import held_out_figures
from phiq.designer.constraints.budget import Made
from phiq.designer.kinds.anomaly import ANOMALY
from phiq.designer.kinds.job import Job, Kind
from phiq.designer.problem.folds import assign_folds
from phiq.designer.search.rounding import Rounded
from phiq.designer.site.learning import FEWEST_DECISIONS, NO_MARGIN, as_logged, fit_learn, runs_of, usual_length
from phiq.designer.site.limits import stated_length
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule
from phiq.designer.steps.preparation import Problem
from phiq.logs.sites import with_visits

MOST_LESSONS = 8  # the stretches of each run that the node is tried on
MARGINS = range(NO_MARGIN, 256)


def _prepare(log: Log, spec: Spec, folded: bool) -> Problem:
    fewest = round(2 * FEWEST_DECISIONS * spec.samples_a_decision)
    return ANOMALY.prepare(with_visits(log, 0, fewest), spec, folded)


def _fit(draft: Draft) -> Draft:
    """Make the design with the least margin that keeps to the cap, whichever stretch of a run the node learns on."""
    problem, count_of = draft.problem, len(draft.options.levels)
    inputs, (runs, length) = draft.inputs[:count_of], _runs(problem)
    learn = fit_learn(
        inputs, [problem.sample.codes[rows, :count_of] for rows in runs], length, draft.options.tactics.margins.beyond
    )
    draft = add_rule(replace(draft, integers=Rounded(as_logged(inputs, learn), list(range(count_of)), 1)))
    lessons, rule = _lessons(problem, learn, runs), draft.design.rule

    def holds(margin: int) -> bool:
        alarms = [_alarms(draft.design.replace(learn=learn.replace(margin=margin)), each) for each in lessons]
        first = np.concatenate([own[0] for own in alarms])
        return bool(max(np.concatenate([*map(np.concatenate, alarms)]).mean(), first.mean()) <= draft.options.cap)

    learn = learn.replace(margin=MARGINS[min(bisect_left(MARGINS, True, key=holds), len(MARGINS) - 1)])
    return draft.with_design(as_logged(inputs, learn).replace(rule=rule))


def _runs(problem: Problem) -> tuple[list[Ints], int]:
    """Return the sample's runs of one mode that are long enough to learn on and be tested, and how long that takes."""
    log, place, spec = problem.columns.log, problem.sample.place, problem.spec
    order = np.argsort(place)
    visits = log.sites[place[order]] * len(log.visits) + log.modes[place[order]]
    runs = [order[rows] for rows in runs_of(problem.sample.codes[order], visits)]
    length = stated_length(spec, spec.samples_a_decision, 4) or usual_length(runs)
    if not (long := [rows for rows in runs if len(rows) >= 2 * length]):
        raise InputError(
            f"the log has at most {count(max(map(len, runs)), problem.columns.tactics.row)} of one kind of normal "
            f"running. Learning takes {length:,}, and testing it as many; log for longer, or shorten --adapt-for"
        )
    return long, length


Lesson = tuple[int, Ints]
"""The peak distance of the stretch that the node learnt on, and the distances of the run's other rows."""


def _lessons(problem: Problem, learn: Learn, runs: list[Ints]) -> list[list[Lesson]]:
    """Let the node learn on some stretches of each run, beginning with its first."""
    found = []
    for codes in (problem.sample.codes[rows, : len(learn.channels)] for rows in runs):
        starts = np.unique(np.linspace(0, len(codes) // learn.length - 1, MOST_LESSONS).round()) * learn.length
        found.append([_lesson(learn, codes, slice(at, at + learn.length)) for at in starts.astype(int)])
    return found


def _lesson(learn: Learn, codes: Ints, stretch: slice) -> Lesson:
    symbols = learn.symbols(np.delete(codes, stretch, axis=0), codes[stretch].min(axis=0), codes[stretch].max(axis=0))
    return peak_distance(learn, codes[stretch]), learn.points(symbols).sum(axis=1)


def _alarms(design: Design, lessons: list[Lesson]) -> list[Floats]:
    assert design.learn
    scores = (distances[:, None] - design.learn.threshold(peak) for peak, distances in lessons)
    return [reference.decisions(design.rule, own).astype(np.float64) for own in scores]


def _complete(job: Job, draft: Draft, assess: bool) -> Made:
    """Report what a node gives that learns on the start of each run, and decides the rest."""
    problem, learn, runs = draft.problem, draft.design.learn, _runs(draft.problem)[0]
    assert learn
    modes = int(np.bincount(problem.columns.log.sites[problem.sample.place[[rows[0] for rows in runs]]]).max())
    decisions, judged = np.zeros(len(problem.sample)), np.zeros(len(problem.sample), bool)
    for rows, lessons in zip(runs, _lessons(problem, learn, runs), strict=True):
        decisions[rows[learn.length :]], judged[rows[learn.length :]] = _alarms(draft.design, lessons[:1])[0], True
    decisions, problem = decisions[judged], problem.judged_on(judged)
    design, made = job.assembled(draft, rates_of(decisions, problem.sample.classes, problem.options.alarming))
    ranges = {channel.name: (own.low, own.high) for channel, own in zip(design.channels, learn.channels, strict=True)}
    made = made.replace(
        search=f"ranges and a threshold that the node learns, tried on {count(len(runs), 'run')} of normal rows",
        solver="none",
        anomaly=Anomaly(max_false_alarm=problem.options.cap, ranges=ranges, drifting=(), modes_taught=modes),
    )
    folds = assign_folds(problem.sample.classes, np.zeros(len(decisions), np.int64))
    if not (assess and folds.total):
        return design, made
    problem = replace(problem, folds=folds._replace(how="the rows after the stretch that the node learns on"))
    return design, with_held_out(made, held_out_figures(decisions, problem), decisions, problem)


def _smaller(problem: Problem, design: Design, _: float) -> Problem | None:
    """Drop the last of a window's features, unless the user chose them."""
    if problem.spec.features or len(design.window_features) < 2:
        return None
    return replace(problem, options=replace(problem.options, levels=problem.options.levels[:-1]))


LEARNING = Kind(_prepare, _fit, _complete, tunes=False, smaller=_smaller)
