"""Random designs whose tables are over a few comparisons."""

import math

import numpy as np

from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from support import CODE_TYPES


def with_comparisons(design, seed=0, tables=4, depth=(1, 4), own=0.6, width=None, modes=False, reach=127):
    """The design's channels under new tables: a table of their own for some, and `tables` over comparisons."""
    rng, channels, width = np.random.default_rng(seed), design.channels, width or design.fusion.width

    def scores(entries):
        return rng.integers(-reach, reach + 1, entries * width).tolist()

    made = [Table(channels=[c], scores=scores(each.levels)) for c, each in enumerate(channels) if rng.random() < own]
    every = [(c, symbol) for c, each in enumerate(channels) for symbol in range(1, each.levels)]
    for _ in range(tables):
        picked = [every[k] for k in rng.permutation(len(every))[: rng.integers(depth[0], depth[1] + 1)]]
        cuts = {c: sorted(symbol for own, symbol in picked if own == c) for c, _ in picked}
        entries = math.prod(len(each) + 1 for each in cuts.values())
        made.append(Table(channels=list(cuts), cuts=list(cuts.values()), scores=scores(entries)))
    fusion = Fusion(bias=(rng.integers(-9, 10, width) + modes * reach).tolist(), tables=made, modes=modes)
    labels = design.labels
    if fusion.classes != len(labels.names):
        labels = Labels.of("kind", [[f"k{k}"] for k in range(fusion.classes)])
    return design.replace(fusion=fusion, labels=labels)


def compared_design(seed, channels=4, thresholds=(1, 6), kind=CODE_TYPES[3], name="mote", rule=None, **more):
    rng, scale = np.random.default_rng(seed), Scale(low=kind.low, high=kind.high)
    made = []
    for c in range(channels):
        cuts = sorted(
            set(rng.integers(kind.low + 1, kind.high, rng.integers(thresholds[0], thresholds[1] + 1)).tolist())
        )
        made.append(Channel.raw(Input(name=f"ch{c}", scale=scale), cuts, range(len(cuts) + 1)))
    design = with_comparisons(Design(name=name, channels=made, fusion=Fusion(bias=(0,), tables=())), seed, **more)
    return design.replace(rule=rule) if rule else design
