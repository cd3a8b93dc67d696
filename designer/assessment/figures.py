"""The part of a design's Provenance that every kind has: how it was made, and its figures."""

import logging
from typing import Literal

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOut, Provenance
from phiq.core.model.rates import Rates
from phiq.designer.assessment.bounds import clopper_pearson
from phiq.designer.network.nodes import censoring_figures
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.period import depends_on_period
from phiq.designer.problem.sample import Sample
from phiq.designer.rules.cusum import cusum_figures
from phiq.designer.search.fit import FALLBACK
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem

logger = logging.getLogger(__name__)


def provenance(draft: Draft, design: Design, log: Log, training: Rates) -> Provenance:
    """Record how a draft was made. `design` is the draft's design with its network and its window."""
    problem, options, rounded, spec = draft.problem, draft.options, draft.rounded, draft.problem.spec
    if draft.solver == FALLBACK:
        logger.warning("cvxpy's solver failed on the scores, so they come from Newton steps on the same objective")
    used = [each.name for each in design.inputs]
    declared = {name: spec.missing_values_of(name) for name in used}
    if design.target:
        declared[design.target.name] = spec.missing_values_of(spec.target or "")
    return Provenance(
        loss=options.loss.name,
        fusion=_fusion(draft),
        search=draft.search,
        solver=draft.solver,
        ridge=draft.candidate.ridge,
        candidates=draft.selection.candidates if draft.selection else 1,
        score_unit=rounded.score_scale,
        training=training,
        packet_loss=options.packet_loss or None,
        silence=censoring_figures(design, rounded, options.nodes, log) if options.censors else (),
        cusum=cusum_figures(rounded, draft.as_received(problem.sample), spec) if spec.false_alarm_every else None,
        lengths=problem.columns.lengths,
        unused=tuple(name for name in log.names if name not in used),
        missing_values={name: values for name, values in declared.items() if values} or None,
        period_ms=spec.period_ms if depends_on_period(spec, log) else None,
        unseen_events=log.unseen_events or None,
        dates=log.dates,
    )


def as_reported(decisions: Floats, made: Provenance) -> Floats:
    """Return the held-out decisions or, for a constant design, its one answer. The folds' designs would mislead."""
    return decisions if made.only_answer is None else np.full(len(decisions), float(made.only_answer))


def alarm_rates(decisions: Floats, rows: Sample, options: SearchOptions) -> Rates | None:
    """Return the rates of the alarm, or None for two classes, where they are the rates of the decisions."""
    if options.classes == 2:
        return None
    return Rates.of(options.alarm_on(decisions), options.alarm_on(rows.classes) > 0)


def with_held_out(made: Provenance, held: HeldOut, decisions: Floats, problem: Problem) -> Provenance:
    """Add held-out figures to `made`. Each range is widened to the final design's rate, which no fold measured."""
    training, ranges = made.training, {}
    for key, own in (("miss_range", training.miss or 0), ("false_alarm_range", training.false_alarm or 0)):
        if limits := getattr(held, key):
            low, high = limits if made.only_answer is None else (own, own)
            ranges[key] = (min(low, own), max(high, own))
    return made.replace(
        held_out=held.replace(**ranges),
        bounds=made.bounds and made.bounds.replace(hold_out=clopper_pearson(held.errors, held.rows)),
        cap=made.cap and made.cap.replace(held_out=alarm_rates(decisions, problem.sample, problem.options)),
    )


def _fusion(draft: Draft) -> Literal["table", "additive", "pairs", "joint"]:
    widest = max(map(len, draft.model.joint), default=1)
    if len(draft.design.fusion.tables) == 1 and (widest > 1 or draft.options.fusion == "table"):
        return "table"
    return "additive" if widest == 1 else "pairs" if widest == 2 else "joint"
