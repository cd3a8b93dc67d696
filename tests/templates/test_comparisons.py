"""Tables over comparisons, and the rules on many classes, in each kind of library that HIL can check."""

import random
import shutil

import pytest
from comparisons import compared_design, with_comparisons
from micropython_designs import windowed

import phiq
from mutants.library import Laboratory
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.rules import Cusum, Debounce, Hysteresis
from support import ROOT, random_network

STEADY = Hysteresis(rise=90, fall=40, hold=3)
CASES = {
    "speed": (lambda: compared_design(0, 4, (3, 12), tables=10, depth=(2, 6)), {"board": "uno"}),
    "size": (lambda: compared_design(1, tables=6, rule=Debounce(needed=2, window=3)), {"optimize": "size"}),
    "classes": (lambda: compared_design(2, width=4, tables=9, rule=STEADY), {}),
    "modes": (
        lambda: compared_design(3, width=3, modes=True, rule=Cusum(offset=9, limit=300)),
        {"calibration": True},
    ),
    "loadable": (lambda: compared_design(4, width=2, rule=STEADY), {"loadable": True}),
    "window": (lambda: with_comparisons(windowed(0, [(1, 1)], 2, Cusum(offset=0, limit=200), length=16)), {}),
    "network": (lambda: with_comparisons(random_network(1), width=3).replace(rule=STEADY), {}),
    "network of modes": (lambda: with_comparisons(random_network(2), width=2, modes=True), {}),
}


@pytest.mark.parametrize("kind", CASES)
def test_hil_passes_and_reaches_every_entry(kind, tmp_path):
    design, options = CASES[kind]
    phiq.generate(design(), tmp_path, **options)
    verdict = phiq.verify(tmp_path)
    assert verdict.passed
    assert verdict.coverage.entries_reached == verdict.coverage.entries > 0


def test_a_lead_as_wide_as_the_scores_does_not_overflow(tmp_path):
    design = compared_design(0, 1, (2, 2), width=2, rule=Hysteresis(rise=200, fall=200))
    table = Table(channels=[0], scores=[127, -128, -128, 127, -128, -128])
    phiq.generate(design.replace(fusion=Fusion(bias=(0, 0), tables=[table])), tmp_path)
    assert phiq.verify(tmp_path, only="signals").passed


def test_hil_catches_just_the_changes_to_decide_that_matter(tmp_path, monkeypatch):
    """NAME_decide has its own copy of each comparison and of the channels' own points, and shows only a decision."""
    lab = Laboratory(compared_design(5, 4, (3, 6), tables=5, depth=(3, 5), own=1), tmp_path, "speed")
    start = (lab.library / "mote.c").read_text().index("uint8_t mote_decide")
    caught = 0
    for kind in ("threshold", "entry", "index"):
        for mutant in random.Random(0).sample([m for m in lab.mutants if m.kind == kind and m.start > start], 2):
            lab.apply(mutant)
            differs = lab.differs()
            assert lab.caught(monkeypatch) == differs, mutant
            caught += differs
    assert caught >= 4


def test_an_image_of_an_earlier_release_is_not_sent_comparisons(tmp_path):
    project = shutil.copytree(ROOT / "tests" / "stored" / "2" / "loadable", tmp_path / "project")
    old = phiq.load_design(project / "built-in.json")
    with pytest.raises(phiq.InputError, match="an image from an earlier phiq cannot run"):
        phiq.load(project, with_comparisons(old, tables=1))
    assert phiq.load(project, old).passed
