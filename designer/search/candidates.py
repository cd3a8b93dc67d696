"""Fits candidate designs of growing size to one sample."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np

from phiq.designer.problem.options import Candidate, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.robustness.drift import drift_augmented, drifts
from phiq.designer.search.bayes_cut import Quantizers
from phiq.designer.search.growth import TABLE_ENTRIES, Growth, sizes
from phiq.designer.search.joint import PAIRED_CHANNELS, PAIRS, JointSearch
from phiq.designer.search.quantizers import TABLE_WORK, design_table
from phiq.designer.search.scores import Model, ScoreFitter

BEST_PAIR_CHANNELS = 32
EVERY_CHANNEL_LEVELS = 3  # on simulated short logs with many weak channels, thirds err less than halves or quarters
SHORT_LOG = 100  # a log is short if it has fewer rows than this for each channel
CONSTANT = Candidate(0)

Found = dict[Candidate, Model]


def _with_ridges(candidate: Candidate, search: JointSearch, options: SearchOptions) -> Found:
    """Return a model for each ridge penalty. `search` must be freshly refitted, so one Newton step is enough."""
    model = search.model
    return {
        replace(candidate, ridge=ridge): model if ridge == search.ridge else search.fitter.newton(ridge, model, np.inf)
        for ridge in options.ridges
    }


def _fitted(growth: Growth, quantizers: Quantizers, table: bool = False) -> JointSearch:
    search = JointSearch(growth.sample, Model.unscored(quantizers, table), growth.options.loss, growth.search.ridge)
    search.refit()
    return search


def _shapes(growth: Growth) -> Found:
    """Return the candidates of the growth's present size, for each kind of fusion that the options allow."""
    sample, options, search = growth.sample, growth.options, growth.search
    levels, table_only = growth.levels, options.fusion == "table"
    alone = {c: growth.alone(c, n) for c, n in growth.intervals.items() if n > 1}
    found = _with_ridges(Candidate(0, table=table_only, origin="alone"), _fitted(growth, alone, table_only), options)
    search.polish(growth.atoms, levels, growth.intervals, sweeps=1)
    if not table_only and options.loss.fits_scores:
        found |= (additive := _with_ridges(Candidate(0), search, options))
        if options.fusion != "additive":
            paired = JointSearch(sample, search.model, options.loss, search.ridge)
            if paired.add_pairs(PAIRS, options.may_join):
                paired.polish(growth.atoms, levels, growth.intervals, sweeps=1)
                additive = _with_ridges(Candidate(0), paired, options)
            found |= {replace(candidate, pairs=PAIRS): model for candidate, model in additive.items()}
    entries = math.prod(q.levels for q in search.quantizers.values())
    fits = entries <= TABLE_ENTRIES.get(options.fusion, 0) and options.may_join(search.quantizers)
    if fits and (table_only or len(search.quantizers) > 1):
        moved = design_table(sample, search.quantizers, levels, options.loss.cell_risk, TABLE_WORK, rough=True)
        found |= _with_ridges(Candidate(0, table=True), _fitted(growth, moved, table=True), options)
    return found


def _drift_augmented_shapes(growth: Growth) -> Found:
    growth.search.refit()
    return _with_ridges(Candidate(0, origin="drift_augmented"), growth.search, growth.options)


def _at_each_size(growth: Growth, shapes: Callable[[Growth], Found]) -> Found:
    """Grow through each size, and collect its `shapes`. A size that adds nothing shares the previous models."""
    found: Found = {}
    latest: Found = {}
    ended = False
    for size in sizes(growth.options):
        faded = growth.faded
        if not ended and (growth.grow(size) or not latest):
            latest, ended = shapes(growth), faded  # try one more size after gains fall to the noise level
        found |= {replace(candidate, thresholds=size): model for candidate, model in latest.items()}
    return found


def _quantiles(sample: Sample, channel: int, levels: int) -> ArrayQuantizer:
    codes = np.sort(sample.codes[:, channel])[(len(sample) - 1) * np.arange(1, levels) // levels]
    return sample.snapped(channel, ArrayQuantizer.of(np.unique(codes) + 1))


def _best_pair(growth: Growth) -> Found:
    """Fit one table over the best pair of channels. Growth misses a pair if neither channel helps alone."""
    sample, options, risk = growth.sample, growth.options, growth.options.loss.cell_risk
    channels = growth.promising(sample.channels, BEST_PAIR_CHANNELS)
    quarter = np.vstack([np.arange(4)[:, None] == sample.atoms(c, 4).index for c in channels])
    rooted = (quarter[:, rows] * np.sqrt(sample.weight[rows]) for rows in (sample.positive, ~sample.positive))
    risks = risk(*(each @ each.T for each in rooted)).reshape(len(channels), 4, -1, 4).sum(axis=(1, 3))
    pairs = [(a, b) for a, b in combinations(range(len(channels)), 2) if options.may_join((channels[a], channels[b]))]
    if not pairs:
        return {}
    pair = [channels[k] for k in min(pairs, key=risks.__getitem__)]
    found: Found = {}
    for most in {2, min(options.levels)}:
        if options.affords(dict.fromkeys(pair, most)):
            start = {c: ArrayQuantizer.of(sample.atoms(c, most).cuts[: most - 1]) for c in pair}
            moved = design_table(sample, start, dict.fromkeys(pair, most), risk, TABLE_WORK, rough=True)
            candidate = Candidate(2 * most - 2, table=True, origin="best_pair")
            found |= _with_ridges(candidate, _fitted(growth, moved, table=True), options)
    return found


def _every_channel(growth: Growth) -> Found:
    """Fit a candidate with every channel cut at quantiles. A short log with many weak channels can do no better."""
    sample, options = growth.sample, growth.options
    thirds = {c: _quantiles(sample, c, min(n, EVERY_CHANNEL_LEVELS)) for c, n in enumerate(options.levels)}
    return _with_ridges(Candidate(sizes(options)[-1], origin="every_channel"), _fitted(growth, thirds), options)


def _from_quantiles(growth: Growth) -> Found:
    """Fit the largest candidate, choosing its pairs before its thresholds, which growth fits to additive scores."""
    options, levels = growth.options, dict(enumerate(growth.options.levels))
    search = _fitted(growth, {c: _quantiles(growth.sample, c, n) for c, n in levels.items()})
    if search.add_pairs(PAIRS, options.may_join):
        search.polish(growth.atoms, levels, levels, sweeps=2)
    return _with_ridges(Candidate(sizes(options)[-1], PAIRS, origin="from_quantiles"), search, options)


def candidates(sample: Sample, options: SearchOptions) -> Found:
    """Fit every candidate for two classes that the options allow, and return the model of each."""
    growth, count = Growth(sample, options), len(sample.channels)
    found = {CONSTANT: ScoreFitter(sample, {}, [], options.loss).newton(0)}
    if options.fusion != "additive" and count > 1:
        found |= _best_pair(growth)
    found |= _at_each_size(growth, _shapes)
    if options.fusion == "table" or not options.loss.fits_scores:
        return found
    unlimited = count > 2 and not options.budgeted
    if unlimited and len(sample) < SHORT_LOG * count:
        found |= _every_channel(growth)
    if drifts(sample):
        found |= _at_each_size(Growth(drift_augmented(sample, options.seed), options), _drift_augmented_shapes)
    elif unlimited and options.fusion != "additive" and count <= PAIRED_CHANNELS:
        found |= _from_quantiles(growth)  # on a log that drifts, so large a design wins the folds only by luck
    return found
