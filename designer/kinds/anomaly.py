"""A design made from normal rows alone. They show its false alarms, but nothing of its misses."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.provenance import Anomaly
from phiq.core.reference.scoring import rates_of
from phiq.core.words import count
from phiq.designer.anomaly.lone_states import lone_states, with_lone_states_shared
from phiq.designer.anomaly.tables import STRANGEST, guarded_ranges, lowered, with_modes
from phiq.designer.anomaly.validation import MOST_GROUPS, likely_faults
from phiq.designer.assessment.figures import as_reported, with_held_out
from phiq.designer.assessment.fold_designs import FoldDesigns, Stricter
from phiq.designer.assessment.held_out import held_out_figures
from phiq.designer.constraints.budget import Made, exceeded
from phiq.designer.kinds.job import Job, Kind
from phiq.designer.objectives.losses import LOSSES
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import SearchOptions, bits_of
from phiq.designer.problem.sample import Sample
from phiq.designer.search.selection import Selection
from phiq.designer.steps import modes
from phiq.designer.steps.columns import columns_of
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.finishing import add_rule, cap_rows, confirm_cap
from phiq.designer.steps.preparation import Problem, problem_of, search_options

logger = logging.getLogger(__name__)

FALSE_ALARMS = 0.01
FEWEST_ROWS = 30
HELLINGER = replace(LOSSES["exponential"], name="hellinger")
GUARDS_SHARE = 0.5  # the share of the cap that the guards may use up
PLENTY_OF_LEVELS = 8  # under a budget, bits beyond these are given up before modes are
TOO_MANY = 3  # a log drifts if one fold's false alarms are this many times the cap...
DRIFT_CHANCE = 0.01  # ...if independent rows at the cap would give as many this rarely
SHIFT = 0.4  # a drift, in standard deviations; twice as much takes false alarms from 1% to about 3%
STANDARD_ERRORS = 4


def _prepare(log: Log, spec: Spec, _: bool) -> Problem:
    """Build the problem. It always has folds, since the cap is set on them."""
    cap = spec.max_false_alarm or FALSE_ALARMS
    # Outliers that are left out will alarm, so many must stay as a rare mode. Noisy readings are normal too.
    columns = columns_of(log, spec, most_glitches=cap / 2, noisy=True)
    rows, row = columns.rows, columns.tactics.row
    if spec.contamination:
        faulty = likely_faults(rows.readings, spec.contamination)
        logger.warning(f"left out {count(int(faulty.sum()), row)} as likely faults")
        columns = replace(columns, rows=rows.rows(~faulty), faults=rows.place[faulty].tolist())
    if (left := len(columns.rows)) < FEWEST_ROWS:
        raise InputError(f"the log has {count(left, f'normal {row}')}; an anomaly design needs at least {FEWEST_ROWS}")
    options = search_options(columns, spec.setup.alarms(log.labels))
    levels, ridges = _even_levels(options), (spec.ridge or 0,)
    options = replace(options, cap=cap, loss=HELLINGER, ridges=ridges, levels=levels, uses_all=True)
    problem = problem_of(columns, options, folded=True)
    return replace(problem, folds=with_lone_states_shared(problem.folds, columns.log, problem.sample))


def _even_levels(options: SearchOptions) -> tuple[int, ...]:
    """Share any limit on bits evenly, since no fault shows which channel matters."""
    levels = np.array(options.levels)
    for columns, most in reversed(options.bit_limits):
        if most < len(columns):
            raise InputError(
                f"total_bits is {most}, but an anomaly design needs a bit for each of its {len(columns)} "
                "channels; raise it, or choose fewer with --channels"
            )
        while bits_of(levels[columns].tolist()) > most:
            levels[columns[levels[columns].argmax()]] //= 2
    if options.cells == "interval" and levels.min() < 4:
        raise InputError(
            "with cells = interval, an anomaly design needs 2 bits for each channel, to tell normal readings from "
            "low and high ones; allow more bits, or leave out cells"
        )
    return tuple(levels.tolist())


def _finish(draft: Draft) -> Draft:
    """Give a fitted draft its rule, and the threshold that keeps to the cap."""
    draft = modes.set_threshold(add_rule(draft))
    return confirm_cap(draft, replace(cap_rows(draft), lowered=lowered))


def _stricter(designs: FoldDesigns) -> Stricter:
    """Return the stricter ways to finish: wider guards on the channels that drift, and then lower scores."""
    margins = modes.wider_guards([*designs.drafts()], designs.unseen, GUARDS_SHARE * designs.problem.options.cap)
    return Stricter(
        lambda draft: _finish(modes.fill_tables(draft, margins)),
        lambda draft, drop: draft.with_design(lowered(draft.design, drop)),
        STRANGEST * (len(margins) + 1),  # at the largest drop, only the guards alarm
    )


def _complete(job: Job, fitted: Draft, assess: bool) -> Made:
    problem, options = fitted.problem, fitted.options
    kept, by_fold = zip(*job.on_folds(_decide_fold, problem), strict=True)
    designs, usual = FoldDesigns(problem, kept), problem.folds.in_order(by_fold)
    finish_under_cap, decisions = designs.under_cap(usual, _finish, _stricter)
    draft = finish_under_cap(fitted)
    training = rates_of(draft.decisions(problem.whole), problem.whole.classes, options.alarming)
    design, made = job.assembled(draft, training, decisions)
    lone, files = lone_states(problem.columns.log, problem.sample), problem.columns.log.files[draft.training.place]
    states = np.where(np.isin(files, [*lone]), MOST_GROUPS + files, draft.modes.group)
    drifting = [design.channels[c].name for c in _drifting(draft.training, states)]
    figures = Anomaly(
        max_false_alarm=options.cap,
        confidence=options.confidence,
        ranges=guarded_ranges(design),
        drifting=drifting,
        lone_states=[*lone.values()] or None,
    )
    made = made.replace(
        search=f"{count(design.fusion.width, 'normal mode')}, with the threshold set on held-out rows",
        solver="expectation-maximisation",
        ridge=options.usual_ridge,
        candidates=draft.modes.candidates,
        anomaly=figures,
    )
    if not assess:
        return design, made
    if job.setup.scheduled:
        decisions = job.scheduled(design, problem).held_out(designs.finished(finish_under_cap))
    held = held_out_figures(decisions := as_reported(decisions, made), problem)
    held = held.replace(drifts=bool(drifting) or _too_many_in_a_fold(usual, problem.folds, options.cap))
    figures = figures.replace(without_allowance=usual.mean() if usual.mean() > max(held.error, options.cap) else None)
    return design, with_held_out(made.replace(anomaly=figures), held, decisions, problem)


def _decide_fold(problem: Problem, test: Bools, _: Selection | None) -> tuple[dict[str, Any], Floats]:
    """Make a design without the `test` rows. Return its fit, and its alarms on those rows."""
    fitted = modes.fit(Draft.without(problem, test))
    return fitted.fitted, _finish(fitted).decisions(problem.sample.rows(test))


def _too_many_in_a_fold(alarms: Floats, folds: Folds, cap: float) -> bool:
    """Whether some fold has far more alarms than the cap allows. A later log may be like any one of them."""
    sizes, raised = np.bincount(folds.of_row), np.bincount(folds.of_row, alarms)
    luck = special.bdtrc(raised - 1, sizes, cap) * folds.total
    return bool(np.any((raised > TOO_MANY * cap * sizes) & (luck < DRIFT_CHANCE)))


def _drifting(rows: Sample, group: Ints) -> list[int]:
    """Return the channels whose mean moves from the first half of a group's rows to the second.

    A steady trend can pass in every fold, since each has a neighbour like it, and still leave a later log far out.
    """
    order, moved = np.argsort(rows.place), np.zeros(len(rows.channels), bool)
    for each in np.flatnonzero(np.bincount(group) > 1):
        own = np.ma.masked_invalid(rows.readings)[order[group[order] == each]]
        shift = np.abs(own[: len(own) // 2].mean(axis=0) - own[len(own) // 2 :].mean(axis=0))
        by_chance = STANDARD_ERRORS * 2 / np.sqrt(own.count(axis=0).clip(min=1))
        moved |= (shift > np.maximum(SHIFT, by_chance) * own.std(axis=0)).filled(False)
    return list(np.flatnonzero(moved).tolist())


def _smaller(problem: Problem, design: Design, _: float) -> Problem | None:
    """Drop a bit if there are plenty and bytes are short; or else modes; or, with one mode left, a bit."""
    options, spec, width, most = problem.options, problem.spec, design.fusion.width, max(problem.options.levels)
    short_of_bytes = any(limit.resource not in ("cycles", "ram") for limit in exceeded(design, spec))
    if width > 1 and not (most > PLENTY_OF_LEVELS and short_of_bytes):
        fitting = (n for n in range(width - 1, 1, -1) if not exceeded(with_modes(design, np.arange(n)), spec))
        return replace(problem, options=replace(options, most_modes=next(fitting, 1)))
    levels = tuple(min(each, most // 2) for each in options.levels)
    return replace(problem, options=replace(options, levels=levels)) if most > 2 else None


ANOMALY = Kind(_prepare, modes.fit, _complete, tunes=False, smaller=_smaller)
