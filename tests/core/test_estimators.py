"""The estimator's model and its integer arithmetic, against interpolation in floats."""

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from phiq.core import reference
from phiq.core.formats.design_file import load_design, save_design
from phiq.core.model.fusion import Table
from phiq.core.model.labels import Labels
from phiq.core.model.rules import Argmax, Levels
from support import CODE_TYPES, random_estimator, with_fusion


def alone(design, table):
    wide = design.target.replace(scale=design.target.scale.replace(low=-99999, high=99999))
    return with_fusion(design, bias=[0], tables=[table]).replace(target=wide)


@pytest.mark.parametrize("kind", CODE_TYPES, ids=str)
@pytest.mark.parametrize(("reach", "curve", "grid"), [(8000, 1, 2), (32767, 2.5, 6)])
def test_a_table_is_exact_at_breakpoints_and_straight_between(kind, reach, curve, grid):
    rng = np.random.default_rng(0)
    for seed in range(8):
        design = random_estimator(seed, kind, channels=2, reach=reach)
        ends = [(c.cuts[0], c.cuts[-1]) for c in design.channels]
        between = np.transpose(
            [np.interp(rng.uniform(-1, 5, 2000), range(len(c.cuts)), c.cuts) for c in design.channels]
        )
        at = np.transpose([rng.choice(c.cuts, 100) for c in design.channels])
        codes = np.vstack([at, between, [[kind.low] * 2, [kind.high] * 2]]).astype(np.int64)
        for table in design.fusion.tables:
            entries = np.reshape(table.scores, design.shape(table)).astype(float)
            held = codes.clip(*np.transpose(ends))[:, table.channels]
            true = RegularGridInterpolator(design.breakpoints(table), entries)(held)
            misses = np.abs(reference.answer(alone(design, table), codes).estimate - true)
            assert misses[:100].max() < 1e-6
            assert misses.max() <= (curve, grid)[entries.ndim - 1]


def test_missing_readings_ends_and_cuts():
    design = random_estimator(0, channels=2, missing=True)
    channels = [c.interpolated(c.feature, [0, 10, 30]) for c in design.channels]
    grid = Table(channels=(0, 1), cuts=((1, 3), (1, 2, 3)), scores=[0, 10, 50, 7, 300, 310, 350, 37, 1, 2, 4, 9])
    curve = Table(channels=(1,), scores=[0, 0, 20000, -100])
    design = design.replace(channels=channels, fusion={"bias": [1000], "tables": [grid, curve]})
    answers = reference.answer(design, np.array([[15, 5], [99, 0], [65535, 10], [10, 65535], [65535] * 2, [30, 30]]))
    assert answers.estimate.tolist() == [1155, 1300, 1002, 917, 909, 8000]
    assert answers.outside.tolist() == [False, True, False, False, False, False]
    assert not answers.decision.any()


def test_levels_rise_at_their_thresholds_and_fall_below_their_falling_ones():
    rule = Levels(thresholds=(30, 60), falling=(25, 50))
    scores = np.array([[27, 30, 25, 24, 29, 60, 50, 49, 59, 70, 26, 61, 0]]).T
    levels = [0, 1, 1, 0, 0, 2, 2, 1, 1, 2, 1, 2, 0]
    for at in range(len(scores) + 1):
        first, memory = rule.run(scores[:at])
        assert [*first, *rule.run(scores[at:], memory)[0]] == levels
    assert Labels.of_levels("CO", [3, 6.5]).names == ("below 3", "3 to 6.5", "6.5 or more")


def test_the_file_keeps_an_estimator_and_the_hash_covers_only_its_scale(tmp_path):
    design = random_estimator(1, levels=2, missing=True)
    save_design(design, tmp_path / "design.json")
    assert load_design(tmp_path / "design.json") == design
    target = design.target
    assert design.replace(target=target.replace(name="x", unit="y")).hash == design.hash
    assert design.replace(target=target.replace(scale=target.scale.replace(gain=10))).hash != design.hash


def test_what_an_estimator_cannot_be():
    design = random_estimator(1)
    scale = design.target.scale
    for change, words in [
        ({"rule": Argmax()}, "the rule levels"),
        ({"rule": Levels(thresholds=(1, 2))}, "a label for each level"),
        ({"rule": Levels(thresholds=(scale.low,))}, "must be within"),
        ({"target": design.target.replace(scale=scale.replace(gain=50))}, "power of ten"),
        ({"fusion": {"bias": [0], "tables": [Table(channels=(0,), scores=[40000, 0])]}}, "16 bits"),
        ({"fusion": {"bias": [0], "tables": [Table(channels=(0,), scores=[0], cuts=[[1]])]}}, "outer breakpoints"),
    ]:
        with pytest.raises(ValueError, match=words):
            design.replace(**change)
