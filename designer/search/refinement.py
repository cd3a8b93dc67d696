"""Refines a candidate's model into its final thresholds, by the user's loss and on all the rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from phiq.core.errors import InputError
from phiq.designer.problem.options import TABLE_ENTRIES, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.candidates import SHORT_LOG, Candidate, quantiles, within_levels
from phiq.designer.search.exact import (
    EXACT_CODES,
    Quantizers,
    Risk,
    design_alone,
    design_table,
    design_table_afresh,
    keep_bayes_cut,
)
from phiq.designer.search.fit import Fit
from phiq.designer.search.growth import MOVED
from phiq.designer.search.model import Model, whole
from phiq.designer.search.moves import move_thresholds

WIDE_ATOMS = 512
SWEEPS = 4
ROWS_AN_ENTRY = 40  # with fewer, the best thresholds for a table with no penalty would fit noise


def refine(sample: Sample, options: SearchOptions, candidate: Candidate, model: Model) -> tuple[Model, str]:
    """Return the model with its final thresholds, and how they were found. Its scores are then only a start."""
    if not model.quantizers:
        return model, "no threshold helps"
    if model.origins is not None:
        return _over_whole_range(sample, model), "breakpoints where they lower the error most, or at quantiles"
    if candidate.family == "quantiles" and options.loss.fits_scores and len(sample) < SHORT_LOG * len(model.quantizers):
        return model, "every channel, cut into equal shares of the rows"
    sparse = sample.weight.sum() < ROWS_AN_ENTRY * model.size(whole(*model.quantizers))
    if options.fusion == "table" and len(sample.channels) > 1 and not (sparse and options.loss.fits_scores):
        return _as_one_table(sample, options, model), "one table, a channel at a time, from several starts"
    if len(model.quantizers) == 1 or not options.loss.fits_scores:
        return _each_alone(sample, options, candidate, model)
    if model.thresholds <= MOVED:
        model = moved(sample, model, options, candidate.ridge)
    return model, "channels together, over candidate thresholds, then refined"


def _over_whole_range(sample: Sample, model: Model) -> Model:
    """Move an estimator's end breakpoints out to the ends of the sample, of which the search may have seen a part."""
    tops = sample.codes.max(axis=0)
    ending = {
        c: ArrayQuantizer.of(np.r_[q.thresholds[:-1], max(tops[c], q.thresholds[-1])])
        for c, q in model.quantizers.items()
    }
    assert model.origins is not None
    return replace(model.with_quantizers(ending), origins=np.minimum(model.origins, sample.codes.min(axis=0)))


def moved(sample: Sample, model: Model, options: SearchOptions, ridge: float) -> Model:
    """Fit the scores and move the thresholds in turn, until the thresholds stay or for a few sweeps."""
    for _ in range(SWEEPS):
        before = Fit(sample, model, options.loss).newton(ridge)
        model = move_thresholds(sample, before, options.loss)
        if all((q.thresholds == before.quantizers[c].thresholds).all() for c, q in model.quantizers.items()):
            break
    return model


def with_fewest_errors(
    sample: Sample, options: SearchOptions, search: Callable[[Risk], Quantizers], found: Quantizers
) -> Quantizers:
    """Return `found`, searched again to keep the threshold with fewest errors if the options ask for that."""
    if options.bayes == "ignore":
        return found
    return keep_bayes_cut(sample, search, options.loss.least_risk, found, exact=options.bayes == "exact")


def _each_alone(sample: Sample, options: SearchOptions, candidate: Candidate, model: Model) -> tuple[Model, str]:
    """Find each channel's best thresholds without regard to the other channels, as many as the model has."""
    wide = any(len(sample.histogram(c).codes) > EXACT_CODES for c in model.quantizers)
    intervals = {c: len(q.symbols) for c, q in model.quantizers.items()}
    if candidate.step is None and len(sample.channels) == 1:
        intervals[0] = int(options.intervals(np.array(options.levels))[0])

    def each(risk: Risk) -> Quantizers:
        most = WIDE_ATOMS if wide else EXACT_CODES
        return {c: design_alone(sample, c, risk, min(n, options.levels[c]), n, most) for c, n in intervals.items()}

    found = each(options.loss.least_risk)
    if len(found) == 1:
        found = with_fewest_errors(sample, options, each, found)
    # A channel that says nothing alone keeps the thresholds that it has beside the others.
    model = model.with_quantizers({c: q if q.levels > 1 else model.quantizers[c] for c, q in found.items()})
    model = within_levels(sample, Fit(sample, model).newton(candidate.ridge), options)
    search = f"{WIDE_ATOMS} candidate thresholds, then refined" if wide else "every threshold tried"
    return model, f"each channel alone, {search}" if len(found) > 1 else search


def _as_one_table(sample: Sample, options: SearchOptions, model: Model) -> Model:
    start, levels = model.quantizers, {c: q.levels for c, q in model.quantizers.items()}
    found = design_table_afresh(sample, start, levels, options.loss.least_risk, options.seed)
    found = with_fewest_errors(sample, options, partial(design_table, sample, found, levels), found)
    model = model.with_quantizers(found)
    return model.with_joint([whole(*model.quantizers)])


def full_table(sample: Sample, options: SearchOptions) -> Model:
    """Return the shape of one table over every channel, with all its bits."""
    if (entries := math.prod(options.levels)) > TABLE_ENTRIES:
        raise InputError(
            f"one table over these channels has {entries:.3g} entries and the limit is {TABLE_ENTRIES:,}; "
            "use fewer --channels or --bits, or --fusion additive"
        )
    return Model().with_quantizers({c: quantiles(sample, c, levels) for c, levels in enumerate(options.levels)})
