"""The steps that finish every kind of design: its rule, and then its cap, so that the cap holds after the rule."""

import numpy as np

from phiq.core.model.rules import Argmax, Debounce, Hysteresis, Rule
from phiq.designer.rules import false_alarms
from phiq.designer.rules.cusum import fit_cusum
from phiq.designer.rules.hysteresis import fit_hysteresis
from phiq.designer.rules.levels import noise_margin, with_levels
from phiq.designer.rules.threshold_moves import CapRows
from phiq.designer.steps.draft import Draft
from phiq.designer.steps.modes import set_threshold


def finish(draft: Draft) -> Draft:
    return cap_false_alarms(add_rule(draft))


def add_rule(draft: Draft) -> Draft:
    if draft.options.target:
        return _add_levels(draft)
    return draft.with_design(draft.design.replace(rule=_rule(draft)))


def _add_levels(draft: Draft) -> Draft:
    columns, rows = draft.problem.columns, draft.training
    if not columns.spec.levels:
        return draft
    assert rows.place is not None and rows.numbers is not None
    order = np.argsort(rows.place)
    margin = noise_margin(draft.design, draft.estimates(rows)[order], rows.numbers[order], columns.log.unaveraged)
    return draft.with_design(with_levels(draft.design, columns.spec.levels, margin, rows.numbers))


def _rule(draft: Draft) -> Rule:
    options, rows = draft.options, draft.training
    if options.false_alarm_every:
        return fit_cusum(draft.rounded, draft.as_received(rows), options)
    if options.hysteresis:
        return fit_hysteresis(draft.design, draft.trace(rows), rows, options.hold)
    if options.hold > 1:
        return Hysteresis(hold=options.hold)
    return options.debounce or Argmax()


def cap_false_alarms(draft: Draft) -> Draft:
    """Meet any cap on the training rows. A cap with a confidence is then confirmed on the rows kept for that."""
    problem, holdout, design = draft.problem, draft.problem.holdout, draft.design
    if not (cap := draft.options.cap):
        return draft
    rows = _cap_rows(draft)
    if draft.modes:
        design = set_threshold(draft).design
    elif holdout and design.fusion.width == 1 and isinstance(design.rule, Argmax | Debounce):
        codes = draft.as_received(holdout).codes[:, draft.rounded.columns]
        design = false_alarms.capped_by_trials(design, rows, codes, problem.columns.overlap)
    else:
        design = false_alarms.capped(design, rows, cap.rate / (draft.selection.optimism if draft.selection else 1))
    if holdout:
        design = false_alarms.confirmed(design, rows, draft.trace(holdout), problem.columns.overlap)
    return draft.with_design(design)


def cap_by_bias(draft: Draft) -> Draft:
    """Meet the cap by the bias alone, which is quick, for a design that is only a point of comparison."""
    assert draft.options.cap
    return draft.with_design(false_alarms.capped_by_bias(draft.design, _cap_rows(draft), draft.options.cap.rate))


def _cap_rows(draft: Draft) -> CapRows:
    return CapRows.of(draft.as_received(draft.training), draft.trace(draft.training), draft.rounded, draft.options)
