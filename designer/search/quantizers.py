"""Finds the best quantizer (Q) for a channel when γ is unrestricted: alone, or in one table over all channels."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from phiq.core.arrays import Floats, Ints
from phiq.designer.losses.builtin import TINY, CellRisk
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.partition import cut_by_cell_risk
from phiq.designer.search.scores import Model, number_cells

EXACT_CODES = 4096  # a 12-bit ADC
ZOOM_ATOMS = 64
TABLE_WORK = 5e3


def coarse_to_fine(
    sample: Sample,
    channel: int,
    most: int,
    step: Callable[[Atoms], ArrayQuantizer],
    start: ArrayQuantizer | None = None,
) -> ArrayQuantizer:
    """Run `step` on at most `most` atoms, then on ever finer atoms around the thresholds that it finds."""
    best = step(sample.atoms(channel, most, start))
    zoom, stride = 0, len(sample.histogram(channel).codes) / most
    while stride > 1 and len(best.thresholds):
        zoom, stride = zoom + 1, stride / (max(most // (2 * len(best.thresholds)), 4) // 2)
        best = step(sample.atoms(channel, most, best, zoom))
    return best


def by_likelihood_ratio(plus: Floats, minus: Floats, risk: CellRisk, levels: int) -> Ints:
    """Return each atom's symbol in the best unrestricted partition, which cuts the likelihood ratio into intervals."""
    order = np.argsort(plus / (plus + minus + TINY), kind="stable")
    symbols = np.empty(len(order), dtype=np.int64)
    symbols[order] = cut_by_cell_risk(plus[order, None], minus[order, None], risk, levels)
    return symbols


def best_alone(sample: Sample, atoms: Atoms, risk: CellRisk, levels: int, intervals: int) -> ArrayQuantizer:
    """Return a channel's best quantizer as `design_alone` does, with thresholds only between `atoms`."""
    plus, minus = sample.masses(atoms.index, len(atoms))
    if intervals > levels:
        free = atoms.quantizer(by_likelihood_ratio(plus, minus, risk, levels))
        if len(free.symbols) <= intervals:
            return free
    run = cut_by_cell_risk(plus[:, None], minus[:, None], risk, intervals)
    if run[-1] < levels:
        return atoms.quantizer(run)
    totals = [np.bincount(run, mass).astype(np.float64) for mass in (plus, minus)]
    return atoms.quantizer(by_likelihood_ratio(totals[0], totals[1], risk, levels)[run])


def design_alone(
    sample: Sample,
    channel: int,
    risk: CellRisk,
    levels: int,
    intervals: int,
    most: int = EXACT_CODES,
) -> ArrayQuantizer:
    """Return a channel's best quantizer with at most `levels` symbols, each of which may own several intervals.

    It is exact if the channel has at most `most` codes and, for free cells, the optimum fits the intervals.
    """

    return coarse_to_fine(sample, channel, most, lambda atoms: best_alone(sample, atoms, risk, levels, intervals))


def table_risk(sample: Sample, quantizers: Mapping[int, ArrayQuantizer], risk: CellRisk) -> float:
    """Return R(Q), the risk of the best single table over all the quantizers' channels."""
    cell, cells = number_cells(Model(quantizers).symbols(sample.codes).values(), len(sample))
    return float(risk(*sample.masses(cell, cells)).sum())


def design_table(
    sample: Sample,
    start: Mapping[int, ArrayQuantizer],
    levels: Mapping[int, int],
    risk: CellRisk,
    work: float,
    rough: bool = False,
) -> dict[int, ArrayQuantizer]:
    """Improve the quantizers under one table over all channels, a channel at a time, until none improves.

    `work` is about how many cell risks one step may evaluate. A `rough` search makes one pass, and does not zoom in.
    """
    quantizers, value = dict(start), table_risk(sample, start, risk)
    for _ in range(1 if rough else 8):
        before = value
        for channel in start:
            others = Model({c: q for c, q in quantizers.items() if c != channel})
            context, contexts = number_cells(others.symbols(sample.codes).values(), len(sample))

            def step(
                atoms: Atoms, cell: Ints = context, n: int = contexts, runs: int = levels[channel]
            ) -> ArrayQuantizer:
                plus, minus = sample.masses(atoms.index * n + cell, len(atoms) * n)
                return atoms.quantizer(cut_by_cell_risk(plus.reshape(-1, n), minus.reshape(-1, n), risk, runs))

            most = max(math.isqrt(int(2 * work / contexts)), 16)
            old = quantizers[channel]
            new = step(sample.atoms(channel, most, old)) if rough else coarse_to_fine(sample, channel, most, step, old)
            trial = {**quantizers, channel: new}
            if (lower := table_risk(sample, trial, risk)) < value:
                quantizers, value = trial, lower
        if before - value <= 1e-3 * abs(value):
            break
    return quantizers


def design_table_afresh(
    sample: Sample,
    start: Mapping[int, ArrayQuantizer],
    levels: Mapping[int, int],
    risk: CellRisk,
    work: float,
    seed: int,
) -> dict[int, ArrayQuantizer]:
    """Run `design_table` from `start` and from random starts, and keep the best, since each finds a local optimum."""
    rng, starts = np.random.default_rng(seed), [start]
    for _ in range(7 if len(sample) < 2000 else 2):
        midpoints = {c: sample.atoms(c, ZOOM_ATOMS).cuts for c in start}
        starts.append({c: ArrayQuantizer.of(np.sort(rng.permutation(midpoints[c])[: levels[c] - 1])) for c in start})
    ends = [design_table(sample, begin, levels, risk, work) for begin in starts]
    return min(ends, key=lambda end: table_risk(sample, end, risk))
