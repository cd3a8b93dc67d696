"""Guarantees: how high the true error can be, and how low any design's training risk can be."""

import math

from scipy import special

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.provenance import Bounds
from phiq.core.model.rates import Rates
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample, number_cells
from phiq.designer.search.exact import EXACT_CODES, design_alone, table_risk
from phiq.designer.search.model import in_model_form
from phiq.designer.search.rounding import Rounded

DELTA = 0.05
SCALES = 4 * 620  # the number of possible scales: code types times a float's powers of ten


def clopper_pearson(errors: int, rows: int, delta: float = DELTA) -> float:
    """Return the upper bound, at confidence 1 - delta, on a rate that gave `errors` in `rows` fresh rows."""
    return 1.0 if errors >= rows else float(special.betaincinv(errors + 1, rows - errors, 1 - delta))


def interval_labellings(points: int, intervals: int) -> int:
    """Count the ways to give two labels to `points` points on a line, with at most `intervals` intervals."""
    return 2 * sum(math.comb(points - 1, cuts) for cuts in range(intervals))


def _description_length(design: Design, offered: int) -> float:
    """Return the design's description length in nats, under a prior fixed before any data is seen."""

    def count(number: int) -> float:
        return math.log((number + 1) * (number + 2))  # these probabilities sum to 1

    nats = count(len(design.channels)) + count(len(design.fusion.tables)) + math.log(3)
    for channel in design.channels:
        codes, intervals = channel.scale.high - channel.scale.low + 1, len(channel.symbols)
        nats += math.log(offered * SCALES * interval_labellings(codes, intervals)) + count(intervals)
        nats += count(intervals - channel.levels) + (intervals > channel.levels) * intervals * math.log(intervals)
    for table in design.fusion.tables:
        nats += count(len(table.channels)) + len(table.channels) * math.log(len(design.channels))
        if table.cuts:  # each of a channel's thresholds is compared with, or is not
            nats += math.log(2) * sum(design.channels[c].levels for c in table.channels)
    scores = len(design.fusion.bias) + sum(len(table.scores) for table in design.fusion.tables)
    return nats + scores * math.log(2) * (
        design.fusion.score_type.bits if len(design.fusion.tables) > 1 or design.fusion.classes > 2 else 1
    )


def _least_risk(rounded: Rounded, sample: Sample, options: SearchOptions) -> float:
    """Return a lower bound on training risk: the optimum for one channel, or else the risk with no quantizer."""
    risk, (first, *others) = options.loss.least_risk, rounded.columns
    if not others and len(sample.histogram(first).codes) <= EXACT_CODES:
        intervals = len(rounded.design.channels[0].symbols)
        return table_risk(sample, {first: design_alone(sample, first, risk, intervals, intervals)}, risk)
    cells = number_cells((sample.histogram(c).index for c in rounded.columns), len(sample))
    return float(risk(sample.masses(*cells)).sum())


def bounds(rounded: Rounded, sample: Sample, training: Rates, options: SearchOptions) -> Bounds:
    """Compute a design's bounds on error and risk. `training` has its final decision's rates on `sample`."""
    answers, loss = reference.answer(rounded.design, sample.codes[:, rounded.columns]), options.loss
    nats = _description_length(rounded.design, len(sample.channels)) - math.log(DELTA)
    if loss.fits_scores:
        scores = in_model_form(answers.scores / rounded.score_scale)
        risk = sample.weight @ loss.losses(scores, sample.targets)
    else:
        risk = loss.least_risk(sample.masses(*number_cells(answers.symbols.T, len(sample)))).sum()
    return Bounds(
        counting=min(training.error + math.sqrt(nats / (2 * training.rows)), 1),
        risk=risk / sample.weight.sum(),
        least_risk=round(_least_risk(rounded, sample, options) / sample.weight.sum(), 9) + 0.0,
    )
