"""Measures other trade-offs between misses and false alarms, each with the flag that gives it."""

from dataclasses import replace

import numpy as np

from phiq.core import reference
from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.model.provenance import OperatingPoint
from phiq.core.model.rates import Evaluation, Rates
from phiq.designer.assessment.verdict import LEAST_EDGE, MOST, edge
from phiq.designer.problem.options import RIDGES
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import cap_by_bias
from phiq.designer.steps.preparation import Problem

RARE = 0.1
CAPS = (0.05, 0.01)
FLAGS = ("--balanced", *(f"--max-false-alarm {cap}" for cap in CAPS))
CAP_PRIOR = 0.125  # a share of positives that draws thresholds to about where those caps fall
FEWER_MISSES = 0.02  # a point is worth its false alarms only if it lowers the miss rate by this much
QUICK_ROWS = 4_000
QUICK_BITS = 8


def _weighs(spec: Spec) -> bool:
    return bool(spec.assumed_prior) or spec.miss_cost != spec.false_alarm_cost or bool(spec.class_costs)


def worth_showing(rates: Evaluation, spec: Spec) -> bool:
    """Whether to show other operating points: if most positives are missed, or they are rare and not weighted."""
    if spec.max_false_alarm or spec.false_alarm_every or rates.many_classes:
        return False
    return (rates.miss or 0) > MOST or (rates.positives < RARE * rates.rows and not _weighs(spec))


def quick_start(problem: Problem, training: Sample, prior: float) -> Draft:
    """Start the draft of a small untuned design for `prior`, since tuning for each flag would take far longer."""
    options, rows = problem.options, training.thinned(QUICK_ROWS, problem.options.seed)[0]
    weights = len(rows) * np.array([1 - prior, prior]) / np.bincount(rows.positive)
    rows = replace(rows, weight=weights[rows.positive.astype(np.int64)])
    bits = options.total_bits or max(QUICK_BITS, sum(node.send_bits or 1 for node in options.nodes))
    options = replace(options, fusion="additive", centre_fusion="additive", total_bits=bits, ridges=RIDGES[1:])
    return Draft.start(replace(problem, options=options), training if options.remembers else rows, rows, None)


def alarms_under_caps(quick: Draft, unseen: Sample) -> list[Floats]:
    """Return, for each cap on false alarms in CAPS, each `unseen` row's chance of an alarm from the `quick` design.

    Meeting a cap exactly is slow. So this interpolates between the two biases that fall just under and just over it.
    """
    negatives, test = quick.trace(quick.training.rows(~quick.training.positive)), quick.trace(unseen)
    found = []
    for cap in CAPS:
        under = cap_by_bias(quick, cap).design
        scores = reference.answer(under, negatives.codes).score
        over = under.with_scores_raised(1 - int(scores[scores < 1].max(initial=scores.min())))
        share = np.interp(cap, [negatives.alarms(each).mean() for each in (under, over)], [0, 1])
        found.append((1 - share) * test.alarms(under) + share * test.alarms(over))
    return found


def operating_points(alarms: Floats, positive: Bools, spec: Spec, own: Rates) -> tuple[OperatingPoint, ...]:
    """Return the operating points worth showing. `alarms` has a row of held-out alarms for each of FLAGS.

    A point is left out if it is next to chance, or misses about as much as the design's `own` rates say. So is
    --balanced, where it would add to the user's own weights.
    """
    return tuple(
        OperatingPoint(flag=flag, miss=rates.miss, false_alarm=rates.false_alarm)
        for flag, rates in zip(FLAGS, (Rates.of(each, positive) for each in alarms), strict=True)
        if edge(rates) >= LEAST_EDGE
        and (rates.miss or 0) <= (own.miss or 0) - FEWER_MISSES
        and not (_weighs(spec) and flag == FLAGS[0])
    )
