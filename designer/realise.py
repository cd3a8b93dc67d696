"""One set of rows and a chosen candidate to an integer design that meets the brief."""

from collections.abc import Sequence
from dataclasses import replace

from phiq.core.model.channels import Channel
from phiq.designer.constraints.false_alarms import capped
from phiq.designer.problem.options import Brief
from phiq.designer.problem.sample import Sample
from phiq.designer.robustness.drift import shaken
from phiq.designer.robustness.missing import as_received, with_missing
from phiq.designer.robustness.noise import BLURRED_ROWS, blurred, contaminated, spaced
from phiq.designer.search.fusion import Model, Programme
from phiq.designer.search.refinement import Fit, finish, untuned
from phiq.designer.search.rounding import Rounded, round_model
from phiq.designer.search.selection import Winner


def realise(
    sample: Sample, brief: Brief, winner: Winner | None, blanks: Sequence[Channel], proof: Sample | None
) -> tuple[Fit, Rounded]:
    """`proof` holds rows that vouch for a cap on false alarms, and have no other part in the design."""

    def fitted(rows: Sample) -> Fit:
        return finish(rows, brief, winner.plan, winner.model) if winner else untuned(rows, brief)

    rows = blurred(sample, brief.noise, blanks, brief.seed, BLURRED_ROWS) if any(brief.noise) else sample
    fit = fitted(rows)
    if brief.contamination and fit.model.quantizers:
        fit = fitted(rows := contaminated(rows, fit.model, brief.contamination))
    if any(brief.noise):
        apart = Model.blank({c: spaced(q, brief.noise[c]) for c, q in fit.model.quantizers.items()}).quantizers
        joint = dict.fromkeys(tuple(c for c in scope if c in apart) for scope in fit.model.interactions)
        programme = Programme(rows, apart, [scope for scope in joint if len(scope) > 1], brief.loss)
        fit = replace(fit, model=programme.solve(fit.plan.ridge, fit.model)[0])
    if brief.missing:
        steadied = fit.plan.origin == "shaken"
        polish = bool(brief.packet_loss) and brief.loss.fits_scores and not (steadied or any(brief.noise))
        rows = shaken(rows, brief.seed) if steadied and not any(g.max_send for g in brief.groups) else rows
        rounded, model = with_missing(rows, fit.model, brief, blanks, fit.plan.ridge, polish)
        fit, sample = replace(fit, model=model), as_received(sample, rounded, brief)
        proof = proof and as_received(proof, rounded, brief)
    else:
        rounded = round_model(fit.model, rows, brief.loss, blanks)
    if not (cap := brief.cap):
        return fit, rounded
    if winner and proof is None:
        cap = replace(cap, rate=cap.rate / winner.optimism)
    return fit, capped(rounded, sample, cap, proof, brief.noise)
