"""Makes a Design from a log and a spec. The same steps make the final design and each fold's design."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import HeldOut, Provenance
from phiq.core.model.setup import Setup
from phiq.core.model.wake import Wake
from phiq.core.reference.drift import spread_of
from phiq.designer.assessment import operating_points as points
from phiq.designer.assessment.anomaly import with_drift
from phiq.designer.assessment.chatter import chatters, steadier
from phiq.designer.assessment.estimates import (
    held_out_estimates,
    held_out_levels,
    straight_line,
    wild_among,
    without_wild,
)
from phiq.designer.assessment.figures import provenance, with_held_out
from phiq.designer.assessment.fold_designs import FoldDesigns, in_order
from phiq.designer.assessment.held_out import held_out_figures, with_baselines
from phiq.designer.assessment.scheduled import Scheduled
from phiq.designer.assessment.suggestion import with_suggestion
from phiq.designer.assessment.verdict import judged
from phiq.designer.constraints.budget import Selections, within_budget
from phiq.designer.constraints.frontier import Tuned
from phiq.designer.constraints.sensor_costs import design_at_costs
from phiq.designer.network.nodes import with_network
from phiq.designer.problem.folds import FEWEST_FOLDS, NO_FOLD
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.period import at_log_period, check_centre_period
from phiq.designer.search.candidates import Search, families
from phiq.designer.search.selection import Selection, Split, tune
from phiq.designer.steps import fitting as steps
from phiq.designer.steps import modes as anomaly
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule, cap_by_bias, finish
from phiq.designer.steps.preparation import SEARCH_ROWS, Problem, make_problem
from phiq.designer.windows.wake import scheduled_setup
from phiq.logs.joining import joined

logger = logging.getLogger(__name__)

PARALLEL_READINGS = 5_000  # with fewer readings, starting workers costs more than it saves

Result = TypeVar("Result")
Step = tuple[Callable[[Draft], Draft], Callable[[SearchOptions], object]]
"""A step's function, and a test of whether the options call for that step."""


def always(_: SearchOptions) -> bool:
    return True


FIT_STEPS: Sequence[Step] = (
    (steps.merge_equal_rows, lambda options: options.mergeable),
    (steps.vary_rows, always),
    (steps.grow, always),
    (steps.place_thresholds, always),
    (steps.allow_for_contamination, lambda options: options.contamination),
    (steps.space_thresholds, lambda options: options.noisy),
    (steps.summarise, lambda options: options.summarises),
    (steps.add_missing_symbols, lambda options: options.missing),
    (steps.censor, lambda options: options.censors),
    (steps.adapt_to_packet_loss, lambda options: options.packet_loss and not (options.censors or options.noisy)),
    (steps.fit_scores, always),
    (steps.round_scores, always),
)

ANOMALY_FIT_STEPS: Sequence[Step] = (
    (anomaly.reserve_missing_code, lambda options: options.missing),
    (anomaly.fit_modes, always),
    (anomaly.fill_tables, always),
)
"""When every row is normal, these take the place of FIT_STEPS. `finish` follows either."""

BASELINE_STEPS: Sequence[Step] = (
    (steps.space_evenly, always),
    (steps.summarise, lambda options: options.summarises),
    (steps.add_missing_symbols, lambda options: options.missing),
    (steps.fit_scores, always),
    (steps.round_scores, always),
    (add_rule, always),
    (cap_by_bias, lambda options: options.cap),
)
"""The steps that turn a finished draft into its baseline: a design with evenly spaced thresholds."""


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1, wake: Wake | None = None) -> Design:
    """Make a design from a log and a spec, with its figures and its verdict.

    `assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds. With `wake_on_motion`, `wake` is the
    chip's interrupt, whose threshold is then set from the log.
    """
    if any(each.cost for each in spec.channel.values()):
        return design_at_costs(log, spec, partial(design_log, jobs=jobs, wake=wake))
    log = joined(log, by_readings=not spec.window)
    spec = at_log_period(spec, log)
    labels = Labels.of_levels(log.labels.column, spec.levels) if spec.target else log.labels
    spec.setup.check_alarms(labels, len(spec.levels) if spec.target else None)  # before the slow work
    problem = make_problem(log, spec, folded=assess or spec.tune)
    setup = scheduled_setup(spec, problem.windows, log, wake)
    large = problem.sample.codes.size > PARALLEL_READINGS or len(problem.inputs) > 8
    if problem.folds is None and assess:
        short = "the log has too few" if spec.target else f"a class has under {FEWEST_FOLDS}"
        logger.warning(f"{short} rows, so nothing was tuned or held out; log more")
    jobs = jobs if spec.tune and large else None
    make = partial(_designed, log=log, spec=spec, setup=setup, jobs=jobs)
    design, made = within_budget(partial(_select, jobs=jobs), make, problem, spec, assess)
    design = judged(design.replace(name=spec.name, labels=labels, setup=setup, made=made))
    sampled = log.unaveraged or log
    design = design.with_inputs(map(sampled.with_range, design.inputs))
    if assess:
        design = design.replace(made=design.made and design.made.replace(spread=spread_of(design, sampled)))
    return with_suggestion(design, log)


def run(sequence: Sequence[Step], draft: Draft) -> Draft:
    for step, wanted in sequence:
        if wanted(draft.options):
            draft = step(draft)
    return draft


def _fitted(draft: Draft) -> Draft:
    return run(ANOMALY_FIT_STEPS if draft.options.anomaly else FIT_STEPS, draft)


def _select(problem: Problem, jobs: int | None) -> Tuned:
    """Return what tuning chooses for the rows outside each fold, and under None for all the rows."""
    if not (folds := problem.folds) or not problem.options.tune or problem.options.anomaly:
        return Tuned()
    splits, tuned = [], problem.sample.thinned(SEARCH_ROWS, problem.options.seed)
    for k in range(folds.total):
        inside, outside = (tuned[0].rows(rows) for rows in (folds.of_row[tuned[1]] == k, folds.of_row[tuned[1]] != k))
        test, training = (problem.for_search(problem.varied(rows, rows)) for rows in (inside, outside))
        splits.append(Split(Search(training, problem.options, problem.prices), test, inside))
    return Tuned.of(tune(splits, families(problem.options), jobs))


def _designed(
    problem: Problem, selections: Selections, assess: bool, log: Log, spec: Spec, setup: Setup, jobs: int | None
) -> tuple[Design, Provenance]:
    """Make the design, and the folds' designs if they are needed for its figures or for an anomaly design's cap."""
    folds = problem.folds
    logger.info("Fitting the design")
    fitted = _fitted(Draft.start(problem, problem.sample, problem.sample, selections.get(None)))
    if not (folds and (assess or spec.anomaly)):
        design = _assembled(draft := finish(fitted), spec)
        sleep = Scheduled.of(design, setup, problem, log).figures() if setup.scheduled else None
        return design, provenance(draft, design, log, spec).replace(sleep=sleep)
    logger.info("Measuring it on held-out rows")
    if spec.target:
        return _with_estimates(finish(fitted), selections, log, spec, jobs)
    results = _on_folds(_decide_fold, problem, selections, jobs)
    designs = FoldDesigns(problem, [each.fitted for each in results])
    usual = in_order([each.decisions for each in results], problem)
    finish_under_cap, decisions = designs.under_cap(usual[0])
    design, uniform = _assembled(draft := finish_under_cap(fitted), spec), usual[-1]
    made = provenance(draft, design, log, spec)
    if setup.scheduled:
        scheduled = Scheduled.of(design, setup, problem, log)
        made = made.replace(sleep=scheduled.figures(decisions))
        decisions = scheduled.held_out([finish_under_cap(each).design for each in designs.drafts()])
        uniform = scheduled.held_out([each.baseline for each in results if each.baseline])
    if not assess:
        return design, made
    if made.only_answer is not None:  # a constant answer's rates are known, and the folds' would mislead
        decisions = np.full(len(decisions), float(made.only_answer))
    held = held_out_figures(decisions, problem)
    if spec.anomaly:
        return design, with_drift(with_held_out(made, held, decisions, problem), usual[0], problem)
    held = with_baselines(held, decisions, uniform, problem)
    if not setup.scheduled:  # other options would be measured on a node that never sleeps
        held = _with_remedies(held, designs, log, spec, jobs)
    return design, with_held_out(made, held, decisions, problem)


def _with_estimates(
    draft: Draft, selections: Selections, log: Log, spec: Spec, jobs: int | None
) -> tuple[Design, Provenance]:
    """Return a finished estimator, with the held-out figures of its number and of its levels."""
    problem, design = draft.problem, _assembled(draft, spec)
    assert problem.folds
    held = problem.judged_on(problem.folds.of_row != NO_FOLD)
    answers = in_order(_on_folds(_estimate_fold, problem, selections, jobs), held)
    wild = wild_among(held.sample, answers[0], problem)
    (estimates, line, levels), problem = answers[:, ~wild], held.judged_on(~wild)
    made = provenance(draft, design, log, spec)
    assert made.estimate
    if wild.any():
        made = made.replace(estimate=without_wild(made.estimate, draft, held.sample.rows(wild)))
    assert made.estimate
    made = made.replace(estimate=made.estimate.replace(held_out=held_out_estimates(estimates, line, problem)))
    if spec.levels:
        made = with_held_out(made, held_out_levels(levels, design, problem), levels, problem)
    return design, made


def _assembled(draft: Draft, spec: Spec) -> Design:
    """Return the draft's design with its network and its window added."""
    problem = draft.problem
    design = with_network(draft.rounded, draft.node_scores, problem.options.nodes, spec)
    design = problem.windows.fitted(design) if problem.windows else design
    check_centre_period(design)
    return design


def _with_remedies(held: HeldOut, designs: FoldDesigns, log: Log, spec: Spec, jobs: int | None) -> HeldOut:
    """Try the options that could cure chatter or too many misses, and add what they give."""
    problem = designs.problem
    if held.events and chatters(held.events):
        held = held.replace(steadier=steadier(held.events, designs))
    if log.unseen_events or not points.worth_showing(held, spec):  # no threshold catches an event between samples
        return held
    others = in_order(_on_folds(_decide_fold_at_points, problem, {}, jobs), problem)
    return held.replace(operating_points=points.operating_points(others, problem.sample.positive, spec, held))


def _on_folds(
    work: Callable[[Problem, Bools, Selection | None], Result],
    problem: Problem,
    selections: Selections,
    jobs: int | None,
) -> list[Result]:
    """Call `work` once for each fold, with a mask of the rows to leave out, and return the results."""
    folds = problem.folds
    assert folds
    problem = replace(problem, options=replace(problem.options, loss=problem.options.loss.by_newton()))
    each = (delayed(work)(problem, test, selections.get(k)) for k, test in enumerate(folds.tests))
    return list(Parallel(jobs)(each))


class _FoldResult(NamedTuple):
    fitted: dict[str, Any]
    decisions: Floats
    """The decisions on the fold's rows: a row for the design, and one for any baseline."""
    baseline: Design | None


def _decide_fold(problem: Problem, test: Bools, selection: Selection | None) -> _FoldResult:
    """Make a design without the `test` rows, and a baseline if there are classes to fit it to. Decide those rows."""
    fitted, unseen = _fitted(Draft.without(problem, test, selection)), problem.sample.rows(test)
    ours = finish(fitted)
    if problem.options.anomaly:
        return _FoldResult(fitted.fitted, ours.decisions(unseen)[None], None)
    baseline = run(BASELINE_STEPS, ours)
    return _FoldResult(fitted.fitted, np.array([each.decisions(unseen) for each in (ours, baseline)]), baseline.design)


def _estimate_fold(problem: Problem, test: Bools, selection: Selection | None) -> Floats:
    """Make an estimator without the `test` rows. Return their estimates, a straight line's, and their levels."""
    ours, unseen = finish(_fitted(Draft.without(problem, test, selection))), problem.sample.rows(test)
    return np.array([ours.estimates(unseen), straight_line(ours, unseen), ours.decisions(unseen)])


def _decide_fold_at_points(problem: Problem, test: Bools, _: Selection | None) -> Floats:
    """Return the test rows' alarms from quick designs made without them: one balanced, and one under each cap."""
    training, unseen = problem.sample.rows(~test), problem.sample.rows(test)
    balanced, strict = (finish(_fitted(points.quick_start(problem, training, p))) for p in (0.5, points.CAP_PRIOR))
    return np.array([balanced.decisions(unseen), *points.alarms_under_caps(strict, unseen)])
