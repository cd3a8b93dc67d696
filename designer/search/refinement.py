"""Taking a chosen candidate to its final thresholds and γ, on all the rows."""

import math
from dataclasses import dataclass

from phiq.core.errors import InputError
from phiq.designer.losses.builtin import CellRisk
from phiq.designer.problem.options import Brief, Plan
from phiq.designer.problem.sample import Quantizer, Sample
from phiq.designer.robustness.drift import shaken
from phiq.designer.search.bayes_cut import Improver, Quantizers, keep_bayes_cut
from phiq.designer.search.candidates import PAIR_COUNTS, TABLE_ENTRIES, Growth, sizes
from phiq.designer.search.cells import EXACT_CODES, ZOOM_ATOMS, design_alone, design_table, design_table_afresh
from phiq.designer.search.fusion import Model, Programme
from phiq.designer.search.joint import Search

TABLE_WORK = 2e5
WIDE_ATOMS = 512


@dataclass(frozen=True)
class Fit:
    model: Model
    plan: Plan
    search: str
    solver: str


def _alone(sample: Sample, brief: Brief, channel: int, intervals: int, risk: CellRisk) -> Quantizer:
    most = EXACT_CODES if len(sample.histogram(channel).codes) <= EXACT_CODES else WIDE_ATOMS
    levels = min(intervals, brief.levels[channel])
    return design_alone(sample, channel, risk, levels, intervals, most)


def _fit(sample: Sample, brief: Brief, plan: Plan, shape: Model, search: str) -> Fit:
    programme = Programme(sample, shape.quantizers, shape.interactions, brief.loss)
    model, solver = programme.solve(plan.ridge, shape)
    return Fit(model, plan, search, solver)


def _final(sample: Sample, brief: Brief, search: Improver, found: Quantizers) -> Quantizers:
    if brief.bayes == "ignore":
        return found
    return keep_bayes_cut(sample, search, brief.loss.cell_risk, found, exact=brief.bayes == "exact")


def _final_table(sample: Sample, brief: Brief, found: Quantizers) -> Quantizers:
    levels = {c: q.levels for c, q in found.items()}
    return _final(sample, brief, lambda risk, start: design_table(sample, start, levels, risk, TABLE_WORK), found)


def _each_alone(sample: Sample, brief: Brief, plan: Plan, intervals: dict[int, int]) -> Fit:
    def each(risk: CellRisk, _: Quantizers) -> Quantizers:
        return {c: _alone(sample, brief, c, n, risk) for c, n in intervals.items()}

    found = each(brief.loss.cell_risk, {})
    if len(found) == 1:
        found = _final(sample, brief, each, found)
    elif plan.table:
        found = _final_table(sample, brief, found)
    shape = Model.blank(found, plan.table)
    wide = any(len(sample.histogram(c).codes) > EXACT_CODES for c in intervals)
    search = f"{WIDE_ATOMS} candidate thresholds, then refined" if wide else "every threshold tried"
    return _fit(sample, brief, plan, shape, ("each channel alone, " if len(intervals) > 1 else "") + search)


def finish(sample: Sample, brief: Brief, plan: Plan, model: Model) -> Fit:
    """`model` is the plan's candidate. It may have come from fewer rows, and from coarser thresholds."""
    intervals = {c: len(q.symbols) for c, q in model.quantizers.items()}
    if plan.origin == "shaken":
        shape = Model.blank({c: sample.snapped(c, q) for c, q in model.quantizers.items()})
        return _fit(
            shaken(sample, brief.seed),
            brief,
            plan,
            shape,
            "fitted to rows shifted at random, as far as the log's levels vary",
        )
    if len(intervals) <= 1 or plan.origin == "alone":
        return _each_alone(sample, brief, plan, intervals)
    if plan.table:
        levels = {c: q.levels for c, q in model.quantizers.items()}
        found = design_table_afresh(sample, model.quantizers, levels, brief.loss.cell_risk, TABLE_WORK, brief.seed)
        model = Model.blank(_final_table(sample, brief, found), table=True)
    else:
        search = Search(sample, model, brief.loss, plan.ridge)
        for _ in range(2):
            for channel in list(search.quantizers):
                search.shift(channel, 4 * ZOOM_ATOMS)
            search.refit()
        model = search.model
    return _fit(sample, brief, plan, model, "channels together, over candidate thresholds, then refined")


def untuned(sample: Sample, brief: Brief) -> Fit:
    """Every channel at its full budget, with the weakest of the brief's ridges."""
    size, table = sizes(brief)[-1], brief.fusion == "table"
    plan = Plan(
        size,
        table=table,
        origin="joint" if table or brief.loss.fits_scores else "alone",
        ridge=brief.ridges[0],
    )
    if len(brief.levels) == 1:
        levels = min(brief.levels[0], 1 << min(brief.total_bits or 8, 8))
        return _each_alone(sample, brief, plan, {0: brief.intervals(levels)})
    growth = Growth(sample, brief)
    if brief.budgeted:
        while growth.grow(size):
            pass
    else:
        growth.intervals = {c: n if table else brief.intervals(n) for c, n in enumerate(brief.levels)}
    if table and (entries := math.prod(growth.levels.values())) > TABLE_ENTRIES["table"]:
        raise InputError(
            f"one table over these channels has {entries:.3g} entries and the limit is {TABLE_ENTRIES['table']:,}; "
            "use fewer --channels or --bits, or --fusion additive"
        )
    search = Search(
        sample,
        Model.blank({c: growth.alone(c, n) for c, n in growth.intervals.items()}),
        brief.loss,
        plan.ridge,
    )
    if table and not brief.budgeted:  # a channel that says nothing alone may say much beside another
        blunt = {c: Quantizer.of(sample.atoms(c, n).cuts[: n - 1]) for c, n in growth.levels.items()}
        return finish(
            sample,
            brief,
            plan,
            Model.blank(
                {c: max(growth.alone(c, n), blunt[c], key=lambda q: q.levels) for c, n in growth.levels.items()}
            ),
        )
    search.refit()
    if plan.origin == "joint":
        search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=10)
        if brief.fusion == "pairs" and search.add_pairs(PAIR_COUNTS[-1]):
            search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=10)
    return finish(sample, brief, plan, search.model)
