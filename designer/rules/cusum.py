"""Sets a CUSUM's limit from the wanted mean time between false alarms."""

import math

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spans import parse_span
from phiq.core.formats.spec import Spec
from phiq.core.model.provenance import CusumFigures
from phiq.core.model.rules import MAX_SUM, Cusum
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.rules.false_alarms import least
from phiq.designer.search.rounding import Rounded

STATES = 400
CHECKED_ROWS = 200_000
USUAL_SHARE = 0.9


def run_length(steps: Ints, chances: Floats, limit: int) -> float:
    """Return the mean number of independent samples that a CUSUM takes from 0 to `limit`.

    It is exact for a limit up to STATES. Beyond, steps are rounded up to a coarser grid, which can only shorten it.
    """
    grain = math.ceil(limit / STATES)
    steps, limit = -(-steps // grain), -(-limit // grain)
    if steps[chances > 0].max() <= 0:
        return math.inf
    chance = np.bincount(steps.clip(-limit, limit) + limit, chances, 2 * limit + 1)
    moves = chance[np.arange(limit) - np.arange(limit)[:, None] + limit]
    moves[:, 0] = np.cumsum(chance)[limit - np.arange(limit)]
    try:
        length = float(np.linalg.solve(np.eye(limit) - moves, np.ones(limit))[0])
    except np.linalg.LinAlgError:
        return math.inf
    return length if 0 < length < 1e13 else math.inf  # beyond that, rounding error swamps the answer


def _law(steps: Ints) -> tuple[Ints, Floats]:
    values, counts = np.unique(steps, return_counts=True)
    return values, counts / counts.sum()


def _offset(rounded: Rounded, sample: Sample, options: SearchOptions) -> int:
    """Return the score at which a sample is no evidence either way."""
    score, positive = rounded.scores(sample.codes), sample.positive
    if not positive.any():  # with no fault to go by, only an unusually high score is evidence
        return int(max(np.quantile(score, USUAL_SHARE), score.mean())) + 1
    if options.loss.phi is not LOGISTIC.phi:  # the scores are not log odds
        return math.ceil(float(score[positive].mean() + score[~positive].mean()) / 2)
    prior_odds = math.log(sample.weight[positive].sum() / sample.weight[~positive].sum())
    return math.ceil(rounded.score_scale * prior_odds)  # so that the log-likelihood ratio is rounded down


def _planned_limit(steps: Ints, positive: Bools, every: float) -> int:
    """Return the least limit that gives a false alarm at most once in `every` independent samples."""
    normal, start = _law(steps[~positive]), 1
    if normal[0].max() <= 0 and positive.any():  # no negative row of the log raises the sum, but one in the field will
        start = max(int(np.median(steps[positive])), 1)
    return least(start, lambda limit: run_length(*normal, limit) >= every, MAX_SUM)


def _false_alarms(normal_steps: Ints, limit: int) -> int:
    decisions = Cusum(offset=0, limit=limit).run(normal_steps[:CHECKED_ROWS, None])[0]
    return int(np.sum(np.diff(decisions, prepend=0) > 0))


def fit_cusum(rounded: Rounded, sample: Sample, options: SearchOptions) -> Cusum:
    """Fit a CUSUM whose false alarms are as rare as the options ask. The rows must be in the order logged."""
    assert options.false_alarm_every
    offset = _offset(rounded, sample, options)
    steps = rounded.scores(sample.codes) - offset
    normal, planned = steps[~sample.positive], _planned_limit(steps, sample.positive, options.false_alarm_every)
    expected = min(len(normal), CHECKED_ROWS) / options.false_alarm_every
    allowed = expected + 2 * math.sqrt(expected)
    return Cusum(offset=offset, limit=least(planned, lambda limit: _false_alarms(normal, limit) <= allowed, MAX_SUM))


def cusum_figures(rounded: Rounded, sample: Sample, spec: Spec) -> CusumFigures:
    """Measure a finished design's CUSUM, with times in samples. Refuse one that cannot tell the classes apart."""
    rule, every, positive = rounded.design.rule, spec.decisions_between_false_alarms, sample.positive
    assert isinstance(rule, Cusum) and every and spec.false_alarm_every
    steps = rounded.scores(sample.codes) - rule.offset
    if steps[~positive].mean() >= 0 or (positive.any() and steps[positive].mean() <= 0):
        raise InputError("a CUSUM cannot work, because the scores do not separate the classes; drop false_alarm_every")

    def samples_to_alarm(rows: Bools) -> float:
        return min(run_length(*_law(steps[rows]), rule.limit) * spec.samples_a_decision, 1e13)

    return CusumFigures(
        false_alarm_every=every * spec.samples_a_decision,
        asked_in_samples=not parse_span(spec.false_alarm_every, "false_alarm_every").is_time,
        if_independent=samples_to_alarm(~positive),
        false_alarms=_false_alarms(steps[~positive], rule.limit),
        raised=rule.limit > _planned_limit(steps, positive, every),
        delay=samples_to_alarm(positive) if positive.any() else None,
    )
