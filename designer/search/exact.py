"""Finds the best quantizer (Q) for a channel by dynamic programming, where one table makes the decision."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.objectives.losses import TINY
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample, number_cells

EXACT_CODES = 4096  # a 12-bit ADC
ZOOM_ATOMS = 64
TABLE_WORK = 5e3  # about how many cell risks one step of `design_table` may evaluate
BLOCK = 1 << 15  # cell risks computed at once; this many stay in the processor's cache
EMPHASES, OUTRIGHT = (2, 8, 64), 1e6  # weights of the errors beside a smooth risk

Risk = Callable[[Floats], Floats]
"""Gives the least risk of each cell, from its mass of each class along the first axis."""
Quantizers = Mapping[int, ArrayQuantizer]


def errors(masses: Floats) -> Floats:
    """The Risk of the 0-1 loss: the mass that is not of the cell's commonest class."""
    return np.asarray(masses.sum(axis=0) - masses.max(axis=0))


def best_runs(masses: Floats, risk: Risk, runs: int) -> Ints:
    """Split the atoms into at most `runs` runs of least total `risk`, and return each atom's run.

    The axes of `masses` are the classes, the atoms, and the contexts (what the other channels send).
    """
    _, atoms, contexts = masses.shape
    runs, below = min(runs, atoms), np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    best = np.full((runs, atoms + 1), np.inf)
    starts = np.zeros((runs, atoms + 1), dtype=np.int64)
    step = max(BLOCK // (atoms * contexts), 1)
    for first in range(1, atoms + 1, step):
        ends = np.arange(first, min(first + step, atoms + 1))
        last = ends[-1]
        cost = risk(np.abs(below[:, first : last + 1, None] - below[:, None, :last])).sum(axis=2)
        cost[ends[:, None] <= np.arange(last)] = np.inf
        best[0, ends] = cost[:, 0]
        for k in range(1, runs):
            total = best[k - 1, :last] + cost
            starts[k, ends] = total.argmin(axis=1)
            best[k, ends] = total[np.arange(len(ends)), starts[k, ends]]
    # A cut must gain more than rounding error.
    cuts = int(np.argmin(best[:, -1] + 1e-12 * abs(best[0, -1]) * np.arange(runs)))
    run, end = np.zeros(atoms, dtype=np.int64), atoms
    for start in starts[cuts:0:-1]:
        end = start[end]
        run[end:] += 1
    return run


def _coarse_to_fine(
    sample: Sample, channel: int, most: int, step: Callable[[Atoms], ArrayQuantizer], start: ArrayQuantizer | None
) -> ArrayQuantizer:
    """Run `step` on at most `most` atoms, then on ever finer atoms around the thresholds that it finds."""
    best = step(sample.atoms(channel, most, start))
    zoom, stride = 0, len(sample.histogram(channel).codes) / most
    while stride > 1 and len(best.thresholds):
        zoom, stride = zoom + 1, stride / (max(most // (2 * len(best.thresholds)), 4) // 2)
        best = step(sample.atoms(channel, most, best, zoom))
    return best


def _by_likelihood_ratio(masses: Floats, risk: Risk, levels: int) -> Ints:
    """Return each atom's symbol in the best partition of two classes, which cuts their likelihood ratio."""
    order = np.argsort(masses[1] / (masses.sum(axis=0) + TINY), kind="stable")
    symbols = np.empty(len(order), dtype=np.int64)
    symbols[order] = best_runs(masses[:, order, None], risk, levels)
    return symbols


def design_alone(
    sample: Sample, channel: int, risk: Risk, levels: int, intervals: int, most: int = EXACT_CODES
) -> ArrayQuantizer:
    """Return a channel's best quantizer of at most `intervals` intervals, which for two classes have `levels` symbols.

    It is exact if the channel has at most `most` codes and, for shared symbols, the optimum fits the intervals.
    """
    shares = intervals > levels and sample.class_count == 2

    def step(atoms: Atoms) -> ArrayQuantizer:
        masses = sample.masses(atoms.index, len(atoms))
        if shares and len((free := atoms.quantizer(_by_likelihood_ratio(masses, risk, levels))).symbols) <= intervals:
            return free
        run = best_runs(masses[..., None], risk, intervals)
        if shares and run[-1] >= levels:
            run = _by_likelihood_ratio(np.array([np.bincount(run, own) for own in masses]), risk, levels)[run]
        return atoms.quantizer(run)

    return _coarse_to_fine(sample, channel, most, step, None)


def _cells(sample: Sample, quantizers: Quantizers) -> tuple[Ints, int]:
    return number_cells((q(sample.codes[:, c]) for c, q in quantizers.items()), len(sample))


def table_risk(sample: Sample, quantizers: Quantizers, risk: Risk) -> float:
    """Return R(Q), the risk of the best single table over all the quantizers' channels."""
    return float(risk(sample.masses(*_cells(sample, quantizers))).sum())


def _best_beside(sample: Sample, quantizers: Quantizers, channel: int, levels: int, risk: Risk) -> ArrayQuantizer:
    """Return a channel's best quantizer under one table, with the other channels' held."""
    context, contexts = _cells(sample, {c: q for c, q in quantizers.items() if c != channel})

    def step(atoms: Atoms) -> ArrayQuantizer:
        masses = sample.masses(atoms.index * contexts + context, len(atoms) * contexts)
        return atoms.quantizer(best_runs(masses.reshape(len(masses), -1, contexts), risk, levels))

    most = max(math.isqrt(int(2 * TABLE_WORK / contexts)), 16)
    return _coarse_to_fine(sample, channel, most, step, quantizers[channel])


def design_table(sample: Sample, start: Quantizers, levels: Mapping[int, int], risk: Risk) -> Quantizers:
    """Improve the quantizers under one table over all channels, a channel at a time, until none improves."""
    quantizers, value = start, table_risk(sample, start, risk)
    for _ in range(8):
        before = value
        for channel in start:
            trial = {**quantizers, channel: _best_beside(sample, quantizers, channel, levels[channel], risk)}
            if (lower := table_risk(sample, trial, risk)) < value:
                quantizers, value = trial, lower
        if before - value <= 1e-3 * abs(value):
            break
    return quantizers


def design_table_afresh(
    sample: Sample, start: Quantizers, levels: Mapping[int, int], risk: Risk, seed: int
) -> Quantizers:
    """Run `design_table` from `start` and from random starts, and keep the best, since each finds a local optimum."""
    rng, starts = np.random.default_rng(seed), [start]
    for _ in range(7 if len(sample) < 2000 else 2):
        midpoints = {c: sample.atoms(c, ZOOM_ATOMS).cuts for c in start}
        starts.append({c: ArrayQuantizer.of(np.sort(rng.permutation(midpoints[c])[: levels[c] - 1])) for c in start})
    ends = [design_table(sample, begin, levels, risk) for begin in starts]
    return min(ends, key=lambda end: table_risk(sample, end, risk))


def keep_bayes_cut(
    sample: Sample, search: Callable[[Risk], Quantizers], smooth: Risk, found: Quantizers, exact: bool
) -> Quantizers:
    """Search again, adding just enough of the errors to the `smooth` risk to get the fewest errors.

    A smooth loss may trade the threshold at which the decision changes for better odds elsewhere. Unless `exact`,
    thresholds are not spent on saving the few errors that chance alone would let them save.
    """

    def emphasised(weight: float) -> Quantizers:
        return search(lambda masses: smooth(masses) + weight * errors(masses))

    best = emphasised(OUTRIGHT)
    spare = 0 if exact else max(sum(len(q.thresholds) for q in best.values()) - 1, 0)
    fewest = table_risk(sample, best, errors)
    enough = fewest * (1 + 1e-9) + spare * np.cbrt(fewest) / 2
    if table_risk(sample, found, errors) <= enough:
        return found
    return next((each for each in map(emphasised, EMPHASES) if table_risk(sample, each, errors) <= enough), best)
