"""A design that tells classes apart. Its held-out figures are set beside a baseline's, and remedies are tried."""

from dataclasses import replace
from typing import Any

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOut
from phiq.core.model.rates import Rates
from phiq.core.reference.scoring import rates_of
from phiq.designer.assessment import operating_points as points
from phiq.designer.assessment.bounds import bounds
from phiq.designer.assessment.chatter import chatters, steadier
from phiq.designer.assessment.figures import alarm_rates, as_reported, with_held_out
from phiq.designer.assessment.fold_designs import FoldDesigns
from phiq.designer.assessment.held_out import held_out_figures, with_baselines
from phiq.designer.assessment.suggestion import with_suggestion
from phiq.designer.constraints.budget import Made
from phiq.designer.kinds.job import Job, Kind
from phiq.designer.problem.options import RIDGES
from phiq.designer.rules.false_alarms import cap_figures
from phiq.designer.search.candidates import CONSTANT, evenly_spaced
from phiq.designer.search.model import Model
from phiq.designer.search.rounding import round_model
from phiq.designer.search.selection import Selection
from phiq.designer.steps import fitting
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule, cap_by_bias, finish
from phiq.designer.steps.preparation import Problem, make_problem


def _fit(draft: Draft) -> Draft:
    return _rounded(fitting.fit(draft))


def _rounded(draft: Draft) -> Draft:
    rounded = round_model(draft.model, draft.received or draft.rows, draft.options.loss, draft.inputs)
    return replace(draft, integers=rounded.censored(draft.censoring))


def _complete(job: Job, fitted: Draft, assess: bool) -> Made:
    if not assess:
        return _with_figures(job, finish(fitted))
    problem = fitted.problem
    kept, baselines, by_fold = zip(*job.on_folds(_decide_fold, problem), strict=True)
    designs, (usual, uniform) = FoldDesigns(problem, kept), problem.folds.in_order(by_fold)
    finish_under_cap, decisions = designs.under_cap(usual)
    design, made = _with_figures(job, finish_under_cap(fitted), decisions)
    if job.setup.scheduled:
        scheduled = job.scheduled(design, problem)
        decisions, uniform = scheduled.held_out(designs.finished(finish_under_cap)), scheduled.held_out(baselines)
    decisions = as_reported(decisions, made)
    held = with_baselines(held_out_figures(decisions, problem), decisions, uniform, problem)
    if not job.setup.scheduled:  # other options would be measured on a node that never sleeps
        held = _with_remedies(held, designs, job)
    return design, with_held_out(made, held, decisions, problem)


def _with_figures(job: Job, draft: Draft, awake: Floats | None = None) -> Made:
    """Return a finished draft's design, with its training figures, those of any cap, and its bounds."""
    problem, options = draft.problem, draft.options
    rows, counts = problem.sample.merged() if options.mergeable and not options.remembers else (problem.sample, None)
    whole = problem.whole if counts is None else rows
    decisions = draft.decisions(whole)
    design, made = job.assembled(draft, rates_of(decisions, whole.classes, options.alarming, counts), awake)
    if options.cap:
        cap = cap_figures(draft.sensed, whole if draft.node_scores else draft.as_received(whole), options)
        made = made.replace(cap=cap.replace(training=alarm_rates(decisions, whole, options)))
    if not draft.node_scores:  # the bounds would count only the centre's thresholds and scores
        training = Rates.of(draft.decisions(rows), rows.classes) if problem.holdout else made.training
        made = made.replace(bounds=bounds(draft.rounded, draft.as_received(rows), training, options))
    return design, made.replace(contamination=options.contamination or None)


def _decide_fold(problem: Problem, test: Bools, selection: Selection | None) -> tuple[dict[str, Any], Design, Floats]:
    """Make a design and its baseline without the `test` rows. Return its fit, the baseline, and both's decisions."""
    fitted, unseen = _fit(Draft.without(problem, test, selection)), problem.sample.rows(test)
    baseline = _baseline(ours := finish(fitted))
    return fitted.fitted, baseline.design, np.array([ours.decisions(unseen), baseline.decisions(unseen)])


def _baseline(draft: Draft) -> Draft:
    """Make a design with the draft's bits, but evenly spaced thresholds, additive scores and no censoring."""
    options, rows = draft.problem.options, draft.training
    levels = {c: channel.levels - options.missing for c, channel in draft.sensed.items()}
    if not (options.budgeted or options.tactics.pooled):
        most = max(1 << max(channel.bits for channel in draft.sensed.values()), 4)
        levels = {c: min(own, most) for c, own in enumerate(options.levels)}
    always_sending = tuple(replace(node, max_send=None) for node in options.nodes)
    even = replace(
        Draft.start(draft.problem, rows, rows, None),
        options=replace(options, fusion="additive", centre_fusion="additive", nodes=always_sending),
        model=Model().with_quantizers({c: evenly_spaced(rows, c, n) for c, n in levels.items()}),
        candidate=CONSTANT._replace(ridge=min(RIDGES[0], *options.ridges)),
    )
    even = add_rule(_rounded(fitting.fit_scores(fitting.as_sent(even))))
    return cap_by_bias(even, options.cap) if options.cap else even


def _with_remedies(held: HeldOut, designs: FoldDesigns, job: Job) -> HeldOut:
    """Try the options that could cure chatter or too many misses, and add what they give."""
    problem, spec = designs.problem, designs.problem.spec
    if held.events and chatters(held.events):
        held = held.replace(steadier=steadier(held.events, designs))
    if job.log.unseen_events or not points.worth_showing(held, spec):  # no threshold catches an event between samples
        return held
    others = problem.folds.in_order(job.on_folds(_decide_fold_at_points, problem))
    return held.replace(operating_points=points.operating_points(others, problem.sample.positive, spec, held))


def _decide_fold_at_points(problem: Problem, test: Bools, _: Selection | None) -> Floats:
    """Return the test rows' alarms from quick designs made without them: one balanced, and one under each cap."""
    training, unseen = problem.sample.rows(~test), problem.sample.rows(test)
    balanced, strict = (finish(_fit(points.quick_start(problem, training, p))) for p in (0.5, points.CAP_PRIOR))
    return np.array([balanced.decisions(unseen), *points.alarms_under_caps(strict, unseen)])


CLASSES = Kind(make_problem, _fit, _complete, advised=with_suggestion)
