"""Minimises misses under a cap on false alarms. It works on the integer design, so rounding cannot break the cap."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
from scipy import special

from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.model.design import Design
from phiq.core.model.provenance import Capped
from phiq.core.model.rules import Argmax, Debounce, winner
from phiq.designer.problem.confidence import single_sample_rate
from phiq.designer.problem.options import Cap
from phiq.designer.problem.sample import Sample, number_cells
from phiq.designer.problem.trace import Trace
from phiq.designer.rules.threshold_moves import TIE, CapRows, best_under

TRIAL_CAPS = (0.4, 0.6, 0.8, 1.0)
BISECTIONS = 4
SLACK = 1e-12  # for the rounding of sums of weights


def roc(laws: Floats) -> Floats:
    """Return the ROC curve as two rows, false alarms and detection, adding messages by falling likelihood ratio."""
    order = np.argsort(-np.arctan2(laws[0], laws[1]), kind="stable")
    return np.hstack([np.zeros((2, 1)), np.cumsum(laws[::-1, order], axis=1)])


def most_detection(plus: Floats, minus: Floats, cap: float) -> float:
    """Return the ROC bound: the most that any rule on the cells, random or not, detects with `cap` false alarms."""
    false, hits = roc(np.array([plus / plus.sum(), minus / minus.sum()]))
    free = np.count_nonzero(false == 0) - 1
    return float(np.interp(cap, false[free:], hits[free:]))


def cap_figures(columns: Iterable[int], sample: Sample, cap: Cap) -> Capped:
    cell, cells = number_cells((sample.histogram(c).index for c in columns), len(sample))
    masses = sample.masses(cell, cells)
    least_miss = round(1 - most_detection(masses[1:].sum(axis=0), masses[0], cap.rate), 9) + 0.0
    return Capped(max_false_alarm=cap.rate, confidence=cap.confidence, least_miss=least_miss)


def capped(design: Design, rows: CapRows, rate: float, randomise: bool) -> Design:
    """Adjust the design to miss least, with final false alarms on at most `rate` of the negative rows."""
    if not design.remembers:
        return _lowered(best_under(design, rows, rate, randomise), rows.trace, rows.false, rate)
    # Thresholds are moved for single samples, so bisect on their rate. The biases either side of the cap bracket it.
    found, single = [capped_by_bias(design, rows, rate)], design.replace(rule=Argmax())
    scores = reference.answer(single, rows.sample.codes).score + found[0].fusion.bias[0] - design.fusion.bias[0]
    low, high = (float(rows.false @ (scores >= least)) for least in (1, scores[scores < 1].max(initial=scores.min())))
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


def capped_with_confidence(design: Design, rows: CapRows, cap: Cap, codes: Ints, holdout: Trace) -> Design:
    """Adjust the design so that the cap holds at its confidence. `codes` and `holdout` are unseen negative rows.

    Debounced decisions overlap, so the test is of single samples, at the rate that the rule turns into the cap.
    """
    assert cap.confidence
    allowed = _allowed(
        len(codes),
        single_sample_rate(cap.rate, design.rule if isinstance(design.rule, Debounce) else None),
        cap.confidence,
    )
    # The trials run in a fixed order and stop at the first failure, so they share one confidence level.
    passed = None
    for share in TRIAL_CAPS:
        trial = best_under(design.replace(rule=Argmax()), rows, share * max(allowed, 0.5) / len(codes), False)
        if (excess := int(np.sort(reference.answer(trial, codes).score)[-allowed - 1])) > 0:
            passed = passed or trial.with_scores_raised(-excess)
            break
        passed = trial
    assert passed
    # Real errors come in runs, so the final decision is checked too. A lower bias only adds to the confidence.
    design = _lowered(passed.replace(rule=design.rule), rows.trace, rows.false, cap.rate)
    return _lowered(design, holdout, np.ones(len(codes)), _allowed(len(codes), cap.rate, cap.confidence))


def capped_by_bias(design: Design, rows: CapRows, rate: float) -> Design:
    """Return the design with the bias that gives most alarms while false alarms stay within `rate`."""
    lowest = int(reference.answer(design, rows.trace.codes).score.min())
    return _lowered(design.with_scores_raised(-lowest), rows.trace, rows.false, rate)


def _allowed(rows: int, rate: float, confidence: float) -> int:
    """Return the most alarms in `rows` independent rows that still show the true rate to be under `rate`."""
    return int(np.count_nonzero(special.bdtr(np.arange(rows), rows, rate) <= 1 - confidence)) - 1


def _lowered(design: Design, trace: Trace, weight: Floats, most: float) -> Design:
    """Lower the design's bias just enough for the weight of its final alarms to be at most `most`."""

    def holds(drop: int) -> bool:
        return bool(weight @ trace.alarms(design.with_scores_raised(-drop)) <= most + SLACK)

    if holds(0):
        return design
    highest = design.fusion.bias[0] + sum(max(table.scores) for table in design.fusion.tables)
    scores = np.unique(np.r_[reference.answer(design, trace.codes).score, highest])
    drops = scores[winner(scores[:, None]) == 1].tolist()
    return design.with_scores_raised(-drops[bisect_left(drops, True, key=holds)])
