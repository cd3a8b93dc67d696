"""Other trades between misses and false alarms, each with the flag that gives it."""

from dataclasses import replace

import numpy as np

from phiq.core.arrays import Bools, Floats
from phiq.core.formats.spec import Spec
from phiq.core.model.provenance import OperatingPoint
from phiq.core.model.rates import Evaluation, Rates
from phiq.designer.assessment.verdict import LEAST_EDGE, MOST, edge
from phiq.designer.problem.options import RIDGES
from phiq.designer.problem.problem import Problem

RARE = 0.1
CAPS = (0.05, 0.01)
FLAGS = ("--balanced", *(f"--max-false-alarm {cap}" for cap in CAPS))
QUICK_ROWS = 4_000
QUICK_BITS = 8


def _weighs(spec: Spec) -> bool:
    return bool(spec.assumed_prior) or spec.miss_cost != spec.false_alarm_cost or bool(spec.class_costs)


def worth_showing(rates: Evaluation, spec: Spec) -> bool:
    """If most positives are missed; or if they are rare, and the user has not said how much they matter."""
    if spec.max_false_alarm or spec.false_alarm_every or rates.many_classes:
        return False
    return (rates.miss or 0) > MOST or (rates.positives < RARE * rates.rows and not _weighs(spec))


def quick_and_balanced(problem: Problem) -> Problem:
    """For a small untuned design in which the classes weigh the same. Tuning for each flag would take far longer."""
    sample, options = problem.sample, problem.options
    weight = (len(sample) / 2 / np.bincount(sample.positive))[sample.positive.astype(np.int64)]
    bits = options.total_bits or max(QUICK_BITS, len(options.nodes))
    options = replace(options, fusion="additive", total_bits=bits, ridges=RIDGES[-1:])
    return replace(problem, sample=replace(sample, weight=weight), options=options)


def operating_points(alarms: Floats, positive: Bools, spec: Spec) -> tuple[OperatingPoint, ...]:
    """`alarms` has a row of held-out alarms for each of FLAGS.

    A point that is next to chance is left out, and so is --balanced where it would add to the user's own weights.
    """
    return tuple(
        OperatingPoint(flag=flag, miss=rates.miss, false_alarm=rates.false_alarm)
        for flag, rates in zip(FLAGS, (Rates.of(each, positive) for each in alarms), strict=True)
        if edge(rates) >= LEAST_EDGE and not (_weighs(spec) and flag == FLAGS[0])
    )
