"""An anomaly design's figures. Normal rows show its false alarms, but nothing of its misses."""

import numpy as np
from scipy import special

from phiq.core.arrays import Floats, Ints
from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly, Provenance
from phiq.designer.anomaly.tables import guarded_ranges
from phiq.designer.problem.sample import Sample
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.preparation import Problem

TOO_MANY = 3  # a log drifts if one fold's false alarms are this many times the cap...
DRIFT_CHANCE = 0.01  # ...if independent rows at the cap would give as many this rarely
SHIFT = 0.4  # a drift, in standard deviations; twice as much takes false alarms from 1% to about 3%
STANDARD_ERRORS = 4


def with_drift(made: Provenance, usual: Floats, problem: Problem) -> Provenance:
    """Say whether the log drifts. `usual` has the held-out alarms from before the design was made less sensitive."""
    folds, held, anomaly = problem.folds, made.held_out, made.anomaly
    assert folds and held and anomaly
    sizes, raised, cap = np.bincount(folds.of_row), np.bincount(folds.of_row, usual), anomaly.max_false_alarm
    # A later log may be like any one fold, so one with too many is enough.
    luck = special.bdtrc(raised - 1, sizes, cap) * folds.total
    drifts = np.any((raised > TOO_MANY * cap * sizes) & (luck < DRIFT_CHANCE)) or anomaly.drifting
    before = usual.mean() if usual.mean() > max(held.error, cap) else None
    return made.replace(held_out=held.replace(drifts=bool(drifts)), anomaly=anomaly.replace(without_allowance=before))


def _drifting(rows: Sample, group: Ints) -> list[int]:
    """Return the channels whose mean moves from the first half of a group's rows to the second.

    A steady trend can pass in every fold, since each has a neighbour like it, and still leave a later log far out.
    """
    assert rows.place is not None
    order, moved = np.argsort(rows.place), np.zeros(len(rows.channels), bool)
    for each in np.flatnonzero(np.bincount(group) > 1):
        own = np.ma.masked_invalid(rows.readings)[order[group[order] == each]]
        shift = np.abs(own[: len(own) // 2].mean(axis=0) - own[len(own) // 2 :].mean(axis=0))
        by_chance = STANDARD_ERRORS * 2 / np.sqrt(own.count(axis=0).clip(min=1))
        moved |= (shift > np.maximum(SHIFT, by_chance) * own.std(axis=0)).filled(False)
    return list(np.flatnonzero(moved).tolist())


def anomaly_figures(draft: Draft, design: Design) -> Anomaly:
    cap = draft.options.cap
    assert cap and draft.modes
    drifting = [design.channels[c].name for c in _drifting(draft.training, draft.modes.group)]
    return Anomaly(
        max_false_alarm=cap.rate, confidence=cap.confidence, ranges=guarded_ranges(design), drifting=drifting
    )
