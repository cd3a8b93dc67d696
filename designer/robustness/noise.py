"""Alters the training rows to allow for more noise, or for contamination by a share of arbitrary readings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.log import Log
from phiq.core.model.inputs import Input
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.model import Model, lead

NOISE_ROWS = 50_000
MOST_COPIES = 64
ATOMS = 128


def spread_draws(rng: np.random.Generator, rows: int, copies: int) -> Floats:
    """Return a uniform draw from 0..1 for each copy of each row, stratified over a row's copies to lower variance."""
    slots = rng.permuted(np.tile(np.arange(copies), (rows, 1)), axis=1).ravel()
    return np.asarray((slots + rng.random(len(slots))) / copies)


def noise_augmented(sample: Sample, noise: Sequence[float], inputs: Sequence[Input], seed: int, rows: int) -> Sample:
    """Repeat the sample up to about `rows` rows, and add Gaussian noise of `noise[c]` codes to each channel c."""
    rng, copies = np.random.default_rng(seed), min(max(rows // len(sample), 1), MOST_COPIES)
    codes = (more := sample.repeated(copies)).codes
    for channel in np.flatnonzero(noise).tolist():
        shifts = np.rint(noise[channel] * ndtri(spread_draws(rng, len(sample), copies).clip(1e-6, 1 - 1e-6)))
        codes[:, channel] = (codes[:, channel] + shifts).clip(inputs[channel].scale.low, inputs[channel].scale.high)
    return more


def spaced(quantizer: ArrayQuantizer, least: float) -> ArrayQuantizer:
    """Replace each interval that is narrower than `least` with one threshold at its middle."""
    while len(widths := np.diff(quantizer.thresholds)) and widths.min() < least:
        k = int(widths.argmin())
        thresholds = np.delete(quantizer.thresholds, k + 1)
        thresholds[k] += (widths[k] + 1) // 2
        quantizer = ArrayQuantizer.of(thresholds, np.delete(quantizer.symbols, k + 1))
    return quantizer


def least_favourable(plus: Floats, minus: Floats, share: float) -> tuple[Floats, Floats]:
    """Return the two distributions that are hardest to tell apart once `share` of each may be moved anywhere.

    One pair is the worst for every loss and prior, so the programme uses the simplest: the exponential.
    """
    import cvxpy as cp

    if (1 - share) * np.maximum(plus, minus).sum() <= 1:
        most = 1 - 1 / np.maximum(plus, minus).sum()
        raise InputError(
            f"with a contamination of {share:g} the classes could look just alike; this log allows less than {most:.3g}"
        )
    laws, overlap = cp.Variable((2, len(plus))), cp.Variable(len(plus))
    constraints = [
        laws >= (1 - share) * np.array([plus, minus]),
        cp.sum(laws, axis=1) == 1,
        cp.SOC(laws[0] + laws[1], cp.vstack([2 * overlap, laws[0] - laws[1]])),  # overlap² <= their product
    ]
    with suppress(cp.SolverError):
        cp.Problem(cp.Maximize(cp.sum(overlap)), constraints).solve(solver=cp.CLARABEL)
    if laws.value is None:
        raise InputError(f"cvxpy's solver found no worst case for a contamination of {share:g}; try another share")
    return laws.value[0], laws.value[1]


def contaminated(sample: Sample, pilot: Model, share: float) -> Sample:
    """Reweight the rows so that each class has the distribution that is least favourable against the others.

    The mass that a class gains is placed on other classes' rows. The distributions are over one channel's codes or,
    with several channels, over the scores of `pilot`.
    """
    sources, classes = [np.arange(len(sample))], [sample.classes.astype(np.int64)]
    weights = [(1 - share) * sample.weight]
    for each in np.unique(sample.classes).tolist():
        inside, atom = sample.classes == each, _atom_of_each_row(sample, pilot, each)
        other, own = Sample(sample.codes, inside, sample.weight).masses(atom, int(atom.max()) + 1)
        worst = least_favourable(own / own.sum(), other / other.sum(), share)[0]
        added = ((worst * own.sum() - (1 - share) * own) / np.maximum(other, 1e-9))[atom]
        sources.append(rows := np.flatnonzero(~inside & (added > 1e-5)))
        classes.append(np.full(len(rows), each))
        weights.append((sample.weight * added)[rows])
    return replace(
        sample.rows(np.concatenate(sources)), classes=np.concatenate(classes), weight=np.concatenate(weights)
    )


def _atom_of_each_row(sample: Sample, pilot: Model, own_class: int) -> Ints:
    if len(pilot.quantizers) == 1:
        [(channel, quantizer)] = pilot.quantizers.items()
        return sample.atoms(channel, ATOMS, quantizer).index
    scores = pilot.score(sample.codes)
    leads = lead(scores, np.arange(scores.shape[1]) == own_class)[:, None]
    return Sample(np.rint(leads * 1000).astype(np.int64), sample.classes, sample.weight).atoms(0, ATOMS).index


def with_noise(log: Log, inputs: Sequence[Input], noise: Sequence[float], seed: int) -> Log:
    """Return the log with Gaussian noise of `noise[c]` codes added to each input c."""
    spreads = np.divide(noise, [abs(each.scale.gain) for each in inputs])
    return replace(log, readings=log.readings + spreads * np.random.default_rng(seed).normal(size=log.readings.shape))
