"""Fits candidate designs for many classes, and refines the chosen one into its final thresholds and scores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from phiq.designer.classes.scores import ClassFitter
from phiq.designer.classes.thresholds import ROUGH, ClassSearch, best_alone
from phiq.designer.problem.options import Candidate, SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.robustness.drift import drift_augmented, drifts
from phiq.designer.search.candidates import CONSTANT
from phiq.designer.search.quantizers import EXACT_CODES, ZOOM_ATOMS, coarse_to_fine
from phiq.designer.search.refinement import WIDE_ATOMS, FittedModel
from phiq.designer.search.scores import Model

MOST_TUNED = 256  # the most thresholds in a tuned candidate
CHANCE_GAIN = 2  # no more than a threshold on pure noise gains, for each class but one


def _most_thresholds(options: SearchOptions) -> int:
    return sum(min(levels, 1 << min(options.total_bits or 8, 8)) - 1 for levels in options.levels)


def _sizes(largest: int) -> list[int]:
    counts = [largest]
    while counts[-1] > 1:
        counts.append(round(counts[-1] / 1.5))
    return counts[::-1]


def _grown(sample: Sample, options: SearchOptions, largest: int, least_gain: float) -> Iterator[tuple[int, Model]]:
    """Yield each size with its model. A size that adds nothing yields the previous model."""
    if len(sample.channels) == 1:
        for size in _sizes(largest):
            yield size, Model.unscored({0: best_alone(sample, 0, size + 1, max(ZOOM_ATOMS, 4 * size))})
        return
    search = ClassSearch(sample, options, options.usual_ridge, Model())
    model = search.model
    for size in _sizes(largest):
        model = search.model if search.grow(size, least_gain) else model
        yield size, model


def _at_each_size(sample: Sample, options: SearchOptions) -> dict[Candidate, Model]:
    found: dict[Candidate, Model] = {}
    last = None
    largest = min(_most_thresholds(options), MOST_TUNED)
    for size, model in _grown(sample, options, largest, CHANCE_GAIN * (options.classes - 1)):
        if model is not last:
            last, fitter = model, ClassFitter(sample, model.quantizers)
            fits = {ridge: fitter.newton(ridge, model, ROUGH) for ridge in options.ridges}
        found |= {Candidate(size, ridge=ridge): fit for ridge, fit in fits.items()}
    return found


def class_candidates(sample: Sample, options: SearchOptions) -> dict[Candidate, Model]:
    found = _at_each_size(sample, options) | {CONSTANT: ClassFitter(sample, {}).newton(0)}
    if len(sample.channels) > 1 and drifts(sample):
        # The random shifts regularise the fit, so only the weakest ridge penalty is tried.
        shifted = _at_each_size(drift_augmented(sample, options.seed), replace(options, ridges=options.ridges[:1]))
        found |= {replace(candidate, origin="drift_augmented"): model for candidate, model in shifted.items()}
    return found


def _polished(sample: Sample, options: SearchOptions, ridge: float, model: Model) -> Model:
    """Return the model with each threshold moved to the best code, not merely to the best of some quantiles."""
    search = ClassSearch(sample, options, ridge, model)
    for _ in range(2):
        for channel, q in list(search.quantizers.items()):
            coarse_to_fine(sample, channel, 4 * ZOOM_ATOMS, partial(search.shift, channel), q)
        search.refit()
    return search.model


def refine_classes(sample: Sample, options: SearchOptions, candidate: Candidate, model: Model) -> FittedModel:
    """Fit a candidate's final thresholds and scores on the whole sample, for many classes.

    `model` is the candidate as tuning fitted it, perhaps on fewer rows and with coarser thresholds.
    """
    if candidate.allows_drift:
        logged, sample = sample, drift_augmented(sample, options.seed)
        model = _polished(sample, options, candidate.ridge, model)
        model = Model.unscored({c: logged.snapped(c, q) for c, q in model.quantizers.items()})
        how = "channels together, with an allowance for the log's drift"
    elif len(model.quantizers) == 1:
        ((channel, q),) = model.quantizers.items()
        exact = len(sample.histogram(channel).codes) <= EXACT_CODES
        levels = q.levels if len(sample.channels) > 1 else candidate.thresholds + 1
        model = Model.unscored({channel: best_alone(sample, channel, levels, EXACT_CODES if exact else WIDE_ATOMS)})
        how = "every threshold tried" if exact else f"{WIDE_ATOMS} candidate thresholds, then refined"
    else:
        model = _polished(sample, options, candidate.ridge, model)
        how = "channels together, over candidate thresholds, then refined"
    model, solver = ClassFitter(sample, model.quantizers).solve(candidate.ridge, model)
    return FittedModel(model, candidate, how, solver)


def untuned_classes(sample: Sample, options: SearchOptions) -> FittedModel:
    """Fit many classes without tuning: every channel at its full budget, with the weakest ridge penalty."""
    *_, (size, model) = _grown(sample, options, _most_thresholds(options), 0)
    return refine_classes(sample, options, Candidate(size, ridge=options.ridges[0]), model)
