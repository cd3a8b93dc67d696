"""A finished draft's Provenance: how it was made, and its figures."""

import logging
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from phiq.core.arrays import Floats
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Estimates, HeldOut, Provenance
from phiq.core.model.rates import Accuracy, Rates
from phiq.core.reference.scoring import rates_of
from phiq.core.words import count
from phiq.designer.assessment.anomaly import anomaly_figures
from phiq.designer.assessment.bounds import bounds, clopper_pearson
from phiq.designer.network.nodes import censoring_figures
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.period import depends_on_period
from phiq.designer.problem.sample import Sample
from phiq.designer.rules.cusum import cusum_figures
from phiq.designer.rules.false_alarms import cap_figures
from phiq.designer.search.fit import FALLBACK
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem

logger = logging.getLogger(__name__)


def provenance(draft: Draft, design: Design, log: Log, spec: Spec) -> Provenance:
    """Record how a draft was made, and its training figures. `design` is the draft's design with its network."""
    problem, options, rounded = draft.problem, draft.options, draft.rounded
    if draft.solver == FALLBACK:
        logger.warning("cvxpy's solver failed on the scores, so they come from Newton steps on the same objective")
    rows, counts = problem.sample.merged() if options.mergeable and not options.remembers else (problem.sample, None)
    whole = problem.whole if counts is None else rows
    decisions = draft.decisions(whole)
    alarming = options.alarming
    if whole.numbers is not None:
        whole = replace(whole, classes=np.searchsorted(spec.levels, whole.numbers, "right"))
        alarming = spec.setup.alarms(design.labels)
    made = Provenance(
        loss=options.loss.name,
        fusion=_fusion(draft),
        search=draft.search,
        solver=draft.solver,
        ridge=draft.candidate.ridge,
        candidates=draft.selection.candidates if draft.selection else 1,
        score_unit=rounded.score_scale,
        training=rates_of(decisions, whole.classes, alarming, counts),
        packet_loss=options.packet_loss or None,
        silence=censoring_figures(design, rounded, options.nodes, log) if options.censors else (),
        cusum=cusum_figures(rounded, draft.as_received(rows), problem.columns.spec) if spec.false_alarm_every else None,
        lengths=problem.columns.lengths,
        **_of_the_log(design, log, spec),
    )
    if whole.numbers is not None:
        averaged_ms = log.period_ms if log.unaveraged else None
        training = Accuracy.between(draft.estimates(whole), whole.numbers)
        ends, limited = (whole.numbers.min(), whole.numbers.max()), bool(spec.stated_limits) or None
        return made.replace(
            estimate=Estimates(
                training=training, levels=spec.levels, averaged_ms=averaged_ms, range=ends, limited=limited
            )
        )
    if draft.modes:
        search = f"{count(design.fusion.width, 'normal mode')}, with the threshold set on held-out rows"
        return made.replace(search=search, candidates=draft.modes.candidates, anomaly=anomaly_figures(draft, design))
    if options.cap:
        cap = cap_figures(draft.sensed, whole if draft.node_scores else draft.as_received(whole), options)
        made = made.replace(cap=cap.replace(training=_of_the_alarm(decisions, whole, options)))
    if not draft.node_scores:  # the bounds would count only the centre's thresholds and scores
        fitted = Rates.of(draft.decisions(rows), rows.classes) if problem.holdout else made.training
        made = made.replace(bounds=bounds(rounded, draft.as_received(rows), fitted, options))
    return made.replace(contamination=options.contamination or None)


def _of_the_log(design: Design, log: Log, spec: Spec) -> dict[str, Any]:
    """Return the Provenance fields that describe the log."""
    used = [each.name for each in design.inputs]
    declared = {name: spec.missing_values_of(name) for name in used}
    if design.target:
        declared[design.target.name] = spec.missing_values_of(spec.target or "")
    return {
        "unused": tuple(name for name in log.names if name not in used),
        "missing_values": {name: values for name, values in declared.items() if values} or None,
        "period_ms": spec.period_ms if depends_on_period(spec, log) else None,
        "unseen_events": log.unseen_events or None,
        "dates": log.dates,
    }


def _of_the_alarm(decisions: Floats, rows: Sample, options: SearchOptions) -> Rates | None:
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
        cap=made.cap and made.cap.replace(held_out=_of_the_alarm(decisions, problem.sample, problem.options)),
    )


def _fusion(draft: Draft) -> Literal["table", "additive", "pairs", "joint"]:
    widest = max(map(len, draft.model.joint), default=1)
    if len(draft.design.fusion.tables) == 1 and (widest > 1 or draft.options.fusion == "table"):
        return "table"
    return "additive" if widest == 1 else "pairs" if widest == 2 else "joint"
