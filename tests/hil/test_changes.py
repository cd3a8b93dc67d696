"""Hysteresis and hold on a device: right code passes, and a wrong margin or hold does not."""

import itertools
import subprocess

import numpy as np
import pytest

import phiq
from phiq.core import reference
from phiq.core.model.fusion import Table
from phiq.core.model.rules import MAX_MARGIN, Hysteresis
from phiq.hil.verify.vectors import making
from phiq.hil.verify.vectors.changes import changes
from phiq.hil.verify.vectors.contexts import find_contexts
from support import FUSIONS, random_design, random_network, wired_design, with_fusion

RULE = Hysteresis(rise=4, fall=7, hold=12)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_the_vectors_show_every_other_margin_that_could_decide_differently(fusion):
    tried = 0
    for seed in range(30):
        design = random_design(seed, fusion=fusion).replace(rule=Hysteresis(rise=5 * seed, fall=40 + 7 * seed))
        every = np.array(list(itertools.product(*(range(len(c.symbols)) for c in design.channels))))
        scores = set(reference.answer(design, making.middles(design, every)).score.tolist())
        if design.fusion.score_type.bits > 8 or not min(scores) <= 0 < max(scores):
            continue
        sent = reference.answer(design, changes(design, find_contexts(design)))
        for key, weights in (("rise", {s for s in scores if s > 0}), ("fall", {1 - s for s in scores if s <= 0})):
            margin, sums = getattr(design.rule, key), {0}
            for total in range(1, margin + 130):
                sums |= {total} if any(total - weight in sums for weight in weights) else set()
            for wrong in {max(s for s in sums if s <= margin) - 1, min(s for s in sums if s > margin)} - {-1}:
                assert (design.rule.replace(**{key: wrong}).run(sent.scores)[0] != sent.decision).any()
                tried += 1
    assert tried > 10


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        *((rule, "8u : 5u", new) for rule in (RULE, RULE.replace(hold=1)) for new in ("7u : 5u", "9u : 5u")),
        *((RULE, "8u : 5u", new) for new in ("8u : 4u", "8u : 6u")),
        (RULE, "needed = 5u", "needed = 4u"),
        *((RULE, "held = 11u", f"held = {n}u") for n in (10, 12)),
        *((Hysteresis(hold=1000), "held = 999u", f"held = {n}u") for n in (998, 1000)),
        (RULE, "1u - (uint8_t)", "0u - (uint8_t)"),
        (RULE, "if (vote == state->decision)", "if (change)"),
    ],
)
def test_a_planted_fault_is_caught(rule, old, new, tmp_path):
    tables = [Table(channels=[0], scores=[0, 3]), Table(channels=[1], scores=[0, 1])]  # so that every point matters
    source = (
        phiq.generate(with_fusion(wired_design(rule=rule), tables=tables), tmp_path, board="host").library / "fire.c"
    )
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    verdict = phiq.verify(tmp_path, only="changes")
    assert verdict.mismatches and verdict.suspect.kind == "state"


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(
    ("bits", "rule"),
    [
        (8, Hysteresis(rise=254, fall=254)),
        (8, Hysteresis(fall=255, hold=257)),
        (16, RULE),
        (32, Hysteresis(rise=MAX_MARGIN, fall=MAX_MARGIN)),
    ],
)
def test_the_widest_scores_do_not_overflow(bits, rule, optimize, tmp_path):
    tables = [Table(channels=[0, 1], scores=[-(2 ** (bits - 1)), 0, 1, 2 ** (bits - 1) - 1])]
    design = with_fusion(wired_design(rule=rule), bias=[0], tables=tables)
    source = phiq.generate(design, tmp_path, board="host", optimize=optimize).library / "fire.c"
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-fsyntax-only", source]
    for compiler in (["gcc"], ["avr-gcc", "-mmcu=atmega328p"]):
        subprocess.run([*compiler, *strict], check=True)
    assert design.fusion.score_type.bits == bits and phiq.verify(tmp_path).passed


def test_an_uno_passes_with_its_live_stage(tmp_path):
    phiq.generate(wired_design(rule=RULE), tmp_path, board="uno")
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and verdict.live_samples > RULE.hold and verdict.coverage.sources["changes"]
    assert not [gap for gap in verdict.coverage.gaps if "alarm pin" in gap or "margin" in gap]


def test_a_centre_agrees_with_the_gateway(tmp_path):
    phiq.generate(random_network(1, rule=Hysteresis(rise=40, fall=90, hold=60)), tmp_path, board="host")
    verdict = phiq.verify(tmp_path)
    assert verdict.passed and "network" in verdict.stages
