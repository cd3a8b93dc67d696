"""A finished draft's Provenance: how it was made, and its figures."""

import logging
from typing import Any, Literal

from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOut, Provenance
from phiq.core.model.rates import Rates
from phiq.core.model.rules import Cusum
from phiq.designer.assessment.bounds import bounds, clopper_pearson
from phiq.designer.network.nodes import censoring_figures
from phiq.designer.problem.period import depends_on_period
from phiq.designer.rules.cusum import accumulates
from phiq.designer.rules.false_alarms import cap_figures
from phiq.designer.search.fit import FALLBACK
from phiq.designer.steps.draft import Draft

logger = logging.getLogger(__name__)


def provenance(draft: Draft, design: Design, log: Log, spec: Spec) -> Provenance:
    """Record how a draft was made, and its training figures. `design` is the draft's design with its network."""
    problem, options, rounded = draft.problem, draft.options, draft.rounded
    if draft.solver == FALLBACK:
        logger.warning("cvxpy's solver failed on the scores, so they come from Newton steps on the same objective")
    if isinstance(design.rule, Cusum) and not accumulates(rounded, draft.as_received(problem.whole), design.rule):
        raise InputError("a CUSUM cannot work, because the scores do not separate the classes; drop false_alarm_every")
    rows, counts = problem.sample.merged() if options.mergeable and not options.remembers else (problem.sample, None)
    whole = problem.whole if counts is None else rows
    training = Rates.of(draft.trace(whole).alarms(draft.design), whole.classes, counts)
    fitted = Rates.of(draft.trace(rows).alarms(draft.design), rows.positive) if problem.holdout else training
    sensed = whole if draft.node_scores or not options.cap else draft.as_received(whole)
    return Provenance(
        loss=options.loss.name,
        fusion=_fusion(draft),
        search=draft.search,
        solver=draft.solver,
        ridge=draft.candidate.ridge,
        candidates=draft.selection.candidates if draft.selection else 1,
        score_unit=rounded.score_scale,
        training=training,
        # The bounds would count only the centre's thresholds and scores, and not those behind a node's summary.
        bounds=None if draft.node_scores else bounds(rounded, draft.as_received(rows), fitted, options),
        cap=cap_figures(draft.sensed, sensed, options.cap) if options.cap else None,
        contamination=options.contamination or None,
        packet_loss=options.packet_loss or None,
        silence=censoring_figures(design, rounded, options.nodes, log) if options.censors else (),
        cusum=draft.cusum,
        **of_the_log(design, log, spec),
    )


def with_held_out(made: Provenance, held: HeldOut) -> Provenance:
    """Add held-out figures to `made`. Each range is widened to the final design's rate, which no fold measured."""
    training, ranges = made.training, {}
    if made.anomaly:
        return made.replace(held_out=held.replace(drifts=held.drifts or bool(made.anomaly.drifting)))
    for key, own in (("miss_range", training.miss or 0), ("false_alarm_range", training.false_alarm or 0)):
        if limits := getattr(held, key):
            low, high = limits if training.only_answer is None else (own, own)
            ranges[key] = (min(low, own), max(high, own))
    hold_out = clopper_pearson(held.errors, held.rows)
    return made.replace(held_out=held.replace(**ranges), bounds=made.bounds and made.bounds.replace(hold_out=hold_out))


def of_the_log(design: Design, log: Log, spec: Spec) -> dict[str, Any]:
    """Return the Provenance fields that describe the log, which every kind of design has."""
    used = [each.name for each in design.inputs]
    missing = {name: spec.missing_values_of(name) for name in used}
    return {
        "unused": tuple(name for name in log.names if name not in used),
        "missing_values": {name: values for name, values in missing.items() if values} or None,
        "period_ms": spec.period_ms if depends_on_period(spec, log) else None,
        "unseen_events": log.unseen_events or None,
        "dates": log.dates,
    }


def _fusion(draft: Draft) -> Literal["table", "additive", "pairs", "joint"]:
    widest = max(map(len, draft.model.joint), default=1)
    if len(draft.design.fusion.tables) == 1 and (widest > 1 or draft.options.fusion == "table"):
        return "table"
    return "additive" if widest == 1 else "pairs" if widest == 2 else "joint"
