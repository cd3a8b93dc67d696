"""The steps that finish a design that alarms: its rule, and then its cap, so that the cap holds after the rule."""

from phiq.core.model.rules import Argmax, Debounce, Hysteresis, Rule
from phiq.designer.rules import false_alarms
from phiq.designer.rules.cusum import fit_cusum
from phiq.designer.rules.hysteresis import fit_hysteresis
from phiq.designer.rules.threshold_moves import CapRows
from phiq.designer.steps.draft import Draft


def finish(draft: Draft) -> Draft:
    return cap_false_alarms(add_rule(draft))


def add_rule(draft: Draft) -> Draft:
    return draft.with_design(draft.design.replace(rule=_rule(draft)))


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
    """Meet any cap on the training rows, and confirm it."""
    if not (cap := draft.options.cap):
        return draft
    holdout, design, rows = draft.problem.holdout, draft.design, cap_rows(draft)
    if holdout and design.fusion.width == 1 and isinstance(design.rule, Argmax | Debounce):
        codes = draft.as_received(holdout).codes[:, draft.rounded.columns]
        design = false_alarms.capped_by_trials(design, rows, codes, draft.problem.columns.overlap)
    else:
        design = false_alarms.capped(design, rows, cap / (draft.selection.optimism if draft.selection else 1))
    return confirm_cap(draft.with_design(design), rows)


def confirm_cap(draft: Draft, rows: CapRows) -> Draft:
    """Confirm a cap that has a confidence, on the rows that were kept for that."""
    if not (holdout := draft.problem.holdout):
        return draft
    overlap = draft.problem.columns.overlap
    return draft.with_design(false_alarms.confirmed(draft.design, rows, draft.trace(holdout), overlap))


def cap_by_bias(draft: Draft, cap: float) -> Draft:
    """Meet a cap by the bias alone, which is quick, for a design that is only a point of comparison."""
    return draft.with_design(false_alarms.capped_by_bias(draft.design, cap_rows(draft), cap))


def cap_rows(draft: Draft) -> CapRows:
    return CapRows.of(draft.as_received(draft.training), draft.trace(draft.training), draft.rounded, draft.options)
