"""Keeping each node's sending under its cap, one channel at a time."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.channels import CERTAIN, Dither
from phiq.designer.network.censoring import Censor, CensoredPartition
from phiq.designer.objectives.losses import Objective
from phiq.designer.problem.options import RIDGES, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Model, whole
from phiq.designer.search.rounding import CensoredInterval

ATOMS, CHOICES = 128, 16
SWEEPS = 3
INTERVAL_COST = 1.0  # the penalty for each interval, in rows


def _censor(
    model: Model, received: Sample, loss: Objective, channel: int, cuts: Ints, sending: Floats, levels: int
) -> Censor:
    """Build a channel's Censor. The last of `cuts` separates the rows with no reading, which are left out."""
    by_atom = ArrayQuantizer.of(cuts)
    rows = received.distinct(q(received.codes[:, c]) for c, q in {**model.quantizers, channel: by_atom}.items())
    atom = by_atom(rows.codes[:, channel])
    if len(model.quantizers) == 1:
        masses = rows.masses(atom, by_atom.levels).T[:-1]
        return Censor(masses, lambda own: loss.least_risk(np.moveaxis(own, -1, 0)), sending, levels, 1e-9)
    # An interval may take any of the scores that the channel would have with many intervals, or one between two.
    fine = ArrayQuantizer.of(np.unique(cuts[np.linspace(0, len(cuts) - 1, CHOICES).astype(int)]))
    model = Fit(rows, replace(model, quantizers={**model.quantizers, channel: fine}), loss).newton(RIDGES[1])
    own = model.tables[whole(channel)]
    rest = model.score(rows.codes) - own[fine(rows.codes[:, channel])]
    losses = (rows.weight * loss.losses(rest + each, rows.targets) for each in np.r_[own, (own[1:] + own[:-1]) / 2])
    risks = np.array([np.bincount(atom, each, by_atom.levels) for each in losses], np.float64).T
    return Censor(risks[:-1], lambda each: each.min(axis=-1), sending, levels, INTERVAL_COST)


def censor_channels(
    model: Model,
    received: Sample,
    rows: Sample,
    options: SearchOptions,
    most: Mapping[int, int],
    lowest: list[int],
    class_weights: Floats,
) -> tuple[Model, dict[int, CensoredInterval]]:
    """Give each capped node's channels a censored interval. The cap holds on `rows`, and `received` are fitted.

    Each row counts as much as its class's weight, to stand for those that were kept as a holdout.
    `most` has each channel's most symbols.
    """
    weight = class_weights[rows.classes.astype(np.int64)]
    weight, censoring = weight / weight.sum(), dict[int, CensoredInterval]()
    for sweep, node in product(range(SWEEPS), options.nodes):
        mine = [c for c in node.channels if c in model.quantizers]
        for place, c in enumerate(mine if node.max_send else ()):
            assert node.max_send and model.missing is not None
            sent = _sent(rows, {other: censoring[other] for other in (censoring.keys() & mine) - {c}}, mine)
            # In the first sweep each channel gets an even share of the cap, or the first would take it all.
            cap = node.max_send * (1 if sweep else (place + 1) / len(mine)) - weight @ sent
            atoms = _apart(rows, c, options.noise[c])
            cuts, sending = np.r_[atoms.cuts, model.missing], np.bincount(atoms.index, weight * ~sent, len(atoms))
            censor = _censor(model, received, options.loss, c, cuts, sending.astype(np.float64), most[c])
            found, gap = censor.best(cap), 0.0
            if sweep == SWEEPS - 1:
                least, _, over_cap = censor.bound(cap)
                found = censor.thinned(over_cap, cap) if options.randomise and c == mine[-1] else found
                gap = max(found.risk - least, 0) / received.weight.sum()
            edges = np.r_[lowest[c], cuts][found.edges]
            model = replace(model, quantizers={**model.quantizers, c: ArrayQuantizer.of(edges[1:])})
            censoring[c] = CensoredInterval(found.censored, range(*edges[found.censored :][:2]), gap, _dither(found))
    return model, censoring


def _apart(rows: Sample, channel: int, noise: float) -> Atoms:
    """Return a channel's atoms, with no two cuts closer than `noise`."""
    cuts: list[int] = []
    for cut in rows.atoms(channel, ATOMS).cuts.tolist():
        if not cuts or cut - cuts[-1] >= noise:
            cuts.append(cut)
    return Atoms(np.array(cuts, dtype=np.int64), np.searchsorted(cuts, rows.codes[:, channel], side="right"))


def _sent(rows: Sample, censoring: dict[int, CensoredInterval], channels: list[int]) -> Bools:
    """Return a mask of the rows that a node sends: those outside a censored interval, or with a failed sensor."""
    sent = np.zeros(len(rows), dtype=bool) if rows.missing is None else rows.missing[:, channels].any(axis=1)
    for c, own in censoring.items():
        sent |= (rows.codes[:, c] < own.codes.start) | (rows.codes[:, c] >= own.codes.stop)
    return np.asarray(sent)


def _dither(found: CensoredPartition) -> Dither | None:
    if not found.randomised:
        return None
    chance = min(math.ceil(found.randomised[1] * CERTAIN), CERTAIN - 1)
    return Dither(interval=found.randomised[0], symbol=found.censored, chance=chance)
