"""An anomaly design's figures. Normal rows show its false alarms, but nothing of its misses."""

import numpy as np
from scipy import special

from phiq.core.arrays import Ints
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly, HeldOut, Provenance
from phiq.core.model.rates import Rates
from phiq.core.reference.scoring import evaluation, two_classes
from phiq.core.words import count
from phiq.designer.anomaly.tables import guarded_ranges
from phiq.designer.assessment.allowance import Allowed
from phiq.designer.assessment.figures import of_the_log
from phiq.designer.assessment.held_out import events_and_runs
from phiq.designer.assessment.ranges import later_range
from phiq.designer.problem.sample import Sample

TOO_MANY = 3  # a log drifts if one fold's false alarms are this many times the cap...
DRIFT_CHANCE = 0.01  # ...if independent rows at the cap would give as many this rarely
SHIFT = 0.4  # a drift, in standard deviations; twice as much takes false alarms from 1% to about 3%
STANDARD_ERRORS = 4


def held_out_false_alarms(allowed: Allowed, log: Log) -> HeldOut:
    """Return the held-out figures. Drift is judged on the alarms before the allowance, which would hide it."""
    problem, alarms = allowed.draft.problem, allowed.alarms
    folds, cap = problem.folds, problem.options.cap
    assert folds and cap
    sizes, raised = np.bincount(folds.of_row), np.bincount(folds.of_row, allowed.before)
    # A later log may be like any one fold, so one with too many is enough.
    luck = special.bdtrc(raised - 1, sizes, cap.rate) * folds.total
    # There are no events to count, so the alarms' own runs say how far rows are from independent.
    runs = len(alarms) * max(int(np.sum(np.diff(alarms, prepend=0) > 0)), 1) // max(int(alarms.sum()), 1)
    limits = later_range(alarms, folds.of_row, runs)
    events = events_and_runs(alarms, problem.sample, log, (False, True))[0]
    return HeldOut(
        **dict(evaluation(two_classes(alarms), np.zeros(len(alarms), np.int64), events)),
        folds=folds.how,
        fold_errors=(np.bincount(folds.of_row, alarms) / sizes).tolist(),
        interval=limits,
        cost=alarms.mean(),
        drifts=np.any((raised > TOO_MANY * cap.rate * sizes) & (luck < DRIFT_CHANCE)),
        false_alarm_range=limits,
    )


def _drifting(rows: Sample, group: Ints) -> list[int]:
    """Return the channels whose mean moves from the first half of a group's rows to the second.

    A steady trend can pass in every fold, since each has a neighbour like it, and still leave a later log far out.
    """
    assert rows.place is not None
    order, moved = np.argsort(rows.place), np.zeros(len(rows.channels), bool)
    for each in np.flatnonzero(np.bincount(group) > 1):
        own = np.ma.array(rows.codes, mask=False if rows.missing is None else rows.missing)[order[group[order] == each]]
        shift = np.abs(own[: len(own) // 2].mean(axis=0) - own[len(own) // 2 :].mean(axis=0))
        by_chance = STANDARD_ERRORS * 2 / np.sqrt(own.count(axis=0).clip(min=1))
        moved |= (shift > np.maximum(SHIFT, by_chance) * own.std(axis=0)).filled(False)
    return list(np.flatnonzero(moved).tolist())


def anomaly_provenance(allowed: Allowed, design: Design, log: Log, spec: Spec) -> Provenance:
    draft, before = allowed.draft, allowed.before.mean()
    rows, cap = draft.training, draft.options.cap
    assert cap and draft.modes
    training = Rates.of(draft.trace(rows).alarms(draft.design), rows.positive)
    drifting = [design.channels[c].name for c in _drifting(rows, draft.modes.group)]
    return Provenance(
        loss="hellinger",
        fusion="additive",
        search=f"{count(design.fusion.width, 'normal mode')}, with the threshold set on held-out rows",
        solver="expectation-maximisation",
        ridge=0,
        candidates=draft.modes.candidates,
        score_unit=draft.rounded.score_scale,
        training=training,
        anomaly=Anomaly(
            max_false_alarm=cap.rate,
            ranges=guarded_ranges(design),
            drifting=drifting,
            without_allowance=before if before > allowed.alarms.mean() else None,
        ),
        **of_the_log(design, log, spec),
    )
