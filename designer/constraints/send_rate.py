"""Keeping each node's sending under its cap, one channel at a time."""

import math
from dataclasses import dataclass

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.channels import CERTAIN, Dither
from phiq.designer.constraints.censoring import Censor, CensoredPartition
from phiq.designer.problem.options import SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Atoms, Sample
from phiq.designer.search.joint import JointSearch, atom_costs

ATOMS = 128
SWEEPS = 3
INTERVAL_COST = 1.0  # the penalty for each interval, in rows


@dataclass(frozen=True)
class CensoredInterval:
    """The codes that a node does not send."""

    symbol: int
    codes: range
    risk_gap: float = 0
    dither: Dither | None = None


def _censor(search: JointSearch, channel: int, cuts: Ints, sending: Floats, levels: int) -> Censor:
    """Build a channel's Censor. The last of `cuts` separates the rows with no reading, which are left out."""
    sample, loss = search.sample, search.loss
    atoms = Atoms(cuts, np.searchsorted(cuts, sample.codes[:, channel], side="right"))
    if len(search.quantizers) == 1:
        masses = np.column_stack(sample.masses(atoms.index, len(atoms)))[:-1]
        return Censor(masses, lambda own: loss.cell_risk(own[..., 0], own[..., 1]), sending, levels, 1e-9)
    scores, costs = atom_costs(sample, atoms, search.without(channel), loss)
    return Censor(
        costs[:-1], lambda own: (own + search.ridge / 2 * scores**2).min(axis=-1), sending, levels, INTERVAL_COST
    )


def censor_channels(
    search: JointSearch,
    rows: Sample,
    options: SearchOptions,
    missing_code: int,
    lowest: list[int],
    negative_weight: float,
) -> dict[int, CensoredInterval]:
    """Give each capped node's channels a censored interval. The cap holds on `rows`; `search` has them as received.

    Each negative row counts `negative_weight` times, to stand for those that were kept as a holdout.
    """
    weight = np.where(rows.positive, 1, negative_weight)
    capped = [node for node in options.nodes if node.max_send]
    censoring: dict[int, CensoredInterval] = {}
    most = {
        c: 1 << (q.levels - 2).bit_length() if options.budgeted else options.levels[c]
        for c, q in search.quantizers.items()
    }
    for sweep in range(SWEEPS):
        for node in capped:
            mine = [c for c in node.channels if c in search.quantizers]
            for place, c in enumerate(mine):
                assert node.max_send
                sent = _sent(
                    rows, {other: censoring[other] for other in mine if other in censoring and other != c}, mine
                )
                # In the first sweep each channel gets an even share of the cap, or the first would take it all.
                cap = node.max_send * (1 if sweep else (place + 1) / len(mine)) - weight @ sent / weight.sum()
                atoms = _apart(rows, c, options.noise[c])
                cuts = np.r_[atoms.cuts, missing_code]
                censor = _censor(
                    search, c, cuts, np.bincount(atoms.index, weight * ~sent, len(atoms)) / weight.sum(), most[c]
                )
                found, gap = censor.best(cap), 0.0
                if sweep == SWEEPS - 1:
                    least, _, over_cap = censor.bound(cap)
                    found = censor.thinned(over_cap, cap) if options.randomise and c == mine[-1] else found
                    gap = max(found.risk - least, 0) / search.sample.weight.sum()
                edges = np.r_[lowest[c], cuts][found.edges]
                search.put(c, ArrayQuantizer.of(edges[1:]), np.zeros(len(edges)))
                search.refit()
                censoring[c] = CensoredInterval(
                    found.censored, range(*edges[found.censored :][:2]), gap, _dither(found)
                )
    return censoring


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
