"""The step that chooses a window's features. pipeline.py lists it."""

from dataclasses import replace

import numpy as np

from phiq.designer.classes.scores import fitter_for
from phiq.designer.draft import Draft
from phiq.designer.problem.options import RIDGES, Candidate
from phiq.designer.robustness.missing import with_losses_shuffled
from phiq.designer.search.scores import Model
from phiq.designer.windows.search import LEAST_GAIN, RIDGE, FeatureSearch


def choose_features(draft: Draft) -> Draft:
    """Choose a window's features, and fit their thresholds and scores."""
    problem, options, windows = draft.problem, draft.options, draft.problem.windows
    assert windows and windows.varied and problem.sample.place is not None and draft.training.place is not None
    fold = problem.folds.of_row if problem.folds else np.zeros(len(problem.sample), np.int64)
    seen = np.isin(fold, fold[np.isin(problem.sample.place, draft.training.place)])
    rows = windows.varied.beside(draft.training, draft.rows, problem.sample.place[~seen], options.seed)
    ridge = RIDGE if options.ridges == RIDGES else options.ridges[0]
    count = len(windows.features) if windows.listed else 1
    levels = min(options.levels[0], 1 << min((options.total_bits or 8 * count) // count, 8))
    sought = with_losses_shuffled(rows, options) if options.packet_loss else rows
    search = FeatureSearch(sought, levels, windows.prices, ridge, LEAST_GAIN * (options.tune and not windows.listed))
    search.fill()
    if not windows.listed:
        search.exchange([each.statistics[0].signals[0] for each in windows.features])
    if options.nodes:
        search.fill_every_device()
    quantizers = search.model.quantizers
    start = search.model if options.many_classes else Model()
    model, solver = fitter_for(rows, quantizers, [], options.loss).solve(ridge, start)
    candidate = Candidate(sum(len(q.thresholds) for q in quantizers.values()), ridge=ridge)
    how = "the listed features" if windows.listed else f"{len(quantizers)} of {len(windows.features):,} features"
    return replace(
        draft, rows=rows, model=model, candidate=candidate, solver=solver, search=f"{how}, with their thresholds"
    )
