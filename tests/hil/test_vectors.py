import itertools

import numpy as np
import pytest

from phiq.core import reference
from phiq.core.design import Channel, Design, Scale, Table
from phiq.hil import vectors
from support import CODE_TYPES, FUSIONS, random_design


def crossings(design, codes, channel, threshold):
    """The rows just under a threshold whose decision flips on it."""
    under = codes[codes[:, channel] == threshold - 1]
    over = under + np.eye(codes.shape[1], dtype=int)[channel]
    flips = reference.answer(design, under).decision != reference.answer(design, over).decision
    return under[flips], over[flips]


@pytest.mark.parametrize("limit", [vectors.GRID_LIMIT, 0], ids=["grid", "search"])
@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_edge_that_can_flip_the_decision_does(monkeypatch, fusion, limit):
    monkeypatch.setattr(vectors, "GRID_LIMIT", limit)
    for seed in range(18):
        design = random_design(seed, CODE_TYPES[seed % 6], fusion)
        codes = vectors.edge_vectors(design)
        sent = set(map(tuple, codes))
        assert design.code_type.low <= codes.min() and codes.max() <= design.code_type.high
        corners = [[*(t - 1 for t in c.thresholds), c.scale.high] for c in design.channels]
        everywhere = np.array(list(itertools.product(*corners)))
        for index, channel in enumerate(design.channels):
            for t in channel.thresholds:
                assert {t - 1, t, min(t + 1, channel.scale.high)} <= set(codes[:, index])
                possible, _ = crossings(design, everywhere, index, t)
                _, over = crossings(design, codes, index, t)
                assert any(tuple(row) in sent for row in over) == bool(len(possible))


def test_the_one_context_in_millions_is_found():
    """The alarm needs all 60 sensors high."""
    scale = Scale(low=0, high=1023)
    design = Design(
        name="all",
        channels=[Channel(name=f"s{i}", scale=scale, thresholds=[500], symbols=[0, 1]) for i in range(60)],
        bias=-59,
        tables=[Table(channels=[i], scores=[0, 1]) for i in range(60)],
    )
    codes = vectors.edge_vectors(design)
    assert all(len(crossings(design, codes, index, 500)[0]) for index in range(60))
    assert np.array_equal(codes, vectors.edge_vectors(design))
