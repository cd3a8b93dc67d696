"""Minimises misses under a cap on false alarms. It works on the integer design, so rounding cannot break the cap."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy import special

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.model.design import Design
from phiq.core.model.provenance import Capped
from phiq.core.model.rules import Argmax, Cusum, Hysteresis
from phiq.designer.problem.confidence import HOLDOUT_SHARE, fewest_rows, single_sample_rate, too_few_rows
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import Sample, number_cells
from phiq.designer.problem.trace import Trace
from phiq.designer.rules.threshold_moves import TIE, CapRows, best_under

TRIAL_CAPS = (0.4, 0.6, 0.8, 1.0)
BISECTIONS = 4
MOST_DROP = 1 << 18  # beyond any 16-bit score
SLACK = 1e-12  # for the rounding of sums of weights


def least(start: int, enough: Callable[[int], bool], most: int) -> int:
    """Return the least number from `start` that is `enough`, or else `most`. It doubles, and then bisects."""
    low = high = start
    while not enough(high) and high < most:
        low, high = high + 1, min(2 * high + 1, most)
    return low + bisect_left(range(low, high), True, key=enough)


def roc(laws: Floats) -> Floats:
    """Return the ROC curve as two rows, false alarms and detection, adding messages by falling likelihood ratio."""
    order = np.argsort(-np.arctan2(laws[0], laws[1]), kind="stable")
    return np.hstack([np.zeros((2, 1)), np.cumsum(laws[::-1, order], axis=1)])


def most_detection(plus: Floats, minus: Floats, cap: float) -> float:
    """Return the ROC bound: the most that any rule on the cells, random or not, detects with `cap` false alarms."""
    false, hits = roc(np.array([plus / plus.sum(), minus / minus.sum()]))
    free = np.count_nonzero(false == 0) - 1
    return float(np.interp(cap, false[free:], hits[free:]))


def cap_figures(columns: Iterable[int], sample: Sample, options: SearchOptions) -> Capped:
    alarming = np.array(options.alarming)
    cell, cells = number_cells((sample.histogram(c).index for c in columns), len(sample))
    masses = sample.masses(cell, cells)
    detection = most_detection(alarming @ masses, ~alarming @ masses, options.cap)
    return Capped(max_false_alarm=options.cap, confidence=options.confidence, least_miss=round(1 - detection, 9) + 0.0)


def capped(design: Design, rows: CapRows, rate: float) -> Design:
    """Adjust the design to miss least, with final false alarms on at most `rate` of the negative rows."""
    if design.fusion.width > 1 or isinstance(design.rule, Cusum):
        return capped_by_bias(design, rows, rate)
    randomise = rows.options.randomise
    if not design.remembers:
        return _within(best_under(design, rows, rate, randomise), rows, rate)
    # Thresholds are moved for single samples, so bisect on their rate. The biases either side of the cap bracket it.
    found, single = [capped_by_bias(design, rows, rate)], design.replace(rule=Argmax())
    scores = reference.answer(single, rows.sample.codes).score + found[0].fusion.bias[0] - design.fusion.bias[0]
    low, high = (float(rows.false @ (scores >= bar)) for bar in (1, scores[scores < 1].max(initial=scores.min())))
    high, trial = min(high, 1), low
    for _ in range(1 + BISECTIONS):
        moved = best_under(single, rows, trial, randomise).replace(rule=design.rule)
        if rows.false @ rows.trace.alarms(moved) <= rate + SLACK:
            found.append(moved)
            low = trial
        else:
            low, high = (0 if trial == low else low), trial
        trial = (low + high) / 2
    return max(found, key=lambda each: float((rows.hit - TIE * rows.false) @ rows.trace.alarms(each)))


def capped_by_trials(design: Design, rows: CapRows, holdout: Ints, overlap: int) -> Design:
    """Adjust the design for ever looser caps, and return the last whose single samples pass on the `holdout` codes.

    Debounced decisions overlap, so the test is of single samples, at the rate that the rule turns into the cap.
    """
    options = rows.options
    allowed = _allowed(len(holdout), single_sample_rate(options.cap, options.debounce), options, overlap)
    # The trials run in a fixed order and stop at the first failure, so they share one confidence level.
    passed = None
    for share in TRIAL_CAPS:
        trial = best_under(design.replace(rule=Argmax()), rows, share * max(allowed, 0.5) / len(holdout), False)
        if (excess := int(np.sort(reference.answer(trial, holdout).score)[-allowed - 1])) > 0:
            passed = passed or trial.with_scores_raised(-excess)
            break
        passed = trial
    assert passed
    return _within(passed.replace(rule=design.rule), rows, options.cap)


def confirmed(design: Design, rows: CapRows, holdout: Trace, overlap: int) -> Design:
    """Lower the design's scores until its final decisions on the `holdout` show that the cap holds at its confidence.

    Decisions that share a sample count as one. So do those that a rule with no fixed memory holds in one run.
    """
    options, cap, alike = rows.options, rows.options.cap, overlap
    assert options.confidence
    if isinstance(design.rule, Hysteresis | Cusum):
        false = options.alarm_on(rows.trace.alarms(design))[rows.false > 0] > 0.5
        run = max(false.sum() / max(np.sum(false[1:] > false[:-1]) + false[0], 1), 1)
        alike = max(overlap, round(2 * run - 1))  # the variance of a two-state Markov chain's mean grows by this much
    count = len(holdout.alarms(design))
    if (allowed := _allowed(count, cap, options, alike)) < 0:
        raise too_few_rows(options, math.ceil(alike * fewest_rows(cap, options.confidence) / HOLDOUT_SHARE))
    design = _within(design, replace(rows, trace=holdout, false=np.ones(count)), allowed)
    if options.alarm_on(holdout.alarms(design)).sum() > allowed + SLACK:
        raise InputError(
            f"the end of the log has readings beyond all before it, so a cap of {cap:g} cannot be confirmed; "
            "log under more conditions, or leave out --confidence"
        )
    return design


def capped_by_bias(design: Design, rows: CapRows, rate: float) -> Design:
    """Return the design with the bias that gives most alarms while false alarms stay within `rate`."""
    if not isinstance(design.rule, Cusum):  # higher scores would break its time between false alarms
        scores = np.pad(reference.answer(design, rows.trace.codes).scores, ((0, 0), (1, 0)))
        alarming = np.array(rows.options.alarming)
        leads = scores[:, alarming].max(axis=1) - scores[:, ~alarming].max(axis=1)
        design = rows.lowered(design, int(leads.min()))
    return _within(design, rows, rate)


def _allowed(rows: int, rate: float, options: SearchOptions, alike: int) -> int:
    """Return the most alarms in `rows` that still show the true rate to be under `rate`, if `alike` count as one."""
    assert options.confidence
    chances = special.bdtr(np.arange(rows // alike), rows // alike, rate)
    return alike * (int(np.count_nonzero(chances <= 1 - options.confidence)) - 1)


def _within(design: Design, rows: CapRows, most: float) -> Design:
    """Lower the design's scores just enough for the weight of its final false alarms to be at most `most`."""

    def holds(drop: int) -> bool:
        decisions = rows.trace.alarms(rows.lowered(design, drop))
        return bool(rows.false @ rows.options.alarm_on(decisions) <= most + SLACK)

    drop = least(0, holds, MOST_DROP)
    return rows.lowered(design, drop) if drop else design
