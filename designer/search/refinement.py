"""Refines a chosen candidate into its final thresholds and scores, on all the rows."""

import math
from dataclasses import dataclass

from phiq.core.errors import InputError
from phiq.designer.losses.builtin import CellRisk
from phiq.designer.problem.options import Candidate, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.robustness.drift import drift_augmented
from phiq.designer.search.bayes_cut import Improver, Quantizers, keep_bayes_cut
from phiq.designer.search.growth import TABLE_ENTRIES, Growth, sizes
from phiq.designer.search.joint import PAIRS, JointSearch
from phiq.designer.search.quantizers import (
    EXACT_CODES,
    TABLE_WORK,
    ZOOM_ATOMS,
    design_alone,
    design_table,
    design_table_afresh,
)
from phiq.designer.search.scores import Model, ScoreFitter, Solver

WIDE_ATOMS = 512


@dataclass(frozen=True)
class FittedModel:
    model: Model
    candidate: Candidate
    search: str
    solver: Solver


def _alone(sample: Sample, options: SearchOptions, channel: int, intervals: int, risk: CellRisk) -> ArrayQuantizer:
    most = EXACT_CODES if len(sample.histogram(channel).codes) <= EXACT_CODES else WIDE_ATOMS
    levels = min(intervals, options.levels[channel])
    return design_alone(sample, channel, risk, levels, intervals, most)


def _fit(sample: Sample, options: SearchOptions, candidate: Candidate, shape: Model, search: str) -> FittedModel:
    fitter = ScoreFitter(sample, shape.quantizers, shape.interactions, options.loss)
    model, solver = fitter.solve(candidate.ridge, shape)
    return FittedModel(model, candidate, search, solver)


def _final(sample: Sample, options: SearchOptions, search: Improver, found: Quantizers) -> Quantizers:
    """Return `found`, searched again to keep the threshold with fewest errors if the options ask for that."""
    if options.bayes == "ignore":
        return found
    return keep_bayes_cut(sample, search, options.loss.cell_risk, found, exact=options.bayes == "exact")


def final_table(sample: Sample, options: SearchOptions, found: Quantizers) -> Quantizers:
    """Return one table's quantizers, moved to keep the thresholds with fewest errors if the options ask for that."""
    levels = {c: q.levels for c, q in found.items()}
    return _final(sample, options, lambda risk, start: design_table(sample, start, levels, risk, TABLE_WORK), found)


def _each_alone(sample: Sample, options: SearchOptions, candidate: Candidate, intervals: dict[int, int]) -> FittedModel:
    """Find each channel's thresholds without regard to the other channels, and then fit the scores."""

    def each(risk: CellRisk, _: Quantizers) -> Quantizers:
        return {c: _alone(sample, options, c, n, risk) for c, n in intervals.items()}

    found = each(options.loss.cell_risk, {})
    if len(found) == 1:
        found = _final(sample, options, each, found)
    elif candidate.table:
        found = final_table(sample, options, found)
    shape = Model.unscored(found, candidate.table)
    if options.fusion == "pairs" and not options.loss.fits_scores:  # such a loss has no candidates with pairs
        paired = JointSearch(sample, shape, options.loss, candidate.ridge)
        paired.refit()
        shape = paired.model if paired.add_pairs(PAIRS, options.may_join) else shape
    wide = any(len(sample.histogram(c).codes) > EXACT_CODES for c in intervals)
    search = f"{WIDE_ATOMS} candidate thresholds, then refined" if wide else "every threshold tried"
    return _fit(sample, options, candidate, shape, ("each channel alone, " if len(intervals) > 1 else "") + search)


def refine(sample: Sample, options: SearchOptions, candidate: Candidate, model: Model) -> FittedModel:
    """Fit a candidate's final thresholds and scores on the whole sample.

    `model` is the candidate as tuning fitted it, perhaps on fewer rows and with coarser thresholds.
    """
    intervals = {c: len(q.symbols) for c, q in model.quantizers.items()}
    if candidate.allows_drift:
        shape = Model.unscored({c: sample.snapped(c, q) for c, q in model.quantizers.items()})
        return _fit(
            drift_augmented(sample, options.seed),
            options,
            candidate,
            shape,
            "channels together, with an allowance for the log's drift",
        )
    if candidate.origin == "every_channel":
        return _fit(sample, options, candidate, model, "every channel, cut into equal shares of the rows")
    if len(intervals) <= 1 or candidate.origin == "alone":
        return _each_alone(sample, options, candidate, intervals)
    levels = {c: q.levels for c, q in model.quantizers.items()}
    if candidate.table:
        found = design_table_afresh(sample, model.quantizers, levels, options.loss.cell_risk, TABLE_WORK, options.seed)
        model = Model.unscored(final_table(sample, options, found), table=True)
    else:
        search = JointSearch(sample, model, options.loss, candidate.ridge)
        atoms = {c: sample.atoms(c, 2 * ZOOM_ATOMS, q) for c, q in model.quantizers.items()}
        search.polish(atoms.__getitem__, levels, intervals, sweeps=10)
        for _ in range(2):
            for channel in list(search.quantizers):
                search.shift(channel, 4 * ZOOM_ATOMS)
            search.refit()
        model = search.model
    return _fit(sample, options, candidate, model, "channels together, over candidate thresholds, then refined")


def untuned(sample: Sample, options: SearchOptions) -> FittedModel:
    """Fit a model without tuning: every channel at its full budget, with the weakest ridge penalty."""
    size, table = sizes(options)[-1], options.fusion == "table"
    candidate = Candidate(
        size,
        table=table,
        origin="joint" if table or options.loss.fits_scores else "alone",
        ridge=options.ridges[0],
    )
    if len(options.levels) == 1:
        levels = min(options.levels[0], 1 << min(options.total_bits or 8, 8))
        return _each_alone(sample, options, candidate, {0: options.intervals(levels)})
    growth = Growth(sample, options)
    if options.budgeted:
        while growth.grow(size):
            pass
    else:
        growth.intervals = {c: n if table else options.intervals(n) for c, n in enumerate(options.levels)}
    if table and (entries := math.prod(growth.levels.values())) > TABLE_ENTRIES["table"]:
        raise InputError(
            f"one table over these channels has {entries:.3g} entries and the limit is {TABLE_ENTRIES['table']:,}; "
            "use fewer --channels or --bits, or --fusion additive"
        )
    search = JointSearch(
        sample,
        Model.unscored({c: growth.alone(c, n) for c, n in growth.intervals.items()}),
        options.loss,
        candidate.ridge,
    )
    if table and not options.budgeted:  # a channel that says nothing alone may say much beside another
        quantiles = {c: ArrayQuantizer.of(sample.atoms(c, n).cuts[: n - 1]) for c, n in growth.levels.items()}
        return refine(
            sample,
            options,
            candidate,
            Model.unscored(
                {c: max(growth.alone(c, n), quantiles[c], key=lambda q: q.levels) for c, n in growth.levels.items()}
            ),
        )
    search.refit()
    if candidate.origin == "joint":
        search.polish(growth.atoms, growth.levels, growth.intervals, sweeps=10)
        if options.fusion == "pairs":
            search.add_pairs(PAIRS, options.may_join)
    return refine(sample, options, candidate, search.model)
