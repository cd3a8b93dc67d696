"""A design that estimates a number, and may put levels on it. Its held-out figures are set beside a straight line's."""

import logging
from dataclasses import replace

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.labels import Labels
from phiq.core.model.provenance import Estimates
from phiq.core.model.rates import Accuracy
from phiq.core.reference.scoring import rates_of
from phiq.core.reference.wild_targets import wild_note
from phiq.designer.assessment.estimates import held_out_estimates, held_out_levels, straight_line, wild_among
from phiq.designer.assessment.figures import with_held_out
from phiq.designer.constraints.budget import Made
from phiq.designer.kinds.job import Job, Kind
from phiq.designer.objectives.losses import HUBER
from phiq.designer.problem.folds import NO_FOLD, SHORT_LOG, keeping_ends, spanning
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.tactics import for_numbers
from phiq.designer.problem.target import target_of
from phiq.designer.rules.levels import noise_margin, with_levels
from phiq.designer.search.rounding import round_estimator
from phiq.designer.search.selection import Selection, loss_and_error
from phiq.designer.steps import fitting
from phiq.designer.steps.columns import columns_of
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem, problem_of, search_options

logger = logging.getLogger(__name__)

FLATTENED = 9  # a fit has failed if its own rows' squared error is so many times that of the folds' unseen rows


def _labels(log: Log, spec: Spec) -> Labels:
    spec.setup.check_alarms(labels := Labels.of_levels(log.labels.column, spec.levels), len(spec.levels))
    return labels


def _prepare(log: Log, spec: Spec, folded: bool) -> Problem:
    columns = columns_of(log, spec)
    options = replace(
        search_options(columns, alarming=(False, True)),
        target=target_of(columns.log, spec),
        loss=HUBER,
        cells="interval",
        tactics=for_numbers(columns.tactics),
    )
    problem = problem_of(columns, options, folded)
    folds, sample = problem.folds, problem.sample
    if not folds.total or log.subjects is not None:
        return problem
    folds = folds if columns.shuffled else spanning(folds, sample.target)
    if columns.shuffled or folds.interleaved or len(sample) <= SHORT_LOG:
        folds = keeping_ends(folds, sample.codes, sample.target)
    return replace(problem, folds=folds)


def _fit(draft: Draft) -> Draft:
    draft, columns = fitting.fit(draft), draft.problem.columns
    # The ridge grows with the errors that it causes, so on a few rows a strong one can flatten what the folds fitted.
    trial = draft.selection.trial if draft.selection else None
    if trial and loss_and_error(draft.model, draft.rows)[0] > FLATTENED * trial.loss:
        draft = fitting.fit_scores(replace(draft, candidate=draft.candidate._replace(ridge=min(draft.options.ridges))))
    assert draft.options.target
    draft = replace(draft, integers=round_estimator(draft.model, draft.inputs, draft.options.target))
    if not columns.spec.levels:
        return draft
    rows, order = draft.training, np.argsort(draft.training.place)
    margin = noise_margin(draft.design, draft.estimates(rows)[order], rows.target[order], columns.log.unaveraged)
    return draft.with_design(with_levels(draft.design, columns.spec.levels, margin, rows.target))


def _complete(job: Job, draft: Draft, assess: bool) -> Made:
    problem, spec, whole = draft.problem, draft.problem.spec, draft.problem.whole
    due = np.searchsorted(spec.levels, whole.target, "right")
    design, made = job.assembled(draft, rates_of(draft.decisions(whole), due, spec.setup.alarms(draft.design.labels)))
    if not assess:
        return design, made.replace(estimate=_figures(draft, whole, job.log))
    held = problem.judged_on(problem.folds.of_row != NO_FOLD)
    answers = held.folds.in_order(job.on_folds(_estimate_fold, problem))
    if (wild := wild_among(held.sample, answers[0], problem)).any():
        logger.warning(wild_note(problem.columns.log, np.sort(held.sample.place[wild])))
        whole = whole.rows(~np.isin(whole.place, held.sample.place[wild]))
    (estimates, line, levels), held = answers[:, ~wild], held.judged_on(~wild)
    figures = _figures(draft, whole, job.log).replace(held_out=held_out_estimates(estimates, line, held))
    if spec.levels:
        made = with_held_out(made, held_out_levels(levels, design, held), levels, held)
    return design, made.replace(estimate=figures)


def _figures(draft: Draft, rows: Sample, log: Log) -> Estimates:
    return Estimates(
        training=Accuracy.between(draft.estimates(rows), rows.target),
        levels=draft.problem.spec.levels,
        averaged_ms=log.period_ms if log.unaveraged else None,
        range=(rows.target.min(), rows.target.max()),
        limited=bool(draft.problem.spec.stated_limits) or None,
    )


def _estimate_fold(problem: Problem, test: Bools, selection: Selection | None) -> Floats:
    """Make an estimator without the `test` rows. Return their estimates, a straight line's, and their levels."""
    ours, unseen = _fit(Draft.without(problem, test, selection)), problem.sample.rows(test)
    return np.array([ours.estimates(unseen), straight_line(ours, unseen), ours.decisions(unseen)])


NUMBER = Kind(_prepare, _fit, _complete, labels=_labels, too_short="the log has too few rows")
