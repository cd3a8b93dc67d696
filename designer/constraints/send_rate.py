"""Keeping each node's sending under its cap, one channel at a time."""

import math
from dataclasses import dataclass

import numpy as np

from phiq.core.arrays import Bools, Floats, Ints
from phiq.core.model.channels import CERTAIN, Dither
from phiq.designer.constraints.censoring import Censor, Censored
from phiq.designer.problem.options import Brief
from phiq.designer.problem.sample import Atoms, Quantizer, Sample
from phiq.designer.search.joint import Search, atom_costs

ATOMS = 128
SWEEPS = 3
FEE = 1.0  # in rows, for an interval


@dataclass(frozen=True)
class Quiet:
    symbol: int
    codes: range
    risk_gap: float = 0
    dither: Dither | None = None


def _censor(search: Search, channel: int, cuts: Ints, sending: Floats, levels: int) -> Censor:
    """The last of `cuts` sets off the rows with no reading, which take no part."""
    sample, loss = search.sample, search.loss
    atoms = Atoms(cuts, np.searchsorted(cuts, sample.codes[:, channel], side="right"))
    if len(search.quantizers) == 1:
        masses = np.column_stack(sample.masses(atoms.index, len(atoms)))[:-1]
        return Censor(masses, lambda own: loss.cell_risk(own[..., 0], own[..., 1]), sending, levels, 1e-9)
    scores, costs = atom_costs(sample, atoms, search.without(channel), loss)
    return Censor(costs[:-1], lambda own: (own + search.ridge / 2 * scores**2).min(axis=-1), sending, levels, FEE)


def hush(search: Search, rows: Sample, brief: Brief, sentinel: int, lowest: list[int]) -> dict[int, Quiet]:
    """Give each channel of a capped node a quiet interval. The cap holds on `rows`, and `search` has them with gaps."""
    capped = [group for group in brief.groups if group.max_send]
    quiet: dict[int, Quiet] = {}
    most = {
        c: 1 << (q.levels - 2).bit_length() if brief.budgeted else brief.levels[c] for c, q in search.quantizers.items()
    }
    for sweep in range(SWEEPS):
        for group in capped:
            mine = [c for c in group.channels if c in search.quantizers]
            for place, c in enumerate(mine):
                assert group.max_send
                loud = _loud(rows, {other: quiet[other] for other in mine if other in quiet and other != c}, mine)
                # At first each channel gets its share, or the first would take all.
                cap = group.max_send * (1 if sweep else (place + 1) / len(mine)) - loud.mean()
                atoms = rows.atoms(c, ATOMS)
                cuts = np.r_[atoms.cuts, sentinel]
                censor = _censor(search, c, cuts, np.bincount(atoms.index, ~loud, len(atoms)) / len(rows), most[c])
                found, gap = censor.best(cap), 0.0
                if sweep == SWEEPS - 1:
                    least, _, bold = censor.bound(cap)
                    found = censor.thinned(bold, cap) if brief.randomise and len(mine) == 1 else found
                    gap = max(found.risk - least, 0) / search.sample.weight.sum()
                edges = np.r_[lowest[c], cuts][found.edges]
                search.put(c, Quantizer.of(edges[1:]), np.zeros(len(edges)))
                search.refit()
                quiet[c] = Quiet(found.quiet, range(*edges[found.quiet :][:2]), gap, _dither(found))
    return quiet


def _loud(rows: Sample, quiet: dict[int, Quiet], channels: list[int]) -> Bools:
    """The rows that a node sends because of these channels, or to say that a sensor has failed."""
    loud = np.zeros(len(rows), dtype=bool) if rows.absent is None else rows.absent[:, channels].any(axis=1)
    for c, own in quiet.items():
        loud |= (rows.codes[:, c] < own.codes.start) | (rows.codes[:, c] >= own.codes.stop)
    return np.asarray(loud)


def _dither(found: Censored) -> Dither | None:
    if not found.hushed:
        return None
    chance = min(math.ceil(found.hushed[1] * CERTAIN), CERTAIN - 1)
    return Dither(interval=found.hushed[0], symbol=found.quiet, chance=chance)
