"""The vectors, against brute force over every combination of intervals."""

import functools
import itertools

import numpy as np
import pytest

from phiq.core import reference
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.program import program_of
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.contexts import find_contexts
from phiq.hil.verify.vectors.coverage import Tally
from support import CODE_TYPES, FUSIONS, random_design, wired_design, with_input


def crossings(design, codes, channel, threshold):
    """The rows at a threshold whose decision flips just under it."""
    under = codes[codes[:, channel] == threshold - 1]
    over = under + np.eye(codes.shape[1], dtype=int)[channel]
    return over[reference.answer(design, under).decision != reference.answer(design, over).decision]


@functools.cache
def cases(fusion):
    found = []
    for seed in range(12):
        design = random_design(seed, CODE_TYPES[seed % 6], fusion)
        corners = [[*(t - 1 for t in c.thresholds), c.scale.high] for c in design.channels]
        found.append((design, find_contexts(design), np.array(list(itertools.product(*corners)))))
    return found


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_edge_that_can_flip_the_decision_does(fusion):
    for design, contexts, everywhere in cases(fusion):
        codes = making.edges(design, contexts)
        sent = set(map(tuple, codes))
        assert (codes.min(), codes.max(), contexts.exact) == (design.code_type.low, design.code_type.high, True)
        for index, channel in enumerate(design.channels):
            for t in channel.thresholds:
                assert {t - 1, t, min(t + 1, channel.scale.high)} <= set(codes[:, index])
                found = any(tuple(row) in sent for row in crossings(design, codes, index, t))
                assert found == bool(len(crossings(design, everywhere, index, t)))


@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_interval_meets_its_scores_nearest_the_boundary_and_each_entry_is_reached(fusion):
    def landmarks(design, codes):
        score = reference.answer(design, codes).score
        found = [score.min(), score.max()]
        for c, channel in enumerate(design.channels):
            for k in range(len(channel.symbols)):
                own = score[reference.intervals(channel, codes[:, c]) == k]
                found += [own[own <= 0].max(initial=-(2**40)), own[own > 0].min(initial=2**40)]
        return found

    for design, contexts, everywhere in cases(fusion):
        assert landmarks(design, making.scores(design, contexts)) == landmarks(design, everywhere)
        symbols = reference.quantize(design, making.entries(design, contexts))
        for table in design.fusion.tables:
            assert len(np.unique(symbols[:, table.channels], axis=0)) == len(table.scores)


def test_the_one_context_in_millions_is_found():
    """The alarm needs all 60 sensors high."""
    scale = Scale(low=0, high=1023)
    design = Design(
        name="all",
        channels=[Channel.raw(Input(name=f"s{i}", scale=scale), [500], [0, 1]) for i in range(60)],
        fusion=Fusion(bias=[-59], tables=[Table(channels=[i], scores=[0, 1]) for i in range(60)]),
    )
    codes = making.edges(design, find_contexts(design))
    assert all(len(crossings(design, codes, index, 500)) for index in range(60))


def test_exhaustive_sends_every_code_and_says_which_channels_are_too_wide():
    narrow = wired_design()
    design = narrow.replace(
        channels=[narrow.channels[0], with_input(narrow.channels[1], scale=Scale(low=0, high=70000))]
    )
    contexts = find_contexts(design)
    codes = making.exhaustive(design, contexts)
    assert codes[:, 0].tolist() == list(range(1024)) and len(crossings(design, codes.astype(int), 0, 600))
    coverage = Tally(program_of(design), codes).coverage({"exhaustive": codes}, contexts)
    assert (coverage.thresholds_crossed, coverage.entries_reached) == (1, 3)
    assert "smoke" in coverage.gaps[0]


def test_signals_follow_their_seed():
    design = random_design(3)
    runs = [making.signals(design, find_contexts(design), seed) for seed in (1, 1, 2)]
    assert np.array_equal(runs[0], runs[1]) and not np.array_equal(runs[0][-99:], runs[2][-99:])
