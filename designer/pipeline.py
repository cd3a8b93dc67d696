"""Makes a Design from a log and a spec. The same steps make the final design and each fold's design."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOut, Provenance
from phiq.core.model.setup import Setup
from phiq.core.model.wake import Wake
from phiq.core.reference.drift import spread_of
from phiq.designer.assessment import operating_points as points
from phiq.designer.assessment.allowance import with_allowance
from phiq.designer.assessment.anomaly import anomaly_provenance, held_out_false_alarms
from phiq.designer.assessment.chatter import chatters, steadier
from phiq.designer.assessment.figures import provenance, with_held_out
from phiq.designer.assessment.fold_designs import FoldDesigns, in_order, with_options
from phiq.designer.assessment.held_out import held_out_figures
from phiq.designer.assessment.scheduled import Scheduled
from phiq.designer.assessment.suggestion import with_suggestion
from phiq.designer.assessment.verdict import judged
from phiq.designer.constraints.budget import Selections, within_budget
from phiq.designer.constraints.frontier import Tuned
from phiq.designer.constraints.sensor_costs import design_at_costs
from phiq.designer.network.nodes import with_network
from phiq.designer.problem.folds import FEWEST_FOLDS, Folds
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.period import at_log_period, check_centre_period
from phiq.designer.search.candidates import Search, families
from phiq.designer.search.selection import Selection, Split, tune
from phiq.designer.steps import fitting as steps
from phiq.designer.steps import modes as anomaly
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import SEARCH_ROWS, Problem, make_problem
from phiq.designer.windows.wake import scheduled_setup
from phiq.logs.joining import joined

logger = logging.getLogger(__name__)

FOLD_ROWS = 50_000  # the most rows that a fold's design is fitted on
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

FINISH_STEPS: Sequence[Step] = (
    (steps.add_debounce, lambda options: options.debounce),
    (steps.add_hysteresis, lambda options: options.hysteresis or options.hold > 1),
    (steps.add_cusum, lambda options: options.false_alarm_every),
    (steps.cap_false_alarms, lambda options: options.cap),
)
"""The cap is last, so that it holds for the final decision."""

STEPS = (*FIT_STEPS, *FINISH_STEPS)

ANOMALY_FIT_STEPS: Sequence[Step] = (
    (anomaly.reserve_missing_code, lambda options: options.missing),
    (anomaly.fit_modes, always),
)
"""When every row is normal, ANOMALY_FIT_STEPS and ANOMALY_FINISH_STEPS take the place of STEPS."""

ANOMALY_FINISH_STEPS: Sequence[Step] = (
    (anomaly.fill_tables, always),
    (steps.add_debounce, lambda options: options.debounce),
    (steps.add_hysteresis, lambda options: options.hold > 1),
    (anomaly.set_threshold, always),
)

BASELINE_STEPS: Sequence[Step] = (
    (steps.space_evenly, always),
    (steps.summarise, lambda options: options.summarises),
    (steps.add_missing_symbols, lambda options: options.missing),
    (steps.fit_scores, always),
    (steps.round_scores, always),
    (steps.add_debounce, lambda options: options.debounce),
    (steps.add_hysteresis, lambda options: options.hysteresis or options.hold > 1),
    (steps.add_cusum, lambda options: options.false_alarm_every),
    (steps.cap_by_bias, lambda options: options.cap),
)
"""The steps that turn a finished draft into its baseline: a design with evenly spaced thresholds."""


def design_log(log: Log, spec: Spec, *, assess: bool = True, jobs: int | None = -1, wake: Wake | None = None) -> Design:
    """Make a design from a log and a spec, with its figures and its verdict.

    `assess` asks for held-out figures. `jobs` is joblib's `n_jobs`, for the folds. With `wake_on_motion`, `wake` is the
    chip's interrupt, whose threshold is then set from the log.
    """
    if any(each.cost for each in spec.channel.values()):
        return design_at_costs(log, spec, partial(design_log, jobs=jobs))
    log = joined(log, by_readings=not spec.window)
    spec = at_log_period(spec, log)
    spec.setup.alarms(log.labels)  # refuses a wrong class name before the slow work
    problem = make_problem(log, spec, folded=assess or spec.tune)
    setup = scheduled_setup(spec, problem.windows, log, wake)
    large = problem.sample.codes.size > PARALLEL_READINGS or len(problem.inputs) > 8
    if problem.folds is None and assess:
        logger.warning(f"a class has under {FEWEST_FOLDS} rows, so nothing was tuned or held out; log more")
    jobs = jobs if spec.tune and large else None
    tuned = _select(problem, problem.folds, jobs) if problem.folds and spec.tune and not spec.anomaly else Tuned()
    make = partial(_from_normal_rows if spec.anomaly else _from_classes, log=log, spec=spec, setup=setup, jobs=jobs)
    design, made = within_budget(make, problem, tuned, spec, assess)
    made = made.replace(lengths=problem.lengths)
    design = judged(design.replace(name=spec.name, labels=log.labels, setup=setup, made=made))
    design = design.with_inputs(map(log.with_range, design.inputs))
    if assess:
        design = design.replace(made=design.made and design.made.replace(spread=spread_of(design, log)))
    return with_suggestion(design, log)


def run(sequence: Sequence[Step], draft: Draft) -> Draft:
    for step, wanted in sequence:
        if wanted(draft.options):
            draft = step(draft)
    return draft


def _select(problem: Problem, folds: Folds, jobs: int | None) -> Tuned:
    """Return what tuning chooses for the rows outside each fold, and under None for all the rows."""
    splits, tuned = [], problem.sample.thinned(SEARCH_ROWS, problem.options.seed)
    for k in range(folds.total):
        inside, outside = (tuned[0].rows(rows) for rows in (folds.of_row[tuned[1]] == k, folds.of_row[tuned[1]] != k))
        test, training = (problem.for_search(problem.varied(rows, rows)) for rows in (inside, outside))
        splits.append(Split(Search(training, problem.options, problem.prices), test, inside))
    return Tuned.of(tune(splits, families(problem.options), jobs))


def _from_classes(
    problem: Problem, selections: Selections, assess: bool, log: Log, spec: Spec, setup: Setup, jobs: int | None
) -> tuple[Design, Provenance]:
    folds = problem.folds
    logger.info("Fitting the design")
    fitted = run(FIT_STEPS, Draft.start(problem, problem.sample, problem.sample, selections.get(None)))
    if not (folds and assess):
        design = _assembled(draft := run(FINISH_STEPS, fitted), spec)
        made = provenance(draft, design, log, spec)
        return design, made.replace(
            sleep=Scheduled.of(design, setup, problem, log).figures()
        ) if setup.scheduled else made
    logger.info("Measuring it on held-out rows")
    kept, decided, baselines = zip(*_on_folds(_decide_fold, problem, selections, jobs), strict=True)
    designs, (ours, baseline) = FoldDesigns(problem, kept, partial(run, FINISH_STEPS)), in_order(decided, problem)
    tighter, ours = designs.under_cap({}, ours)
    draft = replace(run(FINISH_STEPS, with_options(fitted, tighter)), options=fitted.options)
    made = provenance(draft, design := _assembled(draft, spec), log, spec)
    if setup.scheduled:
        scheduled = Scheduled.of(design, setup, problem, log)
        made, baseline = made.replace(sleep=scheduled.figures(ours)), scheduled.held_out(baselines)
        ours = scheduled.held_out([each.design for each, _ in designs.finished(tighter)])
    if made.training.only_answer is not None:  # a constant answer's rates are known, and the folds' would mislead
        ours[:] = made.training.only_answer
    return design, with_held_out(made, _held_out(ours, baseline, designs, log, spec, jobs))


def _from_normal_rows(
    problem: Problem, _: Selections, assess: bool, log: Log, spec: Spec, setup: Setup, jobs: int | None
) -> tuple[Design, Provenance]:
    logger.info("Fitting the design")
    fitted = run(ANOMALY_FIT_STEPS, Draft.start(problem, problem.sample, problem.sample, None))
    logger.info("Measuring it on held-out rows")
    allowed = with_allowance(fitted, _on_folds(_fit_normal_fold, problem, {}, jobs), partial(run, ANOMALY_FINISH_STEPS))
    made = anomaly_provenance(allowed, design := _assembled(allowed.draft, spec), log, spec)
    if setup.scheduled:
        scheduled = Scheduled.of(design, setup, problem, log)
        made = made.replace(sleep=scheduled.figures(allowed.alarms))
        allowed = allowed._replace(alarms=scheduled.held_out(allowed.fold_designs))
    decided = problem.windows.log if problem.windows else log
    return design, with_held_out(made, held_out_false_alarms(allowed, decided)) if assess else made


def _assembled(draft: Draft, spec: Spec) -> Design:
    """Return the draft's design with its network and its window added."""
    problem = draft.problem
    design = with_network(draft.rounded, draft.node_scores, problem.options.nodes, spec)
    design = problem.windows.fitted(design) if problem.windows else design
    check_centre_period(design)
    return design


def _held_out(ours: Floats, baseline: Floats, designs: FoldDesigns, log: Log, spec: Spec, jobs: int | None) -> HeldOut:
    """Compute the held-out figures, and try the options that could cure chatter or too many misses."""
    problem, alarming = designs.problem, spec.setup.alarms(log.labels)
    decided = problem.windows.log if problem.windows else log
    held = held_out_figures(ours, baseline, problem, decided, alarming)
    if spec.every or spec.wake_on_motion:  # the other options would be measured on a node that never sleeps
        return held
    if held.events and chatters(held.events):
        held = held.replace(steadier=steadier(held.events, designs, decided, alarming))
    if log.unseen_events or not points.worth_showing(held, spec):  # no threshold catches an event between samples
        return held
    others = in_order(_on_folds(_decide_fold_at_points, problem, {}, jobs), problem)
    return held.replace(operating_points=points.operating_points(others, problem.sample.positive, spec, held))


def _on_folds(
    work: Callable[[Problem, Bools, Selection | None], Result],
    problem: Problem,
    selections: Mapping[int | None, Selection],
    jobs: int | None,
) -> list[Result]:
    """Call `work` once for each fold, with a mask of the rows to leave out, and return the results."""
    folds = problem.folds
    assert folds
    problem = replace(problem, options=replace(problem.options, loss=problem.options.loss.by_newton()))
    each = (delayed(work)(problem, folds.of_row == k, selections.get(k)) for k in range(folds.total))
    return list(Parallel(jobs)(each))


def _decide_fold(problem: Problem, test: Bools, selection: Selection | None) -> tuple[dict[str, Any], Floats, Design]:
    """Make a design and its baseline without the `test` rows, and decide those rows with both.

    Returns the design's `Draft.fitted`, a row of alarms for each of the two, and the baseline design.
    """
    training, unseen = problem.sample.rows(~test), problem.sample.rows(test)
    thinned = training.thinned(FOLD_ROWS, problem.options.seed)[0]
    # Thinning would break up the runs of errors that a rule with memory has to withstand.
    fitted = run(
        FIT_STEPS, Draft.start(problem, training if problem.options.remembers else thinned, thinned, selection)
    )
    ours = run(FINISH_STEPS, fitted)
    baseline = run(BASELINE_STEPS, ours)
    alarms = np.array([each.trace(unseen).alarms(each.design) for each in (ours, baseline)])
    return fitted.fitted, alarms, baseline.design


def _fit_normal_fold(problem: Problem, test: Bools, _: Selection | None) -> Draft:
    training = problem.sample.rows(~test)
    return run(ANOMALY_FIT_STEPS, Draft.start(problem, training, training, None))


def _decide_fold_at_points(problem: Problem, test: Bools, _: Selection | None) -> Floats:
    """Return the test rows' alarms from quick designs made without them: one balanced, and one under each cap."""
    training, unseen = problem.sample.rows(~test), problem.sample.rows(test)
    balanced, wary = (run(STEPS, points.quick_start(problem, training, prior)) for prior in (0.5, points.CAP_PRIOR))
    return np.array([balanced.trace(unseen).alarms(balanced.design), *points.alarms_under_caps(wary, unseen)])
