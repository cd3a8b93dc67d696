"""Improves a model's quantizers with its scores held, by the exact loss."""

import numpy as np

from phiq.core.arrays import Floats
from phiq.designer.objectives.losses import Objective
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.model import Model


def move_thresholds(sample: Sample, model: Model, loss: Objective) -> Model:
    """Move each threshold to its best gap between codes, short of its neighbours. That of no reading stays."""
    scores = model.score(sample.codes)
    for channel in model.quantizers:
        histogram, codes = sample.histogram(channel), sample.codes[:, channel]
        rest = scores - model.score_from(channel, sample.codes, codes)
        # Every other threshold can move at once, since no two of them share an interval.
        for first in range(min(2, movable := len(model.quantizers[channel].thresholds) - (model.missing is not None))):
            quantizer = model.quantizers[channel]
            interval = np.searchsorted(quantizer.thresholds, histogram.codes, side="right")
            across = quantizer.examples.take(first + ((interval - first) ^ 1), mode="clip")
            crossed = rest + model.score_from(channel, sample.codes, across[histogram.index])
            change = sample.weight * (loss.losses(crossed, sample.targets) - loss.losses(scores, sample.targets))
            total = np.r_[0, np.bincount(histogram.index, change).cumsum()]
            edges = np.r_[0, np.searchsorted(histogram.codes, quantizer.thresholds), len(histogram.codes)]
            thresholds = quantizer.thresholds.copy()
            for k in range(first, movable, 2):
                low, at, high = edges[k : k + 3]
                if low < at < high:
                    places = np.arange(low + 1, high)
                    cost = np.sign(places - at) * (total[places] - total[at]) + 1e-9 * np.abs(places - at)
                    thresholds[k] = histogram.midpoints[places[cost.argmin()] - 1]
            model = model.with_thresholds_at(channel, thresholds)
            scores = rest + model.score_from(channel, sample.codes, codes)
    return model


def share_symbols(sample: Sample, model: Model, channel: int, levels: int, loss: Objective) -> ArrayQuantizer:
    """Return the channel's quantizer with `levels` symbols. An interval that loses its own takes the most like it."""
    quantizer, codes = model.quantizers[channel], sample.codes[:, channel]
    rest = model.score(sample.codes) - model.score_from(channel, sample.codes, codes)

    def risks_as(code: int) -> Floats:
        scores = rest + model.score_from(channel, sample.codes, np.full(len(sample), code))
        risks = sample.weight * loss.losses(scores, sample.targets)
        return np.bincount(quantizer(codes), risks, quantizer.levels).astype(np.float64)

    risks = np.array([risks_as(code) for code in quantizer.examples])
    while len(risks) > levels:
        risks = min((np.delete(risks, k, axis=0) for k in range(len(risks))), key=lambda left: left.min(axis=0).sum())
    return ArrayQuantizer.of(quantizer.thresholds, risks.argmin(axis=0))
